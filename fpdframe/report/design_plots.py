"""Plots of a design: its rule, and its ideal transitions beside the model's."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fpdframe.core.attributes import Label
from fpdframe.core.wishes import within
from fpdframe.design.result import Design
from fpdframe.report import style
from fpdframe.report.strategy import space_name, stranded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOVES = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
_MOST_ARROWS_A_SIDE = 25
_MOST_BARS = 30


def plot_rule(design: Design, t: int = 0, ax: "Axes | None" = None) -> "Axes":
    """Draw the rule at step ``t`` as a heat map; on a grid world, as arrows.

    A grid world has two attributes, across and down, and the actions up, down, left and right.
    An arrow is the mean of the commanded moves, so it is short where the rule is undecided.
    """
    ax, rule = style.axes(ax), design.rule(t)
    if is_grid_world(design):
        _arrows(ax, design, rule)
        return ax
    sums, starts = style.grouped(rule)
    means = sums / sums.sum(axis=1, keepdims=True)
    image = ax.imshow(means, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="probability")
    style.label_axis(ax, "x", design.actions, space_name(design.actions))
    name = style.group_name(space_name(design.states), starts)
    style.label_axis(ax, "y", [design.states[start] for start in starts], name)
    if rule.shape[0] <= 20 and rule.shape[1] <= 8:
        for (state, action), chance in np.ndenumerate(rule):
            text = f"{chance:.2f}" if design.environment.allowed[state, action] else "–"
            ink = "white" if chance > 0.6 else "black"
            ax.text(action, state, text, ha="center", va="center", color=ink, size="small")
    return ax


def is_grid_world(design: Design) -> bool:
    """Whether the states have two attributes, and the actions are the four moves."""
    return len(design.states.shape) == 2 and set(design.actions) == set(_MOVES)


def plot_transitions(
    design: Design, state: Label, action: Label, t: int = 0, ax: "Axes | None" = None
) -> "Axes":
    """Draw the model's transitions for a state and action beside the ideal ones at step ``t``.

    Of many next states, the 30 likeliest under either are shown.
    """
    ax, column = style.axes(ax), design.actions.index(action)
    model = design.environment.rows(design.states.positions([state]))[0, column]
    ideal = design.ideal_transitions(t, [state])[0, column]
    shown = np.sort(np.argsort(-np.maximum(model, ideal), kind="stable")[:_MOST_BARS])
    places = np.arange(len(shown))
    bars = {
        ax.bar(places - 0.2, model[shown], 0.4, color=style.BLUE): "model",
        ax.bar(places + 0.2, ideal[shown], 0.4, color=style.ORANGE): "ideal",
    }
    name = "next state" if len(shown) == len(model) else f"next state (the {len(shown)} likeliest)"
    style.label_axis(ax, "x", [design.states[each] for each in shown], name)
    ax.set_ylabel("probability")
    style.legend(ax, bars, f"state {style.short(state)}, action {style.short(action)}")
    return ax


def _arrows(ax: "Axes", design: Design, rule: Any) -> None:
    """In each cell, the mean of the commanded moves; large grids are averaged in blocks."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    across, down = design.states.attributes
    width, height = design.states.shape
    sums, columns = style.grouped(rule.reshape(width, height, -1), _MOST_ARROWS_A_SIDE)
    sums, rows = style.grouped(sums.swapaxes(0, 1), _MOST_ARROWS_A_SIDE)
    means = sums / sums.sum(axis=2, keepdims=True)

    kinds = stranded(design).astype(float)
    for wish in within(design.wishes):
        for code, mask in enumerate((wish.target, wish.forbidden_states), 2):
            if (marked := mask(design.environment)) is not None:
                kinds[marked] = code
    blocks = np.maximum.reduceat(np.maximum.reduceat(kinds.reshape(width, height), columns).T, rows)
    fills = ["#f4f4f4", "#a8a8a8", style.SKY, style.ORANGE]
    edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    ax.pcolormesh(*edges, blocks, cmap=ListedColormap(fills), vmin=0, vmax=3, edgecolors="white")
    dx, dy = np.moveaxis(0.85 * means @ [_MOVES[action] for action in design.actions], 2, 0)
    size: Any = {"units": "xy", "width": 0.07, "scale": 1, "scale_units": "xy", "pivot": "middle"}
    ax.quiver(np.ma.masked_where(blocks == 1, dx), dy, angles="xy", **size)
    ax.set(aspect="equal", ylim=(len(rows) - 0.5, -0.5))
    for side, part, starts in (("x", across, columns), ("y", down, rows)):
        labels = [part.labels[start] for start in starts]
        style.label_axis(ax, side, labels, style.group_name(part.name, starts))  # type: ignore[arg-type]
    names = {2: "ideal", 3: "forbidden", 1: "cannot reach the wish"}
    if key := {Patch(color=fills[code]): name for code, name in names.items() if code in kinds}:
        style.legend(ax, key)
