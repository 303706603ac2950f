"""Valuing many small changes to one network, by redoing only the steps that each one touches.

Variables are eliminated from the last known to the first: a chance node by its expectation, a
decision by its maximum. Every step keeps the factors that it took and those that it gave. To
observe or control a variable makes it known earlier, which postpones its step, so only the steps
from there to the root of the tree are redone. Two things keep that path short:

- Variables that become known together are taken in an order that makes the tree shallow.
- The steps before a change are monotone and pass on an added constant. So once the new utilities
  differ from the original's by a constant, to rounding, that constant is the gain.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from fpdframe.core.errors import LimitError
from fpdframe.networks.elimination import eliminate
from fpdframe.networks.factors import ROUNDING, Factor, add, factor_of
from fpdframe.networks.nodes import Chance, Decision, Nodes
from fpdframe.networks.ordering import CELLS_PER_PLACEMENT, MAX_TABLE_CELLS, shallow_order
from fpdframe.networks.stages import constants, sizes_of
from fpdframe.networks.structure import first_known

#: A variable's moment is the number of a decision, and one of these phases of its turn.
_SEEN_BY_CONTROL, _CONTROLLED, _SEEN, _DECIDED = range(4)
_Moment = tuple[float, int]

_ZERO = Factor((), np.zeros(()))


class EliminationTree:
    """The steps that solve a network with possible evidence, kept for reuse.

    Raises:
        LimitError: Here or in a method, where solving each changed network would be cheaper.
    """

    def __init__(self, nodes: Nodes, evidence: Mapping[str, int]) -> None:
        self._sizes = sizes_of(nodes)
        # A step with more cells takes longer than planning a solve of the whole network.
        self._most_cells = min(len(nodes) * CELLS_PER_PLACEMENT, MAX_TABLE_CELLS)
        fixed, known = constants(self._sizes) | dict(evidence), first_known(nodes)
        self._moments: dict[str, _Moment] = {
            name: (known.get(name, math.inf), _DECIDED if isinstance(node, Decision) else _SEEN)
            for name, node in nodes.items()
            if name in self._sizes and name not in fixed
        }
        self._tables = {
            name: factor_of(node, fixed)
            for name, node in nodes.items()
            if not isinstance(node, Decision) and self._sizes.get(name) != 1
        }
        self._parents = {x: node.parents for x, node in nodes.items() if isinstance(node, Chance)}
        #: Each variable's place in the original's order of elimination.
        self._places: dict[str, int] = {}
        self._inputs: dict[str, list[Factor]] = defaultdict(list)
        self._outputs: dict[str, list[Factor]] = {}
        self._build()

    def information(self, name: str, turn: int) -> float:
        """The gain from observing a chance node before the decision of this number."""
        return self._gain({name: (turn, _SEEN)}, [])

    def control(self, name: str, turn: int) -> float:
        """The gain from setting a chance node, given its parents, before that decision."""
        moments = dict.fromkeys(self._parents[name], (turn, _SEEN_BY_CONTROL))
        dropped = [self._tables[name]] if name in self._tables else []
        return self._gain({**moments, name: (turn, _CONTROLLED)}, dropped)

    def _build(self) -> None:
        groups: dict[_Moment, list[str]] = defaultdict(list)
        for name, moment in self._moments.items():
            groups[moment].append(name)
        waiting: dict[_Moment, list[Factor]] = defaultdict(list)

        def file(factors: list[Factor], now: _Moment | None) -> None:
            for factor in (each for each in factors if each.scope):
                moment = max(map(self._moments.__getitem__, factor.scope))
                if moment == now:
                    first = min(factor.scope, key=lambda name: self._places.get(name, math.inf))
                    self._inputs[first].append(factor)
                else:
                    waiting[moment].append(factor)

        file(list(self._tables.values()), None)
        stored = 0
        for moment in sorted(groups, reverse=True):
            order = shallow_order(groups[moment], [x.scope for x in waiting[moment]], self._sizes)
            _afford(order.largest, self._most_cells)
            names = [name for (name,) in order.steps]
            self._places.update(zip(names, itertools.count(len(self._places))))
            file(waiting.pop(moment), moment)
            for name in names:
                self._outputs[name] = self._step(name, moment, self._inputs[name])
                file(self._outputs[name], moment)
                stored += sum(factor.table.size for factor in self._outputs[name])
                _afford(stored, MAX_TABLE_CELLS)

    def _gain(self, moments: Mapping[str, _Moment], stale: list[Factor]) -> float:
        """The gain if variables are known by these moments, and some tables no longer hold.

        ``stale`` goes on to hold the original's factors that the change has made wrong, and
        ``fresh`` those that replace them.
        """
        earlier = {x: at for x, at in moments.items() if at < self._moments.get(x, at)}
        # The steps of these variables are visited twice: to collect their inputs, and to redo them.
        due = {(at, x) for x in earlier for at in (self._moments[x], earlier[x])}
        fresh: list[Factor] = []
        while due or (gain := self._constant_difference(fresh, stale)) is None:
            touched = {x for factor in (*fresh, *stale) for x in factor.scope if x not in earlier}
            steps = due.union((self._moments[x], x) for x in touched)
            moment, name = max(steps, key=lambda step: (step[0], -self._places[step[1]]))
            due.discard((moment, name))
            if moment == self._moments[name]:
                wrong = set(map(id, stale))
                fresh += [each for each in self._inputs[name] if id(each) not in wrong]
                stale = [each for each in stale if name not in each.scope] + self._outputs[name]
            if moment == earlier.get(name, moment):
                made = self._step(name, moment, [each for each in fresh if name in each.scope])
                fresh = [each for each in fresh if name not in each.scope] + made
        return gain

    def _step(self, name: str, moment: _Moment, factors: list[Factor]) -> list[Factor]:
        """Eliminate a variable. Probabilities are the factors with heads."""
        self._check(factors)
        weights, gains = [x for x in factors if x.heads], [x for x in factors if not x.heads]
        if moment[1] in (_SEEN, _SEEN_BY_CONTROL):
            weights, gains = eliminate(weights, gains, [(name,)])
            return weights + gains
        # What is left of the probabilities is about the past, which no option changes.
        past = [weight.at(name, 0) for weight in weights]
        return [*past, add(gains).maximum(name)] if gains else past

    def _constant_difference(self, fresh: list[Factor], stale: list[Factor]) -> float | None:
        """By how much the fresh utilities exceed the stale, if that is the same in every case."""
        sides = [[_ZERO, *(x for x in factors if not x.heads)] for factors in (fresh, stale)]
        self._check(sides[0] + sides[1])
        new, old = map(add, sides)
        difference = add([new, Factor(old.scope, -old.table)])
        slack = ROUNDING * abs(old.along(difference.scope))
        low, high = np.max(difference.table - slack), np.min(difference.table + slack)
        return float(low + high) / 2 if low <= high else None

    def _check(self, factors: list[Factor]) -> None:
        scope = {name for factor in factors for name in factor.scope}
        _afford(math.prod(map(self._sizes.__getitem__, scope)), self._most_cells)


def _afford(cells: int, most: int) -> None:
    if cells > most:
        raise LimitError(f"Reusing the steps of elimination needs more than {most:,} cells.")
