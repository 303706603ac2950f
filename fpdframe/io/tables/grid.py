"""What every source of tables yields: the wanted columns, with the origin of each row."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError
from fpdframe.core.limits import check_size
from fpdframe.io.tables.cells import (
    CODED,
    TEXT,
    empty_as_null,
    from_numpy,
    from_python,
    from_texts,
    to_mask,
    with_nulls,
)
from fpdframe.io.tables.numerals import Notation

#: Rows in one table.
MAX_ROWS = 200_000_000

_TOTALS = ("total", "totals", "grand total", "sum")
#: These are common labels too.
_STATISTICS = ("average", "avg", "mean", "median", "min", "minimum", "max", "maximum", "count")


@attrs.frozen(eq=False)
class Grid:
    """The wanted columns of a source, not yet interpreted.

    Args:
        header: The names of all the source's columns.
        positions: Where each wanted column is in the header.
        columns: The cells, by position in the header. Floats and text may be in pieces.
        origins: The number by which the source knows each row.
        unit: What those numbers count, for messages.
        top: The first cells of any column that may hold times, spelt out, by position.
        notation: What the source shows of how it writes numbers.
        empty_rows: The origins of the blank rows that have cells, such as ``,,``.
    """

    header: Sequence[str]
    positions: dict[str, int]
    columns: dict[int, pa.Array | pa.ChunkedArray]
    origins: range | NDArray[np.int64]
    unit: str
    top: Mapping[int, Sequence[str]]
    notation: Notation = attrs.field(factory=Notation)
    empty_rows: Sequence[int] = ()

    def without(self, dropped: Mask) -> "Grid":
        """The grid less the marked rows."""
        if not dropped.any():
            return self
        kept = np.flatnonzero(~dropped)
        columns = {at: values.take(from_numpy(kept)) for at, values in self.columns.items()}
        origins = self.origins
        origins = kept + origins.start if isinstance(origins, range) else origins[kept]
        return attrs.evolve(self, columns=columns, origins=origins)


def tidy(grid: Grid) -> Grid:
    """The grid with few types of cell, one kind of empty cell, and no repeat of the header."""
    columns = {at: _plain(values, grid.header[at]) for at, values in grid.columns.items()}
    return _without_headers(attrs.evolve(grid, columns=columns))


def _plain(values: pa.Array, name: str) -> pa.Array:
    """The cells with one type for all text, and null for NaN and the empty text."""
    if pa.types.is_dictionary(values.type):
        if values.dictionary.type in (TEXT, pa.string()) and not values.dictionary.null_count:
            return values.cast(CODED)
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
    named = [(grid.header[at], values) for at, values in grid.columns.items() if grid.header[at]]
    is_file = not grid.unit.startswith("row")
    if not (is_file and named and all(values.type in (TEXT, CODED) for _, values in named)):
        return grid
    repeats = np.ones(len(grid.origins), dtype=bool)
    for name, values in named:
        spellings = from_texts([name, "\ufeff" + name, " " + name])
        if values.type == CODED and not pc.any(pc.is_in(values.dictionary, spellings)).as_py():
            return grid
        repeats &= to_mask(pc.is_in(values, value_set=spellings))
        if not repeats.any():
            break
    return grid.without(repeats)


def check_rows(rows: int) -> None:
    """Refuse a table with too many rows."""
    check_size("The number of rows", rows, MAX_ROWS, "Read a part of the table.")


def check_last_row(last: Sequence[Any], top: Sequence[Sequence[Any]]) -> None:
    """Refuse a row of totals, whose numbers would pass for data. ``top`` is the first rows."""
    at, word = next((each for each in enumerate(last) if str(each[1]).strip()), (0, ""))
    others = [row for row in top if row != last and not is_blank(row)]
    above = (str(row[at]).strip(" -") for row in others if at < len(row))
    words = _TOTALS + _STATISTICS * all(not cell[:1].isalpha() for cell in above)
    if (
        others
        and str(word).strip(" :").casefold() in words
        and not any(word in row for row in others)
    ):
        raise InputError(f"The last row begins with {word!r}, so it is not data. Remove it.")


def is_blank(row: Sequence[Any]) -> bool:
    """Whether a row holds nothing but spaces."""
    return not (row and str(row[0]).strip()) and not any(str(cell).strip() for cell in row)


def by_column(rows: Iterable[Sequence[str]]) -> dict[int, Sequence[str]]:
    """The cells of some rows, by their position in the row."""
    return dict(enumerate(zip_longest(*rows, fillvalue="")))


def gather(grid: Grid, rows: Iterable[tuple[int, Sequence[Any]]]) -> Grid:
    """Fill a grid from numbered rows. Blank rows are skipped, and short ones padded."""
    columns: dict[int, list[Any]] = {position: [] for position in grid.positions.values()}
    origins, empty_rows = [], []
    for origin, row in rows:
        if not is_blank(row):
            origins.append(origin)
            for position, cells in columns.items():
                cells.append(row[position] if position < len(row) else "")
        elif len(row) > 1:
            empty_rows.append(origin)
    return attrs.evolve(
        grid,
        columns={position: from_python(cells) for position, cells in columns.items()},
        origins=np.array(origins, dtype=np.int64),
        empty_rows=empty_rows,
    )
