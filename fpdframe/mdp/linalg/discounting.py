"""The discounted equations ``(I − γP) x = b`` of a chain ``P``."""

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.closed_loop import ClosedLoop
from fpdframe.core.environment import Matrix
from fpdframe.mdp.linalg.embedded_chain import EmbeddedChain
from fpdframe.mdp.linalg.state_reduction import without_diagonal

#: Up to so many states, or with this share of the cells filled, a loop is quickest as an array.
_FEW_STATES, _FILLED = 300, 0.15


class Discounting:
    """The equations of a matrix or a closed loop, whose rows lack the shares ``stops``.

    The fallback of a large loop becomes one more state, which is passed through in no time.
    """

    def __init__(
        self, chain: Matrix | ClosedLoop, discount: float, stops: Mask | Array | float = 0.0
    ) -> None:
        moves = chain.moves if isinstance(chain, ClosedLoop) else chain
        self._count = moves.shape[0]
        leak = np.full(self._count, 1 - discount) + discount * stops
        if isinstance(chain, ClosedLoop):
            if self._count <= _FEW_STATES or moves.size > _FILLED * self._count**2:
                moves = moves + np.outer(chain.rest, chain.fallback)
            elif discount and chain.rest.any():
                blocks = [[moves, chain.rest[:, None]], [chain.fallback[None], None]]
                moves, leak = sparse.block_array(blocks), np.append(leak, 0.0)
        self._chain = EmbeddedChain(discount * without_diagonal(moves), leak)

    def solve(self, right: Array, transposed: bool = False) -> Array:
        """Discounted sums of rewards or, with the transpose, discounted visits from a start."""
        load = np.append(right, np.zeros(len(self._chain.outflow) - self._count))
        return self._chain.solve(load, transposed)[: self._count] if right.any() else right
