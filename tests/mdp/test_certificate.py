"""Totals where actions tie: each answer is proved, and what cannot be proved is refused."""

from contextlib import nullcontext, suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mdp_models as models
import mdp_oracles as oracle
from fpdframe import ConvergenceError, InputError
from fpdframe.mdp import Discounted, Total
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


def test_equal_values_with_rewards_between_them_are_no_plateau():
    moves = {(0, 0): (10, {3: 1}), (0, 1): (2, {0: 0.25, 1: 0.25, 2: 0.5})}
    moves |= {(1, 0): (1.5, {0: 0.25, 1: 0.5, 2: 0.25}), (3, 0): (0, {3: 1})}
    found = from_moves(moves | {(2, 0): (4, {3: 1}), (2, 1): (-6, {0: 1})}).solve(Total())
    assert np.abs(found.values - [10, 10, 4, 0]).max() <= found.error_bound < 1e-12


def test_a_cycle_that_pays_less_than_the_penalty_is_unbounded():
    with pytest.raises(InputError, match="unbounded"):
        round_trip(1e-11).solve(Total())


@pytest.mark.parametrize("seed", range(3))
def test_a_policy_without_rivals_needs_no_second_problem(seed, monkeypatch):
    monkeypatch.setattr(certificate, "_excess", None)
    mdp = process(*models.acyclic(12, seed))
    found = mdp.solve(Total())
    assert np.abs(found.values - oracle.exact_totals(mdp, found.policy)).max() <= found.error_bound


@pytest.mark.parametrize(("count", "noise"), [(15, 0.04), (40, 0.03), (120, 0.02)])
def test_a_stable_plant_that_can_be_steered_out_is_proved(count, noise):
    """It ends at either edge, and the upper pays more. Some actions hold it for over 1e30 steps."""
    places = np.linspace(0, 1, count)
    means = 0.5 + 0.8 * (places[:, None] - 0.5) + np.array([-0.02, 0, 0.12])
    table = np.exp(-0.5 * ((places - means[..., None]) / noise) ** 2)
    table /= table.sum(axis=2, keepdims=True)
    prizes = 1.0 * (places < 0.05) + 2.0 * (places > 0.95)
    table[prizes > 0] = np.eye(count)[prizes > 0][:, None]
    mdp = process(table, (table @ prizes) * (prizes == 0)[:, None])
    found = mdp.solve(Total())
    pushed = mdp.evaluate(np.full(count, 2), Total()).values
    assert np.abs(found.values - pushed).max() <= found.error_bound < 1e-6


@pytest.mark.parametrize(
    ("side", "holes", "slip", "seed"),
    [(20, 0.15, 0.05, 1), (50, 0.15, 0.2, 30), (50, 0.15, 0.2, 45)],
)
def test_a_lake_with_rooms_to_wait_in_is_proved(side, holes, slip, seed):
    mdp = process(*models.lake(side, holes, slip, seed))
    found = mdp.solve(Total())
    assert found.error_bound <= 1e-6
    patient = mdp.solve(Discounted(1 - 1e-7), 1e-4).policy
    for policy, most in ((found.policy, found.error_bound), (patient, 1e-3)):
        shortfall = found.values - mdp.evaluate(policy, Total()).values
        assert -found.error_bound <= shortfall.min() <= shortfall.max() <= most


@pytest.mark.parametrize("count", [10, 56, 64, 120])
def test_a_gain_across_a_cycle_that_cancels_is_found_or_refused(count):
    """Two wells, with prizes of 1 and 2. A step is paid the places that it gains, for now."""
    moves = {(count, 0): (0, {count: 1}), (0, 0): (1, {count: 1})}
    moves[count - 1, 0] = 2 - (count - 1), {count: 1}
    for state in range(count):
        up = 0.25 if state < count // 2 else 0.75
        ways = {min(state + 1, count - 1): up, max(state - 1, 0): 1 - up}
        moves[state, 1] = sum(to * chance for to, chance in ways.items()) - state, ways
    with suppress(ConvergenceError) if count > 10 else nullcontext():
        found = from_moves(moves).solve(Total())
        assert np.abs(found.values[:-1] - 2 + np.arange(count)).max() <= found.error_bound


def test_a_cycle_of_tiny_costs_does_not_count_as_free():
    moves = {(state, 0): (1 + state, {2: 1}) for state in range(2)} | {(2, 0): (0, {2: 1})}
    moves |= {(state, 1): (-1e-20, {state: 1 - 1e-14, 1 - state: 1e-14}) for state in range(2)}
    found = from_moves(moves).solve(Total())
    assert abs(found.values[0] - (2 - 1e-6)) <= found.error_bound < 1e-6


@pytest.mark.parametrize("unit", [1, 2.0**300])
def test_rewards_of_both_signs_over_a_million_steps(unit):
    end = 2.0**-20
    moves = {(s, 0): (unit * (1 - 2 * s), {1 - s: 1 - end, 2: end}) for s in range(2)}
    found = from_moves(moves | {(2, 0): (0, {2: 1})}).solve(Total())
    assert abs(found.values[0] - unit / (2 - end)) <= found.error_bound < 1e-7 * unit


def test_a_climb_past_floating_point_is_refused_in_huge_units():
    table, rewards = climb_or_quit(800, 0.1, is_lottery=False)
    with pytest.raises(ConvergenceError, match="lingers"):
        process(table, 1e90 * rewards).solve(Total())


def test_a_forced_wait_past_floating_point_is_refused():
    table, rewards = climb_or_quit(800, 0.1, is_lottery=False)
    with pytest.raises(ConvergenceError, match="lingers"):
        process(table[1::2], rewards[:, 1]).solve(Total())
