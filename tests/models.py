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


def river_swim(length):
    """Strehl and Littman's (2008): a little at the mouth, and much far up against the current."""
    table, rewards, states = np.zeros((length, 2, length)), np.zeros((length, 2)), np.arange(length)
    table[states, 0, (states - 1).clip(0)] = 1
    for move, chance in ((-1, 0.05), (0, 0.6), (1, 0.35)):
        table[states, 1, (states + move).clip(0, length - 1)] += chance
    table[0, 1, :2], table[-1, 1, -2:] = (0.4, 0.6), (0.4, 0.6)
    rewards[0, 0], rewards[-1, 1] = 0.005, 1
    return TabularEnvironment(table), rewards


def deep_sea(size, seed):
    """Osband's (2019): only `size` costly moves right pay, and each cell hides which that is."""
    right = np.random.default_rng(seed).integers(2, size=size * size)
    table, rewards = np.zeros((size * size, 2, size * size)), np.zeros((size * size, 2))
    for state, action in np.ndindex(size * size, 2):
        (row, column), move = divmod(state, size), 1 if action == right[state] else -1
        below = (row + 1) * size + np.clip(column + move, 0, size - 1)
        table[state, action, below if row + 1 < size else 0] = 1
        rewards[state, action] = (move > 0) * ((state == size * size - 1) - 0.01 / size)
    return TabularEnvironment(as_sparse(table)), rewards


def frozen_lake():
    """Gymnasium's 8×8 lake, on which a hole or the goal leads back to the start."""
    from fpdframe_plugins import GymnasiumModel

    table = dense(GymnasiumModel("FrozenLake8x8-v1"))[:64, :, :64].copy()
    ends = (table[np.arange(64), :, np.arange(64)] == 1).all(axis=1) | (table.sum(axis=2) == 0).all(
        axis=1
    )
    table[ends] = np.eye(64)[0]
    return TabularEnvironment(table), np.outer(np.arange(64) == 63, np.ones(4))
