"""What the plots share: colours, axes, and users' labels as plain text."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fpdframe.core.attributes import Label, label_text
from fpdframe.core.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
BLUE, ORANGE, GREEN, _, SKY, RED = COLOURS[:6]
GREY = "#767676"
#: Past so many states, a plot shows groups of them.
MOST_STATES = 500
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: "Axes | None") -> "Axes":
    """The given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def colour(position: int) -> str:
    """The colour of a series."""
    return COLOURS[position % len(COLOURS)]


def short(label: Label, width: int = 24) -> str:
    """A label as one line of limited length."""
    text = printable(label_text(label))
    return text if len(text) <= width else text[: width - 1] + "…"


def label_axis(ax: "Axes", side: Literal["x", "y"], labels: Sequence[Label], name: str) -> None:
    """Name an axis, and put as many labels at its positions ``0, 1, …`` as there is room for."""
    axis = ax.xaxis if side == "x" else ax.yaxis
    inches = (ax.bbox.width if side == "x" else ax.bbox.height) / ax.figure.dpi
    places = range(0, len(labels), math.ceil(len(labels) / max(2, inches * 4)))
    texts = [short(labels[place]) for place in places]
    crowded = side == "x" and (max(map(len, texts)) + 1) * len(texts) > 12 * inches
    slant: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(list(places), texts, **PLAIN, **slant)
    axis.set_label_text(short(name, 60), **PLAIN)


def legend(ax: "Axes", handles: Mapping[Any, Label], title: str | None = None) -> None:
    """A legend above the axes, where it hides nothing."""
    box = ax.legend(
        list(handles),
        ["-"] * len(handles),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=max(
            1, min(len(handles), int(15 * ax.bbox.width / ax.figure.dpi) // _widest(handles))
        ),
        frameon=False,
        fontsize="small",
        alignment="left",
    )
    for text, label in zip(box.get_texts(), handles.values(), strict=True):
        text.set(text=short(label, 40), **PLAIN)
    if title is not None:
        box.set_title(short(title, 60))
        box.get_title().set(**PLAIN)


def grouped(values: Any, most: int = MOST_STATES) -> tuple[Any, Any]:
    """Sum neighbouring rows into at most ``most`` groups. Gives the sums and each first row."""
    starts = np.arange(0, len(values), math.ceil(len(values) / most))
    return np.add.reduceat(values, starts), starts


def group_name(name: str, starts: Any) -> str:
    """The name of an axis whose positions may each stand for several states."""
    size = starts[1] if len(starts) > 1 else 1
    return name if size == 1 else f"{name} (in groups of {size:,})"


def _widest(handles: Mapping[Any, Label]) -> int:
    return 5 + max(len(short(label, 40)) for label in handles.values())
