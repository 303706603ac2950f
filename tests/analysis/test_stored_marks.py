"""Marks that release 0.1.0 wrote, for problems whose designs and outcomes have since moved."""

import io
import json
import shutil
import sys
from pathlib import Path

import pytest

from fpdframe import Designer, InputError
from fpdframe.analysis import trade_off, tune
from fpdframe_plugins import IdealActions, IdealStates, LinearGaussian, LookAhead

STORED = Path(__file__).parents[1] / "stored"
WEIGHTS = [0.01, 0.1, 0.2, 0.3, 0.5, 1, 3, 100]


def marks_in(path):
    return json.loads(path.read_text())["marks"]


def curve_of(model, state=6, weights=lambda w: (1, w)):
    def family(w):
        first, second = weights(w)
        return Designer(model, LookAhead(IdealStates([state], first) + IdealActions([3], second)))

    return trade_off(family, WEIGHTS)


def test_marks_for_a_log_open_whole_and_stay_as_they_were(cli, room, monkeypatch):
    file = Path(shutil.copy(STORED / "marks-1-room.json", room.with_suffix(".marks.json")))
    released = marks_in(file)
    monkeypatch.setattr(sys, "stdin", io.StringIO("3\n"))
    for _ in range(2):  # one mark is added, and then the mixed file is opened
        done = cli("tune", room, "--marks", 9, "--json")
        given = [(each["weight"], each["mark"]) for each in done.json["marks"]]
        assert given[:8] == [(each["value"], each["mark"]) for each in released]
        assert given[8][1] == 3
        assert "were given under another release" in done.err
        assert marks_in(file)[:8] == released


def test_marks_for_the_papers_model_choose_the_weight_that_they_chose():
    """The simulated marker liked action 3 at 70% of the steps, which then took a weight of 0.3."""
    with pytest.warns(UserWarning, match="8 of its 8 marks"):
        tuning = tune(
            curve_of(LinearGaussian.paper()), None, marks=8, file=STORED / "marks-1-paper.json"
        )
    assert tuning.choice.value == 0.3


@pytest.mark.parametrize(
    ("other", "reason"),
    [({"state": 5}, "they judge 'state 6'"), ({"weights": lambda w: (w, 1)}, "the other way")],
)
def test_released_marks_for_other_wishes_are_refused(other, reason):
    curve = curve_of(LinearGaussian.paper(), **other)
    with pytest.raises(InputError, match=reason):
        tune(curve, None, marks=8, file=STORED / "marks-1-paper.json")


def test_marks_for_another_model_are_refused_unless_the_release_differs(tmp_path, monkeypatch):
    file, other = tmp_path / "marks.json", curve_of(LinearGaussian(prior=1))
    first = tune(curve_of(LinearGaussian.paper()), lambda shown: 2, marks=2, file=file)
    with pytest.raises(InputError, match="no weight gives their outcomes"):
        tune(other, None, marks=2, file=file)
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99.0")
    with pytest.warns(UserWarning, match="another release"):
        assert tune(other, None, marks=2, file=file).marks == first.marks
