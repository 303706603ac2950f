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
from fpdframe.io.tables.cells import (
    TEXT,
    Cells,
    first,
    from_numpy,
    from_texts,
    is_short,
    is_valid,
    matches,
    to_numpy,
    with_nulls,
)
from fpdframe.io.tables.numerals import NO_VALUE, Notation, read_numbers
from fpdframe.io.tables.spelt_times import read_spelt

_PROBE = 100
_ISO_DATE, _ISO_CLOCK = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:[\d:.]+"
_PLAIN_FORMS = {
    f"{_ISO_DATE}(?:{_ISO_CLOCK})?": pa.timestamp("us"),
    rf"{_ISO_DATE}{_ISO_CLOCK}(?:Z|[-+][\d:]+)": pa.timestamp("us", "UTC"),
    r"0|-?[1-9]\d*": pa.int64(),
}
_COMPACT = r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])"
_COMPACT_CLOCK = r"[T _]?([01]\d|2[0-3])([0-5]\d)"
_DATE = r"(\d{1,4}[-/.]\w+[-/.]\d{1,4}|\d\d?[A-Za-z]{3}\d{4})"
_HALF = r"((?i: ?[ap]m)?)"
#: Spellings that are first rewritten as a date and then a time of day with colons.
_RESPELLINGS = {
    _COMPACT: r"\1-\2-\3",
    _COMPACT + r"([01]\d|2[0-3])": r"\1-\2-\3 \4:00",
    _COMPACT + _COMPACT_CLOCK: r"\1-\2-\3 \4:\5",
    _COMPACT + _COMPACT_CLOCK + r"([0-5]\d(?:Z|[-+]\d{4})?)": r"\1-\2-\3 \4:\5:\6",
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])": r"\1-\2-01",
    rf"{_DATE}[ T_](\d\d?)h?{_HALF}": r"\1 \2:00\3",
    rf"{_DATE}[ T_](\d\d?)[.h](\d\d){_HALF}": r"\1 \2:\3\4",
    rf"{_DATE}[ T_](\d\d?)[-._](\d\d)[-._](\d\d)": r"\1 \2:\3:\4",
    rf"{_DATE}:(\d\d:.*)": r"\1 \2",
    rf"(\d\d?:[\d:]+){_HALF},? {_DATE}": r"\3 \1\2",
    r"([A-Za-z ]+ \d\d?) (\d\d:[\d:]+(?: [A-Z]+| [-+]\d+)?) (\d{4})": r"\1 \3 \2",
    r"(\d{4}):(\d\d):(\d\d) (.*)": r"\1-\2-\3 \4",
    r"(.*[-+]\d{4}) (?:[A-Z]+|\(.*\))": r"\1",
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
    if cells.is_text:
        cells = cells.as_text()
        kind = plain_time_type(cells.values[:_PROBE].drop_null())
        with suppress(pa.ArrowInvalid):
            if pa.types.is_timestamp(kind):
                return _from_arrow(cells.values.cast(kind))
        cells = _tidy(cells)
    with suppress(pa.ArrowInvalid):
        if pa.types.is_floating(cells.values.type):
            cells = attrs.evolve(cells, values=cells.values.cast(pa.int64()))
    present = cells.values.drop_null()
    opening = present[:1].cast(TEXT)
    for spelling, usual in _RESPELLINGS.items():
        pattern = rf"\s*{spelling}\s*"
        if matches(opening, pattern).any() and matches(present.cast(TEXT), pattern).all():
            texts = pc.replace_substring_regex(cells.as_text().values, f"^{pattern}$", usual)
            return _from_text(attrs.evolve(cells, values=texts), date_order)
    if cells.is_text and not _is_numeric(opening):
        return _from_text(cells, date_order)
    return _from_numbers(cells, notation if cells.is_text else Notation(".", "."))


def plain_time_type(sample: pa.Array) -> pa.DataType:
    """The type as which Arrow itself can read times like these; text if there is none."""
    for pattern, kind in _PLAIN_FORMS.items():
        if len(sample) and matches(sample, pattern).all():
            return kind
    return TEXT


def join_date_and_time(dates: Cells, clocks: Cells) -> Cells:
    """One column from a column of dates and a column of times of day."""
    days = dates.values
    days = days.cast(pa.date32()) if pa.types.is_timestamp(days.type) else days
    parts = _tidy(attrs.evolve(dates, values=days)).values, _tidy(clocks).values
    joined = pc.binary_join_element_wise(*parts, from_texts([" "])[0])
    return Cells(f"{dates.name} with {clocks.name}", joined, dates.place)


def _from_text(cells: Cells, date_order: str | None) -> Times:
    known = is_valid(cells.values)
    if known.all():
        values, kind = read_spelt(cells, date_order)
    else:
        rows, values = np.flatnonzero(known), np.zeros(len(known), dtype=np.int64)
        present = Cells(cells.name, cells.values.drop_null(), lambda row: cells.place(rows[row]))
        values[rows], kind = read_spelt(present, date_order)
    return Times(values, known, kind)


def _is_numeric(opening: pa.Array) -> bool:
    is_dotted_date = matches(opening, r"\s*(?:\d\d?\. ?\d\d?\. ?\d+|\d{4}\.\d\d?\.\d).*").any()
    return not is_dotted_date and bool(
        matches(opening, r"\s*[-+−]?[\d.,\pZ'’]+(?:[eE][-+]?\d+)?\s*").all()
    )


def _tidy(cells: Cells) -> Cells:
    """The cells as text that is null where they say "no value"."""
    texts = cells.as_text().values
    absent = is_short(texts, len("missing "))
    if absent.any():
        short = from_numpy(np.flatnonzero(absent))
        absent[absent] = matches(texts.take(short), rf"\s*{NO_VALUE}\s*")
    return attrs.evolve(cells, values=with_nulls(texts, absent))


def _from_numbers(cells: Cells, notation: Notation) -> Times:
    # Nanoseconds since 1970 need more digits than a float has.
    with suppress(pa.ArrowInvalid):
        whole = cells.values.cast(pa.int64())
        return Times(to_numpy(whole, np.int64), is_valid(whole), "number")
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
    return Times(to_numpy(values, np.int64), is_valid(values), kind)


def _from_format(cells: Cells, time_format: str) -> Times:
    import pandas as pd

    has_zone = "%z" in time_format.lower()
    try:
        parsed = pd.to_datetime(
            pc.utf8_trim_whitespace(cells.values).to_pandas(),
            format=time_format,
            errors="coerce",
            utc=has_zone,
        )
    except (ValueError, re.error) as error:
        raise InputError(f"time_format {time_format!r} is not a format: {error}") from error
    times = _from_arrow(pa.array(parsed))
    wrong = ~times.known & is_valid(cells.values)
    if wrong.any():
        raise cells.error(first(wrong), f"which does not fit time_format = {time_format!r}.")
    return times if re.search("%[djbBmyYcx]", time_format) else times._replace(kind="clock")
