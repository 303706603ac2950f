"""Amounts that go with the ending or the next reading, checked in the true plant."""

import numpy as np
import pandas as pd
import pytest

from fpdframe import Designer
from fpdframe.analysis import assess
from fpdframe.io import read_log
from fpdframe_plugins import ActionCost, LookAhead, Reward

STEPS = 40


def corridor(x, action, noise):
    """Leaving to the right pays 1, and to the left −1."""
    after = x + 0.15 * action + 0.03 * noise
    return after, np.sign(after) * (abs(after) > 1), abs(after) > 1


def toll(x, action, noise):
    """Each step costs a little, and leaving to the left much."""
    after, paid, ends = corridor(x, action, noise)
    return after, 1 - paid if ends else 0.02, ends


def border(x, action, noise):
    """Nothing ends. Crossing a line pays 1, and crossing back takes it away."""
    after = 0.9 * x + 0.15 * action + 0.05 * noise
    return after, float(after >= 0.4) - float(x >= 0.4), False


def episodes(plant, choose, count, random):
    rows = []
    for _ in range(count):
        x = random.uniform(-0.5, 0.5)
        for step in range(STEPS):
            after, paid, ends = plant(x, action := choose(x), random.normal())
            rows.append((x, action, paid, after, ends, step == STEPS - 1 and not ends))
            if ends:
                break
            x = after
    return pd.DataFrame(rows, columns=["x", "action", "paid", "after", "ended", "cut"])


def designed(plant, wish, x, after):
    random = np.random.default_rng(0)
    log = read_log(
        episodes(plant, lambda _: random.choice([-1, 1]), 120, random),
        states={"x": x},
        actions=["action"],
        terminal="ended",
        truncated="cut",
        **({"next_state": {"x": "after"}} if after else {}),
    )
    return Designer(log, LookAhead(wish(column="paid"))).design()


def earned(plant, design, count=100):
    strategy = design.strategy(seed=0)
    frame = episodes(plant, lambda x: strategy.act({"x": x}), count, np.random.default_rng(1))
    return frame.paid.sum() / (count if frame.ended.any() else len(frame))


@pytest.mark.parametrize(
    ("plant", "wish", "x", "after", "best"),
    [
        (corridor, Reward, {}, True, 1.0),
        (corridor, Reward, {}, False, 1.0),
        (corridor, Reward, {"edges": [-0.5, 0, 0.5]}, True, 1.0),
        (toll, ActionCost, {}, True, 0.125),
    ],
    ids=["prize", "no next reading", "bins", "cost"],
)
def test_an_amount_for_ending_is_paid_once(plant, wish, x, after, best):
    design = designed(plant, wish, x, after)
    found, truth = assess(design), earned(plant, design)
    assert truth == pytest.approx(best, abs=0.02)
    assert found.verdict == "better"
    assert found.metrics[0].strategy == pytest.approx(truth, abs=0.03)


def test_an_amount_for_arriving_is_not_collected_by_lingering():
    design = designed(border, Reward, {}, True)
    promise = assess(design).metrics[0].strategy
    assert promise <= 1 / STEPS
    assert promise == pytest.approx(earned(border, design), abs=0.005)
