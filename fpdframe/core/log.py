"""Observed transitions."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from fpdframe.core.arrays import read_only
from fpdframe.core.errors import InputError
from fpdframe.core.limits import MAX_PAIRS, check_pairs
from fpdframe.core.space import Space


def _positions(values: ArrayLike) -> NDArray[np.int32]:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise InputError(f"A Log holds positions, which are whole numbers, but got {array.dtype}.")
    # Clipped, so that a position too large for the type is refused and does not wrap round.
    return read_only(array.astype(np.int64, copy=False).clip(-1, MAX_PAIRS).astype(np.int32))


def _states(labels: Any) -> Space:
    return Space.of(labels, "state")


def _actions(labels: Any) -> Space:
    return Space.of(labels, "action")


@attrs.frozen(slots=False, eq=False, repr=False)
class Log:
    """Observed transitions, by position and in the order in which they happened.

    :func:`fpdframe.io.read_log` makes one from a file or a DataFrame.

    Args:
        states: The states.
        actions: The actions.
        state: Where each transition began.
        action: What was done there.
        next_state: Where it led.
        rows: How many rows the source had, if it was a table.
        left_out: How many of those rows began no transition, by reason.
    """

    states: Space = attrs.field(converter=_states)
    actions: Space = attrs.field(converter=_actions)
    state: NDArray[np.int32] = attrs.field(converter=_positions)
    action: NDArray[np.int32] = attrs.field(converter=_positions)
    next_state: NDArray[np.int32] = attrs.field(converter=_positions)
    rows: int | None = None
    left_out: Mapping[str, int] = attrs.field(factory=dict)

    def __attrs_post_init__(self) -> None:
        check_pairs(len(self.states), len(self.actions))
        spaces = {"state": self.states, "action": self.actions, "next_state": self.states}
        for name, space in spaces.items():
            column = getattr(self, name)
            if column.shape != (self.state.size,):
                raise InputError("state, action and next_state must be flat and of one length.")
            if column.size and not 0 <= column.min() <= column.max() < len(space):
                raise InputError(f"{name} must hold positions from 0 to {len(space) - 1}.")

    def __len__(self) -> int:
        return len(self.state)

    def __repr__(self) -> str:
        return (
            f"Log({len(self):,} transitions, {len(self.states)} states, "
            f"{len(self.actions)} actions)"
        )

    @cached_property
    def transition_counts(self) -> sparse.csr_array:
        """How often each transition was seen: sparse ``(S·A, S)``, with row ``s·A + a``."""
        states = len(self.states)
        shape = states * len(self.actions), states
        cells = (self.state * len(self.actions) + self.action).astype(np.int64)
        cells *= states
        cells += self.next_state
        if shape[0] * shape[1] <= len(self):
            tally = np.bincount(cells, minlength=shape[0] * shape[1])
            return sparse.csr_array(tally.reshape(shape))
        seen, times = np.unique(cells, return_counts=True)
        return sparse.csr_array((times, np.divmod(seen, states)), shape=shape)

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """How often each action was taken in each state, ``(S, A)``."""
        return read_only(self.transition_counts.sum(axis=1).reshape(len(self.states), -1))
