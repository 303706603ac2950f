"""Products whose long rows are added up in pieces, against exact sums."""

import math

import numpy as np
import pytest
from scipy import sparse

from fpdframe import TabularEnvironment
from fpdframe.core.long_rows import for_products


@pytest.mark.parametrize("seed", range(20))
def test_rows_of_any_length_are_right_to_a_few_roundings(seed):
    random = np.random.default_rng(seed)
    lengths = random.choice([0, 1, 31, 32, 33, 64, 65, 20_000], random.integers(1, 9))
    rows = (np.arange(20_000) < lengths[:, None]) * random.random((len(lengths), 1))
    values = 1 + seed % 2 * random.random(20_000)
    exact = [math.fsum(row * values) for row in rows]
    np.testing.assert_allclose(for_products(sparse.csr_array(rows)) @ values, exact, rtol=1.4e-15)


def test_a_long_row_is_not_spoilt_by_its_normalisation():
    count = 200_000
    starts = np.r_[0, count : 2 * count]
    chances = np.r_[np.full(count, 1 / count), np.ones(count - 1)]
    world = TabularEnvironment(
        sparse.csr_array((chances, np.r_[:count, 1:count], starts), (count, count))
    )
    assert math.fsum(world.checked_matrix.data[:count]) == pytest.approx(1, abs=1e-15)
    assert world.expect(np.full(count, 0.7))[0, 0] == pytest.approx(0.7, abs=1e-15)
