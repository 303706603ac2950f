"""The judge for a log whose states are counted, by the doubly robust estimate."""

from collections.abc import Iterator, Sequence

import numpy as np

from fpdframe.analysis.footing import Flow, Footing
from fpdframe.analysis.held_out.estimator import Estimator, counting_model
from fpdframe.analysis.held_out.figures import Figure
from fpdframe.analysis.held_out.folds import FOLDS, Split
from fpdframe.analysis.held_out.judge import Judge, rule_for_one_wish, weighted
from fpdframe.analysis.held_out.mixing import unexplored
from fpdframe.analysis.held_out.quantities import Quantity, of_reaching
from fpdframe.analysis.measures import Measure, entropies
from fpdframe.analysis.metrics import TITLES, Metric
from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Label, label_text
from fpdframe.design.logged import habit
from fpdframe.design.result import Design
from fpdframe.design.safety import permitted_actions
from fpdframe.design.uncertainty import squared_errors

#: The steps that stand for "ever".
_ENDLESS = 1e9
_SUGGESTIONS = 3


class CountingJudge(Judge):
    """Judges the design of each fold on the transitions that it did not see."""

    def __init__(
        self,
        design: Design,
        given: Array | None,
        level: float,
        start: Label | None,
        split: Split,
        designs: Sequence[Design],
    ) -> None:
        super().__init__(design, log := split.log, given, level)
        self._split, self._designs, self._footing = split, designs, Footing.of(log, start)
        self._rules = [each.rule() if given is None else given for each in designs]
        self._model, self._estimator = counting_model(design, log), Estimator(split, designs)
        self._amounts = split.amounts(self.listed, self._model)
        self._habit, self._even = (
            habit(each, design.model.allowed) for each in (log.counts, log.counts > 0)
        )
        self._flow, self._at_random = (
            Flow(self._model, each, self._footing) for each in (self.rule, self._even)
        )
        self.margins = unexplored(log), 0.0
        self.ours = self._estimator.totals(self._rules, self.listed, self._amounts, self._footing)
        self.logged = self._estimator.as_logged(self._amounts)
        if start is not None:
            self.logged = self._estimator.totals(
                [self._habit] * FOLDS, self.listed, self._amounts, self._footing
            )

    def at_random(self, position: int) -> float:
        return self.listed[position].figure(self._at_random)

    def for_one_wish(self, position: int) -> float:
        rules = [rule_for_one_wish(design, position, self.log) for design in self._designs]
        pair, amounts = (
            [self.listed[position], self.listed[-1]],
            [each[[position, -1]] for each in self._amounts],
        )
        totals = self._estimator.totals(rules, pair, amounts, self._footing)
        return totals.figure(np.array([1.0, 0.0]), pair[0].per_step).value

    def unseen(self, quantity: Quantity) -> float:
        return self._hidden(self._flow) / (self._flow.steps.sum() if quantity.per_step else 1.0)

    def reaching(self, measure: Measure) -> Iterator[Metric]:
        assert measure.states is not None
        states, listed, footing = measure.states, of_reaching(measure, self.log), self._footing
        footing = footing if footing.episodes > 1 else footing._replace(stages=((_ENDLESS, 1.0),))
        if measure.kind == "danger":
            yield self._risk(listed[0], footing)
            return
        amounts = self._split.amounts(listed, self._model)
        totals = self._estimator.totals(self._rules, listed, amounts, footing, states)
        others = [Flow(self._model, each, footing, states) for each in (self._even, self._habit)]
        for each, picked, begun in zip(
            listed, np.eye(2), (float(footing.start @ states), 0.0), strict=True
        ):
            figure, (random, logged) = (
                totals.figure(picked, False),
                (begun + each.figure(flow) for flow in others),
            )
            yield self.metric(
                each, figure._replace(value=figure.value + begun), random, None, logged
            )

    def entropy(self) -> Metric:
        steps = (
            self._flow.steps,
            self._at_random.steps,
            self.log.counts * self._footing.counted[:, None],
        )
        ours, random, logged = (
            float(entropies(each) @ weights.sum(axis=1) / max(weights.sum(), 1e-300))
            for each, weights in zip((self.rule, self._even, self._habit), steps, strict=True)
        )
        return Metric(TITLES["entropy"], "entropy", "", ours, random, None, logged, None)

    def wanted_data(self) -> Iterator[str]:
        """The pairs where one more observation would most narrow what is known of a choice."""
        log, model, (acting, arriving) = (
            self.log,
            self.design.model,
            weighted(self.listed, self.weights),
        )
        outcomes = arriving + self._flow.values(acting, arriving)[1][0]
        doubt = np.sqrt(squared_errors(model, outcomes, log.counts, log.counts))
        worth = self._flow.steps.sum(axis=1, keepdims=True) * (doubt + 1e-12) / (log.counts + 1)
        worth *= permitted_actions(model, self.design.wishes)
        best = np.argsort(-worth, axis=None, kind="stable")[:_SUGGESTIONS]
        pairs = [
            f"action {label_text(log.actions[action])} in state {label_text(log.states[state])} "
            f"(tried {log.counts[state, action]:,}×)"
            for state, action in zip(*np.unravel_index(best, worth.shape), strict=True)
            if worth[state, action] > 0
        ]
        if pairs:
            yield f"More data would help most on: {'; '.join(pairs)}."

    def remarks(self) -> Iterator[str]:
        if self.margins[0]:
            yield (
                "The process wanders too slowly for this log to show its long run, so the "
                "intervals below are widened. The gain is for stretches like the log's."
            )

    def _risk(self, risk: Quantity, footing: Footing) -> Metric:
        """The chance of entering a forbidden state, by the frequencies that were seen."""
        seen, states = self._model.observed_model(), risk.arriving > 0
        if (outside := footing.start * ~states).any():
            footing = footing._replace(start=outside / outside.sum())
        ours, random, logged = (
            Flow(seen, each, footing, states) for each in (self.rule, self._even, self._habit)
        )
        variance = (ours.steps**2 * seen.expect(states) / np.maximum(self.log.counts, 1)).sum()
        figure = Figure(risk.figure(ours), np.zeros(self._split.blocks), variance)
        return self.metric(
            risk, figure, risk.figure(random), figure.value, risk.figure(logged), self._hidden(ours)
        )

    def _hidden(self, flow: Flow) -> float:
        """The events that the least tried step could hide, though none was seen (Fay and Feuer)."""
        weight = (flow.steps / np.maximum(self.log.counts, 1)).max()
        return float(self.hidden_events * weight)
