"""A strategy's figures as linear functions of its occupancy: how often it does what, where.

A design with a deadline or a finite horizon is followed over those steps, one from a log over the
log's starts and span, and any other over the long run. Each figure is a total, or a ratio of two.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fpdframe.analysis.footing import Flow, Footing
from fpdframe.analysis.held_out.judge import weighted_columns
from fpdframe.analysis.held_out.quantities import Quantity, of_measure
from fpdframe.analysis.measures import Measure, ending, entropies, measures, start_distribution
from fpdframe.analysis.metrics import TITLES
from fpdframe.core.arrays import Array, Mask, Positions, group_sums
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.log import Log
from fpdframe.core.product import Product, begun, lifted, world_of
from fpdframe.design.bins import binned_advantage
from fpdframe.design.caution import caution_for, noise_of, plan_for_scores
from fpdframe.design.logged import habit
from fpdframe.design.result import Design
from fpdframe.mdp import MDP, Average, Chain, Discounted, Solution
from fpdframe.mdp.solvers.bellman import Bellman

#: The ``(S, A)`` rule at each step from 0.
Rules: TypeAlias = Callable[[int], Array]
#: What each state and action pays in each stage: an ``(S, A)`` table, or 0.
Paid: TypeAlias = Callable[[int], Any]

#: Beside the steps of an episode that ends, those of one that does not count as so many.
_ENDLESS = 1e6
#: A given model with no deadline ahead is followed for so many steps, as look-ahead is at least.
OUTLOOK = 1e3
#: A discounted plan's values may be off by this share of the largest reward of one step.
_TOLERANCE = 1e-2
#: The most steps of Dinkelbach's iteration on a ratio, which converges superlinearly.
MOST_RATIOS = 30


def span_of(design: Design) -> int:
    """The number of steps over which a design is judged; 0 if it has no deadline."""
    whole = design.unfolded
    return max(whole.steps, whole.model.deadline if isinstance(whole.model, Product) else 0)


def needs_course(design: Design) -> bool:
    """Whether one rule on the world's states is not all there is to a design."""
    return bool(design.steps) or isinstance(design.unfolded.model, Product)


class Outcomes:
    """The measures of a design's wishes, for any rules, in its own world or in another."""

    def __init__(self, design: Design, start: Label | None, world: Environment | None = None):
        self.design = design = design.unfolded
        self.steps, self.log, self._first = span_of(design), design.model.source_log(), start
        self.start, model = start_distribution(design.model, start), design.model
        if world is not None:
            model = model.on(world) if isinstance(model, Product) else world
        self.model = model.smoothed_model() if self.log and not self.steps else model
        self.measures = measures(design, None if world is None else model)
        self.quantities = list(map(self._quantity, self.measures))
        # The user's bins are not Markov, so a log's span is followed on the cells within them.
        self._detail = model.detail() if self.log and not self.steps else None
        self._fine = self.model if self._detail is None else self._detail.model.smoothed_model()
        self._bins: Any = slice(None) if self._detail is None else self._detail.bins

    def occupancy(self, rules: Rules) -> Iterator[Array]:
        """The steps of each stage: one step, a log's span, or the long run and before."""
        return map(self._in_bins, self._stages(rules))

    def totals(self, rules: Rules) -> Array:
        """``(measures, 2)``: each figure's numerator and denominator."""
        totals = np.array([[0.0, 1.0 - each.per_step] for each in self.quantities]).reshape(-1, 2)
        for stage, taken in enumerate(self._stages(rules)):
            rows = zip(totals, self.quantities, self._amounts(stage), strict=True)
            for row, each, (amounts, counted) in rows:
                if amounts is not None:
                    row[0] += np.vdot(taken, self._on_cells(amounts, each.arriving))
                    row[1] += 0.0 if counted is None else (counted[self._bins] @ taken).sum()
        return totals

    def earned(self, rules: Rules, paid: Paid) -> float:
        """The total of some pay; in the long run, its mean over an all but endless horizon."""
        if self.steps or self.log is not None:
            return sum(float((x * paid(t)).sum()) for t, x in enumerate(self.occupancy(rules)))
        found = Discounted(1 - 1 / _ENDLESS).evaluate(Chain(self.model, rules(0)), paid(0))
        return float(self.start @ found.values) / _ENDLESS

    def figures(self, rules: Rules) -> Array:
        """Each measure's figure."""
        return ratios(self.totals(rules))

    def entropy(self, rules: Rules) -> float:
        """The mean entropy of the rules that are followed, in bits."""
        stages = itertools.islice(self.occupancy(rules), self.steps or 1)
        sums = [[(entropies(rules(t)) @ x).sum(), x.sum()] for t, x in enumerate(stages)]
        return float(ratios(np.sum(sums, axis=0)))

    def optimum(self, place: int) -> tuple[float, Rules]:
        """The best figure for one measure alone, and the policies that have it."""
        weights, sign = np.zeros((len(self.measures), 2)), self.measures[place].sign
        weights[place, 0] = sign
        (rules, total), measure = self._solved(weights), self.measures[place]
        if total is not None and self.log is None and not self.is_ratio[place]:
            at, steps = measure.at, range(0 if measure.is_once else self.steps)
            counted = sum(at is None or bool(at(t)[1].all()) for t in steps)
            return float(sign * total / (counted or 1)) + 0.0, rules
        best = float(self.figures(rules)[place])
        for _ in range(MOST_RATIOS if self.is_ratio[place] else 0):  # Dinkelbach (1967)
            weights[place, 1] = -sign * best
            above, below = self.totals(rival := self.best(weights))[place]
            if below <= 0 or sign * (above / below - best) <= 1e-12 * abs(best):
                break
            best, rules = float(above / below), rival
        return best, rules

    @cached_property
    def is_ratio(self) -> Mask:
        """For each measure, whether the number of steps that count can depend on the strategy."""

        def varies(measure: Measure) -> bool:
            at, steps = measure.at, range(self.steps)
            masks = (measure.counted,) if at is None else (at(t)[1] for t in steps)
            is_partial = (x is not None and x.any() and not x.all() for x in masks)
            return self._ends or measure.final is not None or any(is_partial)

        pairs = zip(self.quantities, self.measures, strict=True)
        return np.array([x.per_step and varies(measure) for x, measure in pairs], dtype=bool)

    @property
    def is_episodic(self) -> bool:
        """Whether runs end, at a deadline or as a log's episodes do."""
        return bool(self.steps) or self._ends

    @cached_property
    def comes_to_rest(self) -> bool:
        """Whether the long run of a given model may be spent in final states."""
        return not self.steps and self.log is None and ending(self.design) is not None

    def rates(self, sizes: Array) -> Array:
        """What a unit of each numerator counts for, so that the wishes add up as rewards do.

        The sum is that of an episode if runs end, and otherwise that of a step, beside which a
        chance counts as it is. ``sizes`` are the denominators under any strategy.
        """
        if self.is_episodic:
            return np.ones(len(sizes))
        if self.log is None:
            return np.array([1.0 if x.final is None else 1 / _ENDLESS for x in self.measures])
        return np.where([x.is_once for x in self.measures], 1.0, 1 / sizes.max(initial=1.0))

    @property
    def _ends(self) -> bool:
        return self.log is not None and bool(self.log.is_final.any())

    def titled(self, title: str) -> str:
        """A title that says so if its figure stops at a deadline."""
        if not self.steps:
            return title
        steps = f"{self.steps:,} steps" if self.steps > 1 else "step"
        return f"{title.removesuffix(' of an episode')} over the first {steps}"

    def best(self, weights: Array, paid: Paid | None = None) -> Rules:
        """The policies with the highest weighted sum of the totals, plus what they have earned.

        A learnt model is taken at its word.
        """
        return self._solved(weights, paid)[0]

    def cautious_advantage(self, weights: Array, paid: Paid | None = None) -> Paid:
        """From a log: how far each action falls short in the cautious plan for the same sum.

        Up to a constant, what rules earn of this is that sum less what they pay for uncertainty.
        """
        model, rewards = self.design.environment, self._rewards(weights, paid)
        if self.steps:
            tables, values = [], np.zeros(model.shape[0])
            for t in reversed(range(self.steps)):
                scores = rewards(t) - caution_for(model, values)[0] + model.expect(values)
                values = np.where(model.allowed, scores, -np.inf).max(axis=1)
                tables.append(scores - values[:, None])
            return tables[::-1].__getitem__
        arriving = self._arriving(weights[:, 0])
        in_force = weights[:, 0] * [x.counted is None or x.counted.all() for x in self.measures]
        columns = weighted_columns(self.quantities, in_force)
        noise = noise_of(model, columns)
        table = rewards(0) - self.model.expect(arriving) + model.expect(arriving)
        plan = plan_for_scores(model, table, arriving, noise, columns=columns)
        advantage = np.where(model.allowed, plan.advantage, 0.0)
        return lambda stage: advantage

    def lasting(self, weights: Array) -> Array:
        """What a step comes to once any deadline has passed, with a weight for each measure."""
        return np.tensordot(weights, self._tables, 1)

    def afterwards(self, weights: Array) -> Paid | None:
        """For the last step: the most of those rewards that can be had from where it leads."""
        weights = weights * [not each.is_once for each in self.measures]
        if not (rewards := self.lasting(weights)).any():
            return None
        model = self.design.environment
        if self.log is None:
            values = np.abs(rewards).max() * _discounted(model, rewards, OUTLOOK).values
        else:
            values = plan_for_scores(model, rewards, self._arriving(weights)).values
        table = model.expect(values - self.start @ values)
        return lambda t: table if t + 1 == self.steps else 0.0

    def _rewards(self, weights: Array, paid: Paid | None) -> Paid:
        def rewards(stage: int) -> Any:
            table: Any = 0.0 if paid is None else paid(stage)
            for (above, below), (amounts, counted) in zip(
                weights, self._amounts(stage), strict=True
            ):
                table = table + above * amounts if above and amounts is not None else table
                table = table + below * counted[:, None] if below and counted is not None else table
            return table

        return rewards

    def _arriving(self, weights: Array) -> Array:
        return np.asarray(weights @ np.array([each.arriving for each in self.quantities]))

    def _solved(self, weights: Array, paid: Paid | None = None) -> tuple[Rules, float | None]:
        """The best policies, and their sum if it came with them."""
        model, rewards = self.design.environment, self._rewards(weights, paid)
        if self.steps:
            return self._backwards(rewards)
        table = rewards(0) + np.zeros(model.shape)
        if self.log is not None:
            table = self._on_cells(table, self._arriving(weights[:, 0]))
            rule = self._over_the_span(table, self.log)
            return lambda t: rule, None
        if paid is not None or any(each.final is not None for each in self.measures):
            return _as_rules(model, [_discounted(model, table, _ENDLESS).policy]), None
        found = MDP(model, table / (scale := np.abs(table).max() or 1.0)).solve(Average())
        assert found.gain is not None
        return _as_rules(model, [found.policy]), scale * float(self.start @ found.gain)

    def _backwards(self, rewards: Paid) -> tuple[Rules, float]:
        model, policies = self.design.environment, []
        values, barred = np.zeros(model.shape[0]), np.where(model.allowed, 0.0, -np.inf)
        for t in reversed(range(self.steps)):
            paid = rewards(t)
            values, policy = Bellman(model, barred + paid if np.ndim(paid) else barred, 1.0).greedy(
                values
            )
            policies.append(policy.astype(np.min_scalar_type(model.shape[1])))
        return _as_rules(model, policies[::-1]), float(self.start @ values)

    def _over_the_span(self, rewards: Array, log: Log) -> Array:
        """The best rule for the cells' rewards. Where there is no data, it is the logged one."""
        model, footing = self.design.environment, self._footing
        horizon = max(sum(length * share for length, share in footing.stages), 2.0)
        fine = self._fine.restricted(model.allowed[self._bins])
        rewards = rewards * footing.counted[:, None]
        advantage = _discounted(fine, rewards, horizon).advantage
        if self._detail is not None:
            detail = self._detail._replace(model=fine)
            advantage = binned_advantage(detail, model.allowed, rewards, advantage, 1 - 1 / horizon)
        is_known = self._in_bins(footing.counted[:, None].astype(float)) > 0
        best = np.eye(model.shape[1])[advantage.argmax(axis=1)]
        return np.where(is_known, best, habit(log.counts, model.allowed))

    def _stages(self, rules: Rules) -> Iterator[Array]:
        """The occupancy on the finest model."""
        if self.steps:
            shares = self.start
            for t in range(self.steps):
                yield (taken := shares[:, None] * rules(t))
                shares = taken.reshape(-1) @ self.model.checked_matrix
        elif self.log is not None:
            yield Flow(self._fine, rules(0)[self._bins], self._footing).steps
        else:
            chain = Chain(self.model, rules(0))
            yield chain.long_run(self.start)[:, None] * chain.rule
            visits = (
                np.zeros(len(self.start)) if chain.recurrent.all() else chain.visits(self.start)
            )
            yield np.where(chain.recurrent, 0.0, visits)[:, None] * chain.rule

    def _in_bins(self, table: Array) -> Array:
        return table if self._detail is None else group_sums(self._bins, table, len(self.start))

    def _on_cells(self, table: Array, arriving: Array) -> Array:
        """A table for each cell, given the part of it that is paid on arrival."""
        if self._detail is None:
            return table
        acting = table - self.model.expect(arriving)
        return np.asarray(acting[self._bins] + self._fine.expect(arriving[self._bins]))

    @cached_property
    def _footing(self) -> Footing:
        model = self.design.model if self._detail is None else self._detail.model
        world, within = world_of(model), None
        if self._first is not None:
            first = start_distribution(world_of(self.design.model), self._first)
            within = first if self._detail is None else first[self._bins[: world.shape[0]]]
        log = world.source_log()
        assert log is not None
        plain = Footing.on(world, log, within)
        return plain._replace(
            start=begun(model, plain.start),
            final=lifted(model, plain.final),
            counted=lifted(model, plain.counted),
        )

    def _quantity(self, measure: Measure) -> Quantity:
        if self.log is not None and not measure.is_once:
            found = of_measure(measure, self.log)
            return found._replace(title=self.titled(found.title)) if measure.at is None else found
        arriving = np.zeros(len(self.start)) if measure.arriving is None else measure.arriving
        acting, title = measure.table - arriving[:, None], TITLES[measure.kind].format(measure.name)
        if measure.kind == "risk" and self.steps:
            if (ever := self._ever(arriving > 0)) is None:
                title = f"Chance of entering {measure.name} within {self.steps} steps"
            else:
                arriving = ever
        return Quantity(
            title, measure.kind, measure.name, acting, arriving, not measure.is_once, measure
        )

    def _ever(self, states: Mask) -> Array | None:
        """The chance of entering after the deadline; unless that is certain, or a log's guess."""
        if self.log is not None:
            return None
        rule = self.design.applied_rule(self.design.steps)
        chances = Chain(self.model, rule).reach(states).probability
        return None if self.start @ chances > 1 - 1e-9 else chances

    @cached_property
    def _tables(self) -> list[Array]:
        """What each step comes to. Except in the long run, a state counts on arrival."""
        if not self.steps and self.log is None:
            return [np.ascontiguousarray(each.table) for each in self.measures]
        return [each.acting + self.model.expect(each.arriving) for each in self.quantities]

    def _amounts(self, stage: int) -> Iterator[tuple[Any, Any]]:
        """For each measure, what a stage's steps add to its numerator and to its denominator."""
        for each in zip(self.measures, self.quantities, self._tables, strict=True):
            measure, quantity, table = each
            weights: Any = (
                np.ones(len(table)) if measure.skipped is None else 1.0 * ~measure.skipped
            )
            if measure.at is not None:
                table, weights = measure.at(stage)
            elif measure.is_once and self.steps:
                weights *= stage + 1 == min(measure.within or self.steps, self.steps)
            elif measure.is_once and self.log is not None:
                table = table - quantity.arriving[:, None]
            elif self.log is not None:
                weights *= ~self.log.is_final
            elif not self.steps:
                weights *= (1.0, 0.0)[stage] if measure.final is None else (_ENDLESS, 1.0)[stage]
            if not weights.any():
                yield None, None
            else:
                table = table if (weights == 1).all() else table * weights[:, None]
                yield table, weights if quantity.per_step else None


def ratios(totals: Array) -> Array:
    """The figures, from their numerators and denominators. One that never counted is 0."""
    return np.asarray(totals[..., 0] / np.where(totals[..., 1] > 0, totals[..., 1], 1.0))


def _discounted(model: Environment, rewards: Array, horizon: float) -> Solution:
    """The plan for an effective horizon, with values in units of the largest reward."""
    process = MDP(model, rewards / (np.abs(rewards).max() or 1.0))
    return process.solve(Discounted(1 - 1 / horizon), _TOLERANCE)


def _as_rules(model: Environment, policies: Sequence[Positions]) -> Rules:
    choices = np.eye(model.shape[1])
    return lambda t: np.take(choices, policies[min(t, len(policies) - 1)], axis=0)
