"""Estimates with their errors."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Array

#: If luck alone picks the strategy, the folds' errors are correlated so as to double the variance.
_MOST_UNSTABLE = 1.0


class Figure(NamedTuple):
    """An estimate, and what each block of the log added to its error."""

    value: float
    errors: Array
    #: The variance that the model expects, which few or equal outcomes cannot hide.
    expected: float = 0.0
    #: The variance that the blocks cannot show: of the strategy's and the model's dependence on
    #: them.
    further: float = 0.0

    def less(self, other: "Figure") -> "Figure":
        """The difference of two estimates from the same blocks."""
        return Figure(self.value - other.value, self.errors - other.errors, 0.0, self.further)

    @property
    def variance(self) -> float:
        """The variance, if the strategy were fixed."""
        return max(len(self.errors) * float(self.errors.var(ddof=1)), self.expected)

    def interval(self, level: float) -> tuple[float, float]:
        """Student's interval."""
        from scipy.special import stdtrit

        quantile = stdtrit(len(self.errors) - 1, (1 + level) / 2)
        half = float(quantile * np.sqrt(self.variance + self.further))
        return self.value - half, self.value + half


class Totals(NamedTuple):
    """The totals of an episode for some quantities, the last of which counts the steps."""

    #: ``(quantities,)``
    values: Array
    #: ``(quantities, blocks)``
    errors: Array
    #: ``(3, quantities, quantities)``: the covariance that the model expects, that of an unstable
    #: strategy, and that of the model itself.
    covariances: Array

    @classmethod
    def of_blocks(cls, sums: NDArray[Any], begun: NDArray[Any], is_episodic: bool) -> "Totals":
        """From each block's sums, and the number of runs that begin in it."""
        runs = max(begun.sum(), 1)
        values = sums.sum(axis=1) / runs
        errors = (sums - values[:, None] * begun * is_episodic) / runs
        return cls(values, errors, np.zeros((3, len(values), len(values))))

    def figure(self, weights: Array, per_step: bool) -> Figure:
        """A weighted sum of them, or its ratio to the steps."""
        value = float(weights @ self.values)
        if per_step:
            steps = max(self.values[-1], 1e-9)
            value /= steps
            weights = (weights - value * np.eye(len(weights))[-1]) / steps
        expected, unstable, of_model = (self.covariances @ weights @ weights).clip(0).tolist()
        figure = Figure(value, weights @ self.errors, expected)
        return figure._replace(further=min(unstable, _MOST_UNSTABLE * figure.variance) + of_model)
