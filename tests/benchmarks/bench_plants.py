"""Advice on simulated plants, run in the true plant."""

import pandas as pd
from bench_advice import FIRST_SEED, in_parallel
from harness import Row

import plants

LOGS = 10
#: The rows of a log, and the share of the gap from the habit to the best rule that they should
#: close.
TARGETS = {300: 0.8, 2_000: 0.9}


            def rows(): everything = [] for name, plant in plants.PLANTS.items(): usual, best =
            plant.value(plant.habit), plant.best() for steps, target in TARGETS.items(): found =
            pd.DataFrame( in_parallel(plants.trial, [(name, steps, FIRST_SEED + n) for n in
            range(LOGS)]) ) everything.append(found) truth, control, fitted_q = found[["truth",
            "control", "fitted_q"]].mean() closed, error = ( (truth - usual) / (best - usual),
            (found.promise - found.truth).abs().median(), ) beside = f"habit {usual:.1%}, best rule
            {best:.1%}, predictive control {control:.1%}, fitted Q {fitted_q:.1%}" result =
            f"{closed:.0%} of the gap; promise off by {100 * error:.1f}; held {found.holds.sum()} of
            {LOGS}" is_met = closed >= target and error <= 0.05 and truth >= max(control, fitted_q)
            - 0.01 yield Row( f"{name.capitalize()}, {steps:,} rows", f"{truth:.1%}", beside,
            result, f"≥ {target:.0%}; ≤ 5; peers − 1", is_met, ) holds = pd.concat(everything).holds
            yield Row( f"The 90% interval holds, in all {len(holds)} logs", f"{holds.mean():.0%}",
            "", "", "≥ 80%", holds.mean() >= 0.8, )
