"""A design put into words and tables, for the terminal, for files and for the report."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from fpdframe.analysis.episodes import final_states
from fpdframe.analysis.from_log import is_replayed
from fpdframe.analysis.measures import wished_states
from fpdframe.analysis.metrics import Assessment
from fpdframe.analysis.outcomes import needs_course, span_of
from fpdframe.core.arrays import Mask
from fpdframe.core.attributes import Attribute, label_text
from fpdframe.core.environment import Environment
from fpdframe.core.graph import fewest_steps, successor_graph
from fpdframe.core.log import Log
from fpdframe.core.product import Product
from fpdframe.core.space import Space
from fpdframe.design.result import Design
from fpdframe.handover.strategy import FEW

if TYPE_CHECKING:
    import pandas as pd

#: A state's note lists so many changes of its likeliest action from step to step.
_CHANGES = 6


def space_name(space: Space) -> str:
    """What to head a column of these labels with."""
    return ", ".join(part.name for part in space.attributes) or space.kind


def without_ending(states: Space) -> tuple[Mask, list[int]]:
    """The states and the attributes that tables show: not the flag that an episode has ended."""
    states, places = states.with_attributes(), []
    going = np.ones(len(states), dtype=bool)
    for place, (part, codes) in enumerate(zip(states.attributes, states.codes(), strict=True)):
        if part.origin.is_ending:
            going &= codes == 0
        else:
            places.append(place)
    return going, places


def source_of_learnt(design: Design, assessment: Assessment) -> str:
    """Where the slopes and forecasts come from, if not from the design's own model."""
    if design.model.rests_on_readings() or not assessment.learnt:
        return ""
    use = "which tests the strategy" if assessment.forecasts else "for comparison"
    return f"The strategy comes from that model alone. A regression on the readings, {use}, finds:"


def natural_order(part: Attribute) -> list[int]:
    """The positions of its labels as people sort them: s2 before s10, if they are in text order."""
    labels: Any = part.labels
    if (
        part.is_measured
        or not all(isinstance(each, str) for each in labels)
        or list(labels) != sorted(labels)
    ):
        return list(range(len(labels)))
    keys = [
        [int(run) if place % 2 else run for place, run in enumerate(re.split(r"(\d{1,99})", each))]
        for each in labels
    ]
    return sorted(range(len(keys)), key=keys.__getitem__)


def stranded(design: Design) -> Mask:
    """The states, of those with advice, from which the wished states cannot be reached."""
    hopeless = design.states.mask(design.hopeless_states) & (not needs_course(design))
    hopeless |= _stranded(design, design.model)
    return np.asarray(hopeless & advised(design))


def log_summary(log: Log) -> str:
    """How much of a log was used, and why the rest was not."""
    text = f"{len(log):,} transitions" + ("." if log.rows is None else f" from {log.rows:,} rows.")
    reasons = "; ".join(f"{count:,} ({reason})" for reason, count in log.left_out.items() if count)
    return f"{text} Rows left out: {reasons}." if reasons else text


def notes(design: Design) -> list[str]:
    """For each state, what a reader should know before trusting its rule."""
    states, counts = design.states, design.counts
    found: dict[int, list[str]] = {}

    def add(mask: Any, text: str | Callable[[int], str]) -> None:
        for state in np.flatnonzero(mask).tolist():
            found.setdefault(state, []).append(text if isinstance(text, str) else text(state))

    final, empty = final_states(design.model), states.mask(design.states_without_data)
    known, choices = ~final & ~empty, design.rule().argmax(axis=1)
    hopeless = stranded(design)
    add(final, "ends the episode")
    add(empty & ~final, "no data")
    add(hopeless & known, "cannot reach the wish")
    if counts is not None:
        add(known & (counts[np.arange(len(states)), choices] < FEW), "little data")
        lone = (np.count_nonzero(counts, axis=1) == 1) & (design.model.allowed.sum(axis=1) > 1)
        add(
            known & lone,
            lambda s: f"only {label_text(design.actions[counts[s].argmax()])} was tried",
        )
        unproven = _stranded(design, design.model.observed_model()) & ~hopeless
        add(
            unproven & known & (not design.model.rests_on_readings()), "no way to the wish was seen"
        )
    changes: dict[int, list[str]] = {}
    last = choices
    for t in range(1, design.steps):
        now = design.applied_rule(t).argmax(axis=1)
        for state in np.flatnonzero(now != last).tolist():
            changes.setdefault(state, []).append(
                f"{label_text(design.actions[now[state]])} from step {t + 1}"
            )
        last = now
    add(
        known & np.isin(np.arange(len(states)), list(changes)),
        lambda s: ", ".join(changes[s][:_CHANGES]) + ", …" * (len(changes[s]) > _CHANGES),
    )
    risk, bound = design.risk, design.risk_bound
    add((risk > 0) & advised(design), lambda state: f"risk of a forbidden state: {risk[state]:.3g}")
    if bound is not None:
        add(
            known,
            lambda state: f"next step forbidden: at most {np.ceil(1000 * bound[state]) / 10:g}%",
        )
    return ["; ".join(found.get(state, ())) for state in range(len(states))]


def advised(design: Design) -> Mask:
    """The states where the rule is advice: from a log, those that have data and are not final."""
    evidence = design.model.evidence_counts()
    if evidence is None or design.model.source_log() is None:
        return np.ones(len(design.states), dtype=bool)
    return np.asarray(np.any(evidence, axis=1) & ~final_states(design.model))


def span_text(design: Design) -> str:
    """What an assessment's figures are taken over."""
    if steps := span_of(design):
        source = "" if design.model.source_log() is None else ", on models of held-out data"
        return f"over the first {steps:,} steps{source}"
    if (log := design.model.source_log()) is None:
        return "times and means are over the long run"
    if is_replayed(design):
        return "by replaying the log's steps under it"
    if needs_course(design):
        return "on models of held-out data, over the starts and the span of the log"
    if len(log.firsts) > 1 or log.is_final.any():
        return "on held-out data, over episodes that start and are cut off as the log's are"
    return "on held-out data, over a stretch as long as the log"


def _stranded(design: Design, model: Environment) -> Mask:
    """The states from which the design's actions lead to no wished state in a model."""
    wished = wished_states(design)
    if not wished.any() or isinstance(model, Product) or model.explicit_matrix() is None:
        return np.zeros(model.shape[0], dtype=bool)
    graph = successor_graph(model.restricted(design.environment.allowed))
    return fewest_steps(graph, wished) < 0


def strategy_table(design: Design) -> "pd.DataFrame":
    """A row for each state: its labels, each action's probability, observations and notes.

    If the rule varies, there is one for each step too, and the last step's holds from then on.
    """
    import pandas as pd

    design = design.unfolded
    states = design.states.to_index().to_frame(index=False).astype(object).map(label_text)
    is_final, last = (
        design.states.mask(design.final_states)[:, None],
        pd.DataFrame({"note": notes(design)}),
    )
    if design.counts is not None:
        last.insert(0, "observations", observations(design))
    tables = []
    for t in range(design.steps + 1):
        rule = np.where(is_final, np.nan, design.applied_rule(t))
        parts = [states, pd.DataFrame(rule, columns=list(map(label_text, design.actions))), last]
        step = [pd.Series(t + 1, states.index, name="step")] * bool(design.steps)
        tables.append(pd.concat([*step, *parts], axis="columns"))
    return pd.concat(tables, ignore_index=True)


def observations(design: Design) -> Any:
    """How many observations each state's rule rests on, as whole numbers."""
    assert design.counts is not None
    return design.counts.sum(axis=1).round().astype(np.int64)


def variation_text(design: Design) -> str:
    """What the choice depends on, beside the state; empty if on nothing."""
    model, text = design.unfolded.model, ""
    if isinstance(model, Product) and len(model.memory) > 1:
        text = f"It depends on “{model.memory.attribute.name}”, which the strategy keeps itself. "
    if design.steps:
        text += f"Each of the first {design.steps:,} steps has its own rule. "
        text += "A table shows the first, and notes the changes."
    return text.strip()
