"""Noise whose size depends on the readings, and readings that stop at a bound."""

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.dynamics.ridge import Sample

_QUANTILES = np.linspace(0, 1, 33)
#: The size may depend on the inputs if the likelihood ratio's statistic exceeds so much a term.
_SIGNIFICANT = 5.0
#: Residuals count as at least this share of their mean size, so that exact fits have a logarithm.
_LEAST = 0.05
#: A reading stops at its extreme if this share of the rows has exactly that value, and more than
#: have the next.
_AT_BOUND = 0.005


class NoiseSize:
    """The size of the noise, relative to its usual one: log-linear in the inputs' ranks."""

    def __init__(self, sample: Sample, residuals: Array) -> None:
        parts = {
            p: part
            for p, part in sample.parts.items()
            if not (part.origin.lag or part.origin.clock)
        }
        self._ranks = {
            p: np.quantile(sample.inputs[:, p], _QUANTILES) for p in parts if parts[p].is_measured
        }
        self._labels = {
            p: np.eye(len(part.labels)) for p, part in parts.items() if not part.is_measured
        }
        terms = self._terms(sample.inputs)
        fitted, inverse = (
            np.zeros(terms.shape[1]),
            np.linalg.inv(terms.T @ terms + np.eye(terms.shape[1])),
        )
        for _ in range(2):  # the second time, the least size follows the first fit
            sizes = np.abs(residuals) * np.exp(-terms @ fitted)
            logs = np.log(sizes + _LEAST * sizes.mean() + 1e-300) + terms @ fitted
            logs -= logs.mean()
            fitted = inverse @ (terms.T @ logs)
        explained = len(logs) * (logs.var() - (logs - terms @ fitted).var())
        self._coefficients = (
            fitted if explained > _SIGNIFICANT * terms.shape[1] * logs.var() else None
        )
        self._range = (terms @ fitted).min(), (terms @ fitted).max()

    def __call__(self, inputs: Array) -> Array:
        if self._coefficients is None:
            return np.ones(len(inputs))
        return np.asarray(np.exp((self._terms(inputs) @ self._coefficients).clip(*self._range)))

    def _terms(self, inputs: Array) -> Array:
        terms = [table[inputs[:, place].astype(np.intp)] for place, table in self._labels.items()]
        for place, quantiles in self._ranks.items():
            rank = np.interp(inputs[:, place], quantiles, 4 * _QUANTILES - 2)
            terms.append(np.column_stack([rank, rank * rank - 4 / 3, rank * (rank * rank - 2.4)]))
        return np.hstack([np.ones((len(inputs), 1)), *terms])


def bounds_of(values: Array) -> tuple[float, float]:
    """Where readings stop, such as at an empty tank; infinite where they do not."""
    distinct, times = np.unique(values, return_counts=True)
    if len(distinct) < 3:
        return -np.inf, np.inf
    low, high = (
        times[end] > max(_AT_BOUND * len(values), 2, times[near])
        for end, near in ((0, 1), (-1, -2))
    )
    return float(distinct[0]) if low else -np.inf, float(distinct[-1]) if high else np.inf


def beyond(bound: Array, means: Array, size: float, side: Array) -> Array:
    """Draws of what would have been read without a bound, which is upper where ``side`` is 1."""
    from scipy.special import ndtr, ndtri

    draws = np.random.default_rng(0).random(len(bound))
    tails = ndtr(side * (means - bound) / size) * draws
    return np.where(tails > 1e-12, means - side * size * ndtri(tails.clip(1e-12)), bound)
