"""A resumed sweep makes stored runs again, and so sees what its digest cannot."""

import itertools
import math
import shutil
import types
from pathlib import Path

import pandas as pd
import pytest

from fpdframe import InputError
from fpdframe.analysis import sweep

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "runs.csv"


def contents(output):
    return output.read_bytes(), Path(f"{output}.journal").read_bytes()


@pytest.mark.parametrize("values", [[0, 1, 2], [0, 1, 2, 3]])
def test_an_edited_helper_or_file_gives_new_results_and_the_old_are_kept(output, values):
    helper, data = types.ModuleType("helper"), output.with_name("shift.txt")
    helper.factor = 1
    data.write_text("0")

    def job(x):
        return helper.factor * x + int(data.read_text())

    sweep(job, {"x": [0, 1, 2]}, output=output)
    before, helper.factor = contents(output), 100
    with pytest.warns(UserWarning, match=r"'result' was 2 and is now 200.*runs\.old-1\.csv"):
        assert sweep(job, {"x": values}, output=output).result.tolist() == [100 * x for x in values]
    data.write_text("5")
    with pytest.warns(UserWarning, match=r"runs\.old-2\.csv"):
        sweep(job, {"x": values}, output=output)
    assert sweep(job, {"x": values}, output=output).result.tolist()[:3] == [5, 105, 205]

    kept = output.with_name("runs.old-1.csv")
    assert contents(kept) == before
    assert sweep(job, {"x": [0, 1, 2]}, output=kept, recheck=False).result.tolist() == [0, 1, 2]


def test_a_column_that_never_repeats_is_kept_and_hides_no_change(output):
    clock, factor = itertools.count(), 1

    def run():
        def job(x):
            return {"y": factor * x, "clock": next(clock)}

        return sweep(job, {"x": [1, 2]}, output=output, identity="timed").to_dict("list")

    first = run()
    with pytest.warns(UserWarning, match="'clock' are resumed unchecked"):
        assert run() == first
    factor = 100
    with pytest.warns(UserWarning, match="'y' was 1 and is now 100"):
        assert run()["y"] == [100, 200]


def test_a_random_count_that_repeats_by_chance_is_no_change(output):
    tosses, given = iter([0, 1, 1, 1, 0]), {"output": output, "identity": "coin"}
    sweep(lambda x: next(tosses), {"x": [1]}, **given)
    with pytest.warns(UserWarning, match="resumed unchecked"):
        assert sweep(lambda x: next(tosses), {"x": [1]}, **given).result.tolist() == [0]


def test_rounding_and_nan_are_no_change_and_a_new_column_is_one(output):
    def run(**result):
        return sweep(lambda x: result, {"x": [1]}, output=output, identity="given")

    run(y=0.3, z=math.nan)
    assert run(y=0.1 + 0.2, z=math.nan).y[0] == 0.3
    with pytest.warns(UserWarning, match="'w' was None and is now 1"):
        assert run(y=0.3, z=math.nan, w=1).w[0] == 1


def test_a_stored_run_that_now_fails_changes_no_file(output):
    data = output.with_name("data.txt")
    data.write_text("a")
    sweep(lambda x: data.read_text(), {"x": [1]}, output=output)
    before = contents(output)
    data.unlink()
    with pytest.raises(InputError, match=r"now fails \(FileNotFoundError.*recheck=False"):
        sweep(lambda x: data.read_text(), {"x": [1, 2]}, output=output)
    assert contents(output) == before


def test_runs_of_the_released_agent_are_kept_and_never_mixed_with_new_ones(cli, room, output):
    stored = Path(__file__).parents[1] / "stored" / "sweep-1-room.journal"
    shutil.copy(stored, f"{output}.journal")
    output.touch()
    command = "sweep", room, "--steps", 100, "--learn", "--json", "--seeds"
    released = cli(*command, 2, "--output", output, "--no-recheck").json["runs"]
    resumed = cli(*command, 3, "--output", output)
    assert resumed.json == cli(*command, 3).json
    assert resumed.json["runs"][:2] != released
    assert resumed.err.startswith("warning: The job no longer gives its stored results")
    kept = output.with_name("runs.old-1.csv")
    assert pd.read_csv(kept).to_dict("records") == released
    assert contents(kept)[1] == stored.read_bytes()
