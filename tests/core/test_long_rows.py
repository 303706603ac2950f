"""Products whose long rows are added up in pieces, against exact sums."""

import math
import pickle

import numpy as np
import pytest
from scipy import sparse

from fpdframe import TabularEnvironment
from fpdframe.core.long_rows import for_products
from fpdframe_plugins import Dirichlet


@pytest.mark.parametrize("seed", range(20))
def test_rows_of_any_length_are_right_to_a_few_roundings(seed):
    random = np.random.default_rng(seed)
    lengths = random.choice([0, 1, 31, 32, 33, 64, 65, 20_000], random.integers(1, 9))
    rows = (np.arange(20_000) < lengths[:, None]) * random.random((len(lengths), 1))
    values = 1 + seed % 2 * random.random(20_000)
    exact = [math.fsum(row * values) for row in rows]
    for form in (sparse.csr_array, sparse.csc_array, sparse.coo_matrix):
        np.testing.assert_allclose(for_products(form(rows)) @ values, exact, rtol=1.4e-15)


def test_a_long_row_is_not_spoilt_by_its_normalisation():
    count = 200_000
    starts = np.r_[0, count : 2 * count]
    chances = np.r_[np.full(count, 1 / count), np.ones(count - 1)]
    world = TabularEnvironment(
        sparse.csr_array((chances, np.r_[:count, 1:count], starts), (count, count))
    )
    assert math.fsum(world.checked_matrix.data[:count]) == pytest.approx(1, abs=1e-15)
    assert world.expect(np.full(count, 0.7))[0, 0] == pytest.approx(0.7, abs=1e-15)


def test_a_learnt_model_adds_up_its_counts_as_well():
    count = 20_000
    learner = Dirichlet(count, 1)
    for target in range(count):
        learner.update(0, 0, target)
    assert learner.model().expect(np.full(count, 0.7))[0, 0] == pytest.approx(0.7, abs=2e-15)


def test_the_pieces_are_not_stored():
    world = TabularEnvironment(sparse.csr_array(np.full((200, 200), 0.005)))
    before, expected = len(pickle.dumps(world)), world.expect(np.arange(200))
    stored = pickle.dumps(world)
    assert len(stored) < 1.01 * before
    np.testing.assert_array_equal(pickle.loads(stored).expect(np.arange(200)), expected)
