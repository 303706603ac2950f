"""Real processes, with signals and operating-system limits."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

resource = pytest.importorskip("resource")

MAIN = "from fpdframe.cli.main import main; main()"


def start(*arguments, before="", limits=()):
    def prepare():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for kind, size in limits:
            resource.setrlimit(kind, (size, size))

    command = [sys.executable, "-B", "-c", f"{before}\n{MAIN}", *map(str, arguments)]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=prepare,
        start_new_session=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )


def finish(process):
    err = process.communicate(timeout=120)[1]
    assert "Traceback" not in err
    return process.returncode, err


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_keeps_the_finished_runs(room, workers):
    output, journal = room.parent / "runs.csv", room.parent / "runs.csv.journal"
    process = start("sweep", room, "--seeds", 100_000, "--workers", workers, "--output", output)
    while process.poll() is None and not (journal.exists() and journal.stat().st_size > 50_000):
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGINT)
    assert finish(process)[0] == 130
    assert 100 < len(pd.read_csv(output)) < 100_000


def test_a_kill_during_a_write_leaves_the_earlier_file(room):
    output = room.parent / "rule.csv"
    output.write_text("earlier")
    die = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9)"
    assert finish(start("design", room, "--output", output, before=die))[0] == -9
    assert output.read_text() == "earlier"


@pytest.mark.parametrize("option", [("--output", "rule.json"), ("--report", "page.html")])
def test_a_full_disk_leaves_the_earlier_file(room, option):
    import matplotlib.font_manager  # noqa: F401 - writes its cache while there is room

    output = room.parent / option[1]
    output.write_text("earlier")
    code, err = finish(
        start("design", room, option[0], output, limits=[(resource.RLIMIT_FSIZE, 99)])
    )
    assert code == 2
    assert option[1] in err
    assert output.read_text() == "earlier"
    assert len(list(room.parent.iterdir())) == 3


def test_an_unwritable_folder_is_named(cli, room, monkeypatch):
    real = type(room).open

    def refuse(path, mode="r", *arguments, **keywords):  # permissions do not bind a superuser
        if "x" in mode:
            raise PermissionError(13, "Permission denied", str(path))
        return real(path, mode, *arguments, **keywords)

    monkeypatch.setattr(type(room), "open", refuse)
    code, _, err = cli("design", room, "--output", room.parent / "rule.csv")
    assert code == 2
    assert "rule.csv: Permission denied" in err


@pytest.mark.parametrize("command", ["design", "simulate", "sweep"])
def test_no_output_overwrites_an_input(cli, room, command):
    log = room.with_suffix(".csv")
    before = log.read_bytes()
    assert "is an input" in cli(command, room, "--output", log).err
    assert log.read_bytes() == before


@pytest.mark.parametrize(
    "source",
    [
        '[environment]\ntype = "grid-world"\nsize = 100000',
        '[environment]\ntype = "toy"\nsize = 5000',
        '[log]\nfile = "wide.csv"\n[states]\nc0 = {}\n[actions]\n'
        + "\n".join(f"c{n} = {{}}" for n in range(1, 20)),
    ],
)
def test_a_problem_past_a_limit_is_refused_within_caps_on_memory_and_time(tmp_path, source):
    rows = [[f"c{n}" for n in range(20)], *([str(row)] * 20 for row in range(10))]
    (tmp_path / "wide.csv").write_text("\n".join(map(",".join, rows)))
    (tmp_path / "p.toml").write_text(f'{source}\n[[wishes]]\ntype = "action-cost"\ncosts = {{}}')
    caps = [(resource.RLIMIT_AS, 3 * 2**30), (resource.RLIMIT_CPU, 30)]
    code, err = finish(start("design", tmp_path / "p.toml", limits=caps))
    assert code == 2
    assert "limit" in err
