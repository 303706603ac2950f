"""What a process can and cannot be made to do, which depends only on which moves are possible."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, Positions, over_actions
from fpdframe.core.environment import Environment
from fpdframe.core.graph import fewest_steps
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.mdp.linalg.storage import quickest_form

#: A search in Python through so many states costs less than a pass over a large model.
_SMALL_SET = 32
#: With fewer changes a state, following them in Python costs less than such a pass.
_FEW = 0.002


class EndComponents(NamedTuple):
    """Maximal end components: sets in which a process can stay for ever and go everywhere."""

    #: A number from 0 for each state. A state in no component has a number to itself.
    groups: Positions
    #: The ``(S, A)`` actions that stay within their state's component.
    inner: Mask

    @property
    def members(self) -> Mask:
        """The states that are in a component."""
        return over_actions(np.logical_or, self.inner)


class TransitionGraph:
    """The graph in which a state points to its actions, and an action to its outcomes.

    Every method takes ``usable``, an ``(S, A)`` mask in which a state may have no action at all.
    """

    def __init__(self, environment: Environment) -> None:
        self.environment = quickest_form(environment)
        self._count, self._actions = environment.shape

    def may_enter(self, states: Mask) -> Mask:
        """The ``(S, A)`` actions that can lead into a set of states."""
        chances = self.environment.checked_matrix @ states.astype(float)
        return np.asarray(chances > 0).reshape(self._count, -1)

    def approach(self, usable: Mask, targets: Mask) -> tuple[Positions, Positions]:
        """The fewest steps to a target (−1 if none), and an action that can take the first."""
        edges = fewest_steps(self._graph(usable), np.pad(targets, (0, usable.size)))
        own, after = edges[: self._count], edges[self._count :].reshape(usable.shape)
        expected = self._matrix @ np.where(own < 0, len(edges), own).astype(float)
        nearer = usable & (after == own[:, None] - 1)
        return own // 2, np.where(nearer, expected.reshape(usable.shape), np.inf).argmin(axis=1)

    def surely_reaching(self, usable: Mask, targets: Mask) -> Mask:
        """The usable actions after which a target can still be reached for certain."""
        while (risky := usable & self.may_enter(self.approach(usable, targets)[0] < 0)).any():
            usable = self.pruned(usable, risky, targets, _SMALL_SET)
        return usable

    def components(self, usable: Mask) -> EndComponents:
        """The maximal end components that the usable actions form."""
        while True:
            labels = sparse.csgraph.connected_components(self._graph(usable), True, "strong")[1]
            if not (leaving := usable & (self.leaving(own := labels[: self._count]) > 0)).any():
                return EndComponents(np.unique(own, return_inverse=True)[1], usable.copy())
            usable = self.pruned(usable, leaving, np.zeros(self._count, dtype=bool), _SMALL_SET)

    def level_sets(self, values: Array, widths: Array, usable: Mask) -> Positions:
        """The strong components of the usable moves that change a value by at most a width."""
        moves, widths = self._matrix.tocoo(), np.where(usable, widths, -np.inf)
        is_flat = np.abs(self.rises(values)) <= widths.take(moves.row)
        cells = moves.row[is_flat] // self._actions, moves.col[is_flat]
        graph = sparse.csr_array((moves.data[is_flat], cells), (self._count, self._count))
        return np.asarray(sparse.csgraph.connected_components(graph, True, "strong")[1])

    def rises(self, values: Any) -> Any:
        """How much each move changes a value of the states, in the order of the table's entries."""
        moves = np.diff(self._matrix.indptr[:: self._actions])
        return values.take(self._matrix.indices) - np.repeat(values, moves)

    def mean(self, amounts: Any) -> Array:
        """The ``(S, A)`` expectation of an amount for each move; any number for an empty row."""
        terms = np.append(self._matrix.data * amounts, 0.0)
        return np.add.reduceat(terms, self._matrix.indptr[:-1]).reshape(self._count, -1)

    def leaving(self, labels: Positions) -> Array:
        """The chance that an action leads to a state with another label."""
        return self.mean(self.rises(labels) != 0)

    def embedded(self, labels: Positions) -> "TransitionGraph":
        """The process in which an action that can lead to another label repeats until it does."""
        table = self._matrix.copy()
        leaving = np.repeat(self.leaving(labels), np.diff(table.indptr))
        np.divide(table.data * (self.rises(labels) != 0), leaving, table.data, where=leaving > 0)
        return TransitionGraph(TabularEnvironment(table, allowed=self.environment.allowed))

    def pruned(self, usable: Mask, dropped: Mask, safe: Mask, largest: int) -> Mask:
        """Drop some actions, and then those that enter a dead end.

        That is a set of states, none of them ``safe``, whose actions lead only to ``largest`` of
        them. A row of such sets comes apart one at a time, which would take a pass for each.
        """
        usable = np.ascontiguousarray(usable & ~dropped)
        while np.count_nonzero(dropped) > _FEW * self._count:
            dropped = usable & self.may_enter(~safe & ~over_actions(np.logical_or, usable))
            usable &= ~dropped
        is_usable, actions = usable.reshape(-1).data, self._actions
        weakened = set((np.flatnonzero(dropped) // actions).tolist())
        while weakened:
            starts, pairs = self._entering.indptr.data, self._entering.indices.data
            for state in (closed := self._dead_end(is_usable, weakened.pop(), safe, largest)):
                for pair in pairs[starts[state] : starts[state + 1]]:
                    if is_usable[pair] and pair // actions not in closed:
                        is_usable[pair] = False
                        weakened.add(pair // actions)
        return usable

    @cached_property
    def _matrix(self) -> Any:
        return sparse.csr_array(self.environment.checked_matrix)

    @cached_property
    def _entering(self) -> Any:
        return self._matrix.tocsc()

    def _dead_end(self, is_usable: memoryview, origin: int, safe: Mask, largest: int) -> set[int]:
        """A state and all that it leads to, if they are a dead end; otherwise none."""
        starts, targets = self._matrix.indptr.data, self._matrix.indices.data
        found: set[int] = set()
        for state in (waiting := [origin]):
            for pair in range(state * self._actions, (state + 1) * self._actions):
                if is_usable[pair]:
                    waiting.extend(new := set(targets[starts[pair] : starts[pair + 1]]) - found)
                    found |= new
            if safe[state] or len(found) > largest:
                return set()
        return {origin, *found}

    def _graph(self, usable: Mask) -> Any:
        pairs, matrix = np.flatnonzero(usable), self._matrix
        own = pairs.searchsorted(np.arange(self._count) * self._actions)
        starts = np.concatenate([own, matrix.indptr + len(pairs)], dtype=np.int32)
        targets = np.concatenate([pairs + self._count, matrix.indices], dtype=np.int32)
        nodes = self._count + usable.size
        return sparse.csr_array((np.ones(len(targets)), targets, starts), shape=(nodes, nodes))
