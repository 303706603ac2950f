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

from fpdframe.core.arrays import Array, Positions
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
    solve: Callable[[Bellman, float, Array], Solution],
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
        part, exits = part_of(bellman, states, above, then=len(states))
        try:
            found = solve(
                part, tolerance * len(states) / count / 2, np.append(payoffs[states], 0.0)
            )
        except (InputError, ConvergenceError):  # the whole model will name the states
            return None
        above[states], policy[states] = found.values[:-1] + found.error_bound, found.policy[:-1]
        slack[states] = 2 * found.error_bound + slack[exits].max(initial=0.0)
    if slack.max() > max(2 * tolerance, _LOOSE * size(np.nan_to_num(above, neginf=0.0))):
        return None
    values, idle = above - slack / 2, policy < 0
    policy[idle] = bellman.environment.allowed[idle].argmax(axis=1)
    return Solution(
        bellman.environment, values, policy, slack.max() / 2, ranking=lambda: bellman.q(values)
    )


def part_of(bellman: Bellman, states: Positions, values: Array, then: int) -> tuple[Bellman, Any]:
    """The process among some states, and the states that it leads to.

    On leaving it is paid their values, and enters one last state, which leads to ``then``.
    """
    (count, actions), last = bellman.rewards.shape, len(states)
    rows = bellman.environment.checked_matrix[(states[:, None] * actions + range(actions)).ravel()]
    rows, place = sparse.csr_array(rows), np.full(count, last)
    place[states] = range(last)
    moves = sparse.csr_array(
        (rows.data, place[rows.indices], rows.indptr), (rows.shape[0], last + 1)
    )
    rest = sparse.csr_array(
        (np.ones(actions), (range(actions), [then] * actions)), (actions, last + 1)
    )
    allowed = np.pad(bellman.environment.allowed[states], ((0, 1), (0, 0)), constant_values=True)
    rewards = bellman.rewards[states] + bellman.discount * (rows @ values).reshape(last, actions)
    part = TabularEnvironment(sparse.vstack([moves, rest]), allowed=allowed)
    return Bellman(part, np.pad(rewards, ((0, 1), (0, 0))), bellman.discount), rows.indices
