"""Total reward, as a stochastic shortest path (Puterman 1994, chapter 7).

Equation: ``v = max_a r + E[v]``, where a process may rest, at a value of 0, in any end component
of actions that pay nothing. A state that cannot be sure to rest is worth ``−inf``, if going on for
ever costs. The stopping rule and the guarantee are those of ``topological`` and ``shortest_path``.
"""

from functools import partial

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, over_actions
from fpdframe.core.errors import InputError
from fpdframe.core.graph import fewest_steps
from fpdframe.mdp.chain import Chain
from fpdframe.mdp.linalg.components import TransitionGraph
from fpdframe.mdp.solution import Solution
from fpdframe.mdp.solvers.bellman import Bellman, Method, size
from fpdframe.mdp.solvers.shortest_path import ShortestPath
from fpdframe.mdp.solvers.topological import in_order

_REMEDY = "Use the average criterion or a discount, or add a final state that pays 0."
#: A cycle that costs less than this share of its rewards may cost nothing, and has no limit.
_FREE = 1e-9


def solve_total(bellman: Bellman, tolerance: float, method: Method | None) -> Solution:
    """The best totals, and a policy that attains them and so makes progress."""
    found = None if method else totals_in_order(bellman, tolerance)
    found = found or _at_once(bellman, tolerance, method)
    if found.values.max() == -np.inf:
        raise _endless(bellman, found.values == -np.inf)
    return found


def totals_in_order(
    bellman: Bellman, tolerance: float, payoffs: Array | None = None
) -> Solution | None:
    """The same by components, if that applies. It may also stop for ``payoffs`` of 0 or more."""
    return in_order(bellman, tolerance, _at_once, payoffs)


def _at_once(bellman: Bellman, tolerance: float, method: Method | None = None) -> Solution:
    environment, rewards = bellman.environment, bellman.rewards
    moves, usable = TransitionGraph(environment), rewards > -np.inf
    rest, doomed = moves.components(rewards == 0), np.zeros(len(rewards), dtype=bool)
    while ((lost := moves.approach(usable, rest.members)[0] < 0) != doomed).any():
        doomed, usable = lost, moves.without_dead_ends(usable & ~lost[:, None], rest.members)
    if doomed.any():
        _check_costly(bellman, moves, doomed)
    payoffs = np.where(rest.members | doomed, 0.0, -np.inf)
    stopping = ShortestPath(moves, np.where(usable, rewards, -np.inf), payoffs, rest)
    found = stopping.solve(tolerance, method).checked(tolerance)
    values = np.where(doomed, -np.inf, found.values)
    policy = np.where(doomed, rewards.argmax(axis=1), found.policy)
    return Solution(environment, values, policy, found.error, ranking=partial(bellman.q, values))


def _check_costly(bellman: Bellman, moves: TransitionGraph, doomed: Mask) -> None:
    """Refuse a cycle among the doomed states that does not cost."""
    inner = moves.components((bellman.rewards > -np.inf) & doomed[:, None]).inner
    if (paid := bellman.rewards[inner]).max() > 0:
        rewards = np.where(inner, bellman.rewards + _FREE * size(paid), -np.inf)
        try:
            ShortestPath(moves, rewards, np.zeros(len(doomed))).solve(size(paid) * _FREE)
        except InputError:
            raise _endless(bellman, over_actions(np.maximum, rewards) > 0) from None


def _endless(bellman: Bellman, states: Mask) -> InputError:
    return InputError(
        "The total reward is unbounded or has no limit: from state "
        f"{bellman.environment.states[int(states.argmax())]!r} the rewards never end, whatever is "
        f"done. {_REMEDY}"
    )


def evaluate_total(chain: Chain, rewards: Array) -> Array:
    """The totals under a rule; ``−inf`` where it may go on for ever at a cost."""
    paid, doomed = chain.step_rewards(rewards), np.zeros(len(rewards), dtype=bool)
    if (endless := chain.recurrent & (paid != 0)).any():
        doomed = fewest_steps(sparse.csr_array(chain.matrix), endless) >= 0
        is_open = endless & (chain.gain(paid) >= -_FREE * chain.gain(np.abs(paid)))
        if is_open.any() or doomed.all():
            state = chain.environment.states[int((is_open if is_open.any() else endless).argmax())]
            raise InputError(
                "The total reward of this policy is unbounded or has no limit: it returns for ever "
                f"to state {state!r}, where the reward is not 0. {_REMEDY}"
            )
    return np.where(doomed, -np.inf, chain.transient_total(rewards))
