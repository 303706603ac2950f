"""Decision networks.

Each solver runs in its own process, on the same XMLBIF file, under the same caps on time and
memory. A timed solve starts from the loaded network and ends with the expected utility and every
decision function. The networks are simulated, the fire alarm apart.
"""

import json
import math
import resource
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import FPDFRAME, Row, duration, faster, process_seconds, seconds, times, within

SECONDS, BYTES = 15, 2 * 2**30

PEER_COMMAND = """
import sys, pyagrum
diagram = pyagrum.InfluenceDiagram()
diagram.loadBIFXML(sys.argv[1])
inference = pyagrum.ShaferShenoyLIMIDInference(diagram)
inference.addNoForgettingAssumption(sys.argv[2:])
inference.makeInference()
print(inference.MEU(), *map(inference.optimalDecision, sys.argv[2:]))
"""


def our_job(path, order):
    from fpdframe.io.networks import read_network

    network = read_network(path)

    def job():
        solution = network.solve()
        return solution.expected_utility, [solution.policy[name].choice for name in order]

    return job


def peer_job(path, order):
    import pyagrum

    diagram = pyagrum.InfluenceDiagram()
    diagram.loadBIFXML(path)

    def job():
        inference = pyagrum.ShaferShenoyLIMIDInference(diagram)
        inference.addNoForgettingAssumption(order)
        inference.makeInference()
        return inference.MEU()["mean"], [inference.optimalDecision(name) for name in order]

    return job


def measure(side, path, *order):
    """In the capped process: print the least time, the expected utility and the peak memory."""
    resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
    job = {"ours": our_job, "peer": peer_job}[side](path, list(order))
    values = []
    time = seconds(lambda: values.append(job()[0]), repeat=1)
    if time < 1.5:
        time = min(time, seconds(job, repeat=min(200, math.ceil(0.5 / time))))
    # getrusage would report the peak of the parent process, if that is higher.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    print(json.dumps([time, values[0], peak]))


def capped(side, path, order):
    """What measure() prints, or why there is nothing."""
    command = [sys.executable, __file__, side, path, *order]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        return f"over {SECONDS} s"
    if done.returncode and side == "peer" and any(w in done.stderr for w in ("alloc", "Memory")):
        return "over 2 GiB"
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


def compare(workload, network, path, ratios):
    from fpdframe.io.networks import write_xmlbif

    write_xmlbif(network, path)
    time, value, memory = capped("ours", path, network.order)
    peer = capped("peer", path, network.order)
    if isinstance(peer, str):
        used = f"{memory / 2**20:,.0f} MiB"
        return Row(workload, duration(time), f"pyAgrum: {peer}", used, "≤ 2 GiB", memory <= BYTES)
    assert math.isclose(value, peer[1], rel_tol=1e-6), (workload, value, peer[1])
    ratios.append(peer[0] / time)
    return faster(workload, time, "pyAgrum", peer[0], at_least=1)


def beside_pyagrum(path):
    from fpdframe.networks import fire_alarm
    from networks.problems import pig_breeding, random_network

    yield compare("Fire alarm", fire_alarm(), path, [])
    ratios = []
    for months in (8, 9, 10):
        yield compare(f"Pig breeding, {months} months", pig_breeding(months), path, ratios)
    for chances in (20, 30, 40):
        for decisions, parents in ((3, 3), (4, 3), (4, 4)):
            network = random_network(chances + decisions, chances, decisions, parents=parents)
            workload = (
                f"Random, {chances} chance nodes of ≤ {parents} parents, {decisions} decisions"
            )
            yield compare(workload, network, path, ratios)
    for seed in range(3):
        network = random_network(seed, 40, 4, parents=5, utilities=6)
        workload = f"Random, 40 chance nodes of ≤ 5 parents, 4 decisions, seed {seed}"
        yield compare(workload, network, path, ratios)
    yield compare("Pig breeding, 12 months", pig_breeding(12), path, [])
    mean = statistics.geometric_mean(ratios)
    workload = (
        f"Geometric mean of the {len(ratios)} random and 8- to 10-month networks that both solve"
    )
    yield Row(workload, "", "pyAgrum", f"{times(mean)} as fast", "≥ 5×", mean >= 5)


def through_files(path):
    from fpdframe.io.networks import write_xmlbif
    from fpdframe.networks import fire_alarm
    from networks.problems import pig_breeding

    for name, network in (
        ("fire alarm", fire_alarm()),
        ("pig breeding, 9 months", pig_breeding(9)),
    ):
        write_xmlbif(network, path)
        ours = process_seconds(FPDFRAME, "network", path, repeat=3)
        peer = process_seconds(sys.executable, "-c", PEER_COMMAND, path, *network.order, repeat=3)
        yield faster(f"`fpdframe network`, {name}", ours, "a pyAgrum script", peer)


def growth(path):
    import numpy as np

    from fpdframe import TabularEnvironment
    from fpdframe.io.networks import read_network, write_xmlbif
    from fpdframe.mdp import MDP, FiniteHorizon
    from fpdframe.networks import unroll

    random = np.random.default_rng(0)
    mdp = MDP(TabularEnvironment(random.dirichlet(np.ones(10), (10, 3))), random.random((10, 3)))

    def costs(steps):
        network = unroll(mdp, FiniteHorizon(steps))
        write_xmlbif(network, path)
        return {
            "Solve": seconds(network.solve),
            "Read": seconds(lambda: read_network(path)),
            "`fpdframe network --json` on": process_seconds(
                FPDFRAME, "network", path, "--json", repeat=2
            ),
        }

    usual, large = costs(200), costs(2000)
    for job in usual:
        yield within(f"{job} an MDP unrolled for 2,000 steps", large[job], "200 steps", usual[job])


def ranking(_):
    from networks.problems import chain, stages

    for name, make in (
        ("a chain of {} nodes, none observed", chain),
        ("a chain of {} nodes, the first observed", lambda length: chain(length, [0])),
        ("a chain of {} nodes, the last observed", lambda length: chain(length, [1])),
        ("{} stages with a decision in each", stages),
    ):
        usual, large = (seconds(make(length).rank_variables, repeat=2) for length in (100, 1000))
        yield within(f"Rank {name.format('1,000')}", large, "100", usual, at_most=20)
    chains, hint = (chain(100), chain(1000)), {"x50": [1, 2, 3]}
    for name, job in ("Solve", "solve"), ("The prospect of", "prospect"):
        usual, large = (seconds(partial(getattr(x, job), evidence=hint)) for x in chains)
        yield within(f"{name} a chain of 1,000 nodes, with soft evidence", large, "100", usual)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for part in (beside_pyagrum, through_files, growth, ranking):
            yield from part(str(Path(folder, "network.xml")))


if __name__ == "__main__":
    measure(*sys.argv[1:])
