"""Narrowing a model's actions to those that a strategy may take."""

from typing import Any

import numpy as np

from fpdframe.core.arrays import Array, Mask, read_only
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, PluginError
from fpdframe.core.wishes import WishSet
from fpdframe.design.lifting import Lifted

_CONFIDENCE = 0.95
#: Beside another harmless action, one with so many tries counts as safe too: its bound is 10%.
_WELL_TRIED = 29


def narrow(model: Environment, wishes: WishSet, tried_only: bool) -> tuple[Environment, Array]:
    """Leave out forbidden actions, then untried ones if asked, then the needlessly risky.

    Limits that give way hold wherever that adds no risk.

    Returns:
        The narrowed model, and each state's least chance of ever entering a forbidden state.
    """
    permitted = permitted_actions(model, wishes)
    bans = (each.bans(model) for each in wishes.stated() if isinstance(each, Lifted))
    holds = [~each for each in bans if each is not None]
    evidence = model.evidence_counts() if tried_only or model.source_log() else None
    tried = [] if evidence is None else [evidence > 0]
    forbidden = _mask(wishes, "forbidden_states", wishes.forbidden_states(model), model.shape[:1])
    if forbidden is None or not forbidden.any():
        allowed, risk = preferring(permitted, *holds, *tried), np.zeros(model.shape[0])
    else:
        from fpdframe.design.risk import least_risky
        from fpdframe.mdp import can_stay

        allowed = preferring(permitted, *tried)
        seen = model.observed_model().restricted(allowed)
        limits = (each for each in wishes.stated() if each.forbidden_states(model) is not None)
        tolerance = min((each.risk_tolerance() for each in limits), default=0.0)
        allowed, risk = least_risky(seen, forbidden, tolerance)
        if (
            evidence is not None
            and (allowed & ~(proven := _proven(seen, evidence, forbidden, risk))).any()
        ):
            allowed, risk = least_risky(seen.restricted(proven), forbidden, tolerance)
        allowed = preferring(allowed, *holds)
        if (broken := (allowed & ~preferring(permitted, *holds)).any(axis=1)).any():
            # A strategy that can keep both kinds of limit may not steer to where one gives way.
            allowed = preferring(allowed, can_stay(seen.restricted(allowed), ~broken))
    return model if allowed is model.allowed else model.restricted(allowed), read_only(risk)


def preferring(allowed: Mask, *preferred: Mask) -> Mask:
    """The allowed actions, narrowed by each mask in turn in the states where it leaves any."""
    for each in preferred:
        allowed = np.where((allowed & each).any(axis=1, keepdims=True), allowed & each, allowed)
    return allowed


def upper_bounds(shares: Array, trials: Array) -> Array:
    """The Clopper-Pearson upper bounds on chances that came up in these shares of the trials."""
    from scipy.special import betaincinv

    events = shares.clip(0, 1) * trials
    return np.where(
        events < trials, betaincinv(events + 1, np.maximum(trials - events, 1e-9), _CONFIDENCE), 1.0
    )


def _proven(seen: Environment, trials: Array, forbidden: Mask, risk: Array) -> Mask:
    """The actions, less those that look as safe as the best only because they were hardly tried."""
    # Where harm is certain in the end, only the next step tells the actions apart.
    harm = np.where(
        risk[:, None] < 1, seen.expect(np.maximum(risk, forbidden)), seen.expect(forbidden)
    )
    # Half an event more is the mean under Jeffreys's prior. An upper bound would so favour the
    # habit that a limit could raise the risk.
    expected = np.where(seen.allowed, harm + (1 - harm) / 2 / (trials + 1), np.inf)
    lowest = expected.min(axis=1, keepdims=True)
    its_harm = np.take_along_axis(harm, expected.argmin(axis=1, keepdims=True), axis=1)
    limit = np.where(its_harm > 0, lowest, np.maximum(2 * lowest, 1 / 2 / (_WELL_TRIED + 1)))
    return np.asarray(seen.allowed & ((expected <= limit) | (harm > its_harm)))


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
