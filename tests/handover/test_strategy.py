import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plants
from fpdframe import Designer, InputError, Strategy, locate
from fpdframe.analysis import assess, simplify
from fpdframe.io import read_log
from fpdframe_plugins import Forbidden, GridWorld, IdealActions, IdealStates, LookAhead
from models import room as small_room

ROOM = plants.PLANTS["a room with weather"]
FRAME = ROOM.frame(500, np.random.default_rng(0))
STORED = Path(__file__).parents[1] / "stored" / "strategy-1.json"


@pytest.fixture(scope="module")
def design():
    return plants.design_for(ROOM, FRAME)


@pytest.fixture(scope="module")
def remembering():
    return plants.design_for(
        ROOM, FRAME, states={"x": {"lags": 1}}, context=(), actions={"action": {"lags": 1}}
    )


def test_a_strategy_in_its_model_earns_what_is_assessed():
    world, random = small_room(), np.random.default_rng(1)
    design = Designer(
        world, LookAhead(IdealStates(["warm"]) + IdealActions(["off"], 0.3), 0.8)
    ).design()
    strategy, state, warm = design.strategy(seed=0), 0, 0
    for _ in range(30_000):
        state = world.sample(state, world.actions.index(strategy.act(world.states[state])), random)
        warm += state == 1
    assert warm / 30_000 == pytest.approx(assess(design)["time"].strategy, abs=0.01)


def test_rows_one_by_one_and_a_saved_copy_agree_with_the_rule(design, tmp_path):
    readings = pd.concat(
        [FRAME[:200], pd.DataFrame({"x": [20.0, 21.0, -5, 49], "out": 5})], ignore_index=True
    )
    design.strategy().save(tmp_path / "s.json")
    single, loaded = design.strategy(seed=1), Strategy.load(tmp_path / "s.json", seed=1)
    whole = design.strategy(seed=1).advise(readings)
    assert [single.advise(row).note for row in readings.to_dict("records")] == whole.note.tolist()
    assert loaded.act(readings).tolist() == whole.action.tolist()
    chances = design.rule()[locate(design.states, readings[["x", "out"]].to_numpy())]
    assert (chances[np.arange(204), whole.action] == whole.probability).all()
    assert whole.note[202].startswith("x is below the logged range, so the advice is for")
    assert whole.action[202:].tolist() == [2, 0]


def test_lags_are_those_of_the_log_and_reset_forgets_them(remembering):
    strategy = remembering.strategy(seed=0)
    actions = strategy.act(FRAME[["x"]]).to_numpy()
    log = read_log(
        FRAME.assign(action=actions),
        states={"x": {"lags": 1}},
        actions={"action": {"labels": [0, 1, 2], "lags": 1}},
    )
    cells = locate(remembering.states, log.readings.now)
    assert (remembering.rule()[cells, actions[:-1]] > 0).all()
    strategy.reset()
    assert [strategy.act({"x": x}) for x in FRAME.x[:20]] == actions[:20].tolist()


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        ({}, "'x' is missing"),
        ({"x": np.nan}, "x must be a finite number, but is nan"),
        ({"x": "20.3"}, "but is '20.3'"),
        ({"x": True}, "but is True"),
        (pd.DataFrame({"x": [20, None]}), "Row 1: x must be a finite number"),
        ("warm", "Unknown state"),
    ],
)
def test_a_bad_reading_changes_nothing(remembering, readings, message):
    tried, untouched = remembering.strategy(seed=0), remembering.strategy(seed=0)
    assert tried.act(19.0) == untouched.act(19.0)
    with pytest.raises(InputError, match=message):
        tried.act(readings)
    assert tried.advise(FRAME[:30]).equals(untouched.advise(FRAME[:30]))


def test_a_file_of_version_1_opens_without_heavy_libraries():
    code = (
        f"import sys, fpdframe; s = fpdframe.Strategy.load({str(STORED)!r});"
        "print([s.act({'x': x, 'time': '2026-01-01 07:00'}) for x in (18, 23)],"
        "{'pandas', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[2, 0] set()\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade fpdframe"),
        ({"format": "fpdframe marks"}, "not a saved strategy"),
        ({"rule": [[1, 0, 0]]}, "damaged"),
        ({"default": [1, 1, 1]}, "sum"),
        ({"inputs": 3}, "damaged"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, change, message):
    (path := tmp_path / "s.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(InputError, match=f"s.json: .*{message}"):
        Strategy.load(path)


def followed(lines, readings):
    """What a person would do by the rules' words."""
    depth, decided = 0, False
    for line in lines:
        indent, (head, _, action) = (
            (len(line) - len(line.lstrip())) // 4,
            line.strip().partition(":"),
        )
        if indent != depth:
            continue
        name, _, test = head.removeprefix("else ").removeprefix("if ").partition(" is ")
        words = test.split()
        mark = float(words["or" not in words] if words else 0)
        decided = not test or (
            (readings[name] < mark if "below" in words else readings[name] > mark)
            or ("or" in words and readings[name] == mark)
        )
        if decided and action:
            return int(action)
        depth += decided
    raise AssertionError(lines)


def test_simple_rules_say_what_their_design_does_and_keep_the_gain(design):
    rules = simplify(design)
    strategy, usual = rules.design.strategy(), ROOM.value(ROOM.habit)
    for readings in FRAME.to_dict("records"):
        assert followed(rules.lines, readings) == strategy.act(readings)
    full, simple = (ROOM.value(plants.policy_of(each)) - usual for each in (design, rules.design))
    assert rules.tests <= 4
    assert simple >= 0.92 * full
    assert assess(rules.design)["time"].strategy == pytest.approx(simple + usual, abs=0.04)
    assert simplify(design, keep=0.985).tests > rules.tests


def test_simple_rules_keep_the_limits():
    wishes = IdealStates([(5, 5)]) + Forbidden(actions=["right"], where={"down": {"max": 2}})
    rules = simplify(Designer(GridWorld(6, "plain"), LookAhead(wishes)).design())
    assert not rules.design.to_frame()["right"].unstack()[[1, 2]].to_numpy().any()


def test_the_commands(cli, room):
    saved, table = room.with_name("s.json"), room.with_suffix(".csv")
    result = cli("design", room, "--simple", "--save", saved, "--json").json
    assert result["rules"][0].startswith("if temperature is")
    assert cli("advise", saved, "--set", "temperature=17.5").out == "high\n"
    assert cli("advise", saved, "--set", "Temperature=17.5").out == "high\n"
    assert "logged range" in cli("advise", saved, "--set", "temperature=-4", "--json").json["note"]
    cli("advise", saved, table, "--output", room.with_name("a.csv"))
    advised = pd.read_csv(room.with_name("a.csv"))
    assert advised.action.tolist() == Strategy.load(saved).act(pd.read_csv(table)).tolist()
    for wrong, message in (
        (["--set", "temprature=3"], "Did you mean"),
        (["--set", "temperature=3,5"], "a number"),
        ([], "either"),
    ):
        outcome = cli("advise", saved, *wrong)
        assert (outcome.code, message in outcome.err) == (2, True)
    table.write_text("temperature\n17.5\n-999\n")
    outcome = cli("advise", saved, table, "--json")
    assert outcome.json["action"] == ["high", None]
    assert "Rows without advice: 1 (temperature is far outside" in outcome.err
    table.write_text("temperature,other\n18,1\n,2\n")
    outcome = cli("advise", saved, table, "--json")
    assert outcome.json["action"] == ["high", None]
    assert "Rows without advice: 1 (temperature is missing)" in outcome.err


def test_a_file_of_version_2_opens():
    """Its wish was "state 1, then state 0, within 2 steps", and each action leads to its state."""
    strategy = Strategy.load(STORED.with_name("strategy-2.json"))
    assert [strategy.act(state) for state in (0, 1)] == [1, 0]
