"""How far one long run stands for the long run."""

import numpy as np
from scipy import sparse

from fpdframe.core.closed_loop import ClosedLoop, weighted_rows
from fpdframe.core.log import Log
from fpdframe.core.probability import row_shares
from fpdframe.mdp.linalg.embedded_chain import Discounting
from fpdframe.mdp.linalg.krylov import generic_vector

#: A run that is shorter than so many relaxation times has stretches that are not independent, and
#: may not have seen where the process goes. In simulated random walks, intervals then failed.
_ENOUGH = 20
#: The allowance that restored their coverage, in ranges of the amount, times those it lacks.
_ALLOWANCE = 5.0
_INVERSE_ITERATIONS = 4


def relaxation_times(log: Log) -> float:
    """The log's length over the time that the slowest pattern among its states lasts."""
    count, ends = len(log.states), log.breaks
    # Joining each break to what follows it makes the log one closed walk.
    joins = np.ones(len(ends)), (log.next_state[ends], log.state[(ends + 1) % len(log)])
    moves = weighted_rows(np.ones(log.counts.shape), log.transition_counts) + sparse.csr_array(
        joins, (count, count)
    )
    shares, nothing = moves.sum(axis=1) / moves.sum(), np.zeros(count)
    equations = Discounting(
        ClosedLoop(row_shares(moves), nothing, nothing), 1 - 1 / len(log), shares == 0
    )
    pattern, growth = generic_vector(count), 1.0
    for _ in range(_INVERSE_ITERATIONS):
        pattern = equations.solve((pattern - shares @ pattern) / growth)
        growth = max(float(np.sqrt(shares @ (pattern - shares @ pattern) ** 2)), 1.0)
    return len(log) / growth


def unexplored(log: Log) -> float:
    """The share of an amount's range by which the long run may differ from a log of one run."""
    if len(log.firsts) > 1 or log.is_final.any():
        return 0.0
    return _ALLOWANCE * max(1 / relaxation_times(log) - 1 / _ENOUGH, 0.0)
