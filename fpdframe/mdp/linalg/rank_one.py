"""The discounted equations of a sparse chain plus a part of rank one, without filling it in."""

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.closed_loop import ClosedLoop
from fpdframe.mdp.linalg.systems import Discounting

#: Up to so many states, or with this share of the cells filled, factorising an array is quickest.
_FEW_STATES, _FILLED = 300, 0.15


class LoopDiscounting:
    """``(I − γP) x = b``, where ``P`` is a closed loop whose rows lack the shares ``stops``.

    In a large chain the fallback becomes one more state, which is passed through in no time.
    """

    def __init__(
        self, loop: ClosedLoop, discount: float, stops: Mask | Array | float = 0.0
    ) -> None:
        count, moves = len(loop.rest), loop.moves
        leak = np.full(count, 1 - discount) + discount * stops
        self._count, self._equations = count, None
        if not discount:
            return
        if count <= _FEW_STATES or moves.size > _FILLED * count**2:
            chain = moves.toarray() if sparse.issparse(moves) else moves
            chain = chain + loop.rest[:, None] * loop.fallback
        elif loop.rest.any():
            blocks = [[moves, sparse.csr_array(loop.rest[:, None])], [loop.fallback[None], None]]
            chain, leak = sparse.block_array(blocks, format="csr"), np.append(leak, 0.0)
        else:
            chain = sparse.csr_array(moves)
        self._padding = np.zeros(len(leak) - count)
        self._equations = Discounting(chain, discount, leak)

    def solve(self, right: Array, transposed: bool = False) -> Array:
        """Discounted sums of rewards or, with the transpose, discounted visits from a start."""
        if self._equations is None or not right.any():
            return right
        return self._equations.solve(np.append(right, self._padding), transposed)[: self._count]
