"""Files that could be misread without a word are read rightly, or a key is asked for."""

import datetime
import subprocess
import sys
import zoneinfo
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from fpdframe import InputError, LimitError
from fpdframe.io import read_log

SA = {"states": "s", "actions": "a"}


def counted(rows=6, **columns):
    return pd.DataFrame({"s": range(rows), "a": 0, **columns})


def states(log):
    return [log.states[state] for state in (*log.state, log.next_state[-1])]


@pytest.mark.parametrize("name", ["t", "id", "Epoch", "sampleNo", "row_id", "time (s)", "seq"])
def test_newest_first_by_a_counter(name):
    frame = counted(index=range(6)).assign(**{name: range(6, 0, -1)})
    with pytest.raises(InputError, match=r"not in order.*Set time = "):
        read_log(frame, **SA)
    assert states(read_log(frame, **SA, time=name)) == [5, 4, 3, 2, 1, 0]


def test_seconds_since_1970_are_times_under_any_name_and_a_countdown_is_not():
    with pytest.raises(InputError, match='Set time = "created"'):
        read_log(counted(created=1_700_000_000 - np.arange(6)), **SA)
    frame = counted(T=np.linspace(30.5, 20, 6), time_left=range(6, 0, -1))
    assert len(read_log(frame, **SA)) == 5


@pytest.mark.parametrize("word", ["NA", "NaN", "#N/A"])
def test_not_available_among_labels(word):
    frame = counted(s=["x", "y", word, "x", "y", "x"])
    with pytest.raises(InputError, match=rf'position 2: s is .*missing = \["{word}"\]'):
        read_log(frame, **SA)
    assert len(read_log(frame, **SA, missing=[word])) == 3
    assert word in read_log(frame, states={"s": {"labels": ["x", "y", word]}}, actions="a").states
    assert word in read_log(frame, states={"s": {"missing": []}}, actions="a").states
    for keys in ({}, {"labels": [0, 1]}):
        log = read_log(counted(s=[0, 1, word, 0, 1, 0]), states={"s": keys}, actions="a")
        assert (list(log.states), len(log)) == ([0, 1], 3)


@pytest.mark.parametrize("keys", [{}, {"edges": [20]}])
@pytest.mark.parametrize("code", [-999, 9999, -99.9, 32767, -127])
def test_a_far_off_code_among_measurements(code, keys):
    frame = counted(100, s=np.random.default_rng(0).normal(20, 2, 100).round(2))
    frame.loc[[30, 60], "s"] = code
    with pytest.raises(InputError, match=rf"position 30: .*missing = \[{code}\]"):
        read_log(frame, states={"s": keys}, actions="a")
    assert len(read_log(frame, states={"s": keys}, actions="a", missing=[code])) == 95
    assert len(read_log(frame, states={"s": keys | {"missing": []}}, actions="a")) == 99


def test_nines_within_the_range_are_readings():
    assert len(read_log(counted(100, s=np.linspace(-999, 999, 100)), **SA)) == 99


def test_a_state_that_is_mostly_empty_and_one_that_began_late():
    values = np.arange(100.0)
    with pytest.raises(InputError, match=r"only 0|no row begins.*empty s"):
        read_log(counted(100, s=np.where(values % 3, np.nan, values)), **SA)
    assert len(read_log(counted(100, s=np.where(values < 80, np.nan, values)), **SA)) == 19


def test_a_unit_in_every_cell():
    cells = ["18 °C", "19 °C", "18 °C"]
    for keys in ({}, {"labels": [18, 19]}):
        assert states(read_log(counted(3, s=cells), states={"s": keys}, actions="a")) == [
            18,
            19,
            18,
        ]
    assert states(read_log(counted(3, s=["1a", "2a", "1a"]), **SA)) == ["1a", "2a", "1a"]
    log = read_log(counted(99, s=[f"{x / 10}kW" for x in range(99)]), **SA)
    assert log.readings.now[:, 0].tolist() == [x / 10 for x in range(98)]


def test_an_even_index_that_parquet_keeps_as_metadata(tmp_path):
    counted().set_axis(pd.RangeIndex(50, -10, -10, name="t")).to_parquet(path := tmp_path / "x.pq")
    with pytest.raises(InputError, match='Set time = "t"'):
        read_log(path, **SA)
    assert states(read_log(path, **SA, time="t")) == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize("digits", [18, 30, 50])
def test_long_identifiers_stay_apart(tmp_path, digits):
    frame = counted(e=[Decimal(10**digits + row // 3) for row in range(6)])
    frame.to_parquet(path := tmp_path / "log.parquet")
    assert len(read_log(frame, **SA, episode="e")) == len(read_log(path, **SA, episode="e")) == 4


def test_long_whole_identifiers_beside_a_missing_one(tmp_path):
    table = pa.table({"s": range(5), "a": [0] * 5, "e": [2**60, 2**60, 2**60 + 1, 2**60 + 1, None]})
    pyarrow.parquet.write_table(table, path := tmp_path / "log.parquet")
    assert len(read_log(path, **SA, episode="e")) == 2


def test_intervals_and_row_groups_with_different_dictionaries(tmp_path):
    log = read_log(counted(3, s=pd.cut([1, 5, 1], [0, 2, 9])), **SA)
    assert states(log) == ["(0, 2]", "(2, 9]", "(0, 2]"]
    groups = [
        pa.table({"s": pa.array(each).dictionary_encode(), "a": [0, 0]})
        for each in (["x", "y"], ["z", "x"])
    ]
    with pyarrow.parquet.ParquetWriter(
        path := tmp_path / "log.parquet", groups[0].schema
    ) as writer:
        for group in groups:
            writer.write_table(group)
    assert states(read_log(path, **SA)) == [*"xyzx"]


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_duration_as_the_time_of_day(unit):
    frame = counted(day=pd.Timestamp("2024-01-01"), at=pd.to_timedelta(range(6), "s").as_unit(unit))
    assert read_log(frame, **SA, time="day", time_of_day="at").step == "1 s"


@pytest.mark.parametrize("zone", [datetime.timezone(datetime.timedelta(hours=5.5)), "Asia/Tokyo"])
def test_the_order_is_checked_with_no_zones_on_the_machine(tmp_path, monkeypatch, zone):
    monkeypatch.setenv("TZDIR", str(tmp_path))
    monkeypatch.setattr(zoneinfo, "TZPATH", ())
    frame = counted(when=pd.date_range("2024", periods=6, tz=zone)[::-1])
    frame.to_parquet(path := tmp_path / "log.parquet")
    for source in (frame, path):
        with pytest.raises(InputError, match='Set time = "when"'):
            read_log(source, **SA)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    "column",
    [
        {"timeout": 0},
        {"Done": np.nan},
        {"Terminal": 1},
        {"new_state": "ok"},
        {"episode": 7},
        {"next_s": [1, 2, 3, 4, 5, None]},
        {"is_first": [1, 0, 0, 0, 0, 0]},
    ],
)
def test_a_suggestive_name_is_not_enough(tmp_path, column, saved):
    counted(**column).to_csv(path := tmp_path / "log.csv", index=False)
    assert states(read_log(path if saved else counted(**column), **SA)) == [*range(6)]


def test_columns_that_agree_with_the_episodes():
    frame = counted(e=[*"AAABBB"], done=[0, 0, 1] * 2, is_first=[1, 0, 0] * 2)
    assert len(read_log(frame, **SA, episode="e")) == 4
    unnamed = counted(episode=frame.e, is_first=frame.is_first)
    assert len(read_log(unnamed, **SA, final=[2, 5])) == 4
    assert len(read_log(unnamed.assign(a=[0, 0, None] * 2), **SA)) == 4
    with pytest.raises(InputError, match="episode = false"):
        read_log(unnamed, **SA, final=[5])
    assert len(read_log(frame.rename(columns={"e": "episode"}), **SA, terminal="done")) == 4
    with pytest.raises(InputError, match='terminal = "done"'):
        read_log(frame.assign(done=[0] * 5 + [1]), **SA, episode="e")
    with pytest.raises(InputError, match="next_state = "):
        read_log(frame.assign(next_s=[1, 2, 9, 4, 5, 9]), **SA, episode="e")


@pytest.mark.parametrize("time", [None, "t"])
@pytest.mark.parametrize(
    ("name", "usual", "key"),
    [
        ("episode_id", None, "episode"),
        ("is_first", 0, "episode"),
        ("episode_starts", 0, "episode"),
        ("not_done", 1, "terminal"),
        ("next.done", 0, "terminal"),
        ("done_flag", 0, "terminal"),
    ],
)
def test_a_reset_below_the_first_rows(name, usual, key, time):
    rows = np.arange(600)
    frame = counted(600, t=rows % 300)
    frame[name] = rows // 300 if usual is None else (rows == 300 - (key == "terminal")) ^ usual
    with pytest.raises(InputError, match=f"{name} seems to .*{key} = false"):
        read_log(frame, **SA, time=time)
    assert len(read_log(frame, **SA, **{key: False})) == 599


@pytest.mark.parametrize(("name", "keys"), [("where", {}), ("room", {"resample": 900})])
def test_devices_that_are_polled_in_turn(name, keys):
    frame = pd.concat(counted(300, t=np.arange(300) * 900 + x, **{name: x}) for x in (0, 2))
    with pytest.raises(InputError, match=f'episode = "{name}"'):
        read_log(frame, **SA, time="t", **keys)
    assert len(read_log(frame, **SA, time="t", episode=name)) == 598
    assert len(read_log(frame.assign(**{name: 0}), **SA, time="t")) == 300


@pytest.mark.parametrize("word", ["unknown", "unavailable"])
def test_an_action_that_is_not_known(word):
    frame = counted(a=["on", "off", word, "on", "off", "on"])
    with pytest.raises(InputError, match=rf'missing = \["{word}"\]'):
        read_log(frame, **SA)
    assert len(read_log(frame, **SA, missing=[word])) == 4


def test_vectors_in_one_column(tmp_path):
    frame = counted(40, s=list(np.random.default_rng(0).normal(size=(40, 3))))
    frame.to_csv(tmp_path / "log.csv")
    frame.to_parquet(tmp_path / "log.parquet")
    for source in (frame, tmp_path / "log.csv", tmp_path / "log.parquet"):
        with pytest.raises(InputError, match="a column for each element"):
            read_log(source, **SA)
    assert len(read_log(counted(40, s=["(0, 1)", "(1, 1)"] * 20), **SA).states) == 2


def test_hours_from_seconds_since_1970(tmp_path):
    """1,700,000,000 is 22:13 UTC, and 23:13 in Prague."""
    counted(t=1_700_000_000 + 3_600 * np.arange(6)).to_csv(path := tmp_path / "log.csv")
    keys = {**SA, "time": "t", "context": {"hour": {"from_time": "hour"}}}
    with pytest.raises(InputError, match='time_format = "%s"'):
        read_log(path, **keys)
    log = read_log(path, **keys, time_format="%s", timezone="Europe/Prague")
    assert [hour for _, hour in states(log)] == [23, 0, 1, 2, 3, 4]


def test_durations_as_pandas_writes_them(tmp_path):
    counted(t=pd.to_timedelta(range(0, 60, 10), "h"))[::-1].to_csv(path := tmp_path / "log.csv")
    log = read_log(path, **SA, time="t")
    assert (states(log), log.step) == ([*range(6)], "10 h")


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_merged_cells(tmp_path):
    book = workbook([["A title"], ["s", "a"], [0, "on"], [1], [2], [3, "off"], [4]])
    for cells in ("A1:B1", "B3:B5", "B6:B7"):
        book.active.merge_cells(cells)
    book.save(path := tmp_path / "log.xlsx")
    assert read_log(path, **SA).action.tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("form", ["[h]:mm", "h:mm"])
@pytest.mark.parametrize("keys", [{"time": "at"}, {"time": "day", "time_of_day": "at"}])
def test_times_from_midnight_on_in_a_workbook(tmp_path, form, keys):
    day = datetime.date(2024, 1, 1)
    book = workbook([["s", "a", "day", "at"], *([s, 0, day, (22 + s) / 24] for s in range(5))])
    for cell in book.active["D"][1:]:
        cell.number_format = form
    book.save(path := tmp_path / "log.xlsx")
    log = read_log(path, **SA, **keys)
    assert (states(log), log.step) == ([0, 1, 2, 3, 4], "1 h")


def test_far_off_cells_that_do_no_harm(tmp_path):
    book = workbook([["s", "a"], [0, 0], [1, 0]])
    book.active["XFD1048576"].number_format = "0.00"
    other = book.create_sheet("Notes")
    other["A1"] = other["XFD1048576"] = "stray"
    book.save(path := tmp_path / "log.xlsx")
    assert len(read_log(path, **SA)) == 1
    with pytest.raises(LimitError, match="'Notes' reaches to XFD1048576"):
        read_log(path, **SA, sheet="Notes")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_running_out_of_memory_is_a_message(tmp_path):
    (path := tmp_path / "log.csv").write_text("t,s,a\n" + "1.1.2024 10:00,1.5,x\n" * 2_000_000)
    script = """
import resource, sys
from fpdframe import InputError
from fpdframe.io import read_log
for spare in (20, 100, 270, 330, 400):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + spare * 2**20, -1))
    try:
        read_log(sys.argv[1], states="s", actions="a", time="t")
    except InputError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert (result.returncode, result.stdout.count("does not fit in the memory") >= 2) == (0, True)
