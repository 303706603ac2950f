"""The one reader of tables: CSV as people save it, workbooks, Parquet, and DataFrames.

The caller names the columns that it wants, which identifies the header row and the delimiter. It
then reads each column as numbers, labels or times, so no type is ever guessed.
"""

import os
import re
import urllib.parse
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import pandas as pd

from fpdframe.core.errors import InputError, located
from fpdframe.core.files import files_in
from fpdframe.core.limits import check_rows
from fpdframe.io.tables.cells import Cells, stacked
from fpdframe.io.tables.delimited import read_delimited
from fpdframe.io.tables.frames import read_frame, read_parquet
from fpdframe.io.tables.header import Part, Wanted, absent, locate

#: A path, a pattern, a folder of Parquet files or a list of these; or a DataFrame.
Source: TypeAlias = Any
#: A row is known by its file's position times this, plus the file's own number for it.
FILE = 2**40


@attrs.frozen(eq=False, repr=False)
class Table:
    """The wanted columns, by the keys under which they were asked for.

    A column has the rows of the files that have it.
    """

    source: str
    rows: pd.Index
    columns: dict[str, Cells]
    #: The position and first cells of each other column of the first file, by name.
    others: list[tuple[int, str, list[str]]]
    #: The blank rows that have cells, such as ``,,``.
    empty_rows: list[int]
    #: The keys of the columns that come from the names of files and folders.
    from_paths: set[str]


def read_table(
    source: Source,
    wanted: Wanted,
    *,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    sheet: str | None = None,
    enough: int | None = None,
) -> Table:
    """Read the wanted columns, and perhaps stop once there are ``enough`` rows.

    The other arguments are those of :func:`fpdframe.io.read_log`.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal must be "." or ",", but is {decimal!r}.')
    paths, parts, rows = files_in(source), [], 0
    names = list(map(os.fspath, paths)) or ["DataFrame"]
    for name, each in zip(names, paths or [source], strict=True):
        with located(name):
            parts.append(_read_part(each, wanted, header, encoding, decimal, sheet, enough))
            check_rows(rows := rows + len(parts[-1].frame))
        if enough and rows >= enough:
            paths = paths[: len(parts)]
            break

    def place(row: int) -> str:
        return f"{names[row // FILE]}, {parts[row // FILE].unit} {row % FILE}"

    indexes = [part.frame.index + FILE * number for number, part in enumerate(parts)]
    found: dict[str, list[pd.Series]] = {key: [] for key in wanted}
    from_paths = set()
    for part, index, path in zip(parts, indexes, paths or [Path()], strict=True):
        extras = dict(_named_by(path))
        for key, at in (locate(list(extras), wanted) | locate(part.header, wanted)).items():
            if key in locate(part.header, wanted) and len(index):
                name = part.header[at].strip() or f"column {at}"
                found[key].append(part.frame[at].set_axis(index).rename(name))
            elif len(index) and isinstance(wanted[key].choices[0], str):
                name, value = list(extras.items())[at]
                found[key].append(pd.Series(value, index, "category", name))
                from_paths.add(key)
    title = names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1)
    known = dict.fromkeys(name for part in parts for name in part.header)
    for key, column in wanted.items():
        if not (column.optional or found[key] or locate(parts[0].header, {key: column})):
            raise InputError(f"{title}: {absent(list(known), column)}")
    if not rows:
        raise InputError(f"{title}: The table has a header but no rows.")
    marks, taken = {part.likely for part in parts}, locate(parts[0].header, wanted).values()
    notation = decimal, decimal or (marks.pop() if len(marks) == 1 else None)
    return Table(
        title,
        indexes[0].append(indexes[1:]),
        {key: Cells(stacked(each), place, *notation) for key, each in found.items() if each},
        [
            (at, name.strip(), [row[at] if row[at:] else "" for row in parts[0].top])
            for at, name in enumerate(parts[0].header)
            if at not in taken
        ],
        [FILE * number + row for number, part in enumerate(parts) for row in part.empty_rows],
        from_paths,
    )


def _named_by(path: Path) -> Iterator[tuple[str, str]]:
    """The columns that a path gives: the file's name, and folders such as ``site=A``."""
    for name, value in re.findall(r"([^/=]+)=([^/]*)/", path.as_posix()):
        yield name, urllib.parse.unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
    if path.name:
        yield "file", Path(path.name.removesuffix(".gz")).stem


def _read_part(
    path: Any,
    wanted: Wanted,
    header: bool | None,
    encoding: str,
    decimal: str | None,
    sheet: str | None,
    enough: int | None,
) -> Part:
    if not isinstance(path, Path):
        return read_frame(path, wanted)
    try:
        if path.exists() and not path.is_file():
            raise InputError("This is not a plain file, nor a folder of Parquet files.")
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            from fpdframe.io.tables.workbooks import read_workbook

            return read_workbook(path, wanted, header, sheet)
        if path.suffix.lower() in (".parquet", ".pq"):
            return read_parquet(path, wanted)
        "".encode(encoding)
        return read_delimited(path, wanted, header, encoding, decimal, enough)
    except UnicodeError as error:
        raise InputError(
            f"The file is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or give its "
            'encoding, such as encoding = "cp1252" or encoding = "utf-16".'
        ) from error
    except (OSError, EOFError, zlib.error, LookupError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"The file cannot be read: {cause}.") from error
