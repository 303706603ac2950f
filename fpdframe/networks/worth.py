"""The value of information and of control: how much a changed network gains over the original."""

from collections.abc import Iterable
from functools import cached_property

import attrs

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.networks.nodes import Chance, Decision, Nodes, Utility, altered, variable
from fpdframe.networks.solver import Evidence, solve
from fpdframe.networks.structure import arrange, consequences, decisions_of, known_at
from fpdframe.networks.tables import check_empty_rows

#: A gain below this share of the utilities' size is rounding, and is reported as 0.
_NEGLIGIBLE = 1e-14


@attrs.frozen(slots=False)
class Appraiser:
    """Compares changed networks with one original, which it solves once."""

    nodes: Nodes
    empty_rows: dict[str, Mask]
    evidence: Evidence

    @cached_property
    def baseline(self) -> float:
        """The original's expected utility."""
        return solve(self.nodes, self.evidence).expected_utility

    def information(self, name: str, decision: str) -> float:
        """The gain from an arc from a chance node to a decision."""
        self._chance(name)
        observer = self.decision(decision)
        if name in consequences(self.nodes, [decision]):
            first = self.first_observer(name)
            raise InputError(
                f"{name!r} is a consequence of {decision!r} or of a later decision, so it cannot "
                "be observed by then. "
                + (f"The first that can observe it is {first!r}." if first else "No decision can.")
            )
        if name in self.evidence or name in known_at(self.nodes, decision):
            return self._gain(self.nodes)
        informed = altered(observer, parents=(*observer.parents, name))
        return self._gain(arrange(list({**self.nodes, decision: informed}.values())))

    def control(self, name: str, observing: Iterable[str] | None = None) -> float:
        """The gain from turning a chance node into a decision, taken as early as it can be."""
        node = self._chance(name)
        setting = Decision(name, node.states, node.parents if observing is None else observing)
        after = consequences(self.nodes, [name])
        for parent in setting.parents:
            if variable(self.nodes, parent).name in after:
                raise InputError(
                    f"{parent!r} is a consequence of {name!r}, so it cannot be observed before "
                    f"{name!r} is set."
                )
        chances = {key: each for key, each in self.nodes.items() if isinstance(each, Chance)}
        if settled := consequences(chances, [name]).intersection(self.evidence):
            raise InputError(
                f"It is too late to control {name!r}: the evidence on {min(settled)!r} is about "
                "it or about what follows from it."
            )
        with located(f"With {name!r} under control"):
            changed = arrange([setting, *(n for n in self.nodes.values() if n is not node)])
            check_empty_rows(changed, self.empty_rows)
            return self._gain(changed)

    def first_observer(self, name: str) -> str | None:
        """The first decision that is taken after all those that affect a variable."""
        last: dict[str, int] = {}
        order: list[str] = []
        for other, node in self.nodes.items():
            if isinstance(node, Decision):
                order.append(other)
                last[other] = len(order)
            else:
                last[other] = max((last[parent] for parent in node.parents), default=0)
        return order[last[name]] if last[name] < len(order) else None

    def decision(self, name: str) -> Decision:
        """The decision of this name."""
        node = self.nodes.get(name)
        if not isinstance(node, Decision):
            raise unknown("decision", name, [each.name for each in decisions_of(self.nodes)])
        return node

    def _chance(self, name: str) -> Chance:
        node = variable(self.nodes, name)
        if not isinstance(node, Chance):
            raise InputError(f"{name!r} is a decision. Name a chance node.")
        return node

    def _gain(self, changed: Nodes) -> float:
        baseline = self.baseline
        if changed is self.nodes:
            return 0.0
        gain = solve(changed, self.evidence).expected_utility - baseline
        return 0.0 if abs(gain) <= _NEGLIGIBLE * self._scale else gain

    @cached_property
    def _scale(self) -> float:
        tables = (node.table for node in self.nodes.values() if isinstance(node, Utility))
        return sum(float(abs(table).max()) for table in tables)
