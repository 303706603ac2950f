"""A column of dates and times in any spelling.

However long a log, it has few distinct dates and times of day. So each cell is cut in two, the
distinct parts are read once each, and the column as a whole settles the order of day and month.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.io.cells import (
    Cells,
    Codes,
    cut,
    distinct,
    first,
    in_use,
    spread,
    to_numpy,
)
from fpdframe.io.dates import DAY, HOUR, ORDERS, read_clock, read_date

_NOT_A_TIME = (
    "which is not a date or a time that fpdframe knows. Correct the cell, or give the spelling, "
    'as in time_format = "%d.%m.%Y %H.%M".'
)


def read_spelt(
    cells: Cells, date_order: str | None
) -> tuple[NDArray[np.int64], Literal["instant", "local", "clock"]]:
    """Text with no empty cell as microseconds, and the kind of time that they are."""
    (head_codes, heads), (clock_codes, clock_texts) = _cut_at_colon(cells.values)

    def refuse(codes: Codes, wrong: Mask, complaint: str = _NOT_A_TIME) -> None:
        if wrong.any():
            raise cells.error(first(wrong[codes]), complaint)

    clocks = [read_clock(text) for text in clock_texts]
    refuse(clock_codes, np.array([clock is None for clock in clocks]))
    shifts, has_zone, halves = np.array(clocks, dtype=np.int64).T
    is_zoned = has_zone[clock_codes[0]]

    dates: dict[str, int] = {}
    parts = [_date_and_hour(head) for head in heads]
    date_codes = np.array([dates.setdefault(date, len(dates)) for date, _ in parts], np.int32)
    hours = np.array([hour for _, hour in parts], np.int64)
    is_dated = parts[head_codes[0]][0] != ""
    refuse(head_codes, (hours < 0) | (hours > 24) & is_dated)
    starts = hours * HOUR
    if is_dated:

        def row_of(code: int) -> int:
            return first((date_codes == code)[head_codes])

        starts += _days(cells, row_of, list(dates), date_order)[date_codes] * DAY
    else:
        refuse(head_codes, date_codes != dates[""])
    refuse(
        clock_codes,
        has_zone != is_zoned,
        f"which {'lacks' if is_zoned else 'has'} a time zone, unlike the times above it. "
        "Give a zone to all of them or to none.",
    )

    moments = spread(head_codes, starts, 0)
    moments += spread(clock_codes, shifts, 0)
    if halves.any():
        # 12 a.m. is hour 0, and 1 p.m. hour 13.
        half, hour = halves[clock_codes], hours[head_codes]
        refuse(np.arange(len(half), dtype=np.int32), (half > 0) & (hour > 12))
        moments += np.where(half > 0, hour % 12 + 12 * (half - 1) - hour, 0) * HOUR
    return moments, "clock" if not is_dated else "instant" if is_zoned else "local"


def _cut_at_colon(texts: pa.Array) -> list[tuple[Codes, list[str]]]:
    """Cut "1/2/24 13:05" into "1/2/24 13:" and "05"; each part comes as codes and values."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    colons = to_numpy(pc.find_substring(texts, ":"), np.int64)
    bounds = np.empty(2 * len(texts) + 1, np.int64)
    bounds[0::2] = starts
    np.add(starts[:-1], colons, out=bounds[1::2])
    bounds[1::2] += 1
    np.copyto(bounds[1::2], starts[1:], where=colons < 0)
    # Left whole, a time that ends at its colon would pass for a full hour.
    bounds[1::2] -= (bounds[1::2] == starts[1:]) & (colons >= 0)
    codes, parts = distinct(cut(data, bounds))
    sides = (in_use(codes[side::2], parts) for side in (0, 1))
    return [(codes, values.to_pylist()) for codes, values in sides]


def _date_and_hour(head: str) -> tuple[str, int]:
    """Split "1/2/24 13:". A date alone has hour 0, and a colon after no hour has −1."""
    if not head.endswith(":"):
        return head, 0
    date = head[:-1].rstrip("0123456789")
    digits = head[len(date) : -1]
    return date.strip(), int(digits) if 0 < len(digits) <= 6 else -1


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
