"""The judge for a strategy that remembers or that varies with the step, by the learnt models.

A fold's strategy is worked out exactly on the whole log's model and on the model that chose it.
The jackknife's pseudo-value ``F·whole − (F − 1)·own`` is then what the held-out fold says of it, to
first order, and the folds' spread gives the interval. The logged behaviour is put through the
same models. What they get wrong about it is added to each interval.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fpdframe.analysis.held_out.figures import Figure
from fpdframe.analysis.held_out.folds import FOLDS
from fpdframe.analysis.held_out.quantities import weights_of
from fpdframe.analysis.held_out.verdict import UNLOGGED, in_words
from fpdframe.analysis.metrics import Assessment, Metric
from fpdframe.analysis.outcomes import Outcomes, Rules
from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Label
from fpdframe.core.log import Log
from fpdframe.core.product import lifted, world_of
from fpdframe.design.logged import habit
from fpdframe.design.result import Design
from fpdframe.mdp.rules import as_rule


def judge_by_model(
    design: Design,
    rule: ArrayLike | None,
    level: float,
    start: Label | None,
    designs: Sequence[Design],
) -> Assessment:
    """The assessment, given the design of each fold."""
    whole, world = Outcomes(design, start), world_of(design.unfolded.model)
    model, log, listed = whole.design.model, whole.log, whole.quantities
    assert log is not None
    given = None if rule is None else as_rule(model, lifted(model, rule))
    usual, even = _usual(log, model.allowed), habit(log.counts > 0, model.allowed)
    modelled, ours, logged = whole.figures(lambda t: usual), [], []
    for each in designs:
        without = Outcomes(design, start, own := world_of(each.unfolded.model))
        logged.append(FOLDS * modelled - (FOLDS - 1) * without.figures(lambda t: usual))
        rules: Rules = each.unfolded.applied_rule if given is None else lambda t: given
        models = (
            (whole, without)
            if given is not None
            else (Outcomes(each, start, x) for x in (world, own))
        )
        ours.append(np.array([FOLDS, 1 - FOLDS]) @ [x.figures(rules) for x in models])
    seen = _as_logged(whole, log, modelled)
    misses, random = np.abs(seen - modelled), whole.figures(lambda t: even)

    metrics = []
    for place, quantity in enumerate(listed):
        value, *ends = _estimate(np.array(ours)[:, place], misses[place], level)
        value, low, high, *others = np.clip(
            [value, *ends, random[place], seen[place]], *quantity.bounds()
        ).tolist()
        metrics.append(Metric(*quantity[:3], value, others[0], None, others[1], (low, high)))
    weights = weights_of(listed)
    gain = _estimate(np.subtract(ours, logged) @ weights, float(np.abs(weights) @ misses), level)
    verdict, summary = in_words(
        listed, weights, gain, level, bool(log.is_final.any() and not whole.steps)
    )
    return Assessment(
        tuple(metrics), level, verdict, summary, gain[0], (gain[1], gain[2]), (UNLOGGED,)
    )


def _estimate(pseudo_values: Array, margin: float, level: float) -> list[float]:
    """The mean and its bounds. Each fold also helped to choose the others' strategies, which can
    double the variance."""
    figure = Figure(float(pseudo_values.mean()), pseudo_values / FOLDS)
    low, high = figure._replace(further=figure.variance / 2).interval(level)
    return [figure.value, low - float(margin), high + float(margin)]


def _usual(log: Log, allowed: ArrayLike) -> Array:
    """The logged rule with each memory, or else with any."""
    counts = habit(log.counts, np.asarray(allowed))
    np.add.at(counts, (log.state, log.action), 1.0)
    return habit(counts, np.asarray(allowed))


def _as_logged(whole: Outcomes, log: Log, modelled: Array) -> Array:
    """The log's own means, where it has them: for what is counted at every step."""
    seen, going = modelled.copy(), ~log.is_final[log.state]
    for place, each in enumerate(whole.quantities if not whole.steps else ()):
        measure = whole.measures[place]
        steps = going if measure.counted is None else going & measure.counted[log.state]
        if not measure.is_once and steps.any():
            total = (each.acting[log.state, log.action] + each.arriving[log.next_state]) @ steps
            seen[place] = total / (steps.sum() if each.per_step else len(log.firsts))
    return seen
