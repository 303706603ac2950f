"""Advice from simulated logs, judged in the true world."""

import itertools

import joblib
import numpy as np
import pandas as pd
from harness import Row

import safe_improvement
from logged_worlds import FAMILIES, trial

#: States, rows, and how many logs. Seeds start where no test or choice of a constant has been.
SIZES = (
    (10, 300, 60),
    (10, 3_000, 60),
    (100, 3_000, 40),
    (100, 30_000, 30),
    (1_000, 30_000, 6),
    (1_000, 1_000_000, 4),
)
FIRST_SEED = 10_000
#: An effect is large if there is the data to see it: about a hundred rows a state.
AMPLE = 100


def in_parallel(job, arguments):
    return joblib.Parallel(-1)(joblib.delayed(job)(*each) for each in arguments)


def families():
    for family in FAMILIES:
        cases = [
            (family, size, steps, FIRST_SEED + n)
            for size, steps, logs in SIZES
            for n in range(logs)
        ]
        found = pd.DataFrame(in_parallel(trial, cases))
        holds, better = found.holds.mean(), (found.verdict == "better").mean()
        name = f"{family.capitalize()}, {len(found)} logs"
        errors = f"median error {100 * found.error.abs().median():.1f} points"
        yield Row(
            f"{name}: the 90% interval holds", f"{holds:.0%}", errors, "", "≥ 85%", holds >= 0.85
        )
        if family == "no effect":
            yield Row("… the verdict is “better”", f"{better:.1%}", "", "", "≤ 10%", better <= 0.1)
        if family == "large effect":
            ample = found[[steps >= AMPLE * size for _, size, steps, _ in cases]]
            for title, each in (("in all", found), (f"with {AMPLE} rows a state or more", ample)):
                better, closed = (each.verdict == "better").mean(), each.closed.mean()
                yield Row(
                    f"… the verdict is “better”, {title}",
                    f"{better:.0%}",
                    "",
                    "",
                    "≥ 95%",
                    better >= 0.95,
                )
                yield Row(
                    f"… the gap closed, {title}", f"{closed:.0%}", "", "", "≥ 85%", closed >= 0.85
                )


def peers():
    qualities, sizes = (0.5, 0.9), (10, 50, 200, 2_000)
    jobs = [(FIRST_SEED + n, qualities, sizes) for n in range(300)]
    rows = in_parallel(lambda *each: list(safe_improvement.trial(*each)), jobs)
    found = pd.DataFrame(
        itertools.chain(*rows), columns=["quality", "size", "method", "setting", "closed"]
    )
    statistics = {
        "mean": np.mean,
        "worst 5%": lambda values: np.sort(values)[: len(values) // 20].mean(),
    }
    for (quality, size), cell in found.groupby(["quality", "size"]):
        for name, statistic in statistics.items():
            best = cell.groupby(["method", "setting"]).closed.agg(statistic).groupby("method").max()
            beside = f"SPIBB {best['SPIBB']:.3f}, Soft-SPIBB {best['Soft-SPIBB']:.3f}"
            title = f"Random MDPs, habit {quality}, {size:,} episodes: {name}"
            yield Row(
                title, f"{best['fpdframe']:.3f}", beside, "", "≥ both", best.idxmax() == "fpdframe"
            )


def rows():
    yield from families()
    yield from peers()
