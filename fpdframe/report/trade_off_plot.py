"""A trade-off curve beside the best that can be had."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fpdframe.analysis.measures import start_distribution
from fpdframe.analysis.weights.front import pareto_front
from fpdframe.analysis.weights.trade_offs import TradeOff
from fpdframe.core.errors import InputError
from fpdframe.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_trade_off(
    curve: TradeOff, first: int = 0, second: int | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw one wish's outcome against another's, beside their Pareto front.

    If the curve varies ``ν``, or there is one wish only, it is drawn against the rule's entropy
    instead, below the best that any strategy attains.

    Args:
        curve: From :func:`fpdframe.analysis.trade_off`.
        first: The position of the measure to draw upwards.
        second: The position of the measure to draw across; by default the next.
        ax: Where to draw.
    """
    if not curve.is_curve:
        raise InputError("Several weights make no curve to draw. See its to_frame().")
    ax, candidates, wished = style.axes(ax), curve.candidates, curve.measures
    design, upward = curve.reference, wished[first]
    varies_nu = candidates[-1].design.nu != candidates[0].design.nu
    up = [each.outcomes[upward.name] for each in candidates]
    key: dict[Any, str] = {}
    if second is None and (varies_nu or len(wished) == 1):
        across, name = [each.entropy for each in candidates], "entropy of the rule, in bits"
        best = upward.best(design.environment, start_distribution(design.model, curve.start))
        if best is not None:
            key[ax.axhline(best, color=style.GREY, linestyle="--")] = "best possible"
    else:
        second = (first + 1) % len(wished) if second is None else second
        name = wished[second].name
        across = [each.outcomes[name] for each in candidates]
        if upward.final is None and wished[second].final is None:
            front = pareto_front(design, second, first, curve.start)
            key[ax.plot(*front.T, color=style.GREY, linestyle="--")[0]] = "Pareto front"
    key[ax.plot(across, up, "o-", color=style.BLUE, markersize=4, linewidth=1)[0]] = "designs"
    for shown in {int(np.abs(curve.positions - place).argmin()) for place in np.linspace(0, 1, 5)}:
        text = f"{'ν' if varies_nu else 'w'} = {candidates[shown].value:.3g}"
        at_left = across[shown] - min(across) < 0.15 * (max(across) - min(across))
        look: Any = {"textcoords": "offset points", "ha": "center" if at_left else "right"}
        offset = (0, 7) if at_left else (-6, -10)
        ax.annotate(text, (across[shown], up[shown]), offset, size="small", **look)
    ax.margins(x=0.16, y=0.1)
    ax.set_xlabel(style.short(name, 60), **style.PLAIN)
    ax.set_ylabel(style.short(upward.name, 60), **style.PLAIN)
    style.legend(ax, key)
    return ax
