"""Noisy-MAX nodes (Díez 1993), of which noisy-OR is the case with two states."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.attributes import Label, as_labels
from fpdframe.core.errors import InputError, located
from fpdframe.core.probability import as_distributions
from fpdframe.networks.nodes import Chance
from fpdframe.networks.ordering import check_cells


def noisy_max(
    name: str,
    states: Iterable[Label],
    causes: Mapping[str, ArrayLike],
    leak: ArrayLike | None = None,
) -> Chance:
    """A chance node that takes the strongest of the effects that its parents have independently.

    Args:
        name: The node's name.
        states: Its states, from the strongest effect down to none.
        causes: For each parent, a row for each of its states: the chances of its effect alone.
        leak: Those of the effect of all other causes; by default, there is none.
    """
    labels = as_labels(states)
    with located(f"Node {name!r}"):
        if not labels or not isinstance(causes, Mapping):
            raise InputError("It needs states, and causes that map each parent to its effects.")
        table = np.eye(len(labels))[-1] if leak is None else as_distributions("leak", leak)
        effects = [as_distributions(f"The effects of {x!r}", each) for x, each in causes.items()]
        if table.shape != (len(labels),) or any(x.shape[1:] != table.shape for x in effects):
            raise InputError(f"The leak and each row of effects need {len(labels)} probabilities.")
    check_cells(f"The table of {name!r}", math.prod(map(len, effects)) * len(labels))
    no_stronger = np.tril(np.ones((len(labels), len(labels))))
    for effect in effects:  # sums alone, so that tiny probabilities keep their digits
        so_far = table[..., None, :]
        table = so_far * (effect @ no_stronger) + effect * (so_far @ np.tril(no_stronger, -1))
    return Chance(name, labels, list(causes), table=table)
