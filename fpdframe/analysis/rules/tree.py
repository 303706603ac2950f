"""A decision tree that is grown to lose the least, and its wording."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.attributes import Attribute, label_text

_REFINEMENTS = 2
#: A threshold with one more digit must save this share of the loss.
_A_DIGIT = 0.03


@attrs.define(eq=False)
class Node:
    """A leaf's action or, with branches, a test of one attribute's position."""

    action: int = 0
    place: int = 0
    #: The test passes below this position of an ordered attribute, and at it otherwise.
    code: int = 0
    branches: "tuple[Node, Node] | None" = None

    @property
    def tests(self) -> int:
        """How many tests it has."""
        return 0 if self.branches is None else 1 + sum(each.tests for each in self.branches)


class Grower:
    """Grows trees on some states, given each attribute's position in each."""

    def __init__(self, parts: Sequence[Attribute], codes: Sequence[Positions]) -> None:
        self._parts, self._codes = parts, codes

    def grow(self, losses: Array, tests: int) -> Node:
        """Add the test that saves the most of the ``(S, A)`` losses, up to so many times."""
        root, everywhere = Node(int(losses.sum(axis=0).argmin())), np.ones(len(losses), dtype=bool)
        for _ in range(tests):
            offers = [
                (self._best_test(losses, members), leaf)
                for leaf, members in self._walk(root, everywhere)
                if leaf.branches is None
            ]
            (saved, test), leaf = max(offers, key=lambda offer: offer[0][0])
            if saved <= 0:
                break
            leaf.place, leaf.code, leaf.branches = test.place, test.code, test.branches
            for _ in range(_REFINEMENTS):
                self._refine(root, losses)
        return _tidied(root, self._parts)

    def actions(self, node: Node) -> Positions:
        """The action in each state."""
        if node.branches is None:
            return np.full(len(self._codes[0]), node.action)
        return np.where(self._passes(node), *map(self.actions, node.branches))

    def _passes(self, node: Node) -> Mask:
        codes = self._codes[node.place]
        return np.asarray(
            codes < node.code if is_ordered(self._parts[node.place]) else codes == node.code
        )

    def _walk(self, node: Node, members: Mask) -> Iterator[tuple[Node, Mask]]:
        yield node, members
        if node.branches is not None:
            passes = self._passes(node)
            yield from self._walk(node.branches[0], members & passes)
            yield from self._walk(node.branches[1], members & ~passes)

    def _sides(self, place: int, losses: Array, members: Mask) -> tuple[Array, Array]:
        """For each test of an attribute, the losses of the members that pass and that fail."""
        part, rows = self._parts[place], np.flatnonzero(members)
        sums = (
            sparse.csr_array(
                (np.ones(len(rows)), (self._codes[place][rows], rows)),
                (len(part.labels), len(members)),
            )
            @ losses
        )
        below, above = (
            np.vstack([0 * sums[:1], each[:-1].cumsum(axis=0)]) for each in (sums, sums[::-1])
        )
        return (below, above[::-1] + sums) if is_ordered(part) else (sums, below + above[::-1])

    def _best_test(self, losses: Array, members: Mask) -> tuple[float, Node]:
        best, now = (0.0, Node()), losses[members].sum(axis=0).min()
        for place in range(len(self._parts)):
            passing, failing = self._sides(place, losses, members)
            code = int((totals := passing.min(axis=1) + failing.min(axis=1)).argmin())
            leaves = Node(int(passing[code].argmin())), Node(int(failing[code].argmin()))
            if now - totals[code] > best[0] and leaves[0].action != leaves[1].action:
                best = float(now - totals[code]), Node(0, place, code, leaves)
        return best

    def _refine(self, root: Node, losses: Array) -> None:
        """Move each threshold, and choose each leaf's action, with the rest as it stands."""
        states = np.arange(len(losses))
        for node, members in self._walk(root, np.ones(len(losses), dtype=bool)):
            if node.branches is None:
                node.action = (
                    int(losses[members].sum(axis=0).argmin()) if members.any() else node.action
                )
                continue
            pair = np.column_stack([losses[states, self.actions(each)] for each in node.branches])
            passing, failing = self._sides(node.place, pair, members)
            totals = passing[:, 0] + failing[:, 1]
            totals[0] = (
                np.inf if is_ordered(self._parts[node.place]) else totals[0]
            )  # nothing passes
            edges = self._parts[node.place].edges
            totals *= 1 + _A_DIGIT * np.array(
                [0, *(len(f"{x:.12g}") for x in edges)] if edges else 0
            )
            node.code = int(totals.argmin()) if totals.min() < totals[node.code] else node.code


def is_ordered(part: Attribute) -> bool:
    """Whether its values rise, so that a threshold means something."""
    labels: Any = part.labels
    return part.is_measured or (
        all(type(each) in (int, float) for each in labels) and list(labels) == sorted(labels)
    )


def wording(
    node: Node, parts: Sequence[Attribute], actions: Sequence[str], opening: str = "if"
) -> Iterator[str]:
    """Lines of ``if``, ``else if`` and ``else``, indented where they nest."""
    if node.branches is None:
        yield f"{'always' if opening == 'if' else 'else'}: {actions[node.action]}"
        return
    passes = node.branches[0].tests <= node.branches[1].tests
    first, rest = node.branches if passes else node.branches[::-1]
    condition = f"{opening} {_condition(parts[node.place], node.code, passes)}:"
    if first.branches is None:
        yield f"{condition} {actions[first.action]}"
    else:
        yield condition
        yield from (f"    {line}" for line in wording(first, parts, actions))
    yield from wording(rest, parts, actions, "else if")


def _condition(part: Attribute, code: int, passes: bool) -> str:
    if not is_ordered(part):
        return f"{part.name} is {'' if passes else 'not '}{label_text(part.labels[code])}"
    mark = f"{part.edges[code - 1]:.12g}" if part.edges else label_text(part.labels[code])
    if part.edges and part.edges[code - 1] == np.nextafter(float(mark), np.inf):
        return f"{part.name} is {mark} or below" if passes else f"{part.name} is above {mark}"
    return f"{part.name} is below {mark}" if passes else f"{part.name} is {mark} or above"


def _tidied(node: Node, parts: Sequence[Attribute]) -> Node:
    """Without the tests that decide nothing, and with an attribute's thresholds rising."""
    if node.branches is None:
        return node
    first, second = node.branches = (
        _tidied(node.branches[0], parts),
        _tidied(node.branches[1], parts),
    )
    if first.branches is None:
        return first if second.branches is None and first.action == second.action else node
    if first.place != node.place or first.code >= node.code or not is_ordered(parts[node.place]):
        return node
    upper = Node(0, node.place, node.code, (first.branches[1], second))
    return Node(0, node.place, first.code, (first.branches[0], _tidied(upper, parts)))
