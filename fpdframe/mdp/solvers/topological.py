"""Solving one strongly connected component after another (Dai, Mausam, Weld and Goldsmith 2011).

Equation: ``v = max(payoff, max_a r + γ E[v])``. A component needs only the values of those that it
leads to, so an acyclic model takes one pass. Compiled sweeps solve most components; one that is too
slow for them goes to the criterion's own solver, as a small model of its own.

Guarantee: each state has a value above its optimum, and a slack by which the policy earns no less.
The answer is the middle.
"""

from collections.abc import Callable
from functools import partial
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
#: So many moves tell the share that lead to a higher number, to within a few points.
_SAMPLE = 1_000


def in_order(
    bellman: Bellman, tolerance: float, payoffs: Array, solve: Callable[..., Solution]
) -> Solution | None:
    """The optimum of a large sparse model; ``None`` if ``solve`` should have all of it."""
    if not bellman.is_large:
        return None
    from fpdframe.mdp.linalg.compiled import arrays_of, locked, settle, strong_components

    environment, (count, actions) = bellman.environment, bellman.rewards.shape
    model = arrays_of(environment.checked_matrix)
    work = np.zeros((count, 4), f"i{model[0].itemsize}")
    work[:, 0], work[:, 1] = model[0][:-1:actions], model[0][actions::actions]
    flow = _flow(environment.checked_matrix, actions)
    roots = np.arange(count, dtype=np.uint32)[:: -1 if flow >= 0 else 1].copy()
    _, order, bounds = strong_components(model[1], roots, work)
    if bellman.discount < 1 and np.diff(bounds).max() > count / 2:
        return None
    problem = locked(bellman.rewards), payoffs, float(bellman.discount), BACKUP_ERROR
    values, slack, policy, done = np.zeros(count), np.zeros(count), np.zeros(count, np.intp), 0
    answer = values, slack, policy, work
    while (slow := settle(model, problem, (order, bounds, flow), done, answer)) < len(bounds) - 1:
        done = int(bounds.searchsorted(min(bounds[slow] + _BATCH, count)))
        states = np.sort(order[bounds[slow] : bounds[done]])
        if (share := len(states) / count) > 0.9:  # it would only be copied
            return None
        values[states] = slack[states] = 0.0
        part, exits = part_of(bellman, states, values, onward=len(states))
        try:
            found = solve(part, tolerance * share / 2, np.append(payoffs[states], 0.0))
        except (InputError, ConvergenceError):  # the whole model will name the states
            return None
        values[states], policy[states] = found.values[:-1] + found.error_bound, found.policy[:-1]
        slack[states] = 2 * found.error_bound + slack[exits].max(initial=0.0)
    if (loss := slack.max()) > 2 * tolerance and loss > _LOOSE * size(values[values > -np.inf]):
        return None
    values -= slack / 2
    policy[policy < 0] = environment.allowed[policy < 0].argmax(axis=1)
    return Solution(environment, values, policy, loss / 2, ranking=partial(bellman.q, values))


def _flow(matrix: Any, actions: int) -> int:
    """1 if two moves in three lead to a higher number, −1 if to a lower one, and otherwise 0."""
    cells = np.random.default_rng(0).integers(matrix.size, size=_SAMPLE, dtype=matrix.indptr.dtype)
    sources = (matrix.indptr.searchsorted(cells, "right") - 1) // actions
    up, down = np.sum(matrix.indices[cells] > sources), np.sum(matrix.indices[cells] < sources)
    return int(up > 2 * down) - int(down > 2 * up)


def part_of(bellman: Bellman, states: Positions, values: Array, onward: int) -> tuple[Bellman, Any]:
    """The process among some states, and the states that it leads to.

    On leaving it is paid their values, and enters one last state, which leads to ``onward``.
    """
    environment, (count, actions), last = bellman.environment, bellman.rewards.shape, len(states)
    pairs, place = (states[:, None] * actions + np.arange(actions)).ravel(), np.full(count, last)
    rows, place[states] = sparse.coo_array(environment.checked_matrix[pairs]), np.arange(last)
    rewards = bellman.rewards[states] + bellman.discount * (rows @ values).reshape(last, actions)
    cells = np.append(rows.row, len(pairs)), np.append(place[rows.col], onward)
    table = sparse.csr_array((np.append(rows.data, 1.0), cells), ((last + 1) * actions, last + 1))
    rewards = np.vstack([rewards, np.where(rests := np.arange(actions) == 0, 0.0, -np.inf)])
    part = TabularEnvironment(table, allowed=np.vstack([environment.allowed[states], rests]))
    return Bellman(part, rewards, bellman.discount), rows.col
