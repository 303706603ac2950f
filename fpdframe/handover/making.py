"""From a rule and its model to the table that a strategy keeps."""

import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.cells import typical
from fpdframe.core.environment import Environment
from fpdframe.handover.table import RuleTable


def table_of(model: Environment, rule: Array, banned: Mask) -> RuleTable:
    """``banned`` marks the actions that are forbidden anywhere."""
    states, actions, log = (
        model.states.with_attributes(),
        model.actions.with_attributes(),
        model.source_log(),
    )
    ranges = np.tile([[-np.inf], [np.inf]], len(states.attributes))
    logged, final = np.zeros((0, len(actions.attributes))), np.zeros(len(states), dtype=bool)
    default = np.where(banned, 1e-100, 1.0)
    if log is not None:
        final, default = log.is_final, default * (log.counts.sum(axis=0) + 1e-9)
        if log.readings is not None:
            seen, logged = (log.readings.now, log.readings.after), log.readings.action
            measured = [part.is_measured for part in states.attributes]
            ranges[:, measured] = np.array(
                [np.minimum(*seen).min(axis=0), np.maximum(*seen).max(axis=0)]
            )[:, measured]
    return RuleTable(
        states,
        actions,
        rule,
        default / default.sum(),
        model.evidence_counts(),
        final,
        ranges,
        typical(actions, logged),
    )
