"""The mean of a Dirichlet posterior, with the sparse counts and the prior kept apart."""

from functools import cached_property
from typing import Any, final

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe import (
    Array,
    ClosedLoop,
    Environment,
    Estimate,
    Mask,
    Positions,
    Space,
    for_products,
    frequencies,
    tabulated,
    weighted_rows,
)


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class Posterior(Estimate):
    """``(counts + weight · prior) / (Σ counts + weight)`` in each row.

    Row ``r`` of the counts is ``scale[r] · seen[r]``. ``informed`` says that the prior is the
    user's knowledge, and no mere smoothing.
    """

    _seen: sparse.csr_array
    _scale: Array
    _prior: Environment
    _weight: float
    _informed: bool

    @property
    def implicit(self) -> bool:  # type: ignore[override]
        return self._prior.implicit

    def spaces(self) -> tuple[Space, Space]:
        return self._prior.states, self._prior.actions

    def allowed_actions(self) -> Mask:
        return self._prior.allowed

    @cached_property
    def counts(self) -> Array:
        counts: Array = (self._scale * (self._adding @ np.ones(self.shape[0]))).reshape(self.shape)
        counts.flags.writeable = False
        return counts

    @property
    def strength(self) -> Array:
        return self.counts + self._weight * self._informed

    @property
    def concentration(self) -> Array:
        return self.counts + self._weight

    @cached_property
    def _adding(self) -> Any:
        return for_products(self._seen)

    @cached_property
    def _mix(self) -> tuple[Array, Array]:
        """Each row's factors on the seen counts and on the prior; 0 if it is not allowed."""
        share = self._prior.allowed / (self.counts + self._weight)
        return self._scale.reshape(self.shape) * share, self._weight * share

    def expect(self, values: ArrayLike) -> Array:
        of_seen, of_prior = self._mix
        seen = (self._adding @ self.per_state(values)).reshape(self.shape)
        return np.asarray(of_seen * seen + of_prior * self._prior.expect(values))

    def rows(self, states: Positions) -> Array:
        prior, actions = self._prior.rows(states), self.shape[1]
        seen = self._seen[(states[:, None] * actions + np.arange(actions)).reshape(-1)]
        of_seen, of_prior = (factor[states][..., None] for factor in self._mix)
        return np.asarray(of_seen * seen.toarray().reshape(prior.shape) + of_prior * prior)

    def closed_loop(self, weights: Array) -> ClosedLoop | None:
        of_seen, of_prior = self._mix
        loop = self._prior.closed_loop(weights * of_prior)
        return None if loop is None else loop.plus(weighted_rows(weights * of_seen, self._seen))

    def tabulate(self) -> Any:
        is_sparse = sparse.issparse(self._prior.checked_matrix)
        return tabulated(self) if is_sparse else self.rows(np.arange(self.shape[0]))

    def describe_learning(self) -> str:
        return "counts of the transitions"

    def smoothed_model(self) -> Environment:
        prior = self._prior.smoothed_model()
        return self if prior is self._prior else attrs.evolve(self, prior=prior)

    @cached_property
    def observed(self) -> Environment:
        """The frequencies seen. An untried action follows a pooled prior, and else stays put."""
        return self if self._informed else frequencies(self._seen, self._prior.observed_model())

    def __repr__(self) -> str:
        return f"Posterior({self.shape[0]} states, {self.counts.sum():,.0f} observations)"
