"""The solution of a stochastic shortest path, with a proof that no policy earns much more.

A gain too small to show in one step can add up over a long wait, so policy iteration alone proves
nothing where actions tie. But values ``u`` that are at least the payoffs, with ``Tu ≤ u``, are at
least the optimum. They come from a relaxation, a second problem that earns no less than the first:

1. An action is paid its advantage, rounded up. That shaping changes no policy's rank, and leaves
   values near 0, which have digits to spare.
2. Each move has a bonus above their rounding, so that ``Tu ≤ u`` can be checked.
3. States among which one could collect that bonus for ages are merged, at their highest value.

Guarantee: the values are those of the policy, and the stated error covers their rounding and the
distance to ``u``. Rewards that cancel round a cycle to within rounding are taken to do so exactly.
"""

import numpy as np

from fpdframe.core.arrays import Array, Mask, Positions, first_best, group_peaks, over_actions
from fpdframe.core.errors import ConvergenceError, InputError
from fpdframe.mdp.linalg.absorption import MOST_MOVES
from fpdframe.mdp.linalg.components import EndComponents, TransitionGraph
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Method, size
from fpdframe.mdp.solvers.shortest_path import STOP, Plan, ShortestPath, Worth

#: Values tie if they differ by so many roundings, as an evaluation rounds more than a backup.
_TIE = 16 * BACKUP_ERROR
#: As shares of the tolerance: a penalty on each step, which keeps a policy from waiting too long to
#: be evaluated quickly, and the width of a plateau. Both cost accuracy, so they fall to nothing.
_ATTEMPTS = np.array([(1e-4, 0.125), (1e-7, 1e-4), (0, 1e-4), (0, 0)])
#: An error past the tolerance, and this share of the values, is refused.
_SOUND = 1e-6
#: States with so many visits form a well, whose values agree to about one over that. Wells are
#: merged in at most so many rounds, as each is a solution.
_WELL, _ROUNDS = 1e9, 6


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
        values, policy, excess = worth.values[problem.groups], problem.policy(plan), 0.0
        rounding = _TIE * size(worth.equations.totals(np.abs(problem.paid(plan))))
        rounding += BACKUP_ERROR * size(values) * min(worth.steps.max(), MOST_MOVES)
        if _has_rivals(problem, plan, worth.values, 3 * rounding):
            excess, plan = _excess(problem, plan, worth, width)
        if (error := max(rounding, excess)) <= max(tolerance, _SOUND * size(values)):
            found.append((values, policy, error))
        attainable = tolerance if rounding <= tolerance else max(aim, rounding)
        if found and excess <= attainable:
            break
    if not found:
        raise ConvergenceError(
            "The process lingers, or can be made to, so long before it settles that its actions "
            "cannot be compared in floating point. Use a discount, or a cost for each step."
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
    """The most that any plan can earn above this one, and a plan that may show such a gain."""
    own, values, steps = problem.groups, worth.values[problem.groups], worth.steps[problem.groups]
    paid, probe = np.where(problem.free.inner, 0.0, problem.rewards), plan.copy()
    widths = width + _TIE * np.abs(values)[:, None]
    is_merged = _plateaus(problem.moves, paid, values, widths)
    bonus = _TIE * max(8 * width, _TIE * size(values))  # above the rounding of what it may earn
    for done in range(_ROUNDS):
        relaxed, levels = _relaxed(problem, paid, values, widths, is_merged)
        groups = relaxed.groups
        try:  # from each group's quickest way out, which is sure to stop
            route, found = relaxed.optimise(plan[own[first_best(groups, -steps)]], -bonus)
        except (InputError, ConvergenceError):  # a cycle pays what was added, or is left too rarely
            break
        if not done:
            is_apart = np.bincount(groups)[groups] == np.bincount(own)[own]
            probe[own[is_apart]] = route[groups[is_apart]]
            probe = problem.kept_proper(probe, plan)
        extra = found.penalised(-bonus)[groups]
        rising = ~(relaxed.bellman.q(extra) - extra[:, None] <= -BACKUP_ERROR * size(extra))
        if not rising.any():
            shortfall = (relaxed.payoffs[groups] - extra).max(initial=0.0)
            return float((levels - values + extra).max() + shortfall), probe
        if (gained := found.values.max()) > _SOUND * size(values) + 8 * width:
            break
        is_well = found.equations.visits(np.ones(len(route)))[groups] > _WELL
        if not is_well.any() and bonus > _TIE * gained:  # merging has closed a cycle
            is_well = rising.any(axis=1) | (rising.ravel() @ relaxed.moves.environment.matrix > 0)
        widths[is_well], is_merged = _SOUND * size(values), is_merged | is_well
        bonus = max(bonus, 4 * _TIE * gained)
    return np.inf, probe


def _plateaus(moves: TransitionGraph, paid: Array, values: Array, widths: Array) -> Mask:
    """The states near the top of a level set of values from which no action leads higher."""
    labels = moves.level_sets(values, widths, np.abs(paid) <= widths)
    tops = group_peaks(labels, values)[labels]
    climbs = _advantages(moves, paid, tops)[0] > widths * moves.leaving(labels)
    return np.asarray((tops - values <= widths[:, 0]) & ~np.isin(labels, labels[climbs.any(1)]))


def _relaxed(
    problem: ShortestPath, paid: Array, values: Array, widths: Array, is_merged: Mask
) -> tuple[ShortestPath, Array]:
    """The relaxation, and the levels that it counts from: the values, raised where states merge."""
    moves, is_free = problem.moves, is_merged[:, None] & (np.abs(paid) <= widths)
    labels = moves.level_sets(values, widths, is_free | problem.free.inner)
    levels = group_peaks(labels, values)[labels]
    gains, sizes = _advantages(moves, paid, levels)
    cycling, crossing = _cycles(moves, paid, abs(gains) <= _TIE * (sizes + abs(levels)[:, None]))
    slack = 2 * crossing * (np.abs(gains) + BACKUP_ERROR * sizes).max(where=cycling, initial=0.0)
    gains, cycling = gains + BACKUP_ERROR * sizes, cycling | problem.free.inner
    groups = moves.level_sets(levels, np.where(cycling, np.inf, 0.0), cycling | is_free)
    leaving, payoffs = moves.leaving(groups), problem.payoffs[problem.groups] - levels + slack
    free = EndComponents(groups, (leaving == 0) & (paid > -np.inf) & (cycling | (gains <= 0)))
    with np.errstate(over="ignore"):
        rewards = gains / np.where(leaving > 0, leaving, 1.0) + slack[:, None]
    return ShortestPath(moves.embedded(groups), rewards, payoffs, free), levels


def _cycles(moves: TransitionGraph, paid: Array, tied: Mask) -> tuple[Mask, Array]:
    """The cycles of tied actions whose rewards cancel, and the steps to cross each state's."""
    groups, inner = moves.components(tied)
    for has_sign in (paid > 0, paid < 0):
        inner &= np.isin(groups, groups[(inner & has_sign).any(axis=1)])[:, None]
    ends = np.where(inner.any(axis=1), -np.inf, 0.0)
    if not inner.any():
        return inner, ends
    ends[np.unique(groups, return_index=True)[1]] = 0.0
    steps = ShortestPath(moves, np.where(inner, -1.0, -np.inf), ends, None).optimise()[1].steps
    return inner, group_peaks(groups, steps.clip(max=1 / _TIE**2))[groups]


def _advantages(moves: TransitionGraph, paid: Array, values: Array) -> tuple[Array, Array]:
    """``r + E[v' − v]``, which is exact on a plateau, and the size of its terms."""
    rises, own = moves.rises(values), np.abs(np.nan_to_num(paid, neginf=0.0))
    return paid + moves.mean(rises), own + moves.mean(np.abs(rises))
