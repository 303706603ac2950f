"""Other recursions, ideals in logarithms, limits under noise, and exploring without ruin."""

import numpy as np
import pytest
from scipy.special import logsumexp

from fpdframe import (
    Backup,
    Designer,
    Indicator,
    InputError,
    PluginError,
    StatedIdeal,
    StatedRule,
    TabularEnvironment,
)
from fpdframe.analysis import assess, sweep
from fpdframe.report import write_report
from fpdframe.testing import check_wish
from fpdframe_plugins import Dirichlet, FixedIdeal, Forbidden, IdealStates, LookAhead
from oracles import long_run_optimum, sparse_table

TABLE, IDEAL = sparse_table(0), np.arange(1, 9) / 36
MODEL = TabularEnvironment(TABLE)
EXPECTATIONS = {
    "discounted": lambda expect, value: 0.9 * expect(value),
    "risk-sensitive": lambda expect, value: np.log(expect(np.exp(2 * value))) / 2,
    "robust": lambda expect, value: 0.9 * expect(value) + 0.1 * value.max(),
}


class Other(Backup):
    def __init__(self, expectation, terminal=None):
        self.wishes, self.expectation, self.terminal = FixedIdeal(IDEAL), expectation, terminal

    def to_go(self, environment, divergence, next_value):
        return divergence + self.expectation(environment.expect, next_value)

    def terminal_value(self, environment):
        return self.terminal

    def indicators(self, environment):
        return [Indicator("the top", IDEAL > 0.2), Indicator("height", IDEAL, is_cost=True)]


@pytest.mark.parametrize("terminal", [None, np.arange(8.0)])
@pytest.mark.parametrize("name", EXPECTATIONS)
def test_another_backup(name, terminal, tmp_path):
    wish, value = Other(EXPECTATIONS[name], terminal), np.zeros(8) if terminal is None else terminal
    divergence = (TABLE * np.log(np.where(TABLE > 0, TABLE, 1) / IDEAL)).sum(axis=2)
    for _ in range(5):
        logs = -np.log(3) - divergence - EXPECTATIONS[name](TABLE.__matmul__, value)
        value = -logsumexp(logs, axis=1)
    design = Designer(MODEL, wish, horizon=5).design()
    np.testing.assert_allclose(design.value(), value)
    np.testing.assert_allclose(design.rule(), np.exp(logs + value[:, None]))
    assert design.steps == (0 if terminal is None else 5)
    assert [each.kind for each in assess(design)][:1] == ["time"]
    assert assess(design)["cost"].best < assess(design)["cost"].strategy
    check_wish(wish, MODEL)
    learning = Designer(Dirichlet(8, 3), wish, horizon=5)
    assert len(sweep(lambda seed: learning.run(MODEL, 9, seed=seed), {"seed": [0]}, workers=1)) == 1
    if name == "robust":
        write_report(design, tmp_path / "report.html")


@pytest.mark.parametrize(
    ("factor", "message"),
    [(-1, "Check the signs"), (1.5, "magnifies"), (np.nan, "to_go returned nan")],
)
def test_the_checker_finds_a_broken_backup(factor, message):
    with pytest.raises((AssertionError, PluginError), match=message):
        check_wish(Other(lambda expect, value: factor * expect(value)), MODEL)


@pytest.mark.parametrize("steps", [(), (4,)])
def test_a_rule_outright(steps):
    weights = np.random.default_rng(0).random((*steps, 8, 3))

    class Mine(StatedRule):
        wishes = IdealStates([3]) + Forbidden(actions=[0])

        def rule(self, environment):
            return weights

    design, kept = Designer(MODEL, Mine(), nu=3).design(), weights * [0, 1, 1]
    np.testing.assert_allclose(
        design.rule(2), (kept / kept.sum(-1, keepdims=True))[2 if steps else ...]
    )
    check_wish(Mine(), MODEL)
    assert assess(design)["time"].strategy > 0
    assert 0 not in Designer(MODEL, Mine()).run(MODEL, 50, seed=0).actions
    with pytest.raises(InputError, match="given outright"):
        Designer(MODEL, Mine() + IdealStates([1])).design()


def test_a_narrow_ideal_needs_its_logarithm():
    logs = -((np.arange(8) - 3.0) ** 2) / 1e-3

    class Narrow(StatedIdeal):
        def log_ideal_transitions(self, environment, states, t):
            return np.broadcast_to(logs, (len(states), 3, 8))

    with pytest.raises(InputError, match=r"Every state is hopeless.*logarithm"):
        Designer(MODEL, FixedIdeal(np.exp(logs)), horizon=1).design()
    for wish in (Narrow(), FixedIdeal(logs, logarithmic=True)):
        design = Designer(MODEL, wish, horizon=1).design()
        assert design.rule().argmax(axis=1).tolist() == (TABLE @ logs).argmax(axis=1).tolist()
        check_wish(wish, MODEL)


def test_a_wish_that_nothing_leads_to_is_an_error():
    with pytest.raises(InputError, match="Every state is hopeless"):
        Designer(TabularEnvironment([[[1, 0]], [[1, 0]]]), IdealStates([1])).design()


def test_a_rare_forbidden_state_does_not_take_over():
    table = np.zeros((21, 2, 21))
    for state, (action, up) in ((s, each) for s in range(21) for each in enumerate((0.2, 0.8))):
        table[state, action, min(state + 1, 20)] += up
        table[state, action, max(state - 1, 0)] += 1 - up
    model, goal = TabularEnvironment(table), LookAhead(IdealStates([9, 10, 11]))
    free = assess(Designer(model, goal).design())["time"].strategy
    found = assess(Designer(model, goal + Forbidden([20])).design())
    assert found["time"].strategy > free - 0.01
    assert 0 < found["danger"].strategy < found["danger"].best + 1e-4
    assert found["danger"].format(found["danger"].strategy).startswith("0.000")
    strict = Designer(model, goal + Forbidden([20], tolerance=0)).design()
    assert assess(strict)["time"].strategy < 1e-4


@pytest.mark.parametrize("seed", range(10))
def test_no_strategy_within_the_limits_passes_the_tolerance(seed):
    table = sparse_table(seed)
    table[6:] = np.eye(8)[6:, None]
    table[:6] = 0.99 * table[:6] + 0.01 * np.eye(8)[7]
    design = Designer(TabularEnvironment(table), Forbidden([7], tolerance=0.05)).design()
    harm = 1.0 * (np.arange(24) >= 21)
    for start in range(6):
        worst = long_run_optimum(table, np.eye(8)[start], harm, allowed=design.environment.allowed)
        assert worst <= design.risk[start] + 0.05 + 1e-7


def test_a_quick_way_home_that_may_kill_is_not_taken():
    table = np.zeros((3, 2, 3))
    table[0], table[2] = np.eye(3)[:2], np.eye(3)[2]
    table[1] = [[0.1, 0.9, 0], [0.999, 0, 0.001]]
    design = Designer(TabularEnvironment(table), LookAhead(IdealStates([0]))).design()
    assert assess(design, start=0)["time"].strategy > 0.94


@pytest.mark.parametrize("seed", range(60))
def test_the_promise_holds_in_the_long_run_where_ruin_is_possible(seed):
    random = np.random.default_rng(seed)
    table = sparse_table(seed, 6, 2, random.integers(1, 3))
    table[5] = np.eye(6)[5]
    hazards = (random.random((6, 2, 1)) < 0.3) * 10 ** random.uniform(-6, -1, (6, 2, 1))
    table = table * (1 - hazards) + hazards * np.eye(6)[5]
    found = assess(Designer(TabularEnvironment(table), LookAhead(IdealStates([0]))).design())[
        "time"
    ]
    assert found.strategy >= found.best - 0.06 * (found.best - found.random) - 1e-6
