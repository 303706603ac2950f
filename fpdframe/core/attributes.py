"""Named attributes, such as a binned temperature, of which states and actions are made."""

import itertools
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask, Positions, as_finite, check_number
from fpdframe.core.errors import InputError, listing, unknown

Label: TypeAlias = Hashable
#: For each attribute's name: one label, several, or a mapping with ``min`` and ``max``.
Where: TypeAlias = Mapping[str, Any]


def as_label(value: Any) -> Label:
    """A label in plain Python: lists become tuples, and NumPy scalars their values."""
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(as_label(part) for part in value)
    label: Label = value.item() if isinstance(value, np.generic) else value
    return label


def as_labels(values: Any) -> tuple[Label, ...]:
    """Several labels. A lone string or number counts as one."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != object:
        return tuple(values.tolist())
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (as_label(values),)
    return tuple(value if type(value) in (str, int) else as_label(value) for value in values)


def label_text(label: Label) -> str:
    """A label as it is shown in tables and typed on the command line."""
    return ", ".join(map(label_text, label)) if isinstance(label, tuple) else str(label)


def check_distinct(kind: str, labels: Sequence[Label]) -> None:
    """Refuse an empty set of labels, or one with a repeat."""
    if not labels:
        raise InputError(f"There must be at least one {kind}.")
    if len(set(labels)) < len(labels):
        seen: set[Label] = set()
        for label in labels:
            if label in seen:
                raise InputError(f"The {kind} {label!r} is repeated. Labels must be distinct.")
            seen.add(label)


@attrs.frozen
class Origin:
    """How an attribute comes from the columns of a log."""

    #: Who chose a number's cells: the user's "edges", the column's own "values", or fpdframe, which
    #: may cut it again ("automatic").
    cut: Literal["edges", "values", "automatic"] = "edges"
    #: Whether no action can move it.
    is_context: bool = False
    #: "hour", "weekday" or "month", and the name of the column of times that gives it.
    clock: tuple[str, str] | None = None
    #: The attribute that it remembers, and how many steps back. Of a measured state it holds the
    #: change in that step, and of anything else the value.
    lag: tuple[str, int] | None = None
    #: Whether the readings are whole numbers.
    is_whole: bool = False
    #: Whether it only marks that an episode has ended.
    is_ending: bool = False

    @property
    def is_read(self) -> bool:
        """Whether a strategy must be told its value."""
        return not (self.lag or self.is_ending)


@attrs.frozen
class Attribute:
    """A named quantity that takes one of several labelled values.

    Args:
        name: The name that ``where=`` uses.
        labels: One label a value.
        edges: For a binned number, the increasing edges between its bins. Bins are closed on
            the left, and the outer two are unbounded.
        points: For a binned number, a value that stands for each bin. Bounds then pick the bins
            whose points lie within them, and need not be edges.
        origin: How it comes from the columns of a log.
    """

    name: str
    labels: tuple[Label, ...] = attrs.field(converter=as_labels)
    edges: tuple[float, ...] | None = None
    points: tuple[float, ...] | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    origin: Origin = attrs.field(default=Origin(), kw_only=True, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        check_distinct(f"value of {self.name!r}", self.labels)
        if self.edges is not None and len(self.labels) != len(self.edges) + 1:
            raise InputError(
                f"{self.name!r} has {len(self.edges)} edges, which make {len(self.edges) + 1} "
                f"bins, but {len(self.labels)} labels. Give one label a bin."
            )

    @classmethod
    def binned(
        cls, name: str, edges: Sequence[float], labels: Sequence[Label] | None = None
    ) -> "Attribute":
        """A number cut into bins, which are labelled by their range unless labels are given."""
        cuts = as_finite(f"The edges of {name!r}", edges)
        if cuts.ndim != 1 or not cuts.size or (np.diff(cuts) <= 0).any():
            raise InputError(
                f"The edges of {name!r} must be one or more increasing numbers, but are {edges!r}."
            )
        if labels is None:
            marks = [f"{cut:.12g}" for cut in cuts]
            inner = [f"{low} to {high}" for low, high in itertools.pairwise(marks)]
            labels = [f"below {marks[0]}", *inner, f"{marks[-1]} and above"]
        return cls(name, labels, tuple(cuts.tolist()))

    @property
    def is_measured(self) -> bool:
        """Whether a reading of it is a number on a scale, and not a label."""
        return self.edges is not None or self.origin.cut == "values"

    def cell_edges(self) -> Array:
        """The edges between a measurement's cells. Listed values meet half way."""
        if self.edges is not None:
            return np.array(self.edges)
        values = np.array(self.labels, dtype=np.float64)
        return (values[1:] + values[:-1]) / 2

    def locate(self, readings: Array) -> Positions:
        """The position of each reading. That of a label is its position already."""
        if not self.is_measured:
            return readings.astype(np.intp)
        return self.cell_edges().searchsorted(readings, side="right")

    def index(self, label: Label) -> int:
        """The position of a value. ``1`` finds ``"1"``, and the other way round."""
        if label in self.labels:
            return self.labels.index(label)
        for position, known in enumerate(self.labels):
            if label_text(known) == label_text(label):
                return position
        raise unknown(f"value of {self.name}", label, self.labels)

    def select(self, condition: Any) -> Mask:
        """The values that meet a condition: labels, or a mapping with ``min`` and ``max``."""
        if not isinstance(condition, Mapping):
            chosen = np.zeros(len(self.labels), dtype=bool)
            chosen[[self.index(label) for label in as_labels(condition)]] = True
            return chosen
        if not condition:
            raise InputError(f"The condition on {self.name} is empty. Give min, max or labels.")
        for key, bound in condition.items():
            if key not in ("min", "max"):
                raise unknown(f"bound on {self.name}", key, ["min", "max"])
            check_number(f"The {key} of {self.name}", bound)
            self._check_on_edge(key, bound)
        lowest, highest = self._extents()
        low, high = condition.get("min", -np.inf), condition.get("max", np.inf)
        if self.origin.cut == "automatic" and self.points is None:
            high = np.nextafter(high, np.inf)  # the edge that lets a bound include its end
        return np.asarray((np.array(lowest) >= low) & (np.array(highest) <= high))

    def _extents(self) -> tuple[Sequence[Any], Sequence[Any]]:
        if self.points is not None:
            return self.points, self.points
        if self.edges is not None:
            return (-np.inf, *self.edges), (*self.edges, np.inf)
        if not all(isinstance(label, numbers.Real) for label in self.labels):
            raise InputError(
                f"min and max need numbers, but {self.name} takes {listing(self.labels)}. "
                "List the values that you mean."
            )
        return self.labels, self.labels

    def _check_on_edge(self, key: str, bound: float) -> None:
        if self.edges is None or self.points is not None or bound in self.edges:
            return
        if key == "max" and np.nextafter(bound, np.inf) in self.edges:
            return
        after = int(np.searchsorted(self.edges, bound))
        nearest = " or ".join(f"{edge:.12g}" for edge in self.edges[max(after - 1, 0) : after + 1])
        raise InputError(
            f"{key} = {bound:.12g} lies inside a bin of {self.name}. "
            f"Use the nearest edge, {nearest}, or add {bound:.12g} to the edges."
            + " For a learner of your own, cut_for(log, wishes) does that."
            * (self.origin.cut == "automatic")
        )
