"""The arcs of a network: their checks, and the order that they give to the nodes."""

import heapq
from collections.abc import Iterable, Sequence

from fpdframe.core.attributes import check_distinct
from fpdframe.core.errors import InputError, unknown
from fpdframe.networks.nodes import Decision, Node, Nodes, Utility


def check_arcs(nodes: Sequence[Node]) -> None:
    """Refuse a repeated name, a parent that cannot be one, and a network with no utility."""
    for node in nodes:
        if not isinstance(node, Node):
            raise InputError(f"A node must be a Chance, a Decision or a Utility, but is {node!r}.")
    check_distinct("node", [node.name for node in nodes])
    named = {node.name: node for node in nodes}
    for node in nodes:
        for parent in node.parents:
            if parent not in named:
                raise unknown(f"parent of {node.name!r}:", parent, named)
            if isinstance(named[parent], Utility):
                raise InputError(
                    f"The utility node {parent!r} is a parent of {node.name!r}. Remove that arc: "
                    "utility nodes are added up, and nothing depends on them."
                )
    if not any(isinstance(node, Utility) for node in nodes):
        raise InputError("The network has no utility node. Add one, to say what is preferred.")


def arrange(nodes: Sequence[Node]) -> dict[str, Node]:
    """Put parents first. Of the decisions that the arcs allow next, take the one given first."""
    children: dict[str, list[int]] = {node.name: [] for node in nodes}
    for place, node in enumerate(nodes):
        for parent in node.parents:
            children[parent].append(place)
    waiting = [len(node.parents) for node in nodes]
    # Other nodes go before any decision, so that a decision waits for other decisions only.
    priority = [(isinstance(node, Decision), place) for place, node in enumerate(nodes)]
    ready = sorted(key for key, count in zip(priority, waiting, strict=True) if not count)
    arranged: dict[str, Node] = {}
    while ready:
        node = nodes[heapq.heappop(ready)[1]]
        arranged[node.name] = node
        for child in children[node.name]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, priority[child])
    if len(arranged) < len(nodes):
        cycle = _cycle({node.name: node for node in nodes if node.name not in arranged})
        raise InputError(f"The arcs form a cycle: {' → '.join(map(repr, cycle))}. Remove one.")
    return arranged


def decisions_of(nodes: Nodes) -> list[Decision]:
    """The decisions, in the order they are taken."""
    return [node for node in nodes.values() if isinstance(node, Decision)]


def first_known(nodes: Nodes) -> dict[str, int]:
    """The number of the decision that first observes each variable, or that sets it."""
    known: dict[str, int] = {}
    for turn, node in enumerate(decisions_of(nodes)):
        for name in (*node.parents, node.name):
            known.setdefault(name, turn)
    return known


def first_knowable(nodes: Nodes) -> dict[str, int]:
    """The number of the first decision that is taken after all those that affect each node."""
    turns: dict[str, int] = {}
    taken = 0
    for name, node in nodes.items():
        if isinstance(node, Decision):
            turns[name] = taken = taken + 1
        else:
            turns[name] = max((turns[parent] for parent in node.parents), default=0)
    return turns


def consequences(nodes: Nodes, causes: Iterable[str]) -> set[str]:
    """The nodes and all that follows: once a decision is among them, so is every later one."""
    reached, decided = set(causes), False
    for name, node in nodes.items():
        is_decision = isinstance(node, Decision)
        if name in reached or (decided and is_decision) or not reached.isdisjoint(node.parents):
            reached.add(name)
            decided |= is_decision
    return reached


def _cycle(stuck: Nodes) -> list[str]:
    """A cycle among nodes of which each has a parent among them."""
    path: dict[str, int] = {}
    name = next(iter(stuck))
    while name not in path:
        path[name] = len(path)
        name = next(parent for parent in stuck[name].parents if parent in stuck)
    return [name, *reversed(list(path)[path[name] :])]
