"""The reachability graph, laid out by distance to the ideal states."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from fpdframe.analysis.reachability import Reachability
from fpdframe.core.attributes import Label
from fpdframe.core.graph import successor_graph
from fpdframe.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KINDS = {
    "ideal": (style.GREEN, "D"),
    "on the way": (style.SKY, "o"),
    "trap": (style.RED, "X"),
    "no data": (style.GREY, "s"),
}
#: The letters and the lines of small text that fit in an inch.
_LETTERS, _LINES = 13, 7
_MOST_LABELS, _MOST_ARROWS, _MOST_LINES = 30, 60, 1_500


def plot_reachability(
    reachability: Reachability, start: Label | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the states in columns by their fewest steps to the ideal ones, with the traps last.

    A state that cannot be come to, from ``start`` or by default from any other, is hollow. Where
    edges are many, only those that lead closer are drawn. Past 500 states, it draws how many
    states lie at each distance.
    """
    ax, trap = style.axes(ax), reachability.trap
    farthest = int(reachability.fewest_steps.max())
    column = np.where(trap, farthest + 1, reachability.fewest_steps)
    ideal, unknown = reachability.ideal, reachability.unknown & ~reachability.ideal
    kinds = dict(
        zip(_KINDS, (ideal, ~ideal & ~trap & ~unknown, trap & ~unknown, unknown), strict=True)
    )
    reached = reachability.reachable(start)
    if len(column) > style.MOST_STATES:
        _census(ax, column, kinds, reached, trap)
        return ax

    edges = sparse.csr_array(successor_graph(reachability.environment), copy=True)
    edges.sum_duplicates()
    places = np.column_stack([column, _heights(column, edges)])
    size = float(np.clip(3000 / len(column), 12, 150))
    _edges(ax, edges.tocoo(), places, gap=size**0.5 / 2 + 1)
    key = {}
    for name, members in kinds.items():
        ink, marker = _KINDS[name]
        for suffix, fill, shown in (("", ink, reached), (", never entered", "white", ~reached)):
            if (members & shown).any():
                look: Any = {"marker": marker, "facecolors": fill, "edgecolors": ink, "zorder": 3}
                x, y = places[members & shown].T
                key[ax.scatter(x, y, s=size, **look)] = name + suffix
    if (texts := _fitting_labels(ax, reachability.states, column)) is not None:
        for text, place in zip(texts, places, strict=True):
            ax.annotate(
                text,
                place,
                (0, -(size**0.5) / 2 - 4),
                textcoords="offset points",
                ha="center",
                va="top",
                size="small",
                bbox={"facecolor": "white", "alpha": 0.8, "pad": 1, "linewidth": 0},
                **style.PLAIN,
            )
    names = [*range(farthest + 1), *["never"] * bool(trap.any())]
    style.label_axis(ax, "x", names, "fewest steps to an ideal state")
    ax.set(xlim=(-0.5, len(names) - 0.5), ylim=(1, 0), yticks=[])
    ax.spines["left"].set_visible(False)
    style.legend(ax, key)
    return ax


def _fitting_labels(ax: "Axes", states: Any, column: Any) -> list[str] | None:
    """Each label with a line an attribute, cut to its column's width; none if they overlap."""
    wide, high = (side / ax.figure.dpi for side in ax.bbox.size)
    width, lines = (
        min(int(_LETTERS * wide / (column.max() + 1)), 24),
        max(len(states.attributes), 1),
    )
    if (
        len(column) > _MOST_LABELS
        or width < 4
        or np.bincount(column).max() * (lines + 1.5) > _LINES * high
    ):
        return None
    parts = (label if lines > 1 else [label] for label in states)
    return ["\n".join(style.short(each, width) for each in part) for part in parts]


def _heights(column: Any, edges: Any) -> Any:
    """Spread each column evenly, ordered by where its states lead, so that few edges cross."""
    heights = np.zeros(len(column))
    for distance in np.unique(column):
        members = np.flatnonzero(column == distance)
        closer = edges[members].toarray() * (column < distance)
        pull = closer @ heights / np.maximum(closer.sum(axis=1), 1)
        heights[members[np.argsort(pull, kind="stable")]] = (np.arange(len(members)) + 0.5) / len(
            members
        )
    return heights


def _edges(ax: "Axes", edges: Any, places: Any, gap: float) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.patches import FancyArrowPatch

    pairs = np.column_stack([edges.row, edges.col])[edges.row != edges.col]
    closer = places[pairs[:, 1], 0] < places[pairs[:, 0], 0]
    if len(pairs) > _MOST_ARROWS:
        pairs = pairs[closer]
        lines = places[pairs[:: 1 + len(pairs) // _MOST_LINES]]
        ax.add_collection(LineCollection(lines, colors=style.GREY, linewidths=0.5, alpha=0.5))
        return
    look: Any = {"arrowstyle": "-|>", "mutation_scale": 10, "shrinkA": gap, "shrinkB": gap}
    for pair, is_closer in zip(pairs, closer, strict=True):
        ink = "#333333" if is_closer else "#c4c4c4"
        bend = "arc3,rad=0.15"
        ax.add_patch(
            FancyArrowPatch(
                *places[pair], color=ink, connectionstyle=bend, zorder=1 + is_closer, **look
            )
        )


def _census(ax: "Axes", column: Any, kinds: dict[str, Any], reached: Any, trap: Any) -> None:
    """How many states of each kind lie at each distance."""
    size = 1 + int(column[~trap].max()) // 40
    group = -(-column // size)
    group[trap] = group[~trap].max() + 1
    names = [*range(0, (group[~trap].max() + 1) * size, size), *["never"] * bool(trap.any())]
    below, key = np.zeros(len(names)), {}
    for name, members in kinds.items():
        ink = _KINDS[name][0]
        for suffix, fill, shown in (("", ink, reached), (", never entered", "white", ~reached)):
            counts = np.bincount(group[members & shown], minlength=len(names))
            if len(used := np.flatnonzero(counts)):
                key[ax.bar(used, counts[used], bottom=below[used], color=fill, edgecolor=ink)] = (
                    name + suffix
                )
                below += counts
    style.label_axis(ax, "x", names, "fewest steps to an ideal state" + ", up to" * (size > 1))
    ax.set_ylabel("states")
    style.legend(ax, key)
