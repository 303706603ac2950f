"""Whether a strategy is better than the logged behaviour, in words."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fpdframe.analysis.held_out.judge import Judge
from fpdframe.analysis.held_out.quantities import Quantity
from fpdframe.analysis.metrics import SHARES, Assessment, Metric, Verdict
from fpdframe.core.arrays import Array
from fpdframe.core.log import Log

_OPENINGS: dict[Verdict, str] = {
    "better": "Better than as logged",
    "unclear": "Unclear whether it is better than as logged",
    "worse": "Worse than as logged",
}
UNLOGGED = "A cause that is not in the log can fake an effect, and no interval shows that."
#: A gain that is nearer to 0 is rounding.
_NOTHING = 1e-7
#: A reading is suspect if it lies so many times the others' range away from them.
_APART = 3.0


def conclude(judge: Judge) -> Assessment:
    """The metrics, with the verdict and what to know beside it."""
    metrics, level, (gain, low, high) = tuple(judge.metrics()), judge.level, judge.gain()
    verdict, summary = in_words(
        judge.listed, judge.weights, (gain, low, high), level, judge.ends, judge.is_unsound
    )
    if not judge.weights.any():
        return Assessment(metrics, level, verdict, summary)
    remarks = [*_outliers(judge.log), *judge.remarks()]
    unmet = list(_never_logged(judge))
    remarks += unmet or (judge.wanted_data() if verdict == "unclear" else ())
    remarks += _riskier(metrics)
    remarks += _safer(metrics, judge.listed) if verdict != "better" else ()
    return Assessment(metrics, level, verdict, summary, gain, (low, high), (*remarks, UNLOGGED))


def in_words(
    listed: Sequence[Quantity],
    weights: Array,
    gain: Sequence[float],
    level: float,
    ends: bool,
    is_unsound: bool = False,
) -> tuple[Verdict, str]:
    """The verdict on a gain with its two bounds, and the sentence that gives it."""
    if not weights.any():
        return "unclear", "Unclear: no wish has a figure to compare."
    nothing = math.inf if is_unsound else _NOTHING * np.abs(weights).max()
    verdict: Verdict = (
        "better" if gain[1] > nothing else "worse" if gain[2] < -nothing else "unclear"
    )
    return verdict, f"{_OPENINGS[verdict]}: {_change(listed, weights, gain, level, ends)}."


def _change(
    listed: Sequence[Quantity], weights: Array, numbers: Sequence[float], level: float, ends: bool
) -> str:
    """The gain in the units of the one wish, or else as that of the weighted sum."""
    what, scale, unit = "the weighted sum of the wishes", 1.0, " an episode" if ends else " a step"
    if np.count_nonzero(weights) == 1:
        only, scale = listed[int(np.abs(weights).argmax())], 1 / weights.sum()
        what, unit = f"the {only.title[0].lower()}{only.title[1:]}", ""
        if only.per_step and ends:
            unit = " steps an episode"
        elif only.kind in SHARES:
            scale, unit = 100 * scale, " points"
    value, *bounds = (scale * number for number in numbers)
    low, high = sorted(bounds)
    digits = int(np.clip(1 - np.floor(np.log10(max(high - low, abs(value) / 100, 1e-6))), 0, 6))
    digits *= bool(value or low or high)
    value, low, high = (round(each, digits) + 0.0 for each in (value, low, high))
    style = f"+,.{digits}f"
    interval = f"{level:.0%} interval {low:{style}} to {high:{style}}"
    return f"{what} changes by {value:{style}}{unit} ({interval})"


def _outliers(log: Log) -> Iterator[str]:
    """The readings that lie so far from all others that they may stand for a missing value."""
    for place, part in enumerate(log.states.attributes):
        if log.readings is None or not part.is_measured or part.origin.lag:
            continue
        column = log.readings.now[:, place]
        for extreme in column.min(), column.max():
            others = column[column != extreme]
            low, high = (others.min(), others.max()) if len(others) else (extreme, extreme)
            if max(low - extreme, extreme - high) > _APART * (high - low) > 0:
                yield (
                    f"{part.name} has the reading {extreme:g}, and all others lie from {low:g} to "
                    f"{high:g}. If it stands for no reading, list it in missing."
                )


def _never_logged(judge: Judge) -> Iterator[str]:
    log = judge.log
    for each in (quantity.measure for quantity in judge.listed):
        if each is None or each.kind != "time" or each.states is None:
            continue
        if not (each.states[log.state].any() or each.states[log.next_state].any()):
            yield (
                f"The log never had “{each.name}”, and the strategy keeps to where the log has "
                "been. More data would help most there."
            )


def _riskier(metrics: Sequence[Metric]) -> Iterator[str]:
    """What the strategy risks that the gain leaves out."""
    for metric in metrics:
        ours, logged = metric.format(metric.strategy), metric.format(metric.logged)
        rises = (metric.strategy or 0.0) > (metric.logged or 0.0) and ours != logged
        if metric.kind == "danger" and rises:
            yield f"{metric.title} rises from {logged} to {ours}."


def _safer(metrics: Sequence[Metric], listed: Sequence[Quantity]) -> Iterator[str]:
    """What the strategy buys that the gain leaves out."""
    unwished = {each.title for each in listed if each.kind == "chance" and each.measure is None}
    for metric in metrics:
        matters = metric.kind == "danger" or (metric.title in unwished and len(unwished) == 1)
        if matters and (metric.strategy or 0.0) < (metric.logged or 0.0) / 2:
            later = ", which pays over a longer span than the log's"
            if metric.kind == "danger":
                later = ". To trade some of that for the other wishes, give the limit a target"
            yield (
                f"{metric.title} falls from {metric.format(metric.logged)} "
                f"to {metric.format(metric.strategy)}{later}."
            )
