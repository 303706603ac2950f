"""Products with a sparse matrix whose long rows round no more than short ones.

SciPy adds up a row in order, so its error grows with the length: a restart to 300,000 states loses
five digits. Here a long row is added up in pieces, and NumPy adds the pieces pairwise.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array

#: A sum of so many equal terms, which is the worst usual case, is off by up to five roundings.
_PIECE = 32


def has_long_rows(matrix: Any) -> bool:
    """Whether it is a CSR matrix with a row that is too long to add up in order."""
    return not isinstance(matrix, np.ndarray) and np.diff(matrix.indptr).max(initial=0) > _PIECE


def for_products(matrix: Any) -> Any:
    """What to multiply by in place of an array or a CSR matrix: itself, unless it has long rows."""
    return _InPieces(matrix) if has_long_rows(matrix) else matrix


class _InPieces:
    """The same entries, not copied, as a matrix with a row for each piece."""

    def __init__(self, matrix: Any) -> None:
        starts, lengths = matrix.indptr, np.diff(matrix.indptr)
        self._long = np.flatnonzero(lengths > _PIECE)
        cuts = (lengths[self._long] - 1) // _PIECE
        rows, before = np.repeat(self._long, cuts), cuts.cumsum() - cuts
        places = starts[rows] + _PIECE * (np.arange(1, len(rows) + 1) - np.repeat(before, cuts))
        finer = np.insert(starts, rows + 1, places)
        # An empty piece at the end lets the last row's sum end like any other.
        parts = matrix.data, matrix.indices, np.append(finer, finer[-1:])
        self._pieces = sparse.csr_array(parts, (len(finer), matrix.shape[1]))
        self._is_first = np.insert(np.arange(len(starts)) < len(lengths), rows + 1, False)
        firsts = self._long + before
        self._spans = np.column_stack([firsts, firsts + cuts + 1]).ravel()

    def __matmul__(self, values: Array) -> Array:
        pieces = self._pieces @ values
        sums: Array = pieces[self._is_first]
        sums[self._long] = np.add.reduceat(pieces, self._spans)[::2]
        return sums
