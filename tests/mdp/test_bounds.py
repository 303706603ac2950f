"""Bounds that hold, default tolerances that can be met, and models as people bring them."""

import json
from contextlib import nullcontext, suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from typer.testing import CliRunner

import mdp_models as models
import mdp_oracles as oracle
from fpdframe import ConvergenceError, InputError, TabularEnvironment
from fpdframe.cli.main import app
from fpdframe.mdp import MDP, Average, Discounted, FiniteHorizon, Total
from mdp_models import from_moves, process


@pytest.mark.parametrize(
    ("count", "up", "unit"), [(100, 0.4, 1), (400, 0.3, 1), (150, 0.2, 1e7), (60, 0.1, 1e-8)]
)
@pytest.mark.parametrize("has_gamble", [False, True])
def test_a_gain_that_takes_ages_to_show_is_found_or_refused(count, up, unit, has_gamble):
    end, moves = count, {}
    for state in range(count - 1):
        moves[state, 0] = unit, {end: 1}
        moves[state, 1] = 0, {state + 1: up, max(state - 1, 0): 1 - up}
        if has_gamble:  # it ties with quitting, and seems to lead upwards
            moves[state, 2] = 0, {count - 1: 0.01, end: 0.99}
    moves |= {(count - 1, 0): (100 * unit, {end: 1}), (end, 0): (0, {end: 1})}
    try:
        solution = from_moves(moves).solve(Total())
    except ConvergenceError as error:
        assert "lingers" in str(error)  # noqa: PT017
    else:
        assert np.abs(solution.values[:-1] - 100 * unit).max() <= solution.error_bound < 1e-4 * unit


def test_totals_are_within_their_bound_of_those_in_exact_arithmetic():
    answered = 0
    for seed in range(25):
        mdp = process(*models.climb(seed, 16))
        with suppress(ConvergenceError):
            solution, answered = mdp.solve(Total()), answered + 1
            for exact in oracle.exact_totals(mdp, solution.policy):
                assert np.abs(solution.values - exact).max() <= solution.error_bound
    assert answered >= 20  # the others linger too long


@pytest.mark.parametrize(("seed", "count"), [(73, 24), (141, 12), (183, 12), (281, 30), (1312, 16)])
def test_the_bound_covers_a_hidden_gain_that_is_tiny_or_lies_behind_rounding(seed, count):
    mdp = process(*models.climb(seed, count))
    solution = mdp.solve(Total())
    best = oracle.exact_totals(mdp, solution.policy)[1]
    assert np.abs(solution.values - best).max() <= solution.error_bound


@pytest.mark.parametrize("unit", [1e-9, 1e4, 1e9])
@pytest.mark.parametrize("criterion", [Discounted(0.999), FiniteHorizon(365), Average()])
@pytest.mark.parametrize("model", [models.queue(1_000), models.inventory(60)])
def test_the_default_tolerance_suits_any_unit(model, criterion, unit):
    plain, scaled = (process(model[0], each * model[1]).solve(criterion) for each in (1, unit))
    one, other = (x.values if x.gain is None else x.gain for x in (plain, scaled))
    assert np.abs(one - other / unit).max() <= plain.error_bound + scaled.error_bound / unit
    assert scaled.error_bound < 1e-4 * unit


@pytest.mark.parametrize("seed", range(10))
def test_evaluation_lies_within_the_bound(seed):
    mdp = process(*(models.dense(30, 3, seed) if seed % 2 else models.scattered(300, 3, 3, seed)))
    for criterion in (Discounted(0.99), Discounted(0.9999), FiniteHorizon(1)):
        solution = mdp.solve(criterion)
        earned = mdp.evaluate(solution.policy, criterion).values
        assert np.abs(earned - solution.values).max() <= solution.error_bound
        assert mdp.solve(criterion, solution.error_bound).error_bound <= solution.error_bound


@pytest.mark.parametrize(("criterion", "worth"), [(Total(), 7), (Discounted(1 - 2**-20), 2**20)])
def test_evaluation_keeps_its_digits_through_a_long_wait(criterion, worth):
    """A walk against a drift ends with a prize of 7; or it never ends, and every step pays 1."""
    count, ends = 17, criterion == Total()
    moves = {(s, 0): (not ends, {s + 1: 0.3, max(s - 1, 0): 0.7}) for s in range(count)}
    moves[count, 0] = (7, {count + 1: 1}) if ends else (1, {0: 1})
    moves[count + 1, 0] = 0, {count + 1: 1}
    values = from_moves(moves).evaluate(np.zeros(count + 2, int), criterion).values
    assert_allclose(values[:-1], worth, rtol=1e-15)


def test_a_trap_is_worth_minus_infinity_and_the_rest_have_answers():
    moves = {(0, 0): (-2, {2: 1}), (0, 1): (-1, {1: 0.5, 2: 0.5}), (1, 0): (-1, {1: 1})}
    mdp = from_moves(moves | {(2, 0): (0, {2: 1}), (3, 1): (9, {1: 1e-9, 2: 1 - 1e-9})})
    solution = mdp.solve(Total())
    assert solution.values.tolist() == [-2, -np.inf, 0, -np.inf]
    assert solution.q[0].tolist() == [-2, -np.inf]
    assert mdp.evaluate(solution.policy, Total()).values.tolist() == solution.values.tolist()


@pytest.mark.parametrize("back", [-2, -1, 0])
def test_a_trap_that_does_not_cost_is_refused(back):
    mdp = from_moves({(0, 0): (1, {1: 1}), (1, 0): (back, {0: 1}), (2, 0): (0, {2: 1})})
    if back == -2:
        assert mdp.solve(Total()).values.tolist() == [-np.inf, -np.inf, 0]
    else:
        with pytest.raises(InputError, match="unbounded or has no limit"):
            mdp.solve(Total())


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_a_matrix_for_each_action(form):
    table = models.dense(3, 3)[0]
    matrices = [form(table[:, action]) for action in range(3)]
    assert_allclose(oracle.table_of(TabularEnvironment.from_action_matrices(matrices)), table)
    with pytest.raises(InputError, match="from_action_matrices"):
        TabularEnvironment(matrices)
    with pytest.raises(InputError, match=r"an \(S, S\) matrix for each action"):
        TabularEnvironment.from_action_matrices([*matrices, np.eye(2)])


def test_an_empty_row_points_to_allowed():
    with pytest.raises(InputError, match="say so in allowed"):
        MDP(TabularEnvironment([[[1, 0], [0, 0]], [[0, 1], [0, 1]]]), [0, 0])


def test_the_command_writes_each_steps_policy(tmp_path):
    path, output = tmp_path / "model.csv", tmp_path / "policy.csv"
    path.write_text("state,action,next state,probability,reward\na,keep,a,1,1\na,sell,b,1,5\n")
    words = ["mdp", str(path), "--horizon", "3", "--every-step", "--json", "--output", str(output)]
    policies = json.loads(CliRunner().invoke(app, words).stdout)["policies"]
    assert [each[0] for each in policies] == ["keep", "keep", "sell"]
    assert output.read_text().splitlines()[1].endswith("keep,keep,sell")


@pytest.mark.parametrize("count", [3_000, 30_000, 100_000])
@pytest.mark.parametrize("seed", range(3))
def test_a_restart_to_many_states_costs_no_accuracy(count, seed):
    """State 0 leads to any of the others, which lead back. The last state is apart."""
    sources = np.r_[np.zeros(count, int), 1 : count + 2]
    targets = np.r_[1 : count + 1, np.zeros(count, int), count + 1]
    table = sparse.csr_array((np.where(sources, 1, 1 / count), (sources, targets)))
    rewards = np.r_[1.1 + seed * np.random.default_rng(seed).random(count + 1), 0]
    found = process(table, rewards).solve(Discounted(0.999), 1e-8)
    exact = (rewards[0] + 0.999 * rewards[1:-1].mean()) / (1 - 0.999) / (1 + 0.999)
    assert abs(found.values[0] - exact) <= found.error_bound


def ring(exits, prizes):
    """Cash out for 1, or go round a ring that is rarely left, and pays a prize when it is."""
    end = len(exits)
    moves = {(state, 0): (1, {end: 1}) for state in range(end)}
    moves |= {(end, action): (0, {end: 1}) for action in range(2)}
    for state, (chance, prize) in enumerate(zip(exits, prizes, strict=True)):
        moves[state, 1] = chance * prize, {(state + 1) % end: 1 - chance, end: chance}
    return from_moves(moves)


@pytest.mark.parametrize("scale", [1e-7, 1e-10, 1e-12, 1e-14])
@pytest.mark.parametrize("prize", [1.1, 1.0203])
def test_a_gain_that_is_less_than_the_penalty_on_a_step_is_found_or_refused(scale, prize):
    mdp = ring([scale, scale, 10 * scale], [0.9, 0.9, prize])
    with suppress(ConvergenceError) if scale < 1e-10 else nullcontext():
        found = mdp.solve(Total())
        assert (
            np.abs(found.values - oracle.exact_totals(mdp, found.policy)).max() <= found.error_bound
        )


@pytest.mark.parametrize(
    ("make", "seeds"),
    [
        (models.rare_exits, [*range(30), 54, 102, 342, 698]),
        (models.ladder_of_detours, [*range(30), 215, 825, 1255, 1355, 1412, 1615]),
        (models.plateaus, range(40)),
    ],
)
def test_totals_of_long_waits_are_within_their_bound_or_refused(make, seeds):
    refused = 0
    for mdp in (process(*make(seed)) for seed in seeds):
        try:
            found = mdp.solve(Total())
        except ConvergenceError:
            refused += 1
            continue
        error = np.abs(found.values - oracle.exact_totals(mdp, found.policy)).max()
        assert error <= found.error_bound
    assert refused <= 2


def test_a_gain_that_the_first_penalty_masks_is_found_among_many_states():
    mdp = ring([1e-8, 1e-8, 1e-7] * 100, [0.999, 0.999, 1.001] * 100)
    found, going_round = mdp.solve(Total()), mdp.evaluate(np.ones(301, int), Total())
    assert (found.values >= going_round.values - found.error_bound).all()


@pytest.mark.parametrize("method", [None, "policy-iteration"])
def test_a_discount_too_near_1_is_refused_or_right(method):
    mdp, criterion = process(*models.dense(300, 3)), Discounted(1 - 2**-53)
    policy = mdp.rewards.argmax(axis=1)
    with suppress(ConvergenceError):
        assert_allclose(
            mdp.evaluate(policy, criterion).values * 2**-53,
            mdp.evaluate(policy, Average()).gain,
            rtol=1e-5,
        )
    with suppress(ConvergenceError):
        found = mdp.solve(criterion, method=method)
        assert_allclose(found.values * 2**-53, mdp.solve(Average()).gain, rtol=1e-5)


@pytest.mark.parametrize("digits", [50, 52, 53])
@pytest.mark.parametrize("seed", [0, 235, 359])
def test_equations_that_are_singular_in_floating_point_give_no_nan(digits, seed):
    mdp, policy = process(*models.dense(5, 1, seed)), np.zeros(5, int)
    with suppress(ConvergenceError):
        values = mdp.evaluate(policy, Discounted(1 - 2.0**-digits)).values
        assert_allclose(values * 2.0**-digits, mdp.evaluate(policy, Average()).gain, rtol=1e-5)
