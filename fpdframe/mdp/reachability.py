"""The most that any strategy can do to stay in a set of states, or to reach one."""

import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Mask, over_actions
from fpdframe.core.environment import Environment
from fpdframe.core.policies import as_state_mask
from fpdframe.mdp.chain import Reach
from fpdframe.mdp.linalg.absorption import TINY_STEP
from fpdframe.mdp.linalg.components import EndComponents, TransitionGraph
from fpdframe.mdp.solvers.bellman import Bellman, check_reached
from fpdframe.mdp.solvers.shortest_path import ShortestPath
from fpdframe.mdp.solvers.topological import in_order
from fpdframe.mdp.solvers.total import at_once

#: The error that is aimed at, and the most that is accepted where rounding prevents that.
_TOLERANCE, _WORST_ERROR = 1e-8, 1e-6


def can_stay(environment: Environment, within: ArrayLike) -> Mask:
    """The allowed actions after which the process can be kept in a set for ever, for certain.

    Args:
        environment: The model.
        within: The set, as a mask over the states.

    Returns:
        An ``(S, A)`` mask. For a state outside the set it marks the actions that are sure to
        enter the part of the set where the process can be kept.
    """
    inside = as_state_mask(environment, within, "within")
    moves, allowed = TransitionGraph(environment), environment.allowed
    keeping = moves.pruned(allowed, allowed & ~inside[:, None], np.zeros_like(inside), largest=0)
    return allowed & ~moves.may_enter(~over_actions(np.logical_or, keeping))


def end_components(environment: Environment) -> EndComponents:
    """The largest sets of states in which some strategy stays for ever and goes everywhere."""
    return TransitionGraph(environment).components(environment.allowed)


def best_reach(environment: Environment, targets: ArrayLike) -> Reach:
    """The highest probability of reaching a set, and the least expected steps, from each state.

    Args:
        environment: The model.
        targets: The set, as a mask over the states.
    """
    goal = as_state_mask(environment, targets, "targets")
    moves, usable = TransitionGraph(environment), environment.allowed & ~goal[:, None]
    sure = moves.surely_reaching(usable, goal)
    certain = goal | over_actions(np.logical_or, sure)
    probability = certain.astype(float)
    if not certain.all() and (is_open := ~certain & (moves.approach(usable, goal)[0] > 0)).any():
        nothing = Bellman(moves.environment, np.where(usable & is_open[:, None], 0.0, -np.inf), 1)
        problem = nothing, _TOLERANCE, np.where(is_open, -np.inf, probability)
        best = in_order(*problem, at_once) or at_once(*problem)
        check_reached(best.error_bound, _WORST_ERROR)
        probability = np.where(is_open, best.values.clip(0.0, 1.0), probability)
    costs, ends = np.where(sure, -1.0, -np.inf), np.where(certain & ~goal, -np.inf, 0.0)
    least = in_order(Bellman(moves.environment, costs, 1), _TOLERANCE, ends, at_once)
    if least is not None and least.error_bound <= _WORST_ERROR:
        steps = 0.0 - least.values
    else:  # in tiny units, as the steps may be astronomical
        stopping = ShortestPath(moves, TINY_STEP * costs, ends, None)
        steps = stopping.optimise()[1].steps
    return Reach(probability, np.where(certain, steps, np.inf))
