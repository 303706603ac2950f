"""Closed loops that almost fall apart, or are too large for plain elimination."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax

import mdp_models as models
import mdp_oracles as oracle
from fpdframe import InputError, TabularEnvironment
from fpdframe.mdp import Chain, Total, best_reach, can_stay, end_components
from fpdframe_plugins import GridWorld


def chain_of(matrix):
    return Chain(TabularEnvironment(sparse.csr_array(matrix)), np.zeros(matrix.shape[0], dtype=int))


def at(count, *states):
    return np.isin(np.arange(count), states)


def reversible(side, energies):
    """A Metropolis walk on a grid, whose stationary distribution is ``∝ exp(−energy)``."""
    moves = sparse.coo_array(GridWorld(side, "plain", slip=0).matrix)
    sources, targets = moves.row // 4, moves.col
    chances = np.exp(np.minimum(energies[sources] - energies[targets], 0)) / 4
    matrix = sparse.csr_array((chances, (sources, targets)))
    return matrix + sparse.diags_array(np.maximum(1 - matrix.sum(axis=1), 0))


@pytest.mark.parametrize("rare", [1e-6, 1e-12, 1e-17, 1e-100, 1e-300])
def test_two_cycles_joined_by_rare_moves(rare):
    chain = chain_of(np.array([[0, 1, 0, 0], [1, 0, rare, 0], [0, 0, 0, 1], [3 * rare, 0, 1, 0]]))
    assert_allclose(chain.long_run(at(4, 2)), [0.375, 0.375, 0.125, 0.125], rtol=3 * rare + 1e-12)
    probability, steps = chain.reach(at(4, 2))
    assert (probability == 1).all()
    assert steps[0] == pytest.approx(2 / rare + 2, rel=1e-9)


def test_a_rare_way_out_decides_between_classes():
    chain = chain_of(np.array([[0, 1, 1e-200, 0], [1, 0, 0, 3e-200], [0, 0, 1, 0], [0, 0, 0, 1]]))
    assert_allclose(chain.long_run(at(4, 0)), [0, 0, 0.25, 0.75])
    assert_allclose(chain.reach(at(4, 3)).probability, [0.75, 0.75, 0, 1])


@pytest.mark.parametrize("seed", range(25))
def test_sharp_softmax_rules(seed):
    world, random = models.tangle(seed, 12, 3).environment, np.random.default_rng(seed)
    scores = random.choice([5, 20, 40]) * random.random(world.shape)
    chain = Chain(world, softmax(np.where(world.allowed, scores, -np.inf), axis=1))
    limit = oracle.limit(sparse.csr_array(chain.matrix).toarray())
    start, rewards = random.dirichlet(np.ones(12)), random.normal(size=12)
    assert_allclose(chain.long_run(start), start @ limit, rtol=1e-7)
    assert_allclose(chain.gain(rewards), limit @ rewards, atol=1e-7)


@pytest.mark.parametrize("side", [8, 45])
@pytest.mark.parametrize("landscape", ["flat", "one well", "two wells", "rough"])
def test_stationary_distributions_keep_their_digits(side, landscape):
    cells = np.indices((side, side)).reshape(2, -1).T
    near, far = np.abs(cells - 1).sum(axis=1), np.abs(cells - side + 2).sum(axis=1)
    energies = {
        "flat": 0.0 * near,
        "one well": 1200 / side * far,
        "two wells": 300 / side * np.minimum(near, far) + 0.5 * (far < near),
        "rough": 60 * np.random.default_rng(0).random(side**2),
    }[landscape]
    shares = chain_of(reversible(side, energies)).long_run(at(side**2, 0))
    assert_allclose(shares, softmax(-energies), rtol=1e-7, atol=1e-280)


def test_wells_too_deep_for_floating_point_keep_the_process():
    down = np.arange(900) % 30
    chain = chain_of(reversible(30, 100.0 * np.minimum(down, 29 - down)))
    assert chain.long_run(at(900, 0))[down == 0].sum() == pytest.approx(1)
    probability, steps = chain.reach(down == 29)
    assert (probability == 1).all()
    assert steps[0] == np.inf


@pytest.mark.parametrize(("successors", "sharpness"), [(6, 1), (1, 8), (1, 100)])
def test_a_large_random_chain_meets_its_equations(successors, sharpness):
    transitions, rewards = models.scattered(20_000, 3, successors)
    chain = Chain(TabularEnvironment(transitions), softmax(sharpness * rewards, axis=1))
    start, paid, discount = at(20_000, 7), chain.step_rewards(rewards), 1 - 1e-7
    values = chain.discounted_values(rewards, discount)
    assert_allclose(paid + discount * chain.matrix @ values, values, rtol=1e-12)
    assert chain.discounted_occupancy(start, discount) @ paid == pytest.approx(values[7], rel=1e-6)
    shares = chain.long_run(start)
    assert_allclose(shares @ chain.matrix, shares, atol=1e-12)
    goal = shares == shares.max()
    steps = chain.reach(goal).steps
    assert 1 + chain.expect(steps)[goal] == pytest.approx(1 / shares.max(), rel=1e-6)


def test_two_traps_in_a_large_random_chain():
    targets = np.random.default_rng(0).integers(4, 20_000, size=(20_000, 6))
    targets[:, :2], chances = (0, 2), np.tile([0.1, 0.1, 0.2, 0.2, 0.2, 0.2], (20_000, 1))
    targets[:4, 0], chances[:4] = (1, 0, 3, 2), np.eye(6)[0]
    chances[:4, 5] = 1e-200, 0, 3e-200, 0
    shares = chain_of(models.from_outcomes(targets, chances, 20_000)).long_run()
    assert_allclose(shares[:4], [0.375, 0.375, 0.125, 0.125], rtol=1e-9)


def test_a_long_row_of_loops():
    count = 20_000
    line = np.arange(count)
    targets = np.stack([line ^ 1, line ^ 1, line - 2, line + 2], axis=1).reshape(count, 2, 2)
    targets[:2], targets[-2:] = 0, count - 1
    world = TabularEnvironment(models.from_outcomes(targets, 0.5, count))
    probability = best_reach(world, line == count - 1).probability
    assert_allclose(probability, line // 2 / (count // 2 - 1), atol=1e-7)


def test_visits_until_the_end():
    mdp = models.from_moves(
        {(0, 0): (1, {0: 0.75, 1: 0.25}), (1, 0): (0, {1: 1}), (2, 0): (0, {2: 1})}
    )
    assert mdp.occupancy([0, 0, 0], Total(), at(3, 0)).tolist() == [4, np.inf, 0]


def test_a_gambler_on_a_long_line_who_may_also_wait():
    count = 30_000
    line = np.arange(count)
    targets = line[:, None, None] + np.array([[0, 0], [-1, 1]])
    targets[[0, -1]] = line[[0, -1], None, None]
    world = TabularEnvironment(models.from_outcomes(targets, 0.5, count))
    probability, steps = best_reach(world, at(count, count - 1))
    assert_allclose(probability, line / (count - 1), atol=1e-7)
    assert np.isinf(steps[:-1]).all()
    betting = world.restricted(np.tile([False, True], (count, 1)))
    assert np.flatnonzero(can_stay(betting, line > 0).any(axis=1)).tolist() == [count - 1]
    assert_allclose(best_reach(world, at(count, 0, count - 1)).steps, line * line[::-1], rtol=1e-7)


def test_end_components():
    moves = {
        (0, 0): {1: 1},
        (1, 0): {0: 1},
        (1, 1): {0: 0.5, 2: 0.5},
        (2, 0): {3: 1},
        (3, 0): {3: 1},
    }
    world = models.from_moves({pair: (0, ends) for pair, ends in moves.items()}).environment
    groups, inner = end_components(world)
    assert groups[0] == groups[1]
    assert len(set(groups)) == 3
    assert np.argwhere(inner).tolist() == [[0, 0], [1, 0], [3, 0]]


def test_a_set_must_be_a_mask():
    with pytest.raises(InputError, match=r"states\.mask"):
        best_reach(GridWorld(), [3])


def test_a_mask_may_be_stored_by_columns():
    count = 2_000
    targets = (np.arange(count)[:, None, None] + np.array([[-1, 1], [1, 1]])).clip(0, count - 1)
    allowed = np.asfortranarray(np.tile([True, False], (count, 1)))
    world = TabularEnvironment(models.from_outcomes(targets, 0.5, count), allowed=allowed)
    assert not can_stay(world, np.arange(count) > 0).any()
