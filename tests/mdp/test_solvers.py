"""Known answers, the cases that solvers often get wrong, and models large enough for shortcuts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import mdp_models as models
import mdp_oracles as oracle
from fpdframe import ConvergenceError, Environment, InputError, LimitError, TabularEnvironment
from fpdframe.mdp import MDP, Average, Discounted, FiniteHorizon, Total
from fpdframe_plugins import GridWorld
from mdp_models import from_moves, process

METHODS = [None, "value-iteration", "policy-iteration"]


def grid(size, variant="fling"):
    world = GridWorld(size, variant)
    return MDP(world, world.rewards)


def restricted(mdp):
    allowed = np.random.default_rng(1).random(mdp.rewards.shape) < 0.7
    allowed[:, -1] = True
    return MDP(mdp.environment.restricted(allowed), mdp.rewards)


LARGER = {
    "dense": lambda: process(*models.dense(200, 12)),
    "scattered": lambda: process(*models.scattered(6_000, 5, 8)),
    "restricted": lambda: restricted(process(*models.scattered(6_000, 5, 8))),
    "deterministic": lambda: process(*models.scattered(3_000, 3, 1)),
    "forest": lambda: process(*models.forest(2_000)),
    "chain": lambda: process(*models.slippery_chain(1_500)),
    "grid": lambda: grid(40),
    "acyclic": lambda: process(*models.acyclic(6_000)),
}


def backup(mdp, values, discount):
    return oracle.backward_induction(mdp, 1, values, discount)


@pytest.mark.parametrize("method", METHODS)
class TestEveryMethod:
    def test_a_cycle_has_its_mean_as_gain(self, method):
        cycle = from_moves({(0, 0): (1, {1: 1}), (1, 0): (0, {0: 1})})
        solution = cycle.solve(Average(), method=method)
        assert_allclose(solution.gain, 0.5, atol=1e-6)
        assert_allclose(solution.values, [0.25, -0.25])

    def test_absorbing_states_have_their_own_gains(self, method):
        apart = from_moves({(0, 0): (1, {0: 1}), (1, 0): (0, {1: 1})})
        assert_allclose(apart.solve(Average(), method=method).gain, [1, 0], atol=1e-12)

    def test_progress_beats_a_free_loop_that_ties_with_it(self, method):
        moves = {(state, 0): (0, {state: 1}) for state in range(4)}
        moves |= {(state, 1): (state == 2, {state + 1: 1}) for state in range(3)}
        solution = from_moves(moves).solve(Total(), method=method)
        assert solution.values.tolist() == [1, 1, 1, 0]
        assert solution.policy.tolist() == [1, 1, 1, 0]

    def test_a_cycle_that_nets_nothing_is_left(self, method):
        moves = {(0, 0): (0.1, {1: 1}), (1, 0): (-0.1, {0: 1}), (1, 1): (5, {2: 1})}
        solution = from_moves(moves | {(2, 0): (0, {2: 1})}).solve(Total(), method=method)
        assert_allclose(solution.values, [5.1, 5, 0])

    @pytest.mark.parametrize("reward", [1, -1, 1e-13])
    def test_an_unbounded_total_points_to_the_average(self, method, reward):
        with pytest.raises(InputError, match=r"unbounded.*average criterion"):
            from_moves({(0, 0): (reward, {0: 1})}).solve(Total(), method=method)

    def test_a_huge_penalty_that_is_never_paid_costs_no_accuracy(self, method):
        moves = {(0, 0): (-1e15, {0: 1}), (0, 1): (1, {1: 1}), (1, 0): (0, {1: 1})}
        for criterion in (Discounted(0.99), Total(), Average()):
            assert_allclose(
                from_moves(moves).solve(criterion, method=method).values, [1, 0], atol=1e-6
            )

    def test_constant_rewards_tie_every_action(self, method):
        mdp = process(models.dense(30, 4)[0], np.full(30, 3.0))
        assert_allclose(mdp.solve(Discounted(0.99), method=method).values, 300, atol=1e-6)
        assert_allclose(mdp.solve(Average(), method=method).gain, 3, atol=1e-6)

    @pytest.mark.parametrize("seed", range(3))
    def test_against_a_linear_program(self, method, seed):
        mdp = restricted(process(*models.scattered(100 + 60 * seed, 4, 3, seed)))
        solution = mdp.solve(Discounted(0.97), method=method)
        assert_allclose(solution.values, oracle.linear_program(mdp, 0.97), rtol=0, atol=1.1e-6)


@pytest.mark.parametrize("name", LARGER)
class TestLargerModels:
    @pytest.mark.parametrize(("discount", "tolerance"), [(0.9, 1e-2), (0.999, 1e-6)])
    def test_the_discounted_bound_holds(self, name, discount, tolerance):
        mdp, criterion = LARGER[name](), Discounted(discount)
        solution = mdp.solve(criterion, tolerance)
        best = mdp.evaluate(mdp.solve(criterion, 1e-8).policy, criterion).values
        assert_allclose(backup(mdp, best, discount), best, rtol=0, atol=1e-9)
        assert solution.error_bound <= tolerance
        for truth in (best, mdp.evaluate(solution.policy, criterion).values):
            assert np.abs(solution.values - truth).max() <= solution.error_bound

    def test_a_horizon_matches_plain_induction(self, name):
        mdp = LARGER[name]()
        solution = mdp.solve(FiniteHorizon(60))
        best = oracle.backward_induction(mdp, 60, np.zeros(len(mdp.rewards)))
        assert np.abs(solution.values - best).max() <= solution.error_bound + 1e-12

    def test_gain_and_bias_solve_the_optimality_equation(self, name):
        mdp = LARGER[name]()
        solution = mdp.solve(Average())
        assert_allclose(backup(mdp, solution.values, 1) - solution.values, solution.gain, atol=1e-4)
        shares = mdp.occupancy(solution.policy, Average())
        assert shares @ solution.values == pytest.approx(0, abs=1e-8)
        paid = mdp.rewards[np.arange(len(shares)), solution.policy]
        assert shares @ paid == pytest.approx(solution.gain.mean(), abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_gains_of_many_classes_are_those_of_a_long_horizon(seed):
    mdp, steps = models.tangle(seed, 200 if seed % 8 == 7 else 40, 3), 2_000
    earlier = oracle.backward_induction(mdp, steps, np.zeros(len(mdp.rewards)))
    growth = (oracle.backward_induction(mdp, 120, earlier) - earlier) / 120
    assert_allclose(mdp.solve(Average()).gain, growth, atol=0.02)


def test_a_long_chain_converges_at_a_high_discount():
    count = 10_000
    targets = (np.arange(count)[:, None, None] + np.array([[-1], [1]])).clip(0, count - 1)
    mdp = process(models.from_outcomes(targets, 1.0, count), np.arange(count) == count - 1)
    expected = 0.999 ** np.arange(count)[::-1] / 0.001
    assert_allclose(mdp.solve(Discounted(0.999)).values, expected, rtol=0, atol=1e-6)


def test_a_discount_very_near_one_approaches_the_gain():
    mdp = grid(10)
    values = mdp.solve(Discounted(1 - 1e-7), tolerance=1e-5).values
    assert_allclose(values * 1e-7, mdp.solve(Average()).gain, atol=1e-5)


def test_a_total_is_found_where_the_best_policy_would_dawdle_for_ages():
    mdp = grid(90, "absorb")
    solution = mdp.solve(Total())
    assert_allclose(mdp.evaluate(solution.policy, Total()).values, solution.values, atol=1e-9)
    ceiling = np.where(solution.values == 0, 0.0, 10.0)
    assert_allclose(
        solution.values, oracle.backward_induction(mdp, 600, ceiling), rtol=0, atol=1e-6
    )


def test_the_gain_is_that_of_a_pit_however_long_it_can_be_dodged():
    transitions, rewards = models.slippery_chain(60)
    transitions = transitions.tolil()
    transitions[:2] = np.eye(60)[0]
    solution = process(transitions, rewards).solve(Average())
    assert_allclose(solution.gain, 0.01)
    assert solution.policy[1:].all()


def test_an_endless_horizon_is_cut_short_with_a_bound():
    cycle = from_moves({(0, 0): (1, {0: 0.5, 1: 0.5}), (1, 0): (0, {0: 0.5, 1: 0.5})})
    assert_allclose(cycle.solve(FiniteHorizon(10**7)).values, [5e6 + 0.5, 5e6 - 0.5], rtol=1e-14)


def test_a_tolerance_past_rounding_is_refused():
    with pytest.raises(ConvergenceError, match="Ask for a tolerance of"):
        grid(10).solve(Discounted(0.99), tolerance=1e-16)


class Blurred(Environment):
    """A sparse model with a little even spread, which refuses to be tabulated."""

    implicit = True

    def __init__(self, sharp):
        self.sharp = sharp

    def spaces(self):
        return self.sharp.shape

    def tabulate(self):
        raise AssertionError("the table was asked for")

    def expect(self, values):
        return 0.9999 * self.sharp.expect(values) + 0.0001 * np.mean(values)


@pytest.mark.parametrize("criterion", [Discounted(0.9), Discounted(0.99999), FiniteHorizon(20)])
def test_an_implicit_model_is_never_tabulated(criterion):
    world = GridWorld(18)
    table = TabularEnvironment(0.9999 * oracle.table_of(world) + 0.0001 / 18**2)
    implicit, explicit = MDP(Blurred(world), world.rewards), MDP(table, world.rewards)
    assert_allclose(implicit.solve(criterion).values, explicit.solve(criterion).values, atol=2e-6)
    even = np.full(world.shape, 0.25)
    assert_allclose(*(mdp.evaluate(even, criterion).values for mdp in (implicit, explicit)))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_rewards_by_transition_are_averaged(is_sparse):
    table, _ = models.dense(4, 3)
    rewards = np.random.default_rng(0).normal(size=table.shape)
    world = TabularEnvironment(sparse.csr_array(table.reshape(12, 4)) if is_sparse else table)
    for given in (rewards, sparse.csr_array(rewards.reshape(12, 4))):
        assert_allclose(MDP(world, given).rewards, (table * rewards).sum(axis=2))


def test_results_are_labelled_and_locked():
    world = TabularEnvironment([[[1, 0], [0, 1]]] * 2, ["cold", "warm"], ["off", "on"])
    mdp = MDP(world, [0, 1])
    solution = mdp.solve(Discounted(0.5))
    assert solution.to_frame().loc["cold"].tolist() == ["on", pytest.approx(1)]
    assert mdp.evaluate(["on", "off"], Average()).to_frame()["gain"].tolist() == [0.5, 0.5]
    with pytest.raises(ValueError, match="read-only"):
        solution.values[0] = 0


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda mdp: Discounted(1), "total or the average"),
        (lambda mdp: Discounted(-0.1), "at least 0"),
        (lambda mdp: FiniteHorizon(0), "from 1 up"),
        (lambda mdp: mdp.solve(0.9), r"Discounted\(discount\)"),
        (lambda mdp: mdp.solve(Total(), tolerance=0), "tolerance"),
        (lambda mdp: mdp.solve(Total(), method="policy"), "policy-iteration"),
        (lambda mdp: mdp.solve(FiniteHorizon(2), method="policy-iteration"), "backwards"),
        (lambda mdp: mdp.solve(FiniteHorizon(2, [1, 2, 3])), "terminal must hold one number"),
        (lambda mdp: mdp.solve(FiniteHorizon(2)).policy_at(2), "below the horizon"),
        (lambda mdp: MDP(mdp.environment, [0, np.nan]), "state 1 and action 0 is nan"),
        (lambda mdp: MDP(mdp.environment, [1, 2, 3]), "rewards must have shape"),
        (lambda mdp: mdp.evaluate([0, 1], Total()), "state 1 and action 1, which is not allowed"),
        (lambda mdp: mdp.evaluate([0, -1], Total()), "from 0 to 1"),
        (lambda mdp: mdp.evaluate([[0.5, 0.3], [1, 0]], Total()), "state 0 sum to 0.8"),
        (lambda mdp: mdp.occupancy([0, 0], Total(), [1, 1]), "the start sum to 2"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(from_moves({(0, 0): (0, {1: 1}), (0, 1): (0, {1: 1}), (1, 0): (0, {1: 1})}))


def test_a_horizon_has_a_limit():
    with pytest.raises(LimitError, match="average criterion"):
        FiniteHorizon(10**12)
