"""Look-ahead over steps whose rewards differ, by backward induction from a terminal value."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fpdframe import Array, Environment, Recursion, begun, caution_for, over_actions, world_of
from fpdframe_plugins.wishes.temperature import IMMATERIAL, NOISE, find_inverse_temperature

#: The search for ``β`` is guided by the advantages of so many steps.
_SAMPLED_STEPS = 6


class Stages:
    """The advantages of each step. From a log, each action pays for its uncertainty."""

    def __init__(
        self,
        model: Environment,
        rewards: Callable[[int], tuple[Array, Array]],
        steps: int,
        terminal: Array,
        discount: float,
        wanted: float,
    ) -> None:
        """``rewards`` gives a step's table, and the part of it that is paid on arrival."""
        self._model, self._rewards, self._steps, self._wanted = model, rewards, steps, wanted
        self._discount, self._recursion = discount, Recursion(terminal, steps)
        self._is_logged = model.source_log() is not None

    def value(self, t: int) -> Array:
        """The most that can be had from a step on."""
        return self._recursion.value(t, lambda t, later: _best(self._scores(t, later)[0]))

    def advantage(self, t: int) -> tuple[Array, Array]:
        """Each action's value less the best one's, and its standard error."""
        scores, errors = self._scores(t, self.value(t + 1))
        best = _best(scores)[:, None]
        advantage = scores - best
        advantage[advantage > -NOISE * np.abs(best)] = 0.0
        return advantage, errors

    def log_odds(self, t: int) -> Array:
        """``2β · advantage``, with one ``β`` that leaves the wanted share of the gap open."""
        return self._beta * self.advantage(t)[0]

    def _scores(self, t: int, later: Array) -> tuple[Array, Array]:
        rewards, arriving = self._rewards(t)
        scores = self._model.expect(self._discount * later)
        scores += rewards
        if not self._is_logged:
            return scores, arriving
        penalties, errors = caution_for(self._model, arriving + self._discount * later)
        return scores - penalties, errors

    @cached_property
    def _beta(self) -> float:
        model = self._model
        is_start = begun(model, np.ones(world_of(model).shape[0])) > 0
        gap = self._shortfall(0.0)[is_start]
        worth = np.abs(self.value(0)[is_start])
        if gap.mean() <= NOISE * worth.max():
            return 1.0
        material = np.maximum(gap, IMMATERIAL * worth + 100 * NOISE * worth.max())

        def loss(beta: float) -> float:
            lost = self._shortfall(beta)[is_start]
            return float(max(lost.mean() / gap.mean(), (lost / material).max() / 2))

        sampled = np.unique(np.linspace(0, self._steps - 1, _SAMPLED_STEPS).astype(int)).tolist()
        advantages = np.concatenate([self.advantage(t)[0] for t in sampled])
        return find_inverse_temperature(loss, advantages, self._wanted)

    def _shortfall(self, beta: float) -> Array:
        """What a rule loses is the sum of its advantages."""
        model, lost = self._model, np.zeros(self._model.shape[0])
        for t in reversed(range(self._steps)):
            regret = -np.where(model.allowed, self.advantage(t)[0], 0.0)
            weights = np.exp(-beta * regret) * model.allowed
            regret += model.expect(self._discount * lost)
            ones = np.ones(model.shape[1])
            lost = (weights * regret) @ ones / (weights @ ones)
        return lost


def _best(scores: Array) -> Array:
    return over_actions(np.maximum, scores)
