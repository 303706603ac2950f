"""The default plan of look-ahead: discounted, with an effective horizon ``1 / (1 − γ)`` that suits.

Within an end component every state has the same gain, so differences of value there are transient.
The effective horizon is long enough when those are small beside the values themselves.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe import (
    Array,
    ConvergenceError,
    Environment,
    Mask,
    Positions,
    WishSet,
    fewest_steps,
    in_time,
    rewards_of,
    successor_graph,
    total_scores,
)
from fpdframe.mdp import MDP, Average, Chain, Criterion, Discounted, Solution, end_components

_SHORTEST_HORIZON, _LONGEST_HORIZON = 1e3, 1e6
#: The share of the values that transients may make up.
_TRANSIENT_SHARE = 0.1
#: The share of the long run that a plan may give up.
_FORGONE = 0.002
#: What a backup can certify, relative to the values.
_PRECISION = 1e-13


class Plan(NamedTuple):
    """A solved process, and the actions that must never be taken by chance."""

    criterion: Criterion
    advantage: Array
    values: Array
    #: What each state earns under the criterion: its value, or its gain.
    worth: Array
    policy: Positions
    error_bound: float
    ruinous: Mask

    @classmethod
    def of(cls, criterion: Criterion, solution: Solution, ruinous: Mask) -> "Plan":
        """From a solution."""
        values, policy, error = solution.values, solution.policy, solution.error_bound
        worth = values if solution.gain is None else solution.gain
        return cls(criterion, solution.advantage, values, worth, policy, error, ruinous)


def bonus_for(wishes: WishSet, model: Environment) -> Array | float:
    """What a learner's optimism adds to the rewards: a share of the span of ``ρ``, or ``g``."""
    if not np.any(optimism := model.optimism()):
        return 0.0
    steps, at = in_time(model)
    tables = (rewards_of(wishes, each) for each in dict.fromkeys(map(at, range(steps + 1))))
    # While nothing wished for has been seen, ρ is 0 wherever the model leads, but a score is not.
    scores = (total_scores(wishes, each)[0] for each in dict.fromkeys(map(at, range(steps + 1))))
    spans = [np.ptp(whole if own is None else own) for whole, own in tables]
    return optimism * float(max(*spans, *map(np.ptp, scores)) or 1.0)


def plan_for(process: MDP, criterion: Criterion | None) -> Plan:
    """Solve a process whose rewards are at most 1 in size; by default they are non-negative."""
    model, nothing = process.environment, np.zeros(process.environment.shape, dtype=bool)
    if criterion is None and (model.explicit_matrix() is None or np.any(model.optimism())):
        criterion = Discounted(1 - 1 / _SHORTEST_HORIZON)
    if criterion is not None:
        horizon = 1 / (1 - criterion.discount) if isinstance(criterion, Discounted) else 0.0
        solution = process.solve(criterion, max(1e-6, _PRECISION * horizon**2))
        if model.explicit_matrix() is None or np.any(model.optimism()):
            return Plan.of(criterion, solution, nothing)
        return Plan.of(criterion, solution, _slips(model, solution, *end_components(model)))

    groups, inner = end_components(model)
    horizon = _first_horizon(model, process.rewards)
    tolerance = max(1e-6, _PRECISION * horizon**2)
    members = inner.any(axis=1)
    has_choice = np.ptp(groups[members]) > 0  # of where to end up
    long_run = _long_run(process) if has_choice else None
    ruinous = nothing if long_run is None else _ruinous(model, long_run, groups, inner)
    while True:
        criterion = Discounted(1 - 1 / horizon)
        safe = MDP(model.restricted(~ruinous), process.rewards) if ruinous.any() else process
        solution = safe.solve(criterion, tolerance)
        chain = Chain(model, solution.policy) if has_choice else None
        is_short = _transients_matter(solution, groups) or _forgoes(process, chain, long_run)
        if horizon >= _LONGEST_HORIZON or not is_short:
            break
        horizon = min(10 * horizon, _LONGEST_HORIZON)
        tolerance = _PRECISION * horizon * 10 * max(solution.values.max(), process.rewards.max())
    return Plan.of(criterion, solution, ruinous | _slips(model, solution, groups, inner))


def _slips(model: Environment, plan: Solution, groups: Positions, inner: Mask) -> Mask:
    """The worse actions that may leave for good a component which a plan means to stay in."""
    if plan.policy.ndim > 1 or not np.ptp(groups[inner.any(axis=1)]):
        return np.zeros(model.shape, dtype=bool)
    stays = np.isin(groups, groups[Chain(model, plan.policy).recurrent])[:, None]
    return np.asarray(model.allowed & ~inner & stays & (plan.advantage < -2 * plan.error_bound))


def _long_run(process: MDP) -> Solution | None:
    try:
        return process.solve(Average())
    except ConvergenceError:  # the model is too close to falling apart to tell
        return None


def _ruinous(model: Environment, best: Solution, groups: Positions, inner: Mask) -> Mask:
    """The actions that lose gain, in the components where the best long run is had.

    Elsewhere such a loss comes once. There the action would come up again and again, if only
    after exploring, so any chance of the loss makes it certain.
    """
    assert best.gain is not None
    stays = np.isin(groups, groups[Chain(model, best.policy).recurrent])[:, None]
    loses = model.expect(best.gain) < best.gain[:, None] * (1 - _PRECISION)
    return np.asarray(model.allowed & ~inner & stays & loses)


def _forgoes(process: MDP, chain: Chain | None, best: Solution | None) -> bool:
    """Whether a plan gives up some of the long run for what comes sooner."""
    if chain is None or best is None or best.gain is None:
        return False
    return bool((chain.gain(process.rewards) < (1 - _FORGONE) * best.gain - best.error_bound).any())


def _first_horizon(model: Environment, rewards: Array) -> float:
    """Twenty times the longest distance to a high reward, with the time spent standing still."""
    distance = fewest_steps(successor_graph(model), rewards.max(axis=1) > 0.5).max()
    matrix: Any = sparse.csr_array(model.checked_matrix)
    rows = np.flatnonzero(model.allowed)
    staying = matrix[rows, rows // model.shape[1]]
    waits = 1 / (1 - np.where(staying < 1, staying, 0.0))
    return float(
        np.clip(20 * (distance * waits.mean() + waits.max()), _SHORTEST_HORIZON, _LONGEST_HORIZON)
    )


def _transients_matter(solution: Solution, groups: Any) -> bool:
    highest, lowest = np.full(len(groups), -np.inf), np.full(len(groups), np.inf)
    np.maximum.at(highest, groups, solution.values)
    np.minimum.at(lowest, groups, solution.values)
    return bool((lowest + 2 * solution.error_bound < (1 - _TRANSIENT_SHARE) * highest).any())
