"""Columns of amounts, such as kWh or profit, which are read when a wish first names one."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.errors import InputError
from fpdframe.io.logs.links import Links
from fpdframe.io.tables.table import Column, Table

#: If more of a column is empty, empty cells probably mean 0, and skipping them would mislead.
_MOST_MISSING = 0.2
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?|nan")


@attrs.frozen(eq=False)
class AmountReader:
    """Gives a column's number for each transition: that of the row where the action was taken.

    A number in the row of a final state belongs to the transition that led there.
    """

    _read: Callable[[Any, Mapping[str, Column]], Table]
    _source: Any
    _stamp: object
    _columns: Mapping[str, Column]
    _links: Links
    _ends: Mask | np.bool_

    def __call__(self, name: str) -> Array:
        if stamp_of(self._source) != self._stamp:
            raise InputError(f"{self._source} has changed since the log was read. Read it again.")
        asked = [key for key, column in self._columns.items() if name in column.names]
        key = asked[0] if asked else "amount"
        table = self._read(self._source, {key: Column(name, holds="numbers"), **self._columns})
        if len(table) != len(self._links.placed):
            raise InputError(
                f"{table.source}: some rows hold {name} and nothing else. Remove them."
            )
        numbers = self._links.arrange(table.without(~self._links.placed).numbers(key))
        values, after = numbers[:-1][self._links.joined], numbers[1:][self._links.joined]
        paid = self._ends & ~np.isnan(after)
        values[paid] = np.nan_to_num(values[paid]) + after[paid]
        if (missing := np.isnan(values).mean()) > _MOST_MISSING:
            raise InputError(
                f"{table.source}: {name} is empty in {missing:.0%} of the transitions. "
                "If an empty cell means 0, write the 0."
            )
        return values


def stamp_of(source: Any) -> object:
    """What changes if a file does."""
    if not isinstance(source, str | os.PathLike):
        return None
    status = Path(source).stat() if Path(source).exists() else None
    return status and (status.st_size, status.st_mtime_ns)


def kept(source: Any) -> Any:
    """The source in a form that outlasts a change of folder, or of a DataFrame's columns."""
    return (
        Path(source).absolute()
        if isinstance(source, str | os.PathLike)
        else source.copy(deep=False)
    )


def numeric_columns(table: Table) -> tuple[str, ...]:
    """The names of the columns that were not asked for, and may hold numbers."""
    return tuple(
        name
        for _, name, cells in table.other_columns()
        if name and all(_NUMBER.fullmatch(cell.strip()) for cell in cells if cell)
    )
