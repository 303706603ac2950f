"""Discounted reward: ``v = max_a r + γ E[v]``.

For any ``h``, let ``Th − h`` lie between ``low`` and ``high``. Then the optimal values, and those
of the policy that is greedy for ``h``, lie between ``Th + low·γ/(1−γ)`` and ``Th + high·γ/(1−γ)``.
The answer is the middle of that range, so its bound holds however ``h`` was found. The range
ignores a constant in ``h``, which is therefore kept near 0, where it rounds least.

Between backups ``h`` moves towards the values of the greedy policy: not at all (value
iteration), all the way (policy iteration), or by sweeps until an exact step looks cheaper.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fpdframe.core.arrays import Array, Positions
from fpdframe.mdp.solution import Solution
from fpdframe.mdp.solvers.action_elimination import Screen
from fpdframe.mdp.solvers.bellman import (
    MOST_BACKUPS,
    ROUNDING,
    Bellman,
    Method,
    check_reached,
    offset_of,
    out_of_backups,
)
from fpdframe.mdp.solvers.evaluation import Evaluator

#: So many backups in a row that gain nothing, close to rounding error, end the search.
_STALLS = 8


class Settled(NamedTuple):
    """Relative values ``h``, with ``Th``, a greedy policy and the range of ``Th − h``."""

    relative: Array
    backed_up: Array
    policy: Positions
    low: float
    high: float
    rounding: float


def solve_discounted(bellman: Bellman, tolerance: float, method: Method | None) -> Solution:
    """The optimal values to within the tolerance, and a policy that attains them."""
    discount = bellman.discount
    start = np.zeros(len(bellman.rewards))
    found = settle(bellman, start, tolerance * (1 - discount), method)
    shift = discount * (found.low + found.high) / 2 / (1 - discount)
    bound = (discount * (found.high - found.low) / 2 + found.rounding) / (1 - discount)
    check_reached(bound, tolerance)
    return Solution(
        bellman.environment,
        values=found.backed_up + shift,
        policy=found.policy,
        error_bound=bound,
        ranking=partial(bellman.q, found.relative),
    )


def settle(
    bellman: Bellman, values: Array, goal: float, method: Method | None, backups: int | None = None
) -> Settled:
    """Iterate until ``Th − h`` is constant to within ``goal``, or as nearly as rounding allows.

    Given a number of ``backups``, it returns after so many, however far it has come.
    """
    screen = Screen(bellman)
    evaluator = Evaluator(screen, goal, exact=method == "policy-iteration")
    least, stalls = math.inf, 0
    for done in range(1, MOST_BACKUPS):
        offset, extent = offset_of(values)
        values = values - offset
        backed_up, policy = screen.greedy(values)
        change = backed_up - values
        low, high = float(change.min()), float(change.max())
        rounding = ROUNDING * (extent + max(high, -low))
        spread = high - low
        stalls = stalls + 1 if least <= spread < 1e3 * rounding else 0
        least = min(least, spread)
        given_up = done == backups or stalls + evaluator.repeats > _STALLS
        if given_up or not spread > max(goal - 2 * rounding, rounding / 2):
            return Settled(values, backed_up, policy, low, high, rounding)
        if method == "value-iteration":
            values = backed_up
        else:
            values = evaluator.advance(policy, backed_up, change, spread)
    raise out_of_backups()
