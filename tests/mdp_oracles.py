"""Slow and plain ways to the answers of ``fpdframe.mdp``, which share nothing with it."""

import itertools
from fractions import Fraction

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def table_of(environment):
    matrix = environment.matrix
    return (matrix.toarray() if sparse.issparse(matrix) else matrix).reshape(*environment.shape, -1)


def policies(environment):
    return map(np.array, itertools.product(*map(np.flatnonzero, environment.allowed)))


def closed_loop(mdp, policy):
    states = np.arange(len(policy))
    return table_of(mdp.environment)[states, policy], mdp.rewards[states, policy]


def limit(chain):
    """The Cesàro limit, as a high power of the lazy chain. Nothing is subtracted."""
    power = (np.eye(len(chain)) + chain) / 2
    for _ in range(1100 if chain[chain > 0].min() < 1e-9 else 70):
        power = power @ power
        power /= power.sum(axis=1, keepdims=True)
    return power


def gain_and_bias(chain, rewards):
    settled = limit(chain)
    gain = settled @ rewards
    return gain, np.linalg.solve(np.eye(len(chain)) - chain + settled, rewards - gain)


def total(chain, rewards):
    """The total reward of a chain; NaN from states where the rewards may never end."""
    endless = limit(chain) @ np.abs(rewards) > 1e-12
    return np.where(endless, np.nan, gain_and_bias(chain, rewards)[1])


def total_or_ruin(chain, rewards):
    """The same, with −inf where rewards may never end, and NaN only in classes that do not cost."""
    totals, shares = total(chain, rewards), limit(chain)
    is_open = np.isnan(totals) & (shares.diagonal() > 1e-12) & (shares @ rewards > -1e-9)
    return np.where(is_open, np.nan, np.nan_to_num(totals, nan=-np.inf))


def hitting(chain, goal):
    """The probability of reaching a set, and the expected steps."""
    stopped = np.where(goal[:, None], np.eye(len(chain)), chain)
    return limit(stopped) @ goal, np.nan_to_num(total(stopped, 1.0 * ~goal), nan=np.inf)


def linear_program(mdp, discount):
    """The least values that no action improves."""
    count, actions = mdp.environment.shape
    allowed = mdp.environment.allowed.reshape(-1)
    own = sparse.kron(sparse.eye_array(count), np.ones((actions, 1)))
    rows = sparse.csr_array(discount * sparse.csr_array(mdp.environment.matrix) - own)[allowed]
    return linprog(np.ones(count), rows, -mdp.rewards.reshape(-1)[allowed], bounds=(None, None)).x


def backward_induction(mdp, steps, terminal, discount=1.0):
    values = terminal
    for _ in range(steps):
        q = mdp.rewards + discount * (mdp.environment.matrix @ values).reshape(mdp.rewards.shape)
        values = np.where(mdp.environment.allowed, q, -np.inf).max(axis=1)
    return values


def exact_totals(mdp, policy):
    """What a policy earns, and the best totals, by policy iteration in fractions.

    Every policy must end in a state that only stays put, and pays nothing.
    """
    table = np.vectorize(Fraction)(table_of(mdp.environment).astype(object))
    table /= table.sum(axis=2, keepdims=True)
    rewards, states = np.vectorize(Fraction)(mdp.rewards.astype(object)), np.arange(len(table))
    found = []
    while True:
        rows = np.column_stack([-table[states, policy], rewards[states, policy]])
        rows[states, states] = [1 + x or Fraction(1) for x in rows[states, states]]
        for state in states:
            rows[state] /= rows[state, state]
            for other in np.flatnonzero(rows[:, state] * (states != state)):
                rows[other] -= rows[other, state] * rows[state]
        found.append(rows[:, -1].astype(float))
        q = rewards + table @ rows[:, -1]
        if not (gains := q.max(axis=1) > rows[:, -1]).any():
            return found[0], found[-1]
        policy = np.where(gains, q.argmax(axis=1), policy)
