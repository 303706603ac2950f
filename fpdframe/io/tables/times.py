"""A column as times: dates with or without a time of day, durations, or plain numbers.

However long a log, it has few distinct dates and times of day. So each cell is cut in two, the
distinct parts are read once each, and the column as a whole settles the order of day and month.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError
from fpdframe.io.tables.cells import (
    LEAN,
    NO_VALUE,
    TEXT,
    Cells,
    Codes,
    as_text,
    first,
    matches,
    spread,
)
from fpdframe.io.tables.numerals import read_numbers
from fpdframe.io.tables.spellings import DAY, HOUR, ORDERS, SECOND, read_clock, read_date

_COMPACT = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])"
#: Where the date and the time of day are in a cell. A column has the first that fits its top cell.
_LAYOUTS = (
    rf"(?P<date>{_COMPACT}(?:[0-2]\d|3[01]))[T _]?(?P<clock>(?:[0-2]\d.*)?)",
    r"(?P<date>[A-Za-z ]+ \d\d?) (?P<clock>\d\d:.*) (?P<year>\d{4})",
    r"(?P<date>\d\d?/?[A-Za-z]{3}/?\d{4}|\d{4}:\d\d:\d\d) ?:?(?P<clock>\d\d:.*)",
    r"(?P<date>\D*\d+[^\d:]+\d+(?:[-/. 月월]+\d+[日일]?)?)(?:\D*[ T_](?P<clock>\d.*))?",
    r"(?P<clock>\d+:[\d:]+(?:[.,]\d+)?(?: ?[AaPp][Mm])?),? (?P<date>.*\d.*\d.*\d{2})",
    r"(?P<date>)(?P<clock>\d+:.*)",
    r"(?P<date>.*)(?P<clock>)",
)
_NUMBER = rf"(?!\d\d?\. ?\d\d?\. ?\d|\d{{4}}\.\d\d?\.\d|{_COMPACT}$)[-+−]?[\d.,\s'’]+(e[-+]?\d+)?"
_NOT_A_TIME = (
    "which is not a date or a time that fpdframe knows. Correct the cell, or give the spelling, "
    'as in time_format = "%y%m%d %H%M".'
)


class Times(NamedTuple):
    """A column as times."""

    #: Microseconds, or the column's own numbers if its kind is "number".
    values: NDArray[Any]
    #: The rows that have a time.
    known: Mask
    #: "instant" has a time zone, "local" is a date without one, and "clock" has no date.
    kind: Literal["instant", "local", "clock", "number"]
    #: How far the clock on the wall was ahead of the values.
    offsets: NDArray[Any] | int = 0

    def take(self, rows: NDArray[Any] | slice) -> "Times":
        """The times of some rows."""
        offsets = self.offsets if isinstance(self.offsets, int) else self.offsets[rows]
        return Times(self.values[rows], self.known[rows], self.kind, offsets)


def read_times(
    dates: Cells, clocks: Cells | None = None, order: str | None = None, spelling: str | None = None
) -> Times:
    """A column as times, which a column of ``clocks`` may complete. All are read the same way."""
    if dates.values.dtype.kind in "mM" and clocks is None:
        return _from_type(dates.values)
    if spelling == "%s" and clocks is None:
        seconds = _from_numbers(dates)
        dates.refuse(abs(seconds.values) > 1e11, "which is too large for seconds since 1970.")
        values = (np.nan_to_num(seconds.values) * SECOND).round().astype(np.int64)
        return Times(values, seconds.known, "instant")
    opening = dates.holding(dates.values[dates.values.notna()][:100]).distinct(NO_VALUE)[1]
    top = opening[0] if len(opening) else "0"
    if re.match(r"-?\d+ days?\b", top) and clocks is None and spelling is None:
        spans = _from_type(pd.to_timedelta((texts := _texts(dates)), errors="coerce"))
        dates.refuse(~spans.known & texts.notna().to_numpy(), "and the others are durations.")
        return spans
    layout = next(each for each in _LAYOUTS if re.fullmatch(each, top, re.DOTALL))
    is_number = clocks is None and spelling is None and re.fullmatch(_NUMBER, top, re.IGNORECASE)
    if is_number and layout != _LAYOUTS[0]:
        return _from_numbers(dates)
    if spelling is not None:
        texts = _texts(dates) if clocks is None else _texts(dates) + " " + _texts(clocks)
        return _from_format(dates.holding(texts.rename(dates.values.name)), spelling)
    days, hours = _cut(dates, layout)
    try:
        return _from_parts(dates, days.distinct(), clocks or dates, (clocks or hours), order)
    except InputError:
        if is_number:  # a counter that began like a date
            return _from_numbers(dates)
        raise


def _texts(cells: Cells) -> pd.Series:
    """The cells as text, and missing where they say that they have no value."""
    is_text = isinstance(cells.values.dtype, pd.StringDtype)
    texts = (cells.values if is_text else as_text(cells.values)).astype(TEXT).str.strip()
    return texts.mask(matches(texts, f"|{NO_VALUE}"))


def _cut(cells: Cells, layout: str) -> tuple[Cells, Cells]:
    """The dates and the times of day. A cell that does not fit is taken for a date."""

    def cut(texts: pd.Series) -> pa.Table:
        whole = pa.chunked_array(pa.array(_texts(cells.holding(texts))), pa.large_string())
        parts = pa.Table.from_struct_array(pc.extract_regex(whole, f"^{layout}$"))
        date = parts["date"]
        if "year" in parts.column_names:
            date = pc.binary_join_element_wise(date, parts["year"], pa.scalar(" ", date.type))
        columns = pc.coalesce(date, whole), parts["clock"]
        return pa.table([each.dictionary_encode() for each in columns], ["date", "clock"])

    runs = (cells.values.iloc[at : at + 2**16] for at in range(0, len(cells.values), 2**16))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parts = pa.concat_tables(pool.map(cut, runs)).to_pandas(**LEAN)
    return cells.holding(parts["date"]), cells.holding(parts["clock"])


def _from_parts(
    cells: Cells, dates: tuple[Codes, pd.Series], shown: Cells, clocks: Cells, order: str | None
) -> Times:
    (date_codes, date_texts), (codes, texts) = dates, clocks.distinct(NO_VALUE)
    is_apart, is_dated = shown is clocks, len(date_texts) and date_codes[first(codes >= 0)] >= 0
    read = [read_clock(text) for text in texts.tolist()]
    since = np.array([each[0] if each else -1 for each in read], np.int64)
    # Hours may run on past midnight where they have no date, or a column of their own.
    too_late = (since >= DAY + HOUR) & bool(is_dated and not (is_apart and ":" in texts[0]))
    shown.refuse((since < 0) | too_late, _NOT_A_TIME, codes)
    if not is_dated and not is_apart and len(texts):
        cells.refuse(date_codes >= 0, _NOT_A_TIME)
        return Times(spread(codes, since, 0), codes >= 0, "clock")
    cells.refuse((date_codes < 0) & (codes >= 0) & (not is_apart), _NOT_A_TIME)
    known = (date_codes >= 0) & ((codes >= 0) | (not is_apart))
    values = spread(date_codes, _days(cells, date_codes, date_texts, order) * DAY, 0)
    values += spread(codes, since, 0)
    zones = np.array([each and each[1] for each in read], np.float64)
    if np.isnan(zones).all():
        return Times(values, known, "local")
    shown.refuse(
        known & spread(codes, np.isnan(zones), True),
        "which lacks a time zone, unlike other times. Give a zone to all of them or to none.",
    )
    offsets = spread(codes, np.nan_to_num(zones).astype(np.int64), 0)
    return Times(values - offsets, known, "instant", offsets)


def _days(cells: Cells, codes: Codes, texts: pd.Series, order: str | None) -> NDArray[np.int64]:
    """Distinct dates as days from 1970, all in one order of day, month and year."""
    readings, orders = list(map(read_date, texts.tolist())), [order] if order else list(ORDERS)
    for code, reading in enumerate(readings):
        fitting = [each for each in orders if each in reading or "" in reading]
        if not fitting or (order is None and ("" in reading) != ("" in readings[0])):
            clash = (
                f"which is no date in the order {' or '.join(orders)} of the others, or is spelt "
                "unlike them. A spreadsheet does that when it swaps day and month in some rows. "
                "Write all dates one way, or set date_order."
            )
            raise cells.error(first(codes == code), clash if reading else _NOT_A_TIME)
        orders = fitting
    days = {each: np.array([x.get("", x.get(each)) for x in readings], "M8[D]") for each in orders}
    years = {each: len(np.unique(days[each].astype("M8[Y]"))) for each in orders}
    chosen, *rivals = orders
    for rival in rivals:
        differ = days[chosen] != days[rival]
        # 23/12/19 and 24/12/19 are a day apart, although they could be a year apart.
        if differ.any() and (rival != "ymd" or years[rival] <= years[chosen]):
            complaint = (
                "and no date in the column shows whether the day or the month comes first. Set "
                f'date_order = "{chosen}" if it is {days[chosen][differ][0]}, or '
                f'date_order = "{rival}" if {days[rival][differ][0]}.'
            )
            raise cells.error(first(codes == first(differ)), complaint)
    return days[chosen].view(np.int64)


def _from_numbers(cells: Cells) -> Times:
    with suppress(ValueError, TypeError):  # nanoseconds since 1970 have more digits than a float
        whole = cells.values if cells.values.dtype.kind in "fiu" else _texts(cells)
        whole = whole.astype("int64[pyarrow]")
        return Times(whole.to_numpy(np.int64, na_value=0), whole.notna().to_numpy(), "number")
    numbers = read_numbers(cells)
    return Times(numbers, ~np.isnan(numbers), "number")


def _from_type(column: pd.Series) -> Times:
    column = column if column.dt.unit == "us" else column.dt.as_unit("us")
    values, known = column.array.asi8, column.notna().to_numpy()
    if getattr(column.dtype, "tz", None) is None:
        return Times(values, known, "local" if column.dtype.kind == "M" else "instant")
    return Times(values, known, "instant", column.dt.tz_localize(None).array.asi8 - values)


def _from_format(cells: Cells, spelling: str) -> Times:
    def parse(spelling: str, **keys: bool) -> Times:
        return _from_type(pd.to_datetime(cells.values, "coerce", format=spelling, **keys))

    try:
        times = parse(spelling, utc="%z" in spelling.lower())
    except (ValueError, re.error) as error:
        raise InputError(f"time_format {spelling!r} is not a format: {error}") from error
    wrong = ~times.known & cells.values.notna().to_numpy()
    cells.refuse(wrong, f"which does not fit time_format = {spelling!r}.")
    if spelling.endswith("%z"):
        return times._replace(offsets=parse(spelling[:-2], exact=False).values - times.values)
    return times if re.search("%[djbBmyYcx]", spelling) else times._replace(kind="clock")
