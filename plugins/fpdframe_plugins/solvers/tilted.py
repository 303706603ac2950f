"""Ideal transitions that tilt the model exponentially (Propositions 6 and 7).

Both propositions give ``mⁱ ∝ m exp(−x z)`` for some direction ``z``. Once ``z`` is centred under
``m``, the divergence is ``KL(m ‖ mⁱ) = L(x) = ln Σ m exp(−x z)``, convex and with ``L(0) = 0``.
``L(x) = R`` has one root of each sign, and both serve; the positive one is taken.
"""

from collections.abc import Callable
from typing import final

import attrs
import numpy as np

from fpdframe import Array, ConvergenceError, IdealSolver, Mask

_MAX_STEPS = 200
_FLOAT_ERROR = 4e-15


@final
@attrs.frozen
class NonUniformRows(IdealSolver):
    """Rows that are not uniform on their support: ``mⁱ ∝ m exp(−e m)`` (Proposition 6)."""

    def handles(self, rows: Array) -> Mask:
        return ~_is_level(rows)

    def solve(self, rows: Array, divergence: Array) -> Array:
        # Subtracting the largest entry is exact for close numbers, so a near-uniform row keeps
        # its direction however small the differences are.
        return _tilt(rows, divergence, lambda masses: masses - masses.max(axis=1, keepdims=True))


@final
@attrs.frozen
class UniformRows(IdealSolver):
    """Rows that are uniform on two or more states: ``mⁱ ∝ exp(−e o)`` (Proposition 7).

    The paper leaves ``o`` free but for its zero mean. Here it rises evenly along the support.
    """

    def handles(self, rows: Array) -> Mask:
        return np.asarray(_is_level(rows) & (np.count_nonzero(rows, axis=1) > 1))

    def solve(self, rows: Array, divergence: Array) -> Array:
        return _tilt(rows, divergence, lambda masses: np.cumsum(masses, axis=1))


def _is_level(rows: Array) -> Mask:
    return np.asarray(((rows == 0) | (rows == rows.max(axis=1, keepdims=True))).all(axis=1))


def _tilt(rows: Array, divergence: Array, direction: Callable[[Array], Array]) -> Array:
    """``ln mⁱ``, worked out on each row's support, packed to the left and padded with zeros."""
    support = rows > 0
    sizes = np.count_nonzero(support, axis=1)
    packed = np.arange(sizes.max()) < sizes[:, None]
    masses = np.zeros(packed.shape)
    masses[packed] = rows[support]
    logs = np.log(masses, out=np.full(packed.shape, -np.inf), where=packed)
    ideal = np.full(rows.shape, -np.inf)
    ideal[support] = _root(logs, _standardise(masses, direction(masses)), divergence)[packed]
    return ideal


def _standardise(masses: Array, direction: Array) -> Array:
    """The direction with mean 0 and variance 1 under ``m``, and 0 off the support."""

    def mean(values: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->i", masses, values)[:, None])

    support = masses > 0
    direction = (direction - mean(direction)) * support
    direction /= np.abs(direction).max(axis=1, keepdims=True)
    direction /= np.sqrt(mean(direction**2))
    return np.asarray((direction - mean(direction)) * support)


def _root(logs: Array, direction: Array, divergence: Array) -> Array:
    """Solve ``L(x) = R`` by Newton's method on all rows at once, and return ``ln mⁱ``.

    Each term of the sum bounds the root from above. From the left a step overshoots, at most to
    that bound; from the right, convexity makes the steps fall monotonically to the root.
    """
    bounds = np.full(logs.shape, np.inf)
    with np.errstate(over="ignore"):
        np.divide(divergence[:, None] - logs, -direction, out=bounds, where=direction < 0)
    highest = bounds.min(axis=1)
    x = np.minimum(np.sqrt(2 * divergence), highest)
    # L is a difference of terms as large as R and ln m, and is no more exact than they are.
    tolerance = _FLOAT_ERROR * (10 + divergence - logs.min(axis=1, where=logs > -np.inf, initial=0))
    for _ in range(_MAX_STEPS):
        tilted = logs - x[:, None] * direction
        peak = tilted.max(axis=1, keepdims=True)
        tilted -= peak
        weights = np.exp(tilted)
        total = weights.sum(axis=1)
        excess = peak[:, 0] + np.log(total) - divergence
        unmet = ~(np.abs(excess) <= tolerance)
        if not unmet.any():
            return np.asarray(tilted - np.log(total)[:, None])
        slope = -np.einsum("ij,ij->i", weights, direction) / total
        step = np.divide(excess, slope, out=np.full_like(x, -np.inf), where=slope > 0)
        x = np.where(unmet, np.minimum(x - step, highest), x)
    raise ConvergenceError(
        f"No ideal transitions with divergence {divergence[unmet][0]:g} were found "
        f"in {_MAX_STEPS} Newton steps."
    )
