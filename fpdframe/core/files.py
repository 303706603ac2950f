"""Writing files so that nothing is lost and users' text stays text."""

import glob
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from fpdframe.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

PathLike: TypeAlias = str | os.PathLike[str]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def files_in(source: Any) -> list[Path]:
    """The files that a path, a pattern, a folder of Parquet files or a list of these stands for.

    Those that match are in natural order, 9 before 10. Any other source has none.
    """
    given = source if isinstance(source, list | tuple) else [source]
    files = []
    for path in map(Path, given) if all(isinstance(x, str | os.PathLike) for x in given) else ():
        if path.is_dir():  # writers of Parquet begin the names of their own files with _ or .
            found = [x for x in path.rglob("[!_.]*") if x.suffix in (".parquet", ".pq")]
        else:
            found = [] if path.exists() else list(map(Path, glob.glob(str(path))))  # noqa: PTH207
        files += sorted(filter(Path.is_file, found), key=_natural) or [path]
    return list(dict.fromkeys(files))


def _natural(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Name a file in any error of the system, such as a full disk."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all; until then an earlier one stays as it is."""
    target = check_output(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with naming(path):
            with draft.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Write text as UTF-8, atomically."""
    with atomic_write(path) as stream:
        stream.write(text.encode())


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse an output that has no folder, is not a plain file, or is one of the inputs."""
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(f"{target}: the folder {target.parent} does not exist. Create it first.")
    if target.exists():
        if not target.is_file():
            raise InputError(f"{target} is not a plain file. Give the name of a file to write.")
        if any(Path(source).exists() and target.samefile(source) for source in inputs):
            raise InputError(f"{target} is an input of this command. Write to another file.")
    return target


def write_csv(path: PathLike, table: "pd.DataFrame") -> None:
    """Write a table's columns as CSV, atomically.

    Text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    safe = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":
            safe.isetitem(position, table.iloc[:, position].astype(object).map(_inert))
    header = [_inert(str(name)) for name in table.columns]
    with atomic_write(path) as stream:
        safe.to_csv(stream, header=header, index=False, lineterminator="\n")


def _inert(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
