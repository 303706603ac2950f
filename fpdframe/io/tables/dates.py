"""The spellings of one date and of one time of day."""

import datetime
import re
from typing import NamedTuple

#: Times are whole microseconds.
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

ORDERS = ("dmy", "mdy", "ymd")

_EPOCH = datetime.date(1970, 1, 1).toordinal()
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:letters]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for letters in range(3, 10)
}
_FILLER = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|t|[年月日년월일]")
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_CLOCK = re.compile(
    r"(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?\s?m\.?)?\s*"
    r"([a-z]{1,5})?\s*(?:([-+−])(\d\d?):?(\d\d)?)?(?:\s*\[[\w/+-]+\])?"
)
# Only differences of times matter, so a name that two regions share does no harm.
_ZONE_HOURS = {
    "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1,
    "mesz": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11,
    "nzst": 12, "nzdt": 13, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6,
    "pst": -8, "pdt": -7,
}  # fmt: skip


class Clock(NamedTuple):
    """What follows the hour in a time of day."""

    #: Minutes and seconds, less the offset from UTC.
    shift: int
    has_zone: bool
    #: 1 for a.m., 2 for p.m., 0 on the 24-hour clock.
    half: int


def read_clock(text: str) -> Clock | None:
    """Read a time of day after its first colon, as in ``05:00 PM +01:00``."""
    if not text:
        return Clock(0, False, 0)
    found = _CLOCK.fullmatch(text.strip().lower())
    if found is None:
        return None
    minute, second, fraction, half, zone, sign, zone_hours, zone_minutes = found.groups("")
    if int(minute) > 59 or int(second or 0) > 60 or (zone and zone not in _ZONE_HOURS):
        return None
    offset = int(zone_hours or 0) * HOUR + int(zone_minutes or 0) * MINUTE
    offset = (offset if sign == "+" else -offset) if sign else _ZONE_HOURS.get(zone, 0) * HOUR
    shift = int(minute) * MINUTE + int(second or 0) * SECOND + int(fraction[:6].ljust(6, "0"))
    return Clock(shift - offset, bool(zone or sign), {"": 0, "a": 1, "p": 2}[half])


def read_date(text: str) -> dict[str, int]:
    """Every reading of a date, as days from 1970 by the order of its parts.

    A spelling that shows its own order, such as 2024-02-01 or 1 Feb 2024, has one reading, under
    the empty key. What is not a date has none.
    """
    tokens = [token for token in _TOKEN.findall(text.lower()) if not _FILLER.fullmatch(token)]
    if len(tokens) == 1 and len(tokens[0]) == 8 and tokens[0].isdecimal():
        tokens = [tokens[0][:4], tokens[0][4:6], tokens[0][6:]]
    if len(tokens) == 2 and 4 in (len(token) for token in tokens if token.isdecimal()):
        is_year_first = len(tokens[0]) == 4 and tokens[0].isdecimal()
        return _only(_day("ymd", [*tokens, "1"]) if is_year_first else _day("dmy", ["1", *tokens]))
    if len(tokens) != 3:
        return {}
    days = {order: day for order in ORDERS if (day := _day(order, tokens)) is not None}
    if len(tokens[0]) == 4 and tokens[0].isdecimal():
        return _only(days.get("ymd"))
    if not all(token.isdecimal() for token in tokens):
        return _only(next(iter(days.values()), None))
    return days


def _only(day: int | None) -> dict[str, int]:
    return {} if day is None else {"": day}


def _day(order: str, tokens: list[str]) -> int | None:
    year, month, day = (tokens[order.index(part)] for part in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        date = datetime.date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except (ValueError, OverflowError):
        return None
    return date.toordinal() - _EPOCH
