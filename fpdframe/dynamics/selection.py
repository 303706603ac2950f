"""The transitions of a long log that are fitted: stretches spread over it, and its rare labels.

An action or an event that is rare may lie in no stretch at all, and would then be unknown.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.attributes import Attribute
from fpdframe.core.readings import Readings
from fpdframe.dynamics.ridge import spread_rows

#: A fit hardly gains from more rows. A longer log gives so many, in stretches of this length.
_MOST_ROWS, _STRETCH = 30_000, 2_000
#: Each label keeps about so many rows, which pin down a mean or a rate to within 6%.
_ROWS_A_LABEL = 300


class Selection(NamedTuple):
    """Some transitions, in order."""

    rows: Positions
    #: How many transitions each stands for, in a fit of the labels that follow.
    weights: Array
    #: The position of each whose noise is a fair sample. One that is there only for the label that
    #: followed has that of another, and counts in no other equation.
    stand_ins: Positions


def select(
    states: Sequence[Attribute], actions: Sequence[Attribute], readings: Readings
) -> Selection:
    """All the transitions, or about ``_MOST_ROWS`` of them."""
    count = len(readings)
    is_spread = np.zeros(count, dtype=bool)
    is_spread[spread_rows(count, _MOST_ROWS, _STRETCH)] = True
    share, chances = is_spread.mean(), np.zeros((2, count), np.float32)
    for place, part in enumerate((*states, *actions) if share < 1 else ()):
        if part.is_measured or part.origin.lag:
            continue
        for later in range(1 + (place < len(states) and not part.origin.is_context)):
            labels = readings.column(place, later).astype(np.intp)
            if (wanted := _ROWS_A_LABEL / np.bincount(labels).clip(1) - share).max() > 0:
                own = (wanted / (1 - share)).clip(0, 1)[labels]
                chances[later] = np.maximum(chances[later], own)
    open_to = np.flatnonzero(is_spread | chances.any(axis=0))
    random = np.random.default_rng(0)
    draws, (for_input, for_any) = random.random(len(open_to)), chances[:, open_to]
    draws, for_any = np.where(is_spread[open_to], -1, draws), np.maximum(for_any, for_input)
    # Horvitz–Thompson weights. Choosing rows by their inputs biases no regression.
    weights = (share + (1 - share) * for_input) / (share + (1 - share) * for_any) / share
    kept = draws < for_any
    stand_ins, is_fair = np.arange(kept.sum()), (draws < for_input)[kept]
    stand_ins[~is_fair] = random.choice(stand_ins[is_fair], (~is_fair).sum())
    return Selection(open_to[kept], weights[kept].astype(np.float64), stand_ins)
