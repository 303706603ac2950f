"""Every criterion and method, on small tangled processes whose policies can all be tried."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mdp_oracles as oracle
from fpdframe import InputError
from fpdframe.mdp import Average, Chain, Discounted, FiniteHorizon, Total, best_reach, can_stay
from mdp_models import tangle

SEEDS = range(60)
METHODS = [None, "value-iteration", "policy-iteration"]


def over_policies(mdp, measure):
    return np.array(
        [measure(*oracle.closed_loop(mdp, p)) for p in oracle.policies(mdp.environment)]
    )


def assert_within_bound(solution, found, *truths):
    assert solution.error_bound <= 1e-6
    for truth in truths:
        assert np.abs(found - truth).max() <= solution.error_bound + 1e-12


@pytest.mark.parametrize("seed", SEEDS)
def test_discounted(seed):
    mdp, discount = tangle(seed), [0.0, 0.5, 0.95][seed % 3]

    def values(chain, rewards):
        return np.linalg.solve(np.eye(len(chain)) - discount * chain, rewards)

    best = over_policies(mdp, values).max(axis=0)
    q = mdp.rewards + discount * mdp.environment.expect(best)
    for method in METHODS:
        solution = mdp.solve(Discounted(discount), method=method)
        earned = values(*oracle.closed_loop(mdp, solution.policy))
        assert_within_bound(solution, solution.values, best, earned)
        assert_allclose(solution.q, np.where(mdp.environment.allowed, q, -np.inf), atol=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_finite_horizon(seed):
    mdp, steps, discount = tangle(seed), [1, 4, 150][seed % 3], [1, 1, 0.9, 0.9, 0][seed % 5]
    terminal = np.random.default_rng(seed).normal(size=5)
    solution = mdp.solve(FiniteHorizon(steps, terminal, discount))
    earned = terminal
    for t in reversed(range(steps)):
        chain, rewards = oracle.closed_loop(mdp, solution.policy_at(t))
        earned = rewards + discount * chain @ earned
    best = oracle.backward_induction(mdp, steps, terminal, discount)
    assert_within_bound(solution, solution.values, best, earned)
    assert (solution.policy == solution.policy_at(0)).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_average(seed):
    mdp = tangle(seed)
    best = over_policies(mdp, oracle.gain_and_bias)[:, 0].max(axis=0)
    losing = mdp.environment.expect(best) < best[:, None] - 1e-9
    for method in METHODS:
        solution = mdp.solve(Average(), method=method)
        gain, bias = oracle.gain_and_bias(*oracle.closed_loop(mdp, solution.policy))
        assert_within_bound(solution, solution.gain, best, gain)
        assert_allclose(solution.values, bias, atol=1e-4)
        assert (np.isneginf(solution.advantage) == (losing | ~mdp.environment.allowed)).all()


@pytest.mark.parametrize("seed", range(150))
def test_total(seed):
    mdp = tangle(seed)
    best = over_policies(mdp, oracle.total_or_ruin)
    pays_for_ever = over_policies(mdp, oracle.gain_and_bias)[:, 0].max() > 1e-9
    ruined = ~np.isfinite(best).any(axis=0)
    is_open = pays_for_ever or ruined.all() or np.isnan(best[:, ruined]).any()
    for method in METHODS:
        if is_open:
            with pytest.raises(InputError, match="average criterion"):
                mdp.solve(Total(), method=method)
        else:
            solution = mdp.solve(Total(), method=method)
            earned = oracle.total(*oracle.closed_loop(mdp, solution.policy))[~ruined]
            assert (np.isneginf(solution.values) == ruined).all()
            found, wanted = solution.values[~ruined], np.nanmax(best[:, ~ruined], axis=0)
            assert_within_bound(solution, found, wanted, earned)


@pytest.mark.parametrize("seed", SEEDS)
def test_reaching_and_staying(seed):
    mdp = tangle(seed, count=6)
    world, goal = mdp.environment, np.random.default_rng(seed).random(6) < 0.25
    each = over_policies(mdp, lambda chain, _: oracle.hitting(chain, goal))
    probability, steps = best_reach(world, goal)
    best = each[:, 0].max(axis=0)
    assert_allclose(probability, best, atol=1e-10)
    assert ((probability == 1) == (best > 1 - 1e-10)).all()
    assert ((probability == 0) == (best == 0)).all()
    assert_allclose(steps, each[:, 1].min(axis=0), atol=1e-9)
    assert_allclose(Chain(world, next(oracle.policies(world))).reach(goal), each[0], atol=1e-9)

    unsafe = each[:, 0].min(axis=0) > 0
    assert (can_stay(world, ~goal) == (world.allowed & (world.expect(unsafe) == 0))).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_rule_is_evaluated_exactly(seed):
    mdp, random = tangle(seed, count=8), np.random.default_rng(seed)
    rule = mdp.environment.allowed * random.random((8, 2))
    rule /= rule.sum(axis=1, keepdims=True)
    chain = np.einsum("sa,sat->st", rule, oracle.table_of(mdp.environment))
    rewards, start = (rule * mdp.rewards).sum(axis=1), random.dirichlet(np.ones(8))
    weights = {
        Discounted(0.9): np.linalg.inv(np.eye(8) - 0.9 * chain),
        FiniteHorizon(3): np.eye(8) + chain + chain @ chain,
    }
    for criterion, weight in weights.items():
        assert_allclose(mdp.evaluate(rule, criterion).values, weight @ rewards, atol=1e-12)
        assert_allclose(mdp.occupancy(rule, criterion, start), start @ weight, atol=1e-12)
    found = mdp.evaluate(rule, Average())
    assert_allclose((found.gain, found.values), oracle.gain_and_bias(chain, rewards), atol=1e-8)
    assert_allclose(mdp.occupancy(rule, Average(), start), start @ oracle.limit(chain), atol=1e-12)

    total = oracle.total_or_ruin(chain, rewards)
    if np.isnan(total).any() or np.isinf(total).all():
        with pytest.raises(InputError, match="average criterion"):
            mdp.evaluate(rule, Total())
    else:
        assert_allclose(mdp.evaluate(rule, Total()).values, total, atol=1e-8)
