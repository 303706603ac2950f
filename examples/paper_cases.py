"""Do the paper's experiments come out as printed? Runs Cases 1 to 4 and draws Figures 1 to 4.

Each experiment is 500 simulated steps from state 1, with nu = 1 and a prior of 1 in every cell.
The 11×5 world is itself learnt from a simulated path, which is drawn anew for each seed.
"""

import argparse
import dataclasses

import numpy as np
from matplotlib.figure import Figure

from fpdframe import Designer
from fpdframe.report import plot_counts
from fpdframe_plugins import (
    Dirichlet,
    DiscretisedNormal,
    IdealActions,
    IdealStates,
    LinearGaussian,
    ToyModel,
)


@dataclasses.dataclass
class Experiment:
    states: list[int]
    action: int = 1
    weight: float = 0.0
    learns: bool = True
    printed: int | None = None  # the paper's count, where its text gives one

    def run(self, world, seed):
        learner = Dirichlet(world.states, world.actions, prior=1.0)
        wishes = IdealStates(self.states) + IdealActions([self.action], self.weight)
        designer = Designer(learner if self.learns else DiscretisedNormal(), wishes)
        return designer.run(world, steps=500, start=1, seed=seed)


CASES = {
    "Case 1: a wish on states only": {f"state {k}": Experiment([k]) for k in (1, 2, 3)},
    "Case 2: state 3, and action 1 at weight w": {
        "w = 0": Experiment([3]),
        "w = 0, wrong model": Experiment([3], learns=False),
        "w = 0.4": Experiment([3], weight=0.4),
        "w = 1": Experiment([3], weight=1.0),
    },
    "Case 3: realistic and unrealistic wishes": {f"state {k}": Experiment([k]) for k in (6, 7, 11)},
    "Case 4: a wider target, and action 3 at w = 0.3": {
        "state 6": Experiment([6], action=3, weight=0.3, printed=196),
        "states 5 to 7": Experiment([5, 6, 7], action=3, weight=0.3, printed=439),
    },
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=400)
parser.add_argument("--output", default="paper_cases.png")
options = parser.parse_args()

toy = [ToyModel()] * options.seeds
realistic = [LinearGaussian.paper(seed) for seed in range(options.seeds, 2 * options.seeds)]
figure = Figure(figsize=(10, 13), layout="constrained")
rows = zip(CASES.items(), (toy, toy, realistic, realistic), figure.subfigures(4), strict=True)
print("Visits to the wished states: median (5% to 95%)")
for (case, experiments), worlds, panel in rows:
    print(case)
    runs, remarks = {}, []
    for name, experiment in experiments.items():
        runs[name] = [experiment.run(world, seed) for seed, world in enumerate(worlds)]
        wished = worlds[0].states.mask(experiment.states)
        visits = [run.state_counts[wished].sum() for run in runs[name]]
        low, median, high = np.percentile(visits, [5, 50, 95])
        result = f"{median:.0f} ({low:.0f} to {high:.0f})"
        if experiment.printed is not None:
            result += f", printed {experiment.printed}"
            remarks.append(f"{name}: {result}")
        print(f"  {name:20}{result}")
    panel.suptitle("\n".join([case, "; ".join(remarks)]).strip())
    for kind, ax in zip(("states", "actions"), panel.subplots(1, 2), strict=True):
        plot_counts(runs, kind, ax)
figure.savefig(options.output, dpi=90)
print(f"Wrote {options.output}")
