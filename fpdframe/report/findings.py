"""The wishes that are out of reach or in conflict, and the limits that may not hold."""

from collections.abc import Iterator

from fpdframe.analysis.measures import Measure, measures
from fpdframe.analysis.metrics import Assessment
from fpdframe.analysis.outcomes import needs_course
from fpdframe.analysis.reachability import Reachability
from fpdframe.analysis.weights.front import conflicts
from fpdframe.core.attributes import Label, label_text
from fpdframe.core.errors import ConvergenceError
from fpdframe.design.result import Design
from fpdframe.report.strategy import stranded

#: A wish that no strategy meets for this share of the time is practically out of reach.
_SELDOM = 0.05
#: A chance that is nearer to 1 is shown as certain.
_CERTAIN = 1 - 5e-4


def findings(design: Design, assessment: Assessment, start: Label | None) -> Iterator[str]:
    """A log of episodes, or one that is too short, has none."""
    log = design.model.source_log()
    if log is not None and (log.is_final.any() or assessment.gain is None):
        return
    if cut_off := stranded(design).sum():
        yield f"Cut off: {cut_off:,} of {len(design.states):,} states cannot reach the wish."
    had = "has" if log is None else "was found with"
    for metric in assessment:
        best = metric.format(metric.best)
        if metric.best is None or (log is not None and metric.kind != "time"):
            continue
        if metric.kind == "chance" and metric.best < _CERTAIN:
            yield f"Out of reach: no strategy reaches “{metric.wish}” with a chance above {best}."
        elif metric.kind == "time" and metric.best < _SELDOM:
            yield f"Out of reach: no strategy {had} “{metric.wish}” more than {best} of the time."
        elif metric.kind == "risk" and metric.best > 0:
            yield f"Not avoidable: the least chance of ever entering a forbidden state is {best}."
    if needs_course(design):
        return
    is_fitted = design.model.rests_on_readings()
    for measure in measures(design):
        if measure.kind == "time" and measure.states is not None and not is_fitted:
            wished = Reachability(design.environment, design.states.labels(measure.states))
            if missed := wished.out_of_reach(start):
                names = "; ".join(map(label_text, missed[:10])) + "; …" * (len(missed) > 10)
                yield f"Only some of the wished states can be come to. Nothing leads to: {names}."
    if is_fitted:  # the corners of the front would lie beyond the evidence
        yield from _given_up(assessment) if len(design.wishes.stated()) > 1 else ()
        return
    try:
        found = conflicts(design, start)
    except ConvergenceError:
        yield "Not known: the model is too close to falling apart to tell which wishes conflict."
        return
    for conflict in found:
        first, second = conflict.measures
        (most, low), (least, high) = conflict.first_favoured, conflict.second_favoured
        yield (
            f"In conflict: “{first.name}” and “{second.name}”. At its best, the first is "
            f"{_amount(first, most)}, and leaves the second at {_amount(second, low)}. At its "
            f"best, the second is {_amount(second, high)}, and leaves the first at "
            f"{_amount(first, least)}."
        )


def _amount(measure: Measure, value: float) -> str:
    return f"{abs(value):.0%}" if measure.kind == "time" else f"{value:.3g}"


def _given_up(assessment: Assessment) -> Iterator[str]:
    for metric in assessment:
        best, ours = metric.best, metric.strategy
        if (
            metric.kind == "time"
            and best is not None
            and ours is not None
            and best - ours > _SELDOM
        ):
            yield (
                f"In conflict: “{metric.wish}” alone could have {metric.format(best)} of the "
                f"time, and gets {metric.format(ours)}."
            )
