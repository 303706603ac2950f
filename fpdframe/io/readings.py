"""A table of readings for a strategy to act on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fpdframe.core.attributes import Attribute
from fpdframe.core.errors import InputError
from fpdframe.io.logs.clock import from_time
from fpdframe.io.logs.columns import Declared
from fpdframe.io.tables.table import Column, Source, read_table

if TYPE_CHECKING:
    import pandas as pd


def read_readings(source: Source, inputs: Sequence[Attribute]) -> "pd.DataFrame":
    """A column for each input. An hour, weekday or month may come from the table's times."""
    import pandas as pd

    columns = {
        f"input {part.name}": Column(part.name, optional=bool(part.origin.clock)) for part in inputs
    }
    for time in [part.origin.clock[1] for part in inputs if part.origin.clock][:1]:
        columns["time"] = Column(time, optional=True)
    table, found = read_table(source, columns), {}
    for part in inputs:
        key, clock = f"input {part.name}", part.origin.clock
        values: Any
        if clock and key not in table:
            if "time" not in table:
                raise InputError(
                    f"{table.source} has no column {part.name!r}, and no {clock[1]!r} to take it "
                    "from."
                )
            key, column = "time", Declared("context", part.name, None, 0, clock[0])
            seen, codes, _ = from_time(table, table.times(key), column, clock[1], None)
            values, missing = np.array([*seen.labels, 0])[codes], codes < 0
        elif clock or part.is_measured:
            missing = np.isnan(values := table.numbers(key))
        else:
            missing = (codes := table.codes(key, part.labels)) < 0
            values = pd.Index(part.labels, tupleize_cols=False).take(codes)
        if missing.any():
            raise InputError(
                f"{table.place(int(missing.argmax()))}: {part.name} is missing. Fill it in."
            )
        found[part.name] = values
    return pd.DataFrame(found)
