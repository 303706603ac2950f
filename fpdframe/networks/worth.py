"""The value of information and of control: how much a changed network gains over the original."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import attrs

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError, LimitError, located, unknown
from fpdframe.networks.elimination_tree import EliminationTree
from fpdframe.networks.factors import ROUNDING
from fpdframe.networks.nodes import Chance, Decision, Nodes, Utility, altered, variable
from fpdframe.networks.solver import Evidence, positions, solve
from fpdframe.networks.structure import (
    arrange,
    consequences,
    decisions_of,
    first_knowable,
    first_known,
)
from fpdframe.networks.tables import check_empty_rows


@attrs.frozen(slots=False)
class Appraiser:
    """Compares changed networks with one original, which it solves once."""

    nodes: Nodes
    empty_rows: dict[str, Mask]
    evidence: Evidence
    #: Whether to keep the original's steps of elimination, which repays many questions.
    reuses_steps: bool

    @cached_property
    def baseline(self) -> float:
        """The original's expected utility."""
        return solve(self.nodes, self.evidence).expected_utility

    def information(self, name: str, decision: str) -> float:
        """The gain from an arc from a chance node to a decision."""
        self._chance(name)
        observer, turn = self.decision(decision), self._known[decision]
        if self._knowable[name] > turn:
            first = self.first_observer(name)
            raise InputError(
                f"{name!r} is a consequence of {decision!r} or of a later decision, so it cannot "
                "be observed by then. "
                + (f"The first that can observe it is {first!r}." if first else "No decision can.")
            )
        if name in self.evidence or self._known.get(name, math.inf) <= turn:
            return self._gain(self.nodes)
        if self._tree is not None:
            with suppress(LimitError):
                return self._rounded(self._tree.information(name, turn))
        informed = altered(observer, parents=(*observer.parents, name))
        return self._gain(arrange(list({**self.nodes, decision: informed}.values())))

    def control(self, name: str, observing: Iterable[str] | None = None) -> float:
        """The gain from turning a chance node into a decision, taken as early as it can be."""
        node = self._chance(name)
        setting = Decision(name, node.states, node.parents if observing is None else observing)
        if observing is not None:
            self._check_observations(setting)
        if name in self._later_evidence:
            raise InputError(
                f"It is too late to control {name!r}: the evidence on "
                f"{self._later_evidence[name]!r} is about it or about what follows from it."
            )
        with located(f"With {name!r} under control"):
            if self.empty_rows:
                check_empty_rows(self._controlled(setting), self.empty_rows)
            if observing is None and self._tree is not None:
                with suppress(LimitError):
                    return self._rounded(self._tree.control(name, self._knowable[name]))
            return self._gain(self._controlled(setting))

    def first_observer(self, name: str) -> str | None:
        """The first decision that is taken after all those that affect a variable."""
        turn = self._knowable[name]
        return self._order[turn] if turn < len(self._order) else None

    def decision(self, name: str) -> Decision:
        """The decision of this name."""
        node = self.nodes.get(name)
        if not isinstance(node, Decision):
            raise unknown("decision", name, self._order)
        return node

    def _chance(self, name: str) -> Chance:
        node = variable(self.nodes, name)
        if not isinstance(node, Chance):
            raise InputError(f"{name!r} is a decision. Name a chance node.")
        return node

    def _check_observations(self, setting: Decision) -> None:
        after = consequences(self.nodes, [setting.name])
        for parent in setting.parents:
            if variable(self.nodes, parent).name in after:
                raise InputError(
                    f"{parent!r} is a consequence of {setting.name!r}, so it cannot be observed "
                    f"before {setting.name!r} is set."
                )

    def _controlled(self, setting: Decision) -> Nodes:
        return arrange([setting, *(n for n in self.nodes.values() if n.name != setting.name)])

    def _gain(self, changed: Nodes) -> float:
        baseline = self.baseline
        if changed is self.nodes:
            return 0.0
        return self._rounded(solve(changed, self.evidence).expected_utility - baseline)

    def _rounded(self, gain: float) -> float:
        return 0.0 if abs(gain) <= ROUNDING * self._scale else gain

    @cached_property
    def _tree(self) -> EliminationTree | None:
        if self.reuses_steps:
            with suppress(LimitError):
                return EliminationTree(self.nodes, positions(self.nodes, self.evidence))
        return None

    @cached_property
    def _order(self) -> list[str]:
        return [node.name for node in decisions_of(self.nodes)]

    @cached_property
    def _known(self) -> dict[str, int]:
        return first_known(self.nodes)

    @cached_property
    def _knowable(self) -> dict[str, int]:
        return first_knowable(self.nodes)

    @cached_property
    def _later_evidence(self) -> dict[str, str]:
        """For a node with evidence on it or on what follows by chance, the first such by name."""
        found = {name: name for name in self.evidence}
        for name, node in reversed(list(self.nodes.items())):
            if name in found and isinstance(node, Chance):
                for parent in node.parents:
                    found[parent] = min(found[name], found.get(parent, found[name]))
        return found

    @cached_property
    def _scale(self) -> float:
        tables = (node.table for node in self.nodes.values() if isinstance(node, Utility))
        return sum(float(abs(table).max()) for table in tables)
