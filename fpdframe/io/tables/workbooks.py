"""Tables in workbooks."""

import datetime
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import python_calamine

from fpdframe.core.errors import InputError, LimitError, listing, unknown
from fpdframe.core.limits import MAX_SHEET_CELLS, check_headroom
from fpdframe.io.tables.cells import cell_text
from fpdframe.io.tables.header import (
    TOP_ROWS,
    Part,
    Wanted,
    best_header,
    check_last_row,
    is_blank,
    locate,
    split_top,
)
from fpdframe.io.tables.numerals import likely_mark


def read_workbook(path: Path, wanted: Wanted, header: bool | None, sheet: str | None) -> Part:
    """The wanted columns of the named sheet, or of the one sheet that has them."""
    try:
        with path.open("rb") as stream:
            book = python_calamine.CalamineWorkbook.from_filelike(stream)
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown("sheet", sheet, book.sheet_names)
        names: Sequence[str] = book.sheet_names if sheet is None else [sheet]
        vast = _vast_sheets(path, book.sheet_names, names)
        merges = path.suffix.lower() != ".ods"  # calamine cannot tell them there
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=merges)
            for name in names
            if name not in vast
        }
    except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"This is not a workbook that can be read ({error}).") from error

    tops = {name: _spelt(x.to_python(False, TOP_ROWS)) for name, x in sheets.items() if x.height}
    headers = {name: top[split_top(top, wanted, header)[0]] for name, top in tops.items()}
    needed = {key for key, column in wanted.items() if not column.optional}
    fitting = [x for x in tops if header is False or needed <= set(locate(headers[x], wanted))]
    if len(fitting) > 1:
        raise InputError(
            f"The sheets {listing(fitting)} all have these columns. "
            f'Choose one, as in sheet = "{fitting[0]}".'
        )
    for name, corner in vast.items() if not fitting else ():
        raise LimitError(
            f"The sheet {name!r} reaches to {corner}, and the limit is {MAX_SHEET_CELLS:,} cells. "
            "Delete the stray cells there, or save the table as CSV."
        )
    if not tops:
        raise InputError("The workbook is empty." if sheet is None else f"{sheet!r} is empty.")
    name = fitting[0] if fitting else list(tops)[best_header(list(headers.values()), wanted)]
    at, names = split_top(tops[name], wanted, header)
    rows, start = sheets[name].to_python(skip_empty_area=False), at + (header is not False)
    for (upper, left), (lower, right) in sheets[name].merged_cell_ranges or () if merges else ():
        for row in rows[upper : lower + 1] if upper >= start and left < len(names) else ():
            row[left : right + 1] = [rows[upper][left]] * len(row[left : right + 1])
    lines = dict(enumerate(rows[start:], start + 1))
    body = {line: row for line, row in lines.items() if not is_blank(row) and row != names}
    top = _spelt(list(body.values())[:TOP_ROWS])
    check_last_row(_spelt([next(reversed(body.values()), [])])[0], top)
    columns = {x: [_cell(row[x]) for row in body.values()] for x in locate(names, wanted).values()}
    frame, unit = pd.DataFrame(columns, list(body), dtype=object), f"sheet {name!r}, row"
    empty_rows = [line for line, row in lines.items() if is_blank(row)]
    return Part(names, top, frame, unit, likely_mark(top), empty_rows)


def _cell(value: Any) -> Any:
    """A time of day from 24:00 on comes as one of the calendar's first days."""
    if isinstance(value, datetime.date) and value.year <= 1900 and value.month == 1:
        return pd.Timestamp(value) - pd.Timestamp(1899, 12, 31)
    return value


def _spelt(rows: list[list[Any]]) -> list[list[str]]:
    return [[cell_text(_cell(cell)) for cell in row] for row in rows]


def _vast_sheets(path: Path, names: list[str], read: Sequence[str]) -> dict[str, str]:
    """The sheets whose values span too many cells to be held, each with its far corner."""
    vast: dict[str, str] = {}
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return vast
    with zipfile.ZipFile(path) as archive:
        ids = re.findall(
            r'<(?:\w+:)?sheet .*?:id="(.*?)"', archive.read("xl/workbook.xml").decode()
        )
        links = archive.read("xl/_rels/workbook.xml.rels").decode()
        for name, link in zip(names, ids, strict=False):
            (target,) = re.findall(rf'<(?=[^>]*Id="{re.escape(link)}")[^>]*Target="(.*?)"', links)
            part = archive.getinfo("xl/" + target.removeprefix("/xl/"))
            check_headroom(part.file_size * (name in read))
            text = archive.read(part).decode() if name in read else ""
            filled = re.findall(r'c r="([A-Z]+)(\d+)"[^>/]*>\s*<(?!/)', text) or [("A", "1")]
            column = max({letters for letters, _ in filled}, key=lambda x: (len(x), x))
            width = sum((ord(each) - 64) * 26**at for at, each in enumerate(column[::-1]))
            if width * int(filled[-1][1]) > MAX_SHEET_CELLS:
                vast[name] = column + filled[-1][1]
    return vast
