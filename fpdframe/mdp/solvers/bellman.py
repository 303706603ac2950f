"""The Bellman backup ``(Tv)(s) = max_a r(s,a) + γ E[v](s,a)``, and how much it rounds."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np

from fpdframe.core.arrays import Array, Positions, over_actions, read_only
from fpdframe.core.environment import Environment
from fpdframe.core.errors import ConvergenceError
from fpdframe.mdp.linalg.direct import is_large

#: The methods that can be asked for by name.
Method: TypeAlias = Literal["value-iteration", "policy-iteration"]

#: What one backup may lose to rounding, relative to the size of its terms.
BACKUP_ERROR = 6 * float(np.finfo(float).eps)
#: Value iteration, when it is asked for by name, gives up after so many backups.
MOST_BACKUPS = 1_000_000
#: So many entries take about a millisecond, which pays for starting a thread.
_ENTRIES_A_THREAD = 500_000


class Bellman:
    """Backups for ``(S, A)`` rewards that are ``−inf`` where an action may not be taken."""

    def __init__(self, environment: Environment, rewards: Array, discount: float) -> None:
        self.environment, self.rewards, self.discount = environment, rewards, discount

    def q(self, values: Array) -> Array:
        """The ``(S, A)`` value of each action, if these values follow it. They may be ``−inf``."""
        if not (values[0] or values.any()):
            return self.rewards.copy()
        if values.min() == -np.inf:
            risky = self.environment.expect((lost := values == -np.inf).astype(float)) > 0
            return np.where(risky, -np.inf, self.q(np.where(lost, 0.0, values)))
        table = self.environment.expect(self.discount * values)
        table += self.rewards
        return table

    def greedy(self, values: Array) -> tuple[Array, Positions]:
        """``Tv``, and actions that attain it. A huge sparse model needs no table for that."""
        if not self._is_huge:
            return best_of(self.q(values))
        from fpdframe.mdp.linalg.compiled import back_up

        model = self.compiled_model
        best, policy = np.empty(len(values)), np.empty(len(values), dtype=np.intp)
        threads = min(len(model[1]) // _ENTRIES_A_THREAD, os.cpu_count() or 1)
        first, *others = pairwise(len(values) * part // threads for part in range(threads + 1))
        given = model, self.locked_rewards, self.discount * values
        with ThreadPoolExecutor(threads) as pool:
            waiting = [pool.submit(back_up, *given, states, best, policy) for states in others]
            back_up(*given, first, best, policy)
        for each in waiting:
            each.result()
        return best, policy

    def backup(self, values: Array) -> Array:
        """``Tv``."""
        if not self._is_huge:
            return over_actions(np.maximum, self.q(values))
        return self.greedy(values)[0]

    def chosen(self, table: Array, policy: Positions) -> Array:
        """Each state's entry of an ``(S, A)`` table under a policy."""
        return table.take(np.arange(0, table.size, table.shape[1]) + policy)

    @cached_property
    def is_large(self) -> bool:
        """Whether the model is sparse, and large enough to be taken by components."""
        return is_large(self.environment.explicit_matrix())

    @cached_property
    def _is_huge(self) -> bool:
        """Whether a backup is long enough to share; a shorter one does not repay loading Numba."""
        return self.is_large and self.environment.checked_matrix.size >= 2 * _ENTRIES_A_THREAD

    @cached_property
    def compiled_model(self) -> Any:
        """Sparse transitions as compiled loops take them."""
        from fpdframe.mdp.linalg.compiled import arrays_of

        return arrays_of(self.environment.checked_matrix)

    @cached_property
    def locked_rewards(self) -> Array:
        """The rewards in the one layout that is compiled for."""
        return read_only(np.ascontiguousarray(self.rewards, dtype=np.float64).view())


def best_of(table: Array) -> tuple[Array, Positions]:
    """The highest entry of each row, and its first position."""
    policy = table.argmax(axis=1)
    return table.take(np.arange(0, table.size, table.shape[1]) + policy), policy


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
