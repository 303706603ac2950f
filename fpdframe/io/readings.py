"""A table of readings for a strategy to act on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fpdframe.core.attributes import Attribute
from fpdframe.core.errors import InputError
from fpdframe.io.logs.columns import Declared, Values, from_time
from fpdframe.io.tables.header import Column
from fpdframe.io.tables.labels import match_labels
from fpdframe.io.tables.numerals import read_numbers
from fpdframe.io.tables.table import Source, read_table
from fpdframe.io.tables.times import read_times


def read_readings(
    source: Source, inputs: Sequence[Attribute], *, keep_missing: bool = False
) -> pd.DataFrame:
    """A column for each input. An hour, weekday or month may come from the table's times."""
    wanted = {f"input {x.name}": Column([x.name], optional=bool(x.origin.clock)) for x in inputs}
    for time in [part.origin.clock[1] for part in inputs if part.origin.clock][:1]:
        wanted["time"] = Column([time], optional=True, holds="wall times")
    table, found = read_table(source, wanted), {}
    for part in inputs:
        cells, clock = table.columns.get(f"input {part.name}"), part.origin.clock
        if cells is None:
            assert clock is not None
            if (cells := table.columns.get("time")) is None:
                raise InputError(
                    f"{table.source} has no column {part.name!r}, and no {clock[1]!r} to take it "
                    "from."
                )
            values = from_time(
                read_times(cells), Declared("context", part.name, from_time=clock[0])
            )
        elif clock or part.is_measured:
            values = Values(read_numbers(cells))
        else:
            values = Values(match_labels(cells, part.labels), part.labels)
        if not (keep_missing or values.known.all()):
            place = cells.place(cells.values.index[np.argmin(values.known)])
            raise InputError(f"{place}: {part.name} is missing. Fill it in.")
        labels = None if values.labels is None else pd.Index(values.labels, tupleize_cols=False)
        column = values.data if labels is None else labels.take(values.data)
        if not values.known.all():
            column = pd.Series(column, dtype=None if labels is None else object).where(values.known)
        found[part.name] = column
    return pd.DataFrame(found)
