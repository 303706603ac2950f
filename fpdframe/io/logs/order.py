"""The order in which a log's rows happened: by episode, then by time."""

import zoneinfo
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError, unknown
from fpdframe.io.tables.cells import Cells, Codes, first
from fpdframe.io.tables.spellings import DAY
from fpdframe.io.tables.times import Times

#: Positions in a table, or a slice for all of them as they come; most logs are never copied.
Order: TypeAlias = NDArray[Any] | slice


def sort_rows(kept: Mask, *keys: NDArray[Any] | None, backwards: bool = False) -> Order:
    """The marked rows by the last key, then by the one before, then as they come."""
    rows: Order = slice(None) if kept.all() else np.flatnonzero(kept)
    given, falls = [key for key in keys if key is not None], np.bool_(backwards)
    for key in (key[rows] for key in given):
        falls = (key[1:] < key[:-1]) | ((key[1:] == key[:-1]) & falls)
    if falls.any():
        rows = np.flatnonzero(kept)[:: -1 if backwards else 1]
        for key in given:
            rows = rows[np.argsort(key[rows], kind="stable")]
    return rows


def oldest_first(
    cells: Cells, times: Times, episodes: Codes, zone: str | None
) -> tuple[Order, Times]:
    """The rows that have a time and an episode, in order, and the times in their zone."""
    grouped = sort_rows(times.known & (episodes >= 0), episodes)
    values, same = times.values[grouped], np.diff(episodes[grouped]) == 0
    falls, rises = same & (values[1:] < values[:-1]), same & (values[1:] > values[:-1])
    is_backwards = bool(np.count_nonzero(falls) > np.count_nonzero(rises))
    if times.kind == "clock" and (stray := rises if is_backwards else falls).any():
        raise cells.error(
            np.arange(len(episodes))[grouped][first(stray) + 1],
            "which is out of order and has no date. Name the column of dates as time, and this "
            "one as time_of_day; or remove the key time to take the rows as they come.",
        )
    if zone is not None:
        times = _localised(cells, times, episodes, is_backwards, zone)
    elif not falls.any():
        return grouped, times
    # In a log that has its newest row first, so have the rows that share a time.
    kept = times.known & (episodes >= 0)
    return sort_rows(kept, times.values, episodes, backwards=is_backwards), times


def _localised(cells: Cells, times: Times, episodes: Codes, is_backwards: bool, name: str) -> Times:
    """Times as instants in a zone.

    The order of the rows tells the two passes through a repeated hour apart: the second begins
    where the clock stops advancing. Where it never does, those rows have no known time.
    """
    if times.kind not in ("local", "instant"):
        raise InputError("timezone needs dates, and the times have none.")
    try:
        zone, given = zoneinfo.ZoneInfo(name), pd.DatetimeIndex(times.values.view("M8[us]"))
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise unknown("timezone", name, sorted(zoneinfo.available_timezones())) from error
    if times.kind == "instant":
        wall = given.tz_localize("UTC").tz_convert(zone).tz_localize(None)
        return times._replace(offsets=wall.asi8 - times.values)
    one, other = (given.tz_localize(zone, np.full(len(given), x), "NaT") for x in (True, False))
    cells.refuse(
        one.isna() & times.known,
        f"a time that the clocks of {name} skipped. If the log's clock ignores daylight saving, "
        "remove the key timezone.",
    )
    early, late = np.minimum(one.asi8, other.asi8), np.maximum(one.asi8, other.asi8)
    rows = np.flatnonzero((early != late) & times.known)[:: -1 if is_backwards else 1]
    nights = [episodes[rows], times.values[rows] // DAY]
    stalls = (pd.Series(times.values[rows]).groupby(nights).diff() <= 0).groupby(nights)
    early[rows] = np.where(stalls.cummax(), late[rows], early[rows])
    known = times.known.copy()
    known[rows] = stalls.transform("any")
    return Times(early, known, "instant", times.values - early)


def refuse_repeat(cells: Cells, rows: NDArray[Any], hints: str = "") -> InputError:
    """The error for two rows that share a time."""
    twin = cells.place(cells.values.index[min(rows)])
    return cells.error(
        max(rows),
        f"a repeated time: {twin} has it too. {hints}To take one row for each time, set "
        'repeated = "first" or "last"; to take them all as steps, repeated = "keep".',
    )
