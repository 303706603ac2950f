import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import reference
from fpdframe import Designer, InputError, LimitError, TabularEnvironment, WishSet
from fpdframe.design import recursion
from fpdframe.mdp.solvers import bellman
from fpdframe_plugins import (
    ActionCost,
    DeterministicRows,
    IdealActions,
    IdealStates,
    LinearGaussian,
    Reward,
)
from models import ROW_KINDS, as_sparse, corridor, dense, random_sparse, random_table, room

WISHES = IdealStates([0]) + IdealActions([1], weight=0.3)


def ideals(design):
    steps = range(design.horizon)
    return [design.log_ideal_transitions(t) for t in steps], [design.ideal_rule(t) for t in steps]


@pytest.mark.parametrize("kind", ROW_KINDS)
@given(
    seed=st.integers(0, 10**6),
    states=st.integers(2, 6),
    nu=st.sampled_from([0.2, 1, 5]),
    wishes=st.sampled_from([WISHES, IdealStates([1]), WISHES + ActionCost([0.5, 0, 2])]),
    store=st.sampled_from([np.array, as_sparse]),
)
def test_the_ideals_give_back_the_rule_and_value(kind, seed, states, nu, wishes, store):
    model = TabularEnvironment(store(random_table(kind, states, 3, seed)))
    design = Designer(model, wishes, horizon=3, nu=nu).design()
    log_ideals, ideal_rules = ideals(design)
    np.testing.assert_allclose(logsumexp(log_ideals, axis=3), 0, atol=1e-12)
    rules, values = reference.proposition_1(dense(model), log_ideals, ideal_rules)
    for t in range(3):
        np.testing.assert_allclose(design.rule(t), rules[t], atol=1e-9, rtol=0)
        np.testing.assert_allclose(design.value(t), values[t], atol=1e-9, rtol=0)


@pytest.mark.parametrize("kind", ROW_KINDS)
def test_the_value_is_the_divergence_over_all_behaviours(kind):
    model = TabularEnvironment(random_table(kind, 3, 2, seed=5))
    design = Designer(model, WISHES, horizon=3).design()
    rules = [design.rule(t) for t in range(3)]
    for start in range(3):
        exact = reference.divergence_by_enumeration(dense(model), rules, *ideals(design), start)
        assert design.value(0)[start] == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize("nu", [0.5, 1, 3])
def test_every_output_agrees_with_the_literal_algorithm(nu):
    table = random_table("random", 5, 3, seed=2) ** 3
    table /= table.sum(axis=2, keepdims=True)
    table[1, 2] = table[3, 0] = 0.2
    design = Designer(TabularEnvironment(table), WISHES, horizon=6, nu=nu).design()
    for t, literal in enumerate(reference.algorithm_1(table, [0], [1], 0.3, nu, 6)):
        np.testing.assert_allclose(design.divergence(t), literal["d"], atol=1e-10)
        np.testing.assert_allclose(design.ideal_rule(t), literal["ideal_rule"], atol=1e-10)
        np.testing.assert_allclose(design.rule(t), literal["rule"], atol=1e-10)
        np.testing.assert_allclose(design.value(t), literal["value"], atol=1e-10)
        np.testing.assert_allclose(design.ideal_transitions(t), literal["ideal"], atol=1e-8)


@pytest.mark.parametrize("nu", [1, 1000])
def test_a_long_horizon_and_a_large_nu_stay_finite(nu):
    design = Designer(LinearGaussian(prior=1), IdealStates([6]), horizon=100_000, nu=nu).design()
    for output in (design.value(0), design.rule(0), design.log_ideal_transitions(0)):
        assert np.isfinite(output).all()
    np.testing.assert_allclose(design.rule(0).sum(axis=1), 1)


def test_values_are_the_same_when_few_steps_are_kept(monkeypatch):
    designer = Designer(room(), IdealStates("warm"), horizon=20)
    full = designer.design()
    expected = [full.value(t) for t in range(21)]
    monkeypatch.setattr(recursion, "_KEPT_CELLS", 10)
    thrifty = designer.design()
    for t in np.random.default_rng(0).permutation(21):
        np.testing.assert_array_equal(thrifty.value(t), expected[t])


def test_blocks_and_threads_change_no_bit(monkeypatch):
    designer = Designer(random_sparse(101, 3, 2), WISHES, horizon=10)
    whole = designer.design().value()
    monkeypatch.setattr("fpdframe.core.threads._ENTRIES_A_THREAD", 25)
    monkeypatch.setattr(bellman, "_HUGE", 1)
    monkeypatch.setattr(bellman, "_MANY_ENTRIES", 1)
    np.testing.assert_array_equal(designer.design().value(), whole)


def test_a_cost_favours_the_cheap_action():
    rule = Designer(room(), ActionCost({"on": 1})).design().rule()
    np.testing.assert_allclose(rule[:, 0], 0.881, atol=5e-4)


def test_only_ratios_within_a_state_matter():
    rewards = np.array([[1, 3], [2, 2], [0, 5.0]])
    for scale in (1, np.array([[1e-200], [7], [1e200]])):
        rule = Designer(room(), Reward(rewards * scale)).design().rule()
        np.testing.assert_allclose(rule, [[0.1, 0.9], [0.5, 0.5], [0, 1]])


def test_actions_that_are_not_allowed_get_nothing():
    table = random_table("random", 3, 2, seed=0)
    table[0, 1] = 0
    model = TabularEnvironment(table, allowed=[[1, 0], [0, 1], [1, 1]])
    design = Designer(model, WISHES, horizon=2).design()
    assert design.rule()[:2].tolist() == [[1, 0], [0, 1]]
    _, values = reference.proposition_1(table, *ideals(design))
    np.testing.assert_allclose(design.value(), values[0], atol=1e-9)


@given(seed=st.integers(0, 10**6), store=st.sampled_from([np.array, as_sparse]))
def test_completion_goes_layer_by_layer(seed, store):
    table = np.mean([random_table("deterministic", 14, 2, seed + k) for k in (0, 0, 1)], axis=0)
    allowed = np.column_stack([np.ones(14), np.random.default_rng(seed).random(14) < 0.6]) > 0
    rho = table[:, :, 0] * allowed
    lacking = rho.max(axis=1) == 0
    for _ in range(14):
        rho = np.where(rho.max(axis=1, keepdims=True) > 0, rho, table @ rho.max(axis=1) * allowed)
    hopeless = rho.max(axis=1) == 0
    rho[hopeless] = allowed[hopeless]

    design = Designer(TabularEnvironment(store(table), allowed=allowed), IdealStates([0])).design()
    np.testing.assert_allclose(design.rule(), rho**2 / (rho**2).sum(axis=1, keepdims=True))
    assert design.hopeless_states == np.flatnonzero(hopeless).tolist()
    assert design.completed_states == np.flatnonzero(lacking & ~hopeless).tolist()


def test_a_goal_thousands_of_steps_away_still_attracts():
    design = Designer(corridor(20_000), IdealStates([19_999])).design()  # 0.8 ** 20000 underflows
    np.testing.assert_allclose(design.rule()[:-2, 1], 16 / 17)
    assert design.log_ideal_transitions(states=[5, 7]).shape == (2, 2, 20_000)
    with pytest.raises(LimitError, match="states="):
        design.log_ideal_transitions()


def test_a_single_state_has_a_rule_but_no_ideal_transitions():
    design = Designer(TabularEnvironment(np.ones((1, 2, 1))), WISHES).design()
    assert design.rule()[0, 1] == pytest.approx(1.69 / 2.69)
    with pytest.raises(InputError, match="single state"):
        design.ideal_transitions()


def test_a_row_that_no_solver_handles_is_named():
    design = Designer(room(), IdealStates("warm"), solvers=[DeterministicRows()]).design()
    with pytest.raises(InputError, match=r"DeterministicRows.*state 'cold' and action 'off'"):
        design.ideal_transitions()


class Broken(WishSet):
    def __init__(self, result):
        self.result = result

    def desirability(self, environment):
        return self.result


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Designer(room(), IdealStates([])), "empty set of states"),
        (lambda: Designer(room(), IdealStates(["wram"])), "Did you mean 'warm'"),
        (lambda: Designer(room(), IdealActions(["off"], weight=-1)), "weight must be"),
        (lambda: Designer(room(), IdealStates("warm"), nu=0), "nu must be"),
        (lambda: Designer(room(), IdealStates("warm"), horizon=0), "horizon must be"),
        (lambda: Designer(room(), [IdealStates("warm")]), r"added with \+"),
        (lambda: Designer(np.eye(2), IdealStates("warm")), "TabularEnvironment"),
        (lambda: Designer(room(), ActionCost([1, 2, 3])), "one number per action"),
        (lambda: Designer(room(), ActionCost([1, -2])), "at least 0"),
        (lambda: Designer(room(), Broken(np.full((3, 2), np.nan))), "Broken.*nan.*'cold'"),
        (lambda: Designer(room(), Broken(-np.ones((3, 2))) + Reward([5, 5])), "Broken.*-1"),
        (lambda: Designer(room(), Broken(np.ones(3))), "Broken.*shape"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make().design()


def test_a_step_past_the_horizon_is_refused():
    design = Designer(room(), IdealStates("warm"), horizon=5).design()
    assert not design.value(5).any()
    with pytest.raises(InputError, match="from 0 to 4"):
        design.rule(5)
