"""The Markov chain that a decision rule makes of an environment."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, final

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, as_finite, check_number, read_only
from fpdframe.core.environment import Environment, Matrix
from fpdframe.core.errors import ConvergenceError
from fpdframe.core.graph import fewest_steps
from fpdframe.core.policies import as_rule, as_start, as_state_mask
from fpdframe.mdp.linalg.absorption import Absorption, drops
from fpdframe.mdp.linalg.embedded_chain import Discounting
from fpdframe.mdp.linalg.krylov import PATIENCE, generic_vector, iterate
from fpdframe.mdp.linalg.stationary import LongRun, Mixed, closed_classes, mix
from fpdframe.mdp.linalg.storage import SMALL, chain_under, thinned, working_matrix


class Reach(NamedTuple):
    """How surely and how soon a set of states is reached, from each state."""

    #: The probability of ever being in the set; exactly 0 or 1 where that is so.
    probability: Array
    #: The expected number of steps until then; ``inf`` unless the probability is 1, or past 1e305.
    steps: Array


@final
@attrs.frozen(slots=False, eq=False, init=False, repr=False)
class Chain:
    """The closed loop of an environment and a rule: ``P(s'|s) = Σ rule(a|s) m(s'|s,a)``.

    The chain may be periodic, have several closed classes, or hang together by probabilities
    as small as 1e-300. Factorisations are kept, so a second question costs little.

    Wherever a method takes ``rewards``, they are ``(S,)`` or ``(S, A)``. Wherever it takes a
    ``start``, that is a distribution over the states, and even by default.

    Args:
        environment: The model.
        rule: ``(S, A)`` probabilities of the actions, or ``(S,)`` positions of actions.
    """

    #: The model.
    environment: Environment
    #: The ``(S, A)`` probabilities of the actions.
    rule: Array

    def __init__(self, environment: Environment, rule: ArrayLike) -> None:
        vars(self).update(environment=environment, rule=as_rule(environment, rule))

    def __getstate__(self) -> dict[str, Any]:
        return {"environment": self.environment, "rule": self.rule}  # factorisations do not pickle

    @cached_property
    def matrix(self) -> Matrix:
        """The ``(S, S)`` transitions: an array, or CSR if the model is sparse."""
        if sparse.issparse(self.environment.checked_matrix):
            return self._graph.copy()
        return read_only(self._square.toarray() if sparse.issparse(self._square) else self._square)

    @cached_property
    def recurrent(self) -> Mask:
        """The states of the closed classes, which the chain never stops returning to."""
        return read_only(closed_classes(self._square) >= 0)

    def expect(self, values: ArrayLike) -> Array:
        """``P f``: the expected value of the next state, from each state."""
        if working_matrix(self.environment) is None:
            return self._mean(self.environment.expect(values))
        return np.asarray(self._square @ self.environment.per_state(values))

    def drop(self, values: Array) -> Array:
        """``f − P f``, without the rounding of a subtraction where the model has a table."""
        if working_matrix(self.environment) is None:
            return np.asarray((relative := values - np.median(values)) - self.expect(relative))
        return drops(self._square, values)

    def step_rewards(self, rewards: ArrayLike) -> Array:
        """The expected reward of one step, from each state."""
        table = as_finite("rewards", rewards)
        if table.shape == self.rule.shape:
            return self._mean(table)
        return self.environment.per_state(table, "rewards, unless of shape (S, A),")

    def discounted_values(self, rewards: ArrayLike, discount: float) -> Array:
        """``Σ γᵗ Pᵗ r``: the expected discounted sum of rewards, from each state."""
        check_number("discount", discount, at_least=0, below=1)
        paid = self.step_rewards(rewards)
        if working_matrix(self.environment) is not None:
            return self._discounting(discount).solve(paid)
        if (loop := self.environment.closed_loop(self.rule)) is not None:
            return Discounting(loop, discount).solve(paid)
        return iterate(lambda x: x - discount * self.expect(x), paid, PATIENCE + 4 * len(paid))

    def discounted_occupancy(self, start: ArrayLike | None, discount: float) -> Array:
        """``Σ γᵗ start Pᵗ``: the discounted visits to each state, which sum to ``1 / (1 − γ)``."""
        check_number("discount", discount, at_least=0, below=1)
        visits = self._discounting(discount).solve(as_start(self.environment, start), True)
        return np.maximum(visits, 0.0)

    def long_run(self, start: ArrayLike | None = None) -> Array:
        """The long-run share of time in each state."""
        shares = as_start(self.environment, start)
        if (mixed := self._mix(generic_vector(len(shares)))) is None:
            return self._long_run.distribution(shares)
        backward = self._square.T
        for _ in range(mixed.steps):  # what evens out values with no pattern evens out any start
            shares = backward @ shares
        return np.asarray(shares / shares.sum())

    def gain(self, rewards: ArrayLike) -> Array:
        """The long-run reward per step, from each state."""
        paid = self.step_rewards(rewards)
        return mixed.gain if (mixed := self._mix(paid)) else self._long_run.average(paid)

    def bias(self, rewards: ArrayLike) -> Array:
        """The expected total of the rewards less the gain, from each state."""
        paid = self.step_rewards(rewards)
        return mixed.bias if (mixed := self._mix(paid)) else self._long_run.bias(paid)

    def visits(self, start: ArrayLike | None = None) -> Array:
        """The expected number of visits to each state; ``inf`` in a closed class it can enter."""
        shares = as_start(self.environment, start)
        reached = fewest_steps(self._graph.T, shares > 0) >= 0
        return np.where(reached & self.recurrent, np.inf, self._transient.visits(shares))

    def transient_total(self, rewards: ArrayLike) -> Array:
        """The expected sum of rewards before a closed class is entered, from each state."""
        return self._transient.worth(self.step_rewards(rewards))

    def reach(self, targets: ArrayLike) -> Reach:
        """How surely and how soon the chain is in a set of states, given as a mask."""
        goal = as_state_mask(self.environment, targets, "targets")
        hopeless = fewest_steps(self._graph, goal) < 0
        before_goal = sparse.diags_array((~goal).astype(float)) @ self._graph
        certain = fewest_steps(before_goal, hopeless) < 0
        probability = Absorption(self._square, certain | hopeless).worth(0, certain)
        steps = np.where(certain, Absorption(self._square, goal | ~certain).steps(), np.inf)
        return Reach(np.clip(probability, 0.0, 1.0), steps)

    @cached_property
    def _square(self) -> Any:
        return thinned(chain_under(self.environment, self.rule))

    @cached_property
    def _graph(self) -> Any:
        return sparse.csr_array(self._square)

    @cached_property
    def _transient(self) -> Absorption:
        if (equations := Absorption(self._square, self.recurrent)).traps.any():
            raise ConvergenceError(
                "The process leaves some set of states less than once in 1e300 steps, which "
                "floating point cannot follow. Use a discount."
            )
        return equations

    @cached_property
    def _long_run(self) -> LongRun:
        return LongRun(self._square)

    @cached_property
    def _discounting(self) -> Callable[[float], Discounting]:
        return lru_cache(1)(partial(Discounting, self._square))

    def _mix(self, values: Array) -> Mixed | None:
        """The quick way to gain and bias, unless the exact one is cheap or ready."""
        is_exact = len(values) <= SMALL or "_long_run" in vars(self)
        return None if is_exact else mix(self.expect, values)

    def _mean(self, table: Array) -> Array:
        return np.asarray(np.einsum("sa,sa->s", self.rule, table))
