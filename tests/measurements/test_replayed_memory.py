"""A strategy that remembers, from a log of measurements, against its course in the true world."""

import numpy as np
import pandas as pd
import pytest

from fpdframe import Designer
from fpdframe.analysis import assess
from fpdframe.io import read_log
from fpdframe_plugins import During, IdealActions, IdealStates, LookAhead, SwitchingCost

BAND = IdealStates(where={"x": {"min": 20, "max": 21}})


def room(choose, steps, seed):
    random, x, rows = np.random.default_rng(seed), 20.0, []
    for _ in range(steps):
        rows.append((round(x, 2), u := choose(x)))
        x += 0.03 * (10 - x) + 0.6 * u + 0.1 * random.normal()
    return pd.DataFrame(rows, columns=["x", "u"])


@pytest.fixture(scope="module")
def log():
    """The thermostat has a memory of its own, which no rule on the reading reproduces."""
    random, is_on = np.random.default_rng(0), False

    def thermostat(x):
        nonlocal is_on
        is_on = x < 19 or (is_on and x < 22)
        return int(is_on != (random.random() < 0.05))

    return read_log(room(thermostat, 1_000, 0), states=["x"], actions=["u"])


def judged(log, wishes):
    design = Designer(log, LookAhead(wishes)).design()
    return assess(design), room(design.strategy(0).act, 4_000, 1)


def test_the_last_action_is_carried_through_the_replay(log):
    found, true = judged(log, BAND + SwitchingCost(0.5))
    inside, switches = true.x.between(20, 21).mean(), (true.u.diff() != 0).mean()
    assert found["time"].strategy == pytest.approx(inside, abs=0.03)
    assert found["cost"].strategy == pytest.approx(switches, abs=0.02)
    gain = inside - found["time"].logged - 0.5 * (switches - found["cost"].logged)
    assert found.gain_interval == pytest.approx((gain, gain), abs=0.08)
    plain = assess(Designer(log, LookAhead(BAND)).design())
    assert found["time"].random == pytest.approx(plain["time"].random)


def test_a_wish_for_some_steps_is_a_mean_over_those(log):
    found, true = judged(log, BAND + During(IdealActions([0]), [2], period=2, weight=0.5))
    (wished,) = (each for each in found if each.kind == "time" and "action" in each.wish)
    inside, off = true.x.between(20, 21).mean(), (true.u[1::2] == 0).mean()
    assert wished.strategy == pytest.approx(off, abs=0.03)
    assert wished.logged == pytest.approx((log.action[1::2] == 0).mean())
    gain = inside - found["time"].logged + 0.5 * (off - wished.logged) / 2
    assert found.gain_interval == pytest.approx((gain, gain), abs=0.08)
