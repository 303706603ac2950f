"""What a process can and cannot be made to do, which depends only on which moves are possible."""

import itertools
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Mask, Positions, over_actions
from fpdframe.core.environment import Environment
from fpdframe.core.graph import fewest_steps
from fpdframe.mdp.linalg.storage import quickest_form

#: A search in Python through so many states costs less than a pass over a large model.
_SMALL_SET = 32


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
        return np.asarray(self.environment.checked_matrix @ states.astype(float) > 0).reshape(
            self._count, -1
        )

    def approach(self, usable: Mask, targets: Mask) -> tuple[Positions, Positions]:
        """The fewest steps to a target (−1 if none), and an action that can take the first."""
        edges = fewest_steps(self._graph(usable), np.pad(targets, (0, usable.size)))
        own, after = edges[: self._count], edges[self._count :].reshape(usable.shape)
        expected = self._matrix @ np.where(own < 0, len(edges), own).astype(float)
        nearer = usable & (after == own[:, None] - 1)
        return own // 2, np.where(nearer, expected.reshape(usable.shape), np.inf).argmin(axis=1)

    def without_dead_ends(self, usable: Mask, safe: Mask, groups: Positions | None = None) -> Mask:
        """The usable actions that never lead to a dead end.

        A dead end is a state, or a group of states, that is not ``safe`` and has no such action.
        """
        groups = np.arange(self._count) if groups is None else groups
        usable, dead = usable.copy(), np.zeros(self._count, dtype=bool)
        for waves in itertools.count():
            options = np.bincount(groups, usable.sum(axis=1) + safe).astype(np.intp)
            newly = np.flatnonzero((options[groups] == 0) & ~dead)
            dead[newly] = True
            if not len(newly) or (waves > 2 and len(newly) * 100 < self._count):
                break
            usable &= ~self.may_enter(dead)
        if len(newly) and usable.any():
            self._propagate(usable, options, groups, newly.tolist())
        return usable

    def components(self, usable: Mask) -> EndComponents:
        """The maximal end components that the usable actions form."""
        from scipy.sparse.csgraph import connected_components

        # Staying put joins nothing to anything. Without it a long chain unravels in one pass.
        pauses = usable & ~self._leaving(np.arange(self._count))
        inner, nowhere = usable & ~pauses, np.zeros(self._count, dtype=bool)
        for rounds in itertools.count():
            inner = self.without_dead_ends(inner, nowhere)
            labels = connected_components(self._graph(inner), connection="strong")[1][: self._count]
            if labels.min() == labels.max() or not (leaving := inner & self._leaving(labels)).any():
                break
            inner &= ~leaving
            if rounds > 2:
                self._drop_entries_to_small_sets(
                    inner, np.flatnonzero(leaving.any(axis=1)).tolist()
                )
        return EndComponents(np.unique(labels, return_inverse=True)[1], inner | pauses)

    @cached_property
    def _matrix(self) -> Any:
        return sparse.csr_array(self.environment.checked_matrix)

    @cached_property
    def _entering(self) -> Any:
        return self._matrix.tocsc()

    def _propagate(
        self, usable: Mask, options: Positions, groups: Positions, dead: list[int]
    ) -> None:
        """Follow dead ends backwards one at a time, which touches each move at most once."""
        order = np.argsort(groups, kind="stable")
        bounds = groups[order].searchsorted(np.arange(len(options) + 1))
        members, firsts, group_of, left = order.data, bounds.data, groups.data, options.data
        starts, pairs = self._entering.indptr.data, self._entering.indices.data
        is_usable, actions = usable.reshape(-1).data, self._actions
        for state in dead:
            for pair in pairs[starts[state] : starts[state + 1]]:
                if is_usable[pair]:
                    is_usable[pair] = False
                    group = group_of[pair // actions]
                    left[group] -= 1
                    if not left[group]:
                        dead.extend(members[firsts[group] : firsts[group + 1]])

    def _drop_entries_to_small_sets(self, usable: Mask, weakened: list[int]) -> None:
        """Drop the actions that enter a small closed set, from which there is no way back.

        A row of small loops comes apart one loop at a time, which would take a pass for each.
        """
        is_usable, actions = usable.reshape(-1).data, self._actions
        starts, pairs = self._entering.indptr.data, self._entering.indices.data
        for origin in weakened:
            closed = self._small_closed_set(is_usable, origin)
            for state in closed:
                for pair in pairs[starts[state] : starts[state + 1]]:
                    if is_usable[pair] and pair // actions not in closed:
                        is_usable[pair] = False
                        weakened.append(pair // actions)

    def _small_closed_set(self, is_usable: memoryview, origin: int) -> set[int]:
        """The states that can be reached from one, if they are few; otherwise none."""
        starts, targets = self._matrix.indptr.data, self._matrix.indices.data
        found, waiting = {origin}, [origin]
        for state in waiting:
            for pair in range(state * self._actions, (state + 1) * self._actions):
                if is_usable[pair]:
                    waiting.extend(set(targets[starts[pair] : starts[pair + 1]]) - found)
                    found.update(waiting)
            if len(found) > _SMALL_SET:
                return set()
        return found

    def _leaving(self, labels: Positions) -> Mask:
        """The actions that can lead to a state with another label."""
        matrix, labels = self._matrix, labels.astype(np.int32)
        own = np.repeat(labels, np.diff(matrix.indptr[:: self._actions]))
        differs = np.append(own != labels.take(matrix.indices), False)
        return np.logical_or.reduceat(differs, matrix.indptr[:-1]).reshape(self._count, -1)

    def _graph(self, usable: Mask) -> Any:
        pairs, matrix = np.flatnonzero(usable), self._matrix
        own = pairs.searchsorted(np.arange(self._count) * self._actions)
        starts = np.concatenate([own, matrix.indptr + len(pairs)], dtype=np.int32)
        targets = np.concatenate([pairs + self._count, matrix.indices], dtype=np.int32)
        nodes = self._count + usable.size
        return sparse.csr_array((np.ones(len(targets)), targets, starts), shape=(nodes, nodes))
