"""An environment given by its table of transitions."""

from collections.abc import Iterable
from typing import Any, final

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe.core.arrays import as_floats
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.space import Space


@final
@attrs.frozen(slots=False, eq=False, init=False, repr=False)
class TabularEnvironment(Environment):
    """An environment given by its table of transitions, which is checked and copied at once.

    Args:
        transitions: Dense ``[state, action, next state]``, or a SciPy sparse matrix of shape
            ``(S·A, S)`` with row ``s·A + a``, which stays sparse. Rows within 1e-4 of summing
            to 1 are normalised.
        states: The labels of the states; ``0 … S−1`` by default.
        actions: The labels of the actions; ``0 … A−1`` by default.
        allowed: An ``(S, A)`` mask of the actions that each state allows. The row of an action
            that is not allowed may be all zero.
    """

    _spaces: tuple[Space, Space]
    _table: Any
    _mask: ArrayLike | None

    def __init__(
        self,
        transitions: Any,
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        allowed: ArrayLike | None = None,
    ) -> None:
        if not hasattr(transitions, "shape"):
            transitions = _by_state(transitions)
        state_count, action_count = _sizes(transitions)
        spaces = (
            Space.of(state_count if states is None else states, "state"),
            Space.of(action_count if actions is None else actions, "action"),
        )
        vars(self).update(_spaces=spaces, _table=transitions, _mask=allowed)
        # Checking makes the read-only copies, which then replace the caller's arrays.
        vars(self).update(_table=self.transitions, _mask=self.allowed)

    @classmethod
    def from_action_matrices(
        cls,
        matrices: Iterable[Any],
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        allowed: ArrayLike | None = None,
    ) -> "TabularEnvironment":
        """From an ``(S, S)`` matrix for each action, dense or sparse, as in pymdptoolbox."""
        parts = [x if sparse.issparse(x) else as_floats("Each matrix", x) for x in matrices]
        shapes = {each.shape for each in parts}
        if len(shapes) != 1 or len(shape := parts[0].shape) != 2 or shape[0] != shape[1]:
            raise InputError(f"Give an (S, S) matrix for each action, not shapes {sorted(shapes)}.")
        if not any(map(sparse.issparse, parts)):
            return cls(np.stack(parts, axis=1), states, actions, allowed)
        stacked = sparse.vstack(list(map(sparse.csr_array, parts)), format="csr")
        rows = np.arange(stacked.shape[0]).reshape(len(parts), -1).T.ravel()
        return cls(stacked[rows], states, actions, allowed)

    def spaces(self) -> tuple[Space, Space]:
        return self._spaces

    def tabulate(self) -> Any:
        return self._table

    def allowed_actions(self) -> ArrayLike | None:
        return self._mask

    def __repr__(self) -> str:
        storage = "sparse" if sparse.issparse(self._table) else "dense"
        return f"TabularEnvironment({self.shape[0]} states, {self.shape[1]} actions, {storage})"


_BY_ACTION = "For one matrix an action, use TabularEnvironment.from_action_matrices."


def _by_state(given: Any) -> Any:
    """Nested lists as an array, unless they may be a list of one matrix for each action."""
    parts = given if isinstance(given, list | tuple) else ()
    if any(map(sparse.issparse, parts)):
        raise InputError(f"transitions is a list of sparse matrices. {_BY_ACTION}")
    table = as_floats("transitions", given)
    is_cube = table.shape == (len(parts),) * 3 and all(hasattr(x, "shape") for x in parts)
    if is_cube and not np.array_equal(table, table.swapaxes(0, 1)):
        raise InputError(
            "transitions is a list of square arrays, which may be one for each state or for each "
            f"action. {_BY_ACTION} For one a state, pass np.array(transitions)."
        )
    return table


def _sizes(transitions: Any) -> tuple[int, int]:
    shape = transitions.shape
    if sparse.issparse(transitions):
        if len(shape) == 2 and shape[1] and shape[0] % shape[1] == 0:
            return shape[1], shape[0] // shape[1]
        raise InputError(
            f"Sparse transitions must have shape (S·A, S), row s·A + a, but have shape {shape}."
        )
    if len(shape) != 3 or shape[0] != shape[2]:
        raise InputError(
            "transitions must have shape (S, A, S), indexed [state, action, next state], "
            f"but have shape {shape}. {_BY_ACTION}"
        )
    return shape[0], shape[1]
