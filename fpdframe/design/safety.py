"""Narrowing a model's actions to those that a strategy may take."""

from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, over_actions, read_only
from fpdframe.core.environment import Environment, Estimate
from fpdframe.core.errors import InputError, PluginError
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.core.wishes import WishSet

#: Chances that differ by less than this count as equal.
_TIE = 1e-9
#: Where entering is certain in the end, time in forbidden states is counted at this discount.
_DISCOUNT = 0.999


def narrow(model: Environment, wishes: WishSet, tried_only: bool) -> tuple[Environment, Array]:
    """Leave out forbidden actions, then untried ones if asked, then the needlessly risky.

    Returns:
        The narrowed model, and each state's least chance of ever entering a forbidden state.
    """
    allowed = permitted_actions(model, wishes)
    if tried_only and isinstance(model, Estimate):
        tried = allowed & (model.counts > 0)
        allowed = np.where(tried.any(axis=1, keepdims=True), tried, allowed)
    risk = np.zeros(model.shape[0])
    forbidden = _mask(wishes, "forbidden_states", wishes.forbidden_states(model), model.shape[:1])
    if forbidden is not None and forbidden.any():
        allowed, risk = _least_risky(evidence(model).restricted(allowed), forbidden)
    return model if allowed is model.allowed else model.restricted(allowed), read_only(risk)


def permitted_actions(model: Environment, wishes: WishSet) -> Mask:
    """The allowed actions that no wish forbids outright."""
    banned = _mask(wishes, "forbidden_actions", wishes.forbidden_actions(model), model.shape)
    if banned is None:
        return model.allowed
    allowed = model.allowed & ~banned
    if not (can_act := allowed.any(axis=1)).all():
        state = model.states[int(np.argmin(can_act))]
        raise InputError(f"Every allowed action of state {state!r} is forbidden. Forbid fewer.")
    return allowed


def evidence(model: Environment) -> Environment:
    """The model that safety is judged on: a prior's thin spread would make everything unsafe."""
    return model.observed if isinstance(model, Estimate) else model


def _least_risky(model: Environment, forbidden: Mask) -> tuple[Mask, Array]:
    """The actions with the least chance of ever entering a forbidden state, and that chance."""
    from fpdframe.mdp import MDP, Discounted, can_stay

    allowed = np.array(can_stay(model, ~forbidden))
    exposed = ~over_actions(np.logical_or, allowed)
    if not exposed.any():
        return allowed, np.zeros(len(exposed))

    chances = _chance_of_entering(model, forbidden, exposed)
    risk = over_actions(np.minimum, chances)
    allowed[exposed] = (chances <= risk[:, None] + _TIE)[exposed]
    risk = np.where(exposed, np.clip(risk, np.finfo(np.float64).tiny, 1.0), 0.0)

    # Where every strategy enters sooner or later, that chance tells the actions apart no more.
    doomed = risk >= 1 - _TIE
    if doomed.any():
        visits = MDP(model.restricted(allowed), -model.expect(forbidden))
        solution = visits.solve(Discounted(_DISCOUNT), tolerance=_TIE / (1 - _DISCOUNT))
        allowed[doomed] = (solution.advantage >= -_TIE)[doomed]
    return allowed, risk


def _chance_of_entering(model: Environment, forbidden: Mask, exposed: Mask) -> Array:
    """For each action, the least chance of entering a forbidden state from then on."""
    from fpdframe.mdp import MDP, Total

    # The question is settled on entering a forbidden or a safe state: both lead to an added end.
    states, actions = model.shape
    matrix = sparse.csr_array(model.matrix)
    open_question = exposed & ~forbidden
    targets = np.where(open_question[matrix.indices], matrix.indices, states)
    leaving = sparse.csr_array(
        (matrix.data, targets, matrix.indptr), (states * actions, states + 1)
    )
    end = sparse.csr_array((np.ones(actions), (np.arange(actions), np.full(actions, states))))
    allowed = np.vstack([model.allowed, np.ones(actions, dtype=bool)])
    ended = TabularEnvironment(sparse.vstack([leaving, end]), allowed=allowed)
    rewards = np.vstack([-model.expect(forbidden), np.zeros(actions)])
    return -MDP(ended, rewards).solve(Total(), tolerance=1e-7).q[:states]


def _mask(wishes: WishSet, method: str, result: Any, shape: tuple[int, ...]) -> Mask | None:
    if result is None:
        return None
    mask = np.asarray(result)
    if mask.shape != shape or mask.dtype != bool:
        raise PluginError(
            f"{wishes.describe()}: {method} must return booleans of shape {shape}, "
            f"but returned {mask.dtype} of shape {mask.shape}."
        )
    return mask
