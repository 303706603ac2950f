"""From estimated totals to the metrics and the gain, however the totals were estimated."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from fpdframe.analysis.held_out.figures import Figure, Totals
from fpdframe.analysis.held_out.quantities import (
    Quantity,
    is_ending,
    of_measure,
    quantities,
    weights_of,
)
from fpdframe.analysis.measures import Measure, measures
from fpdframe.analysis.metrics import Metric
from fpdframe.core.arrays import Array
from fpdframe.core.log import Log
from fpdframe.core.theory import StatedRule, found_in
from fpdframe.design.caution import CautiousPlan, plan_for_scores
from fpdframe.design.result import Design

#: Figures that differ from a bound by less are rounding.
_ROUNDING = 1e-7


class Judge(ABC):
    """Estimates what a design from a log achieves. A subclass sets the totals when it is made."""

    ours: Totals
    logged: Totals
    #: The share of each amount's range that is added to its interval, and to the gain's.
    margins = 0.0, 0.0
    #: Whether the model is too poor for any verdict but "unclear".
    is_unsound = False

    def __init__(self, design: Design, log: Log, given: Array | None, level: float) -> None:
        self.design, self.log, self.level, self.is_given = design, log, level, given is not None
        self.rule = design.rule() if given is None else given
        self.listed = list(quantities(measures(design), log))
        self.weights, self.ends = weights_of(self.listed), bool(log.is_final.any())
        #: The upper bound on the expected number of events, where none was seen.
        self.hidden_events = float(-np.log((1 - level) / 2))

    @abstractmethod
    def at_random(self, position: int) -> float:
        """A quantity under even choices."""

    @abstractmethod
    def for_one_wish(self, position: int) -> float:
        """A quantity under a strategy that heeds nothing else."""

    @abstractmethod
    def unseen(self, quantity: Quantity) -> float:
        """How much harm there could be, though none was seen."""

    @abstractmethod
    def reaching(self, measure: Measure) -> Iterator[Metric]:
        """How surely and how soon a measure's states are first entered."""

    @abstractmethod
    def entropy(self) -> Metric:
        """How random each rule is."""

    @abstractmethod
    def wanted_data(self) -> Iterator[str]:
        """Where more data would help most."""

    @abstractmethod
    def remarks(self) -> Iterator[str]:
        """What else bears on the verdict."""

    def gain(self) -> list[float]:
        """The weighted sum of the wishes under the strategy less that as logged, and its bounds."""
        logged = self.logged.figure(self.weights, not self.ends)
        gain = self.ours.figure(self.weights, not self.ends).less(logged)
        counted = [
            (weight, each) for weight, each in zip(self.weights, self.listed, strict=True) if weight
        ]
        ranges = [
            sorted(weight * np.array(each.bounds() if each.per_step != self.ends else (0, np.inf)))
            for weight, each in counted
        ]
        lowest, highest = np.reshape(ranges, (-1, 2)).sum(axis=0) - logged.value
        margin = self.margins[1] * sum(abs(weight) * each.span for weight, each in counted)
        low, high = gain.interval(self.level)
        figures: list[float] = np.clip(
            [gain.value, low - margin, high + margin], lowest, highest
        ).tolist()
        return figures

    def metrics(self) -> Iterator[Metric]:
        """Each quantity, and after a wish for states, how they are reached; last, the entropy."""
        for position, each in enumerate(self.listed if self.ends else self.listed[:-1]):
            picked, measure = np.eye(len(self.listed))[position], each.measure
            figure, logged = (
                totals.figure(picked, each.per_step) for totals in (self.ours, self.logged)
            )
            best = None if measure is None else self._best(position, measure, figure.value)
            unseen = self.unseen(each) if measure is not None and measure.kind == "danger" else 0.0
            yield self.metric(each, figure, self.at_random(position), best, logged.value, unseen)
            if (
                measure is not None
                and measure.states is not None
                and not is_ending(measure, self.log)
            ):
                yield from self.reaching(measure)
        yield self.entropy()

    def metric(
        self,
        of: Quantity,
        figure: Figure,
        random: float,
        best: float | None,
        logged: float,
        unseen: float = 0.0,
    ) -> Metric:
        """A quantity's figures, within what is possible."""
        lowest, highest = of.bounds()

        def bounded(value: float) -> float:
            if value < lowest + _ROUNDING:
                return float(lowest)
            return float(highest if value > highest - _ROUNDING else value)

        (low, high), margin = figure.interval(self.level), self.margins[0] * of.per_step * of.span
        interval = bounded(low - margin), bounded(high + margin + unseen)
        figures = (
            bounded(figure.value),
            bounded(random),
            None if best is None else bounded(best),
            bounded(logged),
        )
        return Metric(of.title, of.kind, of.name, *figures, interval)

    def _best(self, position: int, measure: Measure, achieved: float) -> float:
        is_sharp = self.rule.max(axis=1)[self.log.counts.any(axis=1)].mean() > 0.9
        is_its_own = (
            np.count_nonzero(self.weights) == 1 and self.design.wishes.plans_ahead and is_sharp
        )
        is_free = not any(each.targeted for each in found_in(self.design.wishes, StatedRule))
        if measure.kind == "danger" or (is_its_own and is_free and not self.is_given):
            return achieved
        return measure.sign * max(
            measure.sign * self.for_one_wish(position), measure.sign * achieved
        )


def rule_for_one_wish(design: Design, position: int, log: Log) -> Array:
    """A cautious rule for one measure alone. A wish on the actions alone needs no plan."""
    model, measure = design.environment, measures(design)[position]
    own = of_measure(measure, log)
    scores = measure.sign * (own.acting + model.expect(own.arriving))
    if not (
        own.arriving.any()
        or not own.per_step
        or (np.ptp(own.acting, axis=0).any() and not measure.column)
    ):
        return np.asarray(
            np.eye(model.shape[1])[np.where(model.allowed, scores, -np.inf).argmax(axis=1)]
        )
    noise = 0.0 if measure.column is None else model.logged_amounts(measure.column).variances
    columns = weighted_columns([own], np.array([measure.sign]))
    return greedy(plan_for_scores(model, scores, measure.sign * own.arriving, noise, None, columns))


def greedy(plan: CautiousPlan) -> Array:
    """A plan's rule."""
    best = np.eye(plan.advantage.shape[1])[plan.advantage.argmax(axis=1)]
    return np.where(plan.default.any(axis=1, keepdims=True), plan.default, best)


def weighted(listed: Sequence[Quantity], weights: Array) -> tuple[Array, Array]:
    """The weighted sum's amounts for acting and for arriving."""
    acting, arriving = zip(*((each.acting, each.arriving) for each in listed), strict=True)
    return np.tensordot(weights, acting, 1), np.tensordot(weights, arriving, 1)


def weighted_columns(listed: Sequence[Quantity], weights: Array) -> list[tuple[str, float]]:
    """The log's columns in the weighted sum, each with its weight."""
    return [
        (each.measure.column, weight)
        for each, weight in zip(listed, weights.tolist(), strict=True)
        if each.measure is not None and each.measure.column is not None
    ]
