"""A design put into words and tables, for the terminal, for files and for the report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fpdframe.analysis.episodes import final_states
from fpdframe.analysis.measures import wished_states
from fpdframe.core.arrays import Mask
from fpdframe.core.attributes import label_text
from fpdframe.core.environment import Environment
from fpdframe.core.graph import fewest_steps, successor_graph
from fpdframe.core.log import Log
from fpdframe.core.space import Space
from fpdframe.design.result import Design

if TYPE_CHECKING:
    import pandas as pd

#: A recommended action that was seen fewer times than this is marked.
FEW = 10


def space_name(space: Space) -> str:
    """What to head a column of these labels with."""
    return ", ".join(part.name for part in space.attributes) or space.kind


def log_summary(log: Log) -> str:
    """How much of a log was used, and why the rest was not."""
    text = f"{len(log):,} transitions" + ("." if log.rows is None else f" from {log.rows:,} rows.")
    reasons = "; ".join(f"{count:,} ({reason})" for reason, count in log.left_out.items() if count)
    return f"{text} Rows left out: {reasons}." if reasons else text


def notes(design: Design) -> list[str]:
    """For each state, what a reader should know before trusting its rule."""
    states, counts = design.states, design.counts
    found: dict[int, list[str]] = {}

    def add(mask: Any, text: str) -> None:
        for state in np.flatnonzero(mask).tolist():
            found.setdefault(state, []).append(text.format(risk=design.risk[state]))

    final, empty = final_states(design.model), states.mask(design.states_without_data)
    hopeless = states.mask(design.hopeless_states) | _stranded(design, design.model)
    add(final, "ends the episode")
    add(empty & ~final, "no data")
    add(hopeless & ~final & ~empty, "cannot reach the wish")
    if counts is not None:
        first_choices = counts[np.arange(len(states)), design.rule().argmax(axis=1)]
        add(~empty & (first_choices < FEW), "little data")
        unproven = _stranded(design, design.model.observed_model()) & ~hopeless
        add(unproven & ~empty, "no way to the wish was seen")
    add(design.risk > 0, "risk of a forbidden state: {risk:.3g}")
    return ["; ".join(found.get(state, ())) for state in range(len(states))]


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
    parts = [states, pd.DataFrame(design.rule(), columns=list(map(label_text, design.actions)))]
    if design.counts is not None:
        parts.append(pd.DataFrame({"observations": observations(design)}))
    return pd.concat([*parts, pd.DataFrame({"note": notes(design)})], axis="columns")


def observations(design: Design) -> Any:
    """How many observations each state's rule rests on, as whole numbers."""
    assert design.counts is not None
    return design.counts.sum(axis=1).round().astype(np.int64)
