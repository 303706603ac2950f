import datetime
import multiprocessing
import os
import shutil
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fpdframe import Designer, InputError, Log, TabularEnvironment
from fpdframe.analysis import sweep
from fpdframe.sweeps import executors
from fpdframe.sweeps.digest import fingerprint
from fpdframe_plugins import (
    ActionCost,
    Dirichlet,
    IdealActions,
    IdealStates,
    LookAhead,
    Reward,
    ToyModel,
)

GRID = {
    "wish": {"one": IdealStates([1]), "three": IdealStates([3])},
    "w": [0, 0.5],
    "seed": range(4),
}


def make_job():
    def job(wish, w, seed):  # a closure, which plain pickle could not send
        world = ToyModel()
        designer = Designer(Dirichlet(world.states, world.actions), wish + IdealActions([1], w))
        return designer.run(world, 50, seed=seed)

    return job


@pytest.fixture(scope="module")
def expected():
    return sweep(make_job(), GRID, workers=1)


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        yield client


def test_the_table_is_tidy(expected):
    assert list(expected)[:4] == ["wish", "w", "seed", "state 1"]
    row = expected.iloc[-1]
    assert (row["wish"], row["w"], row["seed"]) == ("three", 0.5, 3)
    assert row["state 3"] == make_job()(IdealStates([3]), 0.5, 3).state_counts[2]


def test_progress_goes_to_standard_error(capsys):
    sweep(lambda n: n, {"n": range(5)}, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "5/5" in err


def test_every_executor_gives_the_same_table(expected, client):
    with ThreadPoolExecutor(3) as threads:
        for how in ({"workers": 2}, {"executor": threads}, {"executor": client.get_executor()}):
            pd.testing.assert_frame_equal(
                sweep(make_job(), GRID, **how), expected, check_exact=True
            )


def test_only_a_long_sweep_moves_to_other_processes(monkeypatch):
    assert set(sweep(lambda n: os.getpid(), {"n": range(5)}).result) == {os.getpid()}
    monkeypatch.setattr(executors, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr(executors, "_SHORT_SECONDS", 0)
    assert set(sweep(lambda n: os.getpid(), {"n": range(5)}).result) != {os.getpid()}


def test_a_failing_run_or_a_dying_worker_loses_no_other():
    def job(n):
        if n == 5:
            os._exit(1)
        return 1 / n

    with pytest.warns(UserWarning, match="2 of 12 runs failed.*ZeroDivisionError"):
        table = sweep(job, {"n": range(12)}, workers=2)
    assert table.n[table.error.notna()].tolist() == [0, 5]
    assert table.result.count() == 10


def test_a_killed_dask_worker_loses_no_run(client, tmp_path):
    def job(n):
        if n == 7 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), 9)
        return n * n

    table = sweep(job, {"n": range(20)}, executor=client.get_executor())
    assert (tmp_path / "killed").exists()
    assert table.result.tolist() == [n * n for n in range(20)]


def test_the_command_runs_on_a_scheduler(cli, client, room):
    command = "sweep", room, "--vary", "w=0,1", "--seeds", 3, "--json"
    assert cli(*command, "--scheduler", client.scheduler.address).json == cli(*command).json


def test_an_interrupted_sweep_resumes(tmp_path):
    calls, output = [], tmp_path / "runs.csv"

    def job(n):
        calls.append(n)
        if calls == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return {"third": n / 3, "text": "=1+1", "nothing": np.nan}

    with pytest.raises(KeyboardInterrupt):
        sweep(job, {"n": range(6)}, output=output, identity="thirds")
    assert len(pd.read_csv(output)) == 3
    with (tmp_path / "runs.csv.journal").open("a") as journal:
        journal.write('{"parameters": {"n": 3}, "res')  # as a kill would leave it
    resumed = sweep(job, {"n": range(6)}, output=output, identity="thirds")
    assert calls == [0, 1, 2, 3, 0, 2, 3, 4, 5]  # the oldest and the newest are checked
    pd.testing.assert_frame_equal(resumed, sweep(job, {"n": range(6)}), check_exact=True)
    assert pd.read_csv(output).text[0] == "'=1+1"

    with pytest.raises(InputError, match="another job"):
        sweep(lambda n: n, {"n": range(6)}, output=output)
    assert len(pd.read_csv(output)) == 6
    output.unlink()
    assert sweep(lambda n: n, {"n": [1]}, output=output).result.tolist() == [1]


def test_digests_of_version_1_stay_as_they_were_released():
    room = TabularEnvironment(np.full((2, 2, 2), 0.5), ["a", "b"], ["x", "y"])
    log = Log(2, 2, [0, 1], [0, 1], [1, 0])
    released = {
        "7b8c26717fdc9860": np.arange(3.0),
        "56bd6b9b5ee736ea": {"a": (1, 2.5, None), "b": {1, 2}},
        "0a9ac0c8480864e9": LookAhead(IdealStates(["a"]) + ActionCost({"x": 1})),
        "a615eb86728ef348": Reward([1, 2]),
        "12f04ede831da101": Dirichlet(2, 2),
        "068491fb9f7e1f06": Designer(room, IdealStates(["a"])),
        "f311a2693962f735": log,
        "e8173743034c0dcc": Designer(log, IdealStates([0])),
    }
    assert [fingerprint(value, 1) for value in released.values()] == list(released)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: pd.DataFrame({"a": [n]}),
        lambda n: pd.Series([n]),
        lambda n: datetime.date(2020, 1, n),
        lambda n: np.array([str(n)], dtype=object),
        Decimal,
    ],
)
def test_data_is_digested_by_its_content(make):
    assert fingerprint(make(1), 2) == fingerprint(make(1), 2) != fingerprint(make(2), 2)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_journal_opens(tmp_path, version):
    stored = Path(__file__).parents[1] / "stored" / f"sweep-{version}.journal"
    shutil.copy(stored, tmp_path / "a.csv.journal")
    (tmp_path / "a.csv").touch()
    given = {"output": tmp_path / "a.csv", "identity": "square"}
    assert sweep(None, {"n": [2, 3]}, **given, recheck=False).result.tolist() == [4, 9]
    assert sweep(lambda n: n * n, {"n": [2, 3, 4]}, **given).result.tolist() == [4, 9, 16]
    assert (tmp_path / "a.csv.journal").read_text().startswith(stored.read_text())
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n": []}, "one or more"),
        ({"n": [1, 1]}, "none repeated"),
        ({"n": [np.random.default_rng(0)]}, "Generator"),
        ({"n": range(10**4), "m": range(10**4)}, "limit"),
    ],
)
def test_bad_parameters_are_refused(parameters, message, tmp_path):
    with pytest.raises(InputError, match=message):
        sweep(print, parameters, output=tmp_path / "a.csv")


def test_a_changed_job_or_value_is_never_resumed(tmp_path):
    def scaled(factor, n):
        return factor * n

    sweep(partial(scaled, 1), {"n": [1]}, output=tmp_path / "a.csv")
    assert sweep(partial(scaled, 1), {"n": [1, 2]}, output=tmp_path / "a.csv").result[1] == 2
    with pytest.raises(InputError, match="another job"):
        sweep(partial(scaled, 100), {"n": [1]}, output=tmp_path / "a.csv")

    def first_cell(model):
        return model.transitions[0, 0, 0]

    for success in (0.9, 0.5):
        model = TabularEnvironment(ToyModel(success=success).transitions)
        table = sweep(first_cell, {"model": [model]}, output=tmp_path / "b.csv")
        assert table.result.tolist() == [success]


def test_a_sweep_outlives_a_broken_executor():
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, context) as pool, pytest.warns(UserWarning, match="broke|failed"):
        table = sweep(lambda n: os._exit(1) if n == 3 else n, {"n": range(10)}, executor=pool)
    assert table.n[table.error.notna()].tolist() == [3]


def test_a_local_pool_that_breaks_at_a_retry_loses_no_run(monkeypatch):
    class Flaky(ThreadPoolExecutor):
        refusals = 2  # the first try, and the retry

        def submit(self, *arguments):
            self.refusals -= 1
            if self.refusals >= 0:
                raise BrokenExecutor
            return super().submit(*arguments)

        def shutdown(self, kill_workers):
            """The same pool stands in for the one that is started next."""

    pool = Flaky(1)
    monkeypatch.setattr("loky.ProcessPoolExecutor", lambda *_, **__: pool)
    assert sweep(lambda n: n, {"n": [7]}, workers=2).result.tolist() == [7]
    assert pool.refusals < 0
