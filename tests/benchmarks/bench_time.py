"""Wishes about time and order, and several targets, on simulated slippery grids.

Storm's model is built beforehand, and ours too. The values must agree. "The optimum" is the one
number that Storm gives; a design also tunes its exploring and gives the first rule.
"""

import numpy as np
import stormpy
from harness import Row, faster, seconds, times, within
from scipy import sparse

from fpdframe import Designer, TabularEnvironment
from fpdframe.analysis import best_possible, meet_targets
from fpdframe_plugins import (
    During,
    Forbidden,
    GridWorld,
    IdealStates,
    InOrder,
    LookAhead,
    MinimumHold,
    SwitchingCost,
)


def storm_model(model, labels):
    matrix, (states, actions) = sparse.coo_array(model.checked_matrix), model.shape
    builder = stormpy.SparseMatrixBuilder(0, 0, 0, False, True, 0)
    entries = (each.tolist() for each in (matrix.row, matrix.col, matrix.data))
    builder.add_next_values(*entries, list(range(0, states * actions, actions)))
    labelling = stormpy.StateLabeling(states)
    for name, places in labels.items():
        labelling.add_label(name)
        labelling.set_states(name, stormpy.BitVector(states, list(map(int, places))))
    parts = stormpy.SparseModelComponents(builder.build(), labelling)
    return stormpy.storage.SparseMdp(parts)


def check(model, query):
    formula = stormpy.parse_properties(query)[0]
    return stormpy.model_checking(model, formula, only_initial_states=True).at(0)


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
    peer = storm_model(model, {"init": [0], "a": [near], "b": [far]})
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
    if size > 100:
        return
    traps = np.random.default_rng(size).random(count) < 0.03
    traps[[0, near, far]] = False
    model = with_traps(grid, traps | np.isin(np.arange(count), [near, far]))
    peer = storm_model(model, {"init": [0], "a": [near], "b": [far], "trap": np.flatnonzero(traps)})
    designer = Designer(model, second + first + Forbidden(np.flatnonzero(traps)))
    least = best_possible(Designer(model, first), start=0)[0] / 2
    query = f'multi(Pmax=? [F "b"], P>={least} [F "a"], P<=0.9 [F "trap"])'

    def meet():
        return meet_targets(designer, {1: least, 2: 0.9}, start=0).achieved[0]

    yield "two targets", meet, None, peer, query


def rows():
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
