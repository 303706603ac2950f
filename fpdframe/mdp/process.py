"""A Markov decision process: an environment and its rewards."""

from functools import cached_property, partial
from typing import Any, final, get_args

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe.core.arrays import Array, as_floats, check_number, read_only
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, unknown
from fpdframe.core.policies import as_start
from fpdframe.mdp.chain import Chain
from fpdframe.mdp.criteria import Criterion
from fpdframe.mdp.linalg.storage import quickest_form
from fpdframe.mdp.solution import Evaluation, Solution
from fpdframe.mdp.solvers.bellman import Method, check_reached, size

#: Larger rewards could overflow when they are added up.
_LARGEST_REWARD = 1e250
#: The default tolerance. Where rounding prevents it, values must still be right to this share.
_USUAL = 1e-6


@final
@attrs.frozen(slots=False, eq=False, init=False)
class MDP:
    """An environment with rewards, whose sum is to be made as large as possible.

    Args:
        environment: The model.
        rewards: By state, ``(S,)``; by state and action, ``(S, A)``; or by transition, dense
            ``(S, A, S)`` or sparse ``(S·A, S)``. Those of actions that are not allowed are ignored.
    """

    #: The model.
    environment: Environment
    _paid: Array = attrs.field(repr=False)  # as solvers take them
    _largest: float = attrs.field(repr=False)

    def __init__(self, environment: Environment, rewards: Any) -> None:
        if not isinstance(environment, Environment):
            raise InputError(
                f"environment must be an Environment, but is of type {type(environment).__name__}. "
                "Wrap a table of transitions in TabularEnvironment."
            )
        table = np.where(environment.allowed, _by_action(environment, rewards), 0.0)
        if not (largest := size(table)) < _LARGEST_REWARD:
            row = int(np.argmin(np.abs(table) < _LARGEST_REWARD))
            raise InputError(
                f"The reward for {environment.name_row(row)} is {table.flat[row]}. Rewards must "
                f"be finite, and within ±{_LARGEST_REWARD:g}. To rule an action out, use allowed=."
            )
        np.putmask(table, ~environment.allowed, -np.inf)
        vars(self).update(environment=environment, _paid=read_only(table), _largest=largest)

    @cached_property
    def rewards(self) -> Array:
        """The ``(S, A)`` expected reward of each action; 0 where it is not allowed."""
        return read_only(np.where(self.environment.allowed, self._paid, 0.0))

    def solve(
        self, criterion: Criterion, tolerance: float | None = None, method: Method | None = None
    ) -> Solution:
        """Find the optimal values and a policy that attains them.

        Args:
            criterion: How rewards add up.
            tolerance: The largest error to accept in any state's value, or gain. By default it is
                1e-6, less for small rewards, and as little as rounding allows for large values.
            method: ``"value-iteration"`` or ``"policy-iteration"``, for teaching. By default
                the solver mixes the two as the model requires.

        Raises:
            ConvergenceError: The tolerance cannot be met.
            InputError: A total reward is unbounded.
        """
        if tolerance is not None:
            check_number("tolerance", tolerance, above=0)
        if method is not None and method not in get_args(Method):
            raise unknown("method", method, get_args(Method))
        solve = partial(_checked(criterion).solve, quickest_form(self.environment), self._paid)
        usual = _USUAL * min(self._largest or 1.0, 1.0)
        # The usual run comes first, as it often certifies more than it aims at.
        found = solve(max(usual, tolerance or 0.0), method)
        if tolerance is None:
            figures = found.values if found.gain is None else np.append(found.gain, self._largest)
            if not found.error_bound <= usual:
                check_reached(found.error_bound, _USUAL * size(figures[figures > -np.inf]))
            return found
        if found.error_bound > tolerance and tolerance < usual:
            found = min(found, solve(tolerance, method), key=lambda each: each.error_bound)
        check_reached(found.error_bound, tolerance)
        return found

    def evaluate(self, policy: ArrayLike, criterion: Criterion) -> Evaluation:
        """What a policy earns, to within rounding.

        Args:
            policy: ``(S,)`` positions of actions, or ``(S, A)`` probabilities, used at every step.
            criterion: How rewards add up.
        """
        return _checked(criterion).evaluate(Chain(self.environment, policy), self.rewards)

    def occupancy(
        self, policy: ArrayLike, criterion: Criterion, start: ArrayLike | None = None
    ) -> Array:
        """The expected visits to each state, discounted if the criterion is.

        Under :class:`Average` it is the long-run share of time. Under :class:`Total` it is
        ``inf`` where the process comes to rest.

        Args:
            policy: As in :meth:`evaluate`.
            criterion: How visits add up.
            start: The distribution of the first state; even by default.
        """
        chain = Chain(self.environment, policy)
        return _checked(criterion).occupancy(chain, as_start(self.environment, start))


def _checked(criterion: Criterion) -> Criterion:
    if not isinstance(criterion, Criterion):
        raise InputError(
            "criterion must be FiniteHorizon(steps), Discounted(discount), Total() or Average(), "
            f"but is {criterion!r}."
        )
    return criterion


def _by_action(environment: Environment, rewards: Any) -> Array:
    """Rewards in any of their forms, as an array that broadcasts to ``(S, A)``."""
    count, actions = environment.shape
    table = rewards if sparse.issparse(rewards) else as_floats("rewards", rewards)
    if isinstance(table, np.ndarray) and table.shape in ((count,), (count, actions)):
        return table.reshape(count, -1)
    if table.shape not in ((count, actions, count), (count * actions, count)):
        raise InputError(
            f"rewards must have shape (S,) = ({count},), (S, A) = {(count, actions)} or that of "
            f"the transitions, but have shape {table.shape}."
        )
    table, matrix = table.reshape(count * actions, count), environment.checked_matrix
    with np.errstate(invalid="ignore", over="ignore"):
        if isinstance(table, np.ndarray) and isinstance(matrix, np.ndarray):
            expected = np.einsum("ij,ij->i", matrix, table)
        else:
            thin, other = (table, matrix) if sparse.issparse(table) else (matrix, table)
            expected = sparse.csr_array(thin).multiply(other).sum(axis=1)
    return np.asarray(expected).reshape(count, actions)
