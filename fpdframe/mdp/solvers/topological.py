"""Solving one strongly connected component after another (Dai, Mausam, Weld and Goldsmith 2011).

Equation: ``v = max(payoff, max_a r + γ E[v])``. A component needs only the values of those that it
leads to, so an acyclic model takes one pass. Compiled sweeps solve most components; one that is too
slow for them goes to the criterion's own solver, as a small model of its own.

Guarantee: each state has a value above its optimum, and a slack by which the policy earns no less.
The answer is the middle.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions, over_actions
from fpdframe.core.errors import ConvergenceError, InputError
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.mdp.solution import Solution
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, size

#: A solver's call costs as much as solving so many states, so it is given at least that many.
_BATCH = 4_000
#: Slack adds up along components. Past this share of the values, the whole may be bounded better.
_LOOSE = 1e-7


def in_order(
    bellman: Bellman,
    tolerance: float,
    solve: Callable[[Bellman, float], Solution],
    payoffs: Array | None = None,
) -> Solution | None:
    """The optimum of a large sparse model; ``None`` if ``solve`` should have all of it."""
    if not bellman.is_large:
        return None
    from fpdframe.mdp.linalg.compiled import arrays_of, locked, settle, strong_components

    model, (count, actions) = arrays_of(bellman.environment.checked_matrix), bellman.rewards.shape
    work = np.zeros((count, 4), f"i{model[0].itemsize}")
    work[:, 0], work[:, 1] = model[0][:-1:actions], model[0][actions::actions]
    order, bounds = strong_components(model[1], np.arange(count, dtype=np.int32), work)
    if bellman.discount < 1 and np.diff(bounds).max() > count / 2:
        return None
    payoffs = np.full(count, -np.inf) if payoffs is None else payoffs
    problem = locked(bellman.rewards), payoffs, float(bellman.discount), BACKUP_ERROR
    above, slack, policy = np.zeros(count), np.zeros(count), np.zeros(count, np.intp)
    answer = above, slack, policy, work
    done = 0
    while (slow := settle(model, problem, (order, bounds), done, answer)) < len(bounds) - 1:
        done = int(bounds.searchsorted(min(bounds[slow] + _BATCH, count)))
        if bounds[done] - bounds[slow] > 0.9 * count:  # it would only be copied
            return None
        states = np.sort(order[bounds[slow] : bounds[done]])
        above[states] = slack[states] = 0.0
        part, exits = _part(bellman, states, above, payoffs)
        try:
            found = solve(part, tolerance * len(states) / count / 2)
        except (InputError, ConvergenceError):  # the whole model will name the states
            return None
        above[states], policy[states] = found.values[:-1] + found.error_bound, found.policy[:-1]
        slack[states] = 2 * found.error_bound + slack[exits].max(initial=0.0)
    if slack.max() > max(2 * tolerance, _LOOSE * size(np.nan_to_num(above, neginf=0.0))):
        return None
    values, idle = above - slack / 2, (policy < 0) | (policy == actions)
    policy[idle] = bellman.environment.allowed[idle].argmax(axis=1)
    return Solution(
        bellman.environment, values, policy, slack.max() / 2, ranking=lambda: bellman.q(values)
    )


def _part(
    bellman: Bellman, states: Positions, values: Array, payoffs: Array
) -> tuple[Bellman, Any]:
    """The process among some states and one for all others, whose values it is paid on leaving.

    One more action takes the payoff. Where nothing at all can be done, it stays at a cost.
    """
    count, actions = len(states), bellman.rewards.shape[1]
    rows = bellman.environment.checked_matrix[
        (states[:, None] * actions + np.arange(actions)).ravel()
    ]
    rewards = np.full((count + 1, actions + 1), -np.inf)
    rewards[:-1, :-1] = bellman.rewards[states] + bellman.discount * (rows @ values).reshape(
        count, -1
    )
    rewards[:, -1] = np.append(payoffs[states], 0.0)
    is_stuck = over_actions(np.maximum, rewards) == -np.inf
    rewards[is_stuck, -1] = -1.0
    place, cells, own = np.full(len(values), count), sparse.coo_array(rows), np.arange(count + 1)
    place[states] = own[:-1]
    pairs = np.append(cells.row + cells.row // actions, own * (actions + 1) + actions)
    targets = np.append(place[cells.col], np.where(is_stuck, own, count))
    table = sparse.csr_array(
        (np.append(cells.data, np.ones(count + 1)), (pairs, targets)), (rewards.size, count + 1)
    )
    part = TabularEnvironment(table, allowed=rewards > -np.inf)
    return Bellman(part, rewards, bellman.discount), cells.col
