"""Hugin's NET language, as Hugin, UnBBayes and GeNIe write it."""

import io
import itertools
import re

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.io.networks.hugin_syntax import STRING, Block, blocks
from fpdframe.io.networks.parts import check_nesting, numbers, unsupported
from fpdframe.networks import Chance, Decision, Node, Utility

_KINDS = ("node", "discrete node", "decision", "discrete decision", "utility")
_NODE = re.compile(r"(instance) ([\w.]+).*|((?:\w+ ){1,2})([\w.]+)")
_POTENTIAL = re.compile(r"potential ?\( ?([\w.]+) ?(?:\|([\w. ]*))?\)")
# pyAgrum writes states without quotes.
_STATE = rf'{STRING}|[^\s"()]++'
_STATES = re.compile(rf"\(\s*+(?:(?:{_STATE})\s*+)*\)", re.DOTALL)
_UNDECODED = re.compile("[\udc80-\udcff]")


def read_nodes(content: bytes) -> list[Node]:
    """The nodes of a file in UTF-8. Other bytes may stand in comments and descriptions."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "surrogateescape").read()
    declared: dict[str, tuple[str, Block]] = {}
    potentials: dict[str, tuple[list[str], Block]] = {}
    for block in blocks(text):
        with located(f"Line {block.line}"):
            if potential := _POTENTIAL.fullmatch(block.heading):
                if potential[1] in potentials:
                    raise InputError(f"{potential[1]!r} has a second potential. Remove one.")
                potentials[potential[1]] = (potential[2] or "").split(), block
            elif block.heading != "net":
                name, kind = _declaration(block.heading)
                if name in declared:
                    raise InputError(f"{name!r} is declared a second time. Rename or remove one.")
                declared[name] = kind, block
    for name, (_, block) in potentials.items():
        if name not in declared:
            with located(f"Line {block.line}"):
                raise unknown("node", name, declared)
    return [
        _node(name, kind, block, *potentials.get(name, ([], Block(block.line, "", {}))))
        for name, (kind, block) in declared.items()
    ]


def _declaration(heading: str) -> tuple[str, str]:
    found = _NODE.fullmatch(heading)
    if found is None:
        raise InputError(
            f"Expected 'node A', 'decision A', 'utility A' or 'potential (A | B C)', "
            f"but found {heading[:60]!r}."
        )
    kind, name = (found[1] or found[3]).strip(), found[2] or found[4]
    if kind not in _KINDS:
        raise unsupported(name, kind, "The kinds are discrete node, decision and utility.")
    return name, kind.removeprefix("discrete ")


def _node(name: str, kind: str, block: Block, parents: list[str], potential: Block) -> Node:
    with located(f"Line {block.line}"):
        states = [] if kind == "utility" else _states(name, block.attributes)
        if kind == "decision":
            return Decision(name, states, parents)
    with located(f"Line {potential.line}"):
        table = _table(name, potential.attributes)
        if kind == "utility":
            return Utility(name, parents, table=table)
        return Chance(name, states, parents, table=table)


def _states(name: str, attributes: dict[str, str]) -> list[str]:
    listed = attributes.get("states", "")
    if not _STATES.fullmatch(listed):
        raise InputError(f'{name!r} must list its states, as in: states = ("no" "yes");')
    if _UNDECODED.search(listed):
        raise InputError(f"The states of {name!r} are not in UTF-8. Save the file as UTF-8.")
    found = re.findall(_STATE, listed, re.DOTALL)
    labels = [re.sub(r'\\(["\\])', r"\1", x[1:-1]) if x[0] == '"' else x for x in found]
    if any(labels):
        return labels
    # Numbered and interval nodes leave their labels empty.
    values = attributes.get("state_values", "").strip("()").split()
    if len(values) == len(labels) + 1:
        return [f"{low} to {high}" for low, high in itertools.pairwise(values)]
    return values if len(values) == len(labels) else list(map(str, range(len(labels))))


def _table(name: str, attributes: dict[str, str]) -> Array:
    if "data" not in attributes:
        if "model_data" in attributes:
            raise unsupported(name, "model_data", "Generate its table, and save the file again.")
        raise InputError(f"{name!r} has no table. Give it a potential with data.")
    data = attributes["data"]
    codes = np.frombuffer(data.encode(errors="replace"), dtype=np.uint8)
    brackets = codes[(codes == ord("(")) | (codes == ord(")"))]
    depth = np.cumsum(np.where(brackets == ord("("), 1, -1), dtype=np.int32)
    check_nesting(int(depth.max(initial=0)))
    if depth.size and (depth.min() < 0 or depth[-1]):
        raise InputError(f"The parentheses in the table of {name!r} do not match.")
    return numbers(data.replace("(", " ").replace(")", " "), name)
