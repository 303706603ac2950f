"""Small simulated logs, each with one thing that can mislead."""

import numpy as np
import pandas as pd
import pytest

from fpdframe import Designer, InputError, Log
from fpdframe.analysis import assess
from fpdframe.io import read_log
from fpdframe.report.strategy import notes, strategy_table
from fpdframe_plugins import ActionCost, Forbidden, IdealActions, IdealStates, LookAhead, Reward


def table(*rows, columns="episode state action"):
    return pd.DataFrame(rows, columns=columns.split())


def read(frame, **keys):
    return read_log(frame, states="state", actions="action", **keys)


def advice(log, wishes):
    return Designer(log, LookAhead(wishes)).design()


def choices(design):
    return design.to_frame().idxmax(axis=1).to_dict()


def pump(steps=2000):
    """`on` gives `high` 7 times in 10, and `off` once."""
    random = np.random.default_rng(0)
    action = random.choice(["off", "on"], steps)
    is_high = np.roll(random.random(steps) < np.where(action == "on", 0.7, 0.1), 1)
    return pd.DataFrame({"state": np.where(is_high, "high", "low"), "action": action})


def leads(count=1500):
    """A gift adds 0.2 to the chance of winning."""
    random, rows = np.random.default_rng(0), []
    for lead in range(count):
        gift = random.random() < 0.5
        is_won = random.random() < 0.4 + 0.2 * gift
        rows += [(lead, "new", "gift" if gift else "none", -3.0 * gift)]
        rows += [(lead, "won" if is_won else "lost", None, 10.0 * is_won)]
    return table(*rows, columns="episode state action profit")


def share_won(frame, action):
    return (frame.state.shift(-1)[frame.action == action] == "won").mean()


def test_a_reading_before_a_missing_one_is_no_haven():
    frame = pump()
    for row in (100, 700, 1500):
        frame.loc[row - 1 : row + 1, "state"] = ["low", "peak", None]
        frame.loc[row - 1, "action"] = "off"
    design = advice(read(frame), IdealStates(["high", "peak"]))
    assert (choices(design)["low"], design.final_states) == ("on", [])
    low, high = assess(design)["time"].interval
    assert low < 0.7 < high < 0.75


def test_the_end_of_the_day_is_not_final_and_its_steps_do_not_count():
    frame = pump().assign(hour=lambda f: f.index % 5, time=lambda f: f.index + f.index // 5 * 19)
    frame.loc[frame.hour == 0, "state"] = "low"
    log = read_log(frame, states=["hour", "state"], actions="action", time="time")
    design = advice(log, IdealStates(where={"state": ["high"]}) + ActionCost({"on": 0.2}))
    found = assess(design)["time"]
    assert not design.final_states
    assert found.logged == pytest.approx((frame.state[frame.hour > 0] == "high").mean())
    assert found.strategy == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize(
    ("rows", "keys", "final"),
    [
        ([(1, "a", "x"), (1, "dead", None), (2, "a", "x"), (2, "a", "x")], {}, ["dead"]),
        ([(1, "a", "x"), (1, "dead", "x"), (1, "dead", "x")], {}, ["dead"]),
        ([(1, "a", "x"), (1, "b", "x"), (2, "b", "x"), (2, None, "x")], {}, []),
        ([(1, "a", "x"), (1, "b", "x"), (2, "b", None), (2, "a", "x")], {}, []),
        ([(1, "a", "x"), (1, "dead", None)], {"final": []}, []),
        ([(1, "a", "x"), (1, "dead", None)], {"episode": None}, []),
        (
            [(1, "a", "x"), (1, "b", "x"), (1, "a", "x"), (1, "c", "x")],
            {"final": ["b"]},
            ["b", "c"],
        ),
        ([(1, "a", "x"), (1, "b", "x")], {"episode": None, "final": {"state": ["b"]}}, ["b"]),
    ],
)
def test_which_states_are_final(rows, keys, final):
    log = read(table(*rows), **{"episode": "episode"} | keys)
    assert log.states.labels(log.is_final) == final


def test_named_final_states_split_a_log_into_its_episodes():
    frame = leads(100).fillna("none")
    log = read(frame, final=["won", "lost"])
    assert (len(log), len(log.firsts), log.left_out["its state is final"]) == (100, 100, 99)
    with pytest.raises(InputError, match="final: Unknown state 'wn'"):
        read(frame, final=["wn"])


def test_rare_states_that_a_cut_happens_to_fall_on_are_not_final():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"episode": np.arange(600) // 10, "state": random.integers(900, size=600)})
    assert not read(frame.assign(action=0), episode="episode").is_final.any()


@pytest.mark.parametrize(("price", "choice"), [(0.1, "gift"), (0.3, "none")])
def test_a_win_counts_once_against_the_costs(price, choice):
    frame = leads()
    design = advice(
        read(frame, episode="episode"), IdealStates(["won"]) + ActionCost({"gift": price})
    )
    found = assess(design)
    assert choices(design)["new"] == choice
    assert found["chance"].logged == pytest.approx((frame.state == "won").sum() / 1500)
    assert found["chance"].strategy == pytest.approx(share_won(frame, choice), abs=0.005)
    assert found["cost"].strategy == pytest.approx(price * (choice == "gift"), abs=1e-3)
    assert [each.title for each in found][:3] == [
        "Chance of ending in state won",
        "Total cost of an episode",
        "Length of an episode",
    ]
    assert strategy_table(design).set_index("state").loc["won", ["gift", "none"]].isna().all()


def test_an_action_that_destroys_machines_in_one_state_is_shunned_in_all():
    random, rows = np.random.default_rng(0), []
    for machine in range(20):
        state = "low"
        for _ in range(50):
            rows.append((machine, state, action := random.choice(["boost", "normal"])))
            state = "high" if random.random() < (0.9 if action == "boost" else 0.7) else "low"
    rows += [(19, "high", "boost"), (19, "destroyed", None)]
    design = advice(read(table(*rows), episode="episode"), IdealStates(["high"]))
    assert choices(design)["high"] == choices(design)["low"] == "normal"


def test_a_column_gives_negative_rewards_and_counts_the_final_row():
    frame = leads()
    log = read(frame, episode="episode")
    found = assess(design := advice(log, Reward(column="profit")))
    assert choices(design)["new"] == "none"
    assert found["score"].logged == pytest.approx(frame.profit.sum() / 1500)
    assert found["score"].strategy == pytest.approx(10 * share_won(frame, "none"), abs=0.05)
    with pytest.raises(InputError, match="unless the design looks ahead"):
        Designer(log, Reward([-1, 2])).design()
    assert choices(advice(log, Reward([-1, -2])))["new"] == "gift"


def test_a_columns_noise_is_in_the_interval_and_fakes_no_gain():
    verdicts, widths = [], []
    for seed in range(15):
        frame = pump(1000).assign(kWh=np.random.default_rng(seed).exponential(5, 1000))
        found = assess(advice(read(frame), ActionCost(column="kWh")))
        verdicts.append(found.verdict)
        widths.append(np.ptp(found["cost"].interval))
    assert verdicts.count("better") <= 2
    assert 1 < np.mean(widths) / (2 * 1.645 * 5 / 1000**0.5) < 2.5


@pytest.mark.parametrize(
    ("kwh", "column", "message"),
    [(1.0, "kwhh", "kWh"), ([1.0, None] * 50, "kWh", "empty in 49%"), ("much", "kWh", "'much'")],
)
def test_a_bad_column_is_named(kwh, column, message):
    with pytest.raises(InputError, match=message):
        advice(read(pump(100).assign(kWh=kwh)), ActionCost(column=column))


def test_a_column_is_not_read_from_a_file_that_has_changed(tmp_path):
    pump(100).assign(kWh=1).to_csv(path := tmp_path / "log.csv")
    log = read(path)
    pump(99).assign(kWh=2).to_csv(path)
    with pytest.raises(InputError, match="has changed"):
        log.column("kWh")


def test_an_agent_can_use_a_logged_cost():
    frame = pump().assign(kWh=lambda f: 9.0 * (f.action == "on"))
    wishes = IdealStates(["high"]) + ActionCost(column="kWh")
    assert Designer(read(frame), wishes).agent().rule("low")[0] > 0.99


def test_a_short_log_promises_nothing():
    found = assess(advice(read(pump(30)), IdealStates(["high"])))
    assert (found.verdict, found["time"].strategy, found["time"].interval) == (
        "unclear",
        None,
        None,
    )
    assert "too short" in found.summary
    assert found["time"].logged == pytest.approx((pump(30).state[1:] == "high").mean())


def test_each_verdict_has_its_sentence():
    design = advice(read(pump()), IdealStates(["high"]))
    assert assess(design).summary.startswith("Better than as logged: the time with state high")
    worse = assess(design, rule=[0, 0])
    assert (worse.verdict, worse.gain) == ("worse", pytest.approx(-0.3, abs=0.04))
    shuffled = pump().assign(action=lambda f: f.action.to_numpy()[::-1])
    unclear = assess(advice(read(shuffled), IdealStates(["high"])))
    assert unclear.verdict == "unclear"
    assert unclear.remarks[0].startswith("More data would help most on: action")


def test_a_habit_is_marked_and_a_state_without_data_keeps_the_logs_shares():
    log = Log(["a", "b", "c"], ["off", "on"], [0, 0, 1, 1], [0, 1, 0, 0], [0, 1, 1, 0])
    design = advice(log, IdealStates(["b"]) + IdealActions(["on"]))
    assert "only off was tried" in notes(design)[1]
    assert notes(design)[2] == "no data"
    assert design.rule()[2] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("harms", "tries", "choice"),
    [(2, 1, "usual"), (0, 1, "usual"), (0, 100, "new"), (20, 300, "new")],
)
def test_the_action_with_the_lowest_bound_on_its_risk_is_taken(harms, tries, choice):
    steps = [(0, 0, 0)] * (1000 - harms) + [(0, 0, 1), (1, 0, 0)] * harms + [(0, 1, 0)] * tries
    log = Log(["fine", "harm"], ["usual", "new"], *np.transpose(steps))
    design = advice(log, IdealActions(["new"]) + Forbidden(["harm"]))
    assert choices(design)["fine"] == choice
    if not harms:
        trials = 1000 if choice == "usual" else tries
        assert design.risk_bound[0] == pytest.approx(1 - 0.05 ** (1 / trials))
        assert assess(design)["danger"].interval[1] > 1 / trials


@pytest.mark.parametrize(
    ("case", "verdict", "truth", "logged"),
    [
        ("placebo", "unclear", 0.249, 0.249),
        ("dropout", "better", 0.7, 0.396),
        ("leads", "better", 0.4, 0.459),
    ],
)
def test_the_shared_cases(cli, shared_data, case, verdict, truth, logged):
    problem = shared_data.parent / "cases" / f"{case}.toml"
    result = cli("design", problem, "--json").json
    low, high = result["assessment"][0]["interval"]
    assert (result["verdict"], low < truth < high) == (verdict, True)
    assert result["assessment"][0]["logged"] == pytest.approx(logged, abs=0.002)
    assert cli("design", problem).out.startswith(result["summary"])
