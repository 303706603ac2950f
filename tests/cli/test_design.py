import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fpdframe.cli.demo import EXAMPLE

HEATING = """
[log]
file = '{file}'
time = 0
[states]
Ti = {{ edges = [17, 18, 19, 20, 21] }}
[actions]
Ph = {{ edges = [1, 60], labels = ["off", "low", "high"] }}
[[wishes]]
type = "ideal-states"
where = {{ Ti = {{ min = 20, max = 21 }} }}
[design]
look_ahead = {look_ahead}
"""


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


@pytest.mark.parametrize("look_ahead", ["true", "false"])
def test_the_heating_log(cli, shared_data, tmp_path, look_ahead):
    problem = tmp_path / "heating.toml"
    problem.write_text(HEATING.format(file=shared_data / "heating.csv", look_ahead=look_ahead))
    result = cli("design", problem, "--json").json
    counts = [[116, 3, 5], [38, 0, 9], [64, 2, 21], [101, 33, 48], [124, 87, 40], [28, 72, 0]]
    assert result["counts"] == counts
    rule = np.array(result["rule"])
    assert rule[:2, 2].min() > 0.95
    assert not rule[np.array(counts) == 0].any()


def test_the_demo_is_the_design_of_the_files_that_it_writes(cli, tmp_path):
    cli("demo", "--write", tmp_path)
    room = tmp_path / "room.toml"
    assert cli("demo", "--json").json == cli("design", room, "--json").json
    room.write_text("mine")
    assert "exists already" in cli("demo", "--write", room.parent).err
    assert room.read_text() == "mine"


def test_the_demos_log_is_the_simulated_one():
    script = Path(__file__).parents[2] / "examples" / "simulate_room.py"
    simulated = subprocess.check_output([sys.executable, script], text=True)
    assert simulated == (EXAMPLE / "room.csv").read_text()


def test_the_table_marks_states_without_data_and_counts_the_rows_left_out(cli, room):
    edit(room, "[17,", "[0, 17,")
    edit(room.with_suffix(".csv"), "18.0", "")
    out = cli("design", room).out
    assert "1,438 transitions from 1,440 rows" in out
    assert "no data" in next(line for line in out.splitlines() if line.startswith("below 0"))
    assert "best found" in out
    assert "best found" not in cli("design", room, "--no-assess").out


def test_outputs_hold_the_printed_result(cli, room):
    result = cli("design", room, "--json", "--output", room.parent / "a.json").json
    assert json.loads((room.parent / "a.json").read_text()) == result
    cli("design", room, "--output", room.parent / "a.csv")
    table = pd.read_csv(room.parent / "a.csv")
    assert table.temperature.tolist() == result["states"]
    np.testing.assert_allclose(table[result["actions"]], result["rule"])
    assert table.observations.sum() == 1439


def test_a_target_finds_the_weight(cli, room):
    edit(room, "weight = 0.3", "target = 0.4")
    figures = {each["title"]: each for each in cli("design", room, "--json").json["assessment"]}
    assert figures["Time with heater off"]["strategy"] == pytest.approx(0.4, abs=0.03)


def test_a_problem_file_saved_on_windows(cli, room):
    clean = cli("design", room, "--json").json
    edit(room, '"room.csv"', r"'.\room.csv'")
    room.write_bytes(b"\xef\xbb\xbf" + room.read_bytes().replace(b"\n", b"\r\n"))
    assert cli("design", room, "--json").json == clean
    room.write_text(room.read_text("utf-8-sig"), encoding="utf-16")
    assert "Save it as UTF-8" in cli("design", room).err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[states]", "[state]", "Unknown section 'state'. Did you mean 'states'?"),
        ("time =", "tim =", "Unknown key 'tim'. Did you mean 'time'?"),
        ("ideal-states", "ideal-state", "wish 1: Unknown type 'ideal-state'. Did you mean"),
        ('type = "ideal-states"', "", "wish 1: The key 'type' is missing"),
        ("ideal-states", "os:system", "Unknown type"),
        ("weight", "wieght", "wish 2: Unknown key 'wieght'. Did you mean 'weight'?"),
        ("0.3", '"0.3"', "wish 2: weight must be a number"),
        ("0.3", "-1", "wish 2: weight must be a finite number at least 0"),
        ('["off"] }', '["of"] }', "wish 2: Unknown value of heater 'of'. Did you mean 'off'?"),
        ("min = 20", 'min = "20"', "min of temperature must be a finite number"),
        ("temperature = { edges", "temperatur = { edges", "Did you mean 'temperature'?"),
        ("{ edges = [17, 18, 19, 20, 21, 22] }", "{ lags = -1 }", "lags of temperature"),
        ("room.csv", "rom.csv", "There is no file"),
        ('"room.csv"', r'"C:\Users\room.csv"', "single quotes"),
        ("[log]", "[log", "not valid TOML"),
        ("[log]", "x = " + "[" * 5000 + "\n[log]", "nested"),
        ("[log]", "[environment]\n[log]", "not both"),
        ("[log]", '[design]\nlook_ahead = "false"\n[log]', "look_ahead must be true or false"),
        ("[log]", "[design]\nnu = 0\n[log]", "[design]: nu must be"),
        ("[log]", '[design]\nstart = "hot"\n[log]', "start: Unknown state 'hot'"),
        ("[log]", "[learner]\nforgetting = 2\n[log]", "[learner]: forgetting must be"),
        ("weight = 0.3", "weight = 1\ntarget = 0.5", "only one of the two"),
        ("weight = 0.3", "target = 1.5", "cannot be met"),
    ],
)
def test_a_mistake_gets_one_message_that_names_the_file_and_the_place(cli, room, old, new, message):
    edit(room, old, new)
    code, out, err = cli("design", room)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert "room.toml" in err
    assert message in err


@pytest.mark.parametrize(
    ("wishes", "first_row"),
    [
        ('type = "ideal-states"\nstates = [3]\n[design]\nlook_ahead = false', [1, 1, 324]),
        ('type = "graded-states"\ngrades = { 3 = 2 }\n[design]\nlook_ahead = false', [1, 1, 324]),
        ('type = "reward"\nrewards = [1, 2, 3]\n[design]\nlook_ahead = false', [1, 4, 9]),
        ('type = "forbidden"\nactions = [1]', [0, 1, 1]),
        ('type = "at-least"\nprobability = 0.01\nstates = [1]', [1, 1, 1]),
        ('type = "fixed-ideal"\ntransitions = [0.3, 0.3, 0.4]\nrule = [1, 0, 0]', [1, 0, 0]),
    ],
)
def test_each_kind_of_wish_on_a_plugin_environment(cli, tmp_path, wishes, first_row):
    (tmp_path / "p.toml").write_text(f'[environment]\ntype = "toy"\n[[wishes]]\n{wishes}')
    rule = cli("design", tmp_path / "p.toml", "--json").json["rule"]
    np.testing.assert_allclose(rule[0], np.array(first_row) / sum(first_row))


def test_a_transition_table_as_the_environment(cli, tmp_path):
    rows = ["state,action,next state,probability", "a,go,b,1", "a,stay,a,1", "b,go,a,1"]
    (tmp_path / "m.csv").write_text("\n".join(rows))
    text = '[environment]\nfile = "m.csv"\n[[wishes]]\ntype = "ideal-states"\nstates = ["b"]'
    (tmp_path / "p.toml").write_text(text)
    rule = cli("design", tmp_path / "p.toml", "--json").json["rule"]
    assert rule[0][0] > 0.9
    assert rule[1] == [1, 0]


@pytest.mark.parametrize("learn", ["--learn", "--no-learn"])
def test_a_simulation_is_seeded_and_near_the_assessment(cli, room, learn):
    command = "simulate", room, "--steps", 4000, learn, "--json", "--output", room.parent / "r.csv"
    result = cli(*command).json
    assert result == cli(*command).json != cli(*command, "--seed", 1).json
    assert len(pd.read_csv(room.parent / "r.csv")) == sum(result["state_counts"]) == 4000
    exact = cli("design", room, "--json").json["assessment"][0]["strategy"]
    assert result["outcomes"]["temperature 20 to 21"] == pytest.approx(
        exact, abs=0.12 if learn == "--learn" else 0.06
    )


def test_a_sweep_resumes_only_the_same_problem(cli, room):
    command = "sweep", room, "--vary", "wishes.2.weight=0,5", "--vary", "nu=1,2", "--steps", 100
    command += "--output", room.parent / "runs.csv"
    assert "±" in cli(*command, "--seeds", 2).out
    runs = pd.DataFrame(cli(*command, "--seeds", 3, "--json").json["runs"])
    assert len(runs) == len(pd.read_csv(room.parent / "runs.csv")) == 12
    assert runs.groupby("wishes.2.weight")["heater off"].mean().diff().iloc[1] > 0.5
    edit(room, "max = 21", "max = 22")
    assert "another job" in cli(*command).err
    assert "Unknown key 'mu'" in cli("sweep", room, "--vary", "mu=1").err


def test_tuning_asks_again_after_a_slip_and_keeps_its_marks(cli, room, monkeypatch):
    import io

    monkeypatch.setattr(sys, "stdin", io.StringIO("2\nseven\n4\nq\n"))
    assert "After 2 marks: put weight" in cli("tune", room).out
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\n5\n"))
    marks = cli("tune", room, "--marks", 3, "--json").json["marks"]
    assert [each["mark"] for each in marks] == [2, 4, 1]


@pytest.mark.parametrize(
    "command",
    ["demo", "design", "advise", "simulate", "sweep", "tune", "mdp", "network", "plugins"],
)
def test_every_command_has_help_and_json(cli, command):
    assert "--json" in cli(command, "--help").out


def test_plugins_are_listed():
    listed = subprocess.check_output([sys.executable, "-m", "fpdframe", "plugins", "--json"])
    assert "ideal-states" in [each["name"] for each in json.loads(listed)["wishes"]]


def test_a_log_of_episodes(cli, tmp_path):
    ends = [("gamble", "won")] * 3 + [("gamble", "bust")] * 2
    ends += [("safe", "won")] * 16 + [("safe", "lost")] * 4
    rows = [f"{n},start,{act}\n{n},{end}," for n, (act, end) in enumerate(ends)]
    (tmp_path / "log.csv").write_text("\n".join(["game,at,act", *rows]))
    (tmp_path / "p.toml").write_text(
        '[log]\nfile = "log.csv"\nepisode = "game"\n[states]\nat = {}\n[actions]\nact = {}\n'
        '[[wishes]]\ntype = "ideal-states"\nstates = ["won"]'
    )
    result = cli("design", tmp_path / "p.toml", "--json").json
    assert result["rule"][result["states"].index("start")][1] > 0.9
    assert result["assessment"][0]["logged"] == pytest.approx(19 / 25)
    assert cli("design", tmp_path / "p.toml").out.count("ends the episode") == 3


def test_a_way_that_rests_on_the_prior_is_marked(cli, room):
    room.write_text(room.read_text() + '[[wishes]]\ntype = "forbidden"\nactions = ["low", "high"]')
    edit(room, "[states]", "[learner]\n[states]")
    assert "no way to the wish was seen" in cli("design", room).out
