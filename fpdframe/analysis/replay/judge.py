"""The judge for a log of measurements.

The strategy acts on replayed readings, under the regression that predicts best, whatever model it
was designed on. Its interval adds up

- the variation between stretches of the log;
- that of the coefficients, by a Bayesian bootstrap over those stretches;
- that of the optimism below, which is taken to be as unsure as it is large;
- that between the forms that predict about as well;
- that of a drift as large as forecasts of many steps leave unexplained.

The optimism of a strategy on the model that chose it is taken off by the jackknife: each fold's
strategy does better on its own fit than on the whole log's, by ``1 / (FOLDS − 1)`` of that
optimism.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fpdframe.analysis.held_out.figures import Figure, Totals
from fpdframe.analysis.held_out.folds import FOLDS, Split
from fpdframe.analysis.held_out.judge import (
    Judge,
    greedy,
    rule_for_one_wish,
    weighted,
    weighted_columns,
)
from fpdframe.analysis.held_out.quantities import Quantity, of_reaching
from fpdframe.analysis.measures import Measure, entropies
from fpdframe.analysis.metrics import SHARES, TITLES, Metric
from fpdframe.analysis.replay import checks
from fpdframe.analysis.replay.effects import effects
from fpdframe.analysis.replay.runs import Course, Runs
from fpdframe.analysis.replay.simulation import Variant
from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Label, label_text
from fpdframe.core.product import world_of
from fpdframe.design.caution import plan_for_scores, within_bins
from fpdframe.design.logged import habit
from fpdframe.design.result import Design
from fpdframe.dynamics.dynamics import Dynamics
from fpdframe.dynamics.ridge import STRETCHES, is_plausible, stretches

_BOOTSTRAPS = 12
#: A strategy that spends more of its steps beyond the evidence is not promised.
_MOST_UNFOUNDED = 0.1
#: The model is poor if forecasts miss, beyond noise, by this share of a reading's standard
#: deviation.
_POOR = 0.7


class ReplayJudge(Judge):
    """Judges a design by replaying the log."""

    def __init__(
        self,
        design: Design,
        given: Array | None,
        level: float,
        start: Label | None,
        split: Split,
        designs: Iterable[Design],
        random: np.random.Generator,
    ) -> None:
        log = self._plain_log = split.log
        if design.unfolded is not design:
            design, designs = design.unfolded, [each.unfolded for each in designs]
        super().__init__(design, design.model.source_log() or log, given, level)
        self._alone = split.alone
        if "dynamics" not in log.memo:
            log.memo["dynamics"] = (plain := checks.fitted(log)), checks.with_memory(log, plain)
        self._plain: Dynamics = log.memo["dynamics"][0]
        self._remembering: Dynamics | None = log.memo["dynamics"][1]
        dynamics = self._dynamics = self._remembering or self._plain
        folds, self._fit = split.folds()[dynamics.rows], Variant.of(dynamics)
        self._check = checks.forecast(dynamics, folds)
        self.forecasts = self._check.shown
        self._runs = Runs(design.model, dynamics, self.listed, start, random)
        # A wish for one step in ten counts for a tenth of one for every step.
        self.weights *= self._runs.shares_in_force(self.log.state, ~log.is_final[log.state])

        tried = np.broadcast_to(log.counts.any(axis=0), design.model.shape)
        self._even = habit(tried, design.model.allowed)
        rules = [] if given is not None else [each.rule() for each in designs]
        weights = random.exponential(size=(_BOOTSTRAPS, STRETCHES))[:, stretches(len(folds))]
        groups = {
            "ours": [(self.rule, self._fit)],
            "random": [(self._even, self._fit)],
            "coefficients": [(self.rule, Variant.of(dynamics, each)) for each in weights],
            "drift": [(self.rule, self._drifting(sign)) for sign in (-1, 1)],
            "whole": [(rule, self._fit) for rule in rules],
            "own": [
                (rule, Variant.of(dynamics, 1.0 * (folds != fold)))
                for fold, rule in enumerate(rules)
            ],
        }
        courses = iter(
            self._runs.run(dynamics, [pair for group in groups.values() for pair in group])
        )
        found = {name: [next(courses) for _ in group] for name, group in groups.items()}
        self._course, self._at_random = found["ours"][0], found["random"][0]
        found["forms"] = [
            self._runs.run(each, [(self.rule, Variant.of(each))])[0] for each in self._other_forms()
        ]
        self.ours, self.logged = self._combined(found), self._runs.as_logged()
        self._unfounded = self._runs.unfounded(self._course)
        self.margins = self._unfounded, self._unfounded
        self._poor = [
            self._dynamics.states[place].name
            for place, missed in self._check.unexplained.items()
            if missed > _POOR * dynamics.readings.now[:, place].std()
        ]
        self.is_unsound = bool(self._poor) or self._unfounded > _MOST_UNFOUNDED

    def at_random(self, position: int) -> float:
        return self._figure(self._at_random, position)

    def for_one_wish(self, position: int) -> float:
        if position not in self._alone:
            self._alone[position] = rule_for_one_wish(self.design, position, self.log)
        rule = self._alone[position]
        return self._figure(self._runs.run(self._dynamics, [(rule, self._fit)])[0], position)

    def unseen(self, quantity: Quantity) -> float:
        trials = len(self._dynamics.rows) if quantity.per_step else len(self.log.firsts)
        return self.hidden_events / trials

    def reaching(self, measure: Measure) -> Iterator[Metric]:
        assert measure.states is not None
        courses = self._course, self._at_random, self._runs.logged_course()
        ours, random, logged = (
            each.until(measure.states, measure.kind == "danger") for each in courses
        )
        for position, each in enumerate(of_reaching(measure, self.log)):
            runs = np.resize(ours[position], max(len(ours[position]), 2))
            figure, is_risk = Figure(runs.mean(), runs / len(runs)), each.kind == "risk"
            best, unseen = (
                (figure.value, self.hidden_events / len(self.log.firsts))
                if is_risk
                else (None, 0.0)
            )
            yield self.metric(
                each, figure, random[position].mean(), best, logged[position].mean(), unseen
            )

    def entropy(self) -> Metric:
        ours, random = (
            float(np.average(entropies(rule)[course.cells[:-1]], weights=course.weights))
            for rule, course in ((self.rule, self._course), (self._even, self._at_random))
        )
        return Metric(TITLES["entropy"], "entropy", "", ours, random, None, None, None)

    def wanted_data(self) -> Iterator[str]:
        """The action that the regression knows least about, where the strategy spends its time."""
        dynamics, log, course = self._dynamics, self.log, self._course
        readings = course.readings[:-1][course.weights > 0]
        readings = readings[:: len(readings) // 300 + 1]
        doubt = [
            (1 / dynamics.evidence(np.hstack([readings, np.tile(each, (len(readings), 1))]))).mean()
            for each in self._runs.settings
        ]
        place = next(iter(dynamics.moved))
        low, high = np.quantile(readings[:, place], [0.1, 0.9])
        where = (
            f", with {dynamics.states[place].name} from {low:.3g} to {high:.3g}"
            * dynamics.states[place].is_measured
        )
        yield (
            "More data would help most on: action "
            f"{label_text(log.actions[int(np.argmax(doubt))])}{where}."
        )

    def remarks(self) -> Iterator[str]:
        if self._unfounded > _MOST_UNFOUNDED:
            yield (
                f"The strategy is beyond the log's evidence in {self._unfounded:.0%} of its "
                "steps, so nothing is promised."
            )
        if self._poor:
            yield (
                f"Forecasts of {' and '.join(self._poor)} fail over {self._check.steps} steps, so "
                "the model cannot be trusted."
            )
        log, used = self._plain_log, {wish.logged_column() for wish in self.design.wishes.stated()}
        if (key := ("omissions", frozenset(used))) not in log.memo:
            log.memo[key] = list(checks.omissions(log, self._plain, self._remembering, used))
        yield from log.memo[key]
        yield from self._cost_of_bins()

    def learnt(self) -> Iterator[str]:
        """What the actions do, and how far forecasts miss."""
        yield from effects(self._plain, self.log.step)
        for place, error in self._check.errors.items():
            name, steps = self._dynamics.states[place].name, self._check.steps
            yield (
                f"On held-out stretches, a forecast of {name} {steps} step{'s' * (steps > 1)} "
                f"ahead misses by about {error:.2g}."
            )

    def _figure(self, course: Course, position: int) -> float:
        totals = self._runs.totals(course)
        return totals.figure(
            np.eye(len(self.listed))[position], self.listed[position].per_step
        ).value

    def _combined(self, found: dict[str, list[Course]]) -> Totals:
        ours = self._runs.totals(self._course)
        values = {
            name: np.reshape(
                [self._runs.totals(each).values for each in group], (-1, len(ours.values))
            )
            for name, group in found.items()
        }
        optimism = (FOLDS - 1) * (values["own"] - values["whole"]).sum(axis=0) / FOLDS
        optimism *= self.weights @ optimism > 0
        of_model = self._runs.covariance_of_amounts(self._course) + np.outer(optimism, optimism)
        for name in ("coefficients", "drift", "forms"):
            apart = values[name] - ours.values
            of_model += apart.T @ apart / max(len(apart), 1)
        return Totals(
            ours.values - optimism, ours.errors, np.array([0 * of_model, 0 * of_model, of_model])
        )

    def _drifting(self, sign: int) -> Variant:
        def drift(place: int, noise: Array) -> Array:
            each_step = self._check.unexplained[place] / self._check.steps
            return np.asarray(noise + sign * each_step / self._dynamics.sizes(place))

        return self._fit.with_noise(self._dynamics, drift)

    def _other_forms(self) -> Iterator[Dynamics]:
        """The dynamics under each other form, in the equations that it predicts about as well."""
        plain, dynamics = self._plain, self._dynamics
        others: dict[str, dict[str, Any]] = {}
        for place, equation in plain.moved.items():
            least = min(equation.errors.values(), key=np.mean, default=np.zeros(0))
            for setting, errors in equation.errors.items():
                if setting != equation.fit.setting and is_plausible(errors, least, 2.0):
                    others.setdefault(setting.form, plain.settings)[plain.states[place].name] = (
                        setting
                    )
        for settings in others.values():
            yield dynamics.in_forms(settings)

    def _cost_of_bins(self) -> Iterator[str]:
        if (
            (detail := self.design.environment.detail()) is None
            or self.is_given
            or not self.weights.any()
        ):
            return
        fine, bins, _ = detail
        acting, arriving = (each[bins] for each in weighted(self.listed, self.weights))
        columns = weighted_columns(self.listed, self.weights)
        rewards = acting + fine.expect(arriving) + within_bins(self.design.environment, columns)
        rule = greedy(plan_for_scores(fine, rewards, arriving, columns=columns))
        (free,) = self._runs.run(self._dynamics, [(rule, self._fit)], world_of(fine).states)
        lost = self._runs.totals(free).figure(self.weights, not self.ends).value
        lost = max(
            lost - self._runs.totals(self._course).figure(self.weights, not self.ends).value, 0.0
        )
        only = self.listed[int(np.abs(self.weights).argmax())]
        amount = f"{lost:.2g} of the weighted sum"
        if (
            np.count_nonzero(self.weights) == 1
            and only.kind in SHARES
            and only.per_step != self.ends
        ):
            amount = f"{100 * lost / np.abs(self.weights).sum():.1f} points"
        yield (
            f"The bins cost {amount}, against advice on the readings themselves; without edges "
            "you get that."
        )
