"""A column of dates and times in any spelling.

However long a log, it has few distinct dates and times of day. So each cell is cut in two, the
distinct parts are read once each, and the column as a whole settles the order of day and month.
"""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.io.tables.cells import (
    Cells,
    Codes,
    blocks,
    bounds_of,
    cut,
    distinct,
    first,
    from_numpy,
    in_use,
    pieces,
    to_mask,
    to_numpy,
)
from fpdframe.io.tables.dates import DAY, HOUR, ORDERS, read_clock, read_date

_NOT_A_TIME = (
    "which is not a date or a time that fpdframe knows. Correct the cell, or give the spelling, "
    'as in time_format = "%y%m%d %H%M".'
)


def read_spelt(
    cells: Cells, date_order: str | None
) -> tuple[NDArray[np.int64], Literal["instant", "local", "clock"]]:
    """Text with no empty cell as microseconds, and the kind of time that they are."""
    (head_codes, heads), (clock_codes, clock_texts) = _cut_at_colon(cells.values)

    def refuse(codes: Codes, wrong: Mask, complaint: str = _NOT_A_TIME) -> None:
        if wrong.any():
            raise cells.error(first(wrong[codes]), complaint)

    clocks = [read_clock(text) for text in clock_texts.to_pylist()]
    refuse(clock_codes, np.array([clock is None for clock in clocks]))
    shifts, has_zone, halves = np.array(clocks, dtype=np.int64).T
    is_zoned = has_zone[clock_codes[0]]

    date_codes, dates, hours = _dates_and_hours(heads)
    is_dated = dates[date_codes[head_codes[0]]] != ""
    refuse(head_codes, (hours < 0) | (hours > 24) & is_dated)
    starts = hours * HOUR
    if is_dated:

        def row_of(code: int) -> int:
            return first((date_codes == code)[head_codes])

        starts += _days(cells, row_of, dates, date_order)[date_codes] * DAY
    else:
        refuse(head_codes, date_codes != dates.index(""))
    refuse(
        clock_codes,
        has_zone != is_zoned,
        f"which {'lacks' if is_zoned else 'has'} a time zone, unlike the times above it. "
        "Give a zone to all of them or to none.",
    )

    moments = np.empty(len(head_codes), np.int64)
    for rows in blocks(len(moments)):
        moments[rows] = starts.take(head_codes[rows]) + shifts.take(clock_codes[rows])
    if halves.any():
        # 12 a.m. is hour 0, and 1 p.m. hour 13.
        half, hour = halves[clock_codes], hours[head_codes]
        refuse(np.arange(len(half), dtype=np.int32), (half > 0) & (hour > 12))
        moments += np.where(half > 0, hour % 12 + 12 * (half - 1) - hour, 0) * HOUR
    return moments, "clock" if not is_dated else "instant" if is_zoned else "local"


def _cut_at_colon(texts: pa.Array) -> list[tuple[Codes, pa.Array]]:
    """Cut "1/2/24 13:05" into "1/2/24 13:" and "05"; each part comes as codes and values."""
    runs = pieces(texts)
    bounds = itertools.accumulate(map(len, runs), initial=0)
    spans = [slice(*pair) for pair in itertools.pairwise(bounds)]
    codes = np.empty((2, len(texts)), np.int32)

    def encode(run: pa.Array, rows: slice) -> tuple[pa.Array, pa.Array]:
        both, parts = distinct(_halves(run))
        codes[0, rows], heads = in_use(both[0::2], parts)
        codes[1, rows], clocks = in_use(both[1::2], parts)
        return heads, clocks

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        sides = list(zip(*pool.map(encode, runs, spans), strict=True))
    results = []
    for side, parts in zip(codes, sides, strict=True):
        shared, values = distinct(pa.concat_arrays(parts))
        for rows, own in zip(spans, parts, strict=True):
            side[rows], shared = shared.take(side[rows]), shared[len(own) :]
        results.append((side, values))
    return results


def _halves(texts: pa.Array) -> pa.Array:
    """Each text up to its first colon and after it, in turn, without a copy."""
    starts = bounds_of(texts)
    colons = to_numpy(pc.find_substring(texts, ":"), np.int64)
    cuts = np.where(colons < 0, starts[1:], starts[:-1] + colons + 1)
    # Left whole, a time that ends at its colon would pass for a full hour.
    cuts -= (cuts == starts[1:]) & (colons >= 0)
    bounds = np.empty(2 * len(texts) + 1, np.int64)
    bounds[0::2], bounds[1::2] = starts, cuts
    return cut(texts.buffers()[2], bounds)


def _dates_and_hours(heads: pa.Array) -> tuple[Codes, list[str], NDArray[np.int64]]:
    """Split "1/2/24 13:". A date alone has hour 0, and a colon after no hour has −1."""
    has_colon = to_mask(pc.ends_with(heads, ":"))
    starts = bounds_of(heads)
    dates = pc.ascii_rtrim(pc.ascii_rtrim(heads, ":"), "0123456789")
    ends = starts[1:] - has_colon
    cuts = np.where(has_colon, starts[:-1] + np.diff(bounds_of(dates)), ends)
    bounds = np.append(np.column_stack([starts[:-1], cuts, ends]), starts[-1])
    thirds, rows = cut(heads.buffers()[2], bounds), 3 * np.arange(len(heads))
    date_codes, dates = distinct(pc.utf8_trim_whitespace(thirds.take(from_numpy(rows))))
    hour_codes, digits = distinct(thirds.take(from_numpy(rows + 1)))
    hours = np.array([int(each) if 0 < len(each) <= 6 else -1 for each in digits.to_pylist()])
    return date_codes, dates.to_pylist(), np.where(has_colon, hours[hour_codes], 0)


def _days(
    cells: Cells, row_of: Callable[[int], int], dates: list[str], order: str | None
) -> NDArray[np.int64]:
    """Distinct dates as days from 1970, all in one order of day, month and year."""
    readings = [read_date(date) for date in dates]
    orders = list(ORDERS) if order is None else [order]
    for code, reading in enumerate(readings):
        if order is None and reading and ("" in reading) != ("" in readings[0]):
            raise cells.error(
                row_of(code),
                "which is spelt unlike the dates above it. A spreadsheet does that when it swaps "
                "day and month in some rows. Write all dates one way, or set date_order.",
            )
        fitting = orders if "" in reading else [each for each in orders if each in reading]
        if not fitting:
            clash = (
                f"which is no date in the order {' or '.join(orders)} of "
                f"{'date_order' if order else 'the dates above it'}. Write all dates one way."
            )
            raise cells.error(row_of(code), clash if reading else _NOT_A_TIME)
        orders = fitting
    days = {
        each: np.array([reading.get("", reading.get(each)) for reading in readings], np.int64)
        for each in orders
    }
    # 23/12/19 and 24/12/19 are a day apart, although they could be a year apart.
    if "ymd" in days and len(days) > 1 and _years(days["ymd"]) > _years(days[orders[0]]):
        del days["ymd"]
    chosen, *rivals = days
    for rival in rivals:
        if (differ := days[chosen] != days[rival]).any():
            one, other = (days[each][first(differ)].astype("M8[D]") for each in (chosen, rival))
            raise cells.error(
                row_of(first(differ)),
                f"and no date in the column shows whether the day or the month comes first. Set "
                f'date_order = "{chosen}" if it is {one}, or date_order = "{rival}" if {other}.',
            )
    return days[chosen]


def _years(days: NDArray[np.int64]) -> int:
    return len(np.unique(days.astype("M8[D]").astype("M8[Y]")))
