"""Partial evaluation of a policy: the first terms of ``Σ (γP)ᵗ change``, one sweep each.

Sweeps only suggest values, which the next backup checks and corrects. So a large sparse model
can take them in single precision, which is two or three times as fast.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions
from fpdframe.mdp.solvers.action_elimination import ActionElimination
from fpdframe.mdp.solvers.bellman import offset_of
from fpdframe.mdp.solvers.stencil import Stencil

#: A backup and a change of policy cost about so many products with a policy's rows.
_OVERHEAD = 14
#: The products between two backups, at most.
_MOST_WORK = 25
_STENCIL_WORK = 0.35
#: One round cannot shrink the change further, in single precision.
_RESOLUTION = 3e-7
_LARGE = 2_000


class PartialEvaluation:
    """Sweeps for the policies of one run.

    Attributes:
        work: What all sweeps and backups so far have cost, in products with a policy's rows.
        rate: How fast the logarithm of the change fell in the latest round, for each of those.
        width: About how many states it takes to cut the model in two; 0 if that is not known.
    """

    def __init__(self, elimination: ActionElimination, *, rough: bool) -> None:
        environment, self._discount = elimination.bellman.environment, elimination.bellman.discount
        self._product, self._policy = elimination.product, elimination.product.policy
        self._kind: type = np.float64
        self._stencil = None
        if environment.shape[0] >= _LARGE and sparse.issparse(environment.explicit_matrix()):
            self._kind = np.float32 if rough else np.float64
            self._stencil = Stencil.of(environment.checked_matrix, self._discount, self._kind)
        self.width = self._stencil.width if self._stencil else 0
        self.work, self.rate, self._rounds = 0.0, 0.0, 0

    def correction(self, policy: Positions, change: Array, span: float, goal: float) -> Array:
        """What to add to ``Th``, given ``Th − h`` and its span. It stops at a span of ``goal``.

        A rough answer serves in the first rounds, while the policy still changes in many states.
        """
        self._rounds += 1
        unsettled = np.count_nonzero(policy != self._policy) / len(policy)
        enough = max(goal / span, min(0.1 / math.sqrt(self._rounds), unsettled), _RESOLUTION)
        self._policy = policy
        (self._stencil or self._product).follow(policy)
        each = _STENCIL_WORK if self._stencil else 1.0

        term: Any = ((change - offset_of(change)[0]) / span).astype(self._kind)
        total, left, sweeps = np.zeros_like(term), 1.0, 0
        while left > enough and sweeps * each < _MOST_WORK:
            for _ in range(1 + sweeps // 4):
                term = self._step(term)
                total += term
                sweeps += 1
            left = float(term.max() - term.min())
        self.work += sweeps * each + _OVERHEAD
        self.rate = -math.log(left) / (sweeps * each) if left and sweeps else math.inf
        return np.asarray(total, dtype=np.float64) * span

    def _step(self, term: Any) -> Any:
        if self._stencil:
            return self._stencil(term)
        product = self._product(term)
        product *= self._discount
        return product
