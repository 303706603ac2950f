import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import rel_entr, softmax

import reference
from fpdframe import Designer, InputError, TabularEnvironment
from fpdframe_plugins import ActionCost, AtLeast, FixedIdeal, IdealStates
from models import as_sparse, corridor, random_table, room


@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(["random", "sparse"]),
    store=st.sampled_from([np.array, as_sparse]),
)
def test_a_time_varying_ideal_follows_proposition_1(seed, kind, store):
    table = random_table("mixed", 3, 3, seed)
    ideals = np.array([random_table(kind, 3, 3, seed + t + 1) for t in range(3)])
    ideal_rules = np.random.default_rng(seed).dirichlet(np.ones(3), size=(3, 3))
    model = TabularEnvironment(store(table))
    design = Designer(model, FixedIdeal(ideals, ideal_rules), horizon=3).design_or_indifference()
    with np.errstate(divide="ignore"):
        rules, values = reference.proposition_1(table, np.log(ideals), ideal_rules)
    for t in range(3):
        np.testing.assert_allclose(design.value(t), values[t], atol=1e-9)
        finite = np.isfinite(values[t])
        np.testing.assert_allclose(design.rule(t)[finite], rules[t][finite], atol=1e-9)
        np.testing.assert_allclose(design.rule(t).sum(axis=1), 1)


def test_what_the_ideal_rules_out_is_never_risked():
    design = Designer(room(), FixedIdeal([0.2, 0.8, 0.0])).design()
    assert design.rule()[1].tolist() == [1, 0]
    assert design.hopeless_states == ["hot"]
    assert np.isfinite(design.value()).tolist() == [True, True, False]


def test_a_sparse_model_is_its_own_best_ideal():
    model = corridor(50_000)
    design = Designer(model, FixedIdeal(model.matrix), horizon=3).design()
    np.testing.assert_allclose(design.value(), 0, atol=1e-12)


@pytest.mark.parametrize("kind", ["random", "mixed"])
@pytest.mark.parametrize("least", [0.3, 0.9, 1.0])
def test_at_least_gives_back_its_rule_and_value(kind, least):
    table = random_table(kind, 4, 3, seed=3)
    wishes = AtLeast(least, [0, 2]) + ActionCost([0, 0.3, 1])
    design = Designer(TabularEnvironment(table), wishes, horizon=4, nu=2).design_or_indifference()
    log_ideals = [design.log_ideal_transitions(t) for t in range(4)]
    assert np.exp(log_ideals)[..., [0, 2]].sum(axis=3).min() >= least - 1e-12
    rules, values = reference.proposition_1(
        table, log_ideals, [design.ideal_rule(t) for t in range(4)]
    )
    np.testing.assert_allclose(design.value(), values[0], atol=1e-9)
    finite = np.isfinite(values[0])
    np.testing.assert_allclose(design.rule()[finite], rules[0][finite], atol=1e-9)


def test_proposition_2_finds_the_nearest_ideal_of_the_set():
    table = random_table("random", 4, 1, seed=0)
    design = Designer(TabularEnvironment(table), AtLeast(0.8, [1, 2]), horizon=1).design()
    best = minimize(
        lambda logits: rel_entr(table[0, 0], softmax(logits)).sum(),
        np.zeros(4),
        constraints={"type": "ineq", "fun": lambda logits: softmax(logits)[1:3].sum() - 0.8},
        tol=1e-12,
    )
    np.testing.assert_allclose(design.ideal_transitions()[0, 0], softmax(best.x), atol=1e-5)
    assert design.divergence()[0, 0] == pytest.approx(best.fun)


@pytest.mark.parametrize("nu", [0.5, 1, 3])
def test_proposition_3_maximises_the_normalised_inner_product(nu):
    model = TabularEnvironment(random_table("random", 3, 4, seed=1))
    design = Designer(model, AtLeast(0.9, [0]), horizon=2, nu=nu).design()
    gains = np.exp(-design.divergence()[0])
    best = minimize(
        lambda x: -np.log(softmax(x) @ gains / np.linalg.norm(softmax(x), 1 + 1 / nu)),
        np.zeros(4),
        tol=1e-10,
    )
    np.testing.assert_allclose(design.ideal_rule()[0], softmax(best.x), atol=1e-4)
    assert not np.allclose(design.rule(0), design.rule(1))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: AtLeast(0.5, "warm") + IdealStates("warm"), "no meaning"),
        (lambda: AtLeast(0.5, "warm") + FixedIdeal([0, 1, 0]), "no meaning"),
        (lambda: FixedIdeal([0, 1, 0]) + ActionCost([0, 1]), "fixes the ideal rule"),
        (lambda: AtLeast(1.5, "warm"), "probability must be"),
        (lambda: FixedIdeal([0.5, 0.4, 0]), "sum to 0.9"),
        (lambda: FixedIdeal([0.5, 0.5]), "must fit the model"),
        (lambda: FixedIdeal(np.full((5, 1, 1, 3), 1 / 3)), "Pass horizon=5"),
    ],
)
def test_meaningless_wishes_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        Designer(room(), make()).design()
