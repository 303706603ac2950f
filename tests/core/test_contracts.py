"""Subclasses written in the ways that come naturally are right, or are told what is wrong."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fpdframe import (
    Designer,
    Environment,
    InputError,
    Learner,
    Log,
    PluginError,
    StatedIdeal,
    TabularEnvironment,
    WishSet,
    Wrapper,
    cost_of,
    desirability_of,
)
from fpdframe.analysis import assess
from fpdframe.mdp.solvers.policy_iteration import policy_iteration
from fpdframe.testing import CheckError, check_environment, check_learner, check_wish
from fpdframe_plugins import AtLeast, FixedIdeal, Forbidden, IdealStates
from models import dense, room

TABLE = dense(room())
PATH = np.random.default_rng(0).dirichlet(np.ones(3), 6)


class Moving(StatedIdeal):
    def ideal_transitions(self, environment, states, t):
        return np.broadcast_to(PATH[t % 6], (len(states), 2, 3))

    def ideal_rule(self, environment, t):
        return np.full((3, 2), 0.5)


def test_an_ideal_that_uses_the_step_is_asked_at_every_step():
    ours = Designer(room(), Moving(), horizon=6).design()
    table = Designer(room(), FixedIdeal(PATH[:, None, None]), horizon=6).design()
    for t in range(6):
        assert_allclose(ours.rule(t), table.rule(t))
    agent = Designer(room(), Moving(), horizon=1).agent(seed=0)
    agent.run(room(), 2)
    third = Designer(room(), FixedIdeal(PATH[2]), horizon=1).design()
    assert_allclose(agent.rule("cold"), third.rule()[0])


def test_a_false_promise_of_time_invariance_is_caught():
    with pytest.raises(CheckError, match="changes with t"):
        check_wish(type("Frozen", (Moving,), {"time_invariant": True})(), room())


@pytest.mark.parametrize("name", ["matrix", "transitions"])
def test_a_model_may_keep_its_data_under_the_obvious_names(name):
    class Mine(Environment):
        actions = ("off", "on")

        def __init__(self, table):
            self.states = ["cold", "warm", "hot"]
            setattr(self, name, table)

        def spaces(self):
            return self.states, self.actions

        def tabulate(self):
            return getattr(self, name)

    check_environment(Mine(TABLE))
    wish = IdealStates(["warm"])
    assert_allclose(
        Designer(Mine(TABLE), wish).design().rule(), Designer(room(), wish).design().rule()
    )
    with pytest.raises(InputError, match="sum"):
        Designer(Mine(100 * TABLE), wish).design()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("shape", (3, 3), "sets shape"), ("allowed", [[False] * 2] * 3, "no allowed action")],
)
def test_other_names_that_a_model_sets_are_checked(name, value, message):
    class Mine(Environment):
        def spaces(self):
            return 3, 2

        def tabulate(self):
            return TABLE

    setattr(model := Mine(), name, value)
    with pytest.raises(InputError, match=message):
        model.expect([0, 1, 0])


@dataclass
class ByHand(WishSet):
    wishes: WishSet

    def desirability(self, environment):
        return desirability_of(self.wishes, environment)

    def cost(self, environment):
        return cost_of(self.wishes, environment)

    def stated(self):
        return self.wishes.stated()


@dataclass
class Plain(Wrapper):
    wishes: WishSet


@pytest.mark.parametrize("wrap", [ByHand, Plain])
def test_a_wrapper_keeps_a_stated_ideal(wrap):
    ideal = AtLeast(0.9, ["warm"])
    assert_allclose(
        Designer(room(), wrap(ideal)).design().rule(), Designer(room(), ideal).design().rule()
    )


def test_a_wrapper_that_drops_a_limit_is_caught():
    wishes = IdealStates(["warm"]) + Forbidden(states=["hot"])
    check_wish(Plain(wishes), room())
    with pytest.raises(CheckError, match="drops what a wish inside it forbids"):
        check_wish(ByHand(wishes), room())


@pytest.mark.parametrize("weight", [70.0, np.array([0.0, 2.0, 1.0])])
def test_an_attribute_that_is_merely_called_weight_is_left_alone(weight):
    class Load(WishSet):
        def __init__(self):
            self.weight = weight

        def desirability(self, environment):
            return environment.expect(self.weight * np.ones(3))

    design = Designer(room(), Load()).design()
    shares = np.linalg.matrix_power(np.einsum("sa,sat->st", design.rule(), TABLE), 200)[0]
    assert assess(design)["score"].strategy == pytest.approx((shares * weight).sum())


class Counting(Learner):
    """Knows which transitions are impossible."""

    def __init__(self, seed=None):
        self.counts = 1.0 * (TABLE > 0)
        self.random = None if seed is None else np.random.default_rng(seed)

    def update(self, state, action, next_state):
        self.counts[state, action, next_state] += TABLE[state, action, next_state] > 0

    def model(self):
        table = self.counts if self.random is None else self.random.gamma(self.counts)
        return TabularEnvironment(table / table.sum(axis=2, keepdims=True))


@pytest.mark.parametrize(
    "seed", [None, 0, 1], ids=["structural zeros", "sampling", "sampling again"]
)
def test_sound_learners_pass_the_checker(seed):
    check_learner(Counting(seed))


def test_a_learner_without_a_snapshot_says_so_when_saved(tmp_path):
    with pytest.raises(PluginError, match="snapshot and restore"):
        Designer(Counting(), IdealStates([1])).agent().save(tmp_path / "agent.npz")


@pytest.mark.parametrize("position", [2**32 + 1, -(2**32) + 1, 2**63 + 1])
def test_a_huge_position_does_not_wrap_round(position):
    with pytest.raises(InputError, match="positions from 0 to 2"):
        Log(3, 2, [position], [0], [0])


def test_policy_iteration_runs_until_it_settles_or_cycles():
    climb = policy_iteration(np.array([0]), sum, lambda policy, _: [np.minimum(policy + 1, 300)])
    assert climb[1] == 300
    assert policy_iteration(np.array([0]), sum, lambda policy, _: [1 - policy])[1] == 1
