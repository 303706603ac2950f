"""Amounts, error codes and ending flags as loggers write them, against the clean log."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from fpdframe import InputError
from fpdframe.io import read_log, read_problem
from logged_worlds import FAMILIES

SA = {"states": "s", "actions": "a"}
ROOM = {"states": "indoor", "actions": "heater", "time": "t"}
HOURLY = ROOM | {"resample": "1 h"}


def room(rows=600, seed=0):
    """A row an hour. The heater takes 0, 1 or 2 kWh."""
    random, x, found = np.random.default_rng(seed), 19.0, []
    for _ in range(rows):
        power = int(random.integers(3)) if random.random() < 0.6 else 2 * (x < 20)
        found.append((round(x, 2), ["off", "low", "high"][power], float(power)))
        x += 0.1 * (14 - x) + 0.6 * power + 0.15 * random.normal()
    frame = pd.DataFrame(found, columns=["indoor", "heater", "kWh"])
    return frame.assign(t=pd.date_range("2026", periods=rows, freq="h"))


def delayed(frame, seconds):
    return frame.assign(t=frame.t + pd.to_timedelta(seconds, "s"))


@pytest.mark.parametrize("combine", ["sum", "mean", "last"])
@pytest.mark.parametrize("late", [2, -2, 1200, "jitter", "wide jitter"])
def test_doses_and_amounts_stay_with_their_reading(late, combine):
    clean, draws = room(), np.random.default_rng(0).integers(-3, 4, 600)
    frame = delayed(clean, {"jitter": draws, "wide jitter": 200 * draws}.get(late, late))
    log = read_log(
        frame.assign(heater=frame.kWh),
        **HOURLY | {"actions": {"heater": {"combine": combine, "edges": [0.5, 1.5]}}},
    )
    rows = len(log)
    assert rows == 599 - (late == 1200)
    assert log.readings.now[:, 0].tolist() == clean.indoor[:rows].tolist()
    assert log.readings.action[:, 0].tolist() == clean.kWh[:rows].tolist()
    assert log.column("kWh").tolist() == clean.kWh[:rows].tolist()


@pytest.mark.parametrize("late", [-1, 1])
def test_an_amount_that_is_polled_with_the_reading(late):
    frame = room().melt("t", None, "id", "state")
    frame = delayed(frame, late * (frame.id == "kWh"))
    log = read_log(frame, **HOURLY, long={"name": "id", "value": "state"})
    assert log.column("kWh").tolist() == room().kWh[:-1].tolist()


@pytest.mark.parametrize("codes", [[3276.7], [85], [-40.5, 1234, 1234.5], [6000] * 100])
@pytest.mark.parametrize("scale", [1, 100])
def test_a_far_off_reading_of_any_spelling(codes, scale):
    frame, codes = room(), np.multiply(codes, scale)
    frame["indoor"] = (frame.indoor * scale).round(2).astype(float if scale == 1 else int)
    frame.loc[5 * np.arange(1, len(codes) + 1), "indoor"] = codes
    listed = ", ".join(f"{code:g}" for code in np.unique(codes))
    with pytest.raises(InputError, match=rf"position 5: .*missing = \[{listed}\]"):
        read_log(frame, **ROOM)
    log = read_log(frame, **ROOM, missing=codes.tolist())
    assert len(log) == 599 - 2 * len(codes)
    assert log.readings.now.max() < 24 * scale


def test_heavy_tails_and_a_device_that_is_off_are_readings():
    random = np.random.default_rng(0)
    columns = [random.pareto(1.5, 600) for _ in range(20)]
    for readings in (*columns, random.normal(230, 1, 600) * (random.random(600) < 0.8)):
        assert len(read_log(room().assign(indoor=readings), **ROOM)) == 599


@pytest.mark.parametrize("keys", [ROOM, HOURLY])
@pytest.mark.parametrize("code", [65535, -999, 6553.5, 4294967295])
def test_a_code_among_amounts(code, keys):
    frame = room()
    frame.loc[[7, 70, 170], "kWh"] = code
    with pytest.raises(InputError, match=rf"position 7: .*missing = \[{code}\]"):
        read_log(frame, **keys).column("kWh")
    found = read_log(frame, **keys, missing=[code]).column("kWh")
    np.testing.assert_array_equal(found, frame.kWh.replace(code, np.nan)[:-1])
    assert read_log(frame, **keys, amounts={"kWh": {"missing": []}}).column("kWh")[7] == code


def amounts(frame, keys=ROOM, **said):
    return read_log(frame, **keys, amounts={"kWh": said}).column("kWh")


@pytest.mark.parametrize("keys", [ROOM, HOURLY])
def test_a_meter(keys):
    clean = room()
    meter = clean.assign(kWh=5000 + clean.kWh.cumsum() - clean.kWh)
    with pytest.raises(InputError, match=r"cumulative = true.*cumulative = false"):
        amounts(meter, keys)
    assert amounts(meter, keys, cumulative=True).tolist() == clean.kWh[:-1].tolist()
    assert amounts(meter, keys, cumulative=False).tolist() == meter.kWh[:-1].tolist()
    changes = meter.assign(kWh=meter.kWh.where(meter.kWh.diff() != 0))
    with pytest.raises(InputError, match='fill = "previous"'):
        amounts(changes, keys, cumulative=True)
    found = amounts(changes, keys, cumulative=True, fill="previous")
    assert found.tolist() == clean.kWh[:-1].tolist()


def test_a_total_that_includes_its_own_row_and_begins_again_in_each_episode():
    clean, keys = room().assign(e=np.arange(600) // 20), ROOM | {"episode": "e"}
    frame = clean.assign(kWh=clean.groupby("e").kWh.cumsum())
    with pytest.raises(InputError, match="cumulative = true"):
        amounts(frame, keys)
    with pytest.raises(InputError, match='stamp = "start"'):
        amounts(frame, keys, cumulative=True)
    found = amounts(frame, keys, cumulative=True, stamp="start")
    assert found.tolist() == amounts(clean, keys).tolist()


def test_a_meter_that_is_reset_or_drops_out_and_a_gap():
    clean = room()
    totals = clean.kWh.cumsum() - clean.kWh
    totals[300:] -= totals[300]
    totals[100] = 0
    found = amounts(clean.assign(kWh=totals).drop(range(400, 410)), cumulative=True)
    expected = clean.kWh.mask(clean.index.isin([99, 100, 299])).drop(range(399, 410))
    np.testing.assert_array_equal(found, expected[:-1])


@pytest.mark.parametrize("keys", [ROOM, HOURLY])
@pytest.mark.parametrize("noise", [0, 0.7])
def test_an_amount_that_is_stamped_at_the_end_of_its_step(noise, keys):
    clean = room()
    clean["kWh"] += noise * np.random.default_rng(1).normal(size=600)
    frame = clean.assign(kWh=clean.kWh.shift())
    with pytest.raises(InputError, match=r'stamp = "end".*stamp = "start"'):
        amounts(frame, keys)
    assert amounts(frame, keys, stamp="end") == pytest.approx(clean.kWh[:-1])
    assert amounts(frame, keys, stamp="start")[1:] == pytest.approx(clean.kWh[:-2])


@pytest.mark.parametrize("late", [0, 2])
def test_meters_that_are_read_several_times_in_a_step(late):
    clean = room()
    frame = clean.set_index("t").asfreq("15min").ffill().reset_index()
    frame = delayed(frame.assign(kWh=frame.kWh.shift() / 4), late)
    assert amounts(frame, HOURLY, stamp="end").tolist() == clean.kWh[:-1].tolist()
    frame["kWh"] = frame.kWh.fillna(0).cumsum()
    assert amounts(frame, HOURLY, cumulative=True).tolist() == clean.kWh[:-1].tolist()


def test_amounts_that_only_look_shifted_or_cumulative():
    frame, rows = room(), np.arange(600)
    for values in (
        1.0 * ((frame.kWh > 0) & (frame.kWh.shift() == 0)),
        abs(frame.indoor - 20),
        frame.kWh + 1000 * (rows % 200 == 50),
    ):
        assert amounts(frame.assign(kWh=values)).tolist() == values[:-1].tolist()
    wear = frame.assign(indoor=rows % 12, kWh=(rows % 12) ** 2)
    assert amounts(wear).tolist() == wear.kWh[:-1].tolist()


def test_an_amount_that_is_written_on_change_is_not_summed():
    clean = room()
    frame = clean.assign(kWh=clean.kWh.where(clean.kWh.diff() != 0))
    for keys in (HOURLY, ROOM | {"resample": "6 h"}):
        with pytest.raises(InputError, match=r'fill = "previous".*fill = 0'):
            amounts(frame, keys)
    assert amounts(frame, HOURLY, fill="previous").tolist() == clean.kWh[:-1].tolist()
    for said in ({"fill": 0}, {"combine": "sum"}):
        assert amounts(frame, HOURLY, **said).tolist() == frame.kWh.fillna(0)[:-1].tolist()


def test_a_step_with_no_event_costs_nothing():
    random, readings = np.random.default_rng(0), room().drop(columns="kWh")
    hours = random.uniform(0, 599, 1200).round(4)
    hours = hours[abs(hours - hours.round()) > 0.06]
    paid = pd.DataFrame({"t": readings.t[0] + pd.to_timedelta(hours, "h"), "kWh": 1.0})
    found = amounts(
        pd.concat([readings, paid]), HOURLY | {"actions": {"heater": {"fill": "previous"}}}
    )
    assert found.tolist() == np.bincount(hours.astype(int), minlength=599).tolist()


@pytest.mark.parametrize("keys", [ROOM, HOURLY])
def test_an_amount_that_is_empty_for_one_action(keys):
    random = np.random.default_rng(0)
    power = random.choice(3, 600, p=[0.12, 0.44, 0.44])
    frame = room().assign(heater=power, kWh=np.where(power, power, np.nan))
    with pytest.raises(InputError, match=r"100% of the transitions with the action 0.*fill = 0"):
        amounts(frame, keys)
    assert amounts(frame, keys, fill=0).tolist() == power[:-1].tolist()
    np.testing.assert_array_equal(amounts(frame, keys, missing=[""]), frame.kWh[:-1])
    dropped = frame.assign(kWh=np.where(random.random(600) < 0.12, np.nan, power))
    np.testing.assert_array_equal(amounts(dropped, keys), dropped.kWh[:-1])


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ({"cumulative": "yes"}, "true or false"),
        ({"stamp": "ned"}, "'end'"),
        ({"cumulative": True, "fill": 0}, "no fill but"),
        ({"stamp": "end", "combine": "mean"}, "takes no stamp"),
    ],
)
def test_keys_of_an_amount_that_make_no_sense(said, message):
    with pytest.raises(InputError, match=message):
        amounts(room(), HOURLY, **said)


def corridor(count=100):
    """Going on through five states pays 1, and quitting 0.3. Either ends the episode."""
    random, rows = np.random.default_rng(0), []
    for _ in range(count):
        for place in range(5):
            action = "go" if random.random() < 0.75 else "quit"
            ends = action == "quit" or place == 4
            rows.append((f"s{place}", action, f"s{min(place + 1, 4)}", ends))
            if ends:
                break
    return pd.DataFrame(rows, columns=["s", "a", "s2", "ends"])


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("name", "usual", "mark", "key"),
    [
        ("x7", 0, 1, '"x7"'),
        ("game_over", False, True, '"game_over"'),
        ("mask", 1, 0, '{ "mask" = 0 }'),
        ("discount", 0.99, 0.0, '{ "discount" = 0 }'),
        ("step_type", 1, 2, '{ "step_type" = 2 }'),
        ("status", "MID", "LAST", '{ "status" = "LAST" }'),
        ("not_done", True, False, '{ "not_done" = 0 }'),
    ],
)
def test_an_ending_flag_of_any_name(tmp_path, name, usual, mark, key, saved):
    clean = corridor().drop(columns="s2")
    source = clean[["s", "a"]].assign(**{name: np.where(clean.ends, mark, usual)})
    if saved:
        source.to_csv(source := tmp_path / "log.csv", sep=";", decimal=",")
    with pytest.raises(InputError, match=f"Set terminal = {re.escape(key)}.*terminal = false"):
        read_log(source, **SA)
    log = read_log(source, **SA, **tomllib.loads(f"terminal = {key}"))
    assert log.is_final[log.next_state].tolist() == clean.ends.tolist()
    assert len(read_log(source, **SA, terminal=False)) == len(clean) - 1


@pytest.mark.parametrize(("name", "order"), [("x7", "as run"), ("mask", "shuffled")])
def test_an_ending_flag_among_whole_transitions(name, order):
    frame = corridor().assign(ends=lambda x: ~x.ends).rename(columns={"ends": name})
    frame = frame.sample(frac=1, random_state=0) if order == "shuffled" else frame
    with pytest.raises(InputError, match=f'terminal = {{ "{name}" = 0 }}'):
        read_log(frame, **SA, next_state={"s": "s2"})
    log = read_log(frame, **SA, next_state={"s": "s2"}, terminal={name: 0})
    assert log.is_final[log.next_state].sum() == 100


def test_a_measurement_that_is_reset_and_one_that_is_only_disturbed(tmp_path):
    random, rows = np.random.default_rng(0), np.arange(200_000)
    moves, marks = random.normal(size=len(rows)), rows % 250 == 249
    walks = pd.Series(moves).groupby(rows // 250).cumsum()
    frame = pd.DataFrame({"s": walks.round(2), "a": 0, "k": marks.astype(int)})
    frame.to_csv(path := tmp_path / "log.csv")
    with pytest.raises(InputError, match='terminal = "k"'):
        read_log(path, **SA)
    shocks = np.cumsum(moves + 20 * np.roll(marks, 1) * random.choice([-1, 1], len(rows)))
    assert len(read_log(frame.assign(s=shocks.round(2)), **SA)) == len(rows) - 1


def test_a_column_that_restates_a_repair_is_no_flag():
    random, wear, rows = np.random.default_rng(0), 0, []
    for _ in range(1000):
        rows.append((wear, repair := random.random() < 0.15))
        wear = 0 if repair else min(wear + random.integers(2), 4)
    frame = pd.DataFrame([*rows, (wear, False)], columns=["s", "a"])
    assert len(read_log(frame.assign(repaired=frame.a, alarm=frame.s == 4), **SA)) == 1000


def test_a_mark_that_no_row_has():
    with pytest.raises(InputError, match="Unknown value of ends '2'"):
        read_log(corridor(), **SA, terminal={"ends": 2})
    with pytest.raises(InputError, match="one column and its mark"):
        read_log(corridor(), **SA, terminal={"ends": [0, 1]})


def test_a_falling_column_that_is_not_the_time(tmp_path):
    pd.DataFrame({"day": range(6, 0, -1), "s": range(6), "a": 0}).to_csv(
        tmp_path / "log.csv", index=False
    )
    text = (
        '[log]\nfile = "log.csv"\n{}[states]\ns = {{}}\n[actions]\na = {{}}\n'
        '[[wishes]]\ntype = "ideal-states"\nstates = [5]\n'
    )
    (path := tmp_path / "p.toml").write_text(text.format(""))
    with pytest.raises(InputError, match=r'time = "day".*time = false'):
        read_problem(path)
    path.write_text(text.format("time = false\n"))
    assert read_problem(path).log.state.tolist() == [0, 1, 2, 3, 4]
    path.write_text(text.format("time = false\nstep = 1\n"))
    with pytest.raises(InputError, match="step needs the column of times"):
        read_problem(path)


def test_a_telling_name_settles_a_restart_that_looks_like_any_step():
    random = np.random.default_rng(0)
    frame = FAMILIES["episodes"](10, random).frame(2000, random)
    frame = pd.DataFrame(
        {"s": frame.state, "a": frame.action.fillna(0), "finished": frame.action.isna()}
    )
    with pytest.raises(InputError, match='terminal = "finished"'):
        read_log(frame, **SA)
    assert read_log(frame, **SA, terminal="finished").final == (8, 9)
    offers = frame.drop(columns="finished").assign(discount=1 * (random.random(len(frame)) < 0.7))
    assert len(read_log(offers, **SA)) == len(frame) - 1


def test_a_mask_as_numpy_saves_it_with_cells_that_failed():
    clean = corridor()
    frame = clean[["s", "a"]].assign(k=[f"{1 - x:.18e}" for x in clean.ends])
    frame.loc[clean.index[~clean.ends][:2], "k"] = ["#DIV/0!", "about 1"]
    with pytest.raises(InputError, match=r'terminal = { "k" = 0 }'):
        read_log(frame, **SA)
    log = read_log(frame, **SA, terminal={"k": 0})
    assert log.is_final[log.next_state].tolist() == clean.ends.tolist()
