"""Size limits, checked before the memory is asked for."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np

from fpdframe.core.errors import LimitError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

#: States × actions in one model.
MAX_PAIRS = 50_000_000
#: Cells in one dense array that fpdframe builds itself (2 GB).
MAX_DENSE_CELLS = 250_000_000
#: Steps in one run of the closed loop.
MAX_STEPS = 100_000_000
#: Runs in one sweep.
MAX_RUNS = 5_000_000
#: Transitions in a graph that is built as networkx objects.
MAX_GRAPH_EDGES = 10_000_000
#: Rows in one table, and steps in a resampled log.
MAX_ROWS = 200_000_000
#: Bytes in one text file, unpacked.
MAX_TEXT_BYTES = 8_000_000_000
#: Cells in the rectangle that the values of one sheet of a workbook span.
MAX_SHEET_CELLS = 50_000_000


def check_size(what: str, size: int, limit: int, remedy: str) -> None:
    """Refuse a size that is past its limit."""
    if size > limit:
        raise LimitError(f"{what} would be {size:,}, and the limit is {limit:,}. {remedy}")


def check_pairs(states: int, actions: int) -> None:
    """Refuse a model with too many pairs of state and action."""
    check_size(
        f"States × actions ({states:,} × {actions:,})",
        states * actions,
        MAX_PAIRS,
        "Use fewer columns, or fewer and wider bins.",
    )


def check_rows(rows: int, what: str = "rows", remedy: str = "Read a part of the table.") -> None:
    """Refuse a table with too many rows."""
    check_size(f"The number of {what}", rows, MAX_ROWS, remedy)


def check_bytes(size: int) -> None:
    """Refuse too large a text file."""
    check_size("The size in bytes", size, MAX_TEXT_BYTES, "Save it as Parquet.")


def check_headroom(size: int) -> None:
    """Raise MemoryError unless a native reader could work on so many bytes.

    Such a reader ends the process if it runs out. It takes several times its input, and a fixed
    amount for its threads. The pages are only reserved, so this costs no time.
    """
    np.empty(8 * size + 2**28, dtype=np.uint8)


def memory_named(read: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a reader of tables say so when it runs out of memory."""

    @functools.wraps(read)
    def reading(*arguments: _Arguments.args, **keys: _Arguments.kwargs) -> _Result:
        try:
            return read(*arguments, **keys)
        except MemoryError:
            pass  # leaving the handler frees what was read
        raise LimitError(
            "The table does not fit in the memory that is free. Read fewer rows or columns, or use "
            "a larger machine."
        )

    return reading
