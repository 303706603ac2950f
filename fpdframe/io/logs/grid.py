"""Rows that are not one step each: events to resample, and readings that share a time."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.errors import InputError
from fpdframe.core.limits import check_rows
from fpdframe.io.logs.columns import Declared, Values
from fpdframe.io.tables.cells import Codes, spread
from fpdframe.io.tables.times import Times

#: A silence may be an outage if it is this many times both a step and nine in ten of the others.
_UNUSUAL = 10


@attrs.frozen(slots=False, eq=False)
class Grid:
    """Where ordered rows lie among the steps."""

    #: Each row's position, which is whole where a step begins; NaN if it is in no step.
    places: Array
    #: Each row's episode, counted from 0, and each step's.
    row_episodes: Codes
    episodes: Codes
    #: Whether a value stays in force until the next, and for how many steps if the user said.
    holds: bool = False
    longest: float | None = None

    def latest(self, heard: Mask, holds: bool = True) -> Codes:
        """For each step, the last marked row at its beginning or, if values hold, before it."""
        rows, size = np.flatnonzero(heard), len(self.episodes)
        latest = np.full(size + 1, -1, np.int32)
        latest[self._begins[rows]] = rows
        latest = np.maximum.accumulate(latest[:size]) if holds else latest[:size]
        return np.where(latest >= self._firsts, latest, -1)

    @cached_property
    def _begins(self) -> Codes:
        """The first step that begins with each row or after it."""
        return np.fmax(np.ceil(self.places), -1).astype(np.int32)

    @cached_property
    def _firsts(self) -> Codes:
        """The first row of each step's episode."""
        return np.flatnonzero(np.diff(self.row_episodes, prepend=-1)).astype(np.int32)[
            self.episodes
        ]

    def silent(self, heard: Mask, what: str) -> Mask:
        """Marks the steps that lie in too long a silence between the marked rows."""
        is_last = np.append(self.row_episodes[1:] != self.row_episodes[:-1], True)
        rows = np.flatnonzero(heard | is_last)
        silences = np.diff(self.places[rows]) * ~is_last[rows[:-1]]
        longest, silent = self.longest or _UNUSUAL, np.zeros(len(self.episodes), dtype=bool)
        if not len(long := rows[:-1][silences > longest * (1 + 1e-9)]):
            return silent
        if self.longest is not None:
            latest = self.latest(heard)
            return np.isin(latest, long) & (np.arange(len(latest)) - self.places[latest] >= 1)
        usual = np.quantile(silences[silences > 0], 0.9, method="lower")
        if silences.max() > _UNUSUAL * usual:
            raise InputError(
                f"{what} is silent for {silences.max():,.0f} steps, and seldom for more than "
                f"{usual:.3g}. If that is an outage, set max_gap to the longest time that values "
                "stay in force; if they held all through it, max_gap = inf."
            )
        return silent

    def values(self, values: Values, own: Mask | None, column: Declared) -> Values:
        """A column's value for each step. In its ``own`` rows, an empty cell ends the last one."""
        heard = values.known if own is None or column.fill == "previous" else own
        found = values.take(self.latest(heard, self.holds or column.fill == "previous"))
        if not self.holds:
            return found
        if column.combine:
            return self._combined(values, heard, found, column.combine)
        is_open = own is None and column.fill != "previous" and not column.is_settled
        if column.role == "action" and is_open and heard.mean() < 0.5:
            raise InputError(
                f'{column.name} is empty in most rows. Give it fill = "previous" if a value holds '
                'until the next, combine = "sum" if it is a dose, or combine = "last" and a fill '
                "if it is an event."
            )
        if values.labels is None and column.role != "action" and column.fill is None:
            return Values(np.where(self.silent(heard, column.name), np.nan, found.data))
        return found

    def _combined(self, values: Values, heard: Mask, begun: Values, how: str) -> Values:
        rows = np.flatnonzero(heard)
        within = np.floor(self.places[rows]).astype(np.intp)
        inside = spread(within.clip(-1), self.episodes, -1) == self.row_episodes[rows]
        rows, within, size = rows[inside], within[inside], len(self.episodes)
        if how == "last":
            latest = np.full(size, -1)
            latest[within] = rows
            return values.take(latest)
        if how == "sum":
            return Values(np.bincount(within, values.data[rows], size).round(12))
        # Each change counts for the part of its step that is left.
        changes = np.diff(values.data[heard], prepend=np.nan)[inside]
        left = np.ceil(self.places[rows]) - self.places[rows]
        shares = np.bincount(within, np.where(left > 0, changes * left, 0), size)
        return Values((begun.data + shares).round(12))


def resampled(
    times: Times, episodes: Codes, step: float, longest: float | None
) -> tuple[Grid, Times]:
    """Even steps that begin at round times on the wall's clock, and the time of each."""
    offsets = np.broadcast_to(times.offsets, times.values.shape)
    length: Any = int(step) if step.is_integer() else step
    origin = (times.values.min() + offsets[0]) // length * length - offsets[0]
    ticks = ((times.values - origin) / length).round(9)
    is_first = np.append(True, episodes[1:] != episodes[:-1])
    starts, ends = np.ceil(ticks[is_first]), np.floor(ticks[np.roll(is_first, -1)])
    check_rows(int((ends - starts + 1).sum()), "steps", "Resample to longer steps.")
    counts = (ends - starts + 1).astype(np.intp)
    shifts, owners = (
        counts.cumsum() - counts - starts,
        np.arange(len(counts), dtype=np.int32).repeat(counts),
    )
    grid = Grid(ticks + shifts[episodes], episodes, owners, True, longest and longest / step)
    moments = origin + (np.arange(len(owners)) - shifts.astype(np.int64)[owners]) * length
    walls = times.offsets if isinstance(times.offsets, int) else offsets[grid.latest(times.known)]
    return grid, Times(moments, np.ones(len(moments), dtype=bool), times.kind, walls)


def merged(times: NDArray[Any], episodes: Codes, used: Mask) -> tuple[Grid, Positions]:
    """A step for each time that one of the used rows has, and a row of each."""
    is_new = np.append(True, (np.diff(times) != 0) | (np.diff(episodes) != 0))
    groups = is_new.cumsum() - 1
    is_step = np.bincount(groups, used) > 0
    rows = np.flatnonzero(is_new)[is_step]
    places = np.where(is_step, is_step.cumsum() - 1, np.nan)[groups]
    return Grid(places, episodes, episodes[rows]), rows
