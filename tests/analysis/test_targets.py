"""Several targets at once, against the linear program."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from fpdframe import Designer, InputError, Log, TabularEnvironment, TargetError
from fpdframe.analysis import assess, best_possible, find_weight, meet_targets
from fpdframe.io import read_log, read_problem
from fpdframe.mdp import Discounted, FiniteHorizon
from fpdframe_plugins import (
    ActionCost,
    Dirichlet,
    During,
    Forbidden,
    IdealActions,
    IdealStates,
    KLControl,
    LookAhead,
    Reward,
    SwitchingCost,
)
from oracles import long_run_optimum, play, sparse_table, with_memory

STATE, ACTION = (each.reshape(-1) for each in np.indices((8, 3)))
EVEN = np.full(8, 1 / 8)


@pytest.mark.parametrize("successors", [1, 3])
@pytest.mark.parametrize("seed", range(12))
def test_all_are_met_and_the_rest_is_near_the_optimum(seed, successors):
    table, random = sparse_table(seed, successors=successors), np.random.default_rng(seed)
    costs, shares = random.random(3), random.uniform([0.05, 0.1, 0.3], [0.3, 0.5, 0.7])
    wishes = IdealStates([0]) + IdealStates([1]) + IdealActions([2]) + ActionCost(costs)
    floors = [(STATE == 1, shares[0]), (ACTION == 2, shares[1]), (-costs[ACTION], -shares[2])]
    floors = [(1.0 * each, least) for each, least in floors]
    best = long_run_optimum(table, EVEN, 1.0 * (STATE == 0), floors)
    designer, targets = Designer(TabularEnvironment(table), wishes), dict(enumerate(shares, 1))
    if best is None:
        with pytest.raises(TargetError) as caught:
            meet_targets(designer, targets)
        conflict = [floors[place - 1] for place in caught.value.conflict]
        assert long_run_optimum(table, EVEN, 0.0 * STATE, conflict) is None
        for place, most in caught.value.conflict.items():
            others = [floors[each - 1] for each in caught.value.conflict if each != place]
            assert abs(
                long_run_optimum(table, EVEN, floors[place - 1][0], others)
            ) == pytest.approx(most, abs=1e-5)
        return
    found = assess(meet_targets(designer, targets).design)
    assert found["time", "state 0"].strategy >= 0.98 * best - 1e-9
    assert found["time", "state 1"].strategy >= shares[0] - 1e-6
    assert found["time", "action 2"].strategy >= shares[1] - 1e-6
    assert found["cost"].strategy <= shares[2] + 1e-6


def test_two_places_that_no_single_policy_joins():
    table = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]]])
    wishes = IdealStates([0]) + IdealStates([1]) + IdealActions([0])
    met = meet_targets(Designer(TabularEnvironment(table), wishes), {0: 0.3, 1: 0.6}, start=0)
    assert met.design.unfolded is met.design
    assert assess(met.design, start=0)["time", "action 0"].strategy > 0.99


@pytest.mark.parametrize("is_absorbing", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_the_chance_of_ever_entering(seed, is_absorbing):
    table = sparse_table(seed)
    table[0, 0] = table[6] = np.eye(8)[6]
    table[7] = np.eye(8)[7] if is_absorbing else table[7]
    table[5] = np.eye(8)[5] if is_absorbing else table[5]
    product = with_memory(table, 2, lambda m, a, s: max(m, int(s == 7)))
    start, entered = np.eye(16)[0], np.arange(48) >= 24
    best = long_run_optimum(product, start, 1.0 * np.tile(STATE == 5, 2), [(-1.0 * entered, -0.05)])
    designer = Designer(TabularEnvironment(table), LookAhead(IdealStates([5]) + Forbidden([7])))
    design = meet_targets(designer, {1: 0.05}, start=0).design
    found = assess(design, start=0)
    assert found["risk"].strategy <= 0.05 + 1e-6
    assert found["time"].strategy >= 0.98 * best
    states, _ = play(design.strategy(0), table, 0, 40, 400)
    assert (states == 7).any(axis=1).mean() < 0.09


def test_a_deadline_and_a_budget_of_switches():
    table = sparse_table(1)
    wishes = LookAhead(During(IdealStates([5]), [6]) + SwitchingCost() + IdealActions([0]))
    met = meet_targets(Designer(TabularEnvironment(table), wishes), {0: 0.3, 1: 0.2}, start=0)
    found = assess(met.design, start=0)
    assert (found["time"].strategy, met.achieved[0]) == pytest.approx((0.3, 0.3))
    states, actions = play(met.design.strategy(0), table, 0, 6, 2000)
    assert (states[:, -1] == 5).mean() == pytest.approx(0.3, abs=0.03)
    assert (np.diff(actions) != 0).sum() / actions.size < 0.22


def test_targets_from_a_log_hold_in_the_true_world():
    table = sparse_table(2)
    model = TabularEnvironment(table)
    log = Designer(model, ActionCost([0, 0, 0])).run(model, 20_000, seed=0).to_log()
    wishes = LookAhead(IdealStates([0]) + IdealActions([1]) + IdealActions([2]))
    met = meet_targets(Designer(log, wishes), {1: 0.3, 2: 0.4})
    true = assess(Designer(model, wishes).design(), met.design.rule())
    best = long_run_optimum(
        table, EVEN, 1.0 * (STATE == 0), [(1.0 * (ACTION == 1), 0.3), (1.0 * (ACTION == 2), 0.4)]
    )
    assert min(met.achieved[1] - 0.3, met.achieved[2] - 0.4) > -1e-6
    assert true["time", "action 1"].strategy > 0.28
    assert true["time", "state 0"].strategy > 0.95 * best
    judged = assess(met.design)
    assert judged["time", "action 1"].best == pytest.approx(1)
    low, high = judged["time"].interval
    assert low - 0.01 < true["time"].strategy < high + 0.01


def test_in_a_problem_file(tmp_path):
    text = """
    [environment]
    type = "grid-world"
    size = 4
    variant = "plain"
    [[wishes]]
    type = "in-order"
    wishes = [
        { type = "ideal-states", states = [[4, 1]] },
        { type = "ideal-states", states = [[4, 4]] },
    ]
    within = 12
    [[wishes]]
    type = "forbidden"
    states = [[3, 2]]
    target = 0.1
    [[wishes]]
    type = "during"
    wishes = [{ type = "ideal-actions", actions = ["up"] }]
    steps = [1, 2]
    target = 0.5
    [design]
    start = [1, 1]
    """
    (path := tmp_path / "problem.toml").write_text(text)
    problem = read_problem(path)
    found = assess(problem.design, start=problem.start)
    assert (found["risk"].strategy, found["time"].strategy) == pytest.approx((0.1, 0.5), abs=1e-6)
    with pytest.raises(TargetError, match=r"0.99 for state \(4, 1\), then"):
        problem.varied({"wishes.1.target": 0.99}).design  # noqa: B018


def test_a_whole_number_as_a_target():
    table = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]]])
    designer = Designer(TabularEnvironment(table), IdealStates([0]) + Reward([[0, 0], [4, 0]]))
    assert meet_targets(designer, {1: 2}).achieved == pytest.approx({0: 0.5, 1: 2}, abs=0.005)


@pytest.mark.parametrize("deadline", [1, 3])
@pytest.mark.parametrize("wrap", [LookAhead, lambda wishes: wishes])
def test_a_limit_holds_after_the_deadline(wrap, deadline):
    table = np.array(
        [
            [[0, 1, 0], [0.99, 0, 0.01], [1, 0, 0]],
            [[0, 1, 0], [0, 0.9, 0.1], [1, 0, 0]],
            [[0, 0, 1]] * 3,
        ]
    )
    wishes = wrap(During(IdealStates([1]), [deadline]) + Forbidden([2]) + IdealActions([1]))
    met = meet_targets(Designer(TabularEnvironment(table), wishes), {1: 0}, start=0)
    states, _ = play(met.design.strategy(0), table, 0, 100, 20)
    assert (states[:, deadline] == 1).all()
    assert (states != 2).all()


def test_the_risk_that_remains_at_the_deadline_counts():
    table = np.array([[[1, 0, 0], [0, 1, 0]], [[0.5, 0, 0.5]] * 2, [[0, 0, 1]] * 2])
    wishes = LookAhead(During(IdealStates([1]), [2]) + Forbidden([2]))
    met = meet_targets(Designer(TabularEnvironment(table), wishes), {1: 0.1}, start=0)
    assert met.achieved == pytest.approx({0: 0.2, 1: 0.1})
    risk = assess(met.design, start=0)["risk"]
    assert risk.title == "Chance of ever entering forbidden state 2"
    assert "risk of entering forbidden state 2" in met.design.wishes.describe()
    states, _ = play(met.design.strategy(0), table, 0, 10, 1500)
    assert (states[:, -1] == 2).mean() == pytest.approx(risk.strategy, abs=0.025)


def test_the_wishes_go_on_after_the_deadline():
    table, wishes = sparse_table(1), During(IdealStates([5]), [3]) + IdealActions([2])
    met = meet_targets(Designer(TabularEnvironment(table), wishes), {1: 0.5}, start=0)
    assert (play(met.design.strategy(0), table, 0, 8, 10)[1][:, 3:] == 2).all()


@pytest.mark.parametrize("seed", range(3))
def test_weights_under_a_deadline_add_up_as_rewards(seed):
    table, costs = sparse_table(seed), np.array([0, 0.05, 0.1])

    def most(weight):
        values = 1.0 * (np.arange(8) == 5)
        for _ in range(10):
            values = (table @ values - weight * costs).max(axis=1)
        return values[0]

    wishes = During(IdealStates([5]), [10]) + ActionCost(costs) + IdealActions([0])
    designer = Designer(TabularEnvironment(table), wishes)
    figures = meet_targets(designer, {2: 0}, start=0).achieved
    assert figures[0] - 10 * figures[1] == pytest.approx(most(1), abs=1e-6)
    wishes = During(IdealStates([5]), [10]) + ActionCost(costs)
    met = meet_targets(Designer(designer.model, wishes), {1: 0.005}, start=0)
    assert met.weights[0] == pytest.approx(1)
    lagrangian = met.achieved[0] - 10 * met.weights[1] * met.achieved[1]
    assert lagrangian == pytest.approx(most(met.weights[1]), abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_best_mean_within_episodes_is_that_of_a_ratio(seed):
    random = np.random.default_rng(seed)
    table, rewards = random.dirichlet([0.5] * 4, (4, 3)), random.random((4, 3))
    table[3] = np.eye(4)[3]
    restarting = table[:3, :, :3] + table[:3, :, 3:] * np.eye(3)[0]
    best = long_run_optimum(restarting, np.eye(3)[0], rewards[:3].ravel())
    designer = Designer(TabularEnvironment(table), Reward(rewards) + IdealActions([0]))
    assert best_possible(designer, start=0)[0] == pytest.approx(best, abs=1e-6)
    floor = [(1.0 * (ACTION[:9] == 0), 0.6)]
    best = long_run_optimum(restarting, np.eye(3)[0], rewards[:3].ravel(), floor)
    with pytest.raises(TargetError) as caught:
        meet_targets(designer, {0: best + 1e-3, 1: 0.6}, start=0)
    assert caught.value.conflict[0] == pytest.approx(best, abs=1e-5)


def test_where_episodes_end_the_other_wishes_are_totals():
    """Walking costs 1 and arrives once in 100 steps. A taxi costs 5, and arrives at once."""
    model = TabularEnvironment([[[0.99, 0.01], [0, 1]], [[0, 1]] * 2])
    home, fare = IdealStates([1]), ActionCost([[1, 5], [0, 0]])

    def taxis(wishes, target):
        met = meet_targets(Designer(model, LookAhead(wishes)), {1: target}, start=0)
        return met.design.rule()[0, 1]

    assert taxis(fare + home, 0.9) == pytest.approx(1)
    assert taxis(home + fare, 6) == pytest.approx(1)
    assert taxis(home + fare, 2) == pytest.approx(0.25)
    assert taxis(fare + IdealActions([0]), 0.6) == pytest.approx(0.4)


#: Cash pays 1 at once, by action 0 or 2. Investing pays nothing, and may lead to 2 a step.
SAVINGS = TabularEnvironment([[[1, 0], [0.9, 0.1], [1, 0]], [[0.001, 0.999]] * 3])
INCOME = Reward([[1, 0, 1], [2, 2, 2]])


@pytest.mark.parametrize(
    ("planned", "cause"),
    [
        (partial(LookAhead, criterion=Discounted(0.5)), "a discounted"),
        (partial(LookAhead, criterion=FiniteHorizon(50, discount=0.5)), "a discounted"),
        (partial(LookAhead, criterion=FiniteHorizon(50, [100, 0])), "a terminal value"),
        (partial(KLControl, temperature=100, reference=[0.9, 0.05, 0.05]), "KLControl"),
    ],
)
def test_an_objective_that_is_no_plain_sum_is_kept_or_refused(planned, cause):
    designer = Designer(SAVINGS, planned(INCOME + IdealActions([2])))
    rule = meet_targets(designer, {1: 0}, start=0).design.rule()
    assert rule[0, 1] < 0.2
    np.testing.assert_allclose(rule, Designer(SAVINGS, planned(INCOME)).design().rule(), atol=1e-6)
    with pytest.raises(InputError, match=f"not against {cause}"):
        meet_targets(designer, {1: 0.9}, start=0)


def test_look_ahead_sees_past_a_deadline():
    wishes = LookAhead(INCOME + During(IdealActions([2]), [2]))
    met = meet_targets(Designer(SAVINGS, wishes), {1: 0.5}, start=0)
    assert met.design.rule()[0, 1] == pytest.approx(1)


def test_a_target_that_a_discount_keeps_every_weight_from():
    def family(weight):
        wishes = IdealActions([0]) + Reward([[1, 0, 1], [2, 2, 2]], weight=weight)
        return Designer(SAVINGS, LookAhead(wishes, 0.999999, Discounted(0.1)))

    rule = find_weight(family, 1.9, start=0).design.rule()
    rich = 0.1 * rule[0, 1] / (0.1 * rule[0, 1] + 0.001)
    assert 2 * rich + (1 - rich) * (1 - rule[0, 1]) == pytest.approx(1.9, abs=0.003)


@pytest.fixture
def machine(tmp_path):
    """Running wears it, and can end an episode. So the most runs in all are had by resting."""
    random, rows = np.random.default_rng(0), []
    for run in range(150):
        state = "new"
        while state != "ended":
            action = random.choice(["run", "rest"])
            rows.append((run, state, action))
            hazard = 0.0 if action == "rest" else 0.05 if state == "new" else 0.4
            state = "ended" if random.random() < hazard else {"run": "worn", "rest": "new"}[action]
        rows.append((run, state, None))
    pd.DataFrame(rows, columns=["run", "s", "a"]).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "machine.toml").write_text(
        'log = {file = "log.csv", episode = "run"}\nstates = {s = {}}\nactions = {a = {}}\n'
        'wishes = [{type = "ideal-states", states = ["new"]},\n'
        '{type = "ideal-actions", actions = ["run"], target = 0.8}]\n'
    )
    return read_problem(tmp_path / "machine.toml")


@pytest.mark.parametrize("settings", [{}, {"design.discount": 0.99}])
def test_a_share_of_the_steps_of_episodes_from_a_log(machine, settings):
    rule = machine.varied(settings).design.to_frame()["run"]
    new, worn = rule["new"], rule["worn"]
    moves = np.array([[1 - new, 0.95 * new], [1 - worn, 0.6 * worn]])
    visits = np.linalg.solve(np.eye(2) - moves.T, [1, 0])
    assert visits @ [new, worn] / visits.sum() == pytest.approx(0.8, abs=0.02)
    with pytest.raises(TargetError, match=r"on the learnt model is 1\. "):
        machine.varied(settings | {"wishes.2.target": 1.1}).design  # noqa: B018


def test_caution_refuses_no_target_that_the_log_shows_a_way_to():
    """Action 1 led to state 1 in 10 of 12 tries from each state, and action 0 in 700 of 1,000."""
    counts = {(0, 0): 300, (0, 1): 700, (1, 0): 2, (1, 1): 10}
    steps = [(s, *step) for s in (0, 1) for step, n in counts.items() for _ in range(n)]
    log = Log([0, 1], [0, 1], *np.random.default_rng(0).permutation(steps).T)
    learner = Dirichlet(log.states, log.actions, prior=1e-6)
    learner.observe_log(log)
    assert Designer(learner, LookAhead(IdealStates([1]))).design().rule()[0, 0] == 1
    designer = Designer(learner, LookAhead(IdealActions([0]) + IdealStates([1])))
    assert best_possible(designer)[1] == pytest.approx(10 / 12, abs=0.01)
    rule = meet_targets(designer, {1: 0.8}).design.rule()
    true = TabularEnvironment([[[0.3, 0.7], [2 / 12, 10 / 12]]] * 2)
    found = assess(Designer(true, IdealStates([1])).design(), rule)
    assert found["time"].strategy == pytest.approx(0.8, abs=0.01)


def test_what_cannot_take_a_target_is_refused():
    model, wish = TabularEnvironment(sparse_table(1)), IdealStates([0])
    both = wish + During(IdealStates([1]) + ActionCost([0, 1, 2]), [2])
    with pytest.raises(InputError, match="one: state 1 at step 2; cost at step 2"):
        meet_targets(Designer(model, both), {1: 0.3})
    with pytest.raises(InputError, match="has several figures"):
        find_weight(lambda weight: Designer(model, both), 0.3)
    with pytest.raises(InputError, match="only if it holds at every step"):
        meet_targets(Designer(model, wish + During(Forbidden([1]), [3])), {1: 0.2})


@pytest.fixture(scope="module")
def episodes():
    """Action 0 ends an episode at once, 40 times. Action 1 goes by state 1, 60 times."""
    runs = [[(0, 0), (2, 0)]] * 40 + [[(0, 1), (1, 0), (2, 0)]] * 60
    rows = [(run, *step) for run, steps in enumerate(runs) for step in steps]
    frame = pd.DataFrame(rows, columns=["run", "s", "a"]).astype(str)
    return read_log(frame, episode="run", states=["s"], actions=["a"], final=["2"])


def test_a_risk_that_a_log_never_showed_has_an_upper_bound(episodes):
    wishes = ActionCost([0, 1]) + Forbidden(episodes.states.labels(np.arange(3) == 1))
    risk = assess(meet_targets(Designer(episodes, wishes), {1: 0.5}).design)["risk"]
    assert risk.interval == pytest.approx((0, 1 - 0.05 ** (1 / 40)), abs=0.005)


def test_states_that_are_never_left_need_no_memory():
    table = [[[0.5, 0.5, 0], [0, 0.8, 0.2]], [[0, 1, 0]] * 2, [[0, 0, 1]] * 2]
    wishes = LookAhead(ActionCost([[1, 0], [0, 0], [0, 0]]) + Forbidden([2]))
    design = meet_targets(Designer(TabularEnvironment(table), wishes), {1: 0.1}, start=0).design
    assert design.strategy().memory is None
    assert design.rule()[0, 1] == pytest.approx(1 / 3)
    assert assess(design, start=0)["risk"].strategy == pytest.approx(0.1)


def test_the_verdict_is_on_the_wishes_without_a_target(episodes):
    wishes = During(IdealStates(episodes.states.labels(episodes.is_final)), [1]) + ActionCost(
        [0, 1]
    )
    found = assess(meet_targets(Designer(episodes, wishes), {1: 0.5}).design)
    assert found.gain == pytest.approx(0.6, abs=0.02)
    assert "weighted sum" not in found.summary
    found = assess(Designer(episodes, LookAhead(wishes)).design())
    assert found.gain == pytest.approx(1.2, abs=0.04)


def test_totals_that_stop_at_a_deadline_say_so(episodes):
    wishes = During(IdealActions([1]), [1], weight=5) + ActionCost([1, 1])
    found = assess(Designer(episodes, LookAhead(wishes)).design())
    assert found["cost"].strategy == pytest.approx(1)  # a whole episode costs 2
    assert found["cost"].title == "Total cost over the first step"
    assert "the weighted sum of the wishes over the first step changes by +2" in found.summary
