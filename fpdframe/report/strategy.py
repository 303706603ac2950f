"""A design put into words and tables, for the terminal, for files and for the report."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from fpdframe.analysis.episodes import final_states
from fpdframe.analysis.measures import wished_states
from fpdframe.core.arrays import Mask
from fpdframe.core.attributes import Attribute, label_text
from fpdframe.core.environment import Environment
from fpdframe.core.graph import fewest_steps, successor_graph
from fpdframe.core.log import Log
from fpdframe.core.space import Space
from fpdframe.design.result import Design
from fpdframe.handover.strategy import FEW

if TYPE_CHECKING:
    import pandas as pd


def space_name(space: Space) -> str:
    """What to head a column of these labels with."""
    return ", ".join(part.name for part in space.attributes) or space.kind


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
    hopeless = design.states.mask(design.hopeless_states) | _stranded(design, design.model)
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
    if (log := design.model.source_log()) is None:
        return "times and means are over the long run"
    if design.model.rests_on_readings():
        return "by replaying the log's steps under it"
    if len(log.firsts) > 1 or log.is_final.any():
        return "on held-out data, over episodes that start and are cut off as the log's are"
    return "on held-out data, over a stretch as long as the log"


def _stranded(design: Design, model: Environment) -> Mask:
    """The states from which the design's actions lead to no wished state in a model."""
    wished = wished_states(design)
    if not wished.any() or model.explicit_matrix() is None:
        return np.zeros(model.shape[0], dtype=bool)
    graph = successor_graph(model.restricted(design.environment.allowed))
    return fewest_steps(graph, wished) < 0


def strategy_table(design: Design) -> "pd.DataFrame":
    """A row for each state: its labels, each action's probability, observations and notes."""
    import pandas as pd

    states = design.states.to_index().to_frame(index=False).astype(object).map(label_text)
    rule = np.where(design.states.mask(design.final_states)[:, None], np.nan, design.rule())
    parts = [states, pd.DataFrame(rule, columns=list(map(label_text, design.actions)))]
    if design.counts is not None:
        parts.append(pd.DataFrame({"observations": observations(design)}))
    return pd.concat([*parts, pd.DataFrame({"note": notes(design)})], axis="columns")


def observations(design: Design) -> Any:
    """How many observations each state's rule rests on, as whole numbers."""
    assert design.counts is not None
    return design.counts.sum(axis=1).round().astype(np.int64)
