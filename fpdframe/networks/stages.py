"""Splitting a network into one conditional expectation a decision, from its arcs alone.

The last decision ``D`` affects some of the utilities. Given all that ``D`` knows, their expectation
depends on only some observations ``R`` and needs only some tables; d-separation finds both. Its
maximum over ``D`` is a new utility over ``R``, which replaces them, and the rest is a network with
one decision fewer. Earlier decisions are known, so they enter with no probability, and situations
off the optimal path come out right. A final stage, with no decision, sums what is left.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fpdframe.core.errors import InputError
from fpdframe.networks.factors import Factor, Scope, factor_of
from fpdframe.networks.nodes import Decision, Nodes, Utility
from fpdframe.networks.ordering import MAX_TABLE_CELLS, check_cells, elimination_order

#: The moment before the first decision. Decisions are taken at moments 0, 1, …
_START = -1


class Stage(NamedTuple):
    """One conditional expectation."""

    decision: Decision | None
    observed: Scope
    probabilities: list[Factor]
    #: Utility nodes, and later decisions, whose names stand for their maxima.
    utilities: list[str]
    steps: list[Scope]


def plan(nodes: Nodes, evidence: Mapping[str, int]) -> tuple[list[Stage], dict[str, Factor]]:
    """The stages, last decision first, and the utility nodes' factors. Sizes are checked here."""
    planner = _Planner(nodes, evidence)
    moments = range(len(planner.decisions) - 1, _START, -1)
    stages = [planner.decide(at) for at in moments if planner.decisions[at].name not in evidence]
    return [*stages, planner.finish()], planner.utilities


def sizes_of(nodes: Nodes) -> dict[str, int]:
    """The number of states of each variable."""
    return {name: len(node.states) for name, node in nodes.items() if not isinstance(node, Utility)}


def constants(sizes: Mapping[str, int]) -> dict[str, int]:
    """The variables with a single state, fixed at it."""
    return {name: 0 for name, size in sizes.items() if size == 1}


class _Planner:
    def __init__(self, nodes: Nodes, evidence: Mapping[str, int]) -> None:
        self.sizes = sizes_of(nodes)
        self.evidence = evidence
        self.place = {name: place for place, name in enumerate(nodes)}
        self.decisions: list[Decision] = []
        self.tables: dict[str, Factor] = {}
        self.utilities: dict[str, Factor] = {}
        self.children: dict[str, list[str]] = {name: [] for name in self.sizes}
        #: When each variable becomes known; absent if never.
        self.known = dict.fromkeys(evidence, _START)
        #: When the last decision that affects each variable is taken.
        self.affected = dict.fromkeys(self.sizes, _START)
        #: The scopes of the utilities that no stage has taken yet, and two indexes of them.
        self.open: dict[str, Scope] = {}
        self.by_moment: dict[int, list[str]] = defaultdict(list)
        self.by_first_variable: dict[Scope, list[str]] = defaultdict(list)
        self.stored = 0

        fixed = constants(self.sizes) | dict(evidence)
        for name, node in nodes.items():
            if isinstance(node, Decision):
                self._add_decision(node)
            elif isinstance(node, Utility):
                self.utilities[name] = factor_of(node, fixed)
                self._add_utility(name, self.utilities[name].scope)
            elif self.sizes[name] > 1:
                self._add_chance(name, factor_of(node, fixed))

        #: When each variable or one of its descendants first becomes known.
        self.telling = dict(self.known)
        for name, table in reversed(self.tables.items()):
            if (moment := self.telling.get(name)) is not None:
                for parent in table.scope:
                    if self.telling.get(parent, math.inf) > moment:
                        self.telling[parent] = moment

    def decide(self, moment: int) -> Stage:
        """The stage of a decision, once all later ones have theirs."""
        decision = self.decisions[moment]
        scopes = self._take(self.by_moment[moment])
        tables, hidden, seen = self._requisite(scopes.values(), moment)
        seen.discard(decision.name)
        observed = tuple(sorted(seen, key=self.place.__getitem__))
        cells = math.prod([self.sizes[name] for name in (*observed, decision.name)])
        self.stored += cells
        if self.stored > MAX_TABLE_CELLS:
            job = f"Deciding {decision.name!r} on {len(observed)} observations"
            check_cells(job, cells)
            check_cells(f"{job}, with the decisions after it,", self.stored)
        # Utilities that the situation settles, such as a cost already paid, are counted too.
        for first in [(), *zip(observed)]:
            waiting = self.by_first_variable.get(first, [])
            waiting[:] = [name for name in waiting if name in self.open]
            scopes |= self._take([name for name in waiting if seen.issuperset(self.open[name])])
        self._add_utility(decision.name, observed)
        return self._stage(decision, observed, tables, scopes, hidden)

    def finish(self) -> Stage:
        """The stage that gives the expected utility, and shows whether the evidence can occur."""
        scopes = self._take(list(self.open))
        likelihoods = {name: self.tables[name] for name in self.evidence if name in self.tables}
        roots = [*scopes.values(), *(table.scope for table in likelihoods.values())]
        tables, hidden, _ = self._requisite(roots, _START)
        return self._stage(None, (), tables | likelihoods, scopes, hidden)

    def _stage(
        self,
        decision: Decision | None,
        observed: Scope,
        tables: Mapping[str, Factor],
        scopes: Mapping[str, Scope],
        hidden: list[str],
    ) -> Stage:
        every_scope = [*scopes.values(), *[table.scope for table in tables.values()]]
        steps = elimination_order(hidden, every_scope, self.sizes)
        return Stage(decision, observed, list(tables.values()), list(scopes), steps)

    def _requisite(
        self, scopes: Iterable[Scope], moment: int
    ) -> tuple[dict[str, Factor], list[str], set[str]]:
        """The tables, unknown variables and known ones that bear on these scopes at a moment."""
        tables: dict[str, Factor] = {}
        hidden: dict[str, None] = {}
        seen: set[str] = set()
        pending = [name for scope in scopes for name in scope]
        while pending:
            name = pending.pop()
            if name in hidden:
                continue
            if self.known.get(name, math.inf) <= moment:
                seen.add(name)
                continue
            hidden[name] = None
            for owner in (name, *self.children[name]):
                matters = owner == name or self.telling.get(owner, math.inf) <= moment
                if matters and owner not in tables:
                    tables[owner] = self.tables[owner]
                    pending += tables[owner].scope
        return tables, list(hidden), seen

    def _take(self, utilities: list[str]) -> dict[str, Scope]:
        return {name: self.open.pop(name) for name in utilities if name in self.open}

    def _last_effect(self, scope: Scope) -> int:
        return max(map(self.affected.__getitem__, scope), default=_START)

    def _add_decision(self, node: Decision) -> None:
        moment = self.affected[node.name] = len(self.decisions)
        self.decisions.append(node)
        for name in (*node.parents, node.name):
            self.known.setdefault(name, moment)

    def _add_utility(self, name: str, scope: Scope) -> None:
        self.open[name] = scope
        self.by_moment[self._last_effect(scope)].append(name)
        self.by_first_variable[scope[:1]].append(name)

    def _add_chance(self, name: str, table: Factor) -> None:
        self.tables[name] = table
        moment = self.affected[name] = self._last_effect(table.scope)
        if moment != _START and name in self.evidence:
            cause = self.decisions[moment].name
            raise InputError(
                f"The evidence on {name!r} is a consequence of the decision {cause!r}, so it "
                f"cannot be known beforehand. Give the option taken at {cause!r} as evidence too."
            )
        for parent in table.scope:
            if parent != name:
                self.children[parent].append(name)
