"""What is measured on a log: each wish's amount, and the course of an episode."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fpdframe.analysis.footing import Flow
from fpdframe.analysis.measures import Measure
from fpdframe.analysis.metrics import SHARES, TITLES, Kind
from fpdframe.core.arrays import Array, Mask
from fpdframe.core.attributes import label_text
from fpdframe.core.log import Log

_NAMED_ENDS = 3


class Quantity(NamedTuple):
    """An amount that each step adds to."""

    title: str
    kind: Kind
    name: str
    #: The ``(S, A)`` amount for acting, and the ``(S,)`` amount for arriving.
    acting: Array
    arriving: Array
    #: Whether the figure is a mean over the steps, and not the total of an episode.
    per_step: bool
    #: The measure that it stands for.
    measure: Measure | None = None

    def figure(self, flow: Flow) -> float:
        """The value in a model."""
        total = flow.total(self.acting, self.arriving)
        return total / max(flow.steps.sum(), 1e-300) if self.per_step else total

    @property
    def span(self) -> float:
        """The range of a step's amount."""
        return float(np.ptp(self.acting) + np.ptp(self.arriving))

    def bounds(self) -> tuple[float, float]:
        """The least and the most that the figure can be."""
        if self.kind in SHARES:
            return 0.0, 1.0
        if self.measure is not None and (self.measure.column or self.measure.on_model):
            return 0.0 if self.acting.min() >= 0 else -np.inf, np.inf
        low, high = self.acting.min() + self.arriving.min(), self.acting.max() + self.arriving.max()
        return (low, high) if self.per_step else (0.0 if low >= 0 else -np.inf, np.inf)


def counter(log: Log, title: str = "Length of an episode", name: str = "") -> Quantity:
    """The number of steps."""
    return Quantity(
        title, "steps", name, np.ones(log.counts.shape), np.zeros(len(log.states)), False
    )


def arrivals(log: Log, states: Mask, title: str, kind: Kind, name: str) -> Quantity:
    """The number of arrivals in some states."""
    return Quantity(
        title.format(name), kind, name, np.zeros(log.counts.shape), states.astype(float), False
    )


def of_measure(measure: Measure, log: Log) -> Quantity:
    """A share of the time stays one. In episodes that end, other amounts are added up."""
    arriving = np.zeros(len(log.states)) if measure.arriving is None else measure.arriving
    amounts, name = (measure.table - arriving[:, None], arriving), measure.name
    if is_ending(measure, log):
        kind: Kind = "risk" if measure.kind == "danger" else "chance"
        return Quantity(f"Chance of ending in {name}", kind, name, *amounts, False, measure)
    per_step = measure.kind in SHARES or not log.is_final.any()
    title = TITLES[measure.kind] if per_step else "Total {} of an episode"
    return Quantity(title.format(name), measure.kind, name, *amounts, per_step, measure)


def is_ending(measure: Measure, log: Log) -> bool:
    """Whether a measure is about final states alone."""
    if measure.states is None or not (measure.states & log.is_final).any():
        return False
    return not log.counts[measure.states & ~log.is_final].any()


def quantities(wished: Sequence[Measure], log: Log) -> Iterator[Quantity]:
    """Those of the wishes; how episodes end, if no wish is about that; and last, the steps."""
    yield from (of_measure(measure, log) for measure in wished)
    if log.is_final.any() and not any(is_ending(measure, log) for measure in wished):
        ends = np.flatnonzero(log.is_final)
        if len(ends) > _NAMED_ENDS:
            yield arrivals(log, log.is_final, "Chance of ending in {}", "chance", "a final state")
        for end in ends.tolist() if len(ends) <= _NAMED_ENDS else ():
            name, state = label_text(log.states[end]), np.arange(len(log.states)) == end
            yield arrivals(log, state, "Chance of ending in {}", "chance", name)
    yield counter(log)


def weights_of(listed: Sequence[Quantity]) -> Array:
    """What each quantity counts for, with its sign. Limits count only if nothing else is wished."""
    measures = [each.measure for each in listed]
    weights = np.array([each.sign * each.weight if each else 0.0 for each in measures])
    return (
        weights
        if weights.any()
        else -1.0 * np.array([bool(each and each.kind == "danger") for each in measures])
    )


def of_reaching(measure: Measure, log: Log) -> list[Quantity]:
    """The chance of entering a measure's states and, if they are wished, the steps before."""
    assert measure.states is not None
    if measure.kind == "danger":
        return [arrivals(log, measure.states, TITLES["risk"], "risk", measure.name)]
    title = TITLES["steps"] if len(log.firsts) == 1 else "Steps before reaching {}, or the end"
    chance = arrivals(log, measure.states, TITLES["chance"], "chance", measure.name)
    return [chance, counter(log, title.format(measure.name), measure.name)]
