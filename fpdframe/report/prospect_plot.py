"""A plot of the distribution of a network's utility."""

from typing import TYPE_CHECKING

from fpdframe.networks import Prospect
from fpdframe.report.style import axes, colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_prospect(prospect: Prospect, ax: "Axes | None" = None) -> "Axes":
    """Draw the probability of each utility, and a dashed line at their mean."""
    ax, chances = axes(ax), prospect.distribution
    ax.vlines(list(chances), 0, list(chances.values()), colour(0))
    ax.plot(list(chances), list(chances.values()), "o", color=colour(0), clip_on=False)
    ax.axvline(float(prospect.probabilities @ prospect.utilities), color="gray", linestyle="--")
    ax.set(xlabel="utility", ylabel="probability", ylim=(0, None))
    return ax
