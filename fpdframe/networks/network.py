"""The decision network, and the questions that it answers."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import attrs

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import unknown
from fpdframe.networks.nodes import Chance, Node, Utility
from fpdframe.networks.policies import Rule, count_policies, following
from fpdframe.networks.prospect import Prospect, prospect
from fpdframe.networks.ranking import Ranking, rank
from fpdframe.networks.soft_evidence import witnessed
from fpdframe.networks.solution import Solution
from fpdframe.networks.solver import Evidence, solve
from fpdframe.networks.structure import arrange, check_arcs, decisions_of
from fpdframe.networks.tables import with_checked_tables
from fpdframe.networks.worth import Appraiser

if TYPE_CHECKING:
    import networkx as nx


@attrs.frozen(init=False, eq=False, repr=False)
class DecisionNetwork:
    """Chance, decision and utility nodes joined by arcs: an influence diagram.

    Nothing is forgotten: each decision knows the earlier ones and all that they observed.
    Decisions that the arcs leave unordered are taken in the order given.

    Args:
        nodes: The nodes, in any order.

    Raises:
        InputError: For a cycle, an unknown parent, a table of the wrong size, probabilities that
            do not sum to 1, or no utility node.
    """

    _nodes: dict[str, Node]
    _empty_rows: dict[str, Mask]

    def __init__(self, nodes: Iterable[Node]) -> None:
        given = list(nodes)
        check_arcs(given)
        checked, empty_rows = with_checked_tables(arrange(given))
        object.__setattr__(self, "_nodes", checked)
        object.__setattr__(self, "_empty_rows", empty_rows)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes, each after its parents."""
        return tuple(self._nodes.values())

    @property
    def order(self) -> tuple[str, ...]:
        """The decisions, in the order they are taken."""
        return tuple(node.name for node in decisions_of(self._nodes))

    @property
    def graph(self) -> "nx.DiGraph":
        """A new networkx graph of the arcs. Nodes have a ``kind``, and variables ``states``."""
        import networkx as nx

        graph = nx.DiGraph()
        for node in self.nodes:
            states = {} if isinstance(node, Utility) else {"states": node.states}
            graph.add_node(node.name, kind=type(node).__name__.lower(), **states)
            graph.add_edges_from((parent, node.name) for parent in node.parents)
        return graph

    def node(self, name: str) -> Node:
        """The node of this name. Its table has an axis for each variable, and no rounding."""
        if name not in self._nodes:
            raise unknown("node", name, self._nodes)
        return self._nodes[name]

    def solve(self, evidence: Evidence | None = None) -> Solution:
        """Find an optimal policy.

        Args:
            evidence: States that are known before any open decision, by node. Utilities are
                conditional on them. Naming a decision fixes it at that option. A list or a
                mapping with a likelihood for each state is soft evidence.

        Raises:
            InputError: If the evidence is impossible, or follows from an open decision.
            LimitError: If a table would be too large. This is known before any is built.
        """
        found, given = solve(*witnessed(self._nodes, evidence)), evidence or {}
        return attrs.evolve(found, evidence={x: found.evidence.get(x, given[x]) for x in given})

    def expected_utility(
        self, policy: Mapping[str, Rule], evidence: Evidence | None = None
    ) -> float:
        """The expected utility of a given policy.

        Args:
            policy: A rule for each decision: an option, always taken; a function from a dict of
                the parents' states to an option; a :class:`DecisionFunction`; or a
                :class:`Chance` node of the decision's name, over anything that it knows.
            evidence: As for :meth:`solve`, and also on what follows from the policy.
        """
        return self._following(policy, evidence).solve(evidence).expected_utility

    def prospect(
        self, policy: Mapping[str, Rule] | None = None, evidence: Evidence | None = None
    ) -> Prospect:
        """The distribution of the utility under a policy, by default the best, and its scenarios.

        Raises:
            LimitError: If the utility depends on too many variables to list their cases.
        """
        followed = self._following(
            self.solve(evidence).policy if policy is None else policy, evidence
        )
        followed.solve(evidence)  # refuses evidence that is impossible
        return prospect(*witnessed(followed._nodes, evidence))

    def count_policies(self) -> int:
        """The number of policies: for each decision, an option for each case of its parents.

        Only the parents that a decision lists count, not what it remembers besides.
        """
        return count_policies(self._nodes)

    def value_of_information(
        self, variable: str, decision: str, evidence: Evidence | None = None
    ) -> float:
        """What it is worth to observe a chance node before a decision. Never negative.

        Raises:
            InputError: If the variable is a consequence of that decision or of a later one.
        """
        return self._appraiser(evidence).information(variable, decision)

    def value_of_control(
        self,
        variable: str,
        observing: Iterable[str] | None = None,
        evidence: Evidence | None = None,
    ) -> float:
        """What it is worth to turn a chance node into a decision.

        The new decision is taken as early as its observations allow, and later ones remember
        both it and them.

        Args:
            variable: The chance node.
            observing: What is observed before setting it. By default its parents, and then the
                value is never negative.
            evidence: As for :meth:`solve`.
        """
        return self._appraiser(evidence).control(variable, observing)

    def rank_variables(
        self, decision: str | None = None, evidence: Evidence | None = None
    ) -> Ranking:
        """The value of information and of control of every chance node.

        Args:
            decision: Where each is observed. By default, at the first decision that can
                observe it, where that is worth most.
            evidence: As for :meth:`solve`.
        """
        names = [node.name for node in self.nodes if isinstance(node, Chance)]
        return rank(self._appraiser(evidence, reuses_steps=True), names, decision)

    def __repr__(self) -> str:
        kinds = [type(node).__name__ for node in self.nodes]
        counts = (f"{kinds.count(k):,} {k.lower()}" for k in ("Chance", "Decision", "Utility"))
        return f"<DecisionNetwork of {', '.join(counts)} nodes>"

    def _appraiser(self, evidence: Evidence | None, *, reuses_steps: bool = False) -> Appraiser:
        nodes, hard = witnessed(self._nodes, evidence)
        return Appraiser(nodes, self._empty_rows, hard, reuses_steps)

    def _following(
        self, policy: Mapping[str, Rule], evidence: Evidence | None
    ) -> "DecisionNetwork":
        return DecisionNetwork(
            following(self._nodes, policy, witnessed(self._nodes, evidence).evidence)
        )
