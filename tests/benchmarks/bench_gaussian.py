"""Gaussian designs."""

import control
import numpy as np
from harness import Row, faster, seconds

from fpdframe import Designer
from fpdframe.analysis import assess
from fpdframe.analysis.gaussian import figures
from fpdframe.gaussian import GaussianIdeal, GaussianModel, GaussianRegression
from gaussian_worlds import Room

#: Each simulated room, the number and the rows of its logs, and whether the interval should hold.
ROOMS = {
    "random inputs": (Room(), 260, 300, True),
    "random inputs, a short log": (Room(), 60, 30, True),
    "feedback": (Room(1, 0.3), 60, 300, True),
    "feedback, coloured noise": (Room(1, 0.3, colour=0.7), 260, 300, True),
    "feedback, skewed noise": (Room(1, 0.3, is_skewed=True), 60, 300, True),
    "feedback, a noisy sensor": (Room(1, 0.3, sensor=0.2), 60, 300, True),
    "feedback, a mild bend": (Room(1, 0.3, bend=0.05), 60, 300, False),
    "random inputs, a mild bend": (Room(bend=0.05), 60, 300, False),
}


def system(random, n, m, radius):
    moves = random.normal(size=(n, n))
    return moves * radius / abs(np.linalg.eigvals(moves)).max(), random.normal(size=(n, m))


def stationary(random, n, m):
    (moves, pushes), q, r = system(random, n, m, 1.05), np.eye(n), np.eye(m)

    def ours():
        model = GaussianModel(moves, pushes, q)
        return Designer(model, GaussianIdeal(q, r), horizon=None).design().gain()

    def theirs():
        return control.dlqr(moves, pushes, q, r)[0]

    np.testing.assert_allclose(ours(), theirs(), atol=1e-9)
    mine, peer = (seconds(job, 1000 // n) for job in (ours, theirs))
    return faster(f"Stationary design from arrays, {n} states", mine, "`control.dlqr`", peer, 2)


def excess(seed):
    world = GaussianModel(*system(np.random.default_rng(seed), 10, 3, 0.95), 0.1)
    ideal = GaussianIdeal(np.ones(10), np.ones(3))
    agent = Designer(GaussianRegression(10, 3), ideal, horizon=None).agent(seed)
    agent.run(world, 2000)
    designs = agent.design, Designer(world, ideal, horizon=None).design()
    learnt, informed = (figures(world, ideal, each.applied)[-1] for each in designs)
    return learnt / informed - 1


def promises():
    for name, (room, logs, length, is_meant) in ROOMS.items():
        promise, low, high, truth = room.trials(length, range(1000, 1000 + logs))
        held = ((low <= truth) & (truth <= high)).mean()
        error = f"median error {100 * np.median(abs(promise - truth)):.1f} points"
        # Of 60 logs, an exact 90% interval holds in under 80% about once in 200 times.
        target = ("≥ 80%", held >= 0.8) if is_meant else ()
        workload = f"{logs} simulated logs of {length} rows, {name}: the 90% interval holds"
        yield Row(workload, f"{held:.0%}", error, f"{logs - len(truth)} refused", *target)
    refused = 1 - Room(1, 0.03).trials(300, range(1000, 1200)).shape[1] / 200
    workload = "200 simulated logs of a thermostat with almost no random changes: refused"
    yield Row(workload, f"{refused:.1%}", "", "", "≥ 95%", refused >= 0.95)


def many_readings(n, m, steps):
    held, errors = [], []
    for seed in range(100, 120):
        world = GaussianModel(*system(np.random.default_rng(seed), n, m, 0.95), 0.1)
        ideal = GaussianIdeal(np.ones(n), np.ones(m))
        run = Designer(GaussianRegression(n, m), ideal, None).run(world, steps, seed=seed)
        design = Designer(run.learner, ideal, None).design()
        cost, truth = assess(design)["cost"], figures(world, ideal, design.applied)[-1]
        held.append(cost.interval[0] <= truth <= cost.interval[1])
        errors.append(cost.strategy / truth - 1)
    workload = f"20 simulated runs of {steps:,} steps, {n} readings: the cost's 90% interval holds"
    return Row(workload, f"{np.mean(held):.0%}", f"mean error {np.mean(errors):+.1%}", "")


def rows():
    random = np.random.default_rng(20)
    yield from (stationary(random, n, m) for n, m in ((4, 2), (200, 20)))
    worst = max(map(excess, range(100, 120)))
    name = "Learning 10 states for 2,000 steps: cost above the informed design's, worst of 20"
    yield Row(name, f"{worst:.1%}", "", "", "≤ 5%", worst <= 0.05)
    yield from promises()
    yield from (many_readings(*sizes) for sizes in ((6, 2, 400), (20, 4, 1000)))
