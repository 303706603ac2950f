"""What every source of tables yields: the wanted columns, with the origin of each row."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.limits import check_size
from fpdframe.io.cells import from_numpy, from_python

#: Rows in one table.
MAX_ROWS = 200_000_000


@attrs.frozen(eq=False)
class Grid:
    """The wanted columns of a source, not yet interpreted.

    Args:
        header: The names of all the source's columns.
        positions: Where each wanted column is in the header.
        columns: The cells, by position in the header.
        origins: The number by which the source knows each row.
        unit: What those numbers count, for messages.
        delimiter: What separates the cells, if the source is text.
        sample: The first few rows in full, if they are text.
    """

    header: Sequence[str]
    positions: dict[str, int]
    columns: dict[int, pa.Array]
    origins: range | NDArray[np.int64]
    unit: str
    delimiter: str | None = None
    sample: Sequence[Sequence[str]] = ()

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


def is_blank(row: Sequence[Any]) -> bool:
    """Whether a row holds nothing but spaces."""
    return not any(str(cell).strip() for cell in row)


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
