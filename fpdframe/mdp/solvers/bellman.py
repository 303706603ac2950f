"""The Bellman backup ``(Tv)(s) = max_a r(s,a) + γ E[v](s,a)``, and how much it rounds."""

from functools import cached_property, partial
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions, over_actions
from fpdframe.core.environment import Environment
from fpdframe.core.errors import ConvergenceError
from fpdframe.core.long_rows import has_long_rows
from fpdframe.core.threads import blocks_of, in_threads

#: The methods that can be asked for by name.
Method: TypeAlias = Literal["value-iteration", "policy-iteration"]

#: What one backup may lose to rounding, relative to the size of its terms.
BACKUP_ERROR = 6 * float(np.finfo(float).eps)
#: Loading compiled code takes half a second, which fewer states and entries would not earn back.
#: A backup that needs no actions is quick in SciPy too, so its entries must be huge in number.
_MANY_STATES, _MANY_ENTRIES, _HUGE = 5_000, 200_000, 800_000


class Bellman:
    """Backups for ``(S, A)`` rewards that are ``−inf`` where an action may not be taken."""

    def __init__(self, environment: Environment, rewards: Array, discount: float) -> None:
        self.environment, self.rewards, self.discount = environment, rewards, discount

    def q(self, values: Array) -> Array:
        """The ``(S, A)`` value of each action, if these values follow it. They may be ``−inf``."""
        if values.min() == -np.inf:
            risky = self.environment.expect((lost := values == -np.inf).astype(float)) > 0
            return np.where(risky, -np.inf, self.q(np.where(lost, 0.0, values)))
        return self.environment.expect(self.discount * values) + self.rewards

    def greedy(self, values: Array) -> tuple[Array, Positions]:
        """``Tv``, and actions that attain it. A large sparse model needs no table for that."""
        if not self._is_compiled:
            return best_of(self.q(values))
        from fpdframe.mdp.linalg.compiled import arrays_of, back_up, locked

        rows, count = self.environment.checked_matrix, len(values)
        found, ahead = (np.empty(count), np.empty(count, dtype=np.intp)), self.discount * values
        job = partial(back_up, arrays_of(rows), locked(self.rewards), ahead, *found)
        in_threads(lambda block: job(block.start, block.stop), blocks_of(count, rows.size))
        return found

    def backup(self, values: Array) -> Array:
        """``Tv``."""
        is_huge = self._is_compiled and self.environment.checked_matrix.size >= _HUGE
        return self.greedy(values)[0] if is_huge else over_actions(np.maximum, self.q(values))

    @cached_property
    def is_large(self) -> bool:
        """Whether the model is sparse, and so large that compiled loops pay."""
        rows, states = self.environment.explicit_matrix(), len(self.rewards)
        return sparse.issparse(rows) and (states >= _MANY_STATES or rows.size >= _MANY_ENTRIES)

    @cached_property
    def _is_compiled(self) -> bool:
        """Whether backups are compiled: with many entries, and no row too long to sum in order."""
        rows = self.environment.explicit_matrix()
        return self.is_large and rows.size >= _MANY_ENTRIES and not has_long_rows(rows)


def chosen(table: Array, policy: Positions) -> Array:
    """Each state's entry of an ``(S, A)`` table under a policy."""
    return table.take(np.arange(0, table.size, table.shape[1]) + policy)


def best_of(table: Array) -> tuple[Array, Positions]:
    """The highest entry of each row, and its first position."""
    policy = table.argmax(axis=1)
    return chosen(table, policy), policy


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
