"""Total reward, as a stochastic shortest path (Puterman 1994, chapter 7).

Equation: ``v = max_a r + E[v]``, where a process may rest, at a value of 0, in any end component
of actions that pay nothing. The stopping rule and the guarantee are those of ``shortest_path``.
"""

from functools import partial

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.errors import InputError
from fpdframe.mdp.chain import Chain
from fpdframe.mdp.linalg.components import TransitionGraph
from fpdframe.mdp.solution import Solution
from fpdframe.mdp.solvers.bellman import Bellman, Method, check_reached
from fpdframe.mdp.solvers.shortest_path import ShortestPath

_REMEDY = "Use the average criterion or a discount, or add a final state that pays 0."


def solve_total(bellman: Bellman, tolerance: float, method: Method | None) -> Solution:
    """The best totals, and a policy that attains them and so makes progress."""
    environment, rewards = bellman.environment, bellman.rewards
    moves = TransitionGraph(environment)
    rest = moves.components(rewards == 0)
    if (restless := moves.approach(environment.allowed, rest.members)[0] < 0).any():
        state = environment.states[int(restless.argmax())]
        raise InputError(
            f"The total reward is unbounded or has no limit: from state {state!r} the rewards "
            f"never end, whatever is done. {_REMEDY}"
        )
    stopping = ShortestPath(moves, rewards, np.where(rest.members, 0.0, -np.inf), rest)
    found = stopping.solve(tolerance, method).checked(tolerance)
    check_reached(found.error, tolerance)
    return Solution(
        environment,
        values=found.values,
        policy=found.policy,
        error_bound=found.error,
        ranking=partial(bellman.q, found.values),
    )


def evaluate_total(chain: Chain, rewards: Array) -> Array:
    """The totals under a rule, which must come to rest."""
    if (endless := chain.recurrent & (chain.step_rewards(rewards) != 0)).any():
        state = chain.environment.states[int(endless.argmax())]
        raise InputError(
            f"The total reward of this policy is unbounded or has no limit: it returns for ever "
            f"to state {state!r}, where the reward is not 0. {_REMEDY}"
        )
    return chain.transient_total(rewards)
