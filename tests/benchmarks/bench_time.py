"""Wishes about time and order, and several targets, on simulated slippery grids.

Storm's model is built beforehand, and ours too. The values must agree. "The optimum" is the one
number that Storm gives; a design also tunes its exploring and gives the first rule.
"""

import numpy as np
import stormpy
from harness import Row, faster, seconds, times, within
from mdp_peers import storm_model
from scipy import sparse
from stormpy import logic

from fpdframe import Designer, StatedRule, TabularEnvironment
from fpdframe.analysis import assess, best_possible, meet_targets
from fpdframe.io import read_log
from fpdframe_plugins import (
    ActionCost,
    During,
    Forbidden,
    GridWorld,
    IdealStates,
    InOrder,
    LookAhead,
    MinimumHold,
    SwitchingCost,
)
from oracles import sparse_table
from plants import PLANTS


def check(model, query):
    return stormpy.model_checking(
        model, logic.parse_property(query), only_initial_states=True
    ).get_value_vector()[0]


def with_traps(grid, stops):
    matrix, rows = sparse.csr_array(grid.checked_matrix), np.repeat(stops, 4)
    staying = sparse.csr_array((1.0 * rows, (np.arange(len(rows)), np.arange(len(rows)) // 4)))
    return TabularEnvironment(sparse.diags_array(1.0 - rows) @ matrix + staying)


def questions(size):
    """Each one's name, our optimum, our design, and Storm's query."""
    grid = GridWorld(size=size, variant="plain")
    model, count, steps = (
        TabularEnvironment(sparse.csr_array(grid.checked_matrix)),
        size**2,
        min(2 * size, 100),
    )
    near, far = size // 4 if size < 100 else 25, (size // 4 if size < 100 else 25) * (size + 1)
    peer = storm_model(model.checked_matrix, 4, a=[near], b=[far])
    first, second = IdealStates([near]), IdealStates([far])
    for name, wish, query in (
        (
            f"a state after {steps} steps",
            During(second, [steps]),
            f'Pmax=? [F[{steps},{steps}] "b"]',
        ),
        (
            f"a state within {steps} steps",
            InOrder(second, within=steps),
            f'Pmax=? [F<={steps} "b"]',
        ),
        ("one state, then another", InOrder(first, second), 'Pmax=? [F ("a" & X F "b")]'),
    ):
        designer = Designer(model, LookAhead(wish))
        yield (
            name,
            lambda d=designer: best_possible(d, start=0)[0],
            lambda d=designer: d.design().rule(),
            peer,
            query,
        )
    if size > 32:  # Storm takes over five minutes at 10,000 states
        return
    traps = np.random.default_rng(size).random(count) < 0.03
    traps[[0, near, far]] = False
    model = with_traps(grid, traps | np.isin(np.arange(count), [near, far]))
    peer = storm_model(model.checked_matrix, 4, a=[near], b=[far], trap=np.flatnonzero(traps))
    designer = Designer(model, second + first + Forbidden(np.flatnonzero(traps)))
    least = best_possible(Designer(model, first), start=0)[0] / 2
    query = f'multi(Pmax=? [F "b"], P>={least} [F "a"], P<=0.9 [F "trap"])'

    def meet():
        return meet_targets(designer, {1: least, 2: 0.9}, start=0).achieved[0]

    yield "two targets", meet, None, peer, query


def against_storm():
    ratios = []
    for size in (10, 32, 100, 316):
        for name, optimum, design, peer, query in questions(size):
            assert abs(optimum() - check(peer, query)) < 2e-3, (name, optimum(), check(peer, query))
            ours, theirs = seconds(optimum, 2), seconds(lambda p=peer, q=query: check(p, q), 2)
            ratios.append(theirs / ours)
            row = faster(f"{size**2:,} states, {name}", ours, "Storm", theirs)
            whole = f"; a design takes {times(seconds(design, 1) / ours)} that" if design else ""
            yield row._replace(result=row.result + whole)
    mean = np.exp(np.log(ratios).mean())
    yield Row("Geometric mean", "", "", f"{times(mean)} as fast", "≥ 2×", mean >= 2)


def memories():
    grid, goal = GridWorld(size=60, variant="plain"), IdealStates([(40, 40)])
    plain = seconds(Designer(grid, LookAhead(goal)).design, 2)
    for name, wishes, size in (
        ("a cost of switching", goal + SwitchingCost(0.01), 5),
        ("a hold of 3 steps", goal + MinimumHold(3), 13),
        ("a schedule of 24 steps", During(goal, range(7, 22), period=24), 24),
        ("two states in order", InOrder(IdealStates([(5, 50)]), goal), 3),
        ("a deadline of 200 steps", During(goal, [200]), 201),
    ):
        ours = seconds(lambda w=wishes: Designer(grid, LookAhead(w)).design().rule(), 1)
        yield within(
            f"3,600 states, {name}: {size} values", ours, "the plain design", plain, 1.5 * size
        )


def promises():
    """How often the 90% interval from a log holds in the true world."""
    goal = IdealStates([0, 1, 2])
    for name, wish in (
        ("a cost of switching", goal + SwitchingCost(0.1)),
        ("a deadline", During(goal, [5])),
        ("two states in order", InOrder(IdealStates([3]), goal, within=6)),
    ):
        trials = []
        for seed in range(60):
            world = TabularEnvironment(sparse_table(seed, 15, 3, 6))
            log = Designer(world, ActionCost([0, 0, 0])).run(world, 1_500, seed=seed).to_log()
            design = Designer(log, LookAhead(wish)).design()
            true = assess(Designer(world, Following(wish, design)).design(), start=0)
            trials.append((assess(design, start=0).metrics[0], true.metrics[0].strategy))
        yield held(f"60 logs of 15 states, {name}", trials)
    trials = []
    for name in ("a room with weather", "an unseen wall", "a draining tank", "logistic growth"):
        plant = PLANTS[name]
        goal = IdealStates(where={"x": dict(zip(("min", "max"), plant.band, strict=True))})
        for seed in range(4):
            frame = plant.frame(1_000, np.random.default_rng(seed))
            log = read_log(frame, states="x", context=plant.context, actions="action")
            design = Designer(log, LookAhead(goal + SwitchingCost(0.2))).design()
            trials.append((assess(design)["time"], in_plant(plant, design.strategy(0))))
    yield held("16 logs of 4 plants, a cost of switching", trials)


class Following(StatedRule):
    takes_memory = True

    def __init__(self, wishes, design):
        self.wishes, self.design = wishes, design.unfolded

    def rule(self, environment):
        rules = [self.design.applied_rule(t) for t in range(self.design.steps)]
        return rules or self.design.rule()


def in_plant(plant, strategy):
    def policy(seen, last, draws):
        return np.array(
            [strategy.act(dict(zip(("x", *plant.context), seen[0].tolist(), strict=True)))]
        )

    return plant.run(policy, 10_000, np.random.default_rng(99), 1)[2][100:].mean()


def held(workload, trials):
    share = np.mean([each.interval[0] <= true <= each.interval[1] for each, true in trials])
    error = 100 * np.median([abs(each.strategy - true) for each, true in trials])
    workload = f"{workload}: the 90% interval holds"
    return Row(
        workload, f"{share:.0%}", f"median error {error:.1f} points", "", "≥ 85%", share >= 0.85
    )


def rows():
    yield from against_storm()
    yield from memories()
    yield from promises()
