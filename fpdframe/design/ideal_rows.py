"""Handing rows of the model to the solvers that find their ideal transitions."""

from collections.abc import Callable, Sequence

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.errors import InputError, PluginError
from fpdframe.core.ideal_solver import IdealSolver
from fpdframe.core.probability import log
from fpdframe.core.registry import load_plugin

#: Named, so that installing a plugin never changes anyone's results.
DEFAULT_SOLVERS = ("non-uniform-rows", "uniform-rows", "deterministic-rows")


def log_ideal_rows(
    rows: Array,
    divergence: Array,
    solvers: Sequence[IdealSolver] | None,
    name_row: Callable[[int], str],
) -> Array:
    """``ln mⁱ`` with ``KL(m ‖ mⁱ) = R`` for each row ``m``.

    A row with ``R = 0`` is its own ideal. So is that of a dropped action, whose ``R`` is infinite:
    the ideal rule gives it probability 0, so its ideal transitions have no effect.
    """
    ideal = log(rows)
    waiting = np.flatnonzero((divergence > 0) & (divergence < np.inf))
    if waiting.size and rows.shape[1] == 1:
        raise InputError(
            "With a single state no ideal transitions can differ from the model, as those for "
            f"{name_row(waiting[0])} would have to. The rule and the value are still defined."
        )
    if solvers is None:
        solvers = [load_plugin("solvers", name)() for name in DEFAULT_SOLVERS]
    for solver in solvers:
        if not waiting.size:
            break
        accepted = np.asarray(solver.handles(rows[waiting]), dtype=bool)
        _check_shape(solver, "handles", accepted.shape, waiting.shape)
        taken, waiting = waiting[accepted], waiting[~accepted]
        if taken.size:
            solved = np.asarray(solver.solve(rows[taken], divergence[taken]))
            _check_shape(solver, "solve", solved.shape, (taken.size, rows.shape[1]))
            if np.isnan(solved).any():
                row = name_row(taken[np.isnan(solved).any(axis=1)][0])
                raise PluginError(f"{type(solver).__name__}.solve returned NaN for {row}.")
            ideal[taken] = solved
    if waiting.size:
        names = ", ".join(type(solver).__name__ for solver in solvers)
        raise InputError(
            f"None of the solvers [{names}] handles the row for {name_row(waiting[0])}. "
            "Add one that does to solvers=[...]."
        )
    return ideal


def _check_shape(
    solver: IdealSolver, method: str, given: tuple[int, ...], wanted: tuple[int, ...]
) -> None:
    if given != wanted:
        raise PluginError(
            f"{type(solver).__name__}.{method} must return shape {wanted}, but returned {given}."
        )
