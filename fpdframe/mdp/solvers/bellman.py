"""The Bellman backup ``(Tv)(s) = max_a r(s,a) + γ E[v](s,a)``, and how much it rounds."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions, over_actions
from fpdframe.core.environment import Environment
from fpdframe.core.errors import ConvergenceError

#: The methods that can be asked for by name.
Method: TypeAlias = Literal["value-iteration", "policy-iteration"]

#: What one backup may lose to rounding, relative to the size of its terms.
BACKUP_ERROR = 6 * float(np.finfo(float).eps)
#: Value iteration, when it is asked for by name, gives up after so many backups.
MOST_BACKUPS = 1_000_000
#: The table of so many pairs of state and action fits in a processor's cache.
_BLOCK_ROWS = 2**16


class Bellman:
    """Backups for ``(S, A)`` rewards that are ``−inf`` where an action may not be taken."""

    def __init__(self, environment: Environment, rewards: Array, discount: float) -> None:
        self.environment, self.rewards, self.discount = environment, rewards, discount

    def q(self, values: Array) -> Array:
        """The ``(S, A)`` value of each action, if these values follow it."""
        if not (values[0] or values.any()):
            return self.rewards.copy()
        table = self.environment.expect(self.discount * values)
        table += self.rewards
        return table

    def backup(self, values: Array) -> Array:
        """``Tv``. A large sparse model goes in blocks that stay in the cache, on all cores."""
        if not self._blocks:
            return over_actions(np.maximum, self.q(values))
        scaled = self.discount * values

        def best(rows: Any, rewards: Array) -> Array:
            return over_actions(np.maximum, (rows @ scaled).reshape(rewards.shape) + rewards)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.concatenate(list(pool.map(best, *zip(*self._blocks, strict=True))))

    def greedy(self, values: Array) -> tuple[Array, Positions]:
        """``Tv``, and actions that attain it."""
        return best_of(self.q(values))

    def chosen(self, table: Array, policy: Positions) -> Array:
        """Each state's entry of an ``(S, A)`` table under a policy."""
        return table.take(np.arange(0, table.size, table.shape[1]) + policy)

    @cached_property
    def _blocks(self) -> list[tuple[Any, Array]]:
        """Rows and rewards. The rows share the model's arrays, which slicing would copy."""
        matrix, (states, actions) = self.environment.explicit_matrix(), self.rewards.shape
        if self.rewards.size <= 2 * _BLOCK_ROWS or not sparse.issparse(matrix):
            return []
        blocks, height = [], max(1, _BLOCK_ROWS // actions)
        for first in range(0, states, height):
            starts = matrix.indptr[first * actions : (first + height) * actions + 1]
            rows, cells = sparse.csr_array((len(starts) - 1, states)), slice(starts[0], starts[-1])
            rows.data, rows.indices = matrix.data[cells], matrix.indices[cells]
            rows.indptr = starts - starts[0]
            blocks.append((rows, self.rewards[first : first + height]))
        return blocks


def best_of(table: Array) -> tuple[Array, Positions]:
    """The highest entry of each row, and its first position."""
    rows, columns = table.shape
    if rows < 2_000 or columns > 8:
        policy = table.argmax(axis=1)
        return table.take(np.arange(0, table.size, columns) + policy), policy
    best = over_actions(np.maximum, table)
    searching = table[:, 0] < best
    position = searching.astype(np.uint8)
    for column in range(1, columns - 1):
        searching &= table[:, column] < best
        position += searching
    return best, position.astype(np.intp)


def size(values: Array) -> float:
    """The largest magnitude."""
    return float(max(values.max(), -values.min()))


def offset_of(values: Array) -> tuple[float, float]:
    """The least shift that brings 0 within the range of some values, and their size after it.

    Values that are already around 0 are left alone, so the tiny ones keep their digits.
    """
    low, high = float(values.min()), float(values.max())
    offset = min(max(low, 0.0), high)
    return offset, max(high - offset, offset - low)


def check_reached(bound: float, tolerance: float) -> None:
    """Refuse an answer whose error may be past the tolerance."""
    if not np.isfinite(bound):
        raise ConvergenceError("The values overflow floating point. Scale the rewards down.")
    if bound > tolerance:
        raise ConvergenceError(
            f"Rounding limits the accuracy of these values to {bound:.2g}, and the tolerance is "
            f"{tolerance:g}. Ask for a tolerance of {2 * bound:.1g} or more."
        )


def out_of_backups() -> ConvergenceError:
    """The error for an iteration that is too slow to wait for."""
    return ConvergenceError(
        f"The values did not settle within {MOST_BACKUPS:,} backups. "
        "Leave the method unset, or ask for a larger tolerance."
    )
