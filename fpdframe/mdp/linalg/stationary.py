"""Where a Markov chain settles: its closed classes, and the share of time in each state."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, Positions, first_best
from fpdframe.mdp.linalg.absorption import Absorption
from fpdframe.mdp.linalg.krylov import Product

#: So many steps show where a chain gathers, for far less than a solution costs.
_POWER_STEPS = 24
#: The cut moves to a state visited so much more often, or the gain's rounding would swamp the bias.
_MOST_VISITS = 1e4
#: Each try moves an anchor to a much busier state, so few are ever needed.
_MOST_CUTS = 8
#: So many products cost as much as a solution. A span costs nearly one, so it waits for a stride.
_MOST_STEPS, _STRIDE = 240, 8
#: Values count as equal within this share of their first span, which is a few roundings.
_FLAT = 4e-15


def closed_classes(chain: Any) -> Positions:
    """The number of each state's closed class, or −1 for a transient state."""
    if isinstance(chain, np.ndarray) and chain[0, 1:].all() and chain[1:, 0].all():
        return np.zeros(len(chain), dtype=np.intp)
    graph = sparse.csr_array(chain)
    count, labels = sparse.csgraph.connected_components(graph, connection="strong")
    sources = np.repeat(labels, np.diff(graph.indptr))
    closed = np.bincount(sources[sources != labels[graph.indices]], minlength=count) == 0
    return np.asarray(np.where(closed, np.cumsum(closed) - 1, -1)[labels])


class LongRun:
    """The Cesàro limit ``P* = lim (I + P + … + Pⁿ⁻¹) / n`` of any chain, as an operator.

    The chain is cut at one state of each closed class. The visits between two returns to that
    state, scaled to sum to 1, are the stationary distribution of the class.
    """

    def __init__(self, chain: Any) -> None:
        classes = closed_classes(chain)
        cuts = _regeneration_states(chain, classes)
        for attempt in range(_MOST_CUTS):
            self._cut = Absorption(chain, cuts, movable=not attempt)
            visits = np.nan_to_num(self._cut.ends + self._cut.visits(1.0 * self._cut.ends @ chain))
            self._ends = np.flatnonzero(self._cut.ends)
            if not attempt and np.array_equal(cuts, self._cut.ends):
                self._classes = np.argsort(classes[self._ends])[classes]
                visits[classes < 0] = 0.0
            else:
                numbers = np.cumsum(self._cut.ends, dtype=float) - 1
                self._classes = np.rint(self._cut.worth(0, numbers)).astype(np.intp)
            if visits.max() < _MOST_VISITS:
                break
            cuts = np.isin(np.arange(len(cuts)), first_best(self._classes, visits))
        self._shares = visits / np.bincount(self._classes, visits)[self._classes]

    def distribution(self, start: Array) -> Array:
        """``start P*``: the long-run share of time in each state."""
        if len(self._ends) == 1:
            return self._shares.copy()
        arrivals = self._cut.arrivals(start)[self._ends]
        return np.asarray(self._shares * (arrivals / arrivals.sum())[self._classes])

    def average(self, rewards: Array) -> Array:
        """``P* r``: the long-run reward per step, from each state."""
        gains = np.bincount(self._classes, self._shares * rewards).astype(float)
        own = gains[self._classes]
        return own if gains.min() == gains.max() else self._cut.worth(0, own)

    def bias(self, rewards: Array) -> Array:
        """The solution of ``h = r − P* r + P h`` with ``P* h = 0``."""
        relative = self._cut.totals(rewards - self.average(rewards))
        return relative - self.average(relative)


class Mixed(NamedTuple):
    """The gain and bias of some rewards, and the steps after which they had evened out."""

    gain: Array
    bias: Array
    steps: int


def mix(product: Product, rewards: Array) -> Mixed | None:
    """Power iteration, for a chain that mixes quickly; ``None`` once it looks too slow.

    ``Pᵗ r`` tends to the gain, and the sum of the terms less the gain is the bias.
    """
    gain, span = (rewards.max() + rewards.min()) / 2, float(np.ptp(rewards))
    term, bias, flat = rewards - gain, np.zeros(len(rewards)), _FLAT * span
    for steps in range(_STRIDE, _MOST_STEPS, _STRIDE):
        for _ in range(_STRIDE):
            bias, term = bias + term, product(term)
        middle = (term.max() + term.min()) / 2
        gain, bias, term = gain + middle, bias - steps * middle, term - middle
        previous, span = span, float(np.ptp(term))
        if span <= flat:
            return Mixed(np.full(len(rewards), gain), bias, steps)
        if span * min(span / previous, 1) ** ((_MOST_STEPS - steps) / _STRIDE) > flat:
            break
    return None


def _regeneration_states(chain: Any, classes: Positions) -> Mask:
    """An often visited state of each closed class: the equations are best conditioned there."""
    recurrent = np.flatnonzero(classes >= 0)
    crowd, backward = np.ones(len(classes)), chain.T
    for _ in range(_POWER_STEPS):
        crowd += backward @ crowd
    busiest = recurrent[first_best(classes[recurrent], crowd[recurrent])]
    return np.isin(np.arange(len(classes)), busiest)
