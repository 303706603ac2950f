"""Reading simulated logs.

pandas only reads each file, and leaves its times as text. fpdframe also interprets the times,
orders the rows, finds the gaps, bins the numbers and counts the transitions.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from harness import FPDFRAME, process_seconds, seconds, within

from fpdframe.io import read_log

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


def compare(workload, path, size, read=pd.read_csv, at_most=2, **keys):
    jobs = (lambda: read_log(path, **COLUMNS, **keys).counts, lambda: read(path))
    ours, theirs = np.min([[seconds(job, repeat=1) for job in jobs] for _ in range(3)], axis=0)
    return within(f"{size:,} rows, {workload}", ours, "pandas reads it", theirs, at_most)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        problem = path.with_name("problem.toml")
        problem.write_text(PROBLEM)
        for size in (1_000, 1_000_000, 10_000_000):
            table, target = simulated(size), 2 if size > 1_000 else None
            save(table, path)
            yield compare("ISO times", path, size, at_most=target, time="time")
            command = process_seconds(FPDFRAME, "design", problem, "--json", repeat=2)
            script = f"import pandas; pandas.read_csv({str(path)!r})"
            baseline = process_seconds(sys.executable, "-c", script, repeat=2)
            workload = f"{size:,} rows, `fpdframe design`"
            yield within(workload, command, "a script in which pandas reads it", baseline, target)
            if target is None:
                continue
            save(table.drop_columns("time"), path)
            yield compare("no times", path, size)
            save(european(table), path, ";")
            read = partial(pd.read_csv, sep=";", decimal=",")
            yield compare("day-first dates and decimal commas", path, size, read, time="time")
            random = np.random.default_rng(0)
            sites = table.append_column("site", pa.array(np.arange(size) * 100 // size))
            save(sites.take(random.permutation(size)), path)
            yield compare("100 episodes, shuffled", path, size, time="time", episode="site")

        size, path = 10_000, path.with_suffix(".xlsx")
        simulated(size).to_pandas().to_excel(path, index=False)
        yield compare("workbook", path, size, pd.read_excel, time="time")
