import numpy as np
import pytest

import reference
from fpdframe import Designer, Log, TabularEnvironment
from fpdframe.analysis import assess
from fpdframe_plugins import (
    ActionCost,
    Dirichlet,
    During,
    Forbidden,
    GradedStates,
    IdealActions,
    IdealStates,
    LookAhead,
)
from models import dense, random_sparse, random_table, room, simulated_log


def test_long_run_figures_agree_with_a_long_simulation():
    world = TabularEnvironment(random_table("random", 5, 3, seed=0))
    grades, costs = np.arange(5.0), np.array([0, 0.2, 0.5])
    wishes = (
        IdealStates([1]) + IdealActions([2], 0.2) + GradedStates(grades, 0.1) + ActionCost(costs)
    )
    designer = Designer(world, wishes)
    found, run = assess(designer.design()), designer.run(world, 100_000, seed=0)
    surprise = -np.log2(designer.design().rule()[run.states[:-1], run.actions])
    for key, simulated in {
        ("time", "state 1"): run.states == 1,
        ("time", "action 2"): run.actions == 2,
        "score": grades[run.states],
        "cost": costs[run.actions],
        "entropy": surprise,
    }.items():
        assert found[key].strategy == pytest.approx(simulated.mean(), abs=0.015)


def test_reaching_and_risk_agree_with_simulated_episodes():
    table = random_table("random", 5, 2, seed=1)
    table[3], table[4] = np.eye(5)[3], np.eye(5)[4]
    world, rule = TabularEnvironment(table), np.tile([0.3, 0.7], (5, 1))
    design = Designer(world, IdealStates([3]) + IdealStates([3, 4]) + Forbidden([4])).design()
    found = assess(design, rule, start=0)

    random, states, steps = np.random.default_rng(0), np.zeros(40_000, dtype=int), 0
    running = np.einsum("sa,san->sn", rule, table).cumsum(axis=1)
    while (states < 3).any():
        steps += np.mean(states < 3)
        states = (running[states] < random.random((len(states), 1))).sum(axis=1)
    assert found["chance", "state 3"].strategy == pytest.approx(np.mean(states == 3), abs=0.01)
    assert found["risk"].strategy == pytest.approx(np.mean(states == 4), abs=0.01)
    assert found["steps", "state 3 or 4"].strategy == pytest.approx(steps, rel=0.02)
    assert found["steps", "state 3"].strategy == np.inf
    assert found["risk"].best == pytest.approx(assess(design, start=0)["risk"].strategy)


def test_random_and_best_agree_with_enumeration():
    table = dense(room())
    found = assess(Designer(room(), IdealStates("warm")).design())["time"]
    shares = [reference.long_run(table, np.eye(2)[list(each)])[1] for each in np.ndindex(2, 2, 2)]
    assert found.best == pytest.approx(max(shares))
    assert found.random == pytest.approx(reference.long_run(table, np.full((3, 2), 0.5))[1])
    assert found.logged is found.interval is None


def test_a_posterior_that_is_given_without_its_log_gets_credible_intervals():
    covered, rule = [], np.tile([0.3, 0.7], (4, 1))
    for seed in range(60):
        world, learner = TabularEnvironment(random_table("random", 4, 2, seed)), Dirichlet(4, 2)
        learner.observe_log(simulated_log(world, 1000, seed))
        found = assess(Designer(learner.model(), IdealStates([0])).design(), rule, draws=200)
        low, high = found["time"].interval
        covered.append(low <= reference.long_run(dense(world), rule)[0] <= high)
    assert found.verdict is None
    assert 0.8 <= np.mean(covered) < 1


def test_a_posterior_without_its_log_promises_no_luck():
    """Where actions do nothing, every strategy spends 30% of the time in three states of ten."""
    wish, found = IdealStates([0, 1, 2]), []
    for seed in range(6):
        world, learner = TabularEnvironment(np.full((10, 4, 10), 0.1)), Dirichlet(10, 4)
        learner.observe_log(simulated_log(world, 500, seed))
        found.append(assess(Designer(learner.model(), LookAhead(wish)).design(), draws=40)["time"])
    assert np.mean([each.strategy for each in found]) == pytest.approx(0.3, abs=0.04)
    assert sum(each.interval[0] < 0.3 < each.interval[1] for each in found) >= 5
    timed = Designer(learner.model(), LookAhead(During(wish, [3]))).design()
    assert assess(timed)["time"].strategy == pytest.approx(0.3, abs=0.09)


def test_a_posterior_without_its_log_keeps_a_gain_that_is_real():
    table, learner = random_table("random", 4, 2, 0), Dirichlet(4, 2)
    learner.observe_log(simulated_log(TabularEnvironment(table), 5000, 0))
    design = Designer(learner.model(), LookAhead(IdealStates([0]))).design()
    true = reference.long_run(dense(TabularEnvironment(table)), design.rule())[0]
    assert assess(design, draws=0)["time"].strategy == pytest.approx(true, abs=0.02)


def test_the_logged_behaviour_is_that_of_the_log():
    log = simulated_log(room(), 3000, seed=0)
    found = assess(Designer(log, IdealStates("warm") + IdealActions("off")).design())
    assert found["time"].logged == pytest.approx(np.mean(log.next_state == 1))
    assert found["time", "action off"].logged == pytest.approx(np.mean(log.action == 0))
    assert list(found.to_frame()) == ["strategy", "low", "high", "logged", "random", "best"]


def test_in_a_log_of_episodes_actions_count_until_the_end():
    # Each episode calls twice and then mails; 3 in 4 end in state 3, and the others in state 4.
    steps = [step for end in (3, 3, 3, 4) * 9 for step in [(0, 0, 1), (1, 0, 2), (2, 1, end)]]
    log = Log(5, ["call", "mail"], *np.transpose(steps))
    found = assess(Designer(log, LookAhead(IdealStates([3]) + IdealActions("mail"))).design())
    assert found["time", "state 3"].logged == pytest.approx(0.75)
    assert found["time", "action mail"].strategy == pytest.approx(1 / 3, abs=0.001)
    assert found["time", "action mail"].interval == pytest.approx((1 / 3, 1 / 3), abs=0.01)
    assert found["entropy"].strategy == 0


def test_a_large_model_with_a_wish_that_a_random_rule_meets_evenly():
    model = random_sparse(900, 4, 3)
    found = assess(Designer(model, LookAhead(IdealStates([0]) + IdealActions([1], 0.2))).design())
    assert found["time", "action 1"].random == pytest.approx(0.25)
    assert found["entropy"].random == pytest.approx(2)


@pytest.mark.parametrize("size", [21, 81, 301])
def test_a_walk_that_takes_ages_to_end(size):
    # Gambler's ruin, with a drift towards the middle that the actions only lessen.
    table, inner = np.zeros((size, 2, size)), np.arange(1, size - 1)
    for action, lean in enumerate((-0.05, 0.05)):
        up = 0.5 + 0.25 * np.sign(size // 2 - inner) + lean
        table[inner, action, inner + 1], table[inner, action, inner - 1] = up, 1 - up
    table[0, :, 0] = table[-1, :, -1] = 1
    design = Designer(TabularEnvironment(table), LookAhead(IdealStates([size - 1]))).design()
    found = assess(design, np.ones(size, dtype=int), start=size // 2)["chance"]
    odds = np.concatenate(
        [[1], np.cumprod(table[inner, 1, inner - 1] / table[inner, 1, inner + 1])]
    )
    assert found.strategy == pytest.approx(odds[: size // 2].sum() / odds.sum())
