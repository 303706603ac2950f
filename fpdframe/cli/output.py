"""What commands print: tables and JSON on standard output, progress on standard error."""

import itertools
import json
import math
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from fpdframe.core.errors import InputError
from fpdframe.core.files import check_output
from fpdframe.core.text import aligned, printable

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ProblemArgument = Annotated[Path, typer.Argument(help="A problem file, in TOML.")]

#: A longer table is cut in the terminal; --json and --output give all of it.
SHOWN_ROWS = 200


def to_json(result: Mapping[str, Any]) -> str:
    """Strict JSON: arrays become lists, and an infinite or missing number becomes null."""
    return json.dumps(_plain(result), allow_nan=False, default=str)


def print_json(result: Mapping[str, Any]) -> None:
    """Print a result as one line of JSON."""
    print(to_json(result))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], *, total: int | None = None, left: int = 1
) -> None:
    """Print rows of text under a header. No cell is ever cut short or read as markup.

    Args:
        header: The names of the columns.
        rows: The cells. Only the first ``SHOWN_ROWS`` rows are taken.
        total: How many rows there are in all, to say how many are not shown.
        left: How many leading columns are aligned left; the others are aligned right.
    """
    print(*aligned([header, *itertools.islice(rows, SHOWN_ROWS)], left), sep="\n")
    if total is not None and total > SHOWN_ROWS:
        print(f"… and {total - SHOWN_ROWS:,} more rows; --json gives them all.")


def say(text: str) -> None:
    """Print lines that may hold users' text."""
    print(_lines(text))


def note(text: str) -> None:
    """Print progress or a remark on standard error."""
    print(_lines(text), file=sys.stderr)


def check_outputs(
    outputs: Iterable[tuple[Path | None, Sequence[str]]], inputs: Sequence[Path]
) -> None:
    """Refuse, before any work, an output that is an input or has none of its allowed endings."""
    for path, endings in outputs:
        if path is not None and check_output(path, inputs).suffix.lower() not in endings:
            raise InputError(f"{path}: the name must end in {' or '.join(endings)}.")


def _lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        listed = value.tolist()
        is_finite = value.dtype.kind in "biu" or (
            value.dtype.kind == "f" and (abs(value) < math.inf).all()
        )
        return listed if is_finite else _plain(listed)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return value


@contextmanager
def noting_warnings() -> Iterator[None]:
    """Show warnings as notes, without the line of code that gave them."""
    with warnings.catch_warnings(action="default", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
        yield
