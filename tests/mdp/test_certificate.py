"""Totals where actions tie: each answer is proved, and what cannot be proved is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mdp_models as models
import mdp_oracles as oracle
from fpdframe import ConvergenceError, InputError
from fpdframe.mdp import Total
from fpdframe.mdp.solvers import certificate
from fpdframe_plugins import GridWorld
from mdp_models import from_moves, process


def climb_or_quit(count, up, *, is_lottery):
    """Climbing for ever pays 100. Quitting pays 1: at once, or by a lottery that rounds."""
    own, targets = np.arange(count + 1), np.full((count + 1, 2, 2), count)
    targets[: count - 1, 1] = np.c_[own + 1, (own - 1).clip(0)][: count - 1]
    rewards = np.c_[np.full(count + 1, 0.3 if is_lottery else 1.0), 0 * own]
    if is_lottery:
        targets[: count - 1, 0, 1] = np.random.default_rng(0).integers(count // 3, size=count - 1)
    rewards[count - 1], rewards[count] = 100, 0
    return models.from_outcomes(targets, [[0.3, 0.7], [up, 1 - up]], count + 1), rewards


@pytest.mark.parametrize("is_lottery", [False, True])
@pytest.mark.parametrize(("count", "up"), [(60, 0.1), (100, 0.4), (400, 0.3), (1_500, 0.4)])
def test_a_climb_of_ages_is_found(count, up, is_lottery):
    found = process(*climb_or_quit(count, up, is_lottery=is_lottery)).solve(Total())
    assert np.abs(found.values[:-1] - 100).max() <= found.error_bound < 1e-4


@pytest.mark.parametrize("is_lottery", [False, True])
def test_a_climb_past_floating_point_is_refused(is_lottery):
    with pytest.raises(ConvergenceError, match="lingers"):
        process(*climb_or_quit(800, 0.1, is_lottery=is_lottery)).solve(Total())


@pytest.mark.parametrize(
    ("make", "seed"),
    [*((models.rare_exits, x) for x in (25, 54, 64, 102, 120)), (models.ladder_of_detours, 10)],
)
def test_a_hidden_gain_is_found_among_many_states(make, seed):
    model = make(seed)
    found, count = process(*models.side_by_side(*[model] * 40)).solve(Total()), len(model[1])
    exact = oracle.exact_totals(process(*model), found.policy[:count])
    assert np.abs(found.values[:count] - exact).max() <= found.error_bound


def test_plateaus_at_several_heights_are_proved_at_the_first_attempt(monkeypatch):
    monkeypatch.setattr(certificate, "_ATTEMPTS", certificate._ATTEMPTS[:1])
    world = GridWorld(45, "absorb")
    parts = [(world.matrix, unit * world.rewards) for unit in (1, 0.3)]
    found = process(*models.side_by_side(*parts)).solve(Total())
    high, low = found.values.reshape(2, -1)
    assert found.error_bound < 1e-6
    assert_allclose(low, 0.3 * high, rtol=0, atol=2 * found.error_bound)


def test_a_plateau_with_a_way_up_but_no_way_to_wait_is_proved():
    """A gambler whose odds are bad, with two stakes that are the same. Ruin pays 1, and luck 2."""
    count = 120
    moves = {(s, a): (0, {s + 1: 0.3, s - 1: 0.7}) for s in range(1, count) for a in range(2)}
    for state, prize in ((0, 1), (count, 2), (count + 1, 0)):
        moves[state, 0] = prize, {count + 1: 1}
    found, odds = from_moves(moves).solve(Total()), (7 / 3) ** np.arange(count + 1.0)
    assert np.abs(found.values[:-1] - 1 - (odds - 1) / (odds[-1] - 1)).max() <= found.error_bound
    assert found.error_bound < 1e-10


def round_trip(gain):
    """Buy for 0.3 and sell in two parts, which add up to that only within rounding; or leave."""
    moves = {(0, 0): (-0.3, {1: 1}), (1, 0): (0.1, {2: 1}), (2, 0): (0.2 + gain, {0: 1})}
    return from_moves(moves | {(0, 1): (5, {3: 1}), (3, 0): (0, {3: 1})})


def test_a_cycle_whose_rewards_cancel_is_free():
    found = round_trip(0).solve(Total())
    assert_allclose(found.values, [5, 5.3, 5.2, 0], rtol=0, atol=1e-12)
    assert found.policy[0] == 1


def test_a_cycle_that_pays_less_than_the_penalty_is_unbounded():
    with pytest.raises(InputError, match="unbounded"):
        round_trip(1e-11).solve(Total())


@pytest.mark.parametrize("seed", range(3))
def test_a_policy_without_rivals_needs_no_second_problem(seed, monkeypatch):
    monkeypatch.setattr(certificate, "_excess", None)
    mdp = process(*models.acyclic(12, seed))
    found = mdp.solve(Total())
    assert np.abs(found.values - oracle.exact_totals(mdp, found.policy)).max() <= found.error_bound
