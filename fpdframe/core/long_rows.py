"""Products with a sparse matrix whose long rows round no more than short ones.

SciPy adds up a row in order, so its error grows with the length: a restart to 300,000 states loses
five digits. Here a long row is added up in pieces, and so are the sums of its pieces.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array

#: Equal terms round worst. A sum of so many is off by up to 4 roundings, and one of any length in
#: pieces of so many by up to 5. The bounds of decision processes allow for 6.
_LONGEST, _PIECE = 32, 16


def has_long_rows(matrix: Any) -> bool:
    """Whether it is a CSR matrix with a row that is too long to add up in order."""
    return not isinstance(matrix, np.ndarray) and np.diff(matrix.indptr).max(initial=0) > _LONGEST


def for_products(matrix: Any) -> Any:
    """A stand-in for a matrix in ``matrix @ vector``, whose long sparse rows lose no digits."""
    matrix = matrix.tocsr() if sparse.issparse(matrix) else matrix
    return _InPieces(matrix) if has_long_rows(matrix) else matrix


class _InPieces:
    """The same entries, not copied, with a row for each piece; and a matrix that adds those up."""

    def __init__(self, matrix: Any) -> None:
        self._matrix, lengths = matrix, np.diff(matrix.indptr)
        counts = np.where(lengths > _LONGEST, -(-lengths // _PIECE), 1)
        self._firsts, self._long = counts.cumsum() - counts, np.flatnonzero(counts > 1)
        rows = np.repeat(np.arange(len(counts)), counts)
        starts = matrix.indptr[rows] + _PIECE * (np.arange(len(rows)) - self._firsts[rows])
        pieces = matrix.data, matrix.indices, np.append(starts, matrix.nnz).astype(lengths.dtype)
        self._pieces = sparse.csr_array(pieces, (len(rows), matrix.shape[1]))
        terms, ends = np.flatnonzero(counts[rows] > 1), counts[self._long].cumsum()
        adding = np.ones(len(terms)), terms, np.append(0, ends)
        self._adding = for_products(sparse.csr_array(adding, (len(ends), len(rows))))

    def __matmul__(self, values: Array) -> Array:
        pieces = self._pieces @ values
        sums: Array = pieces.take(self._firsts)
        sums[self._long] = self._adding @ pieces
        return sums

    def __reduce__(self) -> tuple[Any, ...]:
        return _InPieces, (self._matrix,)  # or the entries would be stored twice
