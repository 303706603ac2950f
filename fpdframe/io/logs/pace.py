"""How far apart two rows of a log may be, and still be one step."""

import math
import numbers
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError
from fpdframe.io.tables.dates import DAY, HOUR, MINUTE, SECOND

#: A spacing is one step if it rounds to one, so jitter, months and 25-hour days all pass.
SHORTEST, LONGEST = 0.5, 1.5

_UNITS = {
    "us": 1, "ms": 1_000, "s": SECOND, "sec": SECOND, "second": SECOND, "min": MINUTE,
    "minute": MINUTE, "h": HOUR, "hr": HOUR, "hour": HOUR, "d": DAY, "day": DAY, "w": 7 * DAY,
    "week": 7 * DAY, "month": 31 * DAY, "year": 366 * DAY,
}  # fmt: skip
_DURATION = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*")
_SAMPLE = 100_000


def read_span(key: str, span: str | float, is_numeric: bool) -> float:
    """A span of time as the user gave it, in the unit of the times."""
    if key == "max_gap" and span in (math.inf, "inf"):
        return math.inf
    length = 0.0
    if is_numeric and isinstance(span, numbers.Real):
        length = float(span)
    elif not is_numeric and (found := _DURATION.fullmatch(str(span).lower())):
        unit = _UNITS.get(found[2]) or _UNITS.get(found[2].removesuffix("s"), 0)
        length = float(found[1]) * unit
    if not 0 < length < math.inf:
        form = (
            "a positive number, because the times are numbers"
            if is_numeric
            else 'a number with a unit (ms, s, min, h, d, week, month, year), such as "15 min"'
        )
        raise InputError(f"{key} must be {form}, but is {span!r}.")
    return length


def span_text(length: float, is_numeric: bool) -> str:
    """A span of time for a message."""
    if is_numeric:
        return f"{length:.6g}"
    units = (unit for unit in ("d", "h", "min", "s", "ms") if length >= 0.995 * _UNITS[unit])
    unit = next(units, "us")
    return f"{length / _UNITS[unit]:.3g} {unit}"


def usual_step(spacings: NDArray[Any], counted: Mask) -> float:
    """The commonest of the marked spacings, which are positive, allowing for jitter.

    It is the median of the fullest window from a spacing to 1.5 times that, and of the shortest
    such window in a tie. The plain median would be a gap when half the rows are missing.
    """
    if (share := np.count_nonzero(counted) / _SAMPLE) > 2:
        sample = np.random.default_rng(0).integers(len(spacings), size=int(len(spacings) / share))
        spacings, counted = spacings[sample], counted[sample]
    ordered = np.sort(spacings[counted]).astype(float)
    ends = np.searchsorted(ordered, LONGEST * ordered)
    start = int((ends - np.arange(len(ordered))).argmax())
    return float(ordered[(start + ends[start] - 1) // 2])
