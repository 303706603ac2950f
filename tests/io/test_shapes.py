"""Logs in the shapes that they really have, against what was simulated."""

import gzip
import itertools
import tomllib
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fpdframe import Designer, InputError, LimitError, Strategy
from fpdframe.analysis import assess
from fpdframe.io import read_log, read_problem
from fpdframe_plugins import IdealStates, LookAhead, Reward

SA = {"states": "s", "actions": "a"}
NEXT = {**SA, "next_state": {"s": "s2"}}


def transitions(log):
    assert len(log) + sum(log.left_out.values()) == log.rows
    steps = zip(log.state, log.action, log.next_state, strict=True)
    return [(log.states[s], log.actions[a], log.states[n]) for s, a, n in steps]


def walk(rows=120, seed=0):
    """A row a minute, with labels that often repeat."""
    random = np.random.default_rng(seed)
    labels = {"s": ["cold", "mild", "warm"], "a": ["off", "on"]}
    values = {name: random.choice(each, rows // 3).repeat(3) for name, each in labels.items()}
    return pd.DataFrame(
        {"t": pd.date_range("2024-01-31 23:00", periods=rows, freq="min"), **values}
    )


def pairs(frame):
    return list(zip(frame.s, frame.a, frame.s[1:], strict=False))


def games(count=300, seed=0):
    """From 0, a coin moves up by 1 or 2, or `stop` ends the game; so does passing 3."""
    random, rows = np.random.default_rng(seed), []
    for game in range(count):
        state, done = 0, False
        while not done:
            action = random.choice(["go", "stop"], p=[0.7, 0.3])
            after = state + (action == "go") * random.integers(1, 3)
            done = action == "stop" or after > 3
            rows.append((game, state, action, min(after, 3), done, state * (action == "stop")))
            state = after
    return pd.DataFrame(rows, columns=["game", "s", "a", "s2", "done", "score"])


@pytest.mark.parametrize("order", ["as run", "shuffled", "sorted"])
def test_whole_transitions_in_any_order(order):
    frame = walk().assign(s2=lambda x: x.s.shift(-1), r=range(120))[:-1].drop(columns="t")
    frame = {
        "shuffled": frame.sample(frac=1, random_state=0),
        "sorted": frame.sort_values("s"),
    }.get(order, frame)
    named = frame.rename(columns={"s2": "Next S"})
    if order == "as run":
        assert transitions(read_log(named, **SA)) == pairs(frame)
    else:
        with pytest.raises(InputError, match=r'next_state = { "s" = "Next S" }'):
            read_log(named, **SA)
    log = read_log(frame, **NEXT, amounts={"r": {"cumulative": False}})
    paid = zip(transitions(log), log.column("r"), strict=True)
    assert sorted(paid) == sorted(zip(pairs(walk()), range(119), strict=True))
    assert (len(log.breaks) == 1) == (order == "as run")
    assert len(set(log.state[:20])) > 1
    assert len(read_log(frame.rename(columns={"s2": "next_s"}), **SA, next_state={})) == 118


def test_shuffled_measurements_are_put_back_in_their_run():
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"s": x[:-1], "a": 0, "s2": x[1:]}).sample(frac=1, random_state=1)
    assert read_log(frame, **NEXT).readings.now[:, 0].tolist() == x[:-1].tolist()
    with pytest.raises(InputError, match="lags need the rows in the order"):
        read_log(frame, **NEXT | {"states": {"s": {"lags": 1}}})


@pytest.mark.parametrize("shape", ["rows", "transitions", "shuffled transitions"])
def test_an_end_that_the_state_does_not_show(shape, tmp_path):
    """Going on from 2 scores 3 half the time, so it is best to stop there, and worth 2.25."""
    frame = games().drop(columns=["game", "s2"] if shape == "rows" else "game")
    frame = frame.sample(frac=1, random_state=0) if "shuffled" in shape else frame
    keys = SA if shape == "rows" else NEXT
    with pytest.raises(InputError, match='terminal = "done"'):
        read_log(frame, **keys)
    log = read_log(frame, **keys, terminal="done")
    assert (len(log), len(log.firsts)) == (len(frame), 300)
    assert np.mean(log.state[log.firsts] == 0) > 0.98
    assert log.column("score").sum() == frame.score.sum()
    design = Designer(log, LookAhead(Reward(column="score"))).design()
    design.strategy().save(path := tmp_path / "strategy.json")
    strategy = Strategy.load(path)
    assert [strategy.act({"s": s}) for s in range(4)] == ["go", "go", "stop", "stop"]
    assert strategy.act(1) == "go"
    assert assess(design).verdict == "better"


def test_flags_end_episodes_and_only_terminal_makes_a_state_final():
    rows = [
        ("a", 0, 0),
        ("b", 0, 0),
        ("won", 1, 0),
        ("a", 0, 0),
        ("c", 0, 1),
        ("a", 0, 0),
        ("won", 1, 1),
    ]
    frame = pd.DataFrame(rows, columns=["s", "done", "timeout"]).assign(
        a=0, step=[0, 1, 2, 0, 1, 0, 1]
    )
    with pytest.raises(InputError, match='truncated = "timeout"'):
        read_log(frame, **SA, terminal="done")
    for time in (None, "step"):
        log = read_log(frame, **SA, terminal="done", truncated="timeout", time=time)
        assert [(s, n) for s, _, n in transitions(log)] == [
            ("a", "b"),
            ("b", "won"),
            ("a", "c"),
            ("a", "won"),
        ]
        assert (log.final, len(log.firsts)) == (("won",), 3)
    assert len(read_log(frame, **SA, terminal=False, truncated=False)) == 6
    with pytest.raises(InputError, match="position 2: step is '2', and a flag is 1 or 0"):
        read_log(frame, **SA, terminal="step", truncated=False)


def test_an_end_with_no_last_reading_is_not_lost():
    frame = pd.DataFrame({"s": ["a", "b", None] * 2, "a": [0, 0, None] * 2, "done": [0, 0, 1] * 2})
    log = read_log(frame, **SA, terminal="done")
    assert log.is_final[log.next_state].tolist() == [False, True] * 2


@pytest.mark.parametrize("newest_first", [False, True])
def test_values_that_are_written_only_on_change(newest_first):
    full = walk()
    frame = full.assign(a=full.a.where(full.a != full.a.shift()))[:: -1 if newest_first else 1]
    with pytest.raises(InputError, match=r'the action is missing.*empty a.*fill = "previous"'):
        read_log(frame, **SA, time="t")
    log = read_log(frame, states="s", actions={"a": {"fill": "previous"}}, time="t")
    assert transitions(log) == pairs(full)
    kept = read_log(frame, states="s", actions={"a": {"missing": [""]}}, time="t")
    assert len(kept) == frame.a.count()


def test_no_value_is_carried_into_another_episode():
    frame = pd.DataFrame({"e": [*"AABBB"], "s": range(5), "a": ["x", None, None, "y", None]})
    log = read_log(frame, states="s", actions={"a": {"fill": "previous"}}, episode="e")
    assert transitions(log) == [(0, "x", 1), (3, "y", 4)]


def test_empty_as_zero_or_as_a_label():
    frame = pd.DataFrame({"s": range(4), "a": [None, 5, None, 5], "w": [None, "x", None, None]})
    log = read_log(frame, states="s", actions={"a": {"fill": 0}, "w": {"fill": "none"}})
    assert [a for _, a, _ in transitions(log)] == [(0, "none"), (5, "x"), (0, "none")]
    assert log.column("a").tolist() == [0, 5, 0]
    frame["kWh"] = frame.a
    with pytest.raises(InputError, match=r'amounts = { "kWh" = { fill = 0 } }'):
        read_log(frame.assign(w=0), states="s", actions="w").column("kWh")
    log = read_log(frame.assign(w=0), states="s", actions="w", amounts={"kWh": {"fill": 0}})
    assert log.column("kWh").tolist() == [0, 5, 0]


def events(seed, rows=150):
    random = np.random.default_rng(seed)
    seconds = np.sort(random.choice(6 * 3600, rows, replace=False))
    values = {"s": random.normal(20, 2, rows).round(2), "a": random.integers(3, size=rows) * 1.5}
    return pd.DataFrame({"t": pd.Timestamp("2024-05-01") + pd.to_timedelta(seconds, "s"), **values})


@pytest.mark.parametrize("combine", [None, "sum", "mean"])
@pytest.mark.parametrize("seed", range(3))
def test_resampling_against_a_row_for_every_second(seed, combine):
    runs = [events(seed), events(seed + 10)]
    frame = pd.concat(run.assign(e=e) for e, run in enumerate(runs)).sample(frac=1, random_state=0)
    keys = {"states": "s", "time": "t", "episode": "e"}
    with pytest.raises(InputError, match="set resample = "):
        read_log(frame, actions="a", **keys)
    action = {"edges": [1]} | ({"combine": combine} if combine else {})
    log = read_log(frame, actions={"a": action}, resample="10 min", **keys)
    states, actions = [], []
    for run in (run.set_index("t") for run in runs):
        seconds = run.asfreq("s").ffill()
        begun = seconds.index[seconds.index.floor("10min") == seconds.index][:-1]
        states += seconds.s[begun].tolist()
        ends = [*begun, begun[-1] + pd.Timedelta("10min")]
        read = [end - (end - run.index.asof(end)) % pd.Timedelta("10min") for end in ends]
        middles = [x + (y - x) / 2 - pd.Timedelta("1ms") for x, y in itertools.pairwise(read)]
        spans = [slice(x, y - pd.Timedelta("1ms")) for x, y in itertools.pairwise(read)]
        joined = {
            "sum": [run.a[x].sum() for x in spans],
            "mean": [seconds.a[x].mean() for x in spans],
        }
        actions += joined[combine] if combine else run.a.asof(middles).tolist()
    assert (log.readings.now[:, 0].tolist(), log.step) == (states, "10 min")
    np.testing.assert_allclose(log.readings.action[:, 0], actions, atol=1e-8)
    assert len(log.firsts) == 2


def test_changes_on_an_even_clock_are_events_too():
    full = walk(900)
    full.loc[::7, "s"] = "mild"
    changes = full[(full[["s", "a"]] != full[["s", "a"]].shift()).any(axis=1)]
    with pytest.raises(InputError, match="resample"):
        read_log(changes, **SA, time="t")
    log = read_log(changes, **SA, time="t", resample="1 min")
    assert transitions(log) == pairs(full.loc[: changes.index[-1]])


def test_an_outage_is_not_filled_in():
    frame = walk(600).drop(range(100, 400))
    with pytest.raises(InputError, match=r"The log is silent for 301 steps.*max_gap"):
        read_log(frame, **SA, time="t", resample="1 min")
    log = read_log(frame, **SA, time="t", resample="1 min", max_gap="5 min")
    assert transitions(log) == pairs(frame[:100]) + pairs(frame[100:])
    assert len(read_log(frame, **SA, time="t", resample="1 min", max_gap=np.inf)) == 599
    dead = walk(600).assign(s=np.where(np.arange(600) < 100, np.arange(600) / 7, np.nan))
    with pytest.raises(InputError, match="s is silent for 500 steps"):
        read_log(dead, **SA, time="t", resample="1 min")
    assert len(read_log(dead, **SA, time="t", resample="1 min", max_gap="5 min")) == 99


def test_doses_in_rows_of_their_own():
    readings = pd.DataFrame({"t": range(0, 500, 5), "s": np.arange(100) % 3})
    frame = pd.concat([readings, pd.DataFrame({"t": [6, 8, 51, 90.5], "a": [1, 2, 4, 4]})])

    def read(keys, **more):
        return read_log(frame, states="s", actions={"a": keys}, time="t", **more)

    for keys, more in [
        ({}, {}),
        ({"fill": 0}, {}),
        ({}, {"resample": 5}),
        ({"fill": 0}, {"resample": 5}),
    ]:
        with pytest.raises(InputError, match='combine = "sum"'):
            read(keys, **more)
    found = transitions(read({"combine": "sum"}, resample=5))
    assert (len(found), {i: a for i, (_, a, _) in enumerate(found) if a}) == (
        99,
        {1: 3, 10: 4, 18: 4},
    )
    last = transitions(read({"combine": "last", "fill": 0}, resample=5))
    assert {i: a for i, (_, a, _) in enumerate(last) if a} == {1: 2, 10: 4, 18: 4}


LONG = {**SA, "time": "t", "long": {"name": "id", "value": "state"}}


def exported(full, **delays):
    """Each reading of s, and each change of the other columns, some seconds late."""
    return pd.concat(
        pd.DataFrame({"t": full.t + pd.Timedelta(seconds=late), "id": x, "state": full[x]})[
            (full[x] != full[x].shift()) | (x == "s")
        ]
        for x, late in delays.items()
    )


@pytest.mark.parametrize(("read", "switched"), [(0, 0.2), (0, 25), (0.1, 0.3), (-5, 2), (20, 21)])
def test_a_switch_belongs_to_the_reading_that_it_answers(read, switched):
    frame = exported(walk(), s=read, a=switched)
    found = transitions(read_log(frame, **LONG, resample="1 min"))
    assert found == pairs(walk())[: len(found)]
    assert len(found) >= 118


def test_rows_that_drift_against_the_steps_keep_their_actions():
    frame = walk().assign(t=np.arange(120) * 0.99, s=range(120))
    found = transitions(read_log(frame, **SA, time="t", resample=1))
    assert [a for _, a, _ in found] == [frame.a[s] for s, _, _ in found]


def test_the_suggested_step_is_the_pace_of_the_readings():
    frame = exported(walk(), s=-5, a=2)
    with pytest.raises(InputError, match='resample = "1 min"'):
        read_log(frame, **LONG)


def test_doses_and_settings_in_a_file_of_their_own(tmp_path):
    walk()[["t", "s"]].to_csv(tmp_path / "s.csv")

    def total(values, **keys):
        walk()[["t"]][::20].assign(a=values).to_csv(tmp_path / "a.csv")
        keys = {"states": "s", "actions": {"a": keys}, "time": "t", "resample": "1 min"}
        return sum(a for _, a, _ in transitions(read_log(tmp_path / "*.csv", **keys)))

    with pytest.raises(InputError, match='combine = "sum"'):
        total([1, 2, 2, 4, 1, 2])
    assert total([1, 2, 2, 4, 1, 2], combine="sum") == 12
    assert total([1, 2] * 3) == 60 + 59 * 2
    assert total([1, 1, 0, 0, 0, 0]) == 40


@pytest.mark.parametrize("on_change", [False, True])
def test_an_action_that_is_no_longer_logged(on_change):
    full = walk(600)
    full.loc[99, "a"] = "last"
    frame = exported(full, s=0, a=0) if on_change else full.melt("t", None, "id", "state")
    frame = frame[(frame.id == "s") | (frame.t < full.t[100])]
    with pytest.raises(InputError, match=r"a is silent for 500 steps.*max_gap"):
        read_log(frame, **LONG, resample="1 min")
    log = read_log(frame, **LONG, resample="1 min", max_gap="2 min", missing=[""])
    assert transitions(log) == pairs(full[:101])


def test_repeated_times_are_seen_when_resampling():
    full, keys = walk().assign(kWh=2), {**SA, "time": "t", "resample": "1 min"}
    overlap = pd.concat([full[:80], full[40:]])
    log = read_log(overlap, **keys)
    assert transitions(log) == pairs(full)
    with pytest.raises(InputError, match="a repeated time"):
        log.column("kWh")
    for repeated, rows in [("first", 119), ("last", 119), ("keep", 159)]:
        assert read_log(overlap, **keys, repeated=repeated).column("kWh").sum() == 2 * rows
    rooms = pd.concat([walk(), walk(seed=1)])
    with pytest.raises(InputError, match=r"a repeated time.*key episode.*timezone"):
        read_log(rooms, **keys)
    assert transitions(read_log(rooms, **keys, repeated="first")) == pairs(walk())
    with pytest.raises(InputError, match=r"a repeated time.*key episode\."):
        read_log(rooms.melt("t", None, "id", "state"), **LONG)


def test_values_hold_in_steps_that_have_no_row_of_theirs():
    full = walk().assign(kWh=lambda x: (x.a == "on") / 2)
    keys = LONG | {"actions": {"a": {"combine": "last", "fill": "previous"}}}
    keys |= {"amounts": {"kWh": {"fill": "previous"}}}
    log = read_log(frame := exported(full, s=0, a=0.2, kWh=0.2), **keys, resample="1 min")
    assert (transitions(log), log.column("kWh").tolist()) == (pairs(full), full.kWh[:-1].tolist())
    with pytest.raises(InputError, match=r'several readings\. Give it combine = "mean"'):
        read_log(frame, **keys, resample="5 min").column("kWh")


def test_days_begin_at_midnight_on_the_wall():
    hours = pd.date_range("2024-01-01 05:00", periods=100, freq="h", tz="Asia/Kolkata")
    frame = pd.DataFrame({"t": hours, "s": hours.hour, "a": 0})
    log = read_log(frame, **SA, time="t", resample="1 d", context={"h": {"from_time": "hour"}})
    assert transitions(log) == [((0, 0), 0, (0, 0))] * 3


def test_a_long_table():
    wide = walk().assign(kWh=np.random.default_rng(0).permutation(120) / 2)
    frame = wide.melt("t", var_name="sensor", value_name="reading")
    keys = {**SA, "time": "t", "long": {"name": "sensor", "value": "reading"}}
    log = read_log(frame.sample(frac=1, random_state=0), **keys)
    assert (transitions(log), log.column("kWh").tolist()) == (pairs(wide), wide.kWh[:-1].tolist())
    with pytest.raises(InputError, match=r"Unknown sensor 'ss'. Did you mean 's'"):
        read_log(frame, **keys | {"states": "ss"})
    with pytest.raises(InputError, match="a repeated time"):
        read_log(pd.concat([frame, frame[:1]]), **keys)
    for repeated, state in [("first", wide.s[0]), ("last", "hot")]:
        twice = pd.concat([frame, frame[:1].assign(reading="hot")])
        assert transitions(read_log(twice, **keys, repeated=repeated))[0][0] == state


def test_a_sensor_that_is_off_the_air_has_no_value_in_force():
    rows = [
        ("s", "1", 0),
        ("a", "on", 0),
        ("s", "unavailable", 15),
        ("s", "2", 29),
        ("s", "1", 41),
        ("a", "off", 50),
    ]
    frame = pd.DataFrame(rows, columns=["id", "state", "t"])
    keys = {**SA, "time": "t", "long": {"name": "id", "value": "state"}, "resample": 10}
    assert transitions(read_log(frame, **keys)) == [(1, "on", 1), (2, "on", 2), (2, "on", 1)]


def test_files_by_month_in_any_form(tmp_path):
    frame = walk()
    frame[:40].to_csv(tmp_path / "9.csv", index=False)
    frame[40:80][["a", "s", "t"]].to_csv(tmp_path / "10.csv", sep=";")
    frame[80:].to_parquet(tmp_path / "11.parquet")
    for source in (tmp_path / "[0-9]*", [tmp_path / "11.parquet", str(tmp_path / "*.csv")]):
        assert transitions(read_log(source, **SA, time="t")) == pairs(frame)
    apart = pairs(frame[:40]) + pairs(frame[40:80])
    assert transitions(read_log(tmp_path / "*.csv", **SA)) == apart
    assert len(read_log(tmp_path / "*.csv", **SA, episode="file").firsts) == 2
    (tmp_path / "p.toml").write_text(
        '[log]\nfile = ["*.csv", "11.parquet"]\ntime = "t"\n[states]\ns = {}\n[actions]\na = {}\n'
        '[[wishes]]\ntype = "ideal-states"\nstates = ["mild"]\n'
    )
    problem = read_problem(tmp_path / "p.toml")
    assert (len(problem.log), len(problem.inputs)) == (119, 4)
    (tmp_path / "12.csv").write_text("t,s,a\nsoon,cold,on\n")
    with pytest.raises(InputError, match=r"12.csv, line 2: t is 'soon'"):
        read_log(tmp_path / "*.csv", **SA, time="t")
    (tmp_path / "12.csv").write_text("when,s,a\n2024-03-01,cold,on\n")
    with pytest.raises(InputError, match=r"12.csv, line 2: this file has no column 't'"):
        read_log(tmp_path / "*.csv", **SA, time="t")


@pytest.mark.parametrize("same_header", [False, True])
def test_a_file_for_each_sensor(tmp_path, same_header):
    frame = walk()
    keys = {"long": {"name": "file", "value": "value"}} if same_header else {}
    for name, rows in (("s", frame), ("a", frame[frame.a != frame.a.shift()])):
        header = ["t", "value" if same_header else name]
        rows[["t", name]].to_csv(tmp_path / f"{name}.csv", index=False, header=header)
    with pytest.raises(InputError, match="fill"):
        read_log(tmp_path / "*.csv", **SA, time="t", **keys)
    for more in ({"resample": "1 min"}, {"actions": {"a": {"fill": "previous"}}}):
        assert transitions(read_log(tmp_path / "*.csv", **SA | more, time="t", **keys)) == pairs(
            frame
        )


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx", "european.csv"])
def test_no_header(tmp_path, name):
    frame, path = pd.DataFrame({0: [1, 0, 0.5, 1], 1: [0, 1, 1, 0]}), tmp_path / name
    keys = {"sep": ";", "decimal": ","} if "european" in name else {}
    (frame.to_excel if "xlsx" in name else frame.to_csv)(path, header=False, index=False, **keys)
    with pytest.raises(InputError, match="header = false"):
        read_log(path, states="0", actions="1")
    log = read_log(path, states=[0], actions={"1": {}}, header=False)
    assert transitions(log) == [(1, 0, 0), (0, 1, 0.5), (0.5, 1, 1)]


def test_gzip(tmp_path, monkeypatch):
    walk().to_csv(path := tmp_path / "log.csv.gz")
    assert transitions(read_log(path, **SA, time="t")) == pairs(walk())
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cannot be read"):
        read_log(path, **SA)
    path.write_bytes(gzip.compress(b"s,a\n" + b"x,y\n" * 10_000))
    monkeypatch.setattr("fpdframe.core.limits.MAX_TEXT_BYTES", 10_000)
    with pytest.raises(LimitError, match="size in bytes"):
        read_log(path, **SA)


def test_a_partitioned_folder(tmp_path):
    frame = pd.concat(walk(seed=seed).assign(site=f"site {seed}/") for seed in range(3))
    frame.to_parquet(folder := tmp_path / "log", partition_cols=["site", "a"], index=False)
    (folder / "_SUCCESS").touch()
    log = read_log(folder, **SA, time="t", episode="site")
    assert transitions(log) == [each for seed in range(3) for each in pairs(walk(seed=seed))]
    with pytest.raises(InputError, match="Set time"):
        read_log(folder, **SA, episode="site")


@pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_arrow])
def test_polars_and_arrow(form):
    frame = pl.from_pandas(walk().assign(kWh=2)).cast(
        {"s": pl.Categorical, "a": pl.Enum(["on", "off"])}
    )
    log = read_log(form(frame.reverse()), **SA, time="t")
    assert (transitions(log), log.column("kWh").sum()) == (pairs(walk()), 238)


@pytest.mark.parametrize(
    ("name", "keys", "expected"),
    [
        ("tuples", {"next_state": {"State": "NextState"}}, 200),
        ("done", {"terminal": "terminal"}, 80),
        ("on_change", {"actions": {"heater": {"fill": "previous"}}}, 299),
        ("blank_is_none", {"actions": {"water": {"edges": [1], "fill": 0}}}, 199),
        ("events", {"resample": "1 min"}, None),
        ("long", {"long": {"name": "entity_id", "value": "state"}, "resample": "5 min"}, 18),
        ("separate_rows", {"resample": "5 min", "actions": {"bolus": {"combine": "sum"}}}, 199),
        ("no_header", {"header": False}, 49),
        ("na", {"missing": ["NA"]}, 4),
    ],
)
def test_the_shared_cases(shared_data, name, keys, expected):
    path = shared_data.parent / "cases" / f"{name}.toml"
    key = next(iter(keys))
    with pytest.raises(InputError, match="fill" if key == "actions" else key):
        read_problem(path)
    stated = tomllib.loads(path.read_text())
    given = {"states": stated["states"], "actions": stated["actions"], **stated["log"], **keys}
    log = read_log(path.with_name(given.pop("file")), **given)
    assert expected in (None, len(log))
    if name == "events":
        assert np.mean(log.action == log.actions.index("heating")) == pytest.approx(0.117, abs=1e-3)
    if name == "done":
        assert log.final == ("goal", "pit")
    if name == "tuples":
        assert Counter(transitions(log))["low", "work", "low"] == 0
        design = Designer(log, LookAhead(IdealStates(["high"]))).design()
        assert design.strategy().act("low") == "work"
