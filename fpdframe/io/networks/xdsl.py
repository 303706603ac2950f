"""XDSL, the format of GeNIe and SMILE."""

import graphlib
from collections import defaultdict
from xml.etree.ElementTree import Element

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import check_distinct
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.io.networks.markup import check_children, only_text, texts
from fpdframe.io.networks.parts import numbers, unsupported
from fpdframe.networks import Chance, Decision, Node, Utility, noisy_max
from fpdframe.networks.ordering import check_cells

_KINDS = ("cpt", "deterministic", "noisymax", "decision", "utility", "mau")


def read_nodes(root: Element) -> list[Node]:
    """The nodes under a ``<smile>`` element. The weights of ``mau`` nodes scale the utilities."""
    elements = root.findall("nodes/*")
    names = [element.get("id", "") for element in elements]
    check_distinct("node", names)
    named = dict(zip(names, elements, strict=True))
    for name, element in named.items():
        if element.tag not in _KINDS:
            raise unsupported(name, element.tag)
        if "dynamic" in element.attrib:
            raise unsupported(name, "dynamic", "Unroll the network first.")
    if root.find("dynamic") is not None:
        raise InputError("A 'dynamic' network is not supported. Unroll it first.")
    weights = _weights(named)
    return [
        _noisy_max(name, element, named)
        if element.tag == "noisymax"
        else _node(name, element, weights.get(name, 1.0))
        for name, element in named.items()
        if element.tag != "mau"
    ]


def _node(name: str, element: Element, weight: float) -> Node:
    parents = _parents(element)
    states = [state.get("id", "") for state in element.findall("state")]
    if element.tag == "decision":
        return Decision(name, states, parents)
    if element.tag == "utility":
        with np.errstate(over="ignore", invalid="ignore"):
            return Utility(name, parents, table=weight * _numbers(name, element, "utilities"))
    if element.tag == "cpt":
        return Chance(name, states, parents, table=_numbers(name, element, "probabilities"))
    results = only_text(element, "resultingstates", f"Node {name!r}").split()
    check_cells(f"The table of {name!r}", len(results) * len(states))
    positions = {state: position for position, state in enumerate(states)}
    table = np.zeros((len(results), len(states)))
    for row, result in enumerate(results):
        if result not in positions:
            raise unknown(f"resulting state of {name!r}:", result, states)
        table[row, positions[result]] = 1.0
    return Chance(name, states, parents, table=table)


def _noisy_max(name: str, element: Element, named: dict[str, Element]) -> Node:
    """``parameters`` has rows for each parent, in the order of ``strengths``; then the leak."""
    parents, states = _parents(element), [x.get("id", "") for x in element.findall("state")]
    for parent in (parent for parent in parents if parent not in named):
        raise unknown(f"parent of {name!r}:", parent, named)
    if parents:
        with located(f"Node {name!r}"):
            check_distinct("parent", parents)
    sizes = [len(named[parent].findall("state")) for parent in parents]
    strengths = numbers(" ".join(texts(element, "strengths")), name)
    rows, causes, first = _numbers(name, element, "parameters"), {}, 0
    if not states or rows.size != (sum(sizes) + 1) * len(states):
        raise InputError(
            f"{name!r} must have parameters for each state of each parent, and a leak."
        )
    if len(strengths) != sum(sizes):
        raise InputError(f"{name!r} must have {sum(sizes)} strengths, but has {len(strengths)}.")
    rows = rows.reshape(-1, len(states))
    for parent, size in zip(parents, sizes, strict=True):
        order = strengths[first : first + size]
        if sorted(order) != list(range(size)):
            raise InputError(f"The strengths of {name!r} must list each state of {parent!r} once.")
        # GeNIe's weakest state has no effect. Other rows may be in the order of the states.
        if (np.diff(order) < 0).any() and rows[first + size - 1, :-1].any():
            raise InputError(
                f"The last parameters of {name!r} for {parent!r} must be 0 … 0 1, for the state "
                "with no effect. List them in the order of the strengths."
            )
        causes[parent], first = rows[first + order.argsort()], first + size
    return noisy_max(name, states, causes, rows[-1])


def _weights(named: dict[str, Element]) -> dict[str, float]:
    """The weight in the total of each node that a ``mau`` node sums."""
    shares: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for name, element in named.items():
        if element.tag != "mau":
            continue
        check_children(element, ("parents", "weights", "property"), f"The mau node {name!r}")
        parents, weights = _parents(element), _numbers(name, element, "weights").tolist()
        for parent in parents:
            if parent not in named:
                raise unknown(f"parent of {name!r}:", parent, named)
            if named[parent].tag not in ("utility", "mau"):
                raise InputError(
                    f"The mau node {name!r} has the parent {parent!r}, which is not supported. "
                    "Its parents must be utility or mau nodes."
                )
        if len(weights) != len(parents):
            raise InputError(
                f"The mau node {name!r} must have {len(parents)} weights, but has {len(weights)}."
            )
        for parent, weight in zip(parents, weights, strict=True):
            shares[parent].append((name, weight))
    sums = {name: [child for child, _ in uses] for name, uses in shares.items()}
    total: dict[str, float] = {}
    try:
        for name in graphlib.TopologicalSorter(sums).static_order():
            uses = shares.get(name)
            total[name] = sum(total[child] * weight for child, weight in uses) if uses else 1.0
    except graphlib.CycleError as error:
        raise InputError(f"The mau node {error.args[1][0]!r} is its own ancestor.") from error
    return total


def _parents(element: Element) -> list[str]:
    return " ".join(texts(element, "parents")).split()


def _numbers(name: str, element: Element, tag: str) -> Array:
    return numbers(only_text(element, tag, f"Node {name!r}"), name)
