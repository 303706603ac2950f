"""The one reader of tables: CSV as people save it, a workbook, Parquet, or a DataFrame.

The caller says which columns it wants, which identifies the header row and the delimiter. It then
asks for each column as numbers, labels or times, so no type is ever guessed::

    table = read_table(path, {"state": Column("state", "from"), "reward": Column(4, optional=True)})
    (codes,), labels = table.labels("state")
    rewards = table.numbers("reward") if "reward" in table else None

Errors name the source and the place in it.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.core.files import PathLike
from fpdframe.io.cells import (
    TEXT,
    Cells,
    Codes,
    cell_text,
    empty_as_null,
    from_texts,
    to_mask,
    with_nulls,
)
from fpdframe.io.dates import ORDERS
from fpdframe.io.delimited import read_delimited
from fpdframe.io.grid import Grid
from fpdframe.io.header import Column, Wanted
from fpdframe.io.labels import Labels, match_labels, read_labels
from fpdframe.io.numerals import Notation, read_numbers
from fpdframe.io.times import Times, join_date_and_time, read_times
from fpdframe.io.typed_tables import read_frame, read_parquet, read_workbook

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Column", "Labels", "Source", "Table", "Times", "read_table"]

Source: TypeAlias = "PathLike | pd.DataFrame"

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")


@attrs.frozen(eq=False, repr=False)
class Table:
    """The wanted columns of a table, by the keys under which they were asked for.

    Rows count from 0 and leave out the blank ones; :meth:`place` finds one in the source.
    """

    #: The file's path, or "DataFrame".
    source: str
    _grid: Grid
    _notation: Notation
    _missing: Sequence[str | float] = ()

    def __len__(self) -> int:
        return len(self._grid.origins)

    def __contains__(self, key: str) -> bool:
        return key in self._grid.positions

    def place(self, row: int) -> str:
        """Where a row is, for a message: "log.csv, line 12"."""
        return f"{self.source}, {self._grid.unit} {self._grid.origins[row]}"

    def error(self, key: str, row: int, complaint: str) -> InputError:
        """The error for one cell: "log.csv, line 12: Ti is 'warm', " and the complaint."""
        return self._raw(key).error(row, complaint)

    def head(self, rows: int) -> "Table":
        """The first rows."""
        columns = {at: values.slice(0, rows) for at, values in self._grid.columns.items()}
        grid = attrs.evolve(self._grid, columns=columns, origins=self._grid.origins[:rows])
        return attrs.evolve(self, grid=grid)

    def numbers(self, key: str, *, percent: bool = False) -> Array:
        """A column as finite floats, or NaN where missing. With ``percent``, 70% is 0.7."""
        numbers = read_numbers(self._cells(key), self._notation, percent=percent)
        marks = [mark for mark in self._missing if not isinstance(mark, str)]
        return np.where(np.isin(numbers, marks), np.nan, numbers) if marks else numbers

    def labels(self, *keys: str) -> Labels:
        """Columns as codes, −1 where missing, into one sorted set of labels that they share."""
        return read_labels([self._cells(key) for key in keys], self._notation)

    def codes(self, key: str, labels: Sequence[Label]) -> Codes:
        """A column as positions among the given labels, −1 where missing."""
        return match_labels(self._cells(key), self._notation, labels)

    def times(
        self,
        key: str,
        *,
        time_of_day: str | None = None,
        date_order: str | None = None,
        time_format: str | None = None,
    ) -> Times:
        """A column as times; ``time_of_day`` is the key of a second column that completes it."""
        if date_order not in (None, *ORDERS):
            raise unknown("date_order", date_order, ORDERS)
        cells = self._cells(key)
        if time_of_day is not None:
            cells = join_date_and_time(cells, self._cells(time_of_day))
        return read_times(cells, self._notation, date_order, time_format)

    def _raw(self, key: str) -> Cells:
        position = self._grid.positions[key]
        name = self._grid.header[position].strip() or f"column {position}"
        return Cells(name, self._grid.columns[position], self.place)

    def _cells(self, key: str) -> Cells:
        cells = self._raw(key)
        if not self._missing:
            return cells
        marks = from_texts([cell_text(mark).strip() for mark in self._missing])
        is_mark = pc.is_in(pc.utf8_trim_whitespace(cells.as_text().values), value_set=marks)
        return attrs.evolve(cells, values=with_nulls(cells.values, to_mask(is_mark)))


def read_table(
    source: Source,
    columns: Mapping[str, Column | str | int],
    *,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    sheet: str | None = None,
    missing: Sequence[str | float] = (),
) -> Table:
    """Read the wanted columns of a table.

    Args:
        source: A DataFrame, or the path of a file, whose ending tells its kind.
        columns: The wanted columns under keys of the caller's choice. Letter case and stray
            spaces in a name do not matter.
        encoding: The encoding of a text file.
        decimal: The decimal mark, ``"."`` or ``","``, where the numbers do not show it.
        sheet: The sheet of a workbook, where several have the columns.
        missing: Cells that stand for "no value", besides the empty one.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal must be "." or ",", but is {decimal!r}.')
    wanted = {
        key: column if isinstance(column, Column) else Column(column)
        for key, column in columns.items()
    }
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "DataFrame"
    with located(name):
        grid = _read_grid(source, wanted, encoding, sheet)
        plain = {at: _plain(values, grid.header[at]) for at, values in grid.columns.items()}
        grid = _without_headers(attrs.evolve(grid, columns=plain))
        if not len(grid.origins):
            raise InputError("The table has a header but no rows.")
    marks = [missing] if isinstance(missing, str | int | float) else missing
    return Table(name, grid, Notation.of(decimal, grid.delimiter, grid.sample), tuple(marks))


def _read_grid(source: Any, wanted: Wanted, encoding: str, sheet: str | None) -> Grid:
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "iloc") or source.ndim != 2:
            raise InputError(f"Expected a path or a DataFrame, but got {type(source).__name__}.")
        return read_frame(source, wanted)
    path = Path(source)
    try:
        if path.suffix.lower() in _WORKBOOKS:
            return read_workbook(path, wanted, sheet)
        if path.suffix.lower() in _PARQUET:
            return read_parquet(path, wanted)
        return read_delimited(path, wanted, encoding)
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror or error}.") from error


def _plain(values: pa.Array, name: str) -> pa.Array:
    """The cells with one type for all text, and null for NaN and the empty text."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_floating(kind):
        values = values.cast(pa.float32()) if kind == pa.float16() else values
        return with_nulls(values, to_mask(pc.is_nan(values)))
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_temporal(kind):
        return values
    if pa.types.is_decimal(kind):
        return values.cast(TEXT).cast(pa.float64())
    try:
        return empty_as_null(values.cast(TEXT))
    except pa.ArrowException as error:
        raise InputError(f"{name} holds {kind}, and not numbers, labels or times.") from error


def _without_headers(grid: Grid) -> Grid:
    """Drop repeats of the header, which files that were joined end to end have."""
    repeats = np.ones(len(grid.origins), dtype=bool)
    for at, values in grid.columns.items():
        if name := grid.header[at]:
            if values.type != TEXT or grid.unit.startswith("row"):
                return grid
            spellings = from_texts([name, "\ufeff" + name, " " + name])
            repeats &= to_mask(pc.is_in(values, value_set=spellings))
            if not repeats.any():
                break
    return grid.without(repeats)
