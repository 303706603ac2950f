"""Features that have no peer, at one size and at ten times that."""

import tempfile
from pathlib import Path

import networkx  # noqa: F401 - so that the first timing does not pay for it
import numpy as np
import pandas as pd
from harness import FPDFRAME, process_seconds, seconds, within

from fpdframe import Designer, Reachability
from fpdframe.analysis import (
    assess,
    find_weight,
    meet_targets,
    pareto_front,
    simplify,
    trade_off,
    tune,
)
from fpdframe.io import read_problem
from fpdframe_plugins import Forbidden, GridWorld, IdealActions, IdealStates, KLControl, LookAhead
from models import simulated_log
from plants import house_problem

PROBLEM = """
[log]
file = "log.csv"
[states]
across = {}
down = {}
[actions]
move = {}
[[wishes]]
type = "ideal-states"
states = [[5, 5]]
[[wishes]]
type = "ideal-actions"
actions = ["up"]
weight = 0.1
"""
WISHES = {
    "": "",
    " with a target": '[[wishes]]\ntype = "ideal-actions"\nactions = ["off"]\ntarget = 0.4\n',
    " with a cost of switching": '[[wishes]]\ntype = "switching-cost"\nweight = 0.1\n',
}


def timings(side, folder):
    grid, goal = GridWorld(side, "plain"), [(5, 5)]
    log = simulated_log(grid, 200 * side**2, seed=0)
    across, down = np.divmod(log.state, side)
    moves = np.array(grid.actions)[log.action]
    table = pd.DataFrame({"across": across + 1, "down": down + 1, "move": moves})
    table.to_csv(folder / "log.csv", index=False)

    def family(weight):
        return Designer(grid, LookAhead(IdealStates(goal) + IdealActions("up", weight)))

    def command(*options):
        return process_seconds(FPDFRAME, "design", folder / "problem.toml", *options, repeat=2)

    design, learnt = family(0.1).design(), Designer(log, LookAhead(IdealStates(goal))).design()
    curve = trade_off(family)
    jobs = {
        "A design from a log of 200 rows a state": Designer(log, design.wishes).design,
        "A design with a forbidden state": Designer(
            grid, design.wishes + Forbidden([(2, 2)])
        ).design,
        "An assessment on held-out data": lambda: assess(learnt),
        "The networkx graph": lambda: Reachability(grid, goal).graph,
        "A trade-off curve": lambda: trade_off(family),
        "The Pareto front": lambda: pareto_front(design),
        "A weight from a target": lambda: find_weight(family, 0.6),
        "Meeting a target": lambda: meet_targets(family(0.1), {1: 0.6}),
        "Simple rules": lambda: simplify(learnt),
        "KL control": Designer(grid, KLControl(IdealStates(goal))).design,
        "Choosing 15 candidates to mark": lambda: tune(curve, lambda candidate: 3),
    }
    return {name: seconds(job, 1) for name, job in jobs.items()} | {
        "`fpdframe design` on that log": command(),
        "`fpdframe design --report`": command("--report", folder / "report.html"),
    }


def measured(steps, folder):
    """On a simulated house with two rooms and the weather, in Python and as a command."""
    path, saved = house_problem(folder, 3, steps), folder / "strategy.json"
    plain, found = path.read_text(), {}

    def in_python():
        design = read_problem(path).design
        return assess(design), simplify(design)

    for name, wish in WISHES.items():
        path.write_text(plain + wish)
        found[f"Design, assessment and rules{name}"] = seconds(in_python, 1)
        found[f"`fpdframe design`{name}"] = process_seconds(
            FPDFRAME, "design", path, "--save", saved, repeat=1
        )
    path.write_text(plain)
    return found | {
        "`fpdframe advise` on the log": process_seconds(
            FPDFRAME, "advise", saved, folder / "house.csv", "--json", repeat=1
        ),
        "`fpdframe infer`": process_seconds(FPDFRAME, "infer", path, repeat=1),
    }


def rows():
    with tempfile.TemporaryDirectory() as name:
        Path(name, "problem.toml").write_text(PROBLEM)
        small, large = (timings(side, Path(name)) for side in (16, 50))
        short, long = (measured(steps, Path(name)) for steps in (2_000, 20_000))
    for job, time in large.items():
        yield within(f"{job}, 2,500 states", time, "256 states", small[job])
    for job, time in long.items():
        yield within(f"{job}, 20,000 rows of measurements", time, "2,000 rows", short[job])
