"""Markov decision processes, solved to 1e-6.

The models are simulated. The time runs from the arrays to the answer, except that Storm and
mdpsolver have their models built beforehand. A contender counts only if its true error is within
the tolerance.
"""

import math
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import FPDFRAME, Row, duration, faster, process_seconds, seconds, times, within
from mdp_peers import Contender, mdpsolver, quantecon, storm
from scipy import sparse

import mdp_models as models
import mdp_oracles as oracle
from fpdframe.mdp import Average, Discounted, FiniteHorizon, Total
from fpdframe_plugins import GridWorld, GymnasiumModel

TOLERANCE = 1e-6
#: Each contender is run again until it has used so many seconds, its building included.
BUDGET = 1.0

FIRST_SOLVE = """
import numpy as np
table, rewards = np.full((3, 2, 3), 1 / 3), np.arange(6.0).reshape(3, 2)
"""
OURS_FIRST = """
from fpdframe import TabularEnvironment
from fpdframe.mdp import MDP, Discounted
MDP(TabularEnvironment(table), rewards).solve(Discounted(0.99))
"""
QUANTECON_FIRST = """
from quantecon.markov import DiscreteDP
DiscreteDP(rewards, table, 0.99).solve("mpi")
"""


def arrays(world):
    return world.matrix, world.rewards


def mpi(*sweeps):
    return [partial(quantecon, k=k) for k in sweeps]


def ours(criterion):
    def solve(mdp):
        solution = mdp.solve(criterion, TOLERANCE)
        return solution.values if solution.gain is None else solution.gain

    return Contender("fpdframe", models.process, solve)


def truth(model, criterion):
    """Values or gains that one plain backup shows to be right to a tenth of the tolerance."""
    mdp = models.process(*model)
    if isinstance(criterion, FiniteHorizon):
        return oracle.backward_induction(mdp, criterion.steps, np.zeros(len(mdp.rewards)))
    values = mdp.solve(criterion, TOLERANCE / 100).values
    discount = getattr(criterion, "discount", 1)
    change = oracle.backward_induction(mdp, 1, values, discount) - values
    if discount == 1:
        assert np.ptp(change) < TOLERANCE / 10
        return change
    assert np.abs(change).max() / (1 - discount) < TOLERANCE / 10
    return values


def timed(contender, model, right):
    """The least time, and the true error."""
    solving, building = [], []
    while sum(solving + building) < BUDGET and len(solving) < 15:
        start = time.perf_counter()
        built = contender.build(*model)
        building.append(time.perf_counter() - start)
        found = np.asarray(contender.solve(built))
        solving.append(time.perf_counter() - start - building[-1])
    is_apart = contender.name in ("Storm", "mdpsolver")
    return min(np.add(solving, 0 if is_apart else building)), np.abs(found - right).max()


def race(name, model, criterion, peers):
    """A row beside the fastest peer that is accurate, and how many times as fast we are."""
    right = truth(model, criterion)
    solving, error = timed(ours(criterion), model, right)
    assert error <= TOLERANCE, (name, error)
    results = []
    for contender in (peer(criterion) for peer in peers):
        for small in (models.dense(3, 2), models.forest(3)):  # compiles what it needs
            contender.solve(contender.build(*small))
        results.append((*timed(contender, model, right), contender.name))
    best, _, peer = min(each for each in results if each[1] <= 1.1 * TOLERANCE)
    return faster(name, solving, peer, best, 2 if sparse.issparse(model[0]) else 1), best / solving


def structured_workloads():
    size = partial(np.random.default_rng(19).integers, dtype=int)
    for name, count, make, discount in (
        ("Inventory", size(1_000, 2_000), models.inventory, 0.99),
        ("Queue", size(5_000, 10_000), models.queue, 0.999),
        ("Maze, side", size(100, 200), models.maze, 0.999),
        ("Cube, side", size(25, 40), models.cube, 0.99),
        ("Four successors", size(50_000, 100_000), lambda n: models.scattered(n, 4, 4), 0.99),
        ("Acyclic", size(100_000, 200_000), models.acyclic, 0.999),
        ("Two successors", size(30_000, 60_000), lambda n: models.scattered(n, 4, 2), 0.99),
    ):
        yield f"{name} {count:,}, {discount}", make(count), Discounted(discount), mpi(5, 20, 100)


def main_workloads():
    """Storm is left out of the discounted ones, where its error is past the tolerance."""
    dense, scattered = models.dense(1_000, 10), models.scattered(100_000, 5, 10)
    grid, exact = arrays(GridWorld(300)), partial(quantecon, method="pi")
    for discount in (0.95, 0.999):
        yield (
            f"Dense 1,000×10, {discount}",
            dense,
            Discounted(discount),
            [*mpi(5, 20), exact, mdpsolver],
        )
    yield "Random sparse 100,000×5, 0.99", scattered, Discounted(0.99), [*mpi(5, 20), mdpsolver]
    for discount in (0.99, 0.999):
        yield f"Grid 300×300, {discount}", grid, Discounted(discount), [*mpi(20, 100), mdpsolver]
    yield (
        "Forest 10,000, 0.99",
        models.forest(10_000),
        Discounted(0.99),
        [*mpi(5, 20, 100), mdpsolver],
    )
    chain = models.slippery_chain(10_000)
    yield (
        "Slippery chain 10,000, 0.999",
        chain,
        Discounted(0.999),
        [*mpi(20, 100), exact, mdpsolver],
    )
    yield "Dense, horizon 100", dense, FiniteHorizon(100), [quantecon, storm]
    yield "Random sparse, horizon 100", scattered, FiniteHorizon(100), [quantecon, storm]
    yield "Random sparse, average", scattered, Average(), [mdpsolver, storm]
    yield "Grid 300×300, average", grid, Average(), [storm]


def small_rows():
    peers = [*mpi(5, 20), partial(quantecon, method="pi"), partial(quantecon, method="vi")]
    import gymnasium

    taxi = max(name for name in gymnasium.registry if name.startswith("Taxi-v"))
    lake = GymnasiumModel("FrozenLake-v1", {"map_name": "8x8"})
    table = models.dense(1_000, 10)[0]
    yield Row("Only copying the dense table, by NumPy", duration(seconds(table.copy, 9)), "", "")
    for name, world in (("Taxi", GymnasiumModel(taxi)), ("FrozenLake 8×8", lake)):
        yield race(f"{name}, 0.99", arrays(world), Discounted(0.99), peers)[0]
    first, peers_first = (
        process_seconds(sys.executable, "-c", FIRST_SOLVE + code, repeat=3)
        for code in (OURS_FIRST, QUANTECON_FIRST)
    )
    yield within("First solve in a new process", first, "quantecon", peers_first, 1)


def built_and_solved(model, criterion):
    return models.process(*model).solve(criterion)


def growth_rows():
    for name, make, criterion in (
        ("Random sparse, 0.99", lambda n: models.scattered(n, 5, 10), Discounted(0.99)),
        ("Acyclic, total", models.acyclic, Total()),
        ("Absorbing grid, total", lambda n: arrays(GridWorld(math.isqrt(n), "absorb")), Total()),
    ):
        usual = 9_000 if "grid" in name else 100_000
        both = [make(count) for count in (usual, 10 * usual)]
        small, large = (seconds(partial(built_and_solved, x, criterion), repeat=3) for x in both)
        yield within(f"{name}, {10 * usual:,} states", large, f"{usual:,} states", small, 12)
        small, large = (
            seconds(partial(table.dot, rewards[:, 0].copy())) for table, rewards in both
        )
        yield within("… one product with its matrix, by SciPy", large, f"{usual:,} states", small)


def command_rows():
    with tempfile.TemporaryDirectory() as folder:
        for count in (10, 10_000, 100_000):
            transitions, rewards = models.scattered(count, 5, 10)
            cells, path = sparse.coo_array(transitions), Path(folder) / "model.csv"
            state, action = np.divmod(cells.row, 5)
            columns = {"state": state, "action": action, "next state": cells.col}
            columns |= {
                "probability": cells.data.round(7),
                "reward": rewards[state, action].round(4),
            }
            pd.DataFrame(columns).to_csv(path, index=False)
            whole = process_seconds(FPDFRAME, "mdp", path, "--discount", 0.99, "--json", repeat=2)
            reading = f"import pandas; pandas.read_csv({str(path)!r})"
            baseline = process_seconds(sys.executable, "-c", reading, repeat=2)
            yield within(
                f"`fpdframe mdp`, {cells.nnz:,} rows", whole, "pandas, only reading", baseline
            )


def rows():
    warnings.filterwarnings("ignore", "infinite horizon solution methods are disabled")
    ratios = []
    for workload in (*main_workloads(), *structured_workloads()):
        row, ratio = race(*workload)
        ratios.append(ratio)
        yield row
    mean = math.prod(ratios) ** (1 / len(ratios))
    yield Row("Geometric mean of these", "", "", f"{times(mean)} as fast", "≥ 2×", mean >= 2)
    yield from small_rows()
    yield from growth_rows()
    yield from command_rows()
