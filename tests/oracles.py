"""Recursions and linear programs for wishes about time and for targets, written out in full."""

import numpy as np
from scipy.optimize import linprog


def best_at_step(table, wished, steps):
    """The highest chance of being in the wished states after so many steps."""
    values = wished.astype(float)
    for _ in range(steps):
        values = (table @ values).max(axis=1)
    return values


def best_in_order(table, first, second, steps):
    """The highest chance of being in the first set and later in the second, within the steps."""
    waiting, begun = np.zeros((2, len(table)))
    for _ in range(steps):
        waiting, begun = (
            (table @ np.where(first, begun, waiting)).max(axis=1),
            (table @ np.where(second, 1.0, begun)).max(axis=1),
        )
    return np.where(first, begun, waiting)


def with_memory(table, size, follow):
    """The table of the product, where `follow(value, action, next state)` is the next value."""
    states, actions, _ = table.shape
    product = np.zeros((size, states, actions, size, states))
    for value, action, after in np.ndindex(size, actions, states):
        product[value, :, action, follow(value, action, after), after] = table[:, action, after]
    return product.reshape(size * states, actions, -1)


def long_run_optimum(table, start, objective, floors=(), allowed=None):
    """Kallenberg's program for the multichain case. Each floor is a table and its least mean."""
    states, actions, _ = table.shape
    own = np.eye(states).repeat(actions, axis=1)
    balance = own - table.reshape(-1, states).T
    nothing = np.zeros(states * actions)
    allowed = np.ones(len(nothing), bool) if allowed is None else allowed.reshape(-1)
    found = linprog(
        np.append(-objective, nothing),
        [np.append(-each, nothing) for each, _ in floors] or None,
        [-least for _, least in floors] or None,
        np.block([[balance, 0 * balance], [own, balance]]),
        np.append(np.zeros(states), start),
        [(0, None if each else 0) for each in np.tile(allowed, 2)],
    )
    return -found.fun if found.success else None


def play(strategy, table, start, steps, runs, seed=99):
    """Simulated runs of a strategy that is told only the states: those, and its actions."""
    random, running = np.random.default_rng(seed), table.cumsum(axis=2)
    states, actions = np.full((runs, steps + 1), start), np.zeros((runs, steps), int)
    for run, draws in enumerate(random.random((runs, steps))):
        strategy.reset()
        state = start
        for t, draw in enumerate(draws):
            action = actions[run, t] = strategy.act(state)
            state = states[run, t + 1] = int(running[state, action].searchsorted(draw))
    return states, actions


def sparse_table(seed, states=8, actions=3, successors=3):
    random = np.random.default_rng(seed)
    table = np.zeros((states, actions, states))
    for pair in np.ndindex(states, actions):
        places = random.choice(states, successors, replace=False)
        table[pair][places] = random.dirichlet(np.ones(successors))
    return table
