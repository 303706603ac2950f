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
from fpdframe.analysis.held_out.judge import greedy, weighted_columns
from fpdframe.analysis.held_out.quantities import Quantity, of_measure
from fpdframe.analysis.measures import Measure, entropies, measures, start_distribution
from fpdframe.analysis.metrics import TITLES
from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.product import Product, begun, lifted, world_of
from fpdframe.design.caution import caution_for, plan_for_scores
from fpdframe.design.result import Design
from fpdframe.mdp import MDP, Average, Chain, Discounted
from fpdframe.mdp.solvers.bellman import Bellman

#: The ``(S, A)`` rule at each step from 0.
Rules: TypeAlias = Callable[[int], Array]

#: Beside the steps of an episode that ends, those of one that does not count as so many.
_ENDLESS = 1e6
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

    def occupancy(self, rules: Rules) -> Iterator[Array]:
        """The steps of each stage: one step, a log's span, or the long run and before."""
        if self.steps:
            shares = self.start
            for t in range(self.steps):
                yield (taken := shares[:, None] * rules(t))
                shares = taken.reshape(-1) @ self.model.checked_matrix
        elif self.log is not None:
            yield Flow(self.model, rules(0), self._footing).steps
        else:
            chain = Chain(self.model, rules(0))
            yield chain.long_run(self.start)[:, None] * chain.rule
            visits = (
                np.zeros(len(self.start)) if chain.recurrent.all() else chain.visits(self.start)
            )
            yield np.where(chain.recurrent, 0.0, visits)[:, None] * chain.rule

    def totals(self, rules: Rules) -> Array:
        """``(measures, 2)``: each figure's numerator and denominator."""
        totals = np.array([[0.0, 1.0 - each.per_step] for each in self.quantities]).reshape(-1, 2)
        for stage, taken in enumerate(self.occupancy(rules)):
            for row, (amounts, counted) in zip(totals, self._amounts(stage), strict=True):
                row[0] += 0.0 if amounts is None else np.vdot(taken, amounts)
                row[1] += 0.0 if counted is None else (counted @ taken).sum()
        return totals

    def figures(self, rules: Rules) -> Array:
        """Each measure's figure."""
        return ratios(self.totals(rules))

    def entropy(self, rules: Rules) -> float:
        """The mean entropy of the rules that are followed, in bits."""
        stages = itertools.islice(self.occupancy(rules), self.steps or 1)
        sums = [[(entropies(rules(t)) @ x).sum(), x.sum()] for t, x in enumerate(stages)]
        return float(ratios(np.sum(sums, axis=0)))

    def optimum(self, place: int) -> float:
        """The best figure for one measure alone."""
        weights, sign = np.zeros((len(self.measures), 2)), self.measures[place].sign
        weights[place, 0] = sign
        (rules, total), measure = self._solved(weights), self.measures[place]
        if total is not None and self.log is None and not self.is_ratio[place]:
            at, steps = measure.at, range(0 if measure.is_once else self.steps)
            counted = sum(at is None or bool(at(t)[1].all()) for t in steps)
            return float(sign * total / (counted or 1)) + 0.0
        best = float(self.figures(rules)[place])
        for _ in range(MOST_RATIOS if self.is_ratio[place] else 0):  # Dinkelbach (1967)
            weights[place, 1] = -sign * best
            above, below = self.totals(self.best(weights))[place]
            if below <= 0 or sign * (above / below - best) <= 1e-12 * abs(best):
                break
            best = float(above / below)
        return best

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

    def factors(self, sizes: Array) -> Array:
        """What puts figures with these denominators on a common one, as adding rewards does.

        That is an episode if runs end, and otherwise a step. In the long run, a chance and a mean
        within episodes count as they are.
        """
        if self.is_episodic:
            return sizes
        plain = np.array([x.final is None and not x.is_once for x in self.measures], dtype=bool)
        return np.where(plain, sizes / sizes.max(initial=1.0, where=plain), 1.0)

    @property
    def _ends(self) -> bool:
        return self.log is not None and bool(self.log.is_final.any())

    def best(self, weights: Array) -> Rules:
        """The policies with the highest weighted sum of the numerators and the denominators."""
        return self._solved(weights)[0]

    def _solved(self, weights: Array) -> tuple[Rules, float | None]:
        """Those policies, and that sum if it came with them."""
        model = self.design.environment

        def rewards(stage: int) -> Any:
            table: Any = 0.0
            for (above, below), (amounts, counted) in zip(
                weights, self._amounts(stage), strict=True
            ):
                table = table + above * amounts if above and amounts is not None else table
                table = table + below * counted[:, None] if below and counted is not None else table
            return table

        if self.steps:
            return self._backwards(rewards)
        table = rewards(0) + np.zeros(model.shape)
        if self.log is not None:
            arriving = weights[:, 0] @ np.array([each.arriving for each in self.quantities])
            whole = not isinstance(model, Product)  # a memory may put a wish out of force
            columns = weighted_columns(self.quantities, weights[:, 0]) if whole else []
            rule = greedy(plan_for_scores(model, table, arriving, columns=columns))
            return lambda t: rule, None
        process = MDP(model, table / (scale := np.abs(table).max() or 1.0))
        ends = any(each.final is not None for each in self.measures)
        found = (
            process.solve(Discounted(1 - 1 / _ENDLESS), 1e-2) if ends else process.solve(Average())
        )
        total = None if found.gain is None else scale * float(self.start @ found.gain)
        return _as_rules(model, [found.policy]), total

    def _backwards(self, rewards: Callable[[int], Any]) -> tuple[Rules, float]:
        model, policies = self.design.environment, []
        values, barred = np.zeros(model.shape[0]), np.where(model.allowed, 0.0, -np.inf)
        for t in reversed(range(self.steps)):
            paid = rewards(t)
            paid = paid - caution_for(model, values)[0] if self.log else paid
            values, policy = Bellman(model, barred + paid if np.ndim(paid) else barred, 1.0).greedy(
                values
            )
            policies.append(policy.astype(np.min_scalar_type(model.shape[1])))
        return _as_rules(model, policies[::-1]), float(self.start @ values)

    @cached_property
    def _footing(self) -> Footing:
        model = self.design.model
        log = world_of(model).source_log()
        assert log is not None
        plain = Footing.of(log, self._first)
        counted = np.asarray(model.evidence_counts()).any(axis=1) & ~lifted(model, plain.final)
        return Footing(
            begun(model, plain.start),
            plain.stages,
            lifted(model, plain.final),
            counted,
            plain.episodes,
        )

    def _quantity(self, measure: Measure) -> Quantity:
        if self.log is not None and not measure.is_once:
            return of_measure(measure, self.log)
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


def _as_rules(model: Environment, policies: Sequence[Positions]) -> Rules:
    choices = np.eye(model.shape[1])
    return lambda t: np.take(choices, policies[min(t, len(policies) - 1)], axis=0)
