"""Solving a linear system from products alone, where a factorisation would fill in."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array
from fpdframe.core.errors import ConvergenceError
from fpdframe.mdp.linalg.direct import Solver, Sparsity, sparse_solver

Product: TypeAlias = Callable[[Array], Array]

#: The relative residual that a factorisation would leave; and that accepted once progress stops.
_BACKWARD_ERROR, _GOOD_ENOUGH = 2e-15, 1e-13
#: A chain that needs more products mixes so slowly that another method, if any, is quicker.
PATIENCE = 1_000
#: The likeliest moves are a good guide if they carry this share of the flow.
_NEARLY_ALL = 0.9


def generic_vector(count: int) -> Array:
    """Fixed numbers between −1 and 1 that no model's structure will match."""
    return np.sin(np.arange(1.0, count + 1) ** 2)


def iterate(
    product: Product, right: Array, patience: int = PATIENCE, rough: Product | None = None
) -> Array:
    """Solve ``product(x) = right`` to rounding error, for a matrix whose norm is about 1.

    BiCGSTAB is quick but can break down, so LGMRES takes over when it stops gaining. Each run
    of either makes about ``patience`` products. A ``rough`` solution, if given, guides both.
    """
    from scipy.sparse.linalg import LinearOperator, bicgstab, lgmres

    operator = LinearOperator((len(right),) * 2, product, dtype=float)
    guide = rough and LinearOperator(operator.shape, rough, dtype=float)
    # From 0, BiCGSTAB breaks down at once on a sparse or a constant right-hand side.
    guess = generic_vector(len(right)) / len(right) ** 0.5
    result, residual = np.zeros(len(right)), right
    size = error = np.abs(right).max()
    for method, rounds, aim in ((bicgstab, patience // 2, 1e-9), (lgmres, patience // 30, 1e-4)):
        while error > (goal := _BACKWARD_ERROR * (size + np.abs(result).max())):
            with np.errstate(all="ignore"):
                options = {"rtol": max(goal / error / 4, aim), "maxiter": rounds, "M": guide}
                trial = result + error * method(operator, residual / error, guess, **options)[0]
                left = right - product(trial)
            if not np.abs(left).max() < error / 2:
                break
            result, residual, error = trial, left, np.abs(left).max()
        if error <= _GOOD_ENOUGH * (size + np.abs(result).max()):
            return result
    raise too_slow(len(right))


def iterative_solver(moves: Any) -> Solver:
    """A solver for ``I − moves``.

    A chain that is nearly deterministic mixes slowly. Its likeliest moves alone make a matrix
    that factorises without fill, and guides the iteration.
    """
    rough, matrix = None, sparse.eye_array(moves.shape[0], format="csr") - moves
    if moves.data[moves.data > 0.5].sum() > _NEARLY_ALL * moves.shape[0]:
        likely = (1 - 1e-9) * moves.multiply(moves > 0.5)  # their cycles must leak
        rough = sparse_solver(likely, Sparsity.of(likely))

    def solve(right: Array, transposed: bool) -> Array:
        product = (matrix.T if transposed else matrix).dot
        return iterate(product, right, rough=(lambda x: rough(x, transposed)) if rough else None)

    return solve


def sum_series(moves: Any, right: Array, transposed: bool) -> Array:
    """``Σ Pᵗ b``, until every entry has settled, however small it is."""
    matrix, term = moves.T if transposed else moves, right
    total, magnitude = right, np.abs(right)
    for _ in range(2 * PATIENCE):
        term = matrix @ term
        total, magnitude = total + term, magnitude + np.abs(term)
        if (np.abs(term) <= 1e-16 * magnitude + 1e-320).all():
            return np.asarray(total)
    raise too_slow(len(right))


def too_slow(count: int) -> ConvergenceError:
    """The error for equations that no method here can solve."""
    return ConvergenceError(
        f"This chain of {count:,} states mixes too slowly for iteration, and is too interwoven "
        "for elimination. Use a discount further from 1, or fewer states."
    )
