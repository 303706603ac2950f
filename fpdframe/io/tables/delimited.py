"""Tables in text: cells between commas, semicolons, tabs or bars.

Arrow reads a file in which every line is one full row, which is nearly every file. It is lenient
about quotes and cannot say which line a row came from, so any other file is read row by row.
"""

import codecs
import csv
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.csv

from fpdframe.core.errors import InputError
from fpdframe.core.limits import check_size
from fpdframe.io.tables.cells import CODED, TEXT, blank_cells, from_texts, joined, release_memory
from fpdframe.io.tables.grid import (
    MAX_ROWS,
    Grid,
    by_column,
    check_last_row,
    check_rows,
    gather,
    is_blank,
)
from fpdframe.io.tables.header import HEADER_ROWS, Wanted, best_header, locate
from fpdframe.io.tables.numerals import Notation
from fpdframe.io.tables.times import plain_time_type

#: Bytes in one text file.
MAX_TEXT_BYTES = 8_000_000_000

_DELIMITERS = ",;\t|"
_PIECE = 1 << 16
_MOSTLY = 0.97
_COMMON_NO_VALUES = ["", "NA", "N/A", "#N/A", "n/a", "null", "NULL", "None", "NaT", "-"]


def read_delimited(path: Path, wanted: Wanted, encoding: str, decimal: str | None) -> Grid:
    """The wanted columns of a text file. The header that has them reveals the delimiter."""
    check_size("The size in bytes", path.stat().st_size, MAX_TEXT_BYTES, "Save it as Parquet.")
    try:
        codecs.lookup(encoding)
    except LookupError as error:
        raise InputError(f'Unknown encoding {encoding!r}. Try "utf-8" or "cp1252".') from error
    try:
        return _read(path, wanted, encoding, decimal)
    except UnicodeError as error:
        raise InputError(
            f"The file is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or give its "
            'encoding, such as encoding = "cp1252" or encoding = "utf-16".'
        ) from error


def _read(path: Path, wanted: Wanted, encoding: str, decimal: str | None) -> Grid:
    with path.open(encoding=encoding) as stream:
        head = list(itertools.islice(stream, HEADER_ROWS))
    tops = [(mark, *row) for mark in _DELIMITERS for row in _loose_rows(head, mark)]
    if all(is_blank(cells) for *_, cells in tops):
        raise InputError("The file is empty, or its first lines are.")
    delimiter, above, header = tops[best_header([cells for *_, cells in tops], wanted)]
    positions = locate(header, wanted)
    below = (cells for mark, line, cells in tops if mark == delimiter and line > above)
    sample = [cells for cells in below if not is_blank(cells)]
    notation = Notation.of(decimal, delimiter, sample)
    grid = Grid(header, positions, {}, range(0), "line", by_column(sample), notation)

    body = _Body(path, encoding, delimiter, above)
    # A full row has a byte for each cell, so only a file this large can have too many.
    if path.stat().st_size > MAX_ROWS * len(header):
        check_rows(body.count_lines())
    survey = body.survey()
    for _, cells in _loose_rows([survey.last_line], delimiter):
        check_last_row(cells, sample)
    # Some programs end each row with a delimiter, but not the header.
    width = max(len(header), len(sample[0]) if sample else 0)
    spare = dict.fromkeys(range(len(header), width), pa.null())
    expected = _expected_types(grid, wanted)
    for types in (expected, dict.fromkeys(expected, TEXT)):
        with suppress(pa.ArrowInvalid):
            if whole := body.read_whole(grid, width, types | spare, survey):
                return whole
            break
    return gather(grid, body.rows(len(header)))


def _loose_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """As many rows as can be made out, each with the number of its last line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in reader:
            yield reader.line_num, cells


def _expected_types(grid: Grid, wanted: Wanted) -> dict[int, pa.DataType]:
    """What each column can be converted to as it is read, if its cells prove to be plain."""
    types: dict[int, pa.DataType] = {}
    for key, at in grid.positions.items():
        holds, kind = wanted[key].holds, TEXT
        cells = [cell for cell in grid.top.get(at, ()) if cell]
        # Each block is coded apart, and merging the codes of labels that seldom repeat is slow.
        if holds == "labels" and len(set(cells)) <= _MOSTLY * len(cells):
            kind = CODED
        elif holds == "numbers" and grid.notation.likely:
            kind = pa.float64()
        elif holds == "times":
            kind = plain_time_type(from_texts(cells))
        types[at] = kind if types.get(at, kind) == kind else TEXT
    return types


@attrs.frozen
class _Survey:
    """What one quick pass over the text shows."""

    has_quotes: bool
    #: Whether a space comes before a quote, which Arrow would then take for text.
    has_padded_quotes: bool
    #: The last line that is not blank, and how many lines follow it.
    last_line: str
    trailing_lines: int


@attrs.frozen
class _Body:
    """The lines below the header."""

    path: Path
    encoding: str
    delimiter: str
    above: int

    def survey(self) -> _Survey:
        has_quotes = is_padded = False
        earlier = latest = ""
        for piece in self._pieces():
            if '"' in piece:
                has_quotes = True
                is_padded |= ' "' in piece and (f'{self.delimiter} "' in piece or '  "' in piece)
            earlier, latest = latest, piece
        tail = (earlier + latest).removesuffix("\n")
        filled = tail.rstrip(self._filler)
        trailing = tail.count("\n", len(filled))
        return _Survey(has_quotes, is_padded, tail.split("\n")[-1 - trailing], trailing)

    def read_whole(
        self, grid: Grid, width: int, types: Mapping[int, pa.DataType], survey: _Survey
    ) -> Grid | None:
        """Fill the grid at once, unless quotes may have joined lines."""
        if survey.has_padded_quotes or survey.last_line.count('"') % 2:
            return None
        table = pyarrow.csv.read_csv(
            self._as_utf8(),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(width))), skip_rows=self.above
            ),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                include_columns=list(map(str, types)),
                column_types={str(at): kind for at, kind in types.items()},
                null_values=_COMMON_NO_VALUES,
                decimal_point=grid.notation.likely or ".",
                check_utf8=False,
            ),
            # Arrow's own pool takes far more fresh pages for the same cells, and they are slow.
            memory_pool=pa.system_memory_pool(),
        )
        if survey.has_quotes and table.num_rows != self.count_lines():
            return None
        rows = max(table.num_rows - survey.trailing_lines, 0)
        columns = {at: table[str(at)][:rows] for at in grid.positions.values()}
        del table
        for at, values in columns.items():
            columns[at] = values if values.type in (pa.float64(), TEXT) else joined(values)
        del values
        release_memory()
        grid = attrs.evolve(
            grid, columns=columns, origins=range(self.above + 1, self.above + 1 + rows)
        )
        return self._without_blank_rows(grid)

    def rows(self, width: int) -> Iterator[tuple[int, list[str]]]:
        """Each row with its first line, refusing any row whose cells may have shifted."""
        reader = csv.reader(
            self._lines(), delimiter=self.delimiter, skipinitialspace=True, strict=True
        )
        line = self.above + 1
        try:
            for cells in reader:
                if len(cells) != width:
                    _check_width(cells, width, line)
                yield line, cells
                line = self.above + 1 + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"line {line}: a quotation mark is not closed, or text follows it ({error}). "
                "Put quotes around the whole cell, and double any inside it."
            ) from error

    @property
    def _filler(self) -> str:
        return f' \t\n"{self.delimiter}'

    def _lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding) as stream:
            yield from itertools.islice(stream, self.above, None)

    def _pieces(self) -> Iterator[str]:
        """The text below the header, in runs of whole lines."""
        with self.path.open(encoding=self.encoding) as stream:
            for _ in range(self.above):
                stream.readline()
            while piece := stream.read(_PIECE) + stream.readline():
                yield piece

    def count_lines(self) -> int:
        return sum(piece.count("\n") + (piece[-1] != "\n") for piece in self._pieces())

    def _as_utf8(self) -> pa.NativeFile:
        # Arrow's threads outlive the call, and abort an exiting Python if they hold its objects.
        if codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig"):
            return pa.OSFile(str(self.path))
        copy = pa.BufferOutputStream()
        copy.write(self.path.read_text(self.encoding).encode())
        return pa.BufferReader(copy.getvalue())

    def _without_blank_rows(self, grid: Grid) -> Grid:
        blank = np.ones(len(grid.origins), dtype=bool)
        # Text is the slowest to search.
        for values in sorted(grid.columns.values(), key=lambda values: values.type == TEXT):
            blank &= blank_cells(values)
            if not blank.any():
                return grid
        # The other columns may hold something, and then the row has missing values.
        suspects = np.flatnonzero(blank)
        lines = list(itertools.compress(self._lines(), blank[: suspects[-1] + 1].tobytes()))
        blank[suspects] = [not line.strip(self._filler) for line in lines]
        has_cells = np.array([self.delimiter in line for line in lines])
        empty_rows = suspects[blank[suspects] & has_cells] + self.above + 1
        return attrs.evolve(grid.without(blank), empty_rows=empty_rows.tolist())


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
