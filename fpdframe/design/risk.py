"""The actions with the least chance of ever entering a forbidden state.

Risks are compared by their ratios, since 1e-9 against 1e-15 is a real choice. The solvers' absolute
tolerance cannot see that, so their policy is improved further on exact evaluations.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.environment import Environment
from fpdframe.core.errors import ConvergenceError
from fpdframe.core.graph import fewest_steps, successor_graph
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.mdp import MDP, Chain, Discounted, best_reach, can_stay
from fpdframe.mdp.solvers.policy_iteration import policy_iteration

#: Risks that differ by less than this share count as equal.
_TIE = 1e-9
#: Gains below this share of the tolerance are not pursued; an iterated solution's noise has many.
_SETTLED = 1e-3
#: A state's slack is cut tenfold so many times, before it is dropped.
_CUTS = 4
#: Where entering is certain in the end, time in forbidden states is counted at this discount.
_DISCOUNT = 0.999


def least_risky(model: Environment, forbidden: Mask, tolerance: float) -> tuple[Mask, Array]:
    """The mask of those actions, and each state's least chance.

    No strategy that keeps to them has a chance that is higher by more than the tolerance or, where
    entering is certain, a share of the time in forbidden states that is.
    """
    allowed = np.array(can_stay(model, ~forbidden))
    exposed = ~allowed.any(axis=1)
    allowed[exposed] = model.allowed[exposed]
    risk: Array = np.where(exposed, 1.0, 0.0)
    if not exposed.any():
        return allowed, risk

    safe, stopped = ~exposed & ~forbidden, _stopped_at(model.restricted(allowed), forbidden)
    escapes = fewest_steps(successor_graph(stopped), safe) >= 0
    uncertain = exposed & (allowed & (model.expect(escapes) > 0)).any(axis=1)
    if uncertain.any():
        try:
            # Where avoidance is certain, ``allowed`` has left no risky action.
            best, least = _best_escapes(
                model.restricted(allowed), stopped, forbidden, safe, tolerance
            )
        except ConvergenceError as error:
            raise ConvergenceError(
                "The process takes so long to come to a forbidden or a safe state that floating "
                "point cannot rank its actions by risk. Wish for the other states instead."
            ) from error
        allowed[uncertain] = best[uncertain]
        risk[uncertain] = least[uncertain].clip(np.finfo(np.float64).tiny, 1.0)
    if (doomed := exposed & ~uncertain).any():
        allowed[doomed] = _rarest_visits(model.restricted(allowed), forbidden, tolerance)[doomed]
    return allowed, risk


def _best_escapes(
    model: Environment, stopped: Environment, forbidden: Mask, safe: Mask, tolerance: float
) -> tuple[Mask, Array]:
    def chances(policy: Positions) -> Array:
        return model.expect(Chain(stopped, policy).reach(forbidden).probability)

    first_guess = model.expect(1 - best_reach(stopped, safe).probability)
    policy, risks = _improve(model.allowed, first_guess, chances)
    least, slack = risks.min(axis=1), np.full(len(policy), tolerance)
    # Repeating an action that is only nearly as safe can add up to a real risk.
    for cuts in range(_CUTS + 1 if tolerance else 0, -1, -1):
        best = _ties(risks, slack * (cuts > 0)) & model.allowed
        worst = best_reach(stopped.restricted(best), forbidden).probability
        if not (adds_up := (worst > least + max(tolerance, 1e-6)) & ~forbidden).any():
            break
        slack[adds_up] /= 10
    best[adds_up] = policy[adds_up, None] == np.arange(best.shape[1])
    return best, least


def _rarest_visits(model: Environment, forbidden: Mask, tolerance: float) -> Mask:
    """What a strategy adds to the share of the time is the mean of its actions' excess visits."""
    entering = model.expect(forbidden)

    def visits(policy: Positions) -> Array:
        later = Chain(model, policy).discounted_values(entering, _DISCOUNT)
        return entering + _DISCOUNT * model.expect(np.maximum(later, 0.0))

    first_guess = -MDP(model, -entering).solve(Discounted(_DISCOUNT)).q
    return _ties(_improve(model.allowed, first_guess, visits, _SETTLED * tolerance)[1], tolerance)


def _improve(
    allowed: Mask, risks: Array, evaluate: Callable[[Positions], Array], slack: float = 0.0
) -> tuple[Positions, Array]:
    """Policy iteration from a near-optimal guess: a policy, and each action's risk under it."""
    states = np.arange(len(allowed))

    return policy_iteration(
        np.where(allowed, risks, np.inf).argmin(axis=1),
        lambda policy: np.where(allowed, evaluate(policy), np.inf),
        lambda policy, risks: [
            np.where(_ties(risks, slack)[states, policy], policy, risks.argmin(axis=1))
        ],
    )


def _ties(risks: Array, slack: Array | float = 0.0) -> Mask:
    return np.asarray(risks <= (risks.min(axis=1) * (1 + _TIE) + slack)[:, None])


def _stopped_at(model: Environment, forbidden: Mask) -> Environment:
    """The model in which a forbidden state is never left."""
    states, actions = model.shape
    stops = np.repeat(forbidden, actions).astype(np.float64)
    staying = sparse.csr_array(
        (stops, (np.arange(len(stops)), np.repeat(np.arange(states), actions)))
    )
    moving = sparse.diags_array(1 - stops) @ sparse.csr_array(model.checked_matrix)
    return TabularEnvironment(moving + staying, allowed=model.allowed)
