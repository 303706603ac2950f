"""The four ways to add up rewards."""

from abc import ABC, abstractmethod
from typing import final

import attrs
import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Array, as_finite, check_count, check_number
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.limits import check_size
from fpdframe.mdp.chain import Chain
from fpdframe.mdp.solution import Evaluation, Solution
from fpdframe.mdp.solvers.average import solve_average
from fpdframe.mdp.solvers.bellman import Bellman, Method
from fpdframe.mdp.solvers.discounted import solve_discounted
from fpdframe.mdp.solvers.evaluation import refined_values
from fpdframe.mdp.solvers.horizon import solve_horizon
from fpdframe.mdp.solvers.total import evaluate_total, solve_total

#: Steps in a finite horizon.
MAX_STEPS = 10_000_000


class Criterion(ABC):
    """A way to add up rewards. :class:`MDP` calls these methods with checked arguments."""

    @abstractmethod
    def solve(
        self, environment: Environment, rewards: Array, tolerance: float, method: Method | None
    ) -> Solution:
        """The optimum for ``(S, A)`` rewards, which are ``−inf`` where not allowed.

        Its error is within the tolerance, unless rounding prevents that.
        """

    @abstractmethod
    def evaluate(self, chain: Chain, rewards: Array) -> Evaluation:
        """What a closed loop earns from finite ``(S, A)`` rewards."""

    @abstractmethod
    def occupancy(self, chain: Chain, start: Array) -> Array:
        """The weight that each state's reward has in the criterion, from a start distribution."""


def _as_terminal(values: ArrayLike | None) -> Array | None:
    return None if values is None else as_finite("terminal", values)


@final
@attrs.frozen(eq=False)
class FiniteHorizon(Criterion):
    """The sum of the rewards of so many steps, and a value for the state that they end in.

    Args:
        steps: The number of actions taken.
        terminal: The value of ending in each state; 0 by default.
        discount: What a reward is worth if it comes one step later, from 0 to 1.
    """

    steps: int
    terminal: Array | None = attrs.field(default=None, converter=_as_terminal)
    discount: float = 1.0

    def __attrs_post_init__(self) -> None:
        check_count("steps", self.steps)
        check_size("The horizon", self.steps, MAX_STEPS, "Use the average criterion or a discount.")
        check_number("discount", self.discount, at_least=0, at_most=1)

    def solve(
        self, environment: Environment, rewards: Array, tolerance: float, method: Method | None
    ) -> Solution:
        if method == "policy-iteration":
            raise InputError(
                "A finite horizon is solved backwards from its end, which is value iteration. "
                "Leave the method unset."
            )
        bellman = Bellman(environment, rewards, float(self.discount))
        return solve_horizon(bellman, self.steps, self._final(environment), tolerance)

    def evaluate(self, chain: Chain, rewards: Array) -> Evaluation:
        paid, values = chain.step_rewards(rewards), self._final(chain.environment)
        for _ in range(self.steps):
            before, values = values, paid + self.discount * chain.expect(values)
            if np.array_equal(before, values):  # as it is after an acyclic chain's longest path
                break
        return Evaluation(chain.environment, values)

    def occupancy(self, chain: Chain, start: Array) -> Array:
        visits, backward = start.copy(), chain.matrix.T
        for _ in range(self.steps - 1):
            visits = start + self.discount * (backward @ visits)
        return visits

    def _final(self, environment: Environment) -> Array:
        terminal = np.zeros(environment.shape[0]) if self.terminal is None else self.terminal
        return environment.per_state(terminal, "terminal")


@final
@attrs.frozen
class Discounted(Criterion):
    """The sum of all rewards, where one that comes ``t`` steps later counts ``discount ** t``.

    Args:
        discount: From 0 up to, but not including, 1.
    """

    discount: float

    def __attrs_post_init__(self) -> None:
        if self.discount == 1:
            raise InputError(
                "discount must be below 1. Without one, use the total or the average criterion."
            )
        check_number("discount", self.discount, at_least=0, below=1)

    def solve(
        self, environment: Environment, rewards: Array, tolerance: float, method: Method | None
    ) -> Solution:
        bellman = Bellman(environment, rewards, float(self.discount))
        return solve_discounted(bellman, tolerance, method)

    def evaluate(self, chain: Chain, rewards: Array) -> Evaluation:
        values, level = refined_values(chain, chain.step_rewards(rewards), self.discount, 0.0)
        return Evaluation(chain.environment, values + level / (1 - self.discount))

    def occupancy(self, chain: Chain, start: Array) -> Array:
        return chain.discounted_occupancy(start, self.discount)


@final
@attrs.frozen
class Total(Criterion):
    """The sum of all rewards, for a process that comes to rest where nothing more is paid."""

    def solve(
        self, environment: Environment, rewards: Array, tolerance: float, method: Method | None
    ) -> Solution:
        return solve_total(Bellman(environment, rewards, 1.0), tolerance, method)

    def evaluate(self, chain: Chain, rewards: Array) -> Evaluation:
        return Evaluation(chain.environment, evaluate_total(chain, rewards))

    def occupancy(self, chain: Chain, start: Array) -> Array:
        return chain.visits(start)


@final
@attrs.frozen
class Average(Criterion):
    """The long-run reward per step, or gain, which can differ from state to state."""

    def solve(
        self, environment: Environment, rewards: Array, tolerance: float, method: Method | None
    ) -> Solution:
        return solve_average(Bellman(environment, rewards, 1.0), tolerance, method)

    def evaluate(self, chain: Chain, rewards: Array) -> Evaluation:
        return Evaluation(chain.environment, chain.bias(rewards), chain.gain(rewards))

    def occupancy(self, chain: Chain, start: Array) -> Array:
        return chain.long_run(start)
