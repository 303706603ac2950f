import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from fpdframe import InputError, LimitError, TabularEnvironment
from fpdframe.core.graph import fewest_steps, successor_graph
from models import as_sparse, corridor, random_sparse, random_table, room

STORAGES = pytest.mark.parametrize("store", [np.array, as_sparse])


@STORAGES
def test_expect_rows_and_samples_follow_the_table(store):
    table = random_table("sparse", 5, 3, seed=1)
    model, values = TabularEnvironment(store(table)), np.arange(5.0)
    np.testing.assert_allclose(model.expect(values), table @ values)
    np.testing.assert_allclose(model.rows(np.array([3, 0])), table[[3, 0]])
    random = np.random.default_rng(0)
    drawn = np.bincount([model.sample(2, 1, random) for _ in range(5000)], minlength=5) / 5000
    np.testing.assert_allclose(drawn, table[2, 1], atol=0.03)
    assert (drawn[table[2, 1] == 0] == 0).all()
    assert sparse.issparse(model.transitions) == (store is as_sparse)


@STORAGES
def test_the_model_keeps_a_locked_copy_without_the_rounding(store):
    given = store(np.full((3, 1, 3), 0.333333))
    model = TabularEnvironment(given)
    given *= 0
    np.testing.assert_allclose(model.expect(np.ones(3)), 1, rtol=1e-15)
    with pytest.raises(ValueError, match="read-only"):
        model.matrix[0, 0] = 1


@STORAGES
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0.5, 0.3], "sum to 0.8"),
        ([1.5, -0.5], "include -0.5"),
        ([np.nan, 1], "include nan"),
        ([np.inf, 0], "include inf"),
        ([0, 0], "sum to 0"),
    ],
)
def test_a_bad_row_is_named_by_its_labels(store, row, message):
    table = np.full((2, 2, 2), 0.5)
    table[1, 0] = row
    with pytest.raises(InputError, match=f"state 'warm' and action 'off' {message}"):
        TabularEnvironment(store(table), ["cold", "warm"], ["off", "on"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"transitions": np.ones((2, 2))}, r"shape \(S, A, S\)"),
        ({"transitions": [[[1]], [[1, 0]]]}, "rectangular"),
        ({"transitions": sparse.eye_array(3, 2)}, r"shape \(S·A, S\)"),
        ({"states": ["a", "b", "c"]}, "With 3 states"),
        ({"actions": ["x", "x"]}, "action 'x' is repeated"),
        ({"allowed": [True, False]}, "allowed must have shape"),
        ({"allowed": [[True, True], [False, False]]}, "State 1 has no allowed action"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        TabularEnvironment(**{"transitions": np.full((2, 2, 2), 0.5), **arguments})


def test_restricting_shares_the_table_and_leaves_the_original():
    model = room()
    narrowed = model.restricted([[1, 0], [1, 1], [0, 1]])
    assert narrowed.matrix is model.matrix
    assert model.allowed.all()
    assert pickle.loads(pickle.dumps(narrowed)).allowed.sum() == 4


def test_a_large_model_is_not_made_dense():
    with pytest.raises(LimitError, match="states="):
        corridor(100_000).rows(np.arange(100_000))


@pytest.mark.parametrize("seed", range(10))
def test_fewest_steps_agree_with_shortest_paths(seed):
    random = np.random.default_rng(seed)
    allowed = np.column_stack([np.ones(40), random.random(40) < 0.5])
    model = random_sparse(40, 2, 1, seed).restricted(allowed)
    targets = random.random(40) < 0.1
    edges = (model.rows(np.arange(40)) * model.allowed[..., None]).sum(axis=1) > 0
    nearest = shortest_path(1.0 * edges)[:, targets].min(axis=1, initial=np.inf)
    expected = np.where(np.isinf(nearest), -1, nearest)
    np.testing.assert_array_equal(fewest_steps(successor_graph(model), targets), expected)
