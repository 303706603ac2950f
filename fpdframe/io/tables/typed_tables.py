"""Tables whose cells have types: workbooks, Parquet files and DataFrames."""

import itertools
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from fpdframe.core.errors import InputError, listing, unknown
from fpdframe.core.limits import check_size
from fpdframe.io.tables.cells import TEXT, cell_text, from_python, joined
from fpdframe.io.tables.grid import Grid, by_column, check_last_row, check_rows, gather, is_blank
from fpdframe.io.tables.header import HEADER_ROWS, Wanted, best_header, locate
from fpdframe.io.tables.numerals import Notation

if TYPE_CHECKING:
    import pandas as pd

#: Cells in the rectangle that one sheet of a workbook spans.
MAX_SHEET_CELLS = 50_000_000

_EXTENT = re.compile(r'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')


def read_workbook(path: Path, wanted: Wanted, sheet: str | None) -> Grid:
    """The wanted columns of the named sheet, or of the one sheet that has them."""
    import python_calamine

    try:
        _check_extent(path)
        with path.open("rb") as stream:
            book = python_calamine.CalamineWorkbook.from_filelike(stream)
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown("sheet", sheet, book.sheet_names)
        names = book.sheet_names if sheet is None else [sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"This is not a workbook that can be read ({error}).") from error

    tops = {
        name: [list(map(cell_text, row)) for row in each.to_python(False, nrows=HEADER_ROWS)]
        for name, each in sheets.items()
        if each.height
    }
    if not tops:
        raise InputError("The workbook is empty." if sheet is None else f"{sheet!r} is empty.")
    rows = {name: best_header(top, wanted) for name, top in tops.items()}
    name = _choose_sheet({name: tops[name][row] for name, row in rows.items()}, wanted)
    header, below = tops[name][rows[name]], rows[name] + 1
    positions = locate(header, wanted)
    body = sheets[name].to_python(skip_empty_area=False)[below:]
    check_last_row(
        next((row for row in reversed(body) if not is_blank(row)), []), body[:HEADER_ROWS]
    )
    sample = [row for row in tops[name][below:] if not is_blank(row)]
    unit, notation = f"sheet {name!r}, row", Notation.of(None, None, sample)
    grid = Grid(header, positions, {}, range(0), unit, by_column(sample), notation)
    return gather(grid, enumerate(body, below + 1))


def _check_extent(path: Path) -> None:
    """Refuse a vast sheet unread: it is held whole, so one far-off cell would exhaust memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for part in archive.namelist():
            with archive.open(part) as stream:
                extent = _EXTENT.search(stream.read(4096).decode("ascii", "ignore"))
            if extent:
                letters, rows = extent.groups()
                width = sum((ord(each) - 64) * 26**at for at, each in enumerate(letters[::-1]))
                check_size(
                    f"The cells of a sheet that reaches to {letters}{rows}",
                    width * int(rows),
                    MAX_SHEET_CELLS,
                    "Delete the stray cells there, or save the table as CSV.",
                )


def _choose_sheet(headers: dict[str, list[str]], wanted: Wanted) -> str:
    def fits(header: Sequence[str]) -> bool:
        try:
            return bool(locate(header, wanted))
        except InputError:
            return False

    fitting = [name for name, header in headers.items() if fits(header)]
    if len(fitting) > 1:
        raise InputError(
            f"The sheets {listing(fitting)} all have these columns. "
            f'Choose one, as in sheet = "{fitting[0]}".'
        )
    return fitting[0] if fitting else list(headers)[best_header(headers.values(), wanted)]


def read_parquet(path: Path, wanted: Wanted) -> Grid:
    """The wanted columns of a Parquet file. An index that pandas saved comes first."""
    import pyarrow.parquet

    try:
        with pa.OSFile(str(path)) as stream:
            file = pyarrow.parquet.ParquetFile(stream)
            check_rows(file.metadata.num_rows)
            schema = file.schema_arrow
            index = [
                name
                for name in (schema.pandas_metadata or {}).get("index_columns", [])
                if name in schema.names and _is_column(name, schema.field(name).type)
            ]
            header = index + [name for name in schema.names if name not in index]
            positions = locate(header, wanted)
            table = file.read([header[at] for at in set(positions.values())])
            top = {
                header.index(name): _spelt(values)
                for batch in itertools.islice(file.iter_batches(HEADER_ROWS), 1)
                for name, values in zip(batch.schema.names, batch.columns, strict=True)
            }
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"This is not a Parquet file that can be read ({error}).") from error
    columns = {at: joined(table[header[at]]) for at in positions.values()}
    return Grid(header, positions, columns, range(1, table.num_rows + 1), "row", top)


def _spelt(values: pa.Array) -> list[str]:
    """Cells as text, if they can be."""
    try:
        return [cell or "" for cell in values.cast(TEXT).to_pylist()]
    except pa.ArrowException:
        return []


def _is_column(name: str, kind: pa.DataType) -> bool:
    """Whether an index holds data, as against the row numbers that pandas gives by default."""
    return not (name.startswith("__index_level_") and pa.types.is_integer(kind))


def read_frame(frame: "pd.DataFrame", wanted: Wanted) -> Grid:
    """The wanted columns of a DataFrame. An index that is more than row numbers comes first."""
    check_rows(len(frame))
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    index = [
        level
        for level in levels
        if level.name not in list(frame.columns)
        and (level.name is not None or level.dtype.kind not in "iu")
    ]
    header = ["" if level.name is None else str(level.name) for level in index]
    header += map(str, frame.columns)
    positions = locate(header, wanted)

    def column(at: int, rows: slice) -> pa.Array:
        is_index = at < len(index)
        return _from_pandas(index[at][rows] if is_index else frame.iloc[rows, at - len(index)])

    columns = {at: column(at, slice(None)) for at in positions.values()}
    top = {at: _spelt(column(at, slice(HEADER_ROWS))) for at in range(len(header))}
    return Grid(header, positions, columns, range(len(frame)), "row at position", top)


def _from_pandas(series: "pd.Series | pd.Index") -> pa.Array:
    try:
        values = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        values = None
    if values is None or pa.types.is_nested(values.type) or hasattr(values.type, "storage_type"):
        pairs = zip(series, series.isna(), strict=True)
        return from_python(["" if is_missing else cell for cell, is_missing in pairs])
    return joined(values)
