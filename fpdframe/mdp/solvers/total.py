"""Total reward, as a stochastic shortest path (Puterman 1994, chapter 7).

Equation: ``v = max_a r + E[v]``, where a process may rest, at a value of 0, in any end component
of actions that pay nothing. A state that cannot be sure to rest is worth ``−inf``, if going on for
ever costs. The stopping rule and the guarantee are those of ``topological`` and ``certificate``.
"""

from functools import partial

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, over_actions
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.graph import fewest_steps
from fpdframe.mdp.chain import Chain
from fpdframe.mdp.linalg.components import TransitionGraph
from fpdframe.mdp.solution import Solution
from fpdframe.mdp.solvers.bellman import Bellman, Method, size
from fpdframe.mdp.solvers.certificate import certified
from fpdframe.mdp.solvers.shortest_path import ShortestPath
from fpdframe.mdp.solvers.topological import in_order

#: A cycle that costs less than this share of its rewards may cost nothing, and has no limit.
_FREE = 1e-9


def solve_total(bellman: Bellman, tolerance: float, method: Method | None) -> Solution:
    """The best totals, and a policy that attains them and so makes progress."""
    payoffs = np.full(len(bellman.rewards), -np.inf)
    found = None if method else in_order(bellman, tolerance, payoffs, at_once)
    found = found or at_once(bellman, tolerance, payoffs, method)
    if found.values.max() == -np.inf:
        raise _endless(bellman.environment, found.values == -np.inf)
    return found


def at_once(
    bellman: Bellman, tolerance: float, payoffs: Array, method: Method | None = None
) -> Solution:
    """The same without regard to components, where it may also stop for payoffs of 0 or more."""
    environment, rewards = bellman.environment, bellman.rewards
    moves = TransitionGraph(environment)
    rest = moves.components(rewards == 0)
    payoffs = np.where(rest.members, payoffs.clip(0), payoffs)
    usable = moves.surely_reaching(rewards > -np.inf, payoffs > -np.inf)
    if (doomed := (payoffs == -np.inf) & ~over_actions(np.logical_or, usable)).any():
        _check_costly(bellman, moves, doomed)
    payoffs[doomed] = 0.0
    stopping = ShortestPath(moves, np.where(usable, rewards, -np.inf), payoffs, rest)
    values, policy, error = certified(stopping, tolerance, method)
    values[doomed], policy[doomed] = -np.inf, environment.allowed[doomed].argmax(axis=1)
    return Solution(environment, values, policy, error, ranking=partial(bellman.q, values))


def _check_costly(bellman: Bellman, moves: TransitionGraph, doomed: Mask) -> None:
    """Refuse a cycle among the doomed states that does not cost."""
    inner = moves.components((bellman.rewards > -np.inf) & doomed[:, None]).inner
    if (paid := bellman.rewards[inner]).max(initial=0.0) > 0:
        rewards = np.where(inner, bellman.rewards + _FREE * size(paid), -np.inf)
        try:
            ShortestPath(moves, rewards, np.zeros(len(doomed)), None).optimise()
        except InputError:
            raise _endless(bellman.environment, over_actions(np.maximum, rewards) > 0) from None


def _endless(environment: Environment, states: Mask, when: str = "whatever is done") -> InputError:
    return InputError(
        "The total reward is unbounded or has no limit: from state "
        f"{environment.states[int(states.argmax())]!r} the rewards never end, {when}. "
        "Use the average criterion or a discount, or add a final state that pays 0."
    )


def evaluate_total(chain: Chain, rewards: Array) -> Array:
    """The totals under a rule; ``−inf`` where it may go on for ever at a cost."""
    paid, doomed = chain.step_rewards(rewards), np.zeros(len(rewards), dtype=bool)
    if (endless := chain.recurrent & (paid != 0)).any():
        doomed = fewest_steps(sparse.csr_array(chain.matrix), endless) >= 0
        is_open = endless & (chain.gain(paid) >= -_FREE * chain.gain(np.abs(paid)))
        if (named := endless if doomed.all() else is_open).any():
            raise _endless(chain.environment, named, "under this policy")
    return np.where(doomed, -np.inf, chain.transient_total(rewards))
