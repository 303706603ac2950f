import numpy as np
import pytest
from scipy.special import logsumexp

from fpdframe_plugins import DeterministicRows, NonUniformRows, UniformRows
from models import ROW_KINDS, random_table

SOLVERS = [NonUniformRows(), UniformRows(), DeterministicRows()]
EXTREME = [[1, tiny, 0, 0, 0, 0] for tiny in (1e-17, 1e-100, 1e-300, 5e-324)] + [
    [0.5, 0.5, 1e-200, 0, 0, 0],
    [0.5 - 1e-16, 0.5 + 1e-16, 0, 0, 0, 0],
]
ROWS = np.vstack([EXTREME, *(random_table(kind, 6, 20, 0).reshape(-1, 6) for kind in ROW_KINDS)])


def test_exactly_one_solver_takes_each_row():
    assert (sum(solver.handles(ROWS).astype(int) for solver in SOLVERS) == 1).all()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("wanted", [1e-300, 1e-16, 1e-9, 1e-3, 1.0, 50.0, 1500.0, 1e9, 1e100])
def test_the_divergence_is_met(solver, wanted):
    rows = ROWS[solver.handles(ROWS)]
    logs = solver.solve(rows, np.full(len(rows), wanted))
    np.testing.assert_allclose(logsumexp(logs, axis=1), 0, atol=1e-12)
    for row, log_ideal in zip(rows, logs, strict=True):
        m, log_ideal = row[row > 0], log_ideal[row > 0]
        if m.min() > 1e-90:  # beyond that, the logarithm of the ideal itself overflows
            assert m @ (np.log(m) - log_ideal) == pytest.approx(wanted, rel=1e-11, abs=1e-11)
