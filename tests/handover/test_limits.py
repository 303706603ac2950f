"""Limits and endings hold in the strategy that is handed over, wherever the readings lie."""

import numpy as np
import pandas as pd
import pytest

from fpdframe import Designer, InputError, Log, Strategy
from fpdframe.analysis import assess, simplify
from fpdframe.io import read_log
from fpdframe_plugins import (
    ActionCost,
    Dirichlet,
    During,
    Forbidden,
    IdealActions,
    IdealStates,
    LookAhead,
    Regression,
)

WARM = IdealStates(where={"T": {"min": 21, "max": 25}})


@pytest.fixture(scope="module")
def frame():
    random, reading, rows = np.random.default_rng(0), 19.0, []
    for action in random.integers(3, size=1_000):
        rows.append((round(reading, 1), ["off", "low", "high"][action]))
        reading += 0.1 * (14 - reading) + 0.55 * action + 0.2 * random.normal()
    return pd.DataFrame(rows, columns=["T", "heater"])


def designed(log, wishes):
    return Designer(log, LookAhead(wishes)).design()


@pytest.mark.parametrize("column", [{}, {"edges": [18, 20, 21, 24, 25]}])
def test_a_limit_beyond_the_logged_range_holds(frame, column, tmp_path):
    assert frame["T"].max() < 24
    log = read_log(frame, states={"T": column}, actions=["heater"])
    design = designed(log, WARM + Forbidden(actions=["high", "low"], where={"T": {"min": 24}}))
    design.strategy().save(tmp_path / "strategy.json")
    for strategy in Strategy.load(tmp_path / "strategy.json"), simplify(design).design.strategy():
        assert strategy.act(20.0) != "off"
        assert set(strategy.act(pd.DataFrame({"T": [24.0, 24.5, 40.0]}))) == {"off"}
        advice = strategy.advise(26.0)
        assert (advice.action, advice.note[:27]) == ("off", "T is above the logged range")


def test_a_reading_far_from_the_log_is_refused(frame, tmp_path):
    design = designed(read_log(frame, states=["T"], actions=["heater"]), WARM)
    design.strategy().save(tmp_path / "strategy.json")
    strategy = Strategy.load(tmp_path / "strategy.json")
    assert strategy.act(0.0) == "high"
    for readings in -999.0, {"T": -127}, pd.DataFrame({"T": [20.0, 3276.7]}):
        with pytest.raises(InputError, match="far outside the logged range of"):
            strategy.act(readings)


def test_a_review_leaves_unreadable_rows_blank_and_still_counts_their_steps(frame):
    log = read_log(frame, states=["T"], actions=["heater"])
    table = pd.DataFrame({"T": [np.nan, 18.0, 18.0, -999.0, 18.0, 18.0]}, index=list("aabbcc"))
    plain = designed(log, WARM).strategy().review(table)
    assert plain.action.fillna("").tolist() == ["", "high", "high", "", "high", "high"]
    assert plain.note.iloc[[0, 3]].tolist() == ["T is missing", "T is far outside the logged range"]
    for timing in {"steps": [3, 6]}, {"steps": [3], "period": 3}:
        wishes = IdealActions(["low"]) + During(IdealActions(["off"], 2), **timing)
        timed = designed(log, wishes).strategy().review(table)
        assert timed.action.fillna("").tolist() == ["", "low", "off", "", "low", "off"]


@pytest.mark.parametrize("lowest", [19, 21])
def test_a_bound_includes_its_end(frame, lowest):
    log = read_log(frame, states=["T"], actions=["heater"])
    wish = IdealStates(where={"T": {"min": lowest, "max": 22}})
    design = designed(log, wish + Forbidden(actions=["high"], where={"T": {"max": 19}}))
    assert [design.strategy().act(x) for x in (18.99, 19.0, 19.01)] == ["low", "low", "high"]
    assert "T is 19 or below: low" in repr(simplify(design))
    share = frame["T"][1:].between(lowest, 22).mean()
    assert assess(design).metrics[0].logged == pytest.approx(share, abs=0.002)


def test_an_unseen_combination_takes_no_forbidden_action(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: random.choice(list("abcde"), 400) for name in "uvwxyz"})
    table["door"], table["do"] = (random.choice(x, 400) for x in (["open", "shut"], ["go", "stop"]))
    log = read_log(table, states=[*"uvwxyz", "door"], actions=["do"])
    wishes = IdealStates(where={"u": ["a"]}) + Forbidden(actions=["go"], where={"door": ["open"]})
    unseen = pd.DataFrame([dict.fromkeys("uvwxyz", "a") | {"door": "open"}] * 50)
    assert set(designed(log, wishes).strategy().act(unseen)) == {"stop"}

    wishes += Forbidden(actions=["stop"], where={"door": ["shut"]})
    designed(log, wishes).strategy().save(tmp_path / "strategy.json")
    for readings in unseen, unseen.iloc[0].to_dict():
        with pytest.raises(InputError, match="never had this combination"):
            Strategy.load(tmp_path / "strategy.json").act(readings)


def test_a_month_that_was_not_logged_gets_the_nearest_and_says_so(frame):
    table = frame.assign(time=pd.date_range("2026-01-01", periods=len(frame), freq="4h"))
    log = read_log(
        table,
        time="time",
        states=["T"],
        context={"month": {"from_time": "month"}},
        actions=["heater"],
    )
    strategy = designed(log, WARM + Forbidden(actions=["high"], where={"month": [1]})).strategy()
    advice = strategy.advise(pd.DataFrame({"T": 18.0, "month": [1, 6, 7, 12]}))
    assert advice.action.tolist() == ["low", "high", "high", "low"]
    assert advice.note.str.contains("month was not logged").tolist() == [False, False, True, True]
    assert "not logged" in strategy.advise({"T": 18.0, "time": "2026-12-01"}).note


def wearing(**options):
    random, rows = np.random.default_rng(0), []
    for episode in range(40):
        wear = 0.0
        for action in random.integers(2, size=40):
            rows.append((episode, round(wear, 1), ["slow", "fast"][action]))
            wear += (1 + action) * random.uniform(0.5, 1.5)
    table = pd.DataFrame(rows, columns=["run", "wear", "speed"])
    log = read_log(table, actions=["speed"], episode="run", **options)
    return designed(log, IdealStates(where={"wear": {"max": 20}})).strategy()


def test_a_bin_whose_readings_go_on_changing_is_not_final():
    assert wearing(states={"wear": {"edges": [20, 40]}}).act(45.0) is not None


def test_final_takes_any_bound_on_a_measurement():
    strategy = wearing(states=["wear"], final={"wear": {"min": 41.3, "max": 43.3}})
    ends = [strategy.act(wear) is None for wear in (41.29, 41.3, 43.3, 43.31)]
    assert ends == [False, True, True, False]


def test_a_state_that_another_log_leaves_is_not_final():
    first = Log(3, 2, [0, 1, 0, 1], [0, 1, 1, 0], [1, 2, 1, 2], episode=[0, 0, 1, 1])
    second = Log(3, 2, [2, 0], [0, 0], [0, 1])
    assert Log.joined([first, first]).is_final.tolist() == [False, False, True]
    assert not Log.joined([first, second]).is_final.any()


def test_wishes_can_name_each_of_many_whole_numbers():
    random, stock, rows = np.random.default_rng(0), 20, []
    for order in random.integers(41, size=2_000):
        rows.append((stock, order))
        stock = np.clip(stock + (order - 20) // 3 + random.integers(-1, 2), 0, 25)
    log = read_log(
        pd.DataFrame(rows, columns=["stock", "order"]), states=["stock"], actions=["order"]
    )
    wish = IdealStates([10, 11])
    assert len(designed(log, wish).actions) < 41
    for more in Forbidden(actions=[16]), ActionCost(np.arange(41) / 1000):
        assert designed(log, wish + more).actions == log.actions


def test_designers_of_one_log_do_not_share_a_learner(frame):
    log = read_log(frame, states=["T"], actions=["heater"])
    learner = Designer(log, LookAhead(WARM)).learner
    learner.observe(learner.states[5], "off", learner.states[-3])
    assert len(designed(log, WARM).model.source_log()) == len(log)


def test_a_learner_keeps_what_it_knew_beside_its_log(frame):
    log = read_log(frame, states=["T"], actions=["heater"])
    learner = Regression(log.states, log.actions)
    for _ in range(20):
        learner.update_readings(np.array([19.0]), np.array([2.0]), np.array([18.5]))
    learner.observe_log(log)
    designer = Designer(learner, LookAhead(WARM))
    assert len(designer.learner.snapshot()["readings"]) == len(log) + 20
    assert assess(designer.design()).verdict == "better"

    counting = Dirichlet(log.states, log.actions)
    counting.observe_log(log)
    counting.update_all(log)
    assert len(counting.experience().log) == 2 * len(log)


def test_wishes_that_explore_differently_are_not_equal():
    assert LookAhead(WARM) == LookAhead(WARM) != LookAhead(WARM, attain=0.95)
