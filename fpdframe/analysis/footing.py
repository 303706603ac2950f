"""The starts and the span of time of a log, and what a rule earns over the same.

The span is cut into stages. A stage goes on after each step with a fixed chance, so it is a
discounted sum. Episodes of up to 32 steps get one stage a step, which is exact; longer ones get 32
stages that last as long on average. An episode that ended might have been watched for longer, so
the weight of each stage is a Kaplan-Meier estimate from those that were cut off.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment, loop_under
from fpdframe.core.log import Log
from fpdframe.mdp.linalg.embedded_chain import Discounting

#: With so many stages, a span's length has a standard deviation of at most 18% of its mean.
_MOST_STAGES = 32
#: An episode is followed for about so many times the longest that was logged, in so many stages,
#: which cuts hardly any off early.
_STRETCH, _LAST_STAGES = 20, 4
#: So small a share of broken episodes moves a figure by less than its interval.
_BROKEN = 0.02


class Footing(NamedTuple):
    """Where runs start and how long they are watched."""

    #: The distribution of the first state.
    start: Array
    #: The mean length of each stage, and the share of the episodes that is still watched in it.
    stages: tuple[tuple[float, float], ...]
    #: The states that end an episode.
    final: Mask
    #: The states whose steps the log can count: those that it leaves, and that are not final.
    counted: Mask
    #: How many episodes the log has.
    episodes: int

    @classmethod
    def of(cls, log: Log, start: Label | None = None) -> "Footing":
        """A log's own. One run without an end stands for any stretch of its length."""
        final, going = log.is_final, ~log.is_final[log.state]
        visits, firsts = log.counts.sum(axis=1) * ~final, log.firsts
        steps = (
            np.add.reduceat(going, firsts, dtype=np.int64)
            if len(firsts) > 1
            else visits.sum(keepdims=True)
        )
        if len(firsts) == 1 and not final.any():
            shares, stages = visits.astype(np.float64), ((float(len(log)), 1.0),)
        else:
            ended = log.is_final[log.last_states] | is_in_pieces(log)
            shares = np.bincount(log.state[firsts], minlength=len(final)).astype(np.float64)
            stages = _stages(steps[~ended], steps[ended])  # type: ignore[assignment]
        shares = shares if start is None else 1.0 * log.states.mask([start])
        return cls(shares / shares.sum(), stages, final, visits > 0, len(firsts))

    @classmethod
    def on(cls, model: Environment, log: Log, within: Array | None = None) -> "Footing":
        """A log's, counting each state that a model knows, and starting ``within`` some."""
        footing, known = cls.of(log), np.asarray(model.evidence_counts()).any(axis=1)
        start = footing.start if within is None else within * (footing.start + 1e-12)
        return footing._replace(start=start / start.sum(), counted=known & ~footing.final)


def is_in_pieces(log: Log) -> bool:
    """Whether shuffled rows fail to chain into whole episodes, as those of a sample do.

    Where such a piece begins, and how long it lasts, is then an accident of the chaining.
    """
    if not log.is_shuffled or len(log.firsts) == 1:
        return False
    cut_off = np.diff(log.firsts, append=len(log))[~log.is_final[log.last_states]]
    at_one_limit = np.bincount(cut_off).max(initial=0)
    return bool(len(cut_off) - at_one_limit > _BROKEN * len(log.firsts))


def _stages(cut_off: Array, ended: Array) -> tuple[tuple[float, float], ...]:
    longest = int(max(cut_off.max(initial=1), ended.max(initial=1)))
    if not cut_off.any():
        return _beyond(longest, 1.0)
    cuts, ends = (np.bincount(each, minlength=longest + 2) for each in (cut_off, ended))
    later = (cuts + ends)[::-1].cumsum()[::-1][1:]
    watched = np.cumprod(1 - cuts[:-1] / np.maximum(later + cuts[:-1], 1))
    count = min(longest, _MOST_STAGES)
    bounds = np.linspace(0, longest, count + 1)
    areas = np.interp(bounds, np.arange(longest + 1), np.append(0, watched[:-1].cumsum()))
    shares = (np.diff(areas) * count / longest).tolist()
    stages = tuple((longest / count, share) for share in shares)
    is_open = len(ended) > len(cut_off) and watched[-1] > 0
    return stages + (_beyond(longest, float(watched[-1])) if is_open else ())


def _beyond(longest: int, share: float) -> tuple[tuple[float, float], ...]:
    """Where episodes end as a rule, a strategy's may last longer than any logged, within reason."""
    return ((_STRETCH * longest / _LAST_STAGES, share),) * _LAST_STAGES


class Flow:
    """The course of a rule on a model over a footing, until a final state or one of ``stops``.

    Attributes:
        visits: ``(stages, S)``: the expected steps from each state in each stage.
    """

    def __init__(
        self, model: Environment, rule: Array, footing: Footing, stops: Mask | None = None
    ) -> None:
        stops = footing.final if stops is None else footing.final | stops
        self.rule, self._footing = rule * ~stops[:, None], footing
        loop = self._loop = loop_under(model, self.rule)
        self._equations = cache(lambda length: Discounting(loop, 1 - 1 / length, stops))
        self.weights = np.array([weight for _, weight in footing.stages])
        entering, visits = footing.start, []
        for length, _ in footing.stages:
            visits.append(self._equations(length).solve(entering, True).clip(0) * ~stops)
            entering = loop.step(visits[-1]) / length
        self.visits = np.array(visits)

    @property
    def steps(self) -> Array:
        """``(S, A)``: the expected steps that count, with each state and action."""
        return np.asarray((self.weights @ self.visits * self._footing.counted)[:, None] * self.rule)

    def paid(self, acting: Array, arriving: Array) -> Array:
        """The expected amount of a step from each state."""
        paid = (self.rule * acting).sum(axis=1) + self._loop.expect(arriving)
        return np.asarray(paid * self._footing.counted)

    def total(self, acting: Array, arriving: Array) -> float:
        """The expected total of an episode."""
        return float(self.weights @ self.visits @ self.paid(acting, arriving))

    def values(self, acting: Array, arriving: Array) -> tuple[Array, Array]:
        """``(stages, S)``: the total to go from each state, and after a step that arrives in it."""
        paid, later = self.paid(acting, arriving), np.zeros(len(self.rule))
        before, after = np.empty((2, *self.visits.shape))
        for stage, (length, weight) in reversed(list(enumerate(self._footing.stages))):
            before[stage] = self._equations(length).solve(
                weight * paid + self._loop.expect(later) / length
            )
            after[stage] = before[stage] + (later - before[stage]) / length
            later = before[stage]
        return before, after

    def covariance(self, outcomes: Array, weights: Array) -> Array:
        """The covariance of some values of the next state, in a weighted sum over the states."""
        centred = outcomes - np.median(outcomes, axis=1, keepdims=True)
        means = np.array([self._loop.expect(each) for each in centred])
        return np.asarray(
            centred * self._loop.step(weights) @ centred.T - means * weights @ means.T
        )
