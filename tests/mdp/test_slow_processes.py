"""Long lines, on which news travels slowly and a drift makes waits astronomical."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax

import mdp_models as models
import mdp_oracles as oracle
from fpdframe import ConvergenceError, TabularEnvironment
from fpdframe.mdp import MDP, Average, Chain, Discounted, Total, best_reach
from fpdframe.mdp.solvers.bellman import Bellman


def walk(ups, absorbing=()):
    """A line on which each action steps up with the ``(S, A)`` chance given, or else down."""
    count, actions = ups.shape
    targets = (np.arange(count)[:, None, None] + np.tile([-1, 1], (actions, 1))).clip(0, count - 1)
    for state in absorbing:
        targets[state] = state
    return TabularEnvironment(models.from_outcomes(targets, np.stack([1 - ups, ups], 2), count))


def ladder(count, fall=0.0):
    """Go back to the foot, or climb a rung at the risk of falling there."""
    targets = np.zeros((count, 2, 2), dtype=int)
    targets[:, 1, 0] = np.minimum(np.arange(count) + 1, count - 1)
    return models.from_outcomes(targets, [1 - fall, fall], count)


@pytest.mark.parametrize("is_dense", [False, True])
def test_a_far_reward_is_not_found_one_state_at_a_time(is_dense, monkeypatch):
    count, discount, backups, plain = 1_000, 0.9999, [], Bellman.q
    monkeypatch.setattr(Bellman, "q", lambda *given: backups.append(1) or plain(*given))
    table = ladder(count).toarray().reshape(count, 2, count) if is_dense else ladder(count)
    mdp = models.process(table, np.r_[0.6, np.zeros(count - 2), 1])
    solution = mdp.solve(Discounted(discount))
    expected = discount ** np.arange(count)[::-1] / (1 - discount)
    assert_allclose(solution.values[-100:], expected[-100:], rtol=0, atol=1e-6)
    assert solution.policy.all()
    assert len(backups) < count / 4
    assert isinstance(Chain(mdp.environment, solution.policy).matrix, np.ndarray) == is_dense


def test_a_pit_that_is_dodged_past_floating_point_counts_as_avoided():
    count = 3_000
    mdp = MDP(walk(np.tile([0.2, 0.8], (count, 1)), [0]), np.arange(count) == count - 1)
    solution = mdp.solve(Average())
    assert_allclose(solution.gain, 0.75 * (1 - 0.25 ** np.arange(count)), atol=1e-6)
    assert_allclose(mdp.evaluate(solution.policy, Average()).gain, solution.gain, atol=1e-6)


def test_steps_past_floating_point_are_infinite():
    count = 3_000
    world = TabularEnvironment(ladder(count, fall=0.3))
    probability, steps = best_reach(world, np.arange(count) == count - 1)
    assert (probability == 1).all()
    assert np.isinf(steps[:-1]).all()
    steps = best_reach(world, np.arange(count) == 1_000).steps
    assert steps[0] == pytest.approx((0.7**-1_000 - 1) / 0.3, rel=1e-9)


def test_steps_against_a_long_drift_are_infinite():
    count = 1_200
    chain = Chain(walk(np.full((count, 1), 0.3)), np.zeros(count, dtype=int))
    assert chain.reach(np.arange(count) == count - 1).steps[0] == np.inf


@pytest.mark.parametrize("seed", range(3))
def test_the_bias_of_a_queue_with_many_wells_meets_its_equation(seed):
    count = 600
    targets = (np.arange(count)[:, None, None] + np.tile([1, -1, 0], (3, 1))).clip(0, count - 1)
    chances = [[0.35, service, 0.65 - service] for service in (0.1, 0.35, 0.5)]
    rewards = np.random.default_rng(seed).integers(-1, 2, (count, 3))
    mdp = models.process(models.from_outcomes(targets, chances, count), rewards)
    solution = mdp.solve(Average())
    chain, bias = Chain(mdp.environment, solution.policy), solution.values
    expected = chain.step_rewards(rewards) - solution.gain + chain.expect(bias)
    assert_allclose(bias, expected, rtol=0, atol=1e-6 + 1e-9 * np.abs(bias).max())


@pytest.mark.parametrize("seed", range(6))
def test_gains_far_above_the_worst_keep_their_actions(seed):
    """Every state can gain 0, which the cost of staying in state 0 must not blur into a loss."""
    random, count = np.random.default_rng(seed), 30
    targets = (np.arange(count)[:, None, None] + random.integers(-2, 4, (count, 2, 3))).clip(1, 29)
    rewards, chances = (
        -1.0 * (random.random((count, 2)) < 0.7),
        random.dirichlet([3] * 3, (count, 2)),
    )
    targets[0, 0], targets[-1], rewards[0], rewards[-1] = 0, count - 1, -1e3 / 7, 0
    mdp = models.process(models.from_outcomes(targets, chances, count), rewards)
    solution = mdp.solve(Average())
    assert np.abs(solution.gain).max() <= solution.error_bound < 1e-6
    assert np.isfinite(solution.advantage).all()


@pytest.mark.parametrize("seed", [8, 186, 678])
def test_actions_that_tie_to_rounding_do_not_take_turns(seed):
    mdp = models.tangle(seed, 60, 3)
    earlier = oracle.backward_induction(mdp, 2_000, np.zeros(60))
    growth = (oracle.backward_induction(mdp, 120, earlier) - earlier) / 120
    assert_allclose(mdp.solve(Average()).gain, growth, atol=0.02)


def test_a_busy_place_that_drains_into_a_deep_well_holds_nothing_in_the_end():
    count, line = 500, np.arange(500)
    targets, chances = np.c_[line - 1, line + 1].clip(0, count - 1), np.tile([0.1, 0.9], (count, 1))
    targets[:100], targets[100, 0] = np.c_[np.zeros(100), line[1:101]], 0
    chances[:100] = 0.5
    chain = Chain(TabularEnvironment(models.from_outcomes(targets, chances, count)), 0 * line)
    assert chain.long_run(line == 0)[-1] == pytest.approx(8 / 9)


@pytest.mark.parametrize("seed", range(8))
def test_gains_beside_a_costly_pit_keep_their_actions(seed):
    """All states but a pit can gain 0, which the pit's cost must not blur into losses."""
    random, count = np.random.default_rng(seed), 60
    targets = (np.arange(count)[:, None, None] + random.integers(-2, 4, (count, 3, 2))).clip(1, 59)
    rewards = -random.integers(1, 4, (count, 3)).astype(float)
    targets[0], targets[-1], rewards[0], rewards[-1] = 0, count - 1, -1e3 / 7, 0
    chances = random.dirichlet([3, 3], (count, 3))
    solution = models.process(models.from_outcomes(targets, chances, count), rewards).solve(
        Average()
    )
    assert np.abs(solution.gain[1:]).max() <= solution.error_bound < 1e-6
    assert np.isfinite(solution.advantage).all()


def test_a_gain_is_found_beside_a_huge_bias():
    moves = {(0, 0): (1, {0: 1 - 2e-8, 1: 2e-8}), (1, 0): (0, {1: 1 - 2e-8, 0: 2e-8})}
    moves |= {(1, 1): (0, {2: 1}), (2, 0): (0, {2: 1})}
    assert_allclose(models.from_moves(moves).solve(Average()).gain, [0.5, 0.5, 0], atol=1e-6)


def test_a_long_wait_with_no_choice_costs_no_accuracy():
    count = 101
    ups = np.where(np.arange(count) < 50, 0.8, 0.2)[:, None]
    ups[50] = 0.5
    probability = best_reach(walk(ups, [0, count - 1]), np.arange(count) == 0).probability
    assert_allclose(probability + probability[::-1], 1, atol=1e-9)


def test_choices_within_a_deep_well_are_refused():
    count = 201
    ups = np.where(np.arange(count)[:, None] < 100, 0.8, 0.2) + np.array([0, 0.001])
    mdp = MDP(walk(ups, [0, count - 1]), np.arange(count) == 0)
    with pytest.raises(ConvergenceError, match="lingers"):
        mdp.solve(Average())
    with pytest.raises(ConvergenceError, match="lingers"):
        MDP(mdp.environment, -1.0 * (np.arange(count) == 100)).solve(Total())


@pytest.mark.parametrize("shortcuts", [0, 400])
def test_a_large_tree_with_sharp_moves(shortcuts):
    count, random = 3_000, np.random.default_rng(0)
    children = np.arange(1, count)
    ends = np.c_[[children, (children - 1) // 2], random.integers(count, size=(2, shortcuts))]
    sources, targets = np.c_[ends, ends[::-1]]
    energies = 30 * random.random(count)
    chances = np.exp(np.minimum(energies[sources] - energies[targets], 0)) / 16
    matrix = sparse.csr_array((chances, (sources, targets)))
    world = TabularEnvironment(matrix + sparse.diags_array(1 - matrix.sum(axis=1)))
    shares = Chain(world, np.zeros(count, dtype=int)).long_run()
    assert_allclose(shares, softmax(-energies), rtol=1e-6)
