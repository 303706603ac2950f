"""A sweep resumes only what it can vouch for, and leaves its caller's things alone."""

import errno
import io
import json
import multiprocessing
import os
import re
import threading
from collections import deque
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import loky
import pytest
from typer.testing import CliRunner

from fpdframe import InputError, LimitError
from fpdframe.analysis import sweep
from fpdframe.cli.main import app


@pytest.mark.parametrize(
    ("first", "second"),
    [(1, 2), (deque([1]), deque([2])), (re.compile("a"), re.compile("b")), (1j, 2j)],
)
def test_a_global_within_a_generator_expression_counts(tmp_path, first, second):
    space = {"USED": first, "__name__": "study"}
    exec("def job(x): return ''.join(repr(USED) for _ in range(x))", space)
    for _ in range(2):
        sweep(space["job"], {"x": [1]}, output=tmp_path / "runs.csv")
    space["USED"] = second
    with pytest.raises(InputError, match="another job"):
        sweep(space["job"], {"x": [1]}, output=tmp_path / "runs.csv")


def test_what_cannot_be_digested_is_not_trusted(tmp_path):
    lock, given = threading.Lock(), {"parameters": {"x": [1]}, "output": tmp_path / "runs.csv"}
    with pytest.raises(InputError, match="Pass identity="):
        sweep(lambda x: lock.locked(), **given)
    assert not sweep(lambda x: lock.locked(), **given, identity="mine").result[0]


def test_an_edit_to_a_varied_file_is_noticed(tmp_path):
    header = "state,action,next state,probability\n"
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(header + "x,go,y,1\ny,go,y,1\n")
    problem = tmp_path / "problem.toml"
    problem.write_text(
        '[environment]\nfile = "a.csv"\n[[wishes]]\ntype = "ideal-states"\nstates = ["y"]'
    )
    words = ["sweep", str(problem), "--vary", 'environment.file="a.csv","b.csv"', "--seeds", "1"]
    words += ["--steps", "10", "--json", "--output", str(tmp_path / "runs.csv")]

    def shares():
        return [x["state y"] for x in json.loads(CliRunner().invoke(app, words).stdout)["runs"]]

    assert shares() == [0.9, 0.9]
    (tmp_path / "b.csv").write_text(header + "x,go,y,1\ny,go,x,1\n")
    assert shares() == [0.9, 0.5]


def test_the_callers_loky_executor_lives_on():
    with loky.get_reusable_executor(1) as own:
        assert sweep(lambda x: x, {"x": [1, 2]}, workers=2).result.tolist() == [1, 2]
        assert own.submit(abs, -3).result() == 3


def test_lambdas_are_values_on_a_process_pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        table = sweep(lambda f: f(3), {"f": {"twice": lambda x: 2 * x}}, executor=pool)
    assert table.result.tolist() == [6]


def test_a_lost_cluster_leaves_the_rest_to_local_processes():
    class Lost:
        calls = 0

        def submit(self, job):
            self.calls += 1
            if self.calls in (2, 4):
                raise ConnectionError("closed")
            (future := Future()).cancel()
            future.set_running_or_notify_cancel()
            return future

    with pytest.warns(UserWarning, match=r"executor broke \(ConnectionError: closed\)"):
        assert sweep(lambda x: x, {"x": [1, 2]}, executor=Lost()).result.tolist() == [1, 2]


def test_local_processes_that_cannot_start_say_why(monkeypatch):
    cause = OSError(errno.EMFILE, "Too many open files")
    monkeypatch.setattr(loky.ProcessPoolExecutor, "submit", mock.Mock(side_effect=cause))
    with pytest.raises(BrokenExecutor, match="Too many open files") as caught:
        sweep(lambda x: x, {"x": [1, 2]}, workers=2)
    assert caught.value.__cause__ is cause


@pytest.mark.parametrize("name", ["runs.csv.journal", "runs.csv"])
def test_a_full_disk_is_reported_with_the_file(cli, room, monkeypatch, name):
    output, full = room.with_name("runs.csv"), (errno.ENOSPC, "No space left on device")
    real_open = Path.open

    class Full(io.RawIOBase):
        def writable(self):
            return True

        def write(self, data):
            raise OSError(*full)

    def appending_fails(path, mode="r", *others, **keys):
        if mode == "a":
            return io.TextIOWrapper(io.BufferedWriter(Full()), "utf-8")
        return real_open(path, mode, *others, **keys)

    if name == output.name:  # the journal's header still fits
        monkeypatch.setattr(os, "fsync", mock.Mock(side_effect=[None, OSError(*full)]))
    else:
        monkeypatch.setattr(Path, "open", appending_fails)
    code, _, err = cli("sweep", room, "--seeds", 1, "--steps", 5, "--output", output)
    assert (code, err) == (2, f"error: {output.with_name(name)}: No space left on device.\n")


@pytest.mark.parametrize("threads", [{}, {"worker": 1}])
def test_a_cluster_is_noted_if_it_has_no_workers(cli, room, monkeypatch, threads):
    client = mock.MagicMock()
    client.nthreads.return_value = threads
    monkeypatch.setattr("distributed.Client", mock.Mock(return_value=client))
    with ThreadPoolExecutor(1) as client.get_executor.return_value:
        code, _, err = cli("sweep", room, "--seeds", 1, "--steps", 5, "--scheduler", "mocked")
    assert code == 0
    assert ("The scheduler at mocked has no workers" in err) == (not threads)


def test_on_dask_a_run_that_kills_its_worker_fails_alone():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with (
        pytest.importorskip("dask").config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.Client(host="127.0.0.1", **settings) as client,
        pytest.warns(UserWarning, match="1 of 4 runs failed"),
    ):
        table = sweep(lambda x: x or os._exit(1), {"x": range(4)}, executor=client.get_executor())
    assert table.result.tolist()[1:] == [1, 2, 3]


def test_too_many_runs_are_refused_before_any_is_listed(monkeypatch):
    monkeypatch.setattr("fpdframe.sweeps.sweep._axis", None)
    with pytest.raises(LimitError, match="number of runs"):
        sweep(lambda seed: seed, {"seed": range(6_000_000)})
