"""The most that any strategy can do to stay in a set of states, or to reach one."""

import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Mask, over_actions
from fpdframe.core.environment import Environment
from fpdframe.mdp.chain import Reach
from fpdframe.mdp.linalg.components import EndComponents, TransitionGraph
from fpdframe.mdp.linalg.systems import TINY_STEP
from fpdframe.mdp.rules import as_state_mask
from fpdframe.mdp.solvers.bellman import Bellman, check_reached
from fpdframe.mdp.solvers.shortest_path import ShortestPath
from fpdframe.mdp.solvers.total import totals_in_order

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
    moves = TransitionGraph(environment)
    keeping = moves.without_dead_ends(environment.allowed & inside[:, None], np.zeros_like(inside))
    return environment.allowed & ~moves.may_enter(~over_actions(np.logical_or, keeping))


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
    moves = TransitionGraph(environment)
    usable = environment.allowed & ~goal[:, None]
    hopeless = moves.approach(usable, goal)[0] < 0
    certain = ~hopeless
    probability = certain.astype(float)
    if hopeless.any() and (usable := usable & ~hopeless[:, None]).any():
        loops = moves.components(usable)
        exits = moves.without_dead_ends(usable & ~loops.inner, goal, loops.groups)
        certain = np.bincount(loops.groups, exits.sum(axis=1) + goal)[loops.groups] > 0
        probability = certain.astype(float)
        if (open_ended := ~certain & ~hopeless).any():
            rewards = np.where(usable & open_ended[:, None], 0.0, -np.inf)
            payoffs = np.where(open_ended, -np.inf, probability)
            best = totals_in_order(Bellman(moves.environment, rewards, 1), _TOLERANCE, payoffs)
            if best is not None and best.error_bound <= _TOLERANCE:
                probability = np.where(open_ended, best.values.clip(0.0, 1.0), probability)
            else:
                found = ShortestPath(moves, rewards, payoffs, loops).solve(_TOLERANCE)
                check_reached(found.checked(_WORST_ERROR).error, _WORST_ERROR)
                probability = found.values.clip(0.0, 1.0)
        usable &= certain[:, None] & ~moves.may_enter(~certain)
    else:
        usable = usable & certain[:, None]
    costs, ends = np.where(usable, -1.0, -np.inf), np.where(certain & ~goal, -np.inf, 0.0)
    best = totals_in_order(Bellman(moves.environment, costs, 1), _TOLERANCE, ends)
    if best is not None and best.error_bound <= _WORST_ERROR:
        steps = 0.0 - best.values
    else:  # in tiny units, as the steps may be astronomical
        steps = ShortestPath(moves, TINY_STEP * costs, ends).solve(_TOLERANCE * TINY_STEP).steps
    return Reach(probability, np.where(certain, steps, np.inf))
