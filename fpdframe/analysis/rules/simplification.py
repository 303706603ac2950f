"""The smallest tree of thresholds that keeps most of a strategy's gain.

A wrong action loses its advantage under the strategy, times the visits to its state. Trees of
rising size are grown on those losses, and each is evaluated exactly on the model. The visits are
those of the strategy and of the trees so far, since a tree strays where the strategy does not
(Bastani, Pu and Solar-Lezama 2018).

A model from a log flatters some rarely tried actions. So a tree is also judged by the advantages of
the cautious plan, whose sum over a rule's visits is what it loses against that plan (Kakade and
Langford 2002), and the worse of the two judgements counts.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import final

import attrs
import numpy as np

from fpdframe.analysis.footing import Flow, Footing
from fpdframe.analysis.held_out.judge import weighted, weighted_columns
from fpdframe.analysis.held_out.quantities import Quantity, quantities, weights_of
from fpdframe.analysis.measures import measures, start_distribution
from fpdframe.analysis.outcomes import OUTLOOK, span_of
from fpdframe.analysis.rules.tree import Grower, Node, is_ordered, wording
from fpdframe.core.arrays import Array, Mask, Positions, check_number, group_sums
from fpdframe.core.attributes import Label, label_text
from fpdframe.core.environment import Environment, Estimate
from fpdframe.core.log import Log
from fpdframe.core.product import Product, world_of
from fpdframe.core.theory import Remembering, found_in
from fpdframe.design.caution import cost_of_leaving, noise_of, plan_for_scores, within_bins
from fpdframe.design.logged import habit
from fpdframe.design.quantified import following
from fpdframe.design.remembering import RememberingDesign
from fpdframe.design.result import Design
from fpdframe.design.safety import permitted_actions
from fpdframe.mdp import end_components

#: More tests than this no longer fit a screen, or a head.
MOST_TESTS = 20
#: The share of the gain that rules keep by default. A few thresholds seldom keep all of it.
KEEP = 0.95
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
    #: One less what they lose on the model, as a share of the size of the gain; at most 1.
    kept: float
    #: The number of tests.
    tests: int
    #: The full strategy's gain on the model. Limits can make it negative.
    gain: float

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def simplify(
    design: Design, keep: float = KEEP, *, start: Label | None = None
) -> SimpleRules | None:
    """The fewest thresholds that were found to keep a share of the gain; ``None`` if 20 cannot.

    The gain is over the logged behaviour, or else over acting at random. The rules keep the limits,
    and pay as the design does for thin evidence and for leaving the logged range. Where states are
    counted, they advise only what was tried there. They may test what the strategy remembers. One
    with a deadline, several memories or a goal that pays once has none.

    Args:
        design: The design.
        keep: The share of the gain to keep.
        start: The first state, as in :func:`assess`.
    """
    check_number("keep", keep, above=0, at_most=1)
    if not can_simplify(design):
        return None
    search = _Search(design, start)
    for tests in range(len(search.held), MOST_TESTS + 1):
        tree = search.tree(tests)
        if (kept := search.kept(tree)) >= keep - 1e-9:
            parts, names = (
                design.unfolded.states.with_attributes().attributes,
                list(map(label_text, design.actions)),
            )
            simple = search.design(tree)
            if design.procedure is not None:
                simple = simple.made_by(partial(_again, design.procedure, tree.tests, start))
            lines = tuple(wording(tree, parts, names))
            return SimpleRules(lines, simple, kept, tree.tests, search.gain)
    return None


def can_simplify(design: Design) -> bool:
    """Whether one rule serves at every step, and at most one memory, of no goal, is to be tested.

    Several memories are joined into one, whose labels make no readable tests.
    """
    memories = len(found_in(design.wishes, Remembering))
    is_goal = bool(memories) and any(each.is_once for each in measures(design))
    return not (span_of(design) or is_goal or memories > 1)


def of_size(design: Design, tests: int, start: Label | None) -> Design:
    """The design that follows a tree with so many tests."""
    search = _Search(design, start)
    search.follow(search.tree(tests))
    return search.design(search.tree(tests))


def _again(procedure: Callable[[Log], Design], tests: int, start: Label | None, log: Log) -> Design:
    return of_size(procedure(log), tests, start)


class _Search:
    """Grows and evaluates trees on a design's finest model."""

    def __init__(self, design: Design, start: Label | None) -> None:
        self._stated, design = design, design.unfolded
        self._design, log, states = (
            design,
            design.model.source_log(),
            design.states.with_attributes(),
        )
        self._bins: Positions
        self._listed: list[Quantity]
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
        self.held = _held(design.model, self._allowed)
        first = start_distribution(design.model, start)[self._bins]
        if log is None or fine is None:
            everywhere = np.ones(len(states), dtype=bool)
            self._footing = Footing(first, ((OUTLOOK, 1.0),), ~everywhere, everywhere, 1)
            self._amounts = [(each.sign * each.weight * each.table, 0 * first) for each in wished]
            usual, logged = habit(model.allowed, model.allowed), first
            self._listed = []
        else:
            self._footing = Footing.on(model, fine, None if start is None else first)
            self._listed = listed = list(quantities(wished, log))
            self._amounts = [
                (
                    weight * each.acting[self._bins]
                    + within_bins(design.model, weighted_columns([each], np.array([weight]))),
                    weight * each.arriving[self._bins],
                )
                for each, weight in zip(listed, weights_of(listed), strict=True)
            ]
            usual, logged = (
                habit(fine.counts, model.allowed),
                fine.counts.sum(axis=1) / fine.counts.sum(),
            )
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
        self.gain = float(self._ours.sum() - self._usual.sum())
        self._flow = flow
        q = acting + self._model.expect(arriving + flow.values(acting, arriving)[1][0])
        # The strategy's own action loses nothing, though caution chose it over one that looks
        # better.
        # A regression has few lucky rows and a slow plan, so there that plan only judges the trees.
        tables = [q] if design.model.rests_on_readings() else [q, -self._doubted]
        regrets = [(flow.rule * x).sum(axis=1, keepdims=True) - x for x in tables]
        self._regret = np.max(regrets, axis=0).clip(0) * self._footing.counted[:, None]
        self._regret += (
            1e-3 * self._regret.mean() * (1 - flow.rule) * self._footing.counted[:, None]
        )
        self._base = _shares(flow) + _LOGGED * logged + _EVERYWHERE / len(logged)
        self._strayed: list[Array] = []

    def tree(self, tests: int) -> Node:
        visits = self._base + (np.mean(self._strayed[-2:], axis=0) if self._strayed else 0.0)
        losses = group_sums(self._bins, self._regret * visits[:, None], len(self._allowed))
        losses += ~self._allowed * (losses.sum() or 1.0)
        size = world_of(self._design.model).shape[0]
        losses.reshape(-1, size, losses.shape[1])[list(self.held)] = 0
        tree = self._grower.grow(losses, tests - len(self.held))
        for value, action in reversed(self.held.items()):
            tree = Node(0, 0, value, (Node(action), tree))
        return tree

    def follow(self, tree: Node) -> Flow | None:
        """A tree's course, which later trees learn from; ``None`` if it breaks a limit."""
        rule = self._rule(tree)
        if rule[~self._allowed].any():
            return None
        flow = Flow(self._model, rule[self._bins], self._footing)
        self._strayed.append(_shares(flow))
        return flow

    def kept(self, tree: Node) -> float:
        """The share of the gain; ``−∞`` if the tree breaks a limit, or gives up a wish."""
        if (flow := self.follow(tree)) is None:
            return -np.inf
        ours, lost = self._ours.sum(), self._ours - self._earned(flow)
        gain = max(abs(self.gain), 1e-9 * abs(ours), 1e-300)
        is_traded = len(lost) > 1 and lost.max() > _MOST_TRADED * gain > lost.sum()
        nothing = np.zeros(len(self._bins))
        strays, doubts = (
            flow.total(each, nothing) - self._flow.total(each, nothing)
            for each in (self._leaving, self._doubted)
        )
        loss = max(lost.sum() + max(strays, 0.0), doubts, 0.0)
        return -np.inf if is_traded else float(1 - loss / gain)

    def design(self, tree: Node) -> Design:
        rule = self._rule(tree)
        breaks = (rule * ~self._allowed).any(axis=1, keepdims=True)
        whole = following(self._design, np.where(breaks, self._design.rule(), rule), self._allowed)
        if isinstance(whole.model, Product):
            return RememberingDesign.of(whole, self._stated.wishes)
        return whole

    @cached_property
    def _doubted(self) -> Array:
        if not self._listed:
            return np.zeros(self._model.shape)
        return _cautious_losses(self._design, self._allowed, self._listed)[self._bins]

    def _rule(self, tree: Node) -> Array:
        return np.asarray(np.eye(self._allowed.shape[1])[self._grower.actions(tree)])

    def _earned(self, flow: Flow) -> Array:
        return np.array([flow.total(*each) for each in self._amounts])


def _shares(flow: Flow) -> Array:
    return np.asarray(flow.steps.sum(axis=1) / max(flow.steps.sum(), 1e-300))


def _held(model: Environment, allowed: Mask) -> dict[int, int]:
    """The values of the memory that leave only one action, each with that action.

    They are tested first. Among the others, no single test of a reading might save anything.
    """
    if not isinstance(model, Product) or len(model.memory) == 1:
        return {}
    open_to = np.logical_or.reduce(allowed.reshape(-1, *model.world.shape), axis=1)
    is_held = (open_to.sum(axis=1) == 1) & (not is_ordered(model.memory.attribute))
    return {value: int(open_to[value].argmax()) for value in np.flatnonzero(is_held).tolist()}


def _cautious_losses(design: Design, allowed: Mask, listed: Sequence[Quantity]) -> Array:
    """``(S, A)``: what each allowed action loses, once all have paid for their uncertainty."""
    model, weights = design.model.restricted(allowed), weights_of(listed)
    (acting, arriving), columns = weighted(listed, weights), weighted_columns(listed, weights)
    noise = noise_of(model, columns)
    plan = plan_for_scores(model, acting + model.expect(arriving), arriving, noise, None, columns)
    return np.where(allowed, -plan.advantage, 0.0)


def _within_limits(design: Design) -> Mask:
    """The actions that rules may advise: the design's own, as a rule.

    Only a regression can say what an action does where it was not tried, and even that may not be
    trusted with forbidden states or a hold.
    """
    model, own = design.model, design.environment
    if model.source_log() is None:
        return own.allowed & ~_shunned_for_good(own, design.rule())
    is_free = design.wishes.forbidden_states(model) is None and not isinstance(model, Product)
    if is_free and model.rests_on_readings():
        return permitted_actions(model, design.wishes)
    return own.allowed


def _shunned_for_good(model: Environment, rule: Array) -> Mask:
    """The actions that a rule never takes, and that may leave an end component for good.

    However rare that is, and so however little it loses over a span, it comes in the end.
    """
    if model.explicit_matrix() is None:
        return np.zeros(model.shape, dtype=bool)
    inner = end_components(model).inner
    return np.asarray((rule == 0) & ~inner & (inner * rule).any(axis=1, keepdims=True))
