"""The assessment of a design from a log."""

from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import ArrayLike

from fpdframe.analysis.held_out.counting import CountingJudge
from fpdframe.analysis.held_out.folds import FOLDS, SHORTEST, Split
from fpdframe.analysis.held_out.quantities import Quantity, quantities
from fpdframe.analysis.held_out.verdict import conclude
from fpdframe.analysis.measures import measures
from fpdframe.analysis.metrics import Assessment, Metric
from fpdframe.analysis.replay.effects import effects_in
from fpdframe.analysis.replay.judge import ReplayJudge
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError
from fpdframe.core.log import Log
from fpdframe.design.result import Design
from fpdframe.mdp.rules import as_rule
from fpdframe.preparation import is_measured


def assess_from_log(
    design: Design,
    log: Log,
    rule: ArrayLike | None,
    start: Label | None,
    level: float,
    random: np.random.Generator,
) -> Assessment:
    """Repeat the design without each fold of the log, and judge by what best predicts the log."""
    given, model = (
        None if rule is None else as_rule(design.model, rule),
        design.model.describe_learning(),
    )
    if (steps := log.counts[~log.is_final].sum()) < SHORTEST:
        return attrs.evolve(
            _too_short(list(quantities(measures(design), log)), log, int(steps), level), model=model
        )
    if design.procedure is None:
        raise InputError("This design does not say how it was made. Design from the log itself.")
    split = Split(log, random)
    designs = (design.procedure(split.without(fold)) for fold in range(FOLDS))
    if (model or "").startswith("regression") or is_measured(log):
        judge = ReplayJudge(design, given, level, start, split, designs, random)
        return attrs.evolve(
            conclude(judge), model=model, learnt=tuple(judge.learnt()), forecasts=judge.forecasts
        )
    found = conclude(CountingJudge(design, given, level, start, split, list(designs)))
    return attrs.evolve(found, model=model, learnt=tuple(effects_in(log)))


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
