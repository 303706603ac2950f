"""Placing a network's nodes in columns, so that arcs run from left to right around them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

from fpdframe.networks import DecisionNetwork

_SWEEPS = 8


class Layout(NamedTuple):
    """Columns and heights."""

    #: The column of each node, and the height of its centre.
    places: dict[str, tuple[int, float]]
    #: For each arc, its height in each column from its parent's to its child's.
    routes: dict[tuple[str, str], list[float]]


def lay_out(network: DecisionNetwork, heights: Mapping[str, float], lane: float) -> Layout:
    """Give each node the height it asks for, and each arc a lane in the columns that it crosses."""
    column = _columns(network)
    columns: list[list[Hashable]] = [[] for _ in range(max(column.values()) + 1)]
    before: dict[Hashable, list[Hashable]] = defaultdict(list)
    after: dict[Hashable, list[Hashable]] = defaultdict(list)
    paths: dict[tuple[str, str], list[Hashable]] = {}
    for node in network.nodes:
        columns[column[node.name]].append(node.name)
        for parent in node.parents:
            crossed = range(column[parent] + 1, column[node.name])
            lanes = [(parent, node.name, number) for number in crossed]
            for stop in lanes:
                columns[stop[2]].append(stop)
            path = paths[parent, node.name] = [parent, *lanes, node.name]
            for left, right in pairwise(path):
                before[right].append(left)
                after[left].append(right)

    height: dict[Hashable, float] = defaultdict(float)

    def settle(members: list[Hashable], *sides: Mapping[Hashable, list[Hashable]]) -> None:
        wish = {
            member: fmean([height[n] for side in sides for n in side[member]] or [height[member]])
            for member in members
        }
        members.sort(key=wish.__getitem__)
        room = [heights[member] if isinstance(member, str) else lane for member in members]
        height.update(zip(members, _spread([wish[m] for m in members], room), strict=True))

    for _ in range(_SWEEPS):
        for members in reversed(columns):
            settle(members, after)
        for members in columns:
            settle(members, before)
    for members in columns * _SWEEPS:
        settle(members, before, after)
    return Layout(
        {name: (number, height[name]) for name, number in column.items()},
        {arc: [height[stop] for stop in path] for arc, path in paths.items()},
    )


def _columns(network: DecisionNetwork) -> dict[str, int]:
    """Each node right of its parents, and then as near to its children as it can be."""
    column: dict[str, int] = {}
    for node in network.nodes:
        column[node.name] = max((column[parent] + 1 for parent in node.parents), default=0)
    latest: dict[str, int] = {}
    for node in reversed(network.nodes):
        place = column[node.name] = latest.get(node.name, column[node.name])
        for parent in node.parents:
            latest[parent] = min(latest.get(parent, place), place - 1)
    return column


def _spread(wishes: list[float], room: list[float]) -> list[float]:
    """The centres nearest to the sorted wishes that do not overlap, by pooling neighbours."""
    offsets = list(accumulate(((low + high) / 2 for low, high in pairwise(room)), initial=0.0))
    pools: list[tuple[float, int]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        total, count = wish - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            below, number = pools.pop()
            total, count = total + below, count + number
        pools.append((total, count))
    starts = [total / count for total, count in pools for _ in range(count)]
    return [start + offset for start, offset in zip(starts, offsets, strict=True)]
