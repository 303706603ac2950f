"""A drawing of a decision network. Lengths are in inches at the drawing's natural size."""

import math
import textwrap
from collections import defaultdict
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from fpdframe.core.limits import check_size
from fpdframe.networks import Chance, Decision, DecisionNetwork, Node, Utility
from fpdframe.report.network_layout import lay_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.patches import Patch

#: Nodes and arcs, together, in one drawing.
MAX_DRAWN = 1_000

# Tints of Okabe and Ito's colours. The shapes alone tell the kinds apart.
_FILL = {Chance: "#f9e2b0", Decision: "#bfe2f7", Utility: "#b3e2d5"}
_INK = "#222222"
#: How much larger than its text each shape must be.
_SWELL = {Chance: 1.3, Decision: 1.1, Utility: 1.7}
_FONT_POINTS = 10
_LINE, _GAP, _LANE, _MARGIN, _LONGEST_SIDE = 0.17, 0.55, 0.16, 0.15, 40.0

_Point = tuple[float, float]


class _Shape(NamedTuple):
    node: Node
    text: str
    half_width: float
    half_height: float
    centre: _Point = (0.0, 0.0)


class _Drawing(NamedTuple):
    shapes: dict[str, _Shape]
    #: The points of each arc, by parent and child.
    arcs: dict[tuple[str, str], list[_Point]]
    width: float
    bottom: float
    top: float

    @property
    def size(self) -> _Point:
        """The size of a figure that fits."""
        height = self.top - self.bottom
        scale = min(1.0, _LONGEST_SIDE / max(self.width, height))
        return self.width * scale, height * scale


def plot_network(network: DecisionNetwork, ax: "Axes | None" = None) -> "Axes":
    """Draw chance nodes as ovals, decisions as rectangles and utilities as diamonds.

    An arc into a decision, which says what is observed, is dashed.

    Args:
        network: The network.
        ax: Where to draw; the text is scaled to fit. By default, a new figure of a fitting size.

    Returns:
        The axes that were drawn on.
    """
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    drawing = _arrange(network)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=drawing.size).add_axes((0, 0, 1, 1))
    ax.set(xlim=(0, drawing.width), ylim=(drawing.top, drawing.bottom), aspect="equal")
    ax.set_axis_off()
    ax.apply_aspect()
    scale = ax.bbox.width / ax.figure.dpi / drawing.width
    line: dict[str, Any] = {"edgecolor": _INK, "linewidth": scale}
    font: dict[str, Any] = {"size": _FONT_POINTS * scale, "color": _INK, "parse_math": False}
    for shape in drawing.shapes.values():
        ax.add_artist(_patch(shape, facecolor=_FILL[type(shape.node)], zorder=2, **line))
        ax.text(*shape.centre, shape.text, ha="center", va="center", usetex=False, **font)
    for (_, child), points in drawing.arcs.items():
        path = Path(points, [Path.MOVETO, *[Path.CURVE4] * (len(points) - 1)])
        observed = isinstance(drawing.shapes[child].node, Decision)
        dashes = {"linestyle": (0, (4, 2))} if observed else {}
        ax.add_artist(PathPatch(path, fill=False, **line, **dashes))
        ax.add_artist(_arrowhead(points[-1]))
    return ax


def natural_size(network: DecisionNetwork) -> tuple[float, float]:
    """The width and height, in inches, of a figure that fits the drawing."""
    return _arrange(network).size


def _arrange(network: DecisionNetwork) -> _Drawing:
    check_size(
        "The number of nodes and arcs to draw",
        sum(1 + len(node.parents) for node in network.nodes),
        MAX_DRAWN,
        "Give network.graph to a graph-drawing tool.",
    )
    shapes = {node.name: _measure(node) for node in network.nodes}
    room = {name: 2 * shape.half_height + 2 * _LANE for name, shape in shapes.items()}
    places, routes = lay_out(network, room, _LANE)
    widths = [0.0] * (1 + max(column for column, _ in places.values()))
    for name, (column, _) in places.items():
        widths[column] = max(widths[column], 2 * shapes[name].half_width)
    lefts = list(accumulate((width + _GAP for width in widths), initial=_MARGIN))
    for name, (column, y) in places.items():
        shapes[name] = shapes[name]._replace(centre=(lefts[column] + widths[column] / 2, y))

    courses: dict[tuple[str, int], list[float]] = defaultdict(list)
    for (parent, child), heights in routes.items():
        courses[parent, 1].append(heights[1])
        courses[child, -1].append(heights[-2])

    def port(name: str, side: int, course: float) -> _Point:
        others = sorted(courses[name, side])
        return _port(shapes[name], side, (2 * others.index(course) + 1) / len(others) - 1)

    arcs = {}
    for (parent, child), heights in routes.items():
        # An arc is level within a column, where the nodes are, and bends between columns.
        start, end = port(parent, 1, heights[1]), port(child, -1, heights[-2])
        stops = [start]
        for column, (left, right) in enumerate(
            pairwise([start[1], *heights[1:-1], end[1]]), places[parent][0] + 1
        ):
            stops += (lefts[column] - _GAP, left), (lefts[column] - _GAP / 6, right)
        arcs[parent, child] = _curve([*stops, end])
    ys = [y for points in arcs.values() for _, y in points]
    ys += [s.centre[1] + side * s.half_height for s in shapes.values() for side in (-1, 1)]
    return _Drawing(shapes, arcs, lefts[-1] - _GAP + _MARGIN, min(ys) - _MARGIN, max(ys) + _MARGIN)


def _measure(node: Node) -> _Shape:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    shown = "".join(letter if letter.isprintable() else " " for letter in node.name)
    lines = textwrap.wrap(shown, 18, max_lines=4, placeholder="…") or [" "]
    font = FontProperties(size=_FONT_POINTS)
    width = max(text_to_path.get_text_width_height_descent(each, font, False)[0] for each in lines)
    swell = _SWELL[type(node)] / 2
    half_width, half_height = swell * (width / 72 + 0.1), swell * (len(lines) * _LINE + 0.16)
    return _Shape(node, "\n".join(lines), max(half_width, half_height), half_height)


def _port(shape: _Shape, side: int, rise: float) -> _Point:
    """A point on a shape's left or right outline; ``rise`` runs from −1 to 1 along it."""
    x, y = shape.centre
    reach = {Chance: math.sqrt(1 - rise**2), Decision: 1.0, Utility: 1 - abs(rise)}
    return x + side * shape.half_width * reach[type(shape.node)], y + rise * shape.half_height


def _curve(stops: list[_Point]) -> list[_Point]:
    """The control points of a smooth curve that is level at each stop."""
    points = stops[:1]
    for (x, y), (next_x, next_y) in pairwise(stops):
        middle = (x + next_x) / 2
        points += (middle, y), (middle, next_y), (next_x, next_y)
    return points


def _arrowhead(tip: _Point) -> "Patch":
    from matplotlib.patches import Polygon

    x, y = tip
    corners = [tip, (x - 0.09, y - 0.035), (x - 0.09, y + 0.035)]
    return Polygon(corners, facecolor=_INK, linewidth=0, zorder=2.5)


def _patch(shape: _Shape, **style: Any) -> "Patch":
    from matplotlib.patches import Ellipse, Polygon, Rectangle

    (x, y), across, up = shape.centre, shape.half_width, shape.half_height
    if isinstance(shape.node, Chance):
        return Ellipse((x, y), 2 * across, 2 * up, **style)
    if isinstance(shape.node, Decision):
        return Rectangle((x - across, y - up), 2 * across, 2 * up, **style)
    return Polygon([(x - across, y), (x, y + up), (x + across, y), (x, y - up)], **style)
