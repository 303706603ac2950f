"""Rare actions and events in simulated logs of measurements, judged in the true plant."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fpdframe import Designer
from fpdframe.dynamics import Dynamics, selection
from fpdframe.io import read_log
from fpdframe_plugins import ActionCost, Forbidden, IdealStates, LookAhead, Regression

HEATER = np.array(["off", "low", "high"])
COMFORT = IdealStates(where={"indoor": {"min": 20, "max": 21}})


def room(levels, random, outdoor=14):
    pushes = 0.1 * (outdoor - 19) + 0.6 * levels + 0.15 * random.normal(size=len(levels))
    indoor = 19 + lfilter([0, 1], [1, -0.9], pushes)
    return pd.DataFrame({"indoor": indoor.round(2), "heater": HEATER[levels], "outdoor": outdoor})


def tripping(rows, trips, seed):
    """Only the high setting can trip the fuse."""
    random = np.random.default_rng(seed)
    levels = random.integers(3, size=rows)
    frame = room(levels, random).assign(trip="no")
    frame.loc[1 + random.choice(np.flatnonzero(levels[:-1] == 2), trips, False), "trip"] = "yes"
    return read_log(frame, states=["indoor", "trip"], actions=["heater"])


@pytest.mark.parametrize(("rows", "trips", "seed"), [(3_000, 6, 0), (3_000, 30, 1), (90_000, 9, 2)])
def test_a_rare_forbidden_event_rules_out_its_cause_and_nothing_else(rows, trips, seed):
    wishes = LookAhead(COMFORT) + Forbidden(where={"trip": ["yes"]})
    strategy = Designer(tripping(rows, trips, seed), wishes).design().strategy()
    assert {strategy.act({"indoor": x, "trip": "no"}) for x in np.arange(17, 20.4, 0.1)} == {"low"}


def test_each_cell_has_a_rare_events_own_chance():
    model = Designer(tripping(3_000, 6, 0), LookAhead(COMFORT)).design().model.observed_model()
    tripped = np.array([trip == "yes" for _, trip in model.states])
    usual = model.expect(tripped)[~tripped]
    assert usual[:, model.actions.index("high")] == pytest.approx(6 / 1_000, rel=0.15)
    assert not usual[:, model.actions.positions(["off", "low"])].any()


def test_a_long_log_keeps_its_rare_events_at_their_true_rate():
    log = tripping(200_000, 12, 3)
    dynamics = Dynamics(log.states.attributes, log.actions.attributes, log.readings, form="linear")
    yes = log.states.attributes[1].labels.index("yes")
    assert (dynamics.readings.after[:, 1] == yes).sum() == 12
    chances = np.diff(dynamics.equations[1].outlook(dynamics.inputs), prepend=0)[:, yes]
    assert chances.mean() == pytest.approx(12 / 200_000, rel=0.1)
    assert len(dynamics.rows) < 31_000


def test_a_rare_events_jump_is_no_commoner_in_the_noise_than_in_the_log():
    random = np.random.default_rng(0)
    trips, levels = random.random(200_000) < 0.0015, random.integers(3, size=200_000)
    frame = room(levels, random).assign(trip=np.where(np.roll(trips, 1), "yes", "no"))
    frame["indoor"] += lfilter([0, 1], [1, -0.9], -3.0 * trips)
    log = read_log(frame, states=["indoor", "trip"], actions=["heater"], missing=[])
    dynamics = Dynamics(log.states.attributes, log.actions.attributes, log.readings, form="linear")
    assert np.mean(dynamics.equations[0].noise < -1.5) == pytest.approx(0.0015, rel=0.4)


def test_a_danger_that_is_half_forgotten_still_has_a_chance():
    log = tripping(3_000, 6, 0)
    learner = Regression(log.states, log.actions, forgetting=0.998)
    learner.observe_log(log)
    model = learner.offline_model()
    tripped = np.array([trip == "yes" for _, trip in model.states])
    assert model.expect(tripped)[~tripped, model.actions.index("high")].max() > 0


def test_a_long_log_keeps_an_action_that_was_tried_for_a_while(monkeypatch):
    monkeypatch.setattr(selection, "_MOST_ROWS", 4_000)
    random = np.random.default_rng(0)
    levels = (random.random(20_000) < 0.7).astype(int)
    levels[9_000:9_400:2] = 2
    log = read_log(room(levels, random), states=["indoor"], actions=["heater"])
    assert Designer(log, LookAhead(COMFORT)).design().strategy().act({"indoor": 18.5}) == "high"


def test_weather_does_not_make_a_rare_action_seem_unsure():
    """The low setting holds the band for far less, and is a twenty-fifth of the rows."""
    random, rows = np.random.default_rng(1), 3_000
    outdoor = (14.5 + lfilter([1], [1, -0.998], 0.2 * random.normal(size=rows))).round(1)
    frame = room(random.choice(3, rows, p=[0.48, 0.04, 0.48]), random, outdoor)
    log = read_log(frame, states=["indoor"], context=["outdoor"], actions=["heater"])
    wide = IdealStates(where={"indoor": {"min": 19, "max": 22}})
    wishes = LookAhead(wide + ActionCost({"off": 0, "low": 0.2, "high": 0.56}))
    strategy = Designer(log, wishes).design().strategy()
    heating = {strategy.act({"indoor": 19.5, "outdoor": x}) for x in np.arange(13.5, 16, 0.25)}
    assert "low" in heating
    assert "high" not in heating


def test_a_column_of_costs_does_not_make_whole_numbers_be_counted():
    random = np.random.default_rng(0)
    power = random.integers(101, size=1_500)
    indoor = 19 + lfilter([0, 1], [1, -0.9], 0.012 * power - 0.5 + 0.1 * random.normal(size=1_500))
    frame = pd.DataFrame({"indoor": indoor.round(2), "power": power, "kWh": power / 100})
    log = read_log(frame, states=["indoor"], actions=["power"])
    design = Designer(log, LookAhead(COMFORT + ActionCost(column="kWh", weight=0.1))).design()
    assert design.model.rests_on_readings()
    assert 40 <= design.strategy().act({"indoor": 20.5}) <= 70
