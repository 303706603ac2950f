"""Which states can reach the ideal ones, how surely and how soon."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, final

import attrs
import numpy as np
from scipy import sparse

from fpdframe.analysis import graph_files
from fpdframe.analysis.measures import best_chain, start_distribution, wished_states
from fpdframe.core.arrays import Array, Mask, Positions, read_only
from fpdframe.core.attributes import Label, Where
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.files import PathLike
from fpdframe.core.graph import fewest_steps, successor_graph
from fpdframe.core.limits import MAX_GRAPH_EDGES, check_size
from fpdframe.core.space import Space
from fpdframe.design.result import Design
from fpdframe.mdp import Chain, Reach, best_reach

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd


@final
@attrs.frozen(slots=False, eq=False, init=False, repr=False)
class Reachability:
    """How the ideal states can be reached in a model, or are reached under a design.

    Everything is computed on sparse matrices when it is first asked for. Of a learnt model with
    an even prior, only the transitions that were seen count.

    Args:
        source: A model, for the best that any strategy can do; or a design, for its closed loop.
        ideal: The labels of the ideal states. For a design, those of its wishes by default.
        where: Conditions on named attributes that pick the ideal states.
    """

    #: The model; for a design, with only the actions that it takes.
    environment: Environment
    #: The design's first rule, or ``None`` for a model.
    rule: Array | None
    #: The mask of the ideal states.
    ideal: Mask

    def __init__(
        self,
        source: Environment | Design,
        ideal: Iterable[Label] | None = None,
        where: Where | None = None,
    ) -> None:
        if not isinstance(source, Environment | Design):
            raise InputError(
                f"source must be an Environment or a Design, but is a {type(source).__name__}. "
                "For a log or a learner, pass its design, or that design's environment."
            )
        if isinstance(source, Design) and ideal is None:
            source = source.unfolded
        model = source.environment if isinstance(source, Design) else source
        rule = source.rule() if isinstance(source, Design) else None
        mask = np.zeros(len(model.states), dtype=bool)
        if ideal is not None or where is not None:
            mask = model.states.mask(ideal, where)
        elif isinstance(source, Design):
            mask = wished_states(source)
        if not mask.any():
            raise InputError("The set of ideal states is empty. Name at least one.")
        evidence, log = model.evidence_counts(), model.source_log()
        unknown = np.zeros(len(mask), dtype=bool) if evidence is None else evidence.sum(axis=1) == 0
        vars(self)["_unknown"] = read_only(unknown if log is None else unknown & ~log.is_final)
        if model.explicit_matrix() is None:
            model = model.observed_model().restricted(model.allowed)
        model = model if rule is None else model.restricted(rule > 0)
        vars(self).update(environment=model, rule=rule, ideal=read_only(mask))

    @property
    def states(self) -> Space:
        """The states."""
        return self.environment.states

    @cached_property
    def fewest_steps(self) -> Positions:
        """The fewest steps in which each state may come to an ideal one; −1 for a trap."""
        return read_only(fewest_steps(self._successors, self.ideal))

    @property
    def unknown(self) -> Mask:
        """The mask of the states of which a learnt model has seen nothing."""
        return np.asarray(vars(self)["_unknown"])

    @property
    def trap(self) -> Mask:
        """The mask of the states from which no ideal state can be reached."""
        return self.fewest_steps < 0

    @property
    def probability(self) -> Array:
        """Each state's chance of coming to an ideal one: the best, or that of the design."""
        return self._reach.probability

    @property
    def expected_steps(self) -> Array:
        """The expected steps until then; ``inf`` unless it is certain."""
        return self._reach.steps

    @property
    def traps(self) -> list[Any]:
        """The labels of the traps."""
        return self.states.labels(self.trap)

    @property
    def assumption_failures(self) -> list[tuple[Any, Any]]:
        """The (state, action) pairs that fail assumption (18): no ideal state can follow."""
        model = self.environment
        states, actions = list(model.states), list(model.actions)
        failing = np.argwhere(model.allowed & (model.expect(self.ideal) == 0))
        return [(states[state], actions[action]) for state, action in failing.tolist()]

    def reachable(self, start: Label | None = None) -> Mask:
        """The states that can be come to from ``start``, or by default from some other state."""
        if start is not None:
            return fewest_steps(self._successors.T, self.states.mask([start])) >= 0
        edges = self._successors.tocoo()
        entered = np.zeros(len(self.states), dtype=bool)
        entered[edges.col[edges.col != edges.row]] = True
        return entered

    def out_of_reach(self, start: Label | None = None) -> list[Any]:
        """The ideal states that are not :meth:`reachable`."""
        return self.states.labels(self.ideal & ~self.reachable(start))

    def practically_out_of_reach(
        self, start: Label | None = None, share: float = 0.05
    ) -> list[Any]:
        """The ideal states that can be reached, but that no strategy holds for this share of time.

        This is the paper's Case 3. It takes one solve for each ideal state. For a design, the
        strategies are those that keep to its actions.
        """
        model = self.environment
        weights, rare = start_distribution(model, start), self.ideal & self.reachable(start)
        for state in np.flatnonzero(rare):
            table = np.zeros(model.shape)
            table[state] = 1.0
            rare[state] = weights @ best_chain(model, table).gain(table) < share
        return self.states.labels(rare)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each state, with the attributes of its node in :attr:`graph`."""
        import pandas as pd

        return pd.DataFrame(self._columns(), self.states.to_index())

    @cached_property
    def graph(self) -> "nx.DiGraph":
        """The graph, whose nodes are the state labels.

        A node has ``ideal``, ``fewest_steps``, ``probability``, ``expected_steps`` and ``trap``.
        An edge has ``actions``, which maps each action that can take it to its chance of doing
        so, and ``probability``: the largest of those, or the chance in the closed loop.
        """
        import networkx as nx

        model, rule = self.environment, self.rule
        remedy = "Use the arrays, such as fewest_steps and trap."
        check_size("The graph's edges", self._successors.nnz, MAX_GRAPH_EDGES, remedy)
        states, actions = list(model.states), list(model.actions)
        columns = {name: column.tolist() for name, column in self._columns().items()}
        graph = nx.DiGraph()
        for state, *values in zip(states, *columns.values(), strict=True):
            graph.add_node(state, **dict(zip(columns, values, strict=True)))
        cells = sparse.coo_array(model.checked_matrix)
        usable = model.allowed.reshape(-1)[cells.row]
        parts = (part[usable].tolist() for part in (cells.row, cells.col, cells.data))
        edges: dict[tuple[int, int], dict[str, Any]] = {}
        for row, target, chance in zip(*parts, strict=True):
            state, action = divmod(row, len(actions))
            edge = edges.setdefault((state, target), {"actions": {}, "probability": 0.0})
            edge["actions"][actions[action]] = chance
            if rule is None:
                edge["probability"] = max(edge["probability"], chance)
            else:
                edge["probability"] += rule.item(row) * chance
        graph.add_edges_from((states[a], states[b], data) for (a, b), data in edges.items())
        return graph

    def write_graphml(self, path: PathLike) -> None:
        """Write the graph as GraphML. An edge's ``actions`` become JSON text."""
        graph_files.write_graphml(self.graph, path)

    def write_dot(self, path: PathLike) -> None:
        """Write the graph for Graphviz."""
        graph_files.write_dot(self.graph, path)

    def __repr__(self) -> str:
        return (
            f"Reachability of {self.ideal.sum():,} of {len(self.states):,} states: "
            f"at most {self.fewest_steps.max():,} steps away, {self.trap.sum():,} traps"
        )

    def _columns(self) -> dict[str, Any]:
        names = "ideal", "fewest_steps", "probability", "expected_steps", "trap"
        return {name: getattr(self, name) for name in names}

    @cached_property
    def _successors(self) -> Any:
        return successor_graph(self.environment)

    @cached_property
    def _reach(self) -> Reach:
        if self.rule is None:
            return best_reach(self.environment, self.ideal)
        return Chain(self.environment, self.rule).reach(self.ideal)
