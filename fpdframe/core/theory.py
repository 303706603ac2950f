"""The abstract classes that change the theory: a memory, another backup, or a rule outright."""

from abc import abstractmethod
from typing import Any, final

import attrs
import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Array, as_floats
from fpdframe.core.attributes import Where
from fpdframe.core.automaton import Automaton
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, PluginError
from fpdframe.core.probability import log, log_normalise, log_sum
from fpdframe.core.wishes import Schedule, WishSet, Wrapper, within


class Remembering(WishSet):
    """A wish that depends on what has happened, or on the step.

    A subclass implements :meth:`in_force` and, unless only the step matters, :meth:`automaton`.
    The design is made on the product of the model and all such memories. Its strategy and its
    agent keep the memory themselves, and are told only the world's states.
    """

    #: The number of steps for which :meth:`in_force` depends on ``t``.
    deadline: int = 0
    #: True if the wish is met once its memory has its last value, within any deadline.
    #: Assessments then give the chance of that.
    is_goal: bool = False
    #: True if its limits yield in a state where they would leave no action.
    gives_way: bool = False
    #: The factor on the ``ρ`` and the cost of the wishes in force.
    weight: float = 1.0

    def automaton(self, environment: Environment) -> Automaton | None:
        """What is remembered."""
        return None

    @abstractmethod
    def in_force(self, environment: Environment, value: int, t: int) -> WishSet | None:
        """The plain wishes for step ``t``, from 0, while the memory has the value at a position.

        From the deadline on, ``t`` stays there. Return the same object for the same wishes, so
        that they are worked out once.
        """

    @final
    def desirability(self, environment: Environment) -> None:
        raise InputError(
            f"{self.describe()} remembers, so it has no ρ of its own. Give it to a Designer, or "
            "to a subclass of Wrapper."
        )


@final
@attrs.frozen
class Entering(Remembering):
    """Notes whether a limit's states have been entered, in place of forbidding them."""

    limit: WishSet

    is_goal, weight = True, 0.0

    def automaton(self, environment: Environment) -> Automaton | None:
        marks = np.asarray(self.limit.forbidden_states(environment))
        if not (environment.expect(~marks) * environment.allowed)[marks].any():
            return None  # they are never left, so the state itself tells
        return Automaton("entered", ["not yet", "once"], [[marks], [marks | True]])

    def in_force(self, environment: Environment, value: int, t: int) -> None:
        return None

    def conditions(self) -> Where:
        return self.limit.conditions()

    @property
    def place(self) -> str:
        """The states in words."""
        named = self.limit.describe().removeprefix("never ")
        return f"forbidden {'states with' if self.conditions() else 'state'} {named}"

    def describe(self) -> str:
        return f"risk of entering {self.place}"


class Backup(Wrapper):
    """Changes the recursion of Proposition 1 for the ideal that its ``wishes`` state.

    A subclass overrides any of the three methods. Values are divergences, so less is better.
    """

    takes_memory = True

    def terminal_value(self, environment: Environment) -> ArrayLike | None:
        """``V`` after the last step, ``(S,)``. With one, each step has a rule of its own."""
        return None

    def to_go(self, environment: Environment, divergence: Array, next_value: Array) -> ArrayLike:
        """``d = KL(m ‖ mⁱ) + E[V_next]`` of equation (4), as ``(S, A)``.

        Both arguments are finite. Whatever can lead to an infinite value is set to ``∞`` later.
        """
        return divergence + environment.expect(next_value)

    def choose(self, log_ideal_rule: Array, to_go: Array) -> tuple[ArrayLike, ArrayLike]:
        """``V = −ln Σ_a rⁱ exp(−d)``, and the logarithm of ``r° ∝ rⁱ exp(−d)``: (4) and (5).

        Each state has an action with finite arguments.
        """
        return -log_sum(log_ideal_rule - to_go), log_normalise(log_ideal_rule - to_go)

    def describe(self) -> str:
        return f"{self.wishes.describe()}, by {type(self).__name__}"


class StatedRule(Wrapper):
    """Gives the rule outright. Its ``wishes`` set the limits, and say what is assessed."""

    plans_ahead = True
    #: The positions of the wishes that the rule holds to a target. A verdict leaves them out.
    targeted: tuple[int, ...] = ()

    @abstractmethod
    def rule(self, environment: Environment) -> ArrayLike:
        """``(S, A)`` weights of the actions, or ``(T, S, A)`` for each of ``T`` steps.

        Actions that the environment does not allow are dropped, and the rest scaled to sum to 1.
        """

    def schedule(self, environment: Environment) -> Schedule:
        given = as_floats(f"{type(self).__name__}.rule", self.rule(environment))
        if given.shape[-2:] != environment.shape or given.ndim > 3:
            raise PluginError(
                f"{type(self).__name__}.rule must return shape (S, A) = {environment.shape} or "
                f"(T, S, A), but returned {given.shape}."
            )
        rules = given.reshape(-1, *environment.shape) * environment.allowed
        if not (
            sound := (rules >= 0).all(axis=2) & np.isfinite(log(rules.sum(axis=2).clip(0)))
        ).all():
            state = environment.states[int(np.argmin(sound.all(axis=0)))]
            raise PluginError(
                f"{type(self).__name__}.rule must be finite, non-negative, and positive on an "
                f"allowed action, but is not in state {state!r}. Heed environment.allowed."
            )
        logs = log(rules)
        return Schedule(len(logs) * (given.ndim == 3), lambda t: logs[t % len(logs)], True)

    def desirability(self, environment: Environment) -> None:
        return None

    def cost(self, environment: Environment) -> None:
        return None

    def describe(self) -> str:
        return f"{self.wishes.describe()}, by {type(self).__name__}"


def found_in(wishes: WishSet, kind: type) -> list[Any]:
    """The wishes of a class among some wishes and their parts."""
    return [each for each in within(wishes) if isinstance(each, kind)]
