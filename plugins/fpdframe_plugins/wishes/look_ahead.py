"""Wishes that plan ahead: this project's extension of the paper.

The paper's rule looks one step ahead, whatever its horizon. Here ``ρ − g`` becomes the reward of a
Markov decision process, and the design is handed ``ρ' = exp(β · advantage)``. At ``ν = 1`` the rule
is then ``∝ exp(2β · advantage)``, and ``β`` is the smallest at which that rule closes the stated
share of the gap between acting at random and acting best.
"""

from collections.abc import Callable
from typing import Any, final

import attrs
import numpy as np
from scipy import sparse

from fpdframe import (
    Array,
    Environment,
    InputError,
    Mask,
    StatedIdeal,
    WishSet,
    check_number,
    cost_of,
    desirability_of,
    fewest_steps,
    log_normalise,
    successor_graph,
)
from fpdframe.mdp import MDP, Chain, Criterion, Discounted, Solution
from fpdframe_plugins.wishes.sharpness import find_sharpness

_SHORTEST_VIEW, _LONGEST_VIEW = 1e3, 1e6
#: Advantages below this share of the largest value are rounding, and count as ties.
_NOISE = 1e-13


@final
@attrs.frozen
class LookAhead(WishSet):
    """Pursue the wishes over the long run, and explore as much as that allows.

    Args:
        wishes: Any wishes that have a ``ρ`` or a cost. What they forbid stays forbidden.
        attain: The share of the gap between a random strategy and the best one to close at
            ``ν = 1``, above 0 and below 1. The gap is averaged over the starting states.
        criterion: How rewards add up. By default they are discounted, with a view that is ten
            times the model's longest way to a reward plus its longest wait, and at least 1,000
            steps.
    """

    wishes: WishSet
    attain: float = 0.95
    criterion: Criterion | None = None

    plans_ahead = True

    def __attrs_post_init__(self) -> None:
        check_number("attain", self.attain, above=0, below=1)
        if not isinstance(self.wishes, WishSet):
            raise InputError(f"LookAhead needs a WishSet, but got {self.wishes!r}.")
        if not isinstance(self.criterion, Criterion | None):
            raise InputError(f"criterion must come from fpdframe.mdp, but is {self.criterion!r}.")
        for wish in self.wishes.stated():
            if isinstance(wish, StatedIdeal):
                raise InputError(
                    f"{type(wish).__name__} states the ideal transitions, so it has no ρ for "
                    "LookAhead to plan with. Use it alone: it plans over the horizon itself."
                )

    def desirability(self, environment: Environment) -> Array:
        return np.exp(self.log_desirability(environment))

    def log_desirability(self, environment: Environment) -> Array:
        rewards = self._rewards(environment)
        if not rewards.any():
            return rewards
        process = MDP(environment, rewards)
        criterion = self.criterion or Discounted(1 - 1 / _view(environment, rewards))
        solution = process.solve(criterion, tolerance=_tolerance(criterion))
        noise = _NOISE * np.abs(solution.values).max()
        advantage = np.where(solution.advantage < -noise, solution.advantage, 0.0)

        shortfall = _shortfall(process, criterion, solution, advantage)
        gap = shortfall(environment.allowed / environment.allowed.sum(axis=1, keepdims=True))
        sharpness = find_sharpness(
            lambda sharpness: shortfall(np.exp(log_normalise(sharpness * advantage))) / gap,
            advantage if gap > noise else np.zeros(1),
            1 - self.attain,
        )
        return sharpness / 2 * advantage

    def forbidden_states(self, environment: Environment) -> Mask | None:
        return self.wishes.forbidden_states(environment)

    def forbidden_actions(self, environment: Environment) -> Mask | None:
        return self.wishes.forbidden_actions(environment)

    def describe(self) -> str:
        return f"{self.wishes.describe()}, looking ahead"

    def stated(self) -> tuple[WishSet, ...]:
        return self.wishes.stated()

    def _rewards(self, environment: Environment) -> Array:
        """``ρ − g`` on a scale of 1, so that rare rewards are solved as exactly as any."""
        rewards = np.zeros(environment.shape)
        if (desirability := desirability_of(self.wishes, environment)) is not None:
            rewards += desirability
        if (cost := cost_of(self.wishes, environment)) is not None:
            rewards -= cost
        if self.criterion is None:  # where a constant changes nothing, it only costs digits
            rewards -= rewards[environment.allowed].min()
        rewards[~environment.allowed] = 0.0
        return np.asarray(rewards / (np.abs(rewards).max() or 1.0))


def _view(environment: Environment, rewards: Array) -> float:
    """How many steps ahead to look, so that far goals and long waits are in sight."""
    if environment.implicit:
        return _SHORTEST_VIEW
    way = fewest_steps(successor_graph(environment), rewards.max(axis=1) > 0.5).max()
    matrix: Any = sparse.csr_array(environment.matrix)
    rows = np.flatnonzero(environment.allowed)
    staying = matrix[rows, rows // environment.shape[1]]
    wait = 1 / (1 - staying.max(where=staying < 1, initial=0.0))
    return float(np.clip(10 * (way + wait), _SHORTEST_VIEW, _LONGEST_VIEW))


def _tolerance(criterion: Criterion) -> float:
    """A bound on the values that floating point can still certify at a long view."""
    view = 1 / (1 - criterion.discount) if isinstance(criterion, Discounted) else 0.0
    return max(1e-6, 1e-13 * view**2)


def _shortfall(
    process: MDP, criterion: Criterion, solution: Solution, advantage: Array
) -> Callable[[Array], float]:
    """A function that gives how much less a rule earns than the best, averaged over the states."""
    if isinstance(criterion, Discounted):
        # What a rule loses is the discounted sum of its advantages, with nothing to cancel.
        regret = np.where(process.environment.allowed, -advantage, 0.0)
        return lambda rule: float(
            Chain(process.environment, rule).discounted_values(regret, criterion.discount).mean()
        )

    def earned(policy: Any) -> float:
        result = process.evaluate(policy, criterion)
        return float((result.values if result.gain is None else result.gain).mean())

    best = earned(solution.policy)
    return lambda rule: best - earned(rule)
