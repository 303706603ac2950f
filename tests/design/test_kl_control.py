"""KL control against a convex program, and weights inferred from simulated choices."""

import numpy as np
import pytest
from scipy.optimize import minimize

from fpdframe import Designer, InputError, Log, TabularEnvironment
from fpdframe.analysis import infer_weights
from fpdframe_plugins import ActionCost, IdealStates, KLControl, Reward


def world(seed, states=4, actions=3):
    random = np.random.default_rng(seed)
    return TabularEnvironment(random.dirichlet(np.full(states, 0.4), (states, actions))), random


def logged(model, rule, steps, random):
    draws, states, actions = random.random((steps, 2)), [0], []
    moves, choices = np.cumsum(model.transitions, axis=2), np.cumsum(rule, axis=1)
    for first, second in draws:
        actions.append(int(choices[states[-1]].searchsorted(first)))
        states.append(int(moves[states[-1], actions[-1]].searchsorted(second)))
    return Log(model.states, model.actions, states[:-1], actions, states[1:])


@pytest.mark.parametrize("seed", range(4))
def test_it_solves_the_convex_program_over_occupancies(seed):
    model, random = world(seed)
    rewards, reference = random.random((4, 3)), random.dirichlet(np.full(3, 5), 4)

    def loss(flat):
        visits = flat.reshape(4, 3)
        divergence = np.log(visits / visits.sum(axis=1, keepdims=True) / reference)
        return (visits * (0.5 * divergence - rewards)).sum()

    flow = np.repeat(np.eye(4), 3, axis=1) - 0.9 * model.transitions.reshape(12, 4).T
    best = minimize(
        loss,
        np.ones(12),
        method="SLSQP",
        bounds=[(1e-9, None)] * 12,
        constraints={"type": "eq", "fun": lambda x: flow @ x - 1},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    wish, visits = KLControl(Reward(rewards), 0.5, reference, 0.9), best.x.reshape(4, 3)
    rule = Designer(model, wish).design().rule()
    np.testing.assert_allclose(rule, visits / visits.sum(axis=1, keepdims=True), atol=1e-4)
    assert wish.values(model).sum() == pytest.approx(-best.fun, abs=1e-6)


def test_under_a_horizon_each_step_has_its_rule():
    model, random = world(5)
    rewards, values = random.random((4, 3)), np.zeros(4)
    design = Designer(model, KLControl(Reward(rewards), 0.3, discount=1, horizon=5)).design()
    for t in reversed(range(5)):
        odds = np.exp((rewards + model.transitions @ values) / 0.3) / 3
        values = 0.3 * np.log(odds.sum(axis=1))
        np.testing.assert_allclose(design.rule(t), odds / odds.sum(axis=1, keepdims=True))


def test_the_temperature_leads_from_the_wish_to_the_expert():
    model, random = world(6)
    expert = np.array([[0.7, 0.3, 0]] * 2 + [[0.1, 0.1, 0.8]] * 2)
    log = logged(model, expert, 5000, random)
    hot, cold = (
        Designer(model, KLControl(ActionCost([2, 1, 0]), each, log)).design().rule()
        for each in (1e4, 1e-3)
    )
    np.testing.assert_allclose(hot, expert, atol=0.06)
    assert cold.argmax(axis=1).tolist() == [1, 1, 2, 2]
    assert not cold[:2, 2].any()


WISHES = {"goal": IdealStates([0]), "effort": ActionCost([0, 1, 2])}
TRUE = KLControl(IdealStates([0], weight=2) + ActionCost([0, 0.5, 1]), discount=0.9)


@pytest.mark.parametrize("is_known", [True, False])
def test_intervals_of_inferred_weights_cover(is_known):
    model, random = world(7, 6)
    rule, scores = Designer(model, TRUE).design().rule(), []
    for _ in range(30):
        log = logged(model, rule, 1500, random)
        found = infer_weights(log, WISHES, 0.9, model if is_known else None).to_frame()
        scores.append((found.weight - [2, 0.5]) / found["standard error"])
    assert (np.abs(scores) < 1.96).mean() >= 0.87
    assert np.std(scores) > 0.6


def test_inferred_wishes_go_straight_into_a_design():
    model, random = world(8, 6)
    rule = Designer(model, TRUE).design().rule()
    found = infer_weights(logged(model, rule, 20_000, random), WISHES, 0.9, model)
    np.testing.assert_allclose(Designer(model, found.wishes).design().rule(), rule, atol=0.02)
    assert found.held_out["wishes"] > found.held_out["even"]
    assert not found.remarks


def test_weights_that_cannot_be_told_apart_are_named():
    model, random = world(9)
    log = logged(model, Designer(model, TRUE).design().rule(), 1000, random)
    found = infer_weights(log, WISHES | {"twice": ActionCost([1, 3, 5])}, 0.9, model)
    assert found.indistinct == ["effort", "twice"]
    assert np.isinf(list(found.standard_errors.values())).tolist() == [False, True, True]
    assert "cannot be told apart" in found.remarks[0]


def test_choices_without_noise_have_no_bound():
    model, random = world(9)
    found = infer_weights(
        logged(model, np.eye(3)[[0] * 4], 300, random), {"effort": WISHES["effort"]}, 0.9, model
    )
    assert found.weights["effort"] > 5
    assert "no upper bound" in found.remarks[0]


def test_bad_input_names_its_cause():
    with pytest.raises(InputError, match="needs a horizon"):
        KLControl(IdealStates([0]), discount=1)
    with pytest.raises(InputError, match="reference must have shape"):
        Designer(world(0)[0], KLControl(IdealStates([0]), reference=[0.5, 0.5])).design()
    with pytest.raises(InputError, match="needs a Log"):
        infer_weights(None, WISHES)
