"""Plots for deciding by a strategy: a map of its advice, and the model's forecasts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Attribute
from fpdframe.core.cells import extents
from fpdframe.core.errors import InputError
from fpdframe.core.log import Log
from fpdframe.design.result import Design, first_table
from fpdframe.handover.strategy import FEW
from fpdframe.handover.table import RuleTable
from fpdframe.report import style
from fpdframe.report.strategy import natural_order, space_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: With more actions than these colours, they are shown on a scale.
_COLOURS = [style.COLOURS[each] for each in (4, 1, 2, 3, 6, 5, 0)]


def map_columns(design: Design) -> list[str]:
    """The two columns along which the advice changes most often, in the order of the state."""
    states, choice = design.states.with_attributes(), design.rule().argmax(axis=1)
    if len(states.attributes) <= 2:
        return [part.name for part in states.attributes]
    weights = 1.0 if design.counts is None else np.minimum(design.counts.sum(axis=1), FEW)
    agreed = []
    for part, codes in zip(states.attributes, states.codes(), strict=True):
        votes = np.zeros((len(part.labels), len(design.actions)))
        np.add.at(votes, (codes, choice), weights)
        agreed.append(((votes**2).sum(axis=1) / votes.sum(axis=1).clip(1e-300)).sum())
    return [states.attributes[place].name for place in sorted(np.argsort(agreed)[-2:])]


def plot_advice(
    design: Design, columns: Sequence[str] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the likeliest action over one or two columns, with the others at their commonest values.

    Where it rests on fewer than 10 observations it is hatched; with no data, or in a final state,
    it is blank.

    Args:
        design: The design.
        columns: The names of the columns; by default, the two that matter most.
        ax: The axes to draw on.
    """
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    table, names = first_table(design), list(columns or map_columns(design))
    if len(names) > 2:
        raise InputError(f"A map takes one or two columns, but got {len(names)}.")
    parts, ax = table.states.attributes, style.axes(ax)
    places = [parts.index(table.states.attribute(name)) for name in names]
    choice, evidence = _slice(table, design.model.source_log(), places)
    edges = [
        _axis(ax, side, parts[place], table.ranges[:, place])
        for side, place in zip("xy", places, strict=False)
    ]
    if len(places) == 1:
        edges.append(np.arange(2.0))
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    actions, key = table.actions, {}
    if len(actions) <= len(_COLOURS):
        colours = _COLOURS[: len(actions)]
        ax.pcolormesh(
            *edges,
            choice.T,
            cmap=ListedColormap(colours),
            vmin=-0.5,
            vmax=len(actions) - 0.5,
            rasterized=True,
        )
        key = {
            Patch(color=colours[code]): actions[code]
            for code in np.unique(choice.compressed()).tolist()
        }
    else:
        mesh = ax.pcolormesh(
            *edges, choice.T, cmap="viridis", vmin=0, vmax=len(actions) - 1, rasterized=True
        )
        ticks = np.unique(
            np.linspace(0, len(actions) - 1, len(_COLOURS)).round().astype(int)
        ).tolist()
        bar = ax.figure.colorbar(mesh, ax=ax)
        bar.set_ticks(
            ticks, labels=[style.short(actions[each], 14) for each in ticks], **style.PLAIN
        )
    if (unfounded := (evidence < FEW) & ~np.ma.getmaskarray(choice)).any():
        _hatch(ax, edges, unfounded)
        key[Patch(facecolor="white", edgecolor="black", hatch="///")] = "little data"
    if np.ma.is_masked(choice):
        key[Patch(facecolor="white", edgecolor=style.GREY)] = "no advice"
    if key:
        style.legend(ax, key, space_name(actions))
    return ax


def plot_forecasts(name: str, forecasts: Array, ax: "Axes | None" = None) -> "Axes":
    """Draw one of an assessment's ``forecasts`` against the log.

    Args:
        name: The measurement.
        forecasts: Its steps, logged readings and forecasts.
        ax: The axes to draw on.
    """
    ax, (steps, logged, forecast) = style.axes(ax), forecasts
    steps = np.arange(len(steps))
    key = {ax.plot(steps, logged, color="black", linewidth=1)[0]: "logged"}
    key[ax.plot(steps, forecast, color=style.ORANGE, linewidth=2, linestyle="--")[0]] = "forecast"
    ax.set_xlabel("steps of held-out stretches, side by side")
    ax.set_ylabel(style.short(name, 40), **style.PLAIN)
    style.legend(ax, key)
    return ax


def _slice(table: RuleTable, log: Log | None, places: Sequence[int]) -> tuple[Any, Array]:
    """For each cell of the map, the choice in its commonest state, and the evidence for it."""
    codes, visits = (
        table.states.codes(),
        np.ones(len(table.states)) if log is None else log.counts.sum(axis=1),
    )
    evidence = np.full(table.rules[0].shape, np.inf) if table.evidence is None else table.evidence
    has_advice = evidence.any(axis=1) & ~table.final
    usual = sum(
        (
            np.log(np.bincount(each, visits)[each] + 1e-9)
            for place, each in enumerate(codes)
            if place not in places
        ),
        1e3 * has_advice,
    )
    order, choices = np.argsort(usual, kind="stable"), table.rules[0].argmax(axis=1)
    parts = [table.states.attributes[place] for place in places]
    state = np.full([len(part.labels) for part in parts], -1)
    state[
        tuple(
            np.argsort(natural_order(part))[codes[place]][order]
            for part, place in zip(parts, places, strict=True)
        )
    ] = order
    state = state.reshape(len(state), -1)
    return np.ma.masked_array(choices[state], (state < 0) | ~has_advice[state]), evidence[
        state, choices[state]
    ]


def _axis(ax: "Axes", side: Any, part: Attribute, logged: Array) -> Array:
    """Label one side, and give its cells' edges. Measurements are to scale."""
    if not part.is_measured or not np.isfinite(logged).all() or logged[0] == logged[1]:
        style.label_axis(ax, side, [part.labels[code] for code in natural_order(part)], part.name)
        return np.arange(-0.5, len(part.labels), dtype=np.float64)
    (ax.xaxis if side == "x" else ax.yaxis).set_label_text(
        style.short(part.name, 60), **style.PLAIN
    )
    first, last = extents(part.cell_edges(), *logged)
    ax.set(**{f"{side}lim": tuple(logged)})
    return np.append(first, last[-1])


def _hatch(ax: "Axes", edges: Sequence[Array], marked: Any) -> None:
    """One path for all marked cells, so that the hatching runs on across them."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    steps = np.diff(np.pad(marked, [(1, 1), (0, 0)]).astype(int), axis=0).T
    (rows, first), (_, last), (x, y) = np.nonzero(steps > 0), np.nonzero(steps < 0), edges
    corners = [
        (x[first], y[rows]),
        (x[last], y[rows]),
        (x[last], y[rows + 1]),
        (x[first], y[rows + 1]),
    ]
    path = Path.make_compound_path_from_polys(np.transpose(corners, (2, 0, 1)))
    ax.add_artist(PathPatch(path, facecolor="none", edgecolor="black", hatch="///", linewidth=0))
