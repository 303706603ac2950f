"""Tables in text: cells between commas, semicolons, tabs or bars.

Arrow reads the text in blocks. It is lenient about quotes and cannot say which line a row came
from, so a block in which not every line is one full row is first mended by the ``csv`` module.
"""

import csv
import gzip
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import attrs
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fpdframe.core.errors import InputError
from fpdframe.core.limits import check_bytes, check_headroom, check_rows
from fpdframe.io.tables.cells import LEAN, TEXT
from fpdframe.io.tables.header import (
    TOP_ROWS,
    Column,
    Part,
    Wanted,
    check_last_row,
    is_blank,
    locate,
    split_top,
)
from fpdframe.io.tables.numerals import likely_mark

#: Characters in a block, which then fits the cache.
_BLOCK = 2**20
_CODED = pa.dictionary(pa.int32(), pa.string())
#: The times that Arrow itself can read.
_PLAIN_TIMES = {
    r"\d{4}-\d\d-\d\d([T ]\d\d:[\d:.]+)?": pa.timestamp("us"),
    r"\d{4}-\d\d-\d\d[T ]\d\d:[\d:.]+(Z|[-+][\d:]+)": pa.timestamp("us", "UTC"),
    r"0|-?[1-9]\d*": pa.int64(),
}


def read_delimited(
    path: Path,
    wanted: Wanted,
    header: bool | None,
    encoding: str,
    decimal: str | None,
    enough: int | None = None,
) -> Part:
    """The wanted columns of a text file. The header that has them reveals the delimiter."""
    check_bytes(path.stat().st_size)
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding) as stream:
        head = list(itertools.islice(stream, TOP_ROWS))
        tops = [(mark, *row) for mark in ",;\t|" for row in _loose_rows(head, mark)]
        if not (tops := [top for top in tops if not is_blank(top[2])]):
            raise InputError("The file is empty, or its first lines are.")
        if header is False:  # a decimal comma is no delimiter
            tops = [top for top in tops if top[0] != "," and len(top[2]) > 1] or tops
        at, names = split_top([cells for *_, cells in tops], wanted, header)
        delimiter, above = tops[at][0], tops[at][1] - (header is False)
        top = [cells for mark, line, cells in tops if mark == delimiter and line > above]
        likely = decimal or likely_mark(top, delimiter)
        types = {
            str(position): _type(wanted[key], [row[position] for row in top if row[position:]])
            for key, position in locate(names, wanted).items()
        }
        texts = {at: kind if kind == _CODED else pa.large_string() for at, kind in types.items()}
        title = "" if header is False else head[above - 1]
        layout = _Layout(delimiter, names, title, likely, types if likely else texts, enough)
        try:
            return layout.read(stream, above, top)
        except pa.ArrowInvalid:  # a cell is not as plain as those at the top
            return attrs.evolve(layout, types=texts).read(stream, above, top)


def _loose_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """As many rows as can be made out, each with the number of its last line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in reader:
            yield reader.line_num, cells


def _type(column: Column, top: Sequence[str]) -> pa.DataType:
    """The type that a column probably has. Text that repeats is kept once."""
    cells = [cell for cell in top if cell]
    for pattern, kind in _PLAIN_TIMES.items() if "times" in str(column.holds) and cells else ():
        is_lossy = column.holds == "wall times" and getattr(kind, "tz", None)  # of the offset
        if not is_lossy and all(re.fullmatch(pattern, cell) for cell in cells):
            return kind
    fractions = {cell for cell in cells if re.fullmatch(r"-?(0|[1-9]\d*)[.,]\d+", cell)}
    if column.holds == "numbers" or (column.holds is None and len(fractions) > TOP_ROWS / 4):
        return pa.float64()
    return _CODED if column.holds in (None, "labels") else pa.large_string()


@attrs.frozen
class _Layout:
    delimiter: str
    header: Sequence[str]
    #: The header as it is written, by which a repeat is known; empty if there is none.
    title: str
    decimal: str | None
    types: dict[str, pa.DataType]
    #: The lines after which the rest is not needed.
    enough: int | None

    def read(self, stream: IO[str], above: int, top: Sequence[Sequence[str]]) -> Part:
        jobs, workers, last = [], pa.cpu_count(), ""
        with ThreadPoolExecutor(workers) as pool:
            for text, lines in _blocks(stream, above):
                check_headroom(workers * len(text))
                jobs.append(pool.submit(self._block, text, lines))
                if len(jobs) > 2 * workers:  # text that waits would only take up memory
                    jobs[-2 * workers].result()
                if self.enough and lines.stop > self.enough:
                    last = ""
                    break
                filled = text.rstrip(f' \t\n"{self.delimiter}')
                last = filled[filled.rfind("\n") + 1 :] or last
        for _, cells in _loose_rows([last], self.delimiter):
            check_last_row(cells, [row[: len(cells)] for row in top])
        if not jobs:
            return Part(self.header, top, pd.DataFrame(), "line")
        tables, lines, empty_rows = zip(*(job.result() for job in jobs), strict=True)
        types = {pa.large_string(): TEXT, pa.int64(): pd.Int64Dtype()}
        frame = pa.concat_tables(tables).to_pandas(types_mapper=types.get, **LEAN)
        frame = frame.set_axis(lines[0].append(list(lines[1:]))).rename(columns=int)
        return Part(self.header, top, frame, "line", self.decimal, [*itertools.chain(*empty_rows)])

    def _block(self, text: str, lines: range) -> tuple[pa.Table, pd.Index, list[int]]:
        """A block's cells, the line of each row, and those of the rows of empty cells."""
        is_padded = '"' in text and re.search(f'[{self.delimiter} ] "', text)
        if not is_padded and not (self.title and self.title in text):
            with suppress(pa.ArrowInvalid):
                table = self._parse(text)
                blank = rf'\n[ \t"{self.delimiter}]*\n'
                has_blank = all(map(_has_blank, table.columns)) and re.search(blank, f"\n{text}")
                if len(table) == len(lines) and not has_blank and text.count('"') % 2 == 0:
                    return table, pd.Index(lines), []
        mended, origins, empty_rows = io.StringIO(), [], []
        writer = csv.writer(mended, delimiter=self.delimiter)
        for line, cells in self._rows(text, lines.start):
            if is_blank(cells):
                empty_rows += [line] * (len(cells) > 1)
            elif not self.title or [x.lstrip("\ufeff") for x in cells] != self.header:
                writer.writerow([*cells, *[""] * len(self.header)][: len(self.header)])
                origins.append(line)
        return self._parse(mended.getvalue()), pd.Index(origins, dtype="int64"), empty_rows

    def _parse(self, text: str) -> pa.Table:
        names = list(map(str, range(len(self.header))))
        return pyarrow.csv.read_csv(
            pa.BufferReader(data := f"{text}\n".encode()),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data), column_names=names),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=self.types, include_columns=self.types, decimal_point=self.decimal
            ),
        )

    def _rows(self, text: str, start: int) -> Iterator[tuple[int, list[str]]]:
        """Each row with its first line, refusing any row whose cells may have shifted."""
        width, line, lines = len(self.header), start, io.StringIO(text)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if not is_blank(cells[width:]):
                    raise InputError(
                        f"line {line} has {len(cells)} cells, and the header has {width}. Name "
                        "every column, and put quotes around a cell that holds the delimiter."
                    )
                if len(cells) == 1 < width and not is_blank(cells):
                    raise InputError(
                        f"line {line} is not a row of the table: it holds only {cells[0][:60]!r}, "
                        f"and the header has {width} cells. Remove the line."
                    )
                yield line, cells
                line = start + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"line {line}: a quotation mark is not closed, or text follows it ({error}). "
                "Put quotes around the whole cell, and double any inside it."
            ) from error


def _blocks(stream: IO[str], line: int) -> Iterator[tuple[str, range]]:
    """The text below a line, in blocks that end outside quotes, each with its lines."""
    stream.seek(0)
    size, above = sum(len(stream.readline()) for _ in range(line)), line
    while text := stream.read(_BLOCK) + stream.readline():
        if '"' in text and text.count('"') % 2:
            while len(text) < 2 * _BLOCK and (more := stream.readline()):
                text += more
                if more.count('"') % 2:
                    break
        text += "\n" * (text[-1] != "\n")
        lines = range(line + 1, (line := line + text.count("\n")) + 1)
        check_rows(line - above)
        check_bytes(size := size + len(text))
        yield text, lines


def _has_blank(column: pa.ChunkedArray) -> bool:
    cells = column.chunk(0).dictionary if column.type == _CODED else column
    is_text = cells.type in (pa.string(), pa.large_string())
    return bool(
        pc.any(pc.equal(pc.utf8_trim_whitespace(cells), "")).as_py()
        if is_text
        else cells.null_count
    )
