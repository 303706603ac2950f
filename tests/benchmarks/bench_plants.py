"""Advice on simulated plants, run in the true plant."""

import pandas as pd
from bench_advice import FIRST_SEED, in_parallel
from harness import Row

import plants

LOGS = 10
#: The rows of a log, and the share of the gap from the habit to the best rule that they should
#: close.
TARGETS = {300: 0.8, 2_000: 0.9}


def rows():
    everything = []
    for name, plant in plants.PLANTS.items():
        usual, best = plant.value(plant.habit), plant.best()
        for steps, target in TARGETS.items():
            cases = [(name, steps, FIRST_SEED + n) for n in range(LOGS)]
            everything.append(found := pd.DataFrame(in_parallel(plants.trial, cases)))
            truth, control, fitted_q = found[["truth", "control", "fitted_q"]].mean()
            closed = (truth - usual) / (best - usual)
            error = (found.promise - found.truth).abs().median()
            yield Row(
                f"{name[0].upper()}{name[1:]}, {steps:,} rows",
                f"{truth:.1%}",
                f"habit {usual:.1%}, best rule {best:.1%}, "
                f"predictive control {control:.1%}, fitted Q {fitted_q:.1%}",
                f"{closed:.0%} of the gap; promise off by {100 * error:.1f}; "
                f"held {found.holds.sum()} of {LOGS}",
                f"≥ {target:.0%}; ≤ 5; peers − 1",
                closed >= target and error <= 0.05 and truth >= max(control, fitted_q) - 0.01,
            )
    holds = pd.concat(everything).holds
    title = f"The 90% interval holds, in all {len(holds)} logs"
    yield Row(title, f"{holds.mean():.0%}", "", "", "≥ 80%", holds.mean() >= 0.8)
