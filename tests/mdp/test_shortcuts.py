"""Methods that are there for speed. Another would hide their failure, so it is taken away."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import spsolve

import mdp_models as models
import mdp_oracles as oracle
from fpdframe import ConvergenceError, TabularEnvironment
from fpdframe.core.closed_loop import ClosedLoop
from fpdframe.mdp import MDP, Average, Chain, Discounted, Total, best_reach, can_stay
from fpdframe.mdp.linalg import embedded_chain, krylov, state_reduction, stationary
from fpdframe.mdp.linalg.components import TransitionGraph
from fpdframe.mdp.linalg.direct import Sparsity
from fpdframe.mdp.linalg.embedded_chain import Discounting
from fpdframe.mdp.linalg.storage import quickest_form
from fpdframe.mdp.solvers import discounted, evaluation
from fpdframe.mdp.solvers.bellman import Bellman
from fpdframe.mdp.solvers.gauss_seidel import gauss_seidel
from fpdframe.mdp.solvers.shortest_path import ShortestPath
from fpdframe_plugins import GridWorld


@pytest.fixture
def calls(monkeypatch):
    """Gives a list that grows whenever a named function is called."""

    def watch(owner, name):
        made, plain = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: made.append(a) or plain(*a, **k))
        return made

    return watch


def grid(side, variant="fling"):
    world = GridWorld(side, variant)
    return world.matrix, world.rewards


def first_actions(model):
    return sparse.csr_array(model[0][:: model[1].shape[1]])


def chain_of(matrix):
    return Chain(TabularEnvironment(matrix), np.zeros(matrix.shape[0], dtype=int))


SLOW_TO_MIX = {
    "cube": lambda: models.cube(9),
    "forest": lambda: models.forest(501),
    "inventory": lambda: models.inventory(200),
    "maze": lambda: models.maze(25),
    "grid": lambda: grid(20, "absorb"),
}


@pytest.mark.parametrize("name", SLOW_TO_MIX)
def test_sweeps_in_place_find_the_optimum_alone(name):
    mdp = models.process(*SLOW_TO_MIX[name]())
    allowed = np.random.default_rng(0).random(mdp.rewards.shape) < 0.95
    mdp = MDP(
        mdp.environment.restricted(allowed | np.eye(allowed.shape[1], dtype=bool)[0]), mdp.rewards
    )
    rewards = np.where(mdp.environment.allowed, mdp.rewards, -np.inf)
    values = gauss_seidel(Bellman(mdp.environment, rewards, 0.99), 1e-9)
    assert_allclose(values, oracle.linear_program(mdp, 0.99), rtol=0, atol=1e-6)


@pytest.mark.parametrize("model", [models.cube(18), models.inventory(700), models.forest(6_000)])
def test_a_large_slow_model_is_swept_in_place(model, calls):
    backups, solved = calls(Bellman, "greedy"), calls(evaluation.Evaluator, "_solve")
    models.process(*model).solve(Discounted(0.99))
    assert len(backups) <= 5
    assert not solved


@pytest.mark.parametrize("criterion", [Discounted(0.999), Average()])
def test_a_model_that_mixes_quickly_needs_only_products(criterion, monkeypatch):
    monkeypatch.setattr(discounted, "in_order", None)
    monkeypatch.setattr(TransitionGraph, "components", None)
    monkeypatch.setattr(embedded_chain.EmbeddedChain, "solve", None)
    mdp = models.process(*models.scattered(6_000, 3, 6))
    solution = mdp.solve(criterion)
    gain = 0 if solution.gain is None else solution.gain
    best = oracle.backward_induction(mdp, 1, solution.values, getattr(criterion, "discount", 1))
    assert_allclose(best, solution.values + gain, rtol=0, atol=1e-5)


def test_a_slow_round_near_the_end_does_not_undo_the_rest(monkeypatch):
    monkeypatch.setattr(discounted, "in_order", None)
    mdp = models.process(*models.scattered(20_000, 2, 2, seed=1))
    values = mdp.solve(Discounted(0.99)).values
    assert_allclose(oracle.backward_induction(mdp, 1, values, 0.99), values, rtol=0, atol=1e-7)


def test_one_slow_pattern_is_summed_at_once(calls):
    """Two groups of states mix quickly within themselves, and rarely with each other."""
    table, rewards = models.scattered(400, 3, 6)
    table, backups = sparse.kron([[0.99, 0.01], [0.01, 0.99]], table), calls(Bellman, "greedy")
    solved, mdp = (
        calls(evaluation.Evaluator, "_solve"),
        models.process(table, np.r_[rewards, -rewards]),
    )
    values = mdp.solve(Discounted(0.999)).values
    assert len(backups) < 15
    assert not solved
    assert_allclose(values, oracle.linear_program(mdp, 0.999), rtol=0, atol=1e-6)


def test_a_tiny_model_with_short_ways_needs_only_backups(monkeypatch):
    monkeypatch.setattr(evaluation, "product_with_rows", None)
    ahead = np.minimum(np.arange(400)[:, None, None] + np.array([[1], [30]]), 399)
    mdp = models.process(models.from_outcomes(ahead, 1.0, 400), -1.0 * (np.arange(400) < 399))
    steps = np.ceil(np.arange(400)[::-1] / 30)
    assert_allclose(mdp.solve(Discounted(0.99)).values, (0.99**steps - 1) / 0.01, atol=1e-6)


@pytest.mark.parametrize(("unit", "limit"), [(1, 1e-6), (1e3, 1e-6), (1e6, 1)])
def test_a_penalty_keeps_a_policy_from_dawdling_in_any_unit(unit, limit, calls):
    evaluations, (table, rewards) = calls(ShortestPath, "_evaluate"), grid(110, "absorb")
    assert models.process(table, unit * rewards).solve(Total()).error_bound < limit
    assert len(evaluations) < 16


@pytest.mark.parametrize("width", [1, 2])
def test_a_row_of_dead_ends_comes_apart_in_a_few_passes(width, calls):
    """A fair game in which one can also stay, or swap with a neighbour, for ever."""
    passes, line = calls(TransitionGraph, "may_enter"), np.arange(1_000 * width)
    other = line ^ (width - 1)
    targets = np.stack([other, other, line - width, line + width], axis=1).reshape(-1, 2, 2)
    targets[:width], targets[-width:] = 0, line[-1]
    world = TabularEnvironment(models.from_outcomes(targets, 0.5, len(line)))
    searches, evaluations = calls(TransitionGraph, "_graph"), calls(ShortestPath, "_evaluate")
    assert_allclose(best_reach(world, line == line[-1]).probability, line // width / 999, atol=1e-7)
    betting = world.restricted(np.tile([False, True], (len(line), 1)))
    assert can_stay(betting, line > 0).sum() == width
    assert len(passes) + len(searches) < 40
    assert len(evaluations) < 8


def test_the_fill_of_a_factorisation_is_foreseen():
    children = np.arange(1, 4_000)
    branches = sparse.csr_array((np.ones(3_999), (children, (children - 1) // 2)), (4_000, 4_000))
    order = np.random.default_rng(0).permutation(3_600)
    plane = first_actions(grid(60, "plain"))
    assert Sparsity.of(first_actions(models.acyclic(4_000))).width == 1
    assert Sparsity.of(branches + branches.T).width == 1
    assert Sparsity.of(plane[order][:, order]).width <= 120
    assert Sparsity.of(first_actions(models.scattered(4_000, 1, 4))).width > 1_000
    restarts = Sparsity.of(first_actions(models.forest(4_000)))
    assert np.flatnonzero(restarts.hubs).tolist() == [0]
    assert restarts.width <= 3


@pytest.mark.parametrize("model", [models.forest(900), models.acyclic(900), grid(30)])
def test_thin_chains_are_factorised(model, monkeypatch):
    monkeypatch.setattr(embedded_chain, "iterative_solver", None)
    matrix, paid = first_actions(model), np.random.default_rng(0).random(900)
    equations = sparse.csc_array(sparse.eye_array(900) - 0.99 * matrix)
    assert_allclose(Discounting(matrix, 0.99).solve(paid), spsolve(equations, paid))
    assert_allclose(Discounting(matrix, 0.99).solve(paid, True), spsolve(equations.T, paid))


def test_a_chain_is_factorised_where_iteration_fails(monkeypatch):
    def fail(*_, **__):
        raise krylov.too_slow(900)

    monkeypatch.setattr(krylov, "iterate", fail)
    matrix, paid = first_actions(models.scattered(900, 1, 6)), np.arange(900.0)
    values = Discounting(matrix, 0.99).solve(paid)
    assert_allclose(values, paid + 0.99 * matrix @ values)
    monkeypatch.setattr(embedded_chain, "_WIDEST", 0)
    monkeypatch.setattr(embedded_chain, "_THICKEST", 0)
    with pytest.raises(ConvergenceError, match="too interwoven"):
        Discounting(matrix, 0.99).solve(paid)


def test_another_iteration_takes_over_from_one_that_breaks_down(monkeypatch):
    monkeypatch.setattr("scipy.sparse.linalg.bicgstab", lambda _, b, *a, **k: (np.nan * b, -10))
    matrix, paid = first_actions(models.scattered(900, 1, 6)), np.arange(900.0)
    values = krylov.iterate(lambda x: x - 0.99 * matrix @ x, paid)
    assert_allclose(values, paid + 0.99 * matrix @ values)


def test_the_likeliest_moves_guide_an_iteration(monkeypatch):
    monkeypatch.setattr(embedded_chain, "sparse_solver", None)
    line, random = np.arange(3_000), np.random.default_rng(0)
    targets = np.c_[np.roll(line, -1), random.integers(3_000, size=(3_000, 3))]
    matrix, paid = models.from_outcomes(targets, [1 - 3e-5, 1e-5, 1e-5, 1e-5], 3_000), line % 7.0
    values = Discounting(matrix, 1 - 1e-6).solve(paid)
    assert_allclose(values, paid + (1 - 1e-6) * (matrix @ values), rtol=1e-12)


@pytest.mark.parametrize("count", [50, 900])
def test_a_fallback_is_solved_without_filling_in(count):
    random = np.random.default_rng(0)
    rest, stops = 0.2 * random.random(count), 0.1 * random.random(count)
    moves = sparse.diags_array(1 - rest - stops) @ first_actions(models.queue(count))
    loop, paid = ClosedLoop(moves, rest, random.dirichlet(np.ones(count))), random.random(count)
    equations = np.eye(count) - 0.9 * (moves + np.outer(rest, loop.fallback))
    found = Discounting(loop, 0.9, stops)
    assert_allclose(found.solve(paid), np.linalg.solve(equations, paid))
    assert_allclose(found.solve(paid, True), np.linalg.solve(equations.T, paid))
    assert sparse.issparse(found._chain._rates) == (count == 900)


@pytest.mark.parametrize("is_wide", [False, True])
def test_few_traps_need_only_their_anchors(is_wide, monkeypatch):
    monkeypatch.setattr(state_reduction.StateReduction, "_remove_round", None)
    count, random = 1_600, np.random.default_rng(0)
    steps = random.integers(count, size=(count, 4)) if is_wide else [-2, -1, 1, 2]
    targets = np.c_[
        ((np.arange(count)[:, None] + steps) % count).clip(4), np.tile([0, 2], (count, 1))
    ]
    chances = np.tile([0.2, 0.2, 0.2, 0.2, 0.1, 0.1], (count, 1))
    targets[:4, :2], chances[:4] = np.c_[[1, 0, 3, 2], [800] * 4], np.eye(6)[0]
    chances[:4, 1] = 1e-200, 0, 3e-200, 0
    shares = chain_of(models.from_outcomes(targets, chances, count)).long_run()
    assert_allclose(shares[:4], [0.375, 0.375, 0.125, 0.125], rtol=1e-9)


def test_states_are_removed_in_rounds_where_anchors_fail(monkeypatch):
    def fail(*_):
        raise krylov.too_slow(1_200)

    monkeypatch.setattr(state_reduction, "_anchors", fail)
    rates = embedded_chain.without_diagonal(first_actions(models.queue(1_200)))
    leak, paid = np.full(1_200, 0.01), np.arange(1_200.0)
    values = state_reduction.StateReduction(rates, leak).solve(paid, False)
    assert_allclose((rates.sum(axis=1) + leak) * values - rates @ values, paid, atol=1e-7)


def test_the_long_run_of_a_quick_chain_needs_no_equations(monkeypatch):
    monkeypatch.setattr(stationary, "Absorption", None)
    chain = chain_of(first_actions(models.scattered(300, 1, 8)))
    matrix, paid = chain.matrix.toarray(), np.arange(300.0)
    assert_allclose(chain.long_run(), oracle.limit(matrix)[0], atol=1e-14)
    assert_allclose(
        [chain.gain(paid), chain.bias(paid)], oracle.gain_and_bias(matrix, paid), atol=1e-8
    )


def test_a_table_of_zeros_is_held_sparse():
    table = models.queue(200)[0]
    quick = quickest_form(TabularEnvironment(table.toarray().reshape(200, 3, 200)))
    assert sparse.issparse(quick.checked_matrix)
    assert abs(quick.checked_matrix - table).max() < 1e-15
