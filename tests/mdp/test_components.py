"""Solving by components, forced on small models, against the solver of the whole and induction."""

import math
import pickle
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import mdp_models as models
import mdp_oracles as oracle
from fpdframe import InputError, TabularEnvironment
from fpdframe.core import threads
from fpdframe.mdp import MDP, Average, Chain, Discounted, FiniteHorizon, Total, best_reach
from fpdframe.mdp.linalg import compiled
from fpdframe.mdp.solvers import bellman, discounted, evaluation, topological, total


@contextmanager
def forced():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bellman, "_MANY_ENTRIES", 1)
        patch.setattr(threads, "_ENTRIES_A_THREAD", 8)
        patch.setattr(topological, "_BATCH", 3)
        patch.setattr(discounted, "_TRIAL_ROUNDS", -1)
        yield


def layered(seed, count=24):
    """Mostly forward moves, with free loops, traps and ties."""
    random, own = np.random.default_rng(seed), np.arange(count)[:, None, None]
    targets = (own + random.integers(-2, 4, (count, 2, 2))).clip(0, count - 1)
    rewards = random.choice([0, 0, -1, -2.5], (count, 2))
    trap = random.integers(count - 1)
    targets[-1], rewards[-1], targets[trap], rewards[trap] = count - 1, 0, trap, -(seed % 2)
    rewards += 3 * (targets == count - 1).all(axis=2) * (own[:, 0] < count - 1)
    return MDP(TabularEnvironment(models.from_outcomes(targets, [0.3, 0.7], count)), rewards)


@pytest.mark.parametrize("seed", range(25))
def test_components_give_what_the_whole_does(seed):
    mdp, goal = layered(seed), np.arange(24) == 20
    for criterion in (Total(), Discounted(0.95), Average()):
        whole = mdp.solve(criterion)
        with forced():
            parts = mdp.solve(criterion)
        earned = mdp.evaluate(parts.policy, criterion)
        for other in (whole, earned):
            figure = "values" if whole.gain is None else "gain"
            limit = parts.error_bound + getattr(other, "error_bound", 1e-14)
            assert_allclose(getattr(parts, figure), getattr(other, figure), rtol=0, atol=limit)
        assert not np.isnan(parts.q).any()
    with forced():
        reach = best_reach(mdp.environment, goal)
    assert_allclose(reach, best_reach(mdp.environment, goal), atol=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_components_are_scipys_and_follow_their_successors(seed):
    graph = sparse.csr_array(np.random.default_rng(seed).random((80, 80)) < 0.02).astype(float)
    work = np.column_stack([graph.indptr[:-1], graph.indptr[1:], np.zeros((80, 2), np.int32)])
    roots = np.random.default_rng(seed).permutation(80).astype(np.uint32)
    order, by_root, bounds = compiled.strong_components(compiled.arrays_of(graph)[1], roots, work)
    labels = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))[np.argsort(order)]
    assert (by_root == roots[np.argsort(labels[roots], kind="stable")]).all()
    theirs = connected_components(graph, connection="strong")[1]
    assert (np.equal.outer(labels, labels) == np.equal.outer(theirs, theirs)).all()
    for each in (labels, theirs):  # factorising relies on SciPy's order, for speed alone
        assert (np.subtract(*each[np.array(graph.nonzero())]) >= 0).all()


def test_a_horizon_ends_with_the_longest_path():
    mdp, criterion = models.process(*models.acyclic(60)), FiniteHorizon(10_000_000)
    totals = mdp.solve(Total())
    assert_allclose(mdp.solve(criterion).values, totals.values)
    steps = []
    with pytest.MonkeyPatch.context() as patch:
        plain = Chain.expect
        patch.setattr(Chain, "expect", lambda *given: steps.append(1) or plain(*given))
        assert_allclose(mdp.evaluate(totals.policy, criterion).values, totals.values)
    assert len(steps) <= 60


@pytest.mark.parametrize("criterion", [Total(), Discounted(0.999)])
def test_an_acyclic_model_needs_no_other_solver(criterion, monkeypatch):
    monkeypatch.setattr(total, "at_once", None)
    monkeypatch.setattr(topological, "part_of", None)
    monkeypatch.setattr("fpdframe.mdp.linalg.embedded_chain.iterative_solver", None)
    mdp = models.process(*models.acyclic(6_000))
    solution, discount = mdp.solve(criterion), getattr(criterion, "discount", 1)
    best = oracle.backward_induction(mdp, 500, np.zeros(6_000), discount)
    assert np.abs(solution.values - best).max() <= solution.error_bound < 1e-10
    assert_allclose(mdp.evaluate(solution.policy, criterion).values, best, atol=1e-10)


@pytest.mark.parametrize("count", [300, 2_000])
def test_a_slow_component_is_solved_by_exact_evaluations(count, monkeypatch):
    """Gambler's ruin takes ``s · (n − s)`` fair bets, and half as many if none is void."""
    targets = (np.arange(count + 1)[:, None, None] + np.tile([-1, 0, 1], (2, 1))).clip(0, count)
    targets[0], targets[-1], own = 0, count, np.arange(count + 1)
    table = models.from_outcomes(targets, [[0.5, 0, 0.5], [0.25, 0.5, 0.25]], count + 1)
    if count == 300:  # more moves than the compiled bound is good for are handed over
        monkeypatch.setattr(total, "at_once", None)
    for sign, factor in ((-1, 1), (1, 2)):
        with forced():
            found = models.process(table, sign * (own % count > 0)).solve(Total())
        error = np.abs(found.values - sign * factor * own * (count - own)).max()
        assert error <= found.error_bound < 1e-7 * count**2


def test_costs_in_a_component_that_fills_in_are_found_by_sweeps(monkeypatch):
    monkeypatch.setattr(total, "at_once", None)
    mdp = models.process(*models.cube(26))
    found = mdp.solve(Total())
    best = oracle.backward_induction(mdp, 300, np.zeros(26**3))
    assert np.abs(found.values - best).max() <= found.error_bound < 1e-8


def test_the_bound_allows_for_a_long_rows_rounding():
    count = 50_000
    sources = np.r_[np.zeros(count, int), 1 : count + 2]
    targets = np.r_[1 : count + 1, np.full(count + 1, count + 1)]
    table = sparse.csr_array((np.where(sources, 1, 1 / count), (sources, targets)))
    mdp = models.process(table, np.r_[0, -np.ones(count), 0])
    found, exact = mdp.solve(Total()), -math.fsum(mdp.environment.checked_matrix[[0]].data)
    assert abs(found.values[0] - exact) <= found.error_bound < 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_components_with_many_loops_agree_with_the_whole(seed):
    """Some fill in, some begin with a policy that never ends, and some can wait for free."""
    random, count = np.random.default_rng(seed), 400
    reach = [2, 8, 100][seed % 3]
    targets = np.arange(count)[:, None, None] + random.integers(-reach, reach + 2, (count, 3, 2))
    targets, rewards = targets.clip(0, count - 1), -random.integers(seed % 2, 9, (count, 3))
    targets[-1], rewards[-1] = count - 1, 0
    mdp = models.process(models.from_outcomes(targets, [0.4, 0.6], count), rewards)
    whole = mdp.solve(Total())
    with forced():
        parts = mdp.solve(Total())
    assert_allclose(parts.values, whole.values, rtol=0, atol=parts.error_bound + whole.error_bound)
    earned = mdp.evaluate(parts.policy, Total()).values
    assert_allclose(parts.values, earned, rtol=1e-14, atol=parts.error_bound)


@pytest.mark.parametrize("seed", [*range(12), 33, 525])
def test_components_keep_their_bound_with_traps_rare_moves_and_any_unit(seed):
    random = np.random.default_rng(seed)
    count, actions, outcomes = (int(random.integers(*x)) for x in ((5, 200), (1, 4), (1, 4)))
    reach, shape = int(random.choice([1, 2, 6])), (count, actions)
    steps = random.integers(-reach, reach + 2, (*shape, outcomes))
    targets = (np.arange(count)[:, None, None] + steps).clip(0, count - 1)
    costs = [[1, 2.5, 0.1], [0, 1, 1, 3], [0, 0, 0, 0, 0, 1], [0] * 4][seed % 4]
    rewards = -random.choice(costs, shape) * 10.0 ** random.integers(-6, 7)
    chances = random.dirichlet(np.full(outcomes, random.choice([0.15, 3])), shape)
    rewards += 5 * (targets == count - 1).all(axis=2) * random.random(shape)
    targets[-1], rewards[-1] = count - 1, 0
    if seed % 5 == 0:
        trap = random.integers(count - 1)
        targets[trap], rewards[trap] = trap, -(seed % 2)
    mdp = models.process(models.from_outcomes(targets, chances, count), rewards)
    with forced():
        parts = mdp.solve(Total())
    whole = mdp.solve(Total())
    assert_allclose(parts.values, whole.values, 1e-15, parts.error_bound + whole.error_bound)
    assert_allclose(
        parts.values, mdp.evaluate(parts.policy, Total()).values, 1e-15, parts.error_bound
    )


@pytest.mark.parametrize("criterion", [Discounted(0.99), FiniteHorizon(30)])
def test_shared_backups_give_what_plain_ones_do(criterion):
    mdp = models.process(*models.scattered(300, 3, 3))
    plain = mdp.solve(criterion)
    with forced():
        shared = mdp.solve(criterion)
    assert_allclose(shared.values, plain.values, atol=plain.error_bound + shared.error_bound)
    assert (shared.policy == plain.policy).all()


@pytest.mark.parametrize(
    "moves", [{(0, 0): (1, {0: 1})}, {(0, 0): (2, {1: 1}), (1, 1): (-1, {0: 1})}]
)
def test_a_cycle_that_pays_is_refused(moves):
    mdp = models.from_moves({(0, 1): (0, {2: 1}), (1, 0): (0, {2: 1}), (2, 0): (0, {2: 1})} | moves)
    table = TabularEnvironment(
        sparse.csr_array(mdp.environment.checked_matrix), allowed=mdp.environment.allowed
    )
    with forced(), pytest.raises(InputError, match="unbounded"):
        MDP(table, mdp.rewards).solve(Total())


@pytest.mark.parametrize("step", [1, -1])
def test_sweeps_follow_the_flow_of_the_moves(step, monkeypatch):
    """Five in six moves go ahead. The way back to the start makes one component of them all."""
    monkeypatch.setattr(compiled, "settle", compiled.settle.py_func)
    monkeypatch.setattr(compiled, "_converge", compiled._converge.py_func)
    orders, sweep = [], compiled._sweep
    monkeypatch.setattr(compiled, "_sweep", lambda *x: orders.append(x[2]) or sweep(*x))
    ahead = (np.arange(6_000)[:, None, None] + [[1, 2, 3, 4, 5, -6_000]]).clip(0, 5_999)
    ahead[-1], names = 5_999, np.arange(6_000)[::step]
    table = models.from_outcomes(names[ahead][::step], [0.2] * 4 + [0.2 - 1e-6, 1e-6], 6_000)
    models.process(table, -1.0 * (names < 5_999)).solve(Total())
    against = [(order[0] > order[-1]) == (step > 0) for order in orders if len(order) > 1]
    assert against[0]
    assert np.mean(against) >= 0.8


def test_what_was_solved_or_factorised_can_be_pickled():
    mdp = models.process(*models.acyclic(6_000))
    found = mdp.solve(Total())
    assert_allclose(pickle.loads(pickle.dumps(found)).q, found.q)
    chain = Chain(mdp.environment, found.policy)
    values = chain.discounted_values(mdp.rewards, 0.9)
    assert_allclose(pickle.loads(pickle.dumps(chain)).discounted_values(mdp.rewards, 0.9), values)


def test_the_average_of_episodes_needs_no_equations_for_its_policy(monkeypatch):
    monkeypatch.setattr(evaluation.Evaluator, "_solve", None)
    monkeypatch.setattr(discounted, "_MOST_BACKUPS", 30)
    table, rewards = models.acyclic(6_000)
    found = models.process(table, rewards + 0.25).solve(Average())
    totals = oracle.backward_induction(models.process(table, rewards), 500, np.zeros(6_000))
    assert_allclose(found.gain, 0.25)
    assert_allclose(found.values, totals, atol=1e-8)


def test_under_the_average_a_policy_does_not_wait_for_ever_beside_a_prize():
    line = np.arange(6_000)
    table = models.from_outcomes(np.c_[line, (line + 1).clip(max=5_999)][..., None], 1.0, 6_000)
    found = models.process(table, np.outer(line == 5_998, [0, 1])).solve(Average())
    assert_allclose(found.values, line < 5_999, atol=1e-9)


def test_a_component_with_a_long_row_leaves_the_later_ones_alone(monkeypatch):
    """A slow pair of states leads to a hub, which leads to many that lead back or end."""
    count = 6_000
    pair, hub, end, spokes = 0, 2, count - 1, np.arange(3, count - 1)
    table = sparse.lil_array((count, count))
    table[pair, [1, 3]], table[1, pair], table[end, end] = (0.99, 0.01), 1, 1
    table[hub, spokes], table[spokes, hub], table[spokes, end] = 1 / len(spokes), 0.3, 0.7
    answers, plain = [], compiled.settle
    monkeypatch.setattr(compiled, "settle", lambda *a: answers.append(a[-1]) or plain(*a))
    found = models.process(table.tocsr(), -1.0 * (np.arange(count) < end)).solve(Total())
    assert answers[0][3][:, 2].all()  # or a later search would stray there, and overrun its arrays
    assert abs(found.values[pair] + 199 + 1.3 / 0.7) <= found.error_bound
