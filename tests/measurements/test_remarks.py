"""What the output says of a log that cannot carry the wishes, and rules that must not stray."""

import numpy as np
import pandas as pd
import pytest

from fpdframe import Designer
from fpdframe.analysis import assess, simplify
from fpdframe.io import read_log, read_problem
from fpdframe_plugins import ActionCost, IdealStates, LookAhead

BAND = IdealStates(where={"x": {"min": 20, "max": 21}})


def room(choose, steps=800, seed=0, delay=False):
    random, x, last, rows = np.random.default_rng(seed), 19.0, 1.0, []
    for _ in range(steps):
        rows.append((round(x, 2), u := choose(x, random)))
        x += 0.05 * (5 - x) + 0.7 * (last if delay else u) + 0.15 * random.normal()
        last = u
    return pd.DataFrame(rows, columns=["x", "u"])


def loosely(x, random):
    return int(np.clip(round(1 + 0.4 * (19.5 - x) + 0.7 * random.normal()), 0, 2))


def assessed(frame, wishes=BAND, action=None):
    log = read_log(frame, states=["x"], actions={"u": action or {}})
    return assess(Designer(log, LookAhead(wishes)).design())


def test_simple_rules_stay_in_the_logged_range_though_leaving_it_is_cheap():
    frame = room(loosely)
    log = read_log(frame, states=["x"], actions=["u"])
    design = Designer(log, LookAhead(ActionCost([0, 1, 2]))).design()
    strategy = simplify(design).design.strategy()
    true = room(lambda x, _: strategy.act(x), seed=1)
    assert true.x.min() > frame.x.min() - 1


def test_simple_rules_do_not_trade_a_target_away(tmp_path):
    room(loosely).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "room.toml").write_text(
        'log = {file = "log.csv"}\nstates = {x = {}}\nactions = {u = {}}\nwishes = [\n'
        '{type = "ideal-states", where = {x = {min = 20, max = 21}}, target = 0.5},\n'
        '{type = "action-cost", costs = [0, 1, 2]}]\n'
    )
    design = read_problem(tmp_path / "room.toml").design
    rules = simplify(design)
    strategy = (design if rules is None else rules.design).strategy(0)
    assert room(lambda x, _: strategy.act(x), 6_000, seed=1).x.between(20, 21).mean() > 0.3


def test_a_wish_that_the_log_never_met_is_named():
    found = assessed(room(loosely), IdealStates(where={"x": {"min": 26, "max": 27}}))
    assert found.verdict == "unclear"
    assert found.remarks[0].startswith("The log never had “x 26 to 27”")


def test_a_reading_that_may_stand_for_none_is_named():
    frame = room(loosely)
    assert not any("missing" in remark for remark in assessed(frame).remarks)
    frame.loc[400:2_000:10, "x"] = 0  # so often that it may be "off", and is read
    assert any("x has the reading 0" in remark for remark in assessed(frame).remarks)


def test_a_delayed_effect_is_told():
    frame = room(lambda _, random: random.uniform(0.2, 2), delay=True)
    assert (
        "Each unit of u 1 back raises x by 0.7 a step."
        in assessed(frame, action={"lags": 1}).learnt
    )


@pytest.mark.parametrize(
    ("choose", "reason"),
    [
        (lambda x, _: round(1 + 0.3 * (20 - x), 3), "followed the readings"),
        (lambda *_: 1, "never changed"),
    ],
)
def test_an_action_that_never_varied_freely_is_named(choose, reason):
    assert assessed(room(choose)).learnt[0].startswith(f"u {reason}")
