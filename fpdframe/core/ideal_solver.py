"""The abstract class that finds ideal transitions at a given divergence from the model."""

from abc import ABC, abstractmethod

from fpdframe.core.arrays import Array, Mask


class IdealSolver(ABC):
    """Finds, for rows ``m`` of a model, ideal rows ``mⁱ`` with ``KL(m ‖ mⁱ) = R``.

    Any such rows give the same rule and value, so a solver decides only what the ideal looks
    like. The Designer offers each row to its solvers in order, and the first to accept takes it.
    """

    @abstractmethod
    def handles(self, rows: Array) -> Mask:
        """Which of the ``(n, S)`` rows this solver accepts, as an ``(n,)`` mask."""

    @abstractmethod
    def solve(self, rows: Array, divergence: Array) -> Array:
        """``ln mⁱ`` as ``(n, S)``, for accepted rows and a positive, finite ``R`` for each."""
