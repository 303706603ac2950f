"""The judge for a strategy that remembers or that varies with the step, by the learnt models.

A fold's strategy is worked out exactly on the whole log's model and on the model that chose it.
The jackknife's pseudo-value ``F·whole − (F − 1)·own`` is then what the held-out fold says of it, to
first order, and the folds' spread gives the interval. The logged behaviour is put through the
same models. Where they get its time in the wished states wrong, that is added to the interval.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fpdframe.analysis.held_out.figures import Figure
from fpdframe.analysis.held_out.folds import FOLDS, Split
from fpdframe.analysis.held_out.quantities import Quantity, counter, weights_of
from fpdframe.analysis.held_out.verdict import UNLOGGED, in_words
from fpdframe.analysis.metrics import Assessment, Metric
from fpdframe.analysis.outcomes import Outcomes, Rules
from fpdframe.core.arrays import Array, Mask, group_sums
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.log import Log
from fpdframe.core.policies import as_rule
from fpdframe.core.product import lifted, world_of
from fpdframe.design.logged import habit
from fpdframe.design.result import Design


def judge_by_model(
    design: Design,
    rule: ArrayLike | None,
    level: float,
    start: Label | None,
    split: Split,
    designs: Sequence[Design],
) -> Assessment:
    """The assessment, given the design of each fold."""
    world = _unshrunk(design)
    whole = Outcomes(design, start, world)
    model, log, listed = whole.design.model, whole.log, whole.quantities
    assert log is not None
    given = None if rule is None else as_rule(model, lifted(model, rule))
    usual, even = (
        _usual(log, model.allowed, model.shape[0] // world.shape[0]),
        habit(log.counts > 0, model.allowed),
    )
    modelled, ours, logged = whole.figures(lambda t: usual), [], []
    for each in designs:
        without = Outcomes(design, start, own := _unshrunk(each))
        logged.append(FOLDS * modelled - (FOLDS - 1) * without.figures(lambda t: usual))
        rules: Rules = each.unfolded.applied_rule if given is None else lambda t: given
        models = (
            (whole, without)
            if given is not None
            else (Outcomes(each, start, x) for x in (world, own))
        )
        ours.append(np.array([FOLDS, 1 - FOLDS]) @ [x.figures(rules) for x in models])
    seen, random = (
        _as_logged(whole, log, np.ones(len(log), bool), modelled),
        whole.figures(lambda t: even),
    )
    logged = [_as_logged(whole, log, split.folds() == fold, x) for fold, x in enumerate(logged)]
    misses = np.abs(seen - modelled) * [
        x.states is not None or x.reached is not None for x in whole.measures
    ]

    metrics = []
    for place, quantity in enumerate(listed):
        value, *ends = _estimate(np.array(ours)[:, place], misses[place], level)
        if whole.measures[place].kind in ("danger", "risk"):
            followed: Rules = whole.design.applied_rule if given is None else lambda t: given
            ends[1] += _unseen(whole, followed, quantity, level)
        value, low, high, *others = np.clip(
            [value, *ends, random[place], seen[place]], *quantity.bounds()
        ).tolist()
        metrics.append(Metric(*quantity[:3], value, others[0], None, others[1], (low, high)))
    weights = weights_of(listed)
    # One wish is given in its own units, and several add up as their rewards do.
    if is_sum := np.count_nonzero(weights) > 1:
        sizes = whole.totals(lambda t: usual)[:, 1]
        weights = weights * whole.rates(sizes) * sizes
    gain = _estimate(np.subtract(ours, logged) @ weights, float(np.abs(weights) @ misses), level)
    if is_sum and whole.steps:
        total = counter(log, whole.titled("Weighted sum of the wishes"))
        verdict, summary = in_words([total], np.ones(1), gain, level, False)
    else:
        verdict, summary = in_words(
            listed, weights, gain, level, bool(is_sum) and whole.is_episodic
        )
    return Assessment(
        tuple(metrics), level, verdict, summary, gain[0], (gain[1], gain[2]), (UNLOGGED,)
    )


def _unshrunk(design: Design) -> Environment:
    """A design's world without the prior, whose pull every fold would share."""
    world = world_of(design.unfolded.model)
    return world.observed_model().with_amounts_of(world)


def _unseen(whole: Outcomes, rules: Rules, harm: Quantity, level: float) -> float:
    """The harm that the least tried step could hide, though none was seen (Fay and Feuer)."""
    assert whole.log is not None
    steps = sum(whole.occupancy(rules)) * ~whole.log.is_final[:, None]
    shape = world_of(whole.model).shape  # each value of the memory rests on the same evidence
    weights = (steps / np.maximum(whole.log.counts, 1)).reshape(-1, *shape).sum(axis=0)
    events = -np.log((1 - level) / 2) * weights.max()
    return float(events / max(steps.sum(), 1e-300) if harm.per_step else events)


def _estimate(pseudo_values: Array, margin: float, level: float) -> list[float]:
    """The mean and its bounds. Each fold also helped to choose the others' strategies, which can
    double the variance."""
    figure = Figure(float(pseudo_values.mean()), pseudo_values / FOLDS)
    low, high = figure._replace(further=figure.variance / 2).interval(level)
    return [figure.value, low - float(margin), high + float(margin)]


def _usual(log: Log, allowed: Mask, values: int) -> Array:
    """The logged rule: the state's, times the odds that the memory adds to each action."""
    plain, value = habit(log.counts, allowed), log.state.astype(np.intp) // (len(allowed) // values)
    seen = group_sums(value, np.eye(plain.shape[1])[log.action], values)
    odds = (seen + 1) / (group_sums(value, plain[log.state], values) + 1)
    return habit(plain * odds.repeat(len(allowed) // values, axis=0), allowed)


def _as_logged(whole: Outcomes, log: Log, kept: Mask, modelled: Array) -> Array:
    """The means of some of the log's steps, for what is counted at every step; else the model's."""
    seen, going = modelled.copy(), kept & ~log.is_final[log.state]
    for place, each in enumerate(whole.quantities if not whole.steps else ()):
        measure = whole.measures[place]
        steps = going if measure.counted is None else going & measure.counted[log.state]
        if not measure.is_once and steps.any():
            total = (each.acting[log.state, log.action] + each.arriving[log.next_state]) @ steps
            seen[place] = total / (steps if each.per_step else kept[log.firsts]).sum().clip(1)
    return seen
