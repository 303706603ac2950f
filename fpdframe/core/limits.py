"""Size limits, checked before the memory is asked for."""

from fpdframe.core.errors import LimitError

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
