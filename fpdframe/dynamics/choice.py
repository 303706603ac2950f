"""Whether regression or counting better predicts the next state of a log, on held-out stretches."""

from collections.abc import Callable

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.cells import locate
from fpdframe.core.environment import Environment
from fpdframe.core.log import Log
from fpdframe.core.readings import Readings
from fpdframe.dynamics.dynamics import Dynamics
from fpdframe.dynamics.grid import fits_a_grid
from fpdframe.dynamics.ridge import STRETCHES, spread_rows, stretches

#: Listed values are names, and no scale, if less than this share of the variance of each is
#: explained by the step before.
_ON_A_SCALE = 0.3
_TESTED_ROWS, _FITTED_ROWS, _DRAWS = 400, 4_000, 100
#: Each forecast is mixed with so much of the log's overall shares, so that a miss costs no
#: infinity.
_HEDGE = 0.02
#: The model that the user's columns suggest gives way if it is worse by so many standard errors.
_CLEAR = 2.0
_FEWEST_ROWS = 3 * STRETCHES


def prefers_regression(log: Log, count: Callable[[Log], Environment]) -> bool:
    """Compare the log-likelihood of held-out next states. ``count`` gives the counts' model."""
    if "prefers regression" not in log.memo:
        log.memo["prefers regression"] = log.readings is not None and _compare(
            log, log.readings, count
        )
    return bool(log.memo["prefers regression"])


def _compare(log: Log, readings: Readings, count: Callable[[Log], Environment]) -> bool:
    parts, actions = log.states.attributes, log.actions.attributes
    cuts = {part.origin.cut for part in (*parts, *actions) if part.is_measured}
    if not fits_a_grid(parts) or len(log) < _FEWEST_ROWS:
        return "automatic" in cuts
    is_suggested = bool(cuts - {"values"})
    if (
        not is_suggested
        and not any(part.origin.is_context for part in parts)
        and not _has_scale(readings)
    ):
        return False
    held = stretches(len(log)) % 5 == 2
    tested, rest = np.flatnonzero(held), np.flatnonzero(~held)
    tested = tested[:: len(tested) // _TESTED_ROWS + 1]
    fitted, test = readings.part(rest[spread_rows(len(rest), _FITTED_ROWS)]), readings.part(tested)
    hedge = _HEDGE * np.bincount(log.next_state)[log.next_state[tested]] / len(log)

    def logs(chances: Array) -> Array:
        return np.asarray(np.log((1 - _HEDGE) * chances + hedge))

    counted = count(log.part(~held))
    batches = np.array_split(tested, len(tested) * log.counts.size // 2_000_000 + 1)
    by_counts = logs(
        np.concatenate(
            [
                counted.rows(log.state[i].astype(np.intp))[
                    np.arange(len(i)), log.action[i], log.next_state[i]
                ]
                for i in batches
            ]
        )
    )
    for form in ("linear", None):
        after = _forecasts(Dynamics(parts, actions, fitted, form=form, is_causal=False), test)
        lead = (
            logs(
                (
                    locate(log.states, after.reshape(-1, len(parts))).reshape(after.shape[:2])
                    == log.next_state[tested, None]
                ).mean(axis=1)
            )
            - by_counts
        )
        margin = _CLEAR * lead.std() / np.sqrt(len(lead))
        if lead.mean() > (-margin if is_suggested else margin):
            return True
        if not is_suggested and lead.mean() < -margin:
            break
    return False


def _has_scale(readings: Readings) -> bool:
    some = readings.part(slice(_FITTED_ROWS))
    inputs = np.column_stack([np.ones(len(some)), some.now, some.action])
    left = some.after - inputs @ np.linalg.lstsq(inputs, some.after)[0]
    return bool((left.var(axis=0) < (1 - _ON_A_SCALE) * some.after.var(axis=0)).any())


def _forecasts(dynamics: Dynamics, readings: Readings) -> Array:
    """Draws of the next readings: ``(transitions, draws, attributes)``."""
    now, action = readings.now[:, None], readings.action[:, None]
    rows = np.random.default_rng(0).integers(len(dynamics.inputs), size=(len(now), _DRAWS))
    after, inputs = (
        np.empty((*rows.shape, now.shape[2])),
        np.hstack([readings.now, readings.action]),
    )
    for place, equation in dynamics.equations.items():
        after[..., place] = equation.follow(
            now[..., place], equation.outlook(inputs)[:, None], equation.noise[rows]
        )
    dynamics.complete(now, action, after)
    return after
