"""What every source of tables yields: the wanted columns, with the origin of each row."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError
from fpdframe.core.limits import check_size
from fpdframe.io.cells import from_numpy, from_python
from fpdframe.io.numerals import Notation

#: Rows in one table.
MAX_ROWS = 200_000_000

_TOTALS = ("total", "totals", "grand total", "sum")


@attrs.frozen(eq=False)
class Grid:
    """The wanted columns of a source, not yet interpreted.

    Args:
        header: The names of all the source's columns.
        positions: Where each wanted column is in the header.
        columns: The cells, by position in the header.
        origins: The number by which the source knows each row.
        unit: What those numbers count, for messages.
        notation: What the source shows of how it writes numbers.
    """

    header: Sequence[str]
    positions: dict[str, int]
    columns: dict[int, pa.Array]
    origins: range | NDArray[np.int64]
    unit: str
    notation: Notation = attrs.field(factory=Notation)

    def without(self, dropped: Mask) -> "Grid":
        """The grid less the marked rows."""
        if not dropped.any():
            return self
        kept = np.flatnonzero(~dropped)
        columns = {at: values.take(from_numpy(kept)) for at, values in self.columns.items()}
        origins = self.origins
        origins = kept + origins.start if isinstance(origins, range) else origins[kept]
        return attrs.evolve(self, columns=columns, origins=origins)


def check_rows(rows: int) -> None:
    """Refuse a table with too many rows."""
    check_size("The number of rows", rows, MAX_ROWS, "Read a part of the table.")


def check_last_row(last: Sequence[Any], top: Sequence[Sequence[Any]]) -> None:
    """Refuse a row of totals, whose numbers would pass for data. ``top`` is the first rows."""
    word = next((cell for cell in last if str(cell).strip()), "")
    is_total = str(word).strip(" :").casefold() in _TOTALS
    if is_total and not any(word in row for row in top if row != last):
        raise InputError(f"The last row begins with {word!r}, so it is not data. Remove it.")


def is_blank(row: Sequence[Any]) -> bool:
    """Whether a row holds nothing but spaces."""
    return not (row and str(row[0]).strip()) and not any(str(cell).strip() for cell in row)


def gather(
    rows: Iterable[tuple[int, Sequence[Any]]], positions: Iterable[int]
) -> tuple[dict[int, pa.Array], NDArray[np.int64]]:
    """Columns and origins from numbered rows. Blank rows are skipped, and short ones padded."""
    columns: dict[int, list[Any]] = {position: [] for position in positions}
    origins = []
    for origin, row in rows:
        if not is_blank(row):
            origins.append(origin)
            for position, cells in columns.items():
                cells.append(row[position] if position < len(row) else "")
    arrays = {position: from_python(cells) for position, cells in columns.items()}
    return arrays, np.array(origins, dtype=np.int64)
