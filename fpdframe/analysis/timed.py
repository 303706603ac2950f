"""What a strategy achieves on a given model over the steps up to its deadline, exactly."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from fpdframe.analysis.measures import Measure
from fpdframe.analysis.metrics import TITLES, Assessment, Kind, Metric
from fpdframe.analysis.outcomes import Outcomes, Rules
from fpdframe.core.arrays import Mask, over_actions
from fpdframe.core.attributes import Label
from fpdframe.core.policies import as_rule
from fpdframe.core.product import lifted
from fpdframe.design.result import Design


def assess_in_time(
    design: Design, rule: ArrayLike | None, start: Label | None, level: float
) -> Assessment:
    """The metrics of each step's own rule, or of one ``rule`` at every step."""
    outcomes, model = Outcomes(design, start), design.unfolded.model
    even = model.allowed / model.allowed.sum(axis=1, keepdims=True)
    given = None if rule is None else as_rule(model, lifted(model, rule))
    rules = design.unfolded.applied_rule if given is None else lambda t: given
    ours, random = (outcomes.figures(each).tolist() for each in (rules, lambda t: even))
    metrics = []
    for place, each in enumerate(outcomes.quantities):
        measure = outcomes.measures[place]
        best = None if measure.final is not None else outcomes.optimum(place)[0]
        metrics.append(
            Metric(
                each.title,
                each.kind,
                each.name,
                ours[place],
                random[place],
                best,
                None,
                None,
            )
        )
        for kind, states, stops in _questions(measure):
            ways = rules, lambda t: even, None
            chance, other, most = (_chance(outcomes, x, states, stops, measure.sign) for x in ways)
            title = TITLES[kind].format(each.name)
            metrics.append(Metric(title, kind, each.name, chance, other, most, None, None))
    bits = (outcomes.entropy(each) for each in (rules, lambda t: even))
    metrics.append(
        Metric(TITLES["entropy"], "entropy", "", next(bits), next(bits), None, None, None)
    )
    return Assessment(tuple(metrics), level)


def _questions(measure: Measure) -> Iterator[tuple[Kind, Mask, bool]]:
    """What else to know of a measure's states, and whether being there once settles it."""
    if measure.states is not None and not measure.is_once:
        yield "risk" if measure.kind == "danger" else "chance", measure.states, True
        if measure.kind != "danger":
            yield "last", measure.states, False


def _chance(outcomes: Outcomes, rules: Rules | None, states: Mask, stops: bool, sign: int) -> float:
    """That of being in some states at the end or at any step; without rules, the best."""
    model, values = outcomes.design.environment, states.astype(np.float64)
    for t in reversed(range(outcomes.steps)):
        table = outcomes.model.expect(values)
        if rules is None:
            values = sign * over_actions(np.maximum, np.where(model.allowed, sign * table, -np.inf))
        else:
            values = np.einsum("sa,sa->s", rules(t), table)
        values[states & stops & (t > 0 or sign > 0)] = 1.0  # a start is not an entry
    return float(outcomes.start @ values)
