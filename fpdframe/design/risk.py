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
#: Where entering is certain in the end, time in forbidden states is counted at this discount.
_DISCOUNT = 0.999


def least_risky(model: Environment, forbidden: Mask) -> tuple[Mask, Array]:
    """The mask of those actions, and each state's chance."""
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
            best, least = _best_escapes(model.restricted(allowed), stopped, forbidden, safe)
        except ConvergenceError as error:
            raise ConvergenceError(
                "The process takes so long to come to a forbidden or a safe state that floating "
                "point cannot rank its actions by risk. Wish for the other states instead."
            ) from error
        allowed[uncertain] = best[uncertain]
        risk[uncertain] = least[uncertain].clip(np.finfo(np.float64).tiny, 1.0)
    if (doomed := exposed & ~uncertain).any():
        allowed[doomed] = _rarest_visits(model.restricted(allowed), forbidden)[doomed]
    return allowed, risk


def _best_escapes(
    model: Environment, stopped: Environment, forbidden: Mask, safe: Mask
) -> tuple[Mask, Array]:
    def chances(policy: Positions) -> Array:
        return model.expect(Chain(stopped, policy).reach(forbidden).probability)

    first_guess = model.expect(1 - best_reach(stopped, safe).probability)
    policy, best, least = _improve(model.allowed, first_guess, chances)
    # Repeating an action that is only nearly as safe can add up to a real risk.
    adds_up = best_reach(stopped.restricted(best), forbidden).probability > least + 1e-6
    adds_up &= ~forbidden
    best[adds_up] = policy[adds_up, None] == np.arange(best.shape[1])
    return best, least


def _rarest_visits(model: Environment, forbidden: Mask) -> Mask:
    entering = model.expect(forbidden)

    def visits(policy: Positions) -> Array:
        later = Chain(model, policy).discounted_values(entering, _DISCOUNT)
        return entering + _DISCOUNT * model.expect(np.maximum(later, 0.0))

    first_guess = -MDP(model, -entering).solve(Discounted(_DISCOUNT)).q
    return _improve(model.allowed, first_guess, visits)[1]


def _improve(
    allowed: Mask, risks: Array, evaluate: Callable[[Positions], Array]
) -> tuple[Positions, Mask, Array]:
    """Policy iteration from a near-optimal guess: a policy, the actions that tie, and the risk."""
    states = np.arange(len(allowed))

    def ties(risks: Array) -> Mask:
        return np.asarray(risks <= risks.min(axis=1, keepdims=True) * (1 + _TIE))

    policy, risks = policy_iteration(
        np.where(allowed, risks, np.inf).argmin(axis=1),
        lambda policy: np.where(allowed, evaluate(policy), np.inf),
        lambda policy, risks: [np.where(ties(risks)[states, policy], policy, risks.argmin(axis=1))],
    )
    return policy, ties(risks), risks[states, policy]


def _stopped_at(model: Environment, forbidden: Mask) -> Environment:
    """The model in which a forbidden state is never left."""
    states, actions = model.shape
    stops = np.repeat(forbidden, actions).astype(np.float64)
    staying = sparse.csr_array(
        (stops, (np.arange(len(stops)), np.repeat(np.arange(states), actions)))
    )
    moving = sparse.diags_array(1 - stops) @ sparse.csr_array(model.checked_matrix)
    return TabularEnvironment(moving + staying, allowed=model.allowed)
