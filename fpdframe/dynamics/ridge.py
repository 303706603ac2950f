"""Bayesian linear regression with a Gaussian prior, and the choice of its form.

The posterior mean of the coefficients is ``(ΦᵀWΦ + Λ)⁻¹ ΦᵀWy``. The prior ``Λ`` is vague on the linear
terms. On the others, it and the form are chosen by cross-validation over stretches of time.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.attributes import Attribute
from fpdframe.dynamics.features import Features, Form

#: How many observations the prior on a flexible term may be worth.
_PENALTIES = (0.003, 0.1, 3.0, 100.0)
_VAGUE = 1e-4
STRETCHES, _FOLDS = 20, 5
#: A simpler form is kept if its held-out error is at most this share above the least.
_NEGLIGIBLE = 0.01
#: The choice of a form hardly changes with more rows than this.
_CHOOSING_ROWS = 5_000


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

    def part(self, kept: Any) -> "Sample":
        """Some of the rows."""
        return Sample(
            self.parts, self.states, self.inputs[kept], self.outcomes[kept], self.weights[kept]
        )

    def features(self, form: Form) -> Features:
        """The terms of a form. A tree is grown on what the linear terms leave."""
        left = Ridge(self, Setting("linear")).residuals if form == "trees" else self.outcomes
        return Features(form, self.parts, self.states, self.inputs, left)


class Ridge:
    """The posterior for a sample, under a setting."""

    def __init__(self, sample: Sample, setting: Setting) -> None:
        self.sample, self.setting, self.features = sample, setting, sample.features(setting.form)
        self._terms = self.features(sample.inputs)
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

    @cached_property
    def freedom(self) -> float:
        """The effective number of coefficients."""
        return float(self.leverage(self._terms) @ self.sample.weights)

    @cached_property
    def _covariance(self) -> Array:
        return np.asarray(np.linalg.inv(self._moments(1.0)[0] + self._prior(self.setting.penalty)))

    def _moments(self, factors: Array | float) -> tuple[Array, Array]:
        weighted = self._terms.T * (self.sample.weights * factors)
        return weighted @ self._terms, weighted @ self.sample.outcomes

    def _prior(self, penalty: float) -> Array:
        is_linear = np.arange(self._terms.shape[1]) < self.features.linear
        return np.asarray(np.diag(np.where(is_linear, _VAGUE, penalty)))


def stretches(rows: int) -> Positions:
    """The stretch of time that each row lies in."""
    return np.arange(rows) * STRETCHES // max(rows, 1)


def held_out_errors(sample: Sample, forms: Iterable[Form]) -> dict[Setting, Array]:
    """Each form at its best penalty, with the mean squared error on each stretch left out."""
    sample = sample.part(slice(None, None, len(sample.inputs) // _CHOOSING_ROWS + 1))
    stretch, found = stretches(len(sample.inputs)), {}
    for form in forms:
        penalties = _PENALTIES[: 1 if form == "linear" else None]
        squares = np.zeros((len(stretch), len(penalties)))
        for held in (stretch % _FOLDS == fold for fold in range(_FOLDS)):
            fit = Ridge(sample.part(~held), Setting(form))
            means = fit.features(sample.inputs[held]) @ fit.refitted(1.0, penalties)
            misses = means.reshape(len(means), len(penalties), -1) - sample.outcomes[held, None]
            squares[held] = (misses**2).sum(axis=2) * sample.weights[held, None]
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
