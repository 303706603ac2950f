"""Times on a local clock, which skips an hour in spring and repeats one in autumn."""

import zoneinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpdframe.core.errors import unknown
from fpdframe.io.tables.cells import Codes, first
from fpdframe.io.tables.dates import DAY
from fpdframe.io.tables.table import Table, Times


def localise(
    table: Table, times: Times, episodes: Codes | None, is_reversed: bool, name: str
) -> Times:
    """Local times as instants.

    The order of the rows tells the two passes through a repeated hour apart: the second begins
    where the clock stops advancing. Where it never does, those rows have no known time.
    """
    import pandas as pd

    try:
        zone = zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise unknown("timezone", name, sorted(zoneinfo.available_timezones())) from error
    local = pd.DatetimeIndex(times.values.view("M8[us]"))

    def instants(is_summer: bool) -> NDArray[Any]:
        zoned = local.tz_localize(zone, np.full(len(local), is_summer), nonexistent="NaT")
        return np.asarray(zoned.tz_convert(None).to_numpy("M8[us]"))

    one, other = instants(True), instants(False)
    if (skipped := np.isnat(one) & times.known).any():
        raise table.error(
            "time",
            first(skipped),
            f"a time that the clocks of {name} skipped. If the log's clock ignores daylight "
            "saving, remove the key timezone.",
        )
    early, late = np.minimum(one, other).view(np.int64), np.maximum(one, other).view(np.int64)
    known = times.known.copy()
    nights: dict[tuple[int, int], list[int]] = {}
    for row in np.flatnonzero((early != late) & known)[:: -1 if is_reversed else 1].tolist():
        episode = 0 if episodes is None else episodes[row]
        nights.setdefault((episode, times.values[row] // DAY), []).append(row)
    for rows in nights.values():
        stalls = np.diff(times.values[rows]) <= 0
        if stalls.any():
            second_pass = rows[first(stalls) + 1 :]
            early[second_pass] = late[second_pass]
        else:
            known[rows] = False
    return Times(early, known, "instant")
