"""Designing from measurements, and acting."""

import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import FPDFRAME, Row, process_seconds, seconds, within

import plants
from fpdframe import Strategy

CALLS = 20_000


def rows():
    base = process_seconds(sys.executable, "-c", "import pandas, scipy.sparse")
    imports = "importing pandas and scipy.sparse"
    yield within("`fpdframe demo`", process_seconds(FPDFRAME, "demo", repeat=3), imports, base, 10)
    with tempfile.TemporaryDirectory() as name:
        folder, saved = Path(name), Path(name, "strategy.json")
        for measurements, steps, limit in ((5, 2_000, None), (3, 2_000, 10), (3, 1_000_000, 20)):
            problem = plants.house_problem(folder, measurements, steps)
            time = process_seconds(FPDFRAME, "design", problem, "--save", saved, repeat=2)
            yield within(
                f"`fpdframe design`, {measurements} measurements, {steps:,} rows",
                time,
                imports,
                base,
                limit,
            )
            if measurements == 5:
                peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
                yield Row(
                    "… the most memory that any command so far held",
                    f"{peak:.2f} GiB",
                    "",
                    "",
                    "≤ 2 GiB",
                    peak <= 2,
                )

        strategy, readings = Strategy.load(saved), {"room0": 20.3, "room1": 19.0, "out": 4.0}
        edges = np.linspace(0, 40, 40)
        ours = seconds(lambda: [strategy.act(readings) for _ in range(CALLS)]) / CALLS
        search = seconds(lambda: [np.searchsorted(edges, 20.3) for _ in range(CALLS)]) / CALLS
        yield within("`act` on three readings", ours, "one `numpy.searchsorted`", search, 15)
        frame, reading = (
            pd.read_csv(folder / "house.csv"),
            seconds(lambda: pd.read_csv(folder / "house.csv")),
        )
        yield within(
            "`act` on 1,000,000 rows",
            seconds(lambda: strategy.act(frame)),
            "pandas reading them",
            reading,
            1,
        )
        command = process_seconds(
            FPDFRAME, "advise", saved, *(f"--set={key}={value}" for key, value in readings.items())
        )
        yield within("`fpdframe advise --set`", command, imports, base)
