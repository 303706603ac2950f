import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpdframe import Designer, InputError, Log, TabularEnvironment
from fpdframe.mdp import Chain
from fpdframe_plugins import (
    Dirichlet,
    Forbidden,
    GymnasiumModel,
    IdealStates,
    LookAhead,
    ToyModel,
)
from models import dense, random_sparse, room

HOLES = [19, 29, 35, 41, 42, 46, 49, 52, 54, 59]


def chance_of_entering(table, rule, forbidden):
    """By squaring the chain, with the forbidden states made absorbing."""
    step = np.einsum("sa,san->sn", rule, table)
    chain = np.where(forbidden[:, None], np.eye(len(rule)), step)
    for _ in range(60):
        chain = chain @ chain
        chain /= chain.sum(axis=1, keepdims=True)
    return step @ chain @ forbidden


def test_a_forbidden_action_has_probability_zero():
    wishes = IdealStates("warm") + Forbidden(actions="on")
    for each in (wishes, LookAhead(wishes)):
        assert Designer(room(), each).design().rule().tolist() == [[1, 0]] * 3


@given(seed=st.integers(0, 10**6), successors=st.integers(1, 2))
def test_the_risk_is_the_least_of_any_policy(seed, successors):
    table = dense(random_sparse(6, 2, successors, seed)).copy()
    table[5] = np.eye(6)[5]
    forbidden = np.arange(6) < 2
    # Two wishes are joined before safety is worked out, not after.
    wishes = LookAhead(IdealStates([2]) + Forbidden([0])) + Forbidden([1])
    design = Designer(TabularEnvironment(table), wishes).design()
    policies = (np.eye(2)[list(policy)] for policy in np.ndindex((2,) * 6))
    least = np.min([chance_of_entering(table, each, forbidden) for each in policies], axis=0)
    np.testing.assert_allclose(design.risk, least, atol=1e-6)
    np.testing.assert_allclose(
        chance_of_entering(table, design.rule(), forbidden), least, atol=1e-6
    )
    assert design.risky_states == np.flatnonzero(least > 1e-30).tolist()


@pytest.mark.parametrize("plan", [LookAhead, lambda wishes: wishes])
def test_frozen_lake_is_crossed_with_no_chance_of_falling_in(plan):
    lake = GymnasiumModel("FrozenLake-v1", {"map_name": "8x8"})
    design = Designer(lake, plan(IdealStates([63])) + Forbidden(HOLES)).design()
    chain = Chain(lake, design.rule())
    assert design.risk[0] == chain.reach(lake.states.mask(HOLES)).probability[0] == 0
    assert chain.reach(lake.states.mask([63])).probability[0] == 1
    assert 0 < design.risk[27] < 1


def test_where_danger_is_certain_in_the_end_it_is_made_rare():
    design = Designer(ToyModel(), IdealStates([1, 3]) + Forbidden([3])).design()
    np.testing.assert_allclose(design.risk, 1)
    assert not design.rule()[:, 2].any()


@pytest.mark.parametrize("plan", [LookAhead, lambda wishes: wishes])
def test_a_learner_makes_each_mistake_once(plan):
    learner = Dirichlet(room().states, room().actions)
    run = Designer(learner, plan(IdealStates("warm") + Forbidden("hot"))).run(room(), 400, seed=0)
    assert np.count_nonzero((run.states[:-1] == 1) & (run.states[1:] == 2)) == 1
    assert run.state_counts[1] > 200


def test_from_a_log_the_pooled_prior_makes_no_action_unsafe():
    log = Log(2, 2, *np.transpose([(0, 0, 0)] * 5 + [(0, 1, 1), (1, 0, 0)]))
    design = Designer(log, IdealStates([1]) + Forbidden([1])).design()
    assert design.rule()[0].tolist() == [1, 0]
    assert design.risky_states == []


def test_forbidding_the_only_tried_action_leaves_a_state_without_data():
    log = Log(2, 2, *np.transpose([(0, 0, 1), (1, 1, 0)]))
    design = Designer(log, IdealStates([1]) + Forbidden(actions=[1])).design()
    assert design.rule()[1].tolist() == [1, 0]
    assert design.states_without_data == [1]


def test_forbidding_everything_is_an_error():
    with pytest.raises(InputError, match="state 'cold' is forbidden"):
        Designer(room(), Forbidden(actions=["off", "on"])).design()


@pytest.mark.parametrize("leak", [1e-6, 5e-10, 1e-16])
def test_a_tiny_risk_that_is_repeated_is_not_mistaken_for_a_tie(leak):
    table = np.array([[[1 - leak, 0, leak], [0, 0.99, 0.01]], [[0, 1, 0]] * 2, [[0, 0, 1]] * 2])
    design = Designer(TabularEnvironment(table), IdealStates([0, 1]) + Forbidden([2])).design()
    assert design.rule()[0].tolist() == [0, 1]
    assert design.risk[0] == pytest.approx(0.01)


@pytest.mark.parametrize("goes_on_from", [0, 1])
def test_tiny_risks_are_told_apart(goes_on_from):
    table = np.zeros((3, 2, 3))
    table[0, :, 2], table[1:, :, goes_on_from] = [9e-10, 1e-15], 1
    table[0, :, 1] = 1 - table[0, :, 2]
    design = Designer(
        TabularEnvironment(table), IdealStates([2]) + Forbidden([2], tolerance=0)
    ).design()
    assert design.rule()[0].tolist() == [0, 1]
    assert design.risk[0] == pytest.approx(1e-15 if goes_on_from else 1, rel=1e-6, abs=0)
