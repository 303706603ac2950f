"""The smallest tree of thresholds that keeps most of a strategy's gain.

A wrong action loses its advantage under the strategy, times the visits to its state. Trees of
rising size are grown on those losses, and each is evaluated exactly on the model. The visits are
those of the strategy and of the trees so far, since a tree strays where the strategy does not
(Bastani, Pu and Solar-Lezama 2018).
"""

from collections.abc import Callable
from functools import partial
from typing import final

import attrs
import numpy as np

from fpdframe.analysis.footing import Flow, Footing
from fpdframe.analysis.held_out.judge import weighted_columns
from fpdframe.analysis.held_out.quantities import quantities, weights_of
from fpdframe.analysis.measures import measures, start_distribution
from fpdframe.analysis.outcomes import needs_course
from fpdframe.analysis.rules.tree import Grower, Node, wording
from fpdframe.core.arrays import Array, Mask, Positions, check_number, group_sums
from fpdframe.core.attributes import Label, label_text
from fpdframe.core.environment import Estimate
from fpdframe.core.log import Log
from fpdframe.design.caution import cost_of_leaving, within_bins
from fpdframe.design.logged import habit
from fpdframe.design.quantified import following
from fpdframe.design.result import Design
from fpdframe.design.safety import permitted_actions

#: More tests than this no longer fit a screen, or a head.
MOST_TESTS = 20
#: A given model is followed for so many steps, as look-ahead does at the least.
_SPAN = 1e3
#: The share of the visits that goes to the log's states, and to all, so that those get sound
#: advice.
_LOGGED, _EVERYWHERE = 0.05, 0.005
#: The weighted sum cannot see one wish traded for another, as where a target was met by mixing two
#: rules. So no single wish may lose more than this share of the gain.
_MOST_TRADED = 0.25


@final
@attrs.frozen(eq=False, repr=False)
class SimpleRules:
    """A few thresholds in place of a table."""

    #: The rules in words, to be read from the top.
    lines: tuple[str, ...]
    #: The design that follows them. Assess it, or hand over its strategy.
    design: Design
    #: The share of the gain that they keep, on the model.
    kept: float
    #: The number of tests.
    tests: int

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def simplify(
    design: Design, keep: float = 0.95, *, start: Label | None = None
) -> SimpleRules | None:
    """The fewest thresholds that were found to keep a share of the gain; ``None`` if 20 cannot.

    The gain is over the logged behaviour, or else over acting at random. The rules keep the limits,
    and pay as the design does for leaving the logged range. A strategy that remembers, or that
    varies with the step, has none.

    Args:
        design: The design.
        keep: The share of the gain to keep.
        start: The first state, as in :func:`assess`.
    """
    check_number("keep", keep, above=0, at_most=1)
    if needs_course(design):
        return None
    search = _Search(design, start)
    for tests in range(MOST_TESTS + 1):
        tree = search.tree(tests)
        if (kept := search.kept(tree)) >= keep - 1e-9:
            parts, names = (
                design.states.with_attributes().attributes,
                list(map(label_text, design.actions)),
            )
            simple = search.design(tree)
            if design.procedure is not None:
                simple = simple.made_by(partial(_again, design.procedure, tree.tests, start))
            return SimpleRules(tuple(wording(tree, parts, names)), simple, kept, tree.tests)
    return None


def of_size(design: Design, tests: int, start: Label | None) -> Design:
    """The design that follows a tree with so many tests."""
    search = _Search(design, start)
    search.kept(search.tree(tests))
    return search.design(search.tree(tests))


def _again(procedure: Callable[[Log], Design], tests: int, start: Label | None, log: Log) -> Design:
    return of_size(procedure(log), tests, start)


class _Search:
    """Grows and evaluates trees on a design's finest model."""

    def __init__(self, design: Design, start: Label | None) -> None:
        self._design, log, states = (
            design,
            design.model.source_log(),
            design.states.with_attributes(),
        )
        self._bins: Positions
        model, self._bins, fine = design.model.detail() or (
            design.model,
            np.arange(len(states)),
            log,
        )
        self._model, self._grower = (
            model.smoothed_model(),
            Grower(states.attributes, states.codes()),
        )
        self._allowed, wished = _within_limits(design), measures(design, weighs_targets=True)
        first = start_distribution(design.model, start)[self._bins]
        if log is None or fine is None:
            everywhere = np.ones(len(states), dtype=bool)
            self._footing = Footing(first, ((_SPAN, 1.0),), ~everywhere, everywhere, 1)
            self._amounts = [(each.sign * each.weight * each.table, 0 * first) for each in wished]
            usual, logged = habit(model.allowed, model.allowed), first
        else:
            self._footing = Footing.on(model, fine, None if start is None else first)
            listed = list(quantities(wished, log))
            self._amounts = [
                (
                    weight * each.acting[self._bins]
                    + within_bins(design.model, weighted_columns([each], np.array([weight]))),
                    weight * each.arriving[self._bins],
                )
                for each, weight in zip(listed, weights_of(listed), strict=True)
            ]
            usual, logged = habit(fine.counts, model.allowed), fine.counts.sum(axis=1) / len(fine)
        acting = sum((each for each, _ in self._amounts), np.zeros(model.shape))
        arriving = sum((each for _, each in self._amounts), np.zeros(model.shape[0]))
        self._leaving = np.zeros(model.shape)
        if isinstance(self._model, Estimate):
            self._leaving = cost_of_leaving(self._model, acting + self._model.expect(arriving))
        acting -= self._leaving
        flow = Flow(self._model, design.rule()[self._bins], self._footing)
        self._ours, self._usual = (
            self._earned(flow),
            self._earned(Flow(self._model, usual, self._footing)),
        )
        self._left = flow.total(self._leaving, 0 * arriving)
        q = acting + self._model.expect(arriving + flow.values(acting, arriving)[1][0])
        # The strategy's own action loses nothing, though caution chose it over one that looks
        # better.
        self._regret = ((flow.rule * q).sum(axis=1, keepdims=True) - q).clip(
            0
        ) * self._footing.counted[:, None]
        self._regret += (
            1e-3 * self._regret.mean() * (1 - flow.rule) * self._footing.counted[:, None]
        )
        self._base = _shares(flow) + _LOGGED * logged + _EVERYWHERE / len(logged)
        self._strayed: list[Array] = []

    def tree(self, tests: int) -> Node:
        visits = self._base + (np.mean(self._strayed[-2:], axis=0) if self._strayed else 0.0)
        losses = group_sums(self._bins, self._regret * visits[:, None], len(self._allowed))
        return self._grower.grow(losses + ~self._allowed * (losses.sum() or 1.0), tests)

    def kept(self, tree: Node) -> float:
        """The share of the gain; ``−∞`` if the tree breaks a limit, or gives up a wish."""
        rule = self._rule(tree)
        if rule[~self._allowed].any():
            return -np.inf
        flow = Flow(self._model, rule[self._bins], self._footing)
        self._strayed.append(_shares(flow))
        ours, lost = self._ours.sum(), self._ours - self._earned(flow)
        gain = max(abs(ours - self._usual.sum()), 1e-9 * abs(ours), 1e-300)
        is_traded = len(lost) > 1 and lost.max() > _MOST_TRADED * gain > lost.sum()
        strays = max(flow.total(self._leaving, np.zeros(len(self._bins))) - self._left, 0.0)
        return -np.inf if is_traded else float(1 - (lost.sum() + strays) / gain)

    def design(self, tree: Node) -> Design:
        rule = self._rule(tree)
        breaks = (rule * ~self._allowed).any(axis=1, keepdims=True)
        return following(self._design, np.where(breaks, self._design.rule(), rule), self._allowed)

    def _rule(self, tree: Node) -> Array:
        return np.asarray(np.eye(self._allowed.shape[1])[self._grower.actions(tree)])

    def _earned(self, flow: Flow) -> Array:
        return np.array([flow.total(*each) for each in self._amounts])


def _shares(flow: Flow) -> Array:
    return np.asarray(flow.steps.sum(axis=1) / max(flow.steps.sum(), 1e-300))


def _within_limits(design: Design) -> Mask:
    """A rule may reach to where its action was not tried, unless some states are forbidden."""
    if design.wishes.forbidden_states(design.model) is not None:
        return design.environment.allowed
    return permitted_actions(design.model, design.wishes)
