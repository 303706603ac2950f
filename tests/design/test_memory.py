"""Wishes about time and order, against recursions, linear programs and simulated runs."""

import itertools
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fpdframe import (
    Automaton,
    Designer,
    InputError,
    Remembering,
    StatedIdeal,
    Strategy,
    TabularEnvironment,
)
from fpdframe.analysis import assess, trade_off
from fpdframe.mdp import FiniteHorizon
from fpdframe.report import write_report
from fpdframe.testing import check_wish
from fpdframe_plugins import (
    ActionCost,
    AtLeast,
    Dirichlet,
    During,
    FixedIdeal,
    Forbidden,
    GridWorld,
    IdealActions,
    IdealStates,
    InOrder,
    LookAhead,
    MinimumHold,
    SwitchingCost,
)
from oracles import best_at_step, best_in_order, long_run_optimum, play, sparse_table, with_memory

SURE = 0.999999


def only(state, size=8):
    return np.arange(size) == state


def world(seed, is_sparse=False):
    table = sparse_table(seed)
    return table, TabularEnvironment(sparse.csr_array(table.reshape(-1, 8)) if is_sparse else table)


@pytest.mark.parametrize("seed", range(6))
def test_a_deadline(seed):
    table, model = world(seed, seed % 2)
    best, wish = best_at_step(table, only(5), 7), During(IdealStates([5]), steps=[7])
    figure = assess(Designer(model, LookAhead(wish, attain=SURE)).design(), start=0)["chance"]
    assert (figure.best, figure.strategy) == pytest.approx((best[0], best[0]), abs=1e-5)
    design = Designer(model, LookAhead(wish)).design()
    figure = assess(design)["time"]
    assert 0.94 < (figure.strategy - figure.random) / (best.mean() - figure.random) < 0.999
    assert (design.states, design.rule(3).shape) == (model.states, (8, 3))


@pytest.mark.parametrize("seed", range(6))
def test_first_one_then_another(seed):
    table, model = world(seed, seed % 2)
    wish = InOrder(IdealStates([1]), IdealStates([6]), within=5)
    design = Designer(model, LookAhead(wish, attain=SURE)).design()
    for start in (0, 1):
        figure, best = (
            assess(design, start=start)["chance"],
            best_in_order(table, only(1), only(6), 5),
        )
        assert (figure.best, figure.strategy) == pytest.approx([best[start]] * 2, abs=1e-5)


def test_in_order_with_no_deadline():
    grid = GridWorld(size=4, variant="plain", slip=0)
    wish = InOrder(IdealStates([(4, 1)]), IdealStates([(1, 4)]))
    found = assess(Designer(grid, LookAhead(wish, attain=SURE)).design(), start=(1, 1))
    assert (found["chance"].strategy, found["steps"].strategy) == pytest.approx((1, 9), abs=1e-2)


@pytest.mark.parametrize("seed", range(4))
def test_a_schedule_and_a_cost_of_switching(seed):
    table, model = world(seed)
    product = with_memory(table, 4 * 3, lambda m, a, _: (m // 3 + 1) % 4 * 3 + a)
    phase, last, state, action = np.indices((4, 3, 8, 3))
    rewards = (state == 2) * np.isin(phase, (0, 3)) - 0.05 * (action != last)
    best = long_run_optimum(product, np.full(96, 1 / 96), rewards.reshape(-1))
    wishes = During(IdealStates([2]), steps=[3, 4], period=4) + SwitchingCost(0.05)
    found = assess(Designer(model, LookAhead(wishes, attain=SURE)).design())
    assert found["time"].strategy / 2 - 0.05 * found["cost"].strategy == pytest.approx(
        best, abs=2e-4
    )


@pytest.mark.parametrize("seed", range(3))
def test_an_action_is_held(seed):
    table, model = world(seed)
    design = Designer(model, LookAhead(IdealStates([2]) + MinimumHold(3), attain=SURE)).design()
    product = with_memory(
        table, 9, lambda m, a, _: 3 * a + (min(m % 3 + 1, 2) if m // 3 == a else 0)
    )
    last, held, state, action = np.indices((3, 3, 8, 3))
    allowed, rewards = (action == last) | (held == 2), 1.0 * (state == 2).reshape(-1)
    best = long_run_optimum(product, np.full(72, 1 / 72), rewards, allowed=allowed)
    assert assess(design)["time"].strategy == pytest.approx(best, abs=2e-4)
    for actions in (
        play(design.strategy(0), table, 0, 500, 1)[1][0],
        Designer(model, design.wishes).run(model, 500, seed=0).actions,
    ):
        lengths = [len(list(run)) for _, run in itertools.groupby(actions)][:-1]
        assert min(lengths) == 3


def test_a_hold_gives_way_to_a_limit():
    table, model = world(0)
    model = model.restricted(~np.outer(only(4), only(1, 3)))
    design = Designer(model, IdealActions([1]) + MinimumHold(5, actions=[1])).design()
    states, actions = play(design.strategy(0), table, 0, 300, 1)
    assert ((actions == 1) == (states[:, :-1] != 4)).all()


def test_a_hold_gives_way_to_forbidden_states():
    table = np.eye(4)[[[1, 2], [3, 0], [0, 3], [3, 3]]]
    wishes = LookAhead(IdealStates([0]) + Forbidden([3]) + MinimumHold(2))
    design = Designer(TabularEnvironment(table), wishes).design()
    assert (play(design.strategy(0), table, 0, 30, 10)[0] != 3).all()
    assert not design.risk[:3].any()


def test_a_hold_that_can_be_kept_safely_is_kept():
    table = np.eye(3)[[[1, 0], [2, 0], [2, 1]]]
    wishes = LookAhead(IdealStates([1]) + Forbidden([2]) + MinimumHold(2))
    design = Designer(TabularEnvironment(table), wishes).design()
    assert not play(design.strategy(0), table, 0, 30, 10)[0].any()


def test_a_refusal_names_the_ideal_as_it_was_stated():
    with pytest.raises(InputError, match=r"^FixedIdeal fixes"):
        Designer(world(0)[1], FixedIdeal(np.full(8, 1 / 8)) + SwitchingCost()).design()


WISHES = {
    "deadline": LookAhead(During(IdealStates([5]), [6]) + ActionCost([0, 0.01, 0.02])),
    "one step at a time": During(IdealStates([5]), [6]),
    "order": LookAhead(InOrder(IdealStates([1]), IdealStates([6]), within=6) + SwitchingCost(0.01)),
    "finite horizon": LookAhead(IdealStates([5], 0), criterion=FiniteHorizon(6, only(5))),
}


@pytest.mark.parametrize("name", WISHES)
def test_strategies_and_agents_do_in_the_plain_world_what_was_assessed(name, tmp_path):
    table, model = world(1)
    designer = Designer(model, WISHES[name])
    design = designer.design()
    design.strategy().save(path := tmp_path / "strategy.json")
    assert json.loads(path.read_text())["version"] == 2
    figure = assess(design, start=0)["last" if "horizon" in name else "chance"]
    agent, runs = designer.agent(0), []
    for _ in range(1500):
        agent.reset()
        runs.append(agent.run(model, 6, 0).states)
    for states in (play(Strategy.load(path, 0), table, 0, 6, 1500)[0], np.array(runs)):
        begun = np.maximum.accumulate(states == 1, axis=1)[:, :-1]
        met = (begun & (states[:, 1:] == 6)).any(axis=1) if name == "order" else states[:, -1] == 5
        assert met.mean() == pytest.approx(figure.strategy, abs=0.04)
    assert figure.strategy > figure.random + 0.1
    check_wish(WISHES[name], model)
    write_report(design, tmp_path / "report.html")
    assert "The state alone does not settle" in (tmp_path / "report.html").read_text()


def test_an_ideal_that_varies_is_followed_step_by_step():
    class Late(StatedIdeal):
        steps = 6

        def ideal_transitions(self, environment, states, t):
            rows = environment.rows(states)
            return np.broadcast_to(1e-6 + (1 - 8e-6) * only(5), rows.shape) if t == 5 else rows

        def target(self, environment):
            return only(5)

    table, model = world(1)
    design = Designer(model, Late(), horizon=6).design()
    shares = only(0) * 1.0
    for t in range(6):
        shares = np.einsum("s,sa,san->n", shares, design.rule(t), table)
    assert assess(design, start=0)["last"].strategy == pytest.approx(shares[5])
    assert assess(design, design.rule(0), start=0)["last"].strategy < shares[5] - 0.1
    assert Designer(model, AtLeast(0.5, [5])).design().steps == 0


@pytest.mark.parametrize("period", [None, 4])
def test_limits_at_some_steps(period):
    grid = GridWorld(size=3, variant="plain", slip=0)
    limits = During(Forbidden([(3, 3)]), [4], period) + During(
        Forbidden(actions=["up"]), [1, 2], period
    )
    run = Designer(grid, LookAhead(IdealStates([(3, 3)]) + limits, SURE)).run(grid, 40, (3, 3), 0)
    barred = np.arange(4, 41, 4) if period else [4]
    assert (run.states[barred] != 8).all()
    assert (run.states == 8).mean() > 0.65


def test_a_memory_of_ones_own(tmp_path):
    class Budget(Remembering):
        def automaton(self, environment):
            used, action = np.ogrid[:3, :3]
            return Automaton("uses", range(3), np.minimum(used + (action == 1), 2)[..., None])

        def in_force(self, environment, value, t):
            return Forbidden(actions=[1]) if value == 2 else None

    _, model = world(2)
    designer = Designer(Dirichlet(8, 3), LookAhead(IdealActions([1]) + Budget()))
    check_wish(designer.wishes, model)
    agent, other = designer.agent(0), designer.agent()
    first = agent.run(model, 1)
    agent.save(tmp_path / "agent.npz")
    other.load(tmp_path / "agent.npz")
    runs = [each.run(model, 200, int(first.states[-1])) for each in (agent, other)]
    assert runs[0].actions.tolist() == runs[1].actions.tolist()
    assert first.action_counts[1] + runs[0].action_counts[1] == 2


def test_a_frame_of_readings_and_resuming():
    _, model = world(3)
    design = Designer(model, LookAhead(IdealStates([2]) + SwitchingCost(0.2), SURE)).design()
    states, one, other = [0, 3, 5, 1, 7, 2, 2, 4], design.strategy(0), design.strategy(0)
    frame = pd.DataFrame({"state": states})
    assert one.act(frame).tolist() == [other.act(state) for state in states]
    one.reset()
    assert one.advise(frame).probability.min() > 0.5
    one.resume(memory="2")
    assert one.act(4) == design.rule(memory="2")[4].argmax()


def test_an_ideal_with_a_memory_and_a_curve_of_weights():
    _, model = world(4)
    check_wish(AtLeast(0.6, [2]) + SwitchingCost(0.5), model)
    curve = trade_off(
        lambda w: Designer(model, LookAhead(IdealStates([2]) + SwitchingCost(w))), [1e-3, 10]
    )
    assert curve.to_frame()["switches"].diff().iloc[1] < -0.2


def test_a_long_horizon_keeps_no_copies_of_the_model(monkeypatch):
    monkeypatch.setattr("fpdframe.design.recursion._KEPT_CELLS", 0)
    grid = GridWorld(size=30, variant="plain")
    held = grid.checked_matrix.data.nbytes + grid.checked_matrix.indices.nbytes
    tracemalloc.start()
    Designer(grid, LookAhead(During(IdealStates([(15, 15)]), [300]))).design().rule()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * held


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: During(IdealStates([1]), [0]), "no action can change the start"),
        (lambda: During(IdealStates([1]), [5], period=4), "to the period"),
        (lambda: InOrder(IdealStates([1]), ActionCost([1, 2, 3])), "needs wishes for states"),
        (lambda: During(SwitchingCost(), [3]), "takes only plain wishes"),
        (
            lambda: LookAhead(During(IdealStates([1]), [5]), criterion=FiniteHorizon(3)),
            "past the horizon",
        ),
        (lambda: Automaton("m", [0, 1], [[[2]], [[0]]]), "positions from 0 to 1"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        Designer(world(0)[1], make()).design()
