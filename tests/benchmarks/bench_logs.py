"""Reading simulated logs.

pandas only reads each file, and leaves its times as text. fpdframe also interprets the times,
orders the rows, finds the gaps, bins the numbers and counts the transitions. Each time is that of
the first call in a new process, without the imports, since that is the call that users make.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from harness import FPDFRAME, process_seconds, within

COLUMNS = {
    "states": {"Ti": {"edges": [17, 18, 19, 20, 21]}},
    "actions": {"Ph": {"edges": [1, 60]}},
}
PROBLEM = """
[log]
file = "log.csv"
time = "time"
[states]
Ti = { edges = [17, 18, 19, 20, 21] }
[actions]
Ph = { edges = [1, 60] }
[[wishes]]
type = "ideal-states"
where = { Ti = { min = 20, max = 21 } }
"""


def simulated(size):
    """A row a minute, with one reading in a thousand missing."""
    random = np.random.default_rng(size)
    return pa.table(
        {
            "time": np.datetime64("2005-01-01", "s") + 60 * np.arange(size),
            "Ph": (random.uniform(0, 100, size) * random.integers(2, size=size)).round(1),
            "Ti": pa.array(random.normal(19, 1.5, size).round(3), mask=random.random(size) < 1e-3),
            "Ta": random.normal(5, 4, size).round(1),
        }
    )


def save(table, path, delimiter=","):
    options = pyarrow.csv.WriteOptions(delimiter=delimiter, quoting_style="none")
    pyarrow.csv.write_csv(table, path, options)


def european(table):
    """The same log with day-first dates and decimal commas."""
    days = pc.strftime(table["time"], "%d.%m.%Y %H:%M")
    numbers = {
        name: pc.replace_substring(table[name].cast(pa.string()), ".", ",")
        for name in table.column_names[1:]
    }
    return pa.table({"time": days, **numbers})


def with_offsets(table):
    times = pc.binary_join_element_wise(table["time"].cast(pa.string()), "+01:00", "")
    return table.set_column(0, "time", times)


def labelled(size):
    random = np.random.default_rng(size)
    words = {"room": ["cold", "mild", "warm", "hot"], "heater": ["off", "low", "high"]}
    return pa.table(
        {
            name: pa.array(each).take(random.integers(len(each), size=size))
            for name, each in words.items()
        }
    )


def transition_table(size):
    """Four actions a state, each with four random successors."""
    random, row = np.random.default_rng(size), np.arange(size)
    return pa.table(
        {
            "state": row // 16,
            "action": row // 4 % 4,
            "next state": random.integers(size // 16, size=size),
            "probability": np.full(size, 0.25),
            "reward": random.normal(size=size).round(3),
        }
    )


def first_call(imports, call, path):
    script = (
        f"import sys, time; {imports}; path = sys.argv[1]; start = time.perf_counter();"
        f"{call}; print(time.perf_counter() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script, path]))


def log_call(**keys):
    return f"read_log(path, **{COLUMNS | keys}).counts"


def compare(workload, path, size, call, peer="read_csv(path)", at_most=2):
    jobs = (
        (f"from fpdframe.io import {call.partition('(')[0]}", call),
        ("import pandas", f"pandas.{peer}"),
    )
    ours, theirs = np.min([[first_call(*job, path) for job in jobs] for _ in range(3)], axis=0)
    return within(f"{size:,} rows, {workload}", ours, "pandas reads it", theirs, at_most)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        problem = path.with_name("problem.toml")
        problem.write_text(PROBLEM)
        for size in (1_000, 1_000_000, 10_000_000):
            table, target = simulated(size), 2 if size > 1_000 else None
            save(table, path)
            yield compare("ISO times", path, size, log_call(time="time"), at_most=target)
            command = process_seconds(FPDFRAME, "design", problem, "--json", repeat=2)
            script = f"import pandas; pandas.read_csv({str(path)!r})"
            baseline = process_seconds(sys.executable, "-c", script, repeat=2)
            workload = f"{size:,} rows, `fpdframe design`"
            yield within(workload, command, "a script in which pandas reads it", baseline, target)
            if target is not None:
                yield from other_forms(table, path)

        size, path = 10_000, path.with_suffix(".xlsx")
        simulated(size).to_pandas().to_excel(path, index=False)
        yield compare(
            "workbook", path, size, log_call(time="time"), "read_excel(path, engine='calamine')"
        )


def other_forms(table, path):
    size, timed = len(table), log_call(time="time")
    save(table.drop_columns("time"), path)
    yield compare("no times", path, size, log_call())
    save(with_offsets(table), path)
    yield compare("times with a UTC offset", path, size, timed)
    save(european(table), path, ";")
    peer = "read_csv(path, sep=';', decimal=',')"
    yield compare("day-first dates and decimal commas", path, size, timed, peer)
    sites = table.append_column("site", pa.array(np.arange(size) * 100 // size))
    save(sites.take(np.random.default_rng(0).permutation(size)), path)
    yield compare("100 episodes, shuffled", path, size, log_call(time="time", episode="site"))
    save(labelled(size), path)
    yield compare("text labels", path, size, log_call(states=["room"], actions=["heater"]))
    save(transition_table(size), path)
    yield compare("transition table", path, size, "read_mdp(path)", at_most=None)
