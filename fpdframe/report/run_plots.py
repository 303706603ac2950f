"""Plots of closed-loop runs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from fpdframe.agent.run import Run
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError, unknown
from fpdframe.report import style
from fpdframe.report.strategy import space_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: One run, several of one experiment, or named experiments.
Runs: TypeAlias = Run | Sequence[Run] | Mapping[str, Run | Sequence[Run]]

_BAND = (5, 50, 95)
_MOST_STEPS = 2_000
_MOST_BARS = 60


def plot_counts(
    runs: Runs, of: Literal["states", "actions"] = "states", ax: "Axes | None" = None
) -> "Axes":
    """Draw how often each state was visited, or each action taken.

    Of several runs, a bar is the median and its whisker goes from 5% to 95%.
    """
    if of not in ("states", "actions"):
        raise unknown("kind of count", of, ["states", "actions"])
    ax, experiments = style.axes(ax), _experiments(runs)
    width, bars = 0.8 / len(experiments), {}
    for position, (name, members) in enumerate(experiments.items()):
        space = members[0].state_space if of == "states" else members[0].action_space
        counts = [run.state_counts if of == "states" else run.action_counts for run in members]
        sums, starts = style.grouped(np.transpose(counts), _MOST_BARS)
        low, middle, high = np.percentile(sums, _BAND, axis=1)
        places = np.arange(len(starts)) + (position + 0.5) * width - 0.4
        bars[ax.bar(places, middle, width, color=style.colour(position))] = name
        if len(members) > 1:
            ax.vlines(places, low, high, color="black", linewidth=1)
    labels = [space[start] for start in starts]
    style.label_axis(ax, "x", labels, style.group_name(space_name(space), starts))
    ax.set_ylabel("times")
    if isinstance(runs, Mapping):
        style.legend(ax, bars)
    return ax


def plot_run(run: Run, ax: "Axes | None" = None) -> "Axes":
    """Draw the state at each step, marked by the action taken. A long run is thinned."""
    ax = style.axes(ax)
    steps = np.arange(0, len(run.actions), 1 + len(run.actions) // _MOST_STEPS)
    if len(steps) == len(run.actions):
        ax.plot(run.states, drawstyle="steps-post", color="#bbbbbb", linewidth=0.6, zorder=1)
    marks = {}
    common = np.sort(np.argsort(-run.action_counts, kind="stable")[: len(style.COLOURS) - 1])
    groups = {run.action_space[each]: run.actions[steps] == each for each in common}
    if (rest := ~np.isin(run.actions[steps], common)).any():
        groups["(the others)"] = rest
    for position, (action, taken) in enumerate(groups.items()):
        look: Any = {"color": style.colour(position), "marker": "os^vDPX*"[position], "s": 12}
        marks[ax.scatter(steps[taken], run.states[steps[taken]], linewidths=0, **look)] = action
    ax.set_xlabel("step")
    style.label_axis(ax, "y", run.state_space, space_name(run.state_space))
    style.legend(ax, marks, space_name(run.action_space))
    return ax


def plot_learning(runs: Runs, ideal: Iterable[Label], ax: "Axes | None" = None) -> "Axes":
    """Draw the share of time in the ideal states as learning goes on.

    The steps are cut into up to 40 windows. The line is the median over the runs, and the band
    goes from 5% to 95%.
    """
    ax, lines, wished = style.axes(ax), {}, None
    for position, (name, members) in enumerate(_experiments(runs).items()):
        wished = members[0].state_space.mask(ideal) if wished is None else wished
        steps = min(len(run.actions) for run in members)
        hits = np.array([wished[run.states[1 : steps + 1]] for run in members], dtype=float)
        sums, starts = style.grouped(hits.T, min(40, 1 + steps // 10))
        lengths = np.diff(starts, append=steps)
        low, middle, high = np.percentile(sums / lengths[:, None], _BAND, axis=1)
        centres, ink = starts + lengths / 2, style.colour(position)
        ax.fill_between(centres, low, high, color=ink, alpha=0.2, linewidth=0)
        lines[ax.plot(centres, middle, color=ink)[0]] = name
    ax.set(xlabel="step", ylabel="share of time in the ideal states", ylim=(0, None))
    if isinstance(runs, Mapping):
        style.legend(ax, lines)
    return ax


def _experiments(runs: Runs) -> dict[str, list[Run]]:
    named = runs if isinstance(runs, Mapping) else {"": runs}
    found = {name: [each] if isinstance(each, Run) else list(each) for name, each in named.items()}
    if not found or not all(
        each and all(len(run.actions) for run in each) for each in found.values()
    ):
        raise InputError("There is nothing to plot. Give at least one run of at least one step.")
    return found
