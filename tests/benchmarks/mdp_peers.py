"""The peers of fpdframe.mdp. Each contender builds a model, and solves it to 1e-6."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.mdp import Average, Discounted, FiniteHorizon


class Contender(NamedTuple):
    name: str
    #: Takes transitions and rewards.
    build: Callable
    #: Takes what was built, and gives the values or gains.
    solve: Callable


def quantecon(criterion, method="mpi", k=20):
    from quantecon.markov import DiscreteDP, backward_induction

    def build(transitions, rewards):
        if not sparse.issparse(transitions):
            return DiscreteDP(rewards, transitions, criterion.discount)
        states, actions = np.indices(rewards.shape).reshape(2, -1)
        return DiscreteDP(rewards.reshape(-1), transitions, criterion.discount, states, actions)

    if isinstance(criterion, FiniteHorizon):
        return Contender(
            "quantecon", build, lambda model: backward_induction(model, criterion.steps)[0][0]
        )
    # Its values are within half of epsilon. Its policy iteration can cycle among tied actions.
    options = {"epsilon": 2e-6, "max_iter": 250 if method == "pi" else 10**6, "k": k}
    name = f"quantecon mpi, k={k}" if method == "mpi" else f"quantecon {method}"
    return Contender(name, build, lambda model: model.solve(method, **options).v)


def mdpsolver(criterion):
    import mdpsolver

    is_average = isinstance(criterion, Average)

    def build(transitions, rewards):
        rows, actions = sparse.lil_array(transitions.reshape(rewards.size, -1)), rewards.shape[1]
        model = mdpsolver.model()
        model.mdp(
            discount=0.99 if is_average else criterion.discount,
            rewards=rewards.tolist(),
            tranMatProbs=rows.data.reshape(-1, actions).tolist(),
            tranMatColumns=rows.rows.reshape(-1, actions).tolist(),
        )
        return model, transitions, rewards

    def solve(built):
        model, transitions, rewards = built
        model.solve(tolerance=1e-6, criterion="average" if is_average else "discounted")
        values = np.array(model.getValueVector())
        if not is_average:
            return values
        # It gives relative values, and the gain is what one more step adds to them.
        return (rewards + (transitions @ values).reshape(rewards.shape)).max(axis=1) - values

    return Contender("mdpsolver", build, solve)


def storm_model(matrix, actions, rewards=None, **marked):
    """`actions` is their number, or each state's first row. State 0 is the initial one."""
    from stormpy import datastructures, models

    cells = sparse.coo_array(matrix)
    builder = datastructures.SparseMatrixBuilder[float](0, 0, 0, False, True)
    groups = list(actions) if np.ndim(actions) else range(0, cells.shape[0], actions)
    builder.add_next_values(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), groups)
    labels = models.StateLabeling(cells.shape[1])
    for name, states in {"init": [0], **marked}.items():
        labels.add_label(name)
        for state in map(int, states):
            labels.add_label_to_state(name, state)
    paid = (
        {}
        if rewards is None
        else {"": models.SparseRewardModel[float](None, rewards.reshape(-1).tolist())}
    )
    return models.SparseMdp[float](
        models.SparseModelComponents[float](builder.build(), labels, paid)
    )


def storm(criterion):
    import stormpy
    from stormpy import logic

    if isinstance(criterion, Discounted):
        question = f"Cdiscount={criterion.discount}"
    else:
        question = "LRA" if isinstance(criterion, Average) else f"C<={criterion.steps}"
    wanted = logic.parse_property(f"Rmax=? [{question}]")

    def build(transitions, rewards):
        return storm_model(transitions.reshape(rewards.size, -1), rewards.shape[1], rewards)

    return Contender(
        "Storm", build, lambda model: stormpy.model_checking(model, wanted).get_value_vector()
    )
