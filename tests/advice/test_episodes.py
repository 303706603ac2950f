"""Simulated episodes: a limit on failures, and rows that come in no order."""

import itertools

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fpdframe import Designer
from fpdframe.analysis import assess
from fpdframe.cli.main import app
from fpdframe.io import read_log
from fpdframe_plugins import Forbidden, LookAhead, Reward

PROBLEM = """
[log]
file = "rows.csv"
next_state = { at = "to" }
terminal = "done"
[states]
at = {}
[actions]
move = {}
[[wishes]]
type = "reward"
column = "paid"
"""


def ladder(episodes=400):
    """Quitting pays 0.3, and eight steps onward pay 1."""
    random, rows = np.random.default_rng(0), []
    for _ in range(episodes):
        for rung in itertools.count():
            quits = random.random() < 0.2
            done, paid = quits or rung == 7, 0.3 if quits else float(rung == 7)
            rows.append((f"r{rung}", ["go", "quit"][quits], f"r{rung + 1}", paid, done))
            if done:
                break
    return pd.DataFrame(rows, columns=["at", "move", "to", "paid", "done"])


@pytest.mark.parametrize("share", [1, 0.5])
def test_shuffled_rows_promise_the_truth_or_nothing(share):
    rows = ladder().sample(frac=share, random_state=0)
    log = read_log(rows, states=["at"], actions=["move"], next_state={"at": "to"}, terminal="done")
    design = Designer(log, LookAhead(Reward(column="paid"))).design()
    assert design.strategy().act({"at": "r0"}) == "go"
    found = assess(design)
    if share == 1:
        assert (found.verdict, found["score"].strategy) == ("better", pytest.approx(1, abs=0.02))
    else:
        assert (found.verdict, found.metrics) == ("unclear", ())


def test_the_command_reports_on_a_sample_of_rows(tmp_path):
    ladder().sample(frac=0.5, random_state=0).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "p.toml").write_text(PROBLEM)
    words = ["design", str(tmp_path / "p.toml"), "--report", str(tmp_path / "report.html")]
    result = CliRunner().invoke(app, words)
    assert result.exit_code == 0, result.output
    assert "nothing is promised" in " ".join(result.stdout.split())


@pytest.mark.parametrize(("tries", "kept"), [(3, "run"), (80, "service")])
def test_a_limit_does_not_cling_to_a_habit_that_fails(tries, kept):
    outcomes = [("run", "failed")] * 12 + [("run", "done")] * 988 + [("service", "done")] * tries
    rows = [(n, *x) for n, (act, end) in enumerate(outcomes) for x in (("worn", act), (end, None))]
    frame = pd.DataFrame(rows, columns=["unit", "wear", "act"])
    log = read_log(frame, states=["wear"], actions=["act"], episode="unit")
    strategy = Designer(log, LookAhead(Forbidden(["failed"]))).design().strategy()
    assert strategy.advise({"wear": "worn"}).action == kept
