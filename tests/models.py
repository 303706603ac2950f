"""Models that several tests and benchmarks share."""

import numpy as np
from scipy import sparse

from fpdframe import Designer, TabularEnvironment
from fpdframe_plugins import ActionCost

ROW_KINDS = ["random", "sparse", "deterministic", "uniform", "mixed", 1e-4, 1e-8, 1e-12, 1e-16]


def random_table(kind, states, actions, seed):
    """An (S, A, S) table with rows of one kind; a number is the distance from uniform."""
    random, shape = np.random.default_rng(seed), (states, actions, states)
    outcome = np.eye(states)[random.integers(states, size=shape[:2])]
    support = (random.random(shape) < 0.4) + outcome > 0
    if kind == "mixed":
        tables = np.array([random_table(k, states, actions, seed + 1) for k in ROW_KINDS[:4]])
        return np.choose(random.integers(4, size=(states, actions, 1)), tables)
    if isinstance(kind, float):
        return 1 / states + kind * (lambda z: z - z.mean(2, keepdims=True))(random.random(shape))
    table = {
        "random": random.random(shape) + 0.01,
        "sparse": random.random(shape) * support,
        "deterministic": outcome,
        "uniform": 1.0 * support,
    }[kind]
    return table / table.sum(axis=2, keepdims=True)


def as_sparse(table):
    return sparse.csr_array(table.reshape(-1, table.shape[2]))


def dense(environment):
    return environment.rows(np.arange(len(environment.states)))


def random_sparse(states, actions, successors, seed=0, reach=None):
    """Successors are anywhere, or within `reach` states on a ring."""
    random, rows = np.random.default_rng(seed), states * actions
    if reach is None:
        targets = random.integers(states, size=(rows, successors))
    else:
        steps = random.integers(-reach, reach + 1, size=(rows, successors))
        targets = (np.arange(rows)[:, None] // actions + steps) % states
    chances = random.dirichlet(np.ones(successors), size=rows)
    parts = chances.ravel(), targets.ravel(), np.arange(rows + 1) * successors
    return TabularEnvironment(sparse.csr_array(parts, shape=(rows, states)))


def corridor(length, success=0.8):
    """Left and right, each of which may slip the other way."""
    here = np.arange(length)
    left, right = np.maximum(here - 1, 0), np.minimum(here + 1, length - 1)
    rows = np.concatenate([2 * here, 2 * here, 2 * here + 1, 2 * here + 1])
    chances = np.repeat([success, 1 - success, success, 1 - success], length)
    table = sparse.coo_array((chances, (rows, np.concatenate([left, right, right, left]))))
    return TabularEnvironment(table, actions=["left", "right"])


def room():
    table = [
        [[0.9, 0.1, 0.0], [0.3, 0.7, 0.0]],
        [[0.4, 0.6, 0.0], [0.0, 0.7, 0.3]],
        [[0.0, 0.6, 0.4], [0.0, 0.1, 0.9]],
    ]
    return TabularEnvironment(table, states=["cold", "warm", "hot"], actions=["off", "on"])


def long_wait(wait, geometric):
    """In state 0 a sure reward is followed by a long wait; the patient action pays 0.3 for ever.

    State 1 is the patient reward and state 2 the tempting one: wish for both.
    """
    states = 4 if geometric else 3 + wait
    table = sparse.lil_array((2 * states, states))
    for row in (0, 2):
        table[row, 0], table[row, 1], table[row + 1, 2] = 0.7, 0.3, 1.0
    for row in range(4, 2 * states):
        table[row, (row // 2 + 1) % states] = 1.0
    if geometric:
        table[6:8, 0], table[6:8, 3] = 1 / wait, 1 - 1 / wait
    return TabularEnvironment(table, actions=["patient", "tempting"])


def simulated_log(world, steps, seed):
    """A log of acting at random."""
    return Designer(world, ActionCost({})).run(world, steps, seed=seed).to_log()
