"""Gaussian problems, KL control, `infer` and `tune` with several weights, from files."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import solve_discrete_are
from typer.testing import CliRunner

from fpdframe import Designer, InputError
from fpdframe.analysis import trade_off, tune
from fpdframe.cli.main import app
from fpdframe.io import read_problem
from fpdframe_plugins import ActionCost, IdealActions, IdealStates, KLControl, LinearGaussian
from models import room

ROOM = """
[environment]
type = "gaussian"
A = [[0.9]]
B = [[0.5]]
noise = 0.01
offset = [1.0]
states = ["room"]
actions = ["power"]

[[wishes]]
type = "ideal-states"
where = { room = { min = 20, max = 21 } }

[[wishes]]
type = "ideal-actions"
where = { power = { min = 0, max = 5 } }
"""
LOGGED = """
[log]
file = "log.csv"

[states]
room = {{}}

[actions]
heater = {{}}

[[wishes]]
type = "ideal-states"
states = ["{}"]

[[wishes]]
type = "ideal-actions"
actions = ["{}"]
"""


def run(*words, **settings):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False, **settings)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_gaussian_problem_is_designed_simulated_and_handed_over(tmp_path):
    problem, saved = tmp_path / "room.toml", tmp_path / "room.json"
    problem.write_text(ROOM)
    value = solve_discrete_are([[0.9]], [[0.5]], [[16]], [[0.64]]).item()
    gain = json.loads(run("design", problem, "--json", "--save", saved))["gain"]
    assert gain == [[pytest.approx(0.45 * value / (0.64 + 0.25 * value))]]
    assert "room 20 to 21" in run("design", problem)
    assert json.loads(run("advise", saved, "--set", "room=10", "--json"))["power"] > 10
    (tmp_path / "today.csv").write_text("room\n10\n30\n")
    cold, hot = json.loads(run("advise", saved, tmp_path / "today.csv", "--json"))["power"]
    assert cold > 10 > -5 > hot
    learnt = json.loads(run("simulate", problem, "--learn", "--steps", 2000, "--json"))
    assert learnt["outcomes"]["room 20 to 21"] > 0.8
    with pytest.raises(InputError, match="can only be designed and simulated"):
        run("infer", problem)


@pytest.fixture
def logged(tmp_path):
    model, problem = room(), tmp_path / "log.toml"
    state, action = list(model.states)[1], next(iter(model.actions))
    wishes = KLControl(IdealStates([state], 2) + IdealActions([action], 0.7), discount=0.9)
    steps = Designer(model, wishes).run(model, 8000, seed=0)
    labels = (
        np.array(list(model.states))[steps.states[:-1]],
        np.array(list(model.actions))[steps.actions],
    )
    pd.DataFrame({"room": labels[0], "heater": labels[1]}).to_csv(tmp_path / "log.csv", index=False)
    problem.write_text(LOGGED.format(state, action))
    return problem


def test_infer_recovers_simulated_weights(logged):
    found = json.loads(run("infer", logged, "--discount", 0.9, "--json"))
    assert list(found["weights"].values()) == pytest.approx([2, 0.7], abs=0.2)
    assert "temperature = 1" in run("infer", logged, "--discount", 0.9)


def test_a_hot_design_stays_near_the_logged_behaviour(logged):
    logged.write_text(logged.read_text() + '[design]\ntemperature = 1e4\nreference = "logged"\n')
    problem = read_problem(logged)
    habit = problem.log.counts / problem.log.counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(problem.design.rule(), habit, atol=1e-3)
    assert "near a reference" in run("design", logged)


def test_tune_takes_several_wishes(logged):
    words = "tune", logged, "--wish", 1, "--wish", 2, "--marks", 2
    assert "in wish 1, and weight" in run(*words, input="1\n4\n")


def test_marks_find_a_favourite_among_two_weights():
    def family(goal, effort):
        wishes = IdealStates([6], goal) + IdealStates([9]) + ActionCost(effort * np.arange(5.0))
        return Designer(LinearGaussian(), KLControl(wishes, discount=0.9))

    surface, misses = trade_off(family, weights=2, points=40), []
    places = {id(x): point for x, point in zip(surface.candidates, surface.points, strict=True)}
    for wanted in surface.points[::4]:

        def far(candidate, wanted=wanted):
            return np.linalg.norm(places[id(candidate)] - wanted)

        misses.append(far(tune(surface, lambda x, far=far: min(5, 1 + round(3 * far(x)))).choice))
    assert np.median(misses) < 0.1


def test_tune_refuses_to_drop_another_wishs_target(logged):
    logged.write_text(logged.read_text() + "target = 0.4\n")
    with pytest.raises(InputError, match="Wish 2 has a target"):
        run("tune", logged, "--wish", 1)
