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
from fpdframe.io.logs.pace import LONGEST, usual_step
from fpdframe.io.tables.cells import Codes, spread
from fpdframe.io.tables.times import Times

#: A silence may be an outage if it is this many times both a step and nine in ten of the others.
_UNUSUAL = 10
#: If more of a column's values repeat the one before, it is not written only on change.
_POLLED = 0.1
#: If chance would have given so many repeats and there is none, that is by design.
_EXPECTED = 10
#: Rows are events if this share of the steps have several.
_EVENTS = 0.1
#: Readings are meant for round times if three steps in four have one within a quarter of the time
#: between readings. At random times half would.
_NEAR, _MOSTLY_NEAR = 0.25, 0.75
#: Sensors that are polled together are stamped within this share of the time between polls.
_SAME_MOMENT = 0.05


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

    def silent(self, heard: Mask, what: str, is_polled: bool = True) -> Mask:
        """Marks the steps that lie in too long a silence between the marked rows.

        Of a column that is written only on change, just the silence that never ends is in doubt.
        """
        is_last = np.append(self.row_episodes[1:] != self.row_episodes[:-1], True)
        rows = np.flatnonzero(heard | is_last)
        silences = np.diff(self.places[rows]) * ~is_last[rows[:-1]]
        longest, silent = self.longest or _UNUSUAL, np.zeros(len(self.episodes), dtype=bool)
        doubtful = silences * (is_polled | ~heard[rows[1:]])
        if not len(long := rows[:-1][doubtful > longest * (1 + 1e-9)]):
            return silent
        if self.longest is not None:
            latest = self.latest(heard)
            return np.isin(latest, long) & (np.arange(len(latest)) - self.places[latest] >= 1)
        usual = np.quantile(silences[silences > 0], 0.9, method="lower")
        if doubtful.max() > _UNUSUAL * usual:
            raise InputError(
                f"{what} is silent for {doubtful.max():,.0f} steps, and seldom for more than "
                f"{usual:.3g}. If that is an outage, set max_gap to the longest time that values "
                "stay in force; if they held all through it, max_gap = inf."
            )
        return silent

    def values(self, values: Values, heard: Mask, column: Declared, observed: Mask) -> Values:
        """A column's value for each step, from its ``heard`` rows. ``observed`` marks states."""
        holds = self.holds or column.fill == "previous"
        lasts = self.holds and column.role in ("action", "amount") and not column.combine
        if self.holds and column.combine:
            grid = self if column.role == "state" else self._from_readings(observed)
            return grid._combined(values, heard, column)
        found = values.take((self._halfway(observed) if lasts else self).latest(heard, holds))
        if self.holds and column.fill is None:
            is_polled = values.labels is None and not lasts
            is_polled = is_polled or _repeats(values.data[heard]) > _POLLED
            if is_polled or lasts:
                silent = self.silent(heard, column.name, is_polled)
                return found.take(np.where(silent, -1, np.arange(len(silent))))
        return found

    def _from_readings(self, observed: Mask) -> "Grid":
        """The grid whose steps run from the reading of the state that each takes to the next's.

        A state that has not been written anew is taken to be read whole steps after it last was.
        """
        size = len(self.episodes)
        read = np.arange(size) - spread(self.latest(observed), -self.places % 1, 0)
        places = np.interp(self.places, np.r_[read[0] - 1, read, size], np.arange(-1, size + 1))
        pace = _pace(self.places[observed])
        is_with_reading = ~observed & (abs(places - places.round()) < _SAME_MOMENT * pace)
        halves = (2 * places).round() / 2  # where a rounding error would decide on the step
        places = np.where(abs(places - halves) < 5e-8, halves, places)
        return attrs.evolve(self, places=np.where(is_with_reading, places.round(), places))

    def _halfway(self, observed: Mask) -> "Grid":
        """The grid whose steps take what is in force halfway from one state's reading to the next.

        A controller writes just after the reading that it answers, which may be at no round time.
        """
        return attrs.evolve(self, places=np.floor(self._from_readings(observed).places + 0.5))

    def refuse_doubt(
        self, values: Values, own: Mask | None, column: Declared, observed: Mask
    ) -> None:
        """Ask about a column that may be meant to hold from row to row, or to be added up."""
        if column.role == "amount":
            if np.count_nonzero(np.diff(self.places[observed])) > LONGEST * len(self.episodes):
                raise InputError(
                    f"{column.name} holds until it changes, and a step has several readings. Give "
                    'it combine = "mean" if it is the amount for a whole step. If it is for one '
                    "reading, resample at their pace, or write it out for each."
                )
        elif column.role == "action" and column.fill != "previous" and not column.is_settled:
            known = values.data[values.known]
            is_sparse = 2 * len(known) < len(values.data if own is None else self.episodes)
            if is_sparse and (own is None or _may_be_doses(known, values.labels)):
                raise InputError(
                    f"{column.name} is empty in most {'rows' if own is None else 'steps'}. Give it "
                    'fill = "previous" if a value holds until the next, combine = "sum" if it is a '
                    'dose, or combine = "last" and a fill if it is an event.'
                )

    def _combined(self, values: Values, heard: Mask, column: Declared) -> Values:
        if column.fill == "previous" and column.combine == "sum":
            raise InputError(f'{column.name} holds until it changes, so use combine = "mean".')
        rows = np.flatnonzero(heard)
        within = (np.ceil if column.stamp == "end" else np.floor)(self.places[rows]).astype(np.intp)
        inside = spread(within.clip(-1), self.episodes, -1) == self.row_episodes[rows]
        rows, within, size = rows[inside], within[inside], len(self.episodes)
        if column.combine == "last":
            latest = self.latest(heard) if column.fill == "previous" else np.full(size, -1)
            latest[within] = rows
            return values.take(latest)
        if column.combine == "sum":
            sums = np.bincount(within, values.data[rows], size).round(12)
            if column.role == "amount" and column.fill is None:
                sums[_unwritten(values.data[rows], np.bincount(within, None, size), column)] = (
                    np.nan
                )
            return Values(sums)
        # Each change counts for the part of its step that is left.
        changes = np.diff(values.data[heard], prepend=np.nan)[inside]
        left = np.ceil(self.places[rows]) - self.places[rows]
        shares = np.bincount(within, np.where(left > 0, changes * left, 0), size)
        return Values((values.take(self.latest(heard)).data + shares).round(12))


def _pace(places: Array) -> float:
    """The usual time between readings, in steps, and at most one."""
    spacings = np.diff(places)
    return min(usual_step(spacings[spacings > 0]), 1) if (spacings > 0).any() else 1


def _unwritten(data: Array, counts: Positions, column: Declared) -> Mask:
    """Marks the steps whose amount is unknown, from the ``counts`` of their rows.

    Among events, which come several to a step, a step with no row has none. Where a step has one
    row, it is like an empty cell.
    """
    is_uneven = len(np.unique(counts[1:-1])) > 1 and "" not in column.missing
    shares = np.unique(data[:100_000], return_counts=True)[1] / min(len(data), 100_000)
    if is_uneven and len(data) * (shares**2).sum() > _EXPECTED and not _repeats(data):
        raise InputError(
            f"{column.name} never repeats, so it seems to be written only when it changes. If it "
            f'holds until then, set amounts = {{ "{column.name}" = {{ fill = "previous" }} }}; if '
            "its rows add up, give it fill = 0."
        )
    return np.asarray((counts == 0) & (np.mean(counts > 1) < _EVENTS))


def _repeats(values: NDArray[Any]) -> float:
    """The share of the values that equal the one before."""
    return float(np.count_nonzero(np.diff(values) == 0) / max(len(values), 1))


def _may_be_doses(data: NDArray[Any], labels: tuple[Any, ...] | None) -> bool:
    """A setting shows itself by being text, by being 0, or by a few values that always change."""
    distinct = np.unique(data).tolist() if labels is None else labels
    is_setting = not _repeats(data) and 2 * len(distinct) <= len(data)
    return not is_setting and all(type(x) in (int, float) and x for x in distinct)


def resampled(
    times: Times, episodes: Codes, observed: Mask, step: float, longest: float | None
) -> tuple[Grid, Times]:
    """Even steps that begin at round times on the wall's clock, and the time of each.

    If the ``observed`` rows scatter about those times, the steps wait for the latest of them.
    Otherwise some steps would take no new reading, and others would pass over one.
    """
    offsets = np.broadcast_to(times.offsets, times.values.shape)
    length: Any = int(step) if step.is_integer() else step
    origin = (times.values.min() + offsets[0]) // length * length - offsets[0]
    ticks = (times.values - origin) / length
    delays = (ticks - ticks.round())[observed]
    pace = _pace(ticks[observed])
    near = delays[abs(delays) < _NEAR * pace]
    is_round = len(near) > _MOSTLY_NEAR * pace * len(delays)
    late, scatter = (near.max(), np.ptp(near)) if is_round else (0, 0)
    ticks = (ticks - late).round(9)
    is_first = np.append(True, episodes[1:] != episodes[:-1])
    starts, ends = (
        np.ceil(ticks[is_first]),
        np.floor((ticks[np.roll(is_first, -1)] + scatter).round(7)),
    )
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
