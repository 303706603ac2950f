"""The spellings of one date and of one time of day."""

import calendar
import datetime
import re
import zoneinfo
from functools import cache

#: Times are whole microseconds.
SECOND, MINUTE, HOUR, DAY = (10**6 * seconds for seconds in (1, 60, 3_600, 86_400))
ORDERS = ("dmy", "mdy", "ymd")

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: month for month, name in enumerate(_NAMES.split(), 1) for n in range(3, 10)}
_FILLER = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|[年月日년월일]")
_CLOCK = re.compile(
    r"(\d\d?|\d+(?=:))(?:([:.h_-]?)(\d\d)(?:\2(\d\d)(?:[.,](\d+))?)?|h)?\s*(?:([ap])\.?\s?m\.?)?\s*"
    r"([a-z]{1,5})?\s*(?:([-+−])(\d\d?):?(\d\d)?)?(?:\s*[a-z]+|\s*[\[(].*[\])])?"
)
#: The zones whose abbreviations are known. Only differences of times matter, so a name that two
#: regions share does no harm.
_ZONES = (
    "UTC WET CET EET Europe/London Europe/Moscow Asia/Tokyo Asia/Seoul Australia/Sydney NZ "
    "US/Eastern US/Central US/Mountain US/Pacific"
)


def read_clock(text: str) -> tuple[int, int | None] | None:
    """The time since midnight, and the offset from UTC if there is one; None if it is no time."""
    if not (found := _CLOCK.fullmatch(text.strip().lower() or "0")):
        return None
    hour, _, minute, second, fraction, half, zone, sign, hours, minutes = found.groups("0")
    if int(minute) > 59 or int(second) > 60 or (half != "0" and int(hour) > 12):
        return None
    time = (int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "p")) * HOUR
    time += int(minute) * MINUTE + int(second) * SECOND + int(f"{fraction:0<6.6}")
    if sign != "0":
        return time, (int(hours) * HOUR + int(minutes) * MINUTE) * (1 if sign == "+" else -1)
    return None if zone != "0" and zone not in _offsets() else (time, _offsets().get(zone))


def read_date(text: str) -> dict[str, int]:
    """Every reading of a date, as days from 1970 by the order of its parts.

    A spelling that shows its order, such as 1 Feb 2024, has one reading, under the empty key.
    """
    parts = [x for x in re.findall(r"\d+|[^\W\d_]+", text.lower()) if not _FILLER.fullmatch(x)]
    if len(parts) == 1:
        parts = [part for part in (parts[0][:4], parts[0][4:6], parts[0][6:]) if part]
    is_year_first = bool(parts and re.fullmatch(r"\d{4}", parts[0]))
    if len(parts) == 2 and (is_year_first or re.fullmatch(r"\d{4}", parts[1])):
        parts, is_year_first = [*parts[:: 1 if is_year_first else -1], "1"], True
    orders = () if len(parts) != 3 else ("ymd",) if is_year_first else ORDERS
    days = {order: day for order in orders if (day := _day(order, parts)) is not None}
    shows_order = is_year_first or not all(map(str.isdecimal, parts))
    return {"": next(iter(days.values()))} if days and shows_order else days


def _day(order: str, parts: list[str]) -> int | None:
    year, month, day = (parts[order.index(each)] for each in "ymd")
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        date = datetime.date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except (ValueError, OverflowError):
        return None
    return calendar.timegm(date.timetuple()) // 86_400 if len(year) in (2, 4) else None


@cache
def _offsets() -> dict[str, int]:
    zones = map(zoneinfo.ZoneInfo, _ZONES.split())
    noons = (datetime.datetime(2024, month, 1, 12, tzinfo=z) for z in zones for month in (1, 7))
    offsets = {f"{noon:%Z}".lower(): int(f"{noon:%z}") // 100 * HOUR for noon in noons}
    return offsets | {"z": 0, "mez": HOUR, "mesz": 2 * HOUR}
