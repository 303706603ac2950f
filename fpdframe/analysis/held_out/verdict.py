"""Whether a strategy is better than the logged behaviour, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from fpdframe.analysis.footing import Flow
from fpdframe.analysis.held_out.quantities import Quantity
from fpdframe.analysis.metrics import SHARES, Assessment, Metric, Verdict
from fpdframe.core.arrays import Array
from fpdframe.core.attributes import label_text
from fpdframe.core.log import Log
from fpdframe.design.caution import squared_errors
from fpdframe.design.result import Design
from fpdframe.design.safety import permitted_actions

_OPENINGS: dict[Verdict, str] = {
    "better": "Better than as logged",
    "unclear": "Unclear whether it is better than as logged",
    "worse": "Worse than as logged",
}
_UNLOGGED = "A cause that is not in the log can fake an effect, and no interval shows that."
#: A gain that is nearer to 0 is rounding.
_NOTHING = 1e-7
_SUGGESTIONS = 3


def weights_of(listed: Sequence[Quantity]) -> Array:
    """What each quantity counts for, with its sign. Limits count only if nothing else is wished."""
    measures = [each.measure for each in listed]
    weights = np.array([each.sign * each.weight if each else 0.0 for each in measures])
    return (
        weights
        if weights.any()
        else -1.0 * np.array([bool(each and each.kind == "danger") for each in measures])
    )


def assessment(
    metrics: Sequence[Metric],
    listed: Sequence[Quantity],
    gain: Sequence[float],
    level: float,
    design: Design,
    flow: Flow,
    log: Log,
) -> Assessment:
    """The metrics, with the verdict and what to know beside it."""
    weights, (value, low, high) = weights_of(listed), gain
    if not weights.any():
        return Assessment(
            tuple(metrics), level, "unclear", "Unclear: no wish has a figure to compare."
        )
    nothing = _NOTHING * np.abs(weights).max()
    verdict: Verdict = "better" if low > nothing else "worse" if high < -nothing else "unclear"
    change = _change(listed, weights, gain, level, bool(log.is_final.any()))
    remarks: list[str] = []
    if verdict == "unclear":
        remarks += _wanted_data(design, listed, weights, flow, log)
    if verdict != "better":
        remarks += _safer(metrics, listed)
    remarks.append(_UNLOGGED)
    summary = f"{_OPENINGS[verdict]}: {change}."
    return Assessment(tuple(metrics), level, verdict, summary, value, (low, high), tuple(remarks))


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
    value, low, high = (round(each, digits) + 0.0 for each in (value, low, high))
    style = f"+,.{digits}f"
    interval = f"{level:.0%} interval {low:{style}} to {high:{style}}"
    return f"{what} changes by {value:{style}}{unit} ({interval})"


def _wanted_data(
    design: Design, listed: Sequence[Quantity], weights: Array, flow: Flow, log: Log
) -> Iterator[str]:
    """The pairs where one more observation would most narrow what is known of a choice."""
    arriving = np.tensordot(weights, [each.arriving for each in listed], 1)
    acting = np.tensordot(weights, [each.acting for each in listed], 1)
    outcomes = arriving + flow.values(acting, arriving)[1][0]
    doubt = np.sqrt(squared_errors(design.model, outcomes, log.counts, log.counts))
    visits = flow.steps.sum(axis=1, keepdims=True)
    worth = (
        visits * (doubt + 1e-12) / (log.counts + 1) * permitted_actions(design.model, design.wishes)
    )
    best = np.argsort(-worth, axis=None, kind="stable")[:_SUGGESTIONS]
    pairs = [
        f"action {label_text(log.actions[action])} in state {label_text(log.states[state])} "
        f"(tried {log.counts[state, action]:,}×)"
        for state, action in zip(*np.unravel_index(best, worth.shape), strict=True)
        if worth[state, action] > 0
    ]
    if pairs:
        yield f"More data would help most on: {'; '.join(pairs)}."


def _safer(metrics: Sequence[Metric], listed: Sequence[Quantity]) -> Iterator[str]:
    """What the strategy buys that the gain leaves out."""
    unwished = {each.title for each in listed if each.kind == "chance" and each.measure is None}
    for metric in metrics:
        matters = metric.kind == "danger" or (metric.title in unwished and len(unwished) == 1)
        if matters and (metric.strategy or 0.0) < (metric.logged or 0.0) / 2:
            later = ", which pays over a longer span than the log's" * (metric.kind == "chance")
            yield (
                f"{metric.title} falls from {metric.format(metric.logged)} "
                f"to {metric.format(metric.strategy)}{later}."
            )
