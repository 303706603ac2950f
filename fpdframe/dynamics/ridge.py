"""Bayesian linear regression with a Gaussian prior, and the choice of its form.

The posterior mean of the coefficients is ``(ΦᵀWΦ + Λ)⁻¹ ΦᵀWy``. The prior ``Λ`` is vague on the
linear terms. On the others, it and the form are chosen by cross-validation over stretches of time.
"""

import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.attributes import Attribute
from fpdframe.core.probability import row_shares
from fpdframe.dynamics.features import Features, Form

#: How many observations the prior on a flexible term may be worth.
_PENALTIES = (0.003, 0.1, 3.0, 100.0)
_VAGUE = 1e-4
STRETCHES, _FOLDS = 20, 5
#: A simpler form is kept if its held-out error is at most this share above the least.
_NEGLIGIBLE = 0.01
#: The choice of a form hardly changes with more rows than this.
_CHOOSING_ROWS, _CONTIGUOUS = 5_000, 250
#: The lengths of window and the shares that are tried, and the log-likelihood that they must gain.
_WINDOWS, _LASTING, _CLEARLY = (12, 48), (0.4, 0.65, 0.8, 0.9), 8.0


class Setting(NamedTuple):
    """A form, and the weight of the prior on its flexible terms."""

    form: Form
    penalty: float = 3.0


@attrs.frozen(eq=False)
class Sample:
    """Rows to regress on."""

    #: The attributes of the inputs that are used, by place, and how many places the state takes.
    parts: dict[int, Attribute]
    states: int
    inputs: Array
    #: ``(rows, outputs)``
    outcomes: Array
    weights: Array
    #: For a disturbance that lasts: each row's window of time, and the share of a window's mean
    #: that is put down to it.
    windows: Positions | None = None
    lasting: float = 0.0

    def part(self, kept: Any) -> "Sample":
        """Some of the rows."""
        rows = {name: getattr(self, name)[kept] for name in ("inputs", "outcomes", "weights")}
        return attrs.evolve(
            self, **rows, windows=None if self.windows is None else self.windows[kept]
        )

    def whitened(self, table: Array) -> Array:
        """Columns less the lasting part of their windows' means, which leaves their noise white."""
        if self.windows is None:
            return table
        members = sparse.csr_array((self.weights, (self.windows, np.arange(len(table)))))
        return np.asarray(table - self.lasting * (row_shares(members) @ table)[self.windows])

    def with_lasting_noise(self) -> "Sample":
        """With the windows of the highest likelihood, if noise that lasts is clearly likelier.

        A controller answers to weather that is not logged, which then seems to be the readings'
        doing. Within a window such weather hardly changes, so it drops out (a random-effects
        model).
        """
        terms, rows, best = self.features("curved")(self.inputs), len(self.inputs), self
        highest = -np.inf
        for length, lasting in [(1, 0.0), *itertools.product(_WINDOWS, _LASTING)]:
            windows = np.arange(rows) // length
            trial = attrs.evolve(self, windows=windows if lasting else None, lasting=lasting)
            table = trial.whitened(np.hstack([terms, self.outcomes]))
            gram = table.T * self.weights @ table + _VAGUE * np.diag(
                np.arange(table.shape[1]) < terms.shape[1]
            )
            left = gram[-1, -1] - gram[-1, :-1] @ np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
            likelihood = (windows[-1] + 1) * np.log(1 - lasting) - rows / 2 * np.log(
                max(left, 1e-12 * gram[-1, -1], 1e-300)
            )
            if (likelihood := likelihood - _CLEARLY * bool(lasting)) > highest:
                best, highest = trial, likelihood
        return best

    def features(self, form: Form) -> Features:
        """The terms of a form. A tree is grown on what the linear terms leave."""
        left = Ridge(self, Setting("linear")).residuals if form == "trees" else self.outcomes
        return Features(form, self.parts, self.states, self.inputs, left)


class Ridge:
    """The posterior for a sample, under a setting."""

    def __init__(self, sample: Sample, setting: Setting) -> None:
        self.sample, self.setting, self.features = sample, setting, sample.features(setting.form)
        self._terms = self.features(sample.inputs)
        self._white = sample.whitened(self._terms), sample.whitened(sample.outcomes)
        #: ``(terms, outputs)``
        self.coefficients = self.refitted(1.0)

    @property
    def residuals(self) -> Array:
        """What is left of the sample's outcomes."""
        return np.asarray(self.sample.outcomes - self.fitted(self.coefficients))

    def fitted(self, coefficients: Array) -> Array:
        """The sample's means under any coefficients."""
        return np.asarray(self._terms @ coefficients)

    def refitted(self, factors: Array | float, penalties: Iterable[float] = ()) -> Array:
        """The coefficients if each row counts so many times; side by side for several penalties."""
        gram, moments = self._moments(factors)
        priors = map(self._prior, list(penalties) or [self.setting.penalty])
        return np.hstack([np.linalg.solve(gram + prior, moments) for prior in priors])

    def leverage(self, terms: Array) -> Array:
        """The variance of the mean at some terms, over that of an observation of weight 1."""
        return np.asarray(np.einsum("ij,ij->i", terms @ self._covariance, terms))

    def significance(self, terms: slice) -> Array:
        """For each output, the p-value of Wald's test that some coefficients are all 0."""
        from scipy.special import chdtrc

        found, weights = self.coefficients[terms], self.sample.weights
        explained = (found * np.linalg.solve(self._covariance[terms, terms], found)).sum(axis=0)
        variances = weights @ self.residuals**2 / weights.sum()
        return np.asarray(chdtrc(len(found), explained / np.maximum(variances, 1e-12)))

    @cached_property
    def freedom(self) -> float:
        """The effective number of coefficients."""
        return float(self.leverage(self._white[0]) @ self.sample.weights)

    @cached_property
    def _covariance(self) -> Array:
        return np.asarray(np.linalg.inv(self._moments(1.0)[0] + self._prior(self.setting.penalty)))

    def _moments(self, factors: Array | float) -> tuple[Array, Array]:
        terms, outcomes = self._white
        weighted = terms.T * (self.sample.weights * factors)
        return weighted @ terms, weighted @ outcomes

    def _prior(self, penalty: float) -> Array:
        is_linear = np.arange(self._terms.shape[1]) < self.features.linear
        return np.asarray(np.diag(np.where(is_linear, _VAGUE, penalty)))


def stretches(rows: int) -> Positions:
    """The stretch of time that each row lies in."""
    return np.arange(rows) * STRETCHES // max(rows, 1)


def held_out_errors(sample: Sample, forms: Iterable[Form]) -> dict[Setting, Array]:
    """Each form at its best penalty, with the mean squared error on each stretch left out."""
    sample = sample.part(spread_rows(len(sample.inputs), _CHOOSING_ROWS))
    stretch, found = stretches(len(sample.inputs)), {}
    for form in forms:
        penalties = _PENALTIES[: 1 if form == "linear" else None]
        squares = np.zeros((len(stretch), len(penalties)))
        for held in (stretch % _FOLDS == fold for fold in range(_FOLDS)):
            fit = Ridge(sample.part(~held), Setting(form))
            test = sample.part(held)
            means = fit.features(test.inputs) @ fit.refitted(1.0, penalties)
            misses = test.whitened(means - np.tile(test.outcomes, len(penalties)))
            squares[held] = (misses.reshape(len(means), len(penalties), -1) ** 2).sum(
                axis=2
            ) * test.weights[:, None]
        best = int(squares.sum(axis=0).argmin())
        found[Setting(form, penalties[best])] = (
            np.bincount(stretch, squares[:, best]) * STRETCHES / len(stretch)
        )
    return found


def is_plausible(errors: Array, least: Array, standard_errors: float) -> bool:
    """Whether held-out errors are above the least by no more than chance or a trifle."""
    excess = errors - least
    chance = standard_errors * excess.std(ddof=1) / np.sqrt(len(excess))
    return bool(excess.mean() <= max(chance, _NEGLIGIBLE * least.mean(), 1e-20))


def simplest(errors: dict[Setting, Array]) -> Setting:
    """The first setting within one standard error of the best (Breiman's rule)."""
    least = min(errors.values(), key=np.mean)
    return next(setting for setting, each in errors.items() if is_plausible(each, least, 1.0))


def spread_rows(count: int, most: int, length: int = _CONTIGUOUS) -> Any:
    """All of so many rows or, of too many, stretches spread evenly over them."""
    if count <= most:
        return np.arange(count)
    firsts = np.linspace(0, count - length, most // length).astype(np.intp)
    return (firsts[:, None] + np.arange(length)).reshape(-1)
