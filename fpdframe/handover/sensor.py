"""From named readings to a row of numbers in the order of a state's attributes."""

import datetime
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Attribute
from fpdframe.core.errors import InputError, listing
from fpdframe.core.readings import next_lags


def row_of(parts: Sequence[Attribute], readings: Mapping[str, Any]) -> Array:
    """Check some readings. Lags are left at 0, and readings of other names are ignored."""
    return np.array(
        [
            0.0 if part.origin.lag else number_of(part, _reading(part, parts, readings))
            for part in parts
        ]
    )


def number_of(part: Attribute, value: Any) -> float:
    """A measurement's number, or a label's position."""
    if part.origin.clock is not None and _is_number(value):
        return float(np.abs(np.array(part.labels) - value).argmin())
    if not part.is_measured:
        return float(part.index(value.item() if isinstance(value, np.generic) else value))
    if not _is_number(value):
        raise InputError(f"{part.name} must be a finite number, but is {value!r}.")
    return float(value)


def with_lags(
    states: Sequence[Attribute], actions: Sequence[Attribute], row: Array, last: Array | None
) -> Array:
    """The row with its lags, given the row before and its action, side by side, if there was one."""
    row, count = row.copy(), len(states)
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
                f"{part.name} must be a whole number from {_CLOCK_VALUES[clock[0]][0]} to {_CLOCK_VALUES[clock[0]][-1]}, but is {value!r}."
            )
        return value
    if clock is None or clock[1] not in readings:
        needed = listing(each.name for each in parts if not each.origin.lag)
        raise InputError(f"The reading {part.name!r} is missing. Give {needed}.")
    time = readings[clock[1]]
    try:
        time = datetime.datetime.fromisoformat(time) if isinstance(time, str) else time
        return int(time.weekday() if clock[0] == "weekday" else getattr(time, clock[0]))
    except (ValueError, AttributeError) as error:
        raise InputError(
            f"{clock[1]} must be a time such as 2026-01-31 07:00, but is {time!r}."
        ) from error


_CLOCK_VALUES = {"hour": range(24), "weekday": range(7), "month": range(1, 13)}


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
