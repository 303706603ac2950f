"""What a regression misses: the steps before, columns that were not used, and long stretches."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np

from fpdframe.analysis.replay.simulation import Variant, replay
from fpdframe.core.arrays import Array, Positions
from fpdframe.core.attributes import Attribute
from fpdframe.core.errors import InputError
from fpdframe.core.log import Log
from fpdframe.core.readings import lag_of
from fpdframe.dynamics.dynamics import Dynamics
from fpdframe.dynamics.equations import Change
from fpdframe.dynamics.ridge import Sample, Setting, held_out_errors, is_plausible

#: Two steps back are enough to stand in for a hidden store of heat or a noisy sensor.
_MEMORY = 2
#: A column predicts much better if it leaves at most this share of the held-out squared error.
_MUCH_BETTER = 0.7
#: So many unused columns are tried, of a short and of a long log; each is read anew.
_TRIED_COLUMNS, _LONG = (12, 3), 100_000
_AHEAD, _FORECASTS, _SHOWN = 12, 400, 12


def fitted(log: Log) -> Dynamics:
    """The log's dynamics, with a choice of form only where actions move the attribute."""
    assert log.readings is not None
    parts = log.states.attributes
    plain = {part.name: Setting("linear") for part in parts if part.origin.is_context}
    return Dynamics(parts, log.actions.attributes, log.readings, form=plain)


def with_memory(log: Log, dynamics: Dynamics) -> Dynamics | None:
    """The same dynamics with the two steps before as further inputs, if that predicts better."""
    assert log.readings is not None
    had = {part.origin.lag for part in dynamics.states}
    sources = [(dynamics.states[place], False) for place in _changes(dynamics)]
    sources += [(part, True) for part in dynamics.actions]
    lags = [
        lag_of(part, steps, is_action)
        for part, is_action in sources
        for steps in range(1, _MEMORY + 1)
        if (part.name, steps) not in had
    ]
    readings = log.readings.with_lags(dynamics.states, dynamics.actions, lags)
    longer = Dynamics((*dynamics.states, *lags), dynamics.actions, readings, form=dynamics.settings)
    for place, equation in _changes(dynamics).items():
        sample = attrs.evolve(
            longer.moved[place].fit.sample,
            outcomes=equation.fit.sample.outcomes,
            weights=equation.fit.sample.weights,
        )
        if not is_plausible(_errors(equation, equation.fit.sample), _errors(equation, sample), 2.0):
            return longer
    return None


def omissions(
    log: Log, dynamics: Dynamics, remembering: Dynamics | None, used: set[str | None]
) -> Iterator[str]:
    """For each measurement, the one further input that would predict it much better."""
    extras: dict[str, tuple[Attribute, Array]] = {}
    for place, part in enumerate(remembering.states if remembering else ()):
        if (
            remembering
            and place >= len(dynamics.states)
            and (lag := part.origin.lag)
            and lag[1] == 1
        ):
            extras[f"add lags = 1 to {lag[0]}"] = part, remembering.readings.now[:, place]
    for name in [name for name in log.other_columns if name not in used][
        : _TRIED_COLUMNS[len(log) > _LONG]
    ]:
        with suppress(InputError):  # it holds text, or is mostly empty
            values = log.column(name)[dynamics.rows]
            values = np.where(np.isnan(values), np.nanmedian(values), values)
            extras[f"add {name} = {{}} to [context], or to [states] if actions move it"] = (
                Attribute.binned(name, [0]),
                values,
            )
    for place, equation in _changes(dynamics).items():
        sample, name, shares = equation.fit.sample, dynamics.states[place].name, {}
        usual = _errors(equation, sample)
        for remedy, (part, values) in extras.items():
            lagged = attrs.evolve(
                part, origin=attrs.evolve(part.origin, lag=(part.name, 1))
            )  # it enters linearly
            wider = attrs.evolve(
                sample,
                parts={**sample.parts, sample.inputs.shape[1]: lagged},
                inputs=np.column_stack([sample.inputs, values]),
            )
            if not is_plausible(usual, errors := _errors(equation, wider), 2.0):
                shares[remedy] = errors.mean() / usual.mean()
        # An error that is a trifle beside the steps themselves is not worth a column.
        matters = usual.mean() > 1e-3 * np.var(sample.outcomes[:, 0] * np.sqrt(sample.weights))
        for remedy in sorted(shares, key=shares.__getitem__)[: 2 * bool(matters)]:
            if shares[remedy] <= _MUCH_BETTER:
                yield (
                    f"The error in predicting {name} would be {1 - np.sqrt(shares[remedy]):.0%} "
                    f"smaller if you {remedy}."
                )


class Forecasts(NamedTuple):
    """How forecasts of many steps fared on held-out stretches, for each measurement's place."""

    steps: int
    #: The root mean square error at the last step.
    errors: dict[int, float]
    #: The part of it that independent noise does not explain.
    unexplained: dict[int, float]
    shown: dict[str, Array]


def forecast(dynamics: Dynamics, folds: Positions) -> Forecasts:
    """Forecast each fold's stretches from their first readings and their logged actions."""
    rows, changes = dynamics.readings.rows, _changes(dynamics)
    run = np.append(0, (np.diff(rows) != 1) | (np.diff(folds) != 0)).cumsum()
    steps = int(min(_AHEAD, np.median(np.bincount(run)[run])))
    starts = np.flatnonzero(run[: len(run) - steps + 1] == run[steps - 1 :])
    starts, random, paths = starts[:: len(starts) // _FORECASTS + 1], np.random.default_rng(0), []
    starts = starts[np.argsort(folds[starts], kind="stable")]
    for fold in np.unique(folds[starts]):
        held, variant = (
            np.arange(steps)[:, None] + starts[folds[starts] == fold],
            Variant.of(dynamics, 1.0 * (folds != fold)),
        )
        quiet = variant.with_noise(dynamics, lambda _, noise: 0 * noise)
        pair = quiet, variant.with_noise(dynamics, lambda _, noise: random.permuted(noise))
        paths.append(replay(dynamics, pair, held, partial(_logged_action, dynamics, held)))
    path, logged = (
        np.concatenate(paths, axis=2),
        dynamics.readings.after[np.arange(steps)[:, None] + starts],
    )
    missed, expected = (
        ((path[-1, 0] - other) ** 2).mean(axis=0) for other in (logged[-1], path[-1, 1])
    )
    order = np.argsort(starts)
    some = order[np.unique(starts[order] // (steps + 1), return_index=True)[1]][:_SHOWN]
    times = np.arange(steps + 1.0)[:, None] + starts[some]
    shown = {
        dynamics.states[place].name: np.pad(
            np.array(
                [
                    times,
                    np.vstack([path[:1, 0, some, place], logged[:, some, place]]),
                    path[:, 0, some, place],
                ]
            ),
            [(0, 0), (0, 1), (0, 0)],
            constant_values=np.nan,
        )
        .transpose(0, 2, 1)
        .reshape(3, -1)
        for place in changes
    }
    errors, unexplained = (
        {place: float(np.sqrt(each[place])) for place in changes}
        for each in (missed, (missed - expected).clip(0))
    )
    return Forecasts(steps, errors, unexplained, shown)


def _logged_action(dynamics: Dynamics, rows: Positions, step: int, readings: Array) -> Array:
    return np.asarray(dynamics.readings.action[rows[step]])


def _changes(dynamics: Dynamics) -> dict[int, Change]:
    return {place: each for place, each in dynamics.moved.items() if isinstance(each, Change)}


def _errors(equation: Change, sample: Sample) -> Array:
    """A lasting disturbance is left in, since it is what a further input might explain."""
    sample = attrs.evolve(sample, windows=None)
    return next(iter(held_out_errors(sample, [equation.fit.setting.form]).values()))
