"""The one reader of tables: CSV as people save it, a workbook, Parquet, or a DataFrame.

The caller says which columns it wants, which identifies the header row and the delimiter. It then
asks for each column as numbers, labels or times, so no type is ever guessed::

    table = read_table(path, {"state": Column("state", "from"), "reward": Column(4, optional=True)})
    (codes,), labels = table.labels("state")
    rewards = table.numbers("reward") if "reward" in table else None

Errors name the source and the place in it.
"""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs
import numpy as np
import pyarrow.compute as pc

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.core.files import PathLike
from fpdframe.io.tables.cells import (
    CORRECT,
    CORRECT_OR_LIST,
    TEXT,
    Cells,
    Codes,
    cell_text,
    distinct,
    from_texts,
    spread,
    to_mask,
    with_nulls,
)
from fpdframe.io.tables.dates import ORDERS
from fpdframe.io.tables.delimited import read_delimited
from fpdframe.io.tables.grid import Grid, check_rows, tidy
from fpdframe.io.tables.header import Column, Wanted
from fpdframe.io.tables.labels import Labels, match_labels, read_labels
from fpdframe.io.tables.numerals import Notation, read_numbers
from fpdframe.io.tables.times import Times, join_date_and_time, read_times
from fpdframe.io.tables.typed_tables import read_frame, read_parquet, read_workbook

if TYPE_CHECKING:
    import pandas as pd

    Source: TypeAlias = PathLike | pd.DataFrame
else:
    # Signatures must resolve without pandas: a problem file's keys are checked against them.
    Source = Any

__all__ = ["Column", "Labels", "Source", "Table", "Times", "read_table"]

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
    _missing: Sequence[str | float] | None

    def __len__(self) -> int:
        return len(self._grid.origins)

    def __contains__(self, key: str) -> bool:
        return key in self._grid.positions

    def position(self, key: str) -> int:
        """Where a column is in the header, from 0."""
        return self._grid.positions[key]

    def place(self, row: int) -> str:
        """Where a row is, for a message: "log.csv, line 12"."""
        return f"{self.source}, {self._grid.unit} {self._grid.origins[row]}"

    def error(self, key: str, row: int, complaint: str) -> InputError:
        """The error for one cell: "log.csv, line 12: Ti is 'warm', " and the complaint."""
        return self._raw(key).error(row, complaint)

    def part(self, rows: slice) -> "Table":
        """A run of rows."""
        columns = {at: values[rows] for at, values in self._grid.columns.items()}
        grid = attrs.evolve(self._grid, columns=columns, origins=self._grid.origins[rows])
        return attrs.evolve(self, grid=grid)

    def without(self, dropped: Mask) -> "Table":
        """The table less the marked rows."""
        return attrs.evolve(self, grid=self._grid.without(dropped))

    def numbers(self, key: str, *, share: bool = False) -> Array:
        """A column as finite floats, or NaN where missing. A ``share`` may be 70% or 1/3."""
        numbers = read_numbers(self._cells(key), self._grid.notation, share=share)
        marks = [mark for mark in self._missing or () if not isinstance(mark, str)]
        return np.where(np.isin(numbers, marks), np.nan, numbers) if marks else numbers

    def labels(self, *keys: str) -> Labels:
        """Columns as codes, −1 where missing, into one sorted set of labels that they share."""
        return read_labels([self._cells(key) for key in keys], self._grid.notation)

    def codes(self, key: str, labels: Sequence[Label]) -> Codes:
        """A column as positions among the given labels, −1 where missing."""
        return match_labels(self._cells(key), self._grid.notation, labels)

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
        return read_times(cells, self._grid.notation, date_order, time_format)

    def as_series(self, key: str) -> "pd.Series":
        """A column as it was written."""
        return self._cells(key).values.to_pandas()

    def other_columns(self) -> Iterator[tuple[int, str, Sequence[str]]]:
        """The position, name and first cells of each column that was not asked for."""
        for position, name in enumerate(self._grid.header):
            if position not in self._grid.columns:
                yield position, name.strip(), self._grid.top.get(position, ())

    def before_empty_rows(self) -> Mask:
        """Mark the rows that a row of empty cells follows in the source."""
        marked = np.zeros(len(self) + 1, dtype=bool)
        if self._grid.empty_rows:
            marked[np.searchsorted(self._grid.origins, self._grid.empty_rows)] = True
        return marked[1:]

    def _raw(self, key: str) -> Cells:
        position = self.position(key)
        name = self._grid.header[position].strip() or f"column {position}"
        remedy = CORRECT if self._missing is None else CORRECT_OR_LIST
        return Cells(name, self._grid.columns[position], self.place, remedy)

    def _cells(self, key: str) -> Cells:
        cells = self._raw(key)
        if not self._missing:
            return cells
        codes, texts = distinct(cells.values)
        marks = from_texts([cell_text(mark).strip() for mark in self._missing])
        is_mark = to_mask(pc.is_in(pc.utf8_trim_whitespace(texts.cast(TEXT)), value_set=marks))
        return attrs.evolve(cells, values=with_nulls(cells.values, spread(codes, is_mark, False)))


def read_table(
    source: Source,
    columns: Mapping[str, Column | str | int],
    *,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    sheet: str | None = None,
    missing: Sequence[str | float] | None = None,
) -> Table:
    """Read the wanted columns of a table.

    Args:
        source: A DataFrame, or the path of a file, whose ending tells its kind.
        columns: The wanted columns under keys of the caller's choice. Letter case and stray
            spaces in a name do not matter.
        encoding: The encoding of a text file.
        decimal: The decimal mark, ``"."`` or ``","``, where the numbers do not show it.
        sheet: The sheet of a workbook, where several have the columns.
        missing: Cells that stand for "no value", besides the empty one; None if the user has no
            way to name any.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal must be "." or ",", but is {decimal!r}.')
    wanted = {
        key: column if isinstance(column, Column) else Column(column)
        for key, column in columns.items()
    }
    marks = (missing,) if isinstance(missing, str | int | float) else missing
    if any(isinstance(mark, str) for mark in marks or ()):
        # A cell must stay text to be compared with one.
        wanted = {
            key: Column(*each.choices, optional=each.optional) for key, each in wanted.items()
        }
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "DataFrame"
    with located(name):
        grid = _read_grid(source, wanted, encoding, decimal, sheet)
        check_rows(len(grid.origins))
        notation = grid.notation if decimal is None else Notation(decimal, decimal)
        grid = tidy(attrs.evolve(grid, notation=notation))
        if not len(grid.origins):
            raise InputError("The table has a header but no rows.")
    return Table(name, grid, marks)


def _read_grid(
    source: Any, wanted: Wanted, encoding: str, decimal: str | None, sheet: str | None
) -> Grid:
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "iloc") or source.ndim != 2:
            raise InputError(f"Expected a path or a DataFrame, but got {type(source).__name__}.")
        return read_frame(source, wanted)
    path = Path(source)
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError("This is not a plain file. Give the name of a table.")
        if path.suffix.lower() in _WORKBOOKS:
            return read_workbook(path, wanted, sheet)
        if path.suffix.lower() in _PARQUET:
            return read_parquet(path, wanted)
        return read_delimited(path, wanted, encoding, decimal)
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror or error}.") from error
