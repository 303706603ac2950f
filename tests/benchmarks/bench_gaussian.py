"""Gaussian designs."""

import control
import numpy as np
from harness import Row, faster, seconds

from fpdframe import Designer
from fpdframe.analysis.gaussian import figures
from fpdframe.gaussian import GaussianIdeal, GaussianModel, GaussianRegression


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


def rows():
    random = np.random.default_rng(20)
    yield from (stationary(random, n, m) for n, m in ((4, 2), (200, 20)))
    worst = max(map(excess, range(100, 120)))
    name = "Learning 10 states for 2,000 steps: cost above the informed design's, worst of 20"
    yield Row(name, f"{worst:.1%}", "", "", "≤ 5%", worst <= 0.05)
