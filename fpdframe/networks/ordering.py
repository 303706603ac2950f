"""Choosing the order in which variables are summed out, before any table is built.

Two variables are neighbours if a table holds both. Summing one out takes a table over it and its
neighbours, and makes those neighbours of each other. The best order is NP-hard to find, so the
search is greedy, and it is repeated for as long as that costs less than it could save.
"""

import heapq
import math
import random
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from fpdframe.core.errors import LimitError, listing
from fpdframe.networks.factors import Scope

#: Cells in one table of a decision network, and in all its decision functions together (800 MB).
MAX_TABLE_CELLS = 100_000_000
#: Cells that NumPy gets through while a search places one variable.
CELLS_PER_PLACEMENT = 20_000

#: No other order is likely to bring a table of this size within the limit.
_HOPELESS = MAX_TABLE_CELLS * 10**6
#: So few cells are summed in one step sooner than an order is found.
_ONE_STEP = 1_000
#: Variables placed in all the repeated searches for one order.
_MOST_PLACEMENTS = 3_000


class EliminationOrder(NamedTuple):
    """Groups of variables to sum out in turn, and the cells that this takes."""

    steps: list[Scope]
    largest: int
    total: int


def elimination_order(
    hidden: Collection[str], scopes: Sequence[Scope], sizes: Mapping[str, int]
) -> list[Scope]:
    """A cheap order for summing the hidden variables out of tables with these scopes."""
    if not hidden:
        return []
    variables = set().union(*scopes)
    if len(variables) < 16 and math.prod(map(sizes.__getitem__, variables)) <= _ONE_STEP:
        return [tuple(hidden)]
    graph = _neighbours(hidden, scopes)
    best = _search(graph, sizes, None)
    for attempt in range(1 + min(_MOST_PLACEMENTS // len(graph), len(graph) ** 2)):
        spent = (attempt + 1) * len(graph) * CELLS_PER_PLACEMENT
        if best.largest >= _HOPELESS or spent >= best.total:
            break
        chance = random.Random(attempt)
        bias = {name: 1 + chance.random() if attempt else 1 for name in graph}
        order = _search(graph, sizes, bias)
        best = min(best, order, key=lambda each: (each.largest > MAX_TABLE_CELLS, each.total))
    if best.largest > MAX_TABLE_CELLS:
        check_cells(f"Summing out {listing(best.steps[-1])}", best.largest)
    return best.steps


def shallow_order(
    hidden: Collection[str], scopes: Sequence[Scope], sizes: Mapping[str, int]
) -> EliminationOrder:
    """An order in which few steps lead from any table to the last: about log n, on a chain."""
    return _search(_neighbours(hidden, scopes), sizes, None, shallow=True)


def check_cells(job: str, cells: int) -> None:
    """Refuse a job whose tables would be too large."""
    if cells <= MAX_TABLE_CELLS:
        return
    if cells < _HOPELESS:
        needed = f"{cells:,} cells ({cells * 8 / 1e9:,.1f} GB)"
    else:
        needed = f"at least 10^{int(math.log10(cells))} cells"
    raise LimitError(
        f"{job} needs {needed}, and the limit is {MAX_TABLE_CELLS:,} cells "
        f"({MAX_TABLE_CELLS * 8 / 1e9:g} GB). Use fewer states, arcs or observations."
    )


def _neighbours(hidden: Collection[str], scopes: Sequence[Scope]) -> dict[str, set[str]]:
    graph = {name: {name} for name in hidden}
    for scope in scopes:
        for name in scope:
            if name in graph:
                graph[name].update(scope)
    return graph


def _search(
    start: Mapping[str, set[str]],
    sizes: Mapping[str, int],
    bias: Mapping[str, float] | None,
    *,
    shallow: bool = False,
) -> EliminationOrder:
    """Take the smallest table next or, given a bias for each variable, the fewest new neighbours.

    For a shallow order, a table counts double for each step on the longest path that leads to it.
    A variable counts among its own neighbours. If a table is past the limit, the steps end with
    the largest.
    """
    graph = {name: set(around) for name, around in start.items()}
    size = sizes.__getitem__
    depth = dict.fromkeys(graph, 0)

    def score(name: str) -> float:
        around = graph[name]
        if len(around) > 64 or (cells := math.prod(map(size, around))) > _HOPELESS:
            return math.inf
        if bias is None:
            return math.log2(cells) + depth[name] if shallow else cells
        new = sum([len(around - graph[other]) for other in around if other in graph])
        return (new + math.log(cells) / 8) * bias[name]

    scores = {name: score(name) for name in graph}
    queue = sorted(zip(scores.values(), scores, strict=True))
    steps: list[Scope] = []
    largest = total = worst = 0
    while graph and largest < _HOPELESS:
        queued, name = heapq.heappop(queue)
        if name not in graph or queued != scores[name]:
            continue
        clique = graph[name]
        cells = math.prod(map(size, clique))
        # A variable with no neighbour outside this table goes in the same step, unless the order
        # is to be shallow: the end of a chain would be carried along its whole length.
        joining = [name] if shallow else clique
        step = sorted([other for other in joining if other in graph and graph[other] <= clique])
        steps.append(tuple(step))
        total += cells
        if cells > largest:
            largest, worst = cells, len(steps)
        for other in step:
            del graph[other]
        clique.difference_update(step)
        touched = [other for other in clique if other in graph]
        for other in touched:
            graph[other].difference_update(step)
            graph[other] |= clique
            depth[other] = max(depth[other], depth[name] + 1)
        for other in touched:
            scores[other] = score(other)
            heapq.heappush(queue, (scores[other], other))
    return EliminationOrder(steps[:worst] if largest > MAX_TABLE_CELLS else steps, largest, total)
