"""The three kinds of node."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import attrs
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Array, as_finite
from fpdframe.core.attributes import Label, as_labels, check_distinct, label_text
from fpdframe.core.errors import InputError, located, unknown

#: Sums of utilities up to this size cannot overflow.
_LARGEST_UTILITY = 1e300


def _as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str, as_labels(names)))


def _as_table(table: ArrayLike) -> Array:
    # Converted by the node itself, so that an error can name it.
    return table  # type: ignore[return-value]


@attrs.frozen(eq=False)
class Chance:
    """A random variable.

    Args:
        name: The node's name.
        states: The labels of its values.
        parents: The chance and decision nodes that it depends on.
        table: Its probabilities, with an axis for each parent and then one for itself. The same
            numbers may be given flat, or as one row for each case of the parents.
    """

    name: str
    states: tuple[Label, ...] = attrs.field(converter=as_labels)
    parents: tuple[str, ...] = attrs.field(default=(), converter=_as_names)
    table: Array = attrs.field(kw_only=True, repr=False, converter=_as_table)

    def __attrs_post_init__(self) -> None:
        _settle(self)


@attrs.frozen(eq=False)
class Decision:
    """A choice among options.

    Args:
        name: The node's name.
        states: The labels of its options.
        parents: What is observed before choosing. Earlier decisions, and all that they
            observed, are remembered and need not be listed.
    """

    name: str
    states: tuple[Label, ...] = attrs.field(converter=as_labels)
    parents: tuple[str, ...] = attrs.field(default=(), converter=_as_names)

    def __attrs_post_init__(self) -> None:
        _settle(self)


@attrs.frozen(eq=False)
class Utility:
    """One term of the utility, which is the sum over all such nodes.

    Args:
        name: The node's name.
        parents: The chance and decision nodes that it depends on.
        table: Its values, with an axis for each parent, or flat.
    """

    name: str
    parents: tuple[str, ...] = attrs.field(default=(), converter=_as_names)
    table: Array = attrs.field(kw_only=True, repr=False, converter=_as_table)

    def __attrs_post_init__(self) -> None:
        _settle(self)


Node: TypeAlias = Chance | Decision | Utility
Variable: TypeAlias = Chance | Decision
#: Checked nodes by name, each after its parents, and the decisions in the order they are taken.
Nodes: TypeAlias = Mapping[str, Node]

_Node = TypeVar("_Node", bound=Node)


def altered(node: _Node, **changes: Any) -> _Node:
    """A copy with some fields changed. It shares the table, and nothing is checked again."""
    twin = copy.copy(node)
    for field, value in changes.items():
        object.__setattr__(twin, field, value)
    return twin


def variable(nodes: Nodes, name: str) -> Variable:
    """The chance or decision node of this name."""
    node = nodes.get(name)
    if node is None:
        raise unknown("node", name, nodes)
    if isinstance(node, Utility):
        raise InputError(f"{name!r} is a utility node. Name a chance node or a decision.")
    return node


def position(name: str, states: tuple[Label, ...], label: Label) -> int:
    """The position of a state, given by its label or by that label as text."""
    if label in states:
        return states.index(label)
    texts = [label_text(state) for state in states]
    if label_text(label) not in texts:
        raise unknown(f"state of {name!r}:", label, states)
    return texts.index(label_text(label))


def _settle(node: Node) -> None:
    """Check what needs no other node, and keep a read-only copy of the table."""
    if not isinstance(node.name, str) or not node.name:
        raise InputError(f"A node's name must be some text, but is {node.name!r}.")
    with located(f"Node {node.name!r}"):
        if node.parents:
            check_distinct("parent", node.parents)
        if not isinstance(node, Utility):
            check_distinct("state", node.states)
        if not isinstance(node, Decision):
            object.__setattr__(node, "table", as_finite("The table", node.table))
        if isinstance(node, Utility) and abs(node.table).max(initial=0) > _LARGEST_UTILITY:
            raise InputError(f"Utilities must lie within ±{_LARGEST_UTILITY:g}. Rescale them.")
