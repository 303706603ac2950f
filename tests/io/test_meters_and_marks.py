"""Amounts, error codes and ending flags as loggers write them, against the clean log."""

import numpy as np
import pandas as pd
import pytest

from fpdframe import InputError
from fpdframe.io import read_log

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
