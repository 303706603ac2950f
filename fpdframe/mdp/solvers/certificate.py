"""The solution of a stochastic shortest path, with a proof that no policy earns much more.

A gain too small to show in one step can add up over a long wait, so policy iteration alone proves
nothing where actions tie. But values ``u`` that are at least the payoffs, with ``Tu ≤ u``, are at
least the optimum. They come from a second problem, which earns no less than the first:

1. An action is paid its advantage, rounded up. That shaping changes no policy's rank, and leaves
   values near 0, which have digits to spare.
2. Each step has a bonus above their rounding, so that ``Tu ≤ u`` can be checked.
3. Where one could collect that bonus for ages, states count as one: in a cycle of tied actions,
   and on a plateau of values that has no way up.

Guarantee: the values are those of the policy, and the stated error covers their rounding and the
distance to ``u``. If that is large, the second problem's plan shows where a gain may hide.
"""

import numpy as np

from fpdframe.core.arrays import Array, Positions, first_best, group_peaks, over_actions
from fpdframe.core.errors import ConvergenceError, InputError
from fpdframe.mdp.linalg.absorption import MOST_MOVES
from fpdframe.mdp.linalg.components import EndComponents, TransitionGraph
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Method, size
from fpdframe.mdp.solvers.shortest_path import STOP, Plan, ShortestPath, Worth

#: Values tie if they differ by so many roundings, as an evaluation rounds more than a backup.
_TIE = 16 * BACKUP_ERROR
#: As shares of the tolerance: a penalty on each step, which keeps a policy from waiting too long to
#: be evaluated quickly, and the width of a plateau. Both cost accuracy, so they fall to nothing.
_ATTEMPTS = np.array([(1e-4, 0.125), (1e-7, 1e-4), (0, 1e-4), (0, 0), (0, 0)])
#: An error past the tolerance, and this share of the values, is refused.
_SOUND = 1e-6


def certified(
    problem: ShortestPath, tolerance: float, method: Method | None = None
) -> tuple[Array, Positions, float]:
    """The best values, their policy, and their error: within the tolerance, if that is proved."""
    prize, plan, found = max(problem.rewards.max(), problem.payoffs.max()), None, []
    aim = max(tolerance, _TIE * prize / _ATTEMPTS[0, 0])  # or the first penalty would not show
    for penalty, width in aim * _ATTEMPTS:
        plan, worth = problem.optimise(plan, penalty, method)
        if worth.equations.traps.any():
            break
        values, policy = worth.values[problem.groups], problem.policy(plan)
        sizes = size(values) + size(worth.equations.totals(np.abs(problem.paid(plan))))
        rounding, excess = BACKUP_ERROR * sizes * min(worth.steps.max() + 1, MOST_MOVES), 0.0
        if _has_rivals(problem, plan, worth.values, 3 * rounding):
            excess, plan = _excess(problem, plan, worth, width)
        if (error := max(rounding, excess)) <= max(tolerance, _SOUND * size(values)):
            found.append((values, policy, error))
        if found and excess <= (tolerance if rounding <= tolerance else max(aim, rounding)):
            break
    if not found:
        raise ConvergenceError(
            "The process lingers, or can be made to, so long before it settles that its actions "
            "cannot be compared in floating point. Use a discount."
        )
    return min(found, key=lambda each: each[2])


def _has_rivals(problem: ShortestPath, plan: Plan, values: Array, margin: float) -> bool:
    """Whether another action, or a stop, comes within a margin of the plan's values."""
    q = problem.bellman.q(values[problem.groups])
    q.put(plan[plan != STOP], -np.inf)
    stops = np.where(plan == STOP, -np.inf, problem.payoffs)
    rivals = np.maximum(group_peaks(problem.groups, over_actions(np.maximum, q)), stops)
    return bool((rivals >= values - margin).any())


def _excess(problem: ShortestPath, plan: Plan, worth: Worth, width: float) -> tuple[float, Plan]:
    """The most that any plan can earn above this one, and the second problem's plan."""
    values, steps = worth.values[problem.groups], worth.steps[problem.groups]
    relaxed, levels = _relaxed(problem, values, width)
    groups, bonus = relaxed.groups, _TIE * max(8 * width, _TIE * size(values))
    try:  # it starts from each group's quickest way out, which is sure to stop
        route, found = relaxed.optimise(plan[problem.groups[first_best(groups, -steps)]], -bonus)
    except (InputError, ConvergenceError):  # a cycle pays what was added, or is left too rarely
        return np.inf, plan
    is_apart = np.bincount(groups)[groups] == np.bincount(problem.groups)[problem.groups]
    probe, extra = plan.copy(), found.penalised(-bonus)[groups]
    probe[problem.groups[is_apart]] = route[groups[is_apart]]
    is_proved = (relaxed.bellman.q(extra) - extra[:, None]).max() <= -BACKUP_ERROR * size(extra)
    excess = (levels - values + extra).max() + (relaxed.payoffs[groups] - extra).max(initial=0.0)
    return float(excess) if is_proved else np.inf, problem.kept_proper(probe, plan)


def _relaxed(problem: ShortestPath, values: Array, width: float) -> tuple[ShortestPath, Array]:
    """The second problem, and the levels that it counts from: the values, or a plateau's top."""
    moves, paid = problem.moves, np.where(problem.free.inner, 0.0, problem.rewards)
    widths = width + _TIE * np.abs(values)[:, None]
    labels = moves.level_sets(values, np.where(paid >= -widths, widths, -1.0))
    tops = group_peaks(labels, values)[labels]
    climbs = _advantages(moves, paid, tops)[0] > widths * moves.leaving(labels)
    is_plateau = (tops - values <= widths[:, 0]) & ~np.isin(labels, labels[climbs.any(axis=1)])
    levels = np.where(is_plateau, tops, values)
    gains, sizes = _advantages(moves, paid, levels)
    ties = _TIE * (sizes + np.abs(levels)[:, None])
    cycling = moves.components(np.abs(gains) <= ties).inner
    flat = np.where(is_plateau[:, None] & (paid >= -widths), 0.0, -1.0)
    groups = moves.level_sets(levels, np.where(cycling, np.inf, flat))
    leaving, payoffs = moves.leaving(groups), problem.payoffs[problem.groups] - levels
    free = EndComponents(groups, (leaving == 0) & (paid > -np.inf) & (gains <= ties))
    with np.errstate(over="ignore"):
        rewards = (gains + BACKUP_ERROR * sizes) / np.where(leaving > 0, leaving, 1.0)
    return ShortestPath(moves.embedded(groups), rewards, payoffs, free), levels


def _advantages(moves: TransitionGraph, paid: Array, values: Array) -> tuple[Array, Array]:
    """``r + E[v' − v]``, which is exact on a plateau, and the size of its terms."""
    rises, own = moves.rises(values), np.abs(np.nan_to_num(paid, neginf=0.0))
    return paid + moves.mean(rises), own + moves.mean(np.abs(rises))
