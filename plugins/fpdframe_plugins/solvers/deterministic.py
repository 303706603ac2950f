"""Ideal transitions for rows with one outcome, for which the paper has no solution."""

from typing import final

import attrs
import numpy as np

from fpdframe import Array, IdealSolver, Mask


@final
@attrs.frozen
class DeterministicRows(IdealSolver):
    """Rows with one outcome: it gets ``exp(−R)``, and the other states share the rest."""

    def handles(self, rows: Array) -> Mask:
        return np.asarray(np.count_nonzero(rows, axis=1) == 1)

    def solve(self, rows: Array, divergence: Array) -> Array:
        elsewhere = np.log(-np.expm1(-divergence)) - np.log(rows.shape[1] - 1)
        return np.where(rows > 0, -divergence[:, None], elsewhere[:, None])
