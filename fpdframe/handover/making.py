"""From a rule and its model to the table that a strategy keeps."""

import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.automaton import Automaton
from fpdframe.core.cells import changing_edges, typical
from fpdframe.core.environment import Environment
from fpdframe.handover.table import RuleTable


def table_of(
    model: Environment, rules: Array, permitted: Mask, memory: Automaton | None
) -> RuleTable:
    """``rules`` has one for each step. ``permitted`` marks the actions that the limits leave."""
    states, actions, log = (
        model.states.with_attributes(),
        model.actions.with_attributes(),
        model.source_log(),
    )
    ranges = np.tile([[-np.inf], [np.inf]], len(states.attributes))
    logged, final = np.zeros((0, len(actions.attributes))), np.zeros(len(states), dtype=bool)
    default: Array = np.where(permitted.all(axis=0), 1.0, 0.0)
    if log is not None:
        final, default = log.is_final, default * (log.counts.sum(axis=0) + 1e-9)
        if log.readings is not None:
            seen, logged = (log.readings.now, log.readings.after), log.readings.action
            measured = [part.is_measured for part in states.attributes]
            ranges[:, measured] = np.array(
                [np.minimum(*seen).min(axis=0), np.maximum(*seen).max(axis=0)]
            )[:, measured]
    clips = ranges.copy()
    for place, edges in enumerate(changing_edges(states, np.column_stack([permitted, final]))):
        below = np.nextafter(edges, -np.inf)
        clips[:, place] = below.min(initial=clips[0, place]), edges.max(initial=clips[1, place])
    return RuleTable(
        states,
        actions,
        rules,
        default / (default.sum() or 1.0),
        model.evidence_counts(),
        final,
        ranges,
        clips,
        typical(actions, logged),
        memory,
    )
