"""Logs of measurements. The plants' study is benchmarks/bench_plants.py; this is a quick part."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.ensemble import GradientBoostingRegressor

import plants
from fpdframe import Attribute, Designer, InputError, LimitError, Readings, Space, cut_for
from fpdframe.analysis import assess
from fpdframe.analysis.replay.simulation import Variant, replay
from fpdframe.dynamics import Dynamics, grid
from fpdframe.io import read_log
from fpdframe_plugins import ActionCost, Dirichlet, IdealActions, IdealStates, LookAhead, Regression
from plants import PLANTS

ROOM, TANK = PLANTS["a room with weather"], PLANTS["a draining tank"]
LEVEL, VALVE = Attribute.binned("x", np.arange(-3, 3.1, 0.25)), Attribute("action", [0, 1])


def frame_of(plant, steps=600, seed=0):
    return plant.frame(steps, np.random.default_rng(seed))


def within(low, high, name="x"):
    return IdealStates(where={name: {"min": low, "max": high}})


def fit(step, rows=3000, **options):
    """The dynamics of one step from readings spread over −2 to 2."""
    random = np.random.default_rng(0)
    now, action = random.uniform(-2, 2, (rows, 1)), random.integers(2, size=(rows, 1)).astype(float)
    readings = Readings.of(now, action, step(now, action, random.standard_normal((rows, 1))))
    return Dynamics([LEVEL], [VALVE], readings, **options)


@pytest.mark.parametrize(
    "name", ["a draining tank", "an S-shaped response", "logistic growth", "jumps"]
)
def test_advice_closes_the_gap_and_keeps_its_promise(name):
    plant, found = PLANTS[name], plants.trial(name, 600, seed=0, with_peers=False)
    control = plant.value(plants.predictive_control(plant, frame_of(plant)))
    assert found.truth >= control - 0.01 > plant.value(plant.habit) + 0.3
    assert (found.verdict, found.promise) == ("better", pytest.approx(found.truth, abs=0.05))


def test_the_grid_agrees_with_the_normal_distribution():
    learner = Regression(Space.product([LEVEL]), [0, 1])
    readings = fit(lambda x, a, e: 0.8 * x + 0.5 * a + 0.3 * e).readings
    for row in zip(readings.now, readings.action, readings.after, strict=True):
        learner.update_readings(*row)
    starts, edges = np.linspace(0, 0.25, 50)[:, None], np.array([-np.inf, *LEVEL.edges, np.inf])
    expected = np.diff(norm.cdf(edges, 0.8 * starts + 0.5, 0.3)).mean(axis=0)
    row = learner.model().rows(LEVEL.locate(np.array([0.1])))[0, 1]
    assert np.abs(row - expected).sum() < 0.08


@pytest.mark.parametrize(
    ("mean", "forms"),
    [
        (lambda x, a: 0.5 * x + a, {"linear"}),
        (lambda x, a: 0.3 * x**2 + a * x, {"curved"}),
        (lambda x, a: np.tanh(3 * x) * (1 + a), {"splines", "trees"}),
        (lambda x, a: 0.5 * x + 2.0 * (x > 0.7), {"trees"}),
    ],
)
def test_the_simplest_form_that_predicts_is_chosen(mean, forms):
    dynamics = fit(lambda x, a, e: mean(x, a) + 0.1 * e)
    inputs = np.array([[-1.5, 0], [0.2, 1], [1.5, 1]])
    assert dynamics.settings["x"].form in forms
    assert inputs[:, 0] + dynamics.moved[0].outlook(inputs)[:, 0] == pytest.approx(
        mean(*inputs.T), abs=0.08
    )


def test_noise_that_grows_with_the_level_and_is_skewed():
    equation = fit(lambda x, a, e: x + np.exp(x) * (np.exp(0.5 * e) - 1.133)).moved[0]
    low, high = equation.outlook(np.array([[-1.0, 0], [1, 0]]))[:, 1]
    assert high / low == pytest.approx(np.e**2, rel=0.3)
    assert np.median(equation.noise) < -0.1 * equation.noise.std()


def test_a_bound_is_kept_and_does_not_bend_the_fit():
    equation = fit(lambda x, a, e: np.maximum(x - 1 + a + 0.5 * e, -1.5)).moved[0]
    assert equation.bounds == (-1.5, np.inf)
    assert equation.outlook(np.array([[-1.0, 0]]))[0, 0] == pytest.approx(-1, abs=0.12)


def test_forgetting_follows_a_change():
    def step(x, a, e):
        return x + np.where(np.arange(len(x))[:, None] < 2500, a, -a) + 0.1 * e

    for forgetting, effect in ((1, 2 / 3), (0.98, -1)):
        means = (
            fit(step, forgetting=forgetting, is_causal=False)
            .moved[0]
            .outlook(np.array([[0.0, 0], [0, 1]]))
        )
        assert means[1, 0] - means[0, 0] == pytest.approx(effect, abs=0.1)


def test_the_logged_actions_give_the_log_back():
    log = read_log(
        frame_of(ROOM), states={"x": {"lags": 1}}, context="out", actions={"action": {"lags": 2}}
    )
    dynamics = Dynamics(log.states.attributes, log.actions.attributes, log.readings, form="linear")
    rows = np.arange(50)[:, None] + [0, 200]
    path = replay(
        dynamics, [Variant.of(dynamics)], rows, lambda step, _: log.readings.action[rows[step]]
    )
    np.testing.assert_allclose(path[1:, 0], log.readings.after[rows], atol=0.02)


def test_halving_the_cells_changes_under_a_point(monkeypatch):
    coarse = plants.design_for(ROOM, frame_of(ROOM))
    monkeypatch.setattr(grid, "CELLS", 4 * grid.CELLS)
    monkeypatch.setattr(grid, "_MOST_WISHED", 2 * grid._MOST_WISHED)
    monkeypatch.setattr(grid, "_MOST", 2 * grid._MOST)
    fine = plants.design_for(ROOM, frame_of(ROOM))
    assert len(fine.states) > 3 * len(coarse.states)
    assert ROOM.value(plants.policy_of(fine)) == pytest.approx(
        ROOM.value(plants.policy_of(coarse)), abs=0.01
    )


def test_actions_that_do_nothing_get_no_verdict_of_better():
    verdicts = []
    for seed in range(8):
        frame = frame_of(TANK, 400, seed).assign(
            action=np.random.default_rng(seed).integers(3, size=400)
        )
        verdicts.append(assess(plants.design_for(TANK, frame)).verdict)
    assert verdicts.count("better") <= 1


def test_edges_shape_the_strategy_and_their_cost_is_told():
    edges = [0.8, 1.6]
    design = plants.design_for(TANK, frame_of(TANK), states={"x": {"edges": edges}})
    found, truth = assess(design), TANK.value(plants.policy_of(design))
    assert (list(design.states.attribute("x").edges), found.model[:10]) == (edges, "regression")
    assert found["time"].strategy == pytest.approx(truth, abs=0.06)
    lost = TANK.value(plants.policy_of(plants.design_for(TANK, frame_of(TANK)))) - truth
    (told,) = (
        float(remark.split()[3]) for remark in found.remarks if remark.startswith("The bins cost")
    )
    assert told == pytest.approx(100 * lost, abs=4)


def test_a_bound_inside_a_bin_splits_it():
    log = read_log(
        frame_of(TANK),
        states={"x": {"edges": [1, 2], "labels": ["low", "mid", "high"]}},
        actions="action",
    )
    assert list(Designer(log, LookAhead(within(1.25, 2))).design().states) == [
        "low",
        "1 to 1.25",
        "1.25 to 2",
        "high",
    ]


def test_a_thermostat_that_switches_inside_a_bin_fakes_no_gain():
    plant = PLANTS["a thermostat in unlogged seasons"]
    for learner in (None, Dirichlet):
        log = read_log(
            frame_of(plant, 3000), states={"x": {"edges": [19, 20, 21, 22]}}, actions="action"
        )
        if learner is not None:
            (model := learner(log.states, log.actions)).observe_log(log)
        design = Designer(log if learner is None else model, LookAhead(within(20, 21))).design()
        low, high = assess(design)["time"].interval
        assert low <= plant.value(plants.policy_of(design)) <= high


def test_whole_numbers_are_a_measurement_but_names_are_counted():
    plant = PLANTS["logistic growth"]
    frame = frame_of(plant, 400).round().astype(int)
    design = plants.design_for(plant, frame)
    assert design.model.rests_on_readings()
    assert plant.value(plants.policy_of(design)) > 0.85
    names = np.random.default_rng(0).permutation(200)[frame.x]
    log = read_log(frame.assign(x=names), states="x", actions="action")
    assert (
        Designer(log, LookAhead(IdealStates([names[0]])))
        .design()
        .model.describe_learning()
        .startswith("counts")
    )


def test_a_measured_action_is_advised_as_a_number_and_context_ignores_it():
    random, rows, level, inflow = np.random.default_rng(0), [], 50.0, 3.0
    for _ in range(800):
        outflow = max(inflow + 0.1 * (level - 50) + random.normal(), 0)
        rows.append((level, inflow, outflow))
        level, inflow = (
            level + inflow - outflow,
            3 * (inflow / 3) ** 0.8 * np.exp(0.2 * random.normal()),
        )
    log = read_log(
        pd.DataFrame(rows, columns=["x", "inflow", "outflow"]),
        states="x",
        context="inflow",
        actions="outflow",
    )
    design = Designer(
        log,
        LookAhead(within(49.3, 50.7) + IdealActions(where={"outflow": {"min": 2.5}}, weight=0.1)),
    ).design()
    assert design.strategy().act({"x": 50.5, "inflow": 3}) == pytest.approx(3.5, abs=1)
    assert 2.5 in design.actions
    rain = design.model.expect(design.states.mask(where={"inflow": {"min": 3}}))
    assert np.ptp(rain, axis=1).max() < 1e-12
    assert assess(design).learnt[0] == "Each unit of outflow lowers x by 1 a step."


def test_the_hour_gives_a_schedule():
    frame = frame_of(ROOM, 1000).assign(time=pd.date_range("2026-01-01", periods=1000, freq="h"))
    log = read_log(
        frame, time="time", states="x", context={"hour": {"from_time": "hour"}}, actions="action"
    )
    by_day = IdealStates(where={"x": {"min": 20, "max": 21}, "hour": {"min": 7, "max": 22}})
    strategy = Designer(log, LookAhead(by_day + ActionCost([0, 0.05, 0.15]))).design().strategy(0)
    assert [
        strategy.act({"x": 19.0, "time": f"2026-03-01 {hour}:00"}) for hour in ("23", "06", "12")
    ] in ([0, 2, 2], [1, 2, 2])


@pytest.mark.parametrize(
    ("times", "keys", "hours"),
    [
        (["2026-01-01T23:00+01:00", "2026-01-02T00:00+01:00"], {}, (0, 23)),
        (["2026-01-01T23:00-0330", "2026-01-02T00:00-0330"], {}, (0, 23)),
        (["2026-07-01T10:00Z", "2026-07-01T11:00Z"], {"timezone": "Europe/Prague"}, (12, 13)),
        (pd.date_range("2026-07-01 05:00", periods=2, freq="h", tz="Asia/Tokyo"), {}, (5, 6)),
    ],
)
def test_the_hour_is_that_of_the_clock_on_the_wall(times, keys, hours):
    frame = pd.DataFrame({"t": times, "s": "a", "a": 0})
    log = read_log(
        frame, time="t", states="s", context={"h": {"from_time": "hour"}}, actions="a", **keys
    )
    assert log.states.attribute("h").labels == hours


def test_what_would_predict_better_is_named_and_lags_use_it():
    plant = PLANTS["a lagging element"]
    remarks = " ".join(assess(plants.design_for(plant, frame_of(plant), context=())).remarks)
    assert "add lags = 1 to" in remarks
    remarks = " ".join(assess(plants.design_for(ROOM, frame_of(ROOM), context=())).remarks)
    assert "add out = {} to [context]" in remarks


def test_a_wish_beyond_the_log_is_not_promised():
    log = read_log(frame_of(TANK), states="x", actions="action")
    found = assess(Designer(log, LookAhead(within(6, 7))).design())
    assert (found.verdict, found["time"].strategy) == ("unclear", 0)


def test_labels_beside_measurements_and_episodes_that_end():
    random, rows = np.random.default_rng(0), []
    for run in range(60):
        heat = 5.0
        for _ in range(30):
            rows.append((run, heat, "running", action := random.choice(["push", "rest"])))
            heat += (1 if action == "push" else -0.8) + 0.3 * random.normal()
            if heat > 9 and random.random() < 0.5:
                rows.append((run, heat, "broken", None))
                break
    log = read_log(
        pd.DataFrame(rows, columns=["run", "x", "status", "action"]),
        states=["x", "status"],
        actions="action",
        episode="run",
    )
    design = Designer(log, LookAhead(IdealActions(["push"]))).design()
    strategy, found = design.strategy(0), assess(design)["chance"]
    assert [strategy.act({"x": x, "status": "running"}) for x in (2, 8.8)] == ["push", "rest"]
    assert strategy.act({"x": 9.5, "status": "broken"}) is None
    assert found.strategy < found.logged / 2


def test_any_regressor_and_a_learner_of_ones_own():
    log, wishes = (
        read_log(frame_of(TANK), states="x", actions="action"),
        LookAhead(within(*TANK.band)),
    )
    learner = Regression(
        log.states, log.actions, regressor=GradientBoostingRegressor(n_estimators=40)
    )
    learner.observe_log(log)
    design = Designer(learner, wishes).design()
    assert design.model.describe_learning() == "regression by GradientBoostingRegressor"
    assert TANK.value(plants.policy_of(design)) > 0.85

    for given in (log, cut_for(log, wishes)):
        (learner := Dirichlet(given.states, given.actions)).observe_log(given)
        if given is log:
            with pytest.raises(InputError, match="cut_for"):
                Designer(learner, wishes).design()
    assert TANK.value(plants.policy_of(Designer(learner, wishes).design())) > 0.7


def test_an_agent_learns_from_readings_and_resumes_exactly(tmp_path):
    cells = Space.product([Attribute.binned("x", np.arange(0.2, 3, 0.1).round(1))])
    designer = Designer(
        Regression(cells, [0, 1, 2], forgetting=0.999), LookAhead(within(*TANK.band), 0.99)
    )

    def run(agent, level, seed, steps):
        levels = []
        for noise in np.random.default_rng(seed).standard_normal((steps, 1)):
            action = agent.act({"x": level})
            after = float(TANK.step({"x": level}, action, noise)["x"])
            agent.observe({"x": level}, action, {"x": after})
            levels.append(level := after)
        return np.array(levels)

    last = run(agent := designer.agent(seed=0), 1.0, 0, 150)[-1]
    agent.save(tmp_path / "agent.npz")
    (resumed := designer.agent()).load(tmp_path / "agent.npz")
    levels = run(agent, last, 1, 300)
    assert levels.tolist() == run(resumed, last, 1, 300).tolist()
    assert ((levels >= 0.8) & (levels <= 1.6)).mean() > 0.8


def test_too_many_measurements_are_refused_with_the_one_to_drop():
    frame = plants.house(6, 300, np.random.default_rng(0)).assign(
        dice=np.random.default_rng(1).random(300)
    )
    log = read_log(frame, states=[name for name in frame if name != "heater"], actions="heater")
    with pytest.raises(LimitError, match=r"7 measurements.*Drop (dice|room[1-4]),"):
        Designer(log, LookAhead(within(20, 21, "room0"))).design()


def test_the_reservoir(shared_data):
    log = read_log(
        shared_data / "folsom.csv", time=0, states="storage", context="inflow", actions="outflow"
    )
    wishes = within(400, 900, "storage") + IdealActions(
        where={"outflow": {"min": 4, "max": 60}}, weight=0.2
    )
    design, days = (
        Designer(log, LookAhead(wishes)).design(),
        pd.read_csv(shared_data / "folsom.csv").dropna(),
    )
    strategy, storage, course = design.strategy(0), days.storage.iloc[0], []
    for seen, inflow, evaporation in zip(days.inflow, days.inflow[1:], days.evap[1:], strict=False):
        outflow = min(strategy.act({"storage": storage, "inflow": seen}), storage + inflow)
        storage += inflow - outflow - evaporation
        course.append((400 <= storage <= 900, 4 <= outflow + max(storage - 975, 0) <= 60))
        storage = min(storage, 975)
    promised = [metric.strategy for metric in assess(design) if metric.kind == "time"]
    assert (np.mean(course, axis=0) >= [0.9, 0.65]).all()
    assert promised == pytest.approx(np.mean(course, axis=0), abs=0.05)


def test_a_cold_building_is_heated_in_any_weather(shared_data):
    log = read_log(shared_data / "heating.csv", time=0, states="Ti", context="Ta", actions="Ph")
    strategy = Designer(log, LookAhead(within(20, 21, "Ti"))).design().strategy(0)
    assert (
        min(strategy.act({"Ti": Ti, "Ta": Ta}) for Ti in (10, 16, 17, 18) for Ta in range(-10, 21))
        > 60
    )
