"""Sharing a pass over a large table among the processor's cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import pairwise
from operator import matmul
from typing import Any, TypeVar

import numpy as np

from fpdframe.core.arrays import Array, Positions

#: So many entries take about twice as long as handing them to another thread.
_ENTRIES_A_THREAD = 60_000
#: A pass waits for memory, which a few threads keep busy.
_MOST_THREADS = min(os.cpu_count() or 1, 8)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def blocks_of(rows: int, entries: int) -> list[slice]:
    """The rows of a table in even blocks, one for each thread that its entries pay for."""
    threads = max(min(entries // _ENTRIES_A_THREAD, _MOST_THREADS, rows), 1)
    return [slice(*ends) for ends in pairwise(rows * i // threads for i in range(threads + 1))]


def in_threads(job: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """The result for each item. The caller does the first, so a single one needs no thread."""
    others = [_pool(os.getpid()).submit(job, item) for item in items[1:]]
    return [job(items[0]), *(each.result() for each in others)]


def product_with_rows(matrix: Any, rows: Positions) -> Callable[[Array], Array]:
    """``matrix[rows] @ vector`` for many vectors. A dense matrix has the threads of BLAS."""
    entries = 0 if isinstance(matrix, np.ndarray) else matrix.nnz * len(rows) // matrix.shape[0]
    parts = in_threads(lambda block: matrix[rows[block]], blocks_of(len(rows), entries))
    if len(parts) == 1:
        return partial(matmul, parts[0])
    return lambda vector: np.concatenate(in_threads(lambda part: part @ vector, parts))


@lru_cache(1)
def _pool(_process: int) -> ThreadPoolExecutor:
    """Kept, as starting a thread costs a whole pass. A forked process has lost its parent's."""
    return ThreadPoolExecutor(_MOST_THREADS)
