"""The gain and bias of a chain that mixes quickly, by a few dozen steps of power iteration."""

from typing import NamedTuple

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.mdp.linalg.krylov import Product

#: About so many products cost as much as solving the equations.
_MOST_STEPS = 240
#: The span is measured after so many, as that costs nearly a product.
_STRIDE = 8
#: Values count as equal within this share of their first span, which is a few roundings.
_FLAT = 4e-15


class PowerIteration(NamedTuple):
    """The gain and bias of some rewards, and the steps after which they had evened out."""

    gain: Array
    bias: Array
    steps: int


def mix(product: Product, rewards: Array) -> PowerIteration | None:
    """Follow ``Pᵗ r`` until it is constant; ``None`` as soon as that looks too far off.

    The constant is the gain, and the sum of the terms less the gain is the bias.
    """
    gain = (rewards.max() + rewards.min()) / 2
    term, bias = rewards - gain, np.zeros(len(rewards))
    span = float(np.ptp(rewards))
    flat = _FLAT * span
    for steps in range(_STRIDE, _MOST_STEPS, _STRIDE):
        for _ in range(_STRIDE):
            bias += term
            term = product(term)
        middle = (term.max() + term.min()) / 2
        term -= middle
        bias -= steps * middle
        gain += middle
        previous, span = span, float(np.ptp(term))
        if span <= flat:
            return PowerIteration(np.full(len(rewards), gain), bias, steps)
        if span * min(span / previous, 1) ** ((_MOST_STEPS - steps) / _STRIDE) > flat:
            break
    return None
