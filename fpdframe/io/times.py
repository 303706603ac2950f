"""A column as times: dates with or without a time of day, durations, or plain numbers."""

import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError
from fpdframe.io.cells import (
    TEXT,
    Cells,
    Codes,
    cut,
    distinct,
    first,
    from_numpy,
    from_texts,
    matches,
    to_mask,
    to_numpy,
    with_nulls,
)
from fpdframe.io.dates import DAY, HOUR, ORDERS, read_clock, read_date
from fpdframe.io.numerals import NO_VALUE, Notation, read_numbers

_NOT_A_TIME = (
    "which is not a date or a time that fpdframe knows. Correct the cell, or give the spelling, "
    'as in time_format = "%d.%m.%Y %H.%M".'
)
_COMPACT = r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])"
_COMPACT_CLOCK = r"[T _]?([01]\d|2[0-3])([0-5]\d)"
#: Digits without separators, and how to space them out.
_COMPACT_FORMS = {
    _COMPACT: r"\1-\2-\3",
    _COMPACT + r"([01]\d|2[0-3])": r"\1-\2-\3 \4:00",
    _COMPACT + _COMPACT_CLOCK: r"\1-\2-\3 \4:\5",
    _COMPACT + _COMPACT_CLOCK + r"([0-5]\d(?:Z|[-+]\d{4})?)": r"\1-\2-\3 \4:\5:\6",
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])": r"\1-\2-01",
}


class Times(NamedTuple):
    """A column as times."""

    #: Microseconds, or the column's own numbers if its kind is "number".
    values: NDArray[Any]
    #: The rows that have a time.
    known: Mask
    #: "instant" has a time zone, "local" is a date without one, and "clock" has no date.
    kind: Literal["instant", "local", "clock", "number"]


def read_times(
    cells: Cells, notation: Notation, date_order: str | None, time_format: str | None
) -> Times:
    """A column as times. Every cell is read the same way, or the column is refused."""
    if pa.types.is_temporal(cells.values.type):
        return _from_arrow(cells.values)
    if time_format is not None:
        return _from_format(_tidy(cells), time_format)
    present = cells.values.drop_null()
    opening = present.slice(0, 1).cast(TEXT)
    if matches(opening, r"\d{4}-\d\d-\d\d.*").all() and cells.is_text:
        zone = "UTC" if matches(opening, r".{13}.*[-+Z].*").all() else None
        with suppress(pa.ArrowInvalid):
            return _from_arrow(cells.values.cast(pa.timestamp("us", zone)))
    if cells.is_text:
        cells = _tidy(cells)
        present = cells.values.drop_null()
        opening = present.slice(0, 1).cast(TEXT)
    for pattern, spaced in _COMPACT_FORMS.items():
        if matches(opening, pattern).any() and matches(present.cast(TEXT), pattern).all():
            texts = pc.replace_substring_regex(cells.as_text().values, f"^{pattern}$", spaced)
            return _from_text(attrs.evolve(cells, values=texts), None)
    if cells.is_text and not _is_numeric(opening):
        return _from_text(cells, date_order)
    return _from_numbers(cells, notation if cells.is_text else Notation(".", "."))


def join_date_and_time(dates: Cells, clocks: Cells) -> Cells:
    """One column from a column of dates and a column of times of day."""
    days = dates.values
    days = days.cast(pa.date32()) if pa.types.is_timestamp(days.type) else days
    parts = _tidy(attrs.evolve(dates, values=days)).values, _tidy(clocks).values
    joined = pc.binary_join_element_wise(*parts, from_texts([" "])[0])
    return Cells(f"{dates.name} with {clocks.name}", joined, dates.place)


def _is_numeric(opening: pa.Array) -> bool:
    is_dotted_date = matches(opening, r"\d\d?\. ?\d\d?\. ?\d+.*|\d{4}\.\d\d?\.\d\d?.*").any()
    return not is_dotted_date and bool(
        matches(opening, r"[-+−]?[\d.,\pZ'’]+(?:[eE][-+]?\d+)?").all()
    )


def _tidy(cells: Cells) -> Cells:
    texts = pc.utf8_trim_whitespace(cells.as_text().values)
    short = np.flatnonzero(to_numpy(pc.binary_length(texts), np.int64) <= 7)
    absent = np.zeros(len(texts), dtype=bool)
    absent[short] = matches(texts.take(from_numpy(short)), NO_VALUE)
    return attrs.evolve(cells, values=with_nulls(texts, absent))


def _from_numbers(cells: Cells, notation: Notation) -> Times:
    # Nanoseconds since 1970 need more digits than a float has.
    with suppress(pa.ArrowInvalid):
        whole = cells.values.cast(pa.int64())
        return Times(to_numpy(whole, np.int64), to_mask(whole.is_valid()), "number")
    numbers = read_numbers(cells, notation)
    return Times(numbers, ~np.isnan(numbers), "number")


def _from_arrow(values: pa.Array) -> Times:
    kind: Any = "clock"
    if pa.types.is_duration(values.type):
        kind, target = "instant", pa.duration("us")
    elif pa.types.is_time(values.type):
        target = pa.time64("us")
    else:
        zone = getattr(values.type, "tz", None)
        kind, target = "instant" if zone else "local", pa.timestamp("us", zone)
    values = values.cast(target, safe=False)
    return Times(to_numpy(values, np.int64), to_mask(values.is_valid()), kind)


def _from_format(cells: Cells, time_format: str) -> Times:
    import pandas as pd

    has_zone = "%z" in time_format.lower()
    try:
        parsed = pd.to_datetime(
            cells.values.to_pandas(), format=time_format, errors="coerce", utc=has_zone
        )
    except (ValueError, re.error) as error:
        raise InputError(f"time_format {time_format!r} is not a format: {error}") from error
    times = _from_arrow(pa.array(parsed))
    wrong = ~times.known & to_mask(cells.values.is_valid())
    if wrong.any():
        raise cells.error(first(wrong), f"which does not fit time_format = {time_format!r}.")
    return times if re.search("%[djbBmyYcx]", time_format) else times._replace(kind="clock")


def _from_text(cells: Cells, date_order: str | None) -> Times:
    """Any spelling. The distinct dates and times of day are few, so each is read just once."""
    known = to_mask(cells.values.is_valid())
    rows = np.flatnonzero(known)
    present = Cells(cells.name, cells.values.drop_null(), lambda row: cells.place(rows[row]))
    (date_codes, dates), hours, (clock_codes, clocks) = _split(present.values)

    def refuse(wrong: Mask, complaint: str) -> None:
        if wrong.any():
            raise present.error(first(wrong), complaint)

    parsed = [read_clock(text) for text in clocks]
    refuse(np.array([clock is None for clock in parsed])[clock_codes], _NOT_A_TIME)
    shift, has_zone, half = np.array(parsed, dtype=np.int64).T
    zoned, halves = has_zone.astype(bool)[clock_codes], half.astype(np.int8)[clock_codes]
    refuse(
        zoned != zoned[0],
        f"which {'lacks' if zoned[0] else 'has'} a time zone, unlike the times above it. "
        "Give a zone to all of them or to none.",
    )
    is_dated = dates[0] != ""
    refuse((halves > 0) & (hours > 12) | (hours > 24) & is_dated, _NOT_A_TIME)
    hours = np.where(halves > 0, hours % 12 + 12 * (halves - 1), hours)
    moments = hours * np.int64(HOUR) + shift[clock_codes]
    if is_dated:
        moments += _days(present, date_codes, dates, date_order)[date_codes] * DAY
    else:
        refuse(date_codes != 0, _NOT_A_TIME)
    values = np.zeros(len(known), dtype=np.int64)
    values[rows] = moments
    return Times(values, known, "clock" if not is_dated else "instant" if zoned[0] else "local")


def _split(
    texts: pa.Array,
) -> tuple[tuple[Codes, list[str]], NDArray[np.int32], tuple[Codes, list[str]]]:
    """Cut "1/2/24 13:05" into "1/2/24", 13 and ":05"; the texts come as codes and values."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    colons = to_numpy(pc.find_substring(texts, ":"), np.int64)
    bounds = np.repeat(starts, 2)[:-1]
    bounds[1::2] = np.where(colons < 0, starts[1:], starts[:-1] + colons)
    codes, parts = distinct(cut(data, bounds))

    def used(codes: Codes) -> tuple[Codes, pa.Array]:
        is_used = np.zeros(len(parts), dtype=bool)
        is_used[codes] = True
        renumbered = np.cumsum(is_used, dtype=np.int32) - 1
        return renumbered[codes], parts.take(from_numpy(np.flatnonzero(is_used)))

    head_codes, heads = used(codes[0::2])
    clock_codes, clocks = used(codes[1::2])
    has_hour = np.zeros(len(heads), dtype=bool)
    has_hour[head_codes[colons >= 0]] = True
    dates: dict[str, int] = {}
    date_of, hour_of = [], []
    for head, is_timed in zip(heads.to_pylist(), has_hour.tolist(), strict=True):
        date = head.rstrip("0123456789") if is_timed else head
        digits = head[len(date) :]
        is_hour = 0 < len(digits) <= 6 or not is_timed
        date_of.append(dates.setdefault(date if is_hour else "?", len(dates)))
        hour_of.append(int(digits or 0) if is_hour else 0)
    return (
        (np.array(date_of, np.int32)[head_codes], list(dates)),
        np.array(hour_of, np.int32)[head_codes],
        (clock_codes, clocks.to_pylist()),
    )


def _days(cells: Cells, codes: Codes, dates: list[str], order: str | None) -> NDArray[np.int64]:
    """Distinct dates as days from 1970, all in one order of day, month and year."""
    readings = [read_date(date) for date in dates]
    orders = list(ORDERS) if order is None else [order]
    for code, reading in enumerate(readings):
        fitting = orders if "" in reading else [each for each in orders if each in reading]
        if not fitting:
            clash = (
                f"which is no date in the order {' or '.join(orders)} of "
                f"{'date_order' if order else 'the dates above it'}. Write all dates one way."
            )
            raise cells.error(first(codes == code), clash if reading else _NOT_A_TIME)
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
                first(codes == first(differ)),
                f"and no date in the column shows whether the day or the month comes first. Set "
                f'date_order = "{chosen}" if it is {one}, or date_order = "{rival}" if {other}.',
            )
    return days[chosen]


def _years(days: NDArray[np.int64]) -> int:
    return len(np.unique(days.astype("M8[D]").astype("M8[Y]")))
