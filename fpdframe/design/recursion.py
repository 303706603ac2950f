"""The backward recursion on the value ``V = −ln h``, in bounded memory."""

import math
from collections.abc import Callable

import numpy as np

from fpdframe.core.arrays import Array

_KEPT_CELLS = 2**22


class Recursion:
    """Values at any step, computed backwards from the horizon when they are first asked for.

    Small problems keep every step. Large ones keep evenly spaced steps and the latest answer,
    and compute the steps between again.
    """

    def __init__(self, states: int, horizon: int) -> None:
        self._horizon = horizon
        self._stride = math.ceil(horizon * states / _KEPT_CELLS)
        self._kept = {horizon: np.zeros(states)}
        self._latest = horizon, self._kept[horizon]

    def value(self, t: int, backup: Callable[[int, Array], Array]) -> Array:
        """``V`` at step ``t``, where ``backup(t, V at t + 1)`` gives ``V`` at ``t``."""
        step, value = self._latest
        known = next(later for later in range(t, self._horizon + 1) if later in self._kept)
        if not t <= step <= known:
            step, value = known, self._kept[known]
        while step > t:
            step -= 1
            value = backup(step, value)
            if step % self._stride == 0:
                self._kept[step] = value
        self._latest = t, value
        return value
