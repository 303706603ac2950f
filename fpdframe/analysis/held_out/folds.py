"""Splitting a log into blocks that are nearly independent, and those into folds."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.analysis.held_out.quantities import Quantity
from fpdframe.core.arrays import Array, Positions
from fpdframe.core.environment import Environment
from fpdframe.core.frequencies import frequencies
from fpdframe.core.log import Log

#: Each strategy is designed on four fifths of the log. More folds cost time and change little.
FOLDS = 5
#: Stretches of time. Fewer would make the variance itself too unsure, and more would be too short
#: to be independent.
_STRETCHES = 20
#: Episodes are dealt into at most so many blocks, if there are at least two for each fold.
_MOST_BLOCKS = 100
#: A log with fewer transitions would leave under three in a stretch.
SHORTEST = 3 * _STRETCHES


class Cells(NamedTuple):
    """The distinct transitions of each block of a fold."""

    block: Positions
    state: Positions
    action: Positions
    next_state: Positions
    times: Array
    #: Their positions among those of all folds.
    place: Positions


class Split:
    """A log's blocks: its episodes at random, or else stretches of time. Block ``b`` is in fold
    ``b mod FOLDS``.

    Attributes:
        blocks: How many there are.
        block: The block of each transition.
        cells: The cells of each fold.
        alone: The rules that judges on this split have found for single wishes, by position.
    """

    def __init__(self, log: Log, random: np.random.Generator) -> None:
        self.log, lengths = log, np.diff(log.firsts, append=len(log))
        self.alone: dict[int, Array] = {}
        if len(lengths) >= 2 * FOLDS and lengths.max() <= len(log) / FOLDS:
            numbers = _dealt(log, random)
            self.blocks = int(numbers.max()) + 1
        else:
            self.blocks, numbers = _STRETCHES, np.arange(_STRETCHES)
            lengths = np.diff(np.linspace(0, len(log), _STRETCHES + 1).astype(np.intp))
        self.block = np.repeat(numbers.astype(np.int8), lengths)
        self._fold = np.repeat((numbers % FOLDS).astype(np.int8), lengths)

        self._shape = self.blocks, *log.counts.shape, len(log.states)
        self._keys = np.ravel_multi_index(
            (self.block, log.state, log.action, log.next_state), self._shape
        )
        if (size := np.prod(self._shape, dtype=np.int64)) <= 4 * len(log):
            tally = np.bincount(self._keys, minlength=size)
            self._seen = np.flatnonzero(tally)
            counts = tally[self._seen]
        else:
            self._seen, counts = np.unique(self._keys, return_counts=True)
        block, state, action, after = np.unravel_index(self._seen, self._shape)
        folds = (
            np.flatnonzero((block % FOLDS == fold) & ~log.is_final[state]) for fold in range(FOLDS)
        )
        self.cells = [
            Cells(block[i], state[i], action[i], after[i], counts[i].astype(float), i)
            for i in folds
        ]

    def folds(self) -> Positions:
        """The fold of each transition."""
        return self._fold.astype(np.intp)

    def without(self, fold: int) -> Log:
        """The other folds."""
        return self.log.part(self._fold != fold)

    def amounts(self, quantities: Sequence[Quantity], model: Environment) -> list[Array]:
        """For each fold, what its cells came to: ``(quantities, cells)``."""
        by_quantity = [self._amounts(quantity, model) for quantity in quantities]
        return [np.array(fold) for fold in zip(*by_quantity, strict=True)]

    def _amounts(self, quantity: Quantity, model: Environment) -> list[Array]:
        measure, table, found = quantity.measure, quantity.acting, []
        if measure is not None and measure.column is not None:
            values = self.log.column(measure.column)
            values = np.where(np.isnan(values), table[self.log.state, self.log.action], values)
            sums = np.bincount(self._cell_of, values).astype(float)
            return [sums[cells.place] for cells in self.cells]
        for _, state, action, after, count, _ in self.cells:
            if measure is not None and measure.on_model is not None:
                places = state * model.shape[1] + action, after
                seen = sparse.csr_array((count, places), (table.size, len(table)))
                table = np.asarray(measure.on_model(frequencies(seen, model.observed_model())))
            found.append(count * (table[state, action] + quantity.arriving[after]))
        return found

    @cached_property
    def _cell_of(self) -> Positions:
        return self._seen.searchsorted(self._keys)


def _dealt(log: Log, random: np.random.Generator) -> Positions:
    """A block for each episode. Each way of ending is spread evenly over the folds."""
    last = log.last_states
    shuffled = random.permutation(len(last))
    order = shuffled[np.argsort(np.where(log.is_final[last], last, -1)[shuffled], kind="stable")]
    numbers = np.empty(len(last), dtype=np.intp)
    for fold in range(FOLDS):
        members = order[fold::FOLDS]
        numbers[members] = (fold + FOLDS * random.permutation(len(members))) % _MOST_BLOCKS
    return numbers
