"""The checker of ideal solvers."""

import numpy as np
from scipy.special import logsumexp

from fpdframe.core.arrays import Array
from fpdframe.core.ideal_solver import IdealSolver
from fpdframe.testing.assertions import checking, divergence_of, is_mask, require, same


def check_ideal_solver(solver: IdealSolver, rows: Array | None = None) -> None:
    """Check that a solver returns distributions at the asked divergence, row by row.

    Args:
        solver: The solver.
        rows: ``(n, S)`` distributions to offer it. By default they are random, sparse,
            deterministic, uniform and nearly uniform.
    """
    offered = _awkward_rows() if rows is None else np.array(rows, dtype=np.float64)
    with checking(solver, IdealSolver):
        accepted = np.asarray(solver.handles(given := offered.copy()))
        require(
            is_mask(accepted, len(offered)),
            f"handles must return one boolean per row, but returned {accepted.dtype} of shape "
            f"{accepted.shape}.",
        )
        changed = "it changed its arguments. Work on copies."
        same(given, offered, changed)
        require(accepted.any(), "it handles none of the rows. Pass rows= with some that it does.")
        taken = offered[accepted]
        for scale in (1e-9, 0.1, 2.0, 1500.0):
            wanted = scale * np.linspace(1, 2, len(taken))
            arguments = taken.copy(), wanted.copy()
            logs = np.asarray(solver.solve(*arguments))
            same(np.column_stack(arguments), np.column_stack([taken, wanted]), changed)
            require(logs.shape == taken.shape, f"solve must return shape {taken.shape}.")
            same(
                logsumexp(logs, axis=1),
                0,
                "solve must return logarithms of distributions. Subtract each row's logsumexp.",
            )
            same(
                divergence_of(taken, logs),
                wanted,
                f"KL(m ‖ mⁱ) misses the asked divergence near R = {scale:g}. Solve it to 1e-9, "
                "and stay in logs, since exp(−R) underflows.",
            )
            same(
                solver.solve(taken[-1:].copy(), wanted[-1:].copy()),
                logs[-1:],
                "a row's ideal differs from call to call, or with the other rows. Solve each on "
                "its own, and seed any randomness.",
                tolerance=1e-4,
            )


def _awkward_rows() -> Array:
    random = np.random.default_rng(0)
    supports = np.tri(5)
    tilted = [1 + off * random.random((5, 5)) for off in (0, 1e-15, 1e-10, 1e-4, 10)]
    rows = np.vstack([supports * each for each in [*tilted, random.random((5, 5)) ** 12]])
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))
