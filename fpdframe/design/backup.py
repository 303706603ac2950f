"""The one step that the value of a long horizon repeats: ``max_a (r + E[V])``."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, over_actions
from fpdframe.core.environment import Environment

_BLOCK_ROWS = 2**16
_MOST_THREADS = 8


class Backup:
    """Computes ``max_a (rewards + E[values])`` for each state.

    A large sparse model is bound by memory, so it goes in blocks of states whose table stays in
    the cache, and on several threads. The result is the same to the last bit.
    """

    def __init__(self, environment: Environment, rewards: Array) -> None:
        self._environment, self._rewards = environment, rewards
        self._blocks: list[tuple[slice, Any]] = []
        is_table = type(environment).expect is Environment.expect
        if is_table and rewards.size > 2 * _BLOCK_ROWS and sparse.issparse(environment.matrix):
            height = max(1, _BLOCK_ROWS // rewards.shape[1])
            spans = (slice(first, first + height) for first in range(0, len(rewards), height))
            self._blocks = [(states, _rows_of(environment, states)) for states in spans]

    def __call__(self, values: Array) -> Array:
        if not self._blocks:
            return self._best(self._environment.expect(values), slice(None))
        result = np.empty(len(values))

        def work(first: int) -> None:
            for states, rows in self._blocks[first::threads]:
                result[states] = self._best(rows @ values, states)

        threads = min(os.cpu_count() or 1, len(self._blocks), _MOST_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, range(threads)))
        return result

    def _best(self, expected: Array, states: slice) -> Array:
        rewards = self._rewards[states]
        return over_actions(np.maximum, expected.reshape(rewards.shape) + rewards)


def _rows_of(environment: Environment, states: slice) -> Any:
    """The rows of some states, sharing the model's arrays. SciPy's slicing would copy them."""
    matrix: Any = environment.matrix
    actions = environment.shape[1]
    starts = matrix.indptr[states.start * actions : states.stop * actions + 1]
    block = sparse.csr_array((len(starts) - 1, matrix.shape[1]))
    cells = slice(starts[0], starts[-1])
    block.data, block.indices, block.indptr = (
        matrix.data[cells],
        matrix.indices[cells],
        starts - starts[0],
    )
    return block
