"""The numbers that a log's transitions were read from."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, final

import attrs
import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.attributes import Attribute, Origin

_Column = NDArray[Any]


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class Readings:
    """The columns of a log's states and actions, in the order of their attributes.

    A measurement is its number, and a label is its position among the attribute's labels.
    """

    _states: tuple[_Column, ...]
    _actions: tuple[_Column, ...]
    #: The row at which each transition begins; it ends at the next.
    rows: NDArray[Any]

    @classmethod
    def of(cls, now: Array, action: Array, after: Array) -> "Readings":
        """From three tables with a row for each transition."""
        breaks = np.append(False, (now[1:] != after[:-1]).any(axis=1))
        rows = np.arange(len(now)) + breaks.cumsum()
        states, actions = (
            np.zeros((len(now) + breaks.sum() + 1, each.shape[1])) for each in (now, action)
        )
        states[rows + 1], states[rows], actions[rows] = after, now, action
        return cls(tuple(states.T), tuple(actions.T), rows)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def now(self) -> Array:
        """The state where each transition began: ``(transitions, attributes)``."""
        return _table(self._states, self.rows)

    @cached_property
    def action(self) -> Array:
        """What was done."""
        return _table(self._actions, self.rows)

    @cached_property
    def after(self) -> Array:
        """The state that followed."""
        return _table(self._states, self.rows + 1)

    def column(self, place: int, later: int = 0) -> _Column:
        """One attribute of the state and then the action, at each transition or a row later."""
        return np.asarray((*self._states, *self._actions)[place][self.rows + later])

    def part(self, kept: Mask | slice | NDArray[Any]) -> "Readings":
        """Some of the transitions."""
        return attrs.evolve(self, rows=self.rows[kept])

    def with_lags(
        self, states: Sequence[Attribute], actions: Sequence[Attribute], lags: Iterable[Attribute]
    ) -> "Readings":
        """With a column for each lag. Before the first row of a run, nothing had changed, and
        each action had its first label or was 0."""
        columns = dict(zip((each.name for each in states), self._states, strict=True))
        acted = dict(zip((each.name for each in actions), self._actions, strict=True))
        follows = np.zeros(len(self._states[0]), dtype=bool)
        follows[self.rows + 1] = True
        added = []
        for lag in lags:
            name, steps = lag.origin.lag or ("", 0)
            column = columns.get(name, acted.get(name, np.zeros(0))).astype(np.float64)
            if name in columns and lag.is_measured:
                column, steps = np.where(follows, column - np.roll(column, 1), 0.0), steps - 1
            for _ in range(steps):
                is_kept = name in columns and not lag.is_measured
                column = np.where(follows, np.roll(column, 1), column if is_kept else 0.0)
            added.append(column)
        return attrs.evolve(self, states=(*self._states, *added))


def lag_of(source: Attribute, steps: int, is_action: bool) -> Attribute:
    """The attribute that remembers another. A measurement's is still to be cut."""
    origin = Origin("automatic", source.origin.is_context, lag=(source.name, steps))
    if not source.is_measured:
        return Attribute(
            f"{source.name} {steps} back", source.labels, origin=attrs.evolve(origin, cut="edges")
        )
    name = f"{source.name} {steps} back" if is_action else f"{source.name} change {steps} back"
    return attrs.evolve(Attribute.binned(name, [0.0]), origin=origin)


def next_lags(
    states: Sequence[Attribute],
    actions: Sequence[Attribute],
    now: Array,
    action: Array,
    after: Array,
) -> None:
    """Fill in the next state's lags from its other readings. The last axis is the attribute's."""
    places = {each.name: place for place, each in enumerate(states)}
    lags = {each.origin.lag: place for place, each in enumerate(states) if each.origin.lag}
    for (name, steps), place in lags.items():
        if steps > 1:
            after[..., place] = now[..., lags[name, steps - 1]]
        elif name not in places:
            after[..., place] = action[..., [each.name for each in actions].index(name)]
        elif states[place].is_measured:
            after[..., place] = after[..., places[name]] - now[..., places[name]]
        else:
            after[..., place] = now[..., places[name]]


def _table(columns: Sequence[_Column], rows: NDArray[Any]) -> Array:
    return np.array([column[rows] for column in columns], dtype=np.float64).T
