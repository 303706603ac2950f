"""From the rows of a log to its transitions."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fpdframe import InputError, LimitError
from fpdframe.io import read_log

HEATING = {"states": {"Ti": {"edges": [17, 18, 19, 20, 21]}}, "actions": {"Ph": {"edges": [1, 60]}}}
HEATING_COUNTS = [[116, 3, 5], [38, 0, 9], [64, 2, 21], [101, 33, 48], [124, 87, 40], [28, 72, 0]]
WRITERS = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}


def transitions(log):
    assert len(log) + sum(log.left_out.values()) == log.rows
    steps = zip(log.state, log.action, log.next_state, strict=True)
    return [(log.states[s], log.actions[a], log.states[n]) for s, a, n in steps]


def links(times, **keys):
    """Which rows are joined, in a log whose state is the row's position."""
    frame = pd.DataFrame({"t": times, "s": range(len(times)), "a": 0, "e": keys.pop("e", 0)})
    log = read_log(frame, states=["s"], actions=["a"], time="t", **keys)
    return [(state, following) for state, _, following in transitions(log)]


def unbroken(rows):
    return [(row, row + 1) for row in range(rows - 1)]


def test_heating_counts(shared_data):
    log = read_log(shared_data / "heating.csv", time=0, **HEATING)
    assert log.counts.tolist() == HEATING_COUNTS
    assert (len(log), log.rows, log.left_out) == (791, 792, {"it is the last row": 1})


WAYS = {
    "reversed.csv": lambda frame, path: frame[::-1].to_csv(path),
    "shuffled.csv": lambda frame, path: frame.sample(frac=1, random_state=0).to_csv(path),
    "european.csv": lambda frame, path: frame.to_csv(
        path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", encoding="utf-8-sig"
    ),
    "american.tsv": lambda frame, path: frame.to_csv(
        path, sep="\t", date_format="%m/%d/%y %I:%M %p"
    ),
    "offsets.csv": lambda frame, path: (
        frame.tz_localize("UTC").tz_convert("Europe/Prague").to_csv(path)
    ),
    "log.xlsx": lambda frame, path: frame.to_excel(path, startrow=2),
    "log.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("name", WAYS)
def test_a_log_is_the_same_however_it_is_saved(tmp_path, name):
    random = np.random.default_rng(1)
    hours = pd.date_range("2024-10-25", periods=200, freq="h")
    values = {"Ti": random.normal(19, 2, 200).round(2), "Ph": random.choice([0, 30.5, 90], 200)}
    frame = pd.DataFrame(values, hours).drop(hours[100:103])
    frame.iloc[[20, 50], 0] = frame.iloc[70, 1] = np.nan
    expected = read_log(frame, time=0, **HEATING)
    assert expected.left_out == {
        "it is the last row": 1,
        "a gap follows (the step is 1 h)": 1,
        "the state is missing": 2,
        "the action is missing": 1,
        "the next row's state is missing": 2,
    }
    WAYS[name](frame, tmp_path / name)
    log = read_log(tmp_path / name, time=0, **HEATING)
    assert (transitions(log), log.left_out) == (transitions(expected), expected.left_out)


@given(
    st.dictionaries(
        st.tuples(st.sampled_from("AB"), st.integers(0, 9)),
        st.tuples(st.sampled_from(["x", "y", "NA", None]), st.sampled_from(["on", "off", None])),
        min_size=8,
    )
)
def test_against_looking_up_each_next_step(rows):
    expected = Counter(
        (state, action, following)
        for (episode, time), (state, action) in rows.items()
        if state and action and (following := rows.get((episode, time + 1), [None])[0])
    )
    assume(expected)
    frame = pd.DataFrame([(*key, *row) for key, row in rows.items()], columns=list("etsa"))
    log = read_log(frame, states=["s"], actions=["a"], time="t", episode="e", step=1, missing=[])
    assert Counter(transitions(log)) == expected


def test_several_columns_make_a_product():
    frame = pd.DataFrame(
        {
            "T": [17.9, 18, 25, 25, 3],
            "mode": ["eco", "day", "eco", None, "day"],
            "a": [10, 9, 9, 9, 9],
        }
    )
    states = {
        "T": {"edges": [18], "labels": ["cold", "warm"]},
        "mode": {"labels": ["eco", "day", "x"]},
    }
    log = read_log(frame, states=states, actions="a")
    assert (log.states.shape, log.states[1], list(log.actions)) == (
        (2, 3),
        ("cold", "day"),
        [9, 10],
    )
    assert transitions(log) == [
        (("cold", "eco"), 10, ("warm", "day")),
        (("warm", "day"), 9, ("warm", "eco")),
    ]


@pytest.mark.parametrize("edges", [3, 200])
def test_bins_are_closed_on_the_left(edges):
    values = np.arange(-2, 2 * edges + 2) / 2
    frame = pd.DataFrame({"s": values, "a": 0})
    log = read_log(frame, states={"s": {"edges": range(edges)}}, actions=["a"])
    assert log.state.tolist() == np.clip(np.floor(values[:-1]) + 1, 0, edges).tolist()


def test_a_row_without_an_action_is_still_a_destination():
    log = read_log(pd.DataFrame({"s": [0, 1, 2], "a": ["go", None, None]}), states="s", actions="a")
    assert transitions(log) == [(0, "go", 1)]


@pytest.mark.parametrize("note", ["", '"two\nlines"'], ids=["at once", "row by row"])
def test_a_row_of_empty_cells_breaks_the_chain_and_an_empty_line_does_not(tmp_path, note):
    text = f"s,a,note\n,,\nv,go,{note}\n\nw,go,\n,,\n,,\nx,go,\ny,go,\n,,lost\nz,go,\n,,\n"
    (path := tmp_path / "log.csv").write_text(text)
    log = read_log(path, states="s", actions="a")
    assert transitions(log) == [("v", "go", "w"), ("x", "go", "y")]
    assert log.left_out["a row of empty cells follows"] == 1


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx", "log.parquet"])
def test_a_step_with_no_readings_is_not_bridged_however_it_is_saved(tmp_path, name):
    frame = pd.DataFrame({"s": [0, 1, None, 3, 4], "a": [0, 0, None, 0, 0]})
    getattr(frame, WRITERS[name[4:]])(path := tmp_path / name, index=False)
    assert transitions(read_log(path, states="s", actions="a")) == [(0, 0, 1), (3, 0, 4)]


@pytest.mark.parametrize("keys", [{}, {"time": "step"}, {"episode": "e"}])
def test_a_row_of_empty_cells_is_blank_where_a_step_would_have_had_a_time(tmp_path, keys):
    (path := tmp_path / "log.csv").write_text("step,e,s,a\n1,A,x,go\n,,,\n2,A,y,go\n")
    assert transitions(read_log(path, states="s", actions="a", **keys)) == [("x", "go", "y")]


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx", "log.parquet"])
@pytest.mark.parametrize("rows", [[4, 3, 2, 1, 0], [3, 0, 4, 1, 2]])
def test_times_out_of_order_are_not_ignored(tmp_path, name, rows):
    frame = pd.DataFrame({"when": pd.date_range("2024", periods=5), "s": range(5), "a": 0})
    getattr(frame.iloc[rows], WRITERS[name[4:]])(path := tmp_path / name, index=False)
    with pytest.raises(InputError, match=r'not in order.*Set time = "when"'):
        read_log(path, states="s", actions="a")


def test_other_columns_that_do_not_show_the_rows_to_be_out_of_order():
    days = pd.date_range("2024", periods=6)
    frame = pd.DataFrame({"s": range(6), "a": 0, "e": [*"AAABBB"], "left": range(6, 0, -1)})
    for others, keys, count in [
        ({}, {}, 5),
        ({"due": days[::-1], "day": days}, {}, 5),
        ({"clock": ["08:00", "20:00"] * 3}, {}, 5),
        ({"day": days[[3, 4, 5, 0, 1, 2]]}, {"episode": "e"}, 4),
    ]:
        assert len(read_log(frame.assign(**others), states="s", actions="a", **keys)) == count
    with pytest.raises(InputError, match='Set time = "Step"'):
        read_log(frame.rename(columns={"left": "Step"}), states="s", actions="a")


def test_hours_in_a_column_of_their_own():
    frame = pd.DataFrame(
        {"d": ["2024-01-31"] * 2 + ["2024-02-01"], "h": [23, 24, 1], "s": range(3)}
    )
    log = read_log(frame.assign(a=0), states="s", actions="a", time="d", time_of_day="h")
    assert transitions(log) == [(0, 0, 1), (1, 0, 2)]


def test_a_long_shuffled_log_with_spelt_times(tmp_path):
    rows = np.random.default_rng(0).permutation(150_000)
    minutes = pd.date_range("2024", periods=50_000, freq="min").strftime("%d.%m.%Y %H:%M")
    frame = pd.DataFrame({"t": minutes[rows % 50_000], "e": rows // 50_000, "s": rows, "a": 0})
    frame.to_csv(path := tmp_path / "log.csv", sep=";", index=False)
    log = read_log(path, states="s", actions="a", time="t", episode="e")
    np.testing.assert_array_equal(log.state, np.arange(150_000).reshape(3, -1)[:, :-1].ravel())
    np.testing.assert_array_equal(log.next_state, log.state + 1)


def test_episodes_without_times():
    frame = pd.DataFrame({"e": [*"ABABA", None, "A"], "s": range(7), "a": 0})
    log = read_log(frame, states="s", actions="a", episode="e")
    assert transitions(log) == [(0, 0, 2), (2, 0, 4), (1, 0, 3)]
    assert 5 not in log.states


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2023-11-01", periods=9, freq="MS"),
        pd.date_range("2024-03-28", periods=9, freq="D", tz="Europe/Prague"),
        pd.date_range("2024-10-27", periods=9, freq="h", tz="Europe/Prague"),
        pd.date_range("2015", periods=9, freq="YS").date,
        pd.to_timedelta(np.arange(9), "ms"),
        np.arange(9) * 0.1,
        [20240130, 20240131, 20240201, 20240202.0],
        [202401312300.0, 202402010000.0, 202402010100.0],
        np.arange(200) * 60 + np.random.default_rng(0).uniform(-10, 10, 200),
    ],
)
def test_even_steps_have_no_gap(times):
    assert links(times) == unbroken(len(times))


@pytest.mark.parametrize("step", [1, 7, 0.5, 10**16 + 1])
def test_shuffled_rows_are_sorted_whatever_the_size_of_the_times(step):
    rows = np.random.default_rng(0).permutation(100)
    times = rows % 50 * step + rows % 2 * (step > 100)
    found = links(times, episode="e", e=rows // 50)
    assert [rows[list(link)].tolist() for link in found] == [
        [row, row + 1] for row in range(99) if row != 49
    ]


def test_a_long_log_with_a_wide_product(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).integers(20, size=(200_000, 3)), columns=[*"xya"])
    frame.to_csv(path := tmp_path / "log.csv", index=False)
    bins = {"edges": range(1, 20)}
    log = read_log(path, states={"x": bins, "y": bins}, actions="a")
    np.testing.assert_array_equal(log.next_state, (20 * frame["x"] + frame["y"])[1:])
    path.write_text(path.read_text() + "1,inf,1\n")
    with pytest.raises(InputError, match="line 200002: y is 'inf'"):
        read_log(path, states={"x": bins, "y": bins}, actions="a")


def test_the_step_is_found_when_most_rows_are_missing():
    times = np.flatnonzero(np.random.default_rng(0).random(2_000) < 0.35)
    with pytest.raises(InputError, match=r"resample = 1,"):
        links(times)
    assert links(times, step=1) == [(row, row + 1) for row in np.flatnonzero(np.diff(times) == 1)]


def test_a_row_between_two_steps_makes_no_transition():
    times = [*range(0, 300, 10), 52]
    assert set(links(times)) == set(unbroken(30)) - {(5, 6)} | {(30, 6)}


def test_step_and_max_gap():
    days = pd.bdate_range("2024-01-01", periods=7)
    assert links(days) == [link for link in unbroken(7) if link != (4, 5)]
    assert links(days, max_gap="3 days") == unbroken(7)
    assert links(days, step="72h") == [(4, 5)]
    assert links([0.7, 0.8, 1.0], max_gap=0.1) == [(0, 1)]


def test_uneven_times_need_a_key():
    times = np.random.default_rng(0).exponential(size=100).cumsum()
    with pytest.raises(InputError, match=r"unevenly spaced. Set step .* or max_gap"):
        links(times)
    assert links(times, max_gap=math.inf) == unbroken(100)


def test_a_missing_time_breaks_the_chain():
    times = [0, 1, None, 3, 4]
    assert links(times) == links(times, max_gap=9) == [(0, 1), (3, 4)]


def test_repeated_times():
    times = [0, 1, 1, 2]
    with pytest.raises(InputError, match=r"position 2: t is '1', a repeated time: .*repeated ="):
        links(times)
    assert links(times, repeated="first") == [(0, 1), (1, 3)]
    assert links(times, repeated="last") == [(0, 2), (2, 3)]
    assert links(times, repeated="keep") == unbroken(4)
    assert links(times[::-1], repeated="keep") == [(3, 2), (2, 1), (1, 0)]
    assert links(times, episode="e", e=[*"AABB"]) == [(0, 1), (2, 3)]


@pytest.mark.parametrize("step", ["h", "15min"])
@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
def test_a_local_clock_with_daylight_saving(day, step):
    times = pd.date_range(day, periods=20, freq=step, tz="Europe/Prague").tz_localize(None)
    zone = {"timezone": "Europe/Prague"}
    assert links(times, **zone) == unbroken(20)
    assert links(times[::-1], **zone) == [(19 - one, 19 - other) for one, other in unbroken(20)]
    both = links(times.repeat(2), episode="e", e=[0, 1] * 20, **zone)
    assert sorted(both) == [(row, row + 2) for row in range(38)]
    if times.is_unique:
        assert len(links(times)) == 18
    else:
        with pytest.raises(InputError, match="timezone ="):
            links(times)


def test_an_hour_that_could_be_either_is_left_out():
    times = pd.date_range("2024-10-27", periods=5, freq="h")
    assert links(times, timezone="Europe/Prague") == [(0, 1), (3, 4)]


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx", "log.parquet"])
def test_dates_and_times_of_day_in_two_columns(tmp_path, name):
    hours = pd.date_range("2024-01-01 22:00", periods=4, freq="h")
    frame = pd.DataFrame({"day": hours.date, "at": hours.time, "s": range(4), "a": 0})[::-1]
    getattr(frame, WRITERS[name[4:]])(path := tmp_path / name)
    log = read_log(path, states="s", actions="a", time="day", time_of_day="at")
    assert transitions(log) == [(0, 0, 1), (1, 0, 2), (2, 0, 3)]
    with pytest.raises(InputError, match=r"has no date.*time_of_day"):
        read_log(path, states="s", actions="a", time="at")


@pytest.mark.parametrize("rows", [30, 200_000])
def test_a_continuous_column_is_a_measurement(rows):
    frame = pd.DataFrame({"Ti": np.random.default_rng(0).normal(20, 2, rows), "a": 0})
    log = read_log(frame, states="Ti", actions="a")
    assert log.readings.now[:, 0].tolist() == frame.Ti[:-1].tolist()
    frame["Ti"] = ["NA", *frame["Ti"].round(2).astype(str)[1:]]
    assert read_log(frame, states="Ti", actions="a").left_out["the state is missing"] == 1


def test_a_product_of_many_columns_gets_advice():
    frame = pd.DataFrame({name: range(100) for name in "bcdefghijkla"})
    with pytest.raises(LimitError, match="Use fewer columns"):
        read_log(frame, states="a", actions=list("bcdefghijkl"))
    with pytest.raises(LimitError, match="States × actions"):
        read_log(frame, states="a", actions=list("bcd"))


def test_of_very_many_combinations_only_those_in_the_log_are_states():
    codes = np.random.default_rng(0).integers(10, size=(300, 25))
    names = [f"c{n}" for n in range(24)]
    log = read_log(pd.DataFrame(codes, columns=[*names, "a"]), states=names, actions="a")
    assert list(log.states) == sorted(map(tuple, codes[:, :-1].tolist()))
    assert [log.states[state] for state in log.state] == list(map(tuple, codes[:-1, :-1].tolist()))
    assert log.states.mask(where={"c3": {"min": 7}}).sum() == (codes[:, 3] >= 7).sum()
    assert log.states.to_index().names == names


@pytest.mark.parametrize("twin", ["On", "on.", "ｏｎ"])
def test_labels_that_hardly_differ(twin):
    frame = pd.DataFrame({"s": ["on", twin, "on"], "a": 0})
    with pytest.raises(InputError, match=f"position 1: s is '{twin}', and elsewhere 'on'"):
        read_log(frame, states="s", actions="a")
    assert read_log(frame, states={"s": {"labels": ["on", twin]}}, actions="a").counts.all()


def test_a_row_of_units_is_not_data():
    frame = pd.DataFrame({"s": ["kW", *"0101010101"], "a": 0})
    with pytest.raises(InputError, match="If this row holds units"):
        read_log(frame, states="s", actions="a")
    assert len(read_log(frame, states={"s": {"labels": [0, 1, "kW"]}}, actions="a")) == 10


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"states": {"s": {"edge": [1]}}}, "states: Unknown key of s 'edge'. Did you mean 'edges'"),
        ({"states": {"s": {"edges": [2, 1]}}}, "increasing"),
        ({"states": {"s": {"edges": 1}}}, "must be a list"),
        ({"states": {"s": {"edges": [1], "labels": ["a"]}}}, "one label a bin"),
        ({"states": {"s": [1, 2]}}, r"Write s = \{ edges"),
        ({"states": {"s": {"labels": [0, 1]}}}, "position 2: Unknown value of s 2"),
        ({"states": []}, "at least one column"),
        ({"states": ["ss"]}, "Did you mean 's'"),
        ({"states": ["none"]}, "none is empty"),
        ({"time": "0"}, "write 0 without quotes"),
        ({"time": 9}, "no column at position 9"),
        ({"time": 1}, "that column is the state s"),
        ({"time": -1}, "position from 0"),
        ({"time": "none"}, "no row begins a transition: the time is missing"),
        ({"episode": "s"}, "no row begins a transition: it is the last row of its episode"),
        ({"step": 1}, "step needs the column of times"),
        ({"time": "t", "step": 1}, "step must be a number with a unit"),
        ({"time": "t", "step": "1 m"}, "step must be a number with a unit"),
        ({"time": "s", "max_gap": "1h"}, "max_gap must be a positive number"),
        ({"time": "t", "step": "1h", "max_gap": "2h"}, "not both"),
        ({"time": "t", "repeated": "frist"}, "Did you mean 'first'"),
        ({"time": "t", "date_order": "dym"}, "Unknown date_order"),
        ({"time": "t", "timezone": "Europe/Praha"}, "Did you mean 'Europe/Prague'"),
        ({"time": "t", "timezone": "Europe/Prague"}, "a time that the clocks .* skipped"),
        ({"time": "s", "timezone": "UTC"}, "timezone needs dates"),
    ],
)
def test_bad_input_is_named(keys, message):
    hours = pd.date_range("2024-03-31", periods=3, freq="h")
    frame = pd.DataFrame({"t": hours, "s": range(3), "a": 0, "none": None})
    with pytest.raises(InputError, match=message):
        read_log(frame, **{"states": ["s"], "actions": ["a"], **keys})
