"""XMLBIF 0.3, as pyAgrum, AIspace and JavaBayes write it."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from fpdframe.core.attributes import check_distinct, label_text
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.core.files import PathLike, write_text
from fpdframe.io.networks.markup import check_children, only_text, texts
from fpdframe.io.networks.parts import numbers, unsupported
from fpdframe.networks import Chance, Decision, DecisionNetwork, Node, Utility

_TYPES = {Chance: "nature", Decision: "decision", Utility: "utility"}
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class _Definition(NamedTuple):
    parents: list[str]
    tables: list[str]


def read_nodes(root: Element) -> list[Node]:
    """The nodes under a ``<BIF>`` element."""
    networks = root.findall("network")
    if len(networks) != 1:
        raise InputError(f"The file must have one <NETWORK> element, but has {len(networks)}.")
    check_children(networks[0], ("name", "property", "variable", "definition"), "The network")
    definitions = _definitions(networks[0])
    variables = networks[0].findall("variable")
    names = [only_text(each, "name", f"Variable {n}") for n, each in enumerate(variables, 1)]
    for name in sorted(definitions.keys() - names):
        raise unknown("variable in a <FOR> element:", name, names)
    return [
        _node(name, variable, definitions.get(name, _Definition([], [])))
        for name, variable in zip(names, variables, strict=True)
    ]


def write_xmlbif(network: DecisionNetwork, path: PathLike) -> None:
    """Write a network as XMLBIF, which pyAgrum also reads.

    Labels become text, and numbers keep every digit. The file appears whole or not at all.
    """
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<BIF VERSION="0.3">',
        "<NETWORK>",
        "<NAME>network</NAME>",
        *(line for node in network.nodes for line in _variable(node)),
        *(line for node in network.nodes for line in _definition(node)),
        "</NETWORK>",
        "</BIF>\n",
    ]
    write_text(path, "\n".join(lines))


def _definitions(network: Element) -> dict[str, _Definition]:
    found: dict[str, _Definition] = {}
    for number, element in enumerate(network.findall("definition"), 1):
        name = only_text(element, "for", f"Definition {number}")
        check_children(
            element, ("for", "given", "table", "property"), f"The definition of {name!r}"
        )
        definition = _Definition(texts(element, "given"), texts(element, "table"))
        first = found.setdefault(name, definition)
        if first is not definition and _words(first) != _words(definition):
            raise InputError(f"{name!r} has two definitions that differ. Remove one.")
    return found


def _words(definition: _Definition) -> list[list[str]]:
    return [definition.parents, *(table.split() for table in definition.tables)]


def _node(name: str, variable: Element, definition: _Definition) -> Node:
    kind = variable.get("type", "nature").strip().lower()
    if kind not in _TYPES.values():
        raise unsupported(name, kind, "The kinds are nature, decision and utility.")
    check_children(variable, ("name", "outcome", "property"), f"Node {name!r}")
    states = texts(variable, "outcome")
    if kind == "decision":
        return Decision(name, states, definition.parents)
    if len(definition.tables) != 1:
        raise InputError(
            f"{name!r} must have a definition with one <TABLE>, but has {len(definition.tables)}."
        )
    table = numbers(definition.tables[0], name)
    if kind == "utility":
        return Utility(name, definition.parents, table=table)
    return Chance(name, states, definition.parents, table=table)


def _variable(node: Node) -> Iterator[str]:
    # pyAgrum wants one outcome in a utility node.
    outcomes = ["0"] if isinstance(node, Utility) else list(map(label_text, node.states))
    with located(f"Node {node.name!r}"):
        check_distinct("state", outcomes)
        yield f'<VARIABLE TYPE="{_TYPES[type(node)]}">'
        yield _element("NAME", node.name)
        yield from (_element("OUTCOME", outcome) for outcome in outcomes)
        yield "</VARIABLE>"


def _definition(node: Node) -> Iterator[str]:
    yield "<DEFINITION>"
    yield _element("FOR", node.name)
    yield from (_element("GIVEN", parent) for parent in node.parents)
    if not isinstance(node, Decision):
        yield f"  <TABLE>{' '.join(map(repr, node.table.reshape(-1).tolist()))}</TABLE>"
    yield "</DEFINITION>"


def _element(tag: str, text: str) -> str:
    if _NOT_XML.search(text) or text != text.strip():
        raise InputError(
            f"XMLBIF cannot hold {text!r}. Remove its control characters and outer spaces."
        )
    return f"  <{tag}>{html.escape(text, quote=False)}</{tag}>"
