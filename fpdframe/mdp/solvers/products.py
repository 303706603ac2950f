"""Products with the chain of a policy that changes a little at a time."""

from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.environment import Environment
from fpdframe.mdp.linalg.krylov import ImplicitDiscounting
from fpdframe.mdp.linalg.systems import Discounting
from fpdframe.mdp.rules import chosen_rows, working_matrix

#: The share of states whose rows may be held apart, before all rows are gathered afresh.
_MOST_PATCHED = 0.08


class PolicyProduct:
    """``P x`` for the latest policy.

    Gathering the rows of a policy costs several products. So the rows of an earlier policy are
    kept, and the few that have changed since are multiplied apart.
    """

    def __init__(self, environment: Environment) -> None:
        self._environment, self._matrix = environment, working_matrix(environment)
        count, actions = environment.shape
        self._firsts = np.arange(0, count * actions, actions)
        self.policy: Positions = np.full(count, -1)
        self._gathered, self._patched = self.policy, self.policy[:0]
        self._rows: Any = None
        self._patch: Any = None
        self._single: Any = None

    def follow(self, policy: Positions) -> None:
        """Take up a policy."""
        changed = not np.array_equal(policy, self.policy)
        self.policy = policy
        if changed and (matrix := self._matrix) is not None:
            self._patched = np.flatnonzero(policy != self._gathered)
            # For a small sparse model, a second product costs more than gathering does.
            if len(self._patched) > _MOST_PATCHED * len(policy) or matrix.size < 100_000:
                self._gathered, self._patched = policy, self._patched[:0]
                self._rows, self._single = matrix[self._firsts + policy], None
            else:
                self._patch = matrix[self._firsts[self._patched] + policy[self._patched]]

    def equations(self, policy: Positions, discount: float) -> Discounting | ImplicitDiscounting:
        """The linear system for a policy's discounted values."""
        if self._matrix is None:
            self.follow(policy)
            return ImplicitDiscounting(self, discount)
        return Discounting(chosen_rows(self._environment, policy), discount)

    def __call__(self, values: Array) -> Array:
        if self._matrix is None:
            return self._environment.expect(values).take(self._firsts + self.policy)
        rows = self._rows
        if values.dtype == np.float32:
            if self._single is None:
                parts = rows.data.astype(np.float32), rows.indices, rows.indptr
                self._single = sparse.csr_array(parts, shape=rows.shape)
            rows = self._single
        product: Array = rows @ values
        if len(self._patched):
            product[self._patched] = self._patch @ values
        return product
