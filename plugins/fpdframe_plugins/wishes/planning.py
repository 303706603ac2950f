"""The default plan of look-ahead: discounted, over a view that suits the model.

Within an end component every state has the same long-run reward, so differences of value there are
what the way costs. The view is long enough when those are small beside the values themselves.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe import Array, Environment, Mask, fewest_steps, successor_graph
from fpdframe.mdp import MDP, Chain, Criterion, Discounted, Solution, end_components

_SHORTEST_VIEW, _LONGEST_VIEW = 1e3, 1e6
#: The share of the values that the way may cost.
_WAY = 0.1
#: What a backup can certify, relative to the values.
_PRECISION = 1e-13


class Plan(NamedTuple):
    """A solved process, and the actions that must never be taken by chance."""

    criterion: Criterion
    solution: Solution
    ruinous: Mask


def plan_for(process: MDP, criterion: Criterion | None) -> Plan:
    """Solve a process whose rewards are at most 1 in size; by default they are non-negative."""
    model, nothing = process.environment, np.zeros(process.environment.shape, dtype=bool)
    if criterion is None and model.implicit:
        criterion = Discounted(1 - 1 / _SHORTEST_VIEW)
    if criterion is not None:
        view = 1 / (1 - criterion.discount) if isinstance(criterion, Discounted) else 0.0
        return Plan(criterion, process.solve(criterion, max(1e-6, _PRECISION * view**2)), nothing)

    groups, inner = end_components(model)
    view = _first_view(model, process.rewards)
    tolerance = max(1e-6, _PRECISION * view**2)
    while True:
        criterion = Discounted(1 - 1 / view)
        solution = process.solve(criterion, tolerance)
        if view >= _LONGEST_VIEW or not _way_is_dear(solution, groups):
            break
        view = min(10 * view, _LONGEST_VIEW)
        tolerance = _PRECISION * view * 10 * max(solution.values.max(), process.rewards.max())

    # A slip that leaves a component is a loss that comes once, unless the best strategy means to
    # stay there. Then any chance of it, at every step, makes it certain in the end.
    leaving = model.allowed & ~inner & (solution.advantage < -2 * solution.error_bound)
    if leaving.any():
        leaving &= np.isin(groups, groups[Chain(model, solution.policy).recurrent])[:, None]
    return Plan(criterion, solution, leaving)


def _first_view(model: Environment, rewards: Array) -> float:
    """Twenty times the longest way to a high reward, with the time spent standing still."""
    way = fewest_steps(successor_graph(model), rewards.max(axis=1) > 0.5).max()
    matrix: Any = sparse.csr_array(model.matrix)
    rows = np.flatnonzero(model.allowed)
    staying = matrix[rows, rows // model.shape[1]]
    waits = 1 / (1 - np.where(staying < 1, staying, 0.0))
    return float(np.clip(20 * (way * waits.mean() + waits.max()), _SHORTEST_VIEW, _LONGEST_VIEW))


def _way_is_dear(solution: Solution, groups: Any) -> bool:
    highest, lowest = np.full(len(groups), -np.inf), np.full(len(groups), np.inf)
    np.maximum.at(highest, groups, solution.values)
    np.minimum.at(lowest, groups, solution.values)
    return bool((lowest + 2 * solution.error_bound < (1 - _WAY) * highest).any())
