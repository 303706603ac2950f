"""A backward recursion on a value for each state, in bounded memory."""

import math
from collections.abc import Callable

from fpdframe.core.arrays import Array

#: The values of all steps are kept if they have at most so many cells (32 MB).
_KEPT_CELLS = 2**22


class Recursion:
    """Values at any step, computed backwards from the horizon when they are first asked for.

    Small problems keep every step. Large ones keep every ``√horizon``-th step and one stretch
    between two of those, so that going through the steps in either order costs two passes.

    Args:
        terminal: The value after the last step.
        horizon: The number of steps.
    """

    def __init__(self, terminal: Array, horizon: int) -> None:
        self._stride = 1 if horizon * terminal.size <= _KEPT_CELLS else math.isqrt(horizon) + 1
        self._kept = {horizon: terminal}
        self._stretch: dict[int, Array] = {}

    def value(self, t: int, backup: Callable[[int, Array], Array]) -> Array:
        """``V`` at step ``t``, where ``backup(t, V at t + 1)`` gives ``V`` at ``t``."""
        step = t
        while step not in self._kept and step not in self._stretch:
            step += 1
        value = self._kept[step] if step in self._kept else self._stretch[step]
        if step > t and step in self._kept:
            self._stretch = {}
        while step > t:
            step -= 1
            value = backup(step, value)
            if step % self._stride == 0:
                self._kept[step] = value
                self._stretch = self._stretch if step == t else {}
            elif step - t < self._stride:
                self._stretch[step] = value
        return value
