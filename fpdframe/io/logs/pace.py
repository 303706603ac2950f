"""How far apart two rows of a log may be, and still be one step."""

import math
import numbers
import re
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fpdframe.core.errors import InputError, unknown
from fpdframe.io.tables.spellings import DAY, HOUR, MINUTE, SECOND

#: A spacing is one step if it rounds to one, so jitter, months and 25-hour days all pass.
SHORTEST, LONGEST = 0.5, 1.5

_UNITS = {
    "us": 1, "ms": 1_000, "s": SECOND, "sec": SECOND, "second": SECOND, "min": MINUTE,
    "minute": MINUTE, "h": HOUR, "hr": HOUR, "hour": HOUR, "d": DAY, "day": DAY, "w": 7 * DAY,
    "week": 7 * DAY, "month": 31 * DAY, "year": 366 * DAY,
}  # fmt: skip


@attrs.frozen
class Pace:
    """What the user says of a log's times; see :func:`fpdframe.io.read_log`."""

    step: str | float | None
    max_gap: str | float | None
    resample: str | float | None
    repeated: str | None
    timezone: str | None
    #: Whether the rows are said to be in order as they come.
    is_in_order: bool = False

    def __attrs_post_init__(self) -> None:
        if self.repeated not in (None, *(choices := ("first", "last", "keep"))):
            raise unknown("value of repeated", self.repeated, choices)
        if self.step is not None and (self.max_gap, self.resample) != (None, None):
            raise InputError(
                "Give step for even rows, or max_gap or resample for uneven; not both."
            )

    def span(self, key: str, is_numeric: bool) -> float | None:
        """One of the spans, in the unit of the times."""
        span, length = getattr(self, key), 0.0
        if span is None or (key == "max_gap" and span in (math.inf, "inf")):
            return span and math.inf
        if is_numeric and isinstance(span, numbers.Real):
            length = float(span)
        elif not is_numeric and (
            found := re.fullmatch(r"\s*(\d*\.?\d+)\s*([a-z]+)\s*", str(span).lower())
        ):
            unit = _UNITS.get(found[2]) or _UNITS.get(found[2].removesuffix("s"), 0)
            length = float(found[1]) * unit * (key != "resample" or unit <= 7 * DAY)
        if 0 < length < math.inf:
            return length
        units = "ms, s, min, h, d, week" + ", month, year" * (key != "resample")
        form = f'a number with a unit ({units}), such as "15 min"'
        form = "a positive number, because the times are numbers" if is_numeric else form
        raise InputError(f"{key} must be {form}, but is {span!r}.")


def span_text(length: float, is_numeric: bool) -> str:
    """A span of time for a message."""
    unit = next((x for x in ("d", "h", "min", "s", "ms") if length >= 0.995 * _UNITS[x]), "us")
    return f"{length:.6g}" if is_numeric else f"{length / _UNITS[unit]:.3g} {unit}"


def usual_step(spacings: NDArray[Any]) -> float:
    """The commonest of some positive spacings, allowing for jitter.

    It is the median of the fullest window from a spacing to 1.5 times that, and of the shortest
    such window in a tie. The plain median would be a gap when half the rows are missing.
    """
    if len(spacings) > 200_000:  # half as many tell it just as well
        spacings = np.random.default_rng(0).choice(spacings, 100_000)
    ordered = np.sort(spacings).astype(float)
    ends = np.searchsorted(ordered, LONGEST * ordered)
    start = int((ends - np.arange(len(ordered))).argmax())
    return float(ordered[(start + ends[start] - 1) // 2])
