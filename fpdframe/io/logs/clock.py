"""The hour, weekday or month of each row, as the clock on the wall showed it."""

import numpy as np

from fpdframe.core.attributes import Attribute, Origin
from fpdframe.core.errors import InputError
from fpdframe.io.logs.columns import Declared, Encoded
from fpdframe.io.tables.table import Table, Times


def from_time(
    table: Table, times: Times | None, column: Declared, time: object, zone: str | None
) -> Encoded:
    """The values that occur: hours from 0, weekdays from 0 for Monday, and months from 1."""
    import pandas as pd

    assert column.from_time is not None
    if (
        times is None
        or times.kind == "number"
        or (times.kind == "clock" and column.from_time != "hour")
    ):
        raise InputError(
            f'{column.name} needs dates and times. Name their column, as in time = "timestamp".'
        )
    local = pd.DatetimeIndex(np.where(times.known, times.values, 0).view("M8[us]"))
    if times.kind == "instant":
        written = table.as_series("time")
        if zone := zone or getattr(written.dtype, "tz", None):
            local = local.tz_localize("UTC").tz_convert(zone)
        else:
            offset = written.astype(str).str.extract(
                r"\d:\d\d(?:[.:\d]*)\s*(?:[A-Z]{3})?([-+])(\d\d):?(\d\d)?"
            )
            minutes = (offset[[1, 2]].astype(float).fillna(0) @ [60, 1]) * np.where(
                offset[0] == "-", -1, 1
            )
            local += pd.to_timedelta(minutes.to_numpy(), "min")
    values = np.asarray(getattr(local, column.from_time))
    labels = np.unique(values[times.known])
    origin = Origin(
        is_context=True, clock=(column.from_time, time if isinstance(time, str) else "time")
    )
    return Encoded(
        Attribute(column.name, labels, origin=origin),
        np.where(times.known, labels.searchsorted(values), -1),
    )
