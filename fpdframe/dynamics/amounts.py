"""A logged amount, such as a reward, as a function of the whole transition: ``r(s, a, s')``.

A prize for ending an episode is paid once, and one for arriving somewhere only on arrival. A
regression on the state and the action alone spreads it over the steps nearby, where a strategy
could linger and collect it for ever. So the steps that end an episode are fitted apart from the
others, and the next readings are inputs wherever that predicts clearly better.
"""

from typing import final

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.log import Log
from fpdframe.dynamics.dynamics import Dynamics
from fpdframe.dynamics.features import FORMS
from fpdframe.dynamics.ridge import (
    STRETCHES,
    Ridge,
    Sample,
    Setting,
    held_out_errors,
    is_plausible,
    simplest,
)

#: The usual fit, on the state and the action. Another must be better by so many standard errors.
_USUAL, _CLEAR = Setting("curved", 0.1), 2.0
#: A fit that leaves less than this share of the variance cannot be bettered.
_EXACT = 1e-6
_BATCH_ROWS = 20_000


@final
class AmountModel:
    """The mean of a column of a log, for any transition.

    Args:
        dynamics: The dynamics, whose latest transitions are the log's.
        log: The log.
        column: The column's name.

    Attributes:
        follows_transition: Whether endings are fitted apart, or the usual fit was bettered.
    """

    def __init__(self, dynamics: Dynamics, log: Log, column: str) -> None:
        self._moved = [p for p in dynamics.moved if not dynamics.states[p].origin.is_ending]
        values = dynamics.at_rows(log.column(column))
        ends = dynamics.at_rows(log.is_final[log.next_state].astype(np.float64)) == 1
        known, sample = ~np.isnan(values), dynamics.sample(values)
        going = known & (dynamics.at_rows(log.is_final[log.state].astype(np.float64)) != 1)
        known = going if going.any() else known
        readings, count = dynamics.readings, len(dynamics.states)
        parts = (*dynamics.states, *(dynamics.states[p] for p in self._moved), *dynamics.actions)
        whole = Sample(
            dict(enumerate(parts)),
            count + len(self._moved),
            self._inputs(readings.now, readings.action, readings.after),
            sample.outcomes,
            sample.weights,
        )
        kinds = [known & ~ends, known & ends]
        if not (all(each.any() for each in kinds) and np.ptp(values[known])):
            kinds = [known]
        self._fits = [_Fit(whole.part(each), range(count, whole.states)) for each in kinds]
        self.follows_transition = len(kinds) > 1 or not self._fits[0].is_usual

    def means(self, now: Array, action: Array, after: Array, ends: Mask) -> Array:
        """The mean for transitions, some of which end an episode. Readings are the last axis."""
        inputs, means = self._inputs(now, action, after), np.empty(ends.shape)
        for fit, kept in zip(self._fits, self._kinds(ends), strict=True):
            means[kept] = fit.means(inputs[kept])
        return means

    def variances(self, now: Array, action: Array, after: Array, ending: Array) -> Array:
        """That of the estimated mean, for rows of steps that end an episode with some chance."""
        inputs = self._inputs(now, action, after)
        shares = (1 - ending, ending) if len(self._fits) > 1 else (np.ones(len(ending)),)
        parts = zip(self._fits, shares, strict=True)
        return np.asarray(sum(share**2 * fit.variances(inputs) for fit, share in parts))

    def _kinds(self, ends: Mask) -> tuple[Mask, ...]:
        return (~ends, ends) if len(self._fits) > 1 else (np.ones_like(ends),)

    def _inputs(self, now: Array, action: Array, after: Array) -> Array:
        tables = now, after[..., self._moved], action
        return np.concatenate(
            [np.broadcast_to(each, (*after.shape[:-1], each.shape[-1])) for each in tables], axis=-1
        )


class _Fit:
    """The regression for one kind of step, within the range of that kind's amounts.

    Args:
        whole: The steps.
        following: The places of the next readings among the inputs.
    """

    def __init__(self, whole: Sample, following: range) -> None:
        self._range = float(whole.outcomes.min()), float(whole.outcomes.max())
        parts = {place: part for place, part in whole.parts.items() if place not in following}
        sample = attrs.evolve(whole, parts=parts)
        self._ridge = usual = Ridge(sample, _USUAL)
        is_exact = usual.residuals.var() <= _EXACT * whole.outcomes.var() or not np.ptp(self._range)
        if not is_exact and len(whole.inputs) >= 2 * STRETCHES:
            least = held_out_errors(sample, [_USUAL.form]).popitem()[1]
            for each in (sample, whole):
                errors = held_out_errors(each, FORMS[:-1])
                # Splines gain on any jump, so where they do not, trees are not worth their time.
                if simplest(errors).form == "splines":
                    errors |= held_out_errors(each, FORMS[-1:])
                if not is_plausible(least, errors[setting := simplest(errors)], _CLEAR):
                    self._ridge, least = Ridge(each, setting), errors[setting]
        self.is_usual = self._ridge is usual

    def means(self, inputs: Array) -> Array:
        if not (len(inputs) and np.ptp(self._range)):
            return np.full(len(inputs), self._range[0])
        fit = self._ridge
        means = [fit.features(each) @ fit.coefficients for each in _batches(inputs)]
        return np.asarray(np.concatenate(means)[:, 0].clip(*self._range))

    def variances(self, inputs: Array) -> Array:
        fit = self._ridge
        leverage = np.concatenate([fit.leverage(fit.features(each)) for each in _batches(inputs)])
        # Few episodes may have ended, and then the fit takes up much of their noise.
        rows = len(fit.residuals)
        return np.asarray(leverage * fit.residuals.var() * rows / max(rows - fit.freedom, 1.0))


def _batches(inputs: Array) -> list[Array]:
    return np.array_split(inputs, len(inputs) // _BATCH_ROWS + 1)
