"""Tables in text: cells between commas, semicolons, tabs or bars.

Arrow reads a file in which every line is one full row, which is nearly every file. It is lenient
about quotes and cannot say which line a row came from, so any other file is read row by row.
"""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError
from fpdframe.core.limits import check_size
from fpdframe.io.cells import TEXT, cut, from_numpy, matches, to_mask
from fpdframe.io.grid import Grid, check_rows, gather, is_blank
from fpdframe.io.header import HEADER_ROWS, Wanted, best_header, locate

#: Bytes in one text file.
MAX_TEXT_BYTES = 4_000_000_000

_DELIMITERS = ",;\t|"
_BLOCK = 1 << 22


def read_delimited(path: Path, wanted: Wanted, encoding: str) -> Grid:
    """The wanted columns of a text file. The header that has them reveals the delimiter."""
    check_size("The size in bytes", path.stat().st_size, MAX_TEXT_BYTES, "Save it as Parquet.")
    data = _as_utf8(path, encoding)
    head = [line.decode() for line in itertools.islice(io.BytesIO(data), HEADER_ROWS)]
    tops = [(mark, *row) for mark in _DELIMITERS for row in _top_rows(head, mark)]
    if all(is_blank(cells) for *_, cells in tops):
        raise InputError("The file is empty, or its first lines are.")
    delimiter, above, header = tops[best_header([cells for *_, cells in tops], wanted)]
    positions = locate(header, wanted)
    sample = [cells for mark, line, cells in tops if mark == delimiter and line > above]
    body = _Body(data, sum(len(line.encode()) for line in head[:above]), above + 1, delimiter)
    check_rows(body.lines)
    grid = Grid(header, positions, {}, range(0), "line", delimiter, sample)
    return body.read_whole(grid) or body.read_by_row(grid)


def _as_utf8(path: Path, encoding: str) -> bytes:
    try:
        return path.read_text(encoding).encode()
    except LookupError as error:
        raise InputError(f'Unknown encoding {encoding!r}. Try "utf-8" or "cp1252".') from error
    except UnicodeError as error:
        raise InputError(
            f"The file is not {encoding.removesuffix('-sig')} text ({error}). Save it as UTF-8, "
            'or give its encoding, such as encoding = "cp1252" or encoding = "utf-16".'
        ) from error


def _top_rows(lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows at the top, each with the number of its last line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in reader:
            yield reader.line_num, cells


class _Body:
    """The lines below the header."""

    def __init__(self, data: bytes, start: int, first_line: int, delimiter: str) -> None:
        self.data, self.start, self.first_line, self.delimiter = data, start, first_line, delimiter
        view = np.frombuffer(data, np.uint8)
        breaks = (view[at : at + _BLOCK] == ord("\n") for at in range(start, len(data), _BLOCK))
        self.lines = int(sum(map(np.count_nonzero, breaks))) + (not data.endswith(b"\n"))

    def read_whole(self, grid: Grid) -> Grid | None:
        """Fill the grid at once, if every line is a row as wide as the header."""
        if self.data.find(b'"', self.start) >= 0 and not self._has_plain_quotes():
            return None
        width = len(grid.header)
        try:
            columns = self._parse(width, sorted(set(grid.positions.values())))
        except pa.ArrowInvalid:
            return None
        if any(len(values) != self.lines for values in columns.values()):
            return None
        origins = range(self.first_line, self.first_line + self.lines)
        grid = attrs.evolve(grid, columns=columns, origins=origins)
        return grid.without(self._blank_rows(list(columns.values())))

    def read_by_row(self, grid: Grid) -> Grid:
        """Fill the grid one row at a time, refusing any row whose cells may have shifted."""
        columns, origins = gather(self._rows(len(grid.header)), grid.positions.values())
        return attrs.evolve(grid, columns=columns, origins=origins)

    def _has_plain_quotes(self) -> bool:
        last_line = self.data[self.data.rfind(b"\n", 0, -1) + 1 :]
        is_padded = f'{self.delimiter} "'.encode() in self.data
        return not is_padded and last_line.count(b'"') % 2 == 0

    def _parse(self, width: int, positions: Sequence[int]) -> dict[int, pa.Array]:
        names = [str(position) for position in range(width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(self.data)[self.start :]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                include_columns=[names[position] for position in positions],
                column_types=dict.fromkeys(names, TEXT),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return {at: pa.concat_arrays(table[names[at]].chunks) for at in positions}

    def _blank_rows(self, columns: Sequence[pa.Array]) -> Mask:
        blank = np.ones(self.lines, dtype=bool)
        for values in columns:
            blank &= to_mask(values.is_null()) | to_mask(pc.utf8_is_space(values))
            if not blank.any():
                return blank
        # The other columns may hold something, and then the row has missing values.
        view = np.frombuffer(self.data, np.uint8)[self.start :]
        bounds = np.concatenate([[0], np.flatnonzero(view == ord("\n")) + 1, [len(view)]])
        suspects = cut(view, bounds).take(from_numpy(np.flatnonzero(blank)))
        blank[blank] = matches(suspects, rf'[\s"{self.delimiter}]*')
        return blank

    def _rows(self, width: int) -> Iterator[tuple[int, list[str]]]:
        stream = io.BytesIO(self.data)
        stream.seek(self.start)
        lines = io.TextIOWrapper(stream, "utf-8")
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        line = self.first_line
        try:
            for cells in reader:
                if len(cells) != width:
                    _check_width(cells, width, line)
                yield line, cells
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"line {line}: a quotation mark is not closed, or text follows it ({error}). "
                "Put quotes around the whole cell, and double any inside it."
            ) from error


def _check_width(cells: Sequence[str], width: int, line: int) -> None:
    if not is_blank(cells[width:]):
        raise InputError(
            f"line {line} has {len(cells)} cells, and the header has {width}. Name every column, "
            "and put quotes around a cell that holds the delimiter, such as a decimal comma."
        )
    if len(cells) == 1 and not is_blank(cells):
        raise InputError(
            f"line {line} is not a row of the table: it holds only {cells[0][:60]!r}, and the "
            f"header has {width} cells. Remove the line."
        )
