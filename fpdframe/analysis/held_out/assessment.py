"""The assessment of a design from a log."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np
from numpy.typing import ArrayLike

from fpdframe.analysis.footing import Flow, Footing
from fpdframe.analysis.held_out import verdict
from fpdframe.analysis.held_out.estimator import Estimator, Figure, counting_model
from fpdframe.analysis.held_out.folds import FOLDS, SHORTEST, Split
from fpdframe.analysis.held_out.mixing import unexplored
from fpdframe.analysis.held_out.quantities import (
    Quantity,
    arrivals,
    counter,
    is_ending,
    of_measure,
    quantities,
)
from fpdframe.analysis.measures import Measure, entropies, measures
from fpdframe.analysis.metrics import TITLES, Assessment, Metric
from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.log import Log
from fpdframe.design.caution import plan_for_scores
from fpdframe.design.logged import habit
from fpdframe.design.result import Design
from fpdframe.mdp.rules import as_rule

#: Figures that differ from a bound by less are rounding.
_ROUNDING = 1e-7
#: The steps that stand for "ever".
_ENDLESS = 1e9
_SLOW = (
    "The process wanders too slowly for this log to show its long run, so the intervals below are "
    "widened. The gain is for stretches like the log's."
)


def assess_held_out(
    design: Design,
    log: Log,
    rule: ArrayLike | None,
    start: Label | None,
    level: float,
    random: np.random.Generator,
) -> Assessment:
    """Repeat the design without each fold of the log, and judge it on that fold."""
    wished, given = measures(design), None if rule is None else as_rule(design.model, rule)
    listed = list(quantities(wished, log))
    if (steps := log.counts[~log.is_final].sum()) < SHORTEST:
        return _too_short(listed, log, int(steps), level)
    if design.procedure is None:
        raise InputError("This design does not say how it was made. Design from the log itself.")
    split = Split(log, random)
    designs = [design.procedure(split.without(fold)) for fold in range(FOLDS)]
    judge = _Judge(
        counting_model(design, log),
        split,
        Footing.of(log, start),
        listed,
        designs,
        given,
        level,
        start is not None,
    )
    rule = design.rule() if given is None else given
    metrics = [*judge.metrics(rule), judge.entropy(rule)]
    gain = judge.gain()
    found = verdict.assessment(metrics, listed, gain, level, design, judge.flow(rule), log)
    return attrs.evolve(found, remarks=(_SLOW,) * (judge.unexplored > 0) + found.remarks)


def _too_short(listed: Sequence[Quantity], log: Log, steps: int, level: float) -> Assessment:
    going, metrics = ~log.is_final[log.state], []
    for each in listed if log.is_final.any() else listed[:-1]:
        amounts = each.acting[log.state, log.action] + each.arriving[log.next_state]
        logged = float(amounts @ going) / (max(steps, 1) if each.per_step else len(log.firsts))
        metrics.append(Metric(each.title, each.kind, each.name, None, None, None, logged, None))
    summary = (
        f"Unclear: the log is too short to test a strategy on. It has {steps} transitions, and "
        f"splitting it takes {SHORTEST}, so nothing is promised."
    )
    return Assessment(tuple(metrics), level, "unclear", summary)


def _rule_for_one_wish(design: Design, position: int, log: Log) -> Array:
    """A cautious rule for one measure alone. A wish on the actions alone needs no plan."""
    model, measure = design.environment, measures(design)[position]
    own = of_measure(measure, log)
    scores = measure.sign * (own.acting + model.expect(own.arriving))
    if own.arriving.any() or not own.per_step or np.ptp(own.acting, axis=0).any():
        noise = 0.0 if measure.column is None else model.logged_amounts(measure.column).variances
        scores = plan_for_scores(model, scores, measure.sign * own.arriving, noise).advantage
    greedy = np.where(model.allowed, scores, -np.inf).argmax(axis=1)
    has_data = np.asarray(design.counts).any(axis=1, keepdims=True)
    return np.where(has_data, np.eye(model.shape[1])[greedy], design.rule())


class _Judge:
    """The figures of one procedure on one split."""

    def __init__(
        self,
        model: Environment,
        split: Split,
        footing: Footing,
        listed: Sequence[Quantity],
        designs: Sequence[Design],
        given: Array | None,
        level: float,
        has_start: bool,
    ) -> None:
        log = self._log = split.log
        self._split, self._footing, self._listed, self._level = split, footing, listed, level
        self._designs, self._is_given = designs, given is not None
        self._rules = [each.rule() if given is None else given for each in designs]
        self._model = model
        self._estimator = Estimator(split, designs)
        self._amounts = split.amounts(listed, self._model)
        self._habit = habit(log.counts, designs[0].model.allowed)
        self._even = habit(1.0 * (log.counts > 0), designs[0].model.allowed)
        self.unexplored = unexplored(log)
        self._at_random = self.flow(self._even)
        self._ours = self._estimator.totals(self._rules, listed, self._amounts, footing)
        self._logged = self._estimator.as_logged(self._amounts)
        if has_start:
            habits = [self._habit] * FOLDS
            self._logged = self._estimator.totals(habits, listed, self._amounts, footing)

    def flow(self, rule: Array) -> Flow:
        """A rule's course on the whole log's model."""
        return Flow(self._model, rule, self._footing)

    def gain(self) -> list[float]:
        """The weighted sum of the wishes under the strategy less that as logged, and its bounds."""
        weights, per_step = verdict.weights_of(self._listed), not self._log.is_final.any()
        logged = self._logged.figure(weights, per_step)
        gain = self._ours.figure(weights, per_step).less(logged)
        ranges = [
            sorted(weight * np.array(each.bounds() if each.per_step == per_step else (0, np.inf)))
            for weight, each in zip(weights, self._listed, strict=True)
            if weight
        ]
        lowest, highest = np.reshape(ranges, (-1, 2)).sum(axis=0) - logged.value
        figures: list[float] = np.clip(
            [gain.value, *gain.interval(self._level)], lowest, highest
        ).tolist()
        return figures

    def metrics(self, rule: Array) -> Iterator[Metric]:
        """Each quantity, and after a wish for states, how they are reached."""
        shown = self._listed if self._log.is_final.any() else self._listed[:-1]
        for position, each in enumerate(shown):
            picked, measure = np.eye(len(self._listed))[position], each.measure
            figure = self._ours.figure(picked, each.per_step)
            logged = self._logged.figure(picked, each.per_step).value
            best = None if measure is None else self._best(position, measure, figure.value)
            unseen = 0.0
            if measure is not None and measure.kind == "danger":
                flow = self.flow(rule)
                unseen = self._unseen(flow) / (flow.steps.sum() if each.per_step else 1.0)
            yield self._metric(each, figure, each.figure(self._at_random), best, logged, unseen)
            if (
                measure is not None
                and measure.states is not None
                and not is_ending(measure, self._log)
            ):
                yield from (self._risk if measure.kind == "danger" else self._reaching)(
                    measure, rule
                )

    def entropy(self, rule: Array) -> Metric:
        """How random each rule is."""
        steps = (
            self.flow(rule).steps.sum(axis=1),
            self._at_random.steps.sum(axis=1),
            self._log.counts.sum(axis=1) * self._footing.counted,
        )
        ours, random, logged = (
            float(entropies(each) @ weights / max(weights.sum(), 1e-300))
            for each, weights in zip((rule, self._even, self._habit), steps, strict=True)
        )
        return Metric(TITLES["entropy"], "entropy", "", ours, random, None, logged, None)

    def _metric(
        self,
        of: Quantity,
        figure: Figure,
        random: float,
        best: float | None,
        logged: float,
        unseen: float = 0.0,
    ) -> Metric:
        lowest, highest = of.bounds()

        def bounded(value: float) -> float:
            return (
                lowest
                if value < lowest + _ROUNDING
                else highest
                if value > highest - _ROUNDING
                else float(value)
            )

        low, high = figure.interval(self._level)
        margin = self.unexplored * of.per_step * (np.ptp(of.acting) + np.ptp(of.arriving))
        interval = bounded(low - margin), bounded(high + margin + unseen)
        best = None if best is None else bounded(best)
        return Metric(
            of.title,
            of.kind,
            of.name,
            bounded(figure.value),
            bounded(random),
            best,
            bounded(logged),
            interval,
        )

    def _best(self, position: int, measure: Measure, achieved: float) -> float:
        """What a cautious strategy for one wish alone earns, or the strategy if that is more."""
        is_alone = sum(bool(each.measure and each.measure.weight) for each in self._listed) == 1
        is_planned = (
            self._designs[0].wishes.plans_ahead
            and self._rules[0].max(axis=1)[self._footing.counted].mean() > 0.9
        )
        if measure.kind == "danger" or (is_alone and is_planned and not self._is_given):
            return achieved
        rules = [_rule_for_one_wish(design, position, self._log) for design in self._designs]
        pair, amounts = (
            [self._listed[position], self._listed[-1]],
            [each[[position, -1]] for each in self._amounts],
        )
        totals = self._estimator.totals(rules, pair, amounts, self._footing)
        found = totals.figure(np.array([1.0, 0.0]), pair[0].per_step).value
        return measure.sign * max(measure.sign * found, measure.sign * achieved)

    def _reaching(self, measure: Measure, rule: Array) -> Iterator[Metric]:
        """The chance of coming to the wished states within an episode, and the steps before."""
        assert measure.states is not None
        log, states, footing = self._log, measure.states, self._until_the_end()
        title = (
            TITLES["steps"]
            if footing is not self._footing
            else "Steps before reaching {}, or the end"
        )
        pair = [
            arrivals(log, states, TITLES["chance"], "chance", measure.name),
            counter(log, title.format(measure.name), measure.name),
        ]
        totals = self._estimator.totals(
            self._rules, pair, self._split.amounts(pair, self._model), footing, states
        )
        others = [Flow(self._model, each, footing, states) for each in (self._even, self._habit)]
        for position, (each, begun) in enumerate(
            zip(pair, (float(footing.start @ states), 0.0), strict=True)
        ):
            figure = totals.figure(np.eye(2)[position], False)
            random, logged = (begun + each.figure(flow) for flow in others)
            yield self._metric(
                each, figure._replace(value=figure.value + begun), random, None, logged
            )

    def _risk(self, measure: Measure, rule: Array) -> Iterator[Metric]:
        """The chance of entering a forbidden state, by the frequencies that were seen."""
        assert measure.states is not None
        seen, states, footing = self._model.observed_model(), measure.states, self._until_the_end()
        if (outside := footing.start * ~states).any():
            footing = footing._replace(start=outside / outside.sum())
        risk = arrivals(self._log, states, TITLES["risk"], "risk", measure.name)
        ours, random, logged = (
            Flow(seen, each, footing, states) for each in (rule, self._even, self._habit)
        )
        variance = (ours.steps**2 * seen.expect(states) / np.maximum(self._log.counts, 1)).sum()
        figure = Figure(risk.figure(ours), np.zeros(self._split.blocks), variance)
        yield self._metric(
            risk, figure, risk.figure(random), figure.value, risk.figure(logged), self._unseen(ours)
        )

    def _unseen(self, flow: Flow) -> float:
        """The events that the least tried step could hide, though none was seen (Fay and Feuer)."""
        weight = (flow.steps / np.maximum(self._log.counts, 1)).max()
        return float(-np.log((1 - self._level) / 2) * weight)

    def _until_the_end(self) -> Footing:
        """The footing, but a log of one run has no end."""
        footing = self._footing
        return footing if footing.episodes > 1 else footing._replace(stages=((_ENDLESS, 1.0),))
