"""Reading simulated logs, beside the plain pandas script that does the same job.

Both read the file, parse its times, sort, bin and count the transitions, and their counts must
agree. Each time is that of the first call in a new process, without the imports, since that is the
call that users make. The memory is the process's peak.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from harness import FPDFRAME, Row, duration, process_seconds, times, within

BINS = {"states": {"Ti": {"edges": [17, 18, 19, 20, 21]}}, "actions": {"Ph": {"edges": [1, 60]}}}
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

# The pieces of the pandas scripts.
READ = "d = pd.read_csv(path);"
TIMED = "d['time'] = pd.to_datetime(d['time']); d = d.sort_values('time');"
# A step's action is the one in force halfway from its state's reading to the next step's.
RESAMPLED = (
    "e = d.set_index('time', drop=False); e['time'] = e.time.where(e.Ti.notna()); e = e.ffill();"
    "d = e.resample('1min').ffill(); grid = d.index.to_series();"
    "read = grid - (grid - d.time) % pd.Timedelta('1min');"
    "halfway = (read + (read.shift(-1) - read) / 2).fillna(grid) - pd.Timedelta('1ms');"
    "d['Ph'] = e.Ph.reindex(halfway, method='ffill').to_numpy();"
)
BINNED = (
    "cut = lambda x, edges: pd.cut(x, [-np.inf, *edges, np.inf], right=False, labels=False);"
    "s, a = cut(d['Ti'], [17, 18, 19, 20, 21]), cut(d['Ph'], [1, 60]); n = s.shift(-1);"
)
LINKED = "n = n.where(d['time'].diff().shift(-1) == pd.Timedelta('1min'));"
COUNTED = "counts = pd.DataFrame({'s': s, 'a': a, 'n': n}).value_counts()"
USUAL = TIMED + BINNED + LINKED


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
    return path


def forms(table, folder):
    """Each form's name, its file, the keys that read it, and the pandas script."""
    size, random, path = len(table), np.random.default_rng(0), folder / "log.csv"
    timed = BINS | {"time": "time"}

    def changed(**columns):
        return pa.table({name: table[name] for name in table.column_names} | columns)

    yield "ISO times", save(table, path), timed, READ + USUAL
    with gzip.open(packed := folder / "log.csv.gz", "wb", 1) as stream:
        stream.write(path.read_bytes())
    yield "gzip", packed, timed, READ + USUAL
    pyarrow.parquet.write_table(table, typed := folder / "log.parquet")
    yield "Parquet", typed, timed, "d = pd.read_parquet(path);" + USUAL
    yield "no times", save(table.drop_columns("time"), path), BINS, READ + BINNED

    offsets = pc.binary_join_element_wise(table["time"].cast(pa.string()), "+01:00", "")
    yield "times with a UTC offset", save(changed(time=offsets), path), timed, READ + USUAL
    commas = {
        x: pc.replace_substring(table[x].cast(pa.string()), ".", ",") for x in ("Ph", "Ti", "Ta")
    }
    save(changed(time=pc.strftime(table["time"], "%d.%m.%Y %H:%M"), **commas), path, ";")
    script = "d = pd.read_csv(path, sep=';', decimal=',');"
    script += USUAL.replace("(d['time'])", "(d['time'], format='%d.%m.%Y %H:%M')")
    yield "day-first dates and decimal commas", path, timed, script

    save(changed(site=np.arange(size) * 100 // size).take(random.permutation(size)), path)
    script = READ + USUAL.replace("('time')", "(['site', 'time'])")
    script += "n = n.where(d['site'].shift(-1) == d['site']);"
    yield "100 episodes, shuffled", path, timed | {"episode": "site"}, script

    words = {"s": ["cold", "mild", "warm", "hot"], "a": ["off", "low", "high"]}
    labels = {x: pa.array(y).take(random.integers(len(y), size=size)) for x, y in words.items()}
    keys, script = {"states": "s", "actions": "a"}, READ + "s, a, n = d['s'], d['a'], "
    yield "text labels", save(pa.table(labels), path), keys, script + "d['s'].shift(-1);"
    whole = pa.table({"s": labels["s"][:-1], "a": labels["a"][:-1], "n": labels["s"][1:]})
    keys = keys | {"next_state": {"s": "n"}}
    yield "whole transitions", save(whole, path), keys, script + "d['n'];"
    save(whole.take(random.permutation(size - 1)), path)
    yield "whole transitions, shuffled", path, keys, script + "d['n'];"

    save(changed(Ph=pc.if_else(np.arange(size) % 5 == 0, table["Ph"], None)), path)
    keys = timed | {"actions": {"Ph": {"edges": [1, 60], "fill": "previous"}}}
    script = READ + TIMED + "d['Ph'] = d['Ph'].ffill();" + BINNED + LINKED
    yield "actions on change", path, keys, script

    seconds = np.cumsum(random.integers(1, 120, size)) + np.datetime64("2005-01-01", "s")
    script = READ + TIMED + RESAMPLED + BINNED
    yield (
        "events, resampled",
        save(changed(time=seconds), path),
        timed | {"resample": "1 min"},
        script,
    )

    half = table[: size // 2]
    parts = (
        pa.table({"time": half["time"], "id": [x] * len(half), "value": half[x]})
        for x in ("Ti", "Ph")
    )
    script = READ + "d = d.pivot(index='time', columns='id', values='value').reset_index();" + USUAL
    keys = timed | {"long": {"name": "id", "value": "value"}}
    yield "a long table", save(pa.concat_tables(parts), path), keys, script


def first_call(imports, job, path):
    """The seconds, the peak of memory in MiB, and the sorted counts."""
    script = (
        f"import sys, time; {imports}; path = sys.argv[1]; start = time.perf_counter(); {job};"
        "took = time.perf_counter() - start;"
        "peak = int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024;"
        "print([took, peak, sorted(counts.tolist())])"
    )
    return json.loads(subprocess.check_output([sys.executable, "-c", script, path]))


def compare(workload, path, keys, script, repeat):
    call = f"counts = read_log(path, **{keys}).transition_counts.data"
    jobs = (
        ("from fpdframe.io import read_log", call),
        ("import numpy as np, pandas as pd", script + COUNTED),
    )
    runs = [[first_call(*job, path) for job in jobs] for _ in range(repeat)]
    (ours, held, counts), (theirs, their_held, their_counts) = map(min, zip(*runs, strict=True))
    # pandas adds a last step, and an action that lies just halfway may round to either side.
    slips = 1e-3 * sum(counts) if "resample" in keys else 1
    assert np.abs(np.subtract(counts, their_counts)).sum() <= slips, workload
    row = Row(
        workload,
        f"{duration(ours)}, {held:,.0f} MiB",
        f"pandas: {duration(theirs)}, {their_held:,.0f} MiB",
        f"{times(theirs / ours)} as fast",
        "≥ 1×, no more memory",
        theirs >= ours and held <= their_held,
    )
    return row, theirs / ours


def rows():
    with tempfile.TemporaryDirectory() as name:
        (problem := Path(name, "problem.toml")).write_text(PROBLEM)
        for size in (1_000_000, 10_000_000):
            ratios = []
            for form, *job in forms(simulated(size), Path(name)):
                row, ratio = compare(f"{size:,} rows, {form}", *job, 3 if size < 10**7 else 1)
                ratios.append(ratio)
                yield row
            mean = np.exp(np.log(ratios).mean())
            yield Row(
                f"{size:,} rows, geometric mean",
                "",
                "",
                f"{times(mean)} as fast",
                "≥ 2×",
                mean >= 2,
            )
        for size in (1_000, 1_000_000, 10_000_000):
            path = save(simulated(size), Path(name, "log.csv"))
            command = process_seconds(FPDFRAME, "design", problem, "--json", repeat=2)
            script = (
                f"import numpy as np, pandas as pd; path = {str(path)!r};{READ}{USUAL}{COUNTED}"
            )
            baseline = process_seconds(sys.executable, "-c", script, repeat=2)
            yield within(
                f"{size:,} rows, `fpdframe design`", command, "the pandas script", baseline
            )
