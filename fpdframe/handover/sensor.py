"""From named readings to a row of numbers in the order of a state's attributes."""

import datetime
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.attributes import Attribute, as_label
from fpdframe.core.errors import InputError, listing
from fpdframe.core.readings import next_lags

if TYPE_CHECKING:
    import pandas as pd

_CLOCK_VALUES = {"hour": range(24), "weekday": range(7), "month": range(1, 13)}


def row_of(parts: Sequence[Attribute], readings: Mapping[str, Any]) -> list[float]:
    """Check some readings. Lags are left at 0, and readings of other names are ignored."""
    return [
        number_of(part, _reading(part, parts, readings)) if part.origin.is_read else 0.0
        for part in parts
    ]


def table_of(parts: Sequence[Attribute], frame: "pd.DataFrame") -> Array:
    """The same for each row of a DataFrame. An error names the first row that is wrong."""
    table = np.zeros((len(frame), len(parts)), order="F")
    for place, part in enumerate(parts):
        if not (part.origin.is_read and len(frame)):
            continue
        clock = part.origin.clock
        name = clock[1] if clock and part.name not in frame else part.name
        if name not in frame:
            _reading(part, parts, {})
        column = frame[name]
        if clock and name != part.name and column.dtype.kind == "M" and not column.hasnans:
            name, column = part.name, getattr(column.dt, clock[0])
        if part.is_measured and column.dtype.kind in "fiu":
            table[:, place] = column.to_numpy(np.float64, na_value=np.nan)
            if np.isfinite(table[:, place]).all():
                continue
        codes, values = column.factorize(use_na_sentinel=False)
        found = []
        for code, value in enumerate(values.tolist()):
            try:
                found.append(number_of(part, _reading(part, parts, {name: value})))
            except InputError as error:
                raise InputError(f"Row {frame.index[np.argmax(codes == code)]}: {error}") from error
        table[:, place] = np.array(found)[codes]
    return table


def unlogged_times(parts: Sequence[Attribute], readings: Any) -> Mask:
    """Marks the hours, weekdays and months that the log lacks, in checked readings or a frame."""
    is_frame = hasattr(readings, "itertuples")
    found = np.zeros((len(readings), len(parts)) if is_frame else len(parts), dtype=bool)
    for place, part in enumerate(parts):
        if part.origin.clock is not None:
            times = _CLOCK_VALUES[part.origin.clock[0]]
            whole = [attrs.evolve(part, labels=times)]
            codes = np.array(table_of(whole, readings) if is_frame else row_of(whole, readings))
            found[..., place] = ~np.isin(codes[..., 0] + times.start, np.array(part.labels))
    return found


def number_of(part: Attribute, value: Any) -> float:
    """A measurement's number, or a label's position."""
    if part.origin.clock is not None and _is_number(value):
        apart = np.abs(np.array(part.labels) - value)
        return float(np.minimum(apart, len(_CLOCK_VALUES[part.origin.clock[0]]) - apart).argmin())
    if not part.is_measured:
        if str(value) in ("None", "nan", "<NA>") and not isinstance(value, str):
            raise InputError(f"{part.name} must be one of {listing(part.labels)}, but is missing.")
        return float(part.index(as_label(value)))
    if not _is_number(value):
        raise InputError(f"{part.name} must be a finite number, but is {value!r}.")
    return float(value)


def with_lags(
    states: Sequence[Attribute], actions: Sequence[Attribute], row: ArrayLike, last: Array | None
) -> Array:
    """The row with its lags, given any row before and its action, side by side."""
    row, count = np.array(row, dtype=np.float64), len(states)
    if last is not None:
        next_lags(states, actions, last[:count], last[count:], row)
        return row
    places = {part.name: place for place, part in enumerate(states)}
    for place, part in enumerate(states):
        if part.origin.lag and part.origin.lag[0] in places and not part.is_measured:
            row[place] = row[places[part.origin.lag[0]]]
    return row


def _reading(part: Attribute, parts: Sequence[Attribute], readings: Mapping[str, Any]) -> Any:
    clock = part.origin.clock
    if part.name in readings:
        value = readings[part.name]
        if clock is not None and not (_is_number(value) and value in _CLOCK_VALUES[clock[0]]):
            raise InputError(
                f"{part.name} must be a whole number from {_CLOCK_VALUES[clock[0]][0]} to "
                f"{_CLOCK_VALUES[clock[0]][-1]}, but is {value!r}."
            )
        return value
    if clock is None or clock[1] not in readings:
        needed = listing(each.name for each in parts if each.origin.is_read)
        raise InputError(f"The reading {part.name!r} is missing. Give {needed}.")
    time = readings[clock[1]]
    try:
        time = datetime.datetime.fromisoformat(time) if isinstance(time, str) else time
        return int(time.weekday() if clock[0] == "weekday" else getattr(time, clock[0]))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{clock[1]} must be a time such as 2026-01-31 07:00, but is {time!r}."
        ) from error


def _is_number(value: Any) -> bool:
    is_real = type(value) is float or (
        isinstance(value, numbers.Real) and not isinstance(value, bool)
    )
    return is_real and math.isfinite(value)
