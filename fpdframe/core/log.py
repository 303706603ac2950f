"""Observed transitions."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from fpdframe.core.amounts import Amounts, estimate_amounts
from fpdframe.core.arrays import Array, Mask, Positions, as_floats, read_only
from fpdframe.core.attributes import Label, as_labels
from fpdframe.core.endings import ending_states
from fpdframe.core.errors import InputError, unknown
from fpdframe.core.limits import MAX_PAIRS, check_pairs
from fpdframe.core.readings import Readings
from fpdframe.core.space import Space


def _positions(values: ArrayLike) -> NDArray[np.int32]:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise InputError(f"A Log holds positions, which are whole numbers, but got {array.dtype}.")
    if array.dtype == np.int32 and array.base is None and not array.flags.writeable:
        return array
    if array.itemsize >= 4 and array.dtype != np.int32:
        # A position that is too large for the type must be refused, and not wrap round.
        array = array.astype(np.int64, copy=False).clip(-1, MAX_PAIRS)
    return read_only(array.astype(np.int32))


def _episodes(values: ArrayLike) -> NDArray[np.int32]:
    names = np.asarray(values).reshape(-1)
    numbers = np.zeros(len(names), dtype=np.int32)
    np.cumsum(names[1:] != names[:-1], out=numbers[1:])
    return read_only(numbers)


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
        episode: For each transition, a number that changes where a new episode begins. Without
            it the log is one run, unless its sequence breaks only at states that are never left.
        final: The labels of the states that end an episode; by default, the last states of
            episodes that are never left.
        columns: Amounts that wishes can name, such as a profit, with one number for each
            transition; or a function that gives them by name.
        step: The time that a transition takes, in words, if it is known.
        other_columns: The names of further columns of numbers, which ``columns`` can give.
        readings: The numbers behind the positions, if any attribute is a measurement.
        is_shuffled: Whether the transitions came in no order, and were linked by their states.
    """

    states: Space = attrs.field(converter=_states)
    actions: Space = attrs.field(converter=_actions)
    state: NDArray[np.int32] = attrs.field(converter=_positions)
    action: NDArray[np.int32] = attrs.field(converter=_positions)
    next_state: NDArray[np.int32] = attrs.field(converter=_positions)
    rows: int | None = None
    left_out: Mapping[str, int] = attrs.field(factory=dict)
    episode: NDArray[np.int32] | None = attrs.field(
        default=None, kw_only=True, converter=attrs.converters.optional(_episodes)
    )
    final: tuple[Label, ...] | None = attrs.field(
        default=None, kw_only=True, converter=attrs.converters.optional(as_labels)
    )
    columns: Mapping[str, ArrayLike] | Callable[[str], ArrayLike] = attrs.field(
        factory=dict, kw_only=True
    )

    step: str | None = attrs.field(default=None, kw_only=True)
    other_columns: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    readings: Readings | None = attrs.field(default=None, kw_only=True)
    is_shuffled: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        check_pairs(len(self.states), len(self.actions))
        spaces = {"state": self.states, "action": self.actions, "next_state": self.states}
        for name, space in spaces.items():
            column = getattr(self, name)
            if column.shape != (self.state.size,):
                raise InputError("state, action and next_state must be flat and of one length.")
            if column.size and not 0 <= column.min() <= column.max() < len(space):
                raise InputError(f"{name} must hold positions from 0 to {len(space) - 1}.")
        if self.episode is not None and self.episode.shape != self.state.shape:
            raise InputError("episode must hold one number for each transition.")
        self.states.positions(self.final or ())

    def __deepcopy__(self, memo: dict[int, Any]) -> "Log":
        return self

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

    @cached_property
    def is_final(self) -> Mask:
        """The mask of the states that end an episode."""
        if self.final is not None:
            return read_only(self.states.mask(self.final))
        if not len(self) or (self.episode is None and len(self.breaks) == 1):
            return read_only(self.states.mask([]))
        ends, moves = self.breaks, self.state != self.next_state
        if self.episode is not None:
            ends = ends[np.diff(self.episode[ends], append=-1) != 0]
        left = np.concatenate([self.state[moves], self.next_state[np.setdiff1d(self.breaks, ends)]])
        final = ending_states(len(self.states), left, self.next_state[ends])
        return read_only(final & (self.episode is not None or final[self.next_state[ends]].all()))

    @cached_property
    def breaks(self) -> Positions:
        """The transitions that the next does not carry on from, and the last."""
        broken = self.next_state[:-1] != self.state[1:]
        if self.episode is not None:
            broken |= self.episode[1:] != self.episode[:-1]
        return np.flatnonzero(np.append(broken, True))[: len(self)]

    @cached_property
    def firsts(self) -> Positions:
        """The first transition of each episode."""
        ended = self.is_final[self.next_state[:-1]] & ~self.is_final[self.state[1:]]
        if self.episode is not None:
            ended |= self.episode[1:] != self.episode[:-1]
        return np.flatnonzero(np.append(True, ended))[: len(self)]

    @property
    def last_states(self) -> Positions:
        """The state in which each episode ends, or is cut off."""
        return np.asarray(self.next_state[np.append(self.firsts[1:], len(self)) - 1])

    def column(self, name: str) -> Array:
        """A column's number for each transition; NaN where it is missing."""
        if ("column", name) not in self.memo:
            if not callable(self.columns) and name not in self.columns:
                raise unknown("column of the log", name, self.columns)
            given = self.columns(name) if callable(self.columns) else self.columns[name]
            values = as_floats(f"The column {name!r}", given)
            if values.shape != self.state.shape or np.isinf(values).any():
                raise InputError(f"The column {name!r} must hold a finite number a transition.")
            self.memo["column", name] = read_only(values)
        return np.asarray(self.memo["column", name])

    def amounts(self, name: str) -> Amounts:
        """A column's mean for each state and action, and the variance of that estimate."""
        if ("amounts", name) not in self.memo:
            shape = len(self.states), len(self.actions)
            self.memo["amounts", name] = estimate_amounts(
                shape, self.state, self.action, self.column(name)
            )
        return Amounts(*self.memo["amounts", name])

    def part(self, kept: Mask) -> "Log":
        """The marked transitions, with the same final states."""
        if kept.all():
            return self
        return Log(
            self.states,
            self.actions,
            read_only(self.state[kept]),
            read_only(self.action[kept]),
            read_only(self.next_state[kept]),
            episode=None if len(self.firsts) == 1 else self._episode_numbers[kept],
            final=self.states.labels(self.is_final),
            columns=partial(_part_of_column, self, kept),
            other_columns=self.other_columns,
            step=self.step,
            is_shuffled=self.is_shuffled,
            readings=None if self.readings is None else self.readings.part(kept),
        )

    @staticmethod
    def joined(logs: Sequence["Log"]) -> "Log":
        """Logs of the same states and actions, in turn. What one leaves is not final."""
        if len(logs) == 1:
            return logs[0]
        states, read = logs[0].states, [log.readings for log in logs]
        tables = [(each.now, each.action, each.after) for each in read if each is not None]
        episodes = [2 * log._episode_numbers + position % 2 for position, log in enumerate(logs)]
        final = np.any([log.is_final for log in logs], axis=0)
        for log in logs:
            left = log.state[log.state != log.next_state]
            final[left[~log.is_final[left]]] = False
        return Log(
            states,
            logs[0].actions,
            np.concatenate([log.state for log in logs]),
            np.concatenate([log.action for log in logs]),
            np.concatenate([log.next_state for log in logs]),
            episode=np.concatenate(episodes) if any(len(log.firsts) > 1 for log in logs) else None,
            final=states.labels(final),
            columns=partial(_joined_column, logs),
            readings=Readings.of(*map(np.vstack, zip(*tables, strict=True)))
            if len(tables) == len(logs)
            else None,
        )

    @cached_property
    def _episode_numbers(self) -> NDArray[np.int32]:
        lengths = np.diff(self.firsts, append=len(self))
        return np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """What is slow to work out from the log alone, kept for designs with other weights."""
        return {}


def _part_of_column(log: Log, kept: Mask, name: str) -> Array:
    return log.column(name)[kept]


def _joined_column(logs: Sequence[Log], name: str) -> Array:
    return np.concatenate([log.column(name) for log in logs])
