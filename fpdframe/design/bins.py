"""The best strategy that takes one action in each of the user's bins, on a finer model.

The bins are not Markov, so this is a local search. By the policy gradient theorem, an action's
worth in a bin is its value in each cell, weighted by the visits. The bins where another action is
worth more are switched, or the half that gains most, and so on, until the exact value rises.
"""

import numpy as np

from fpdframe.core.arrays import Array, Mask, Positions, group_sums
from fpdframe.core.environment import Detail, loop_under
from fpdframe.mdp.linalg.embedded_chain import Discounting

#: The search has nearly always ended by then, and what it has is a sound strategy in any case.
_MOST_EVALUATIONS = 40
#: Of the start, this share is even over the cells, so that bins off the usual path get advice too.
_EVERYWHERE = 0.1


def binned_advantage(
    detail: Detail, allowed: Mask, rewards: Array, advantage: Array, discount: float
) -> Array:
    """Each action's worth less the chosen one's, from a fine plan's rewards and advantages."""
    fine, bins, log = detail
    coarse, visits = np.arange(len(allowed)), log.counts.sum(axis=1)
    start = (1 - _EVERYWHERE) * visits / visits.sum() + _EVERYWHERE / len(bins)

    def worth(weights: Array, table: Array) -> Array:
        table = np.where(fine.allowed, table, 0.0) * weights[:, None]
        return np.where(allowed, group_sums(bins, table, len(coarse)), -np.inf)

    def evaluate(policy: Positions) -> tuple[float, Array, Array]:
        rule = np.eye(allowed.shape[1])[policy[bins]] * ~log.is_final[:, None]
        equations = Discounting(loop_under(fine, rule), discount, log.is_final)
        values, visits = equations.solve((rule * rewards).sum(axis=1)), equations.solve(start, True)
        table = worth(visits, rewards + discount * fine.expect(values) - values[:, None])
        return float(start @ values), table - table[coarse, policy, None], visits

    policy = worth(start, advantage).argmax(axis=1)
    value, gains, visits = evaluate(policy)
    tried, most = np.zeros(allowed.shape, dtype=bool), len(coarse)
    for _ in range(_MOST_EVALUATIONS):
        open_gains = np.where(tried, 0.0, gains)
        ranked = np.argsort(-open_gains.max(axis=1))[
            : min(most, np.count_nonzero(open_gains.max(axis=1) > 0))
        ]
        if not len(ranked):
            break
        rival = policy.copy()
        rival[ranked] = open_gains[ranked].argmax(axis=1)
        if (found := evaluate(rival))[0] > value:
            policy, (value, gains, visits), most = rival, found, 2 * len(ranked)
        else:
            tried[ranked, rival[ranked]], most = len(ranked) == 1, max(len(ranked) // 2, 1)
    return np.asarray(-np.abs(gains) / np.bincount(bins, visits, len(coarse)).clip(1e-300)[:, None])
