"""A finite horizon, by backward induction (Puterman 1994, section 4.5).

Equation: ``vₙ = T vₙ₋₁``, from the terminal values.

Stopping rule: the last step is done, or the span of ``vₙ − vₙ₋₁`` settles the remaining steps.

Guarantee: if that increment lies between ``low`` and ``high``, so does each later one, discounted,
even if the policy of step ``n`` is kept. The answer is the middle of what they can add up to.
"""

from functools import partial

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.limits import MAX_DENSE_CELLS, check_size
from fpdframe.mdp.solution import Schedule, Solution
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, offset_of


def solve_horizon(bellman: Bellman, steps: int, terminal: Array, tolerance: float) -> Solution:
    """The optimal values of the first step, and the policy of every step."""
    discount, compact = bellman.discount, np.min_scalar_type(bellman.rewards.shape[1])
    schedule = Schedule(steps, [], [])
    values, offset, rounding = terminal, 0.0, 0.0
    for done in range(1, steps + 1):
        shift, extent = offset_of(values)
        previous, offset = values - shift, offset + shift
        values, policy = bellman.greedy(previous)
        drift, offset = (discount - 1) * offset, discount * offset
        if not schedule.policies or not np.array_equal(policy, schedule.policies[-1]):
            held = (len(schedule.policies) + 1) * len(policy) * compact.itemsize
            remedy = "Use a shorter horizon, or a discount without one."
            check_size("The policies of all steps, in bytes,", held, 8 * MAX_DENSE_CELLS, remedy)
            schedule.steps_left.append(done)
            schedule.policies.append(policy.astype(compact))
        change = values - previous
        low, high = float(change.min()) + drift, float(change.max()) + drift
        slip = BACKUP_ERROR * (extent + max(high, -low) + abs(drift))
        rounding = discount * rounding + slip + BACKUP_ERROR / 12 * abs(offset)
        ahead = _discounted_count(discount, steps - done)
        bound = rounding + ahead * ((high - low) / 2 + slip)
        could_pass = rounding + ahead * slip <= tolerance < bound  # by more steps
        if (high - low <= 2 * slip and not could_pass) or not tolerance / 2 < bound < np.inf:
            break
    values, ranking = values + (offset + ahead * (low + high) / 2), partial(bellman.q, previous)
    return Solution(bellman.environment, values, policy, bound, ranking=ranking, schedule=schedule)


def _discounted_count(discount: float, steps: int) -> float:
    """``γ + γ² + … + γ^steps``."""
    if discount in (0, 1):
        return discount * steps
    return float(-discount * np.expm1(steps * np.log(discount)) / (1 - discount))
