"""Narrowing a model's actions to those that a strategy may take."""

from typing import Any

import numpy as np

from fpdframe.core.arrays import Array, Mask, read_only
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, PluginError
from fpdframe.core.wishes import WishSet


def narrow(model: Environment, wishes: WishSet, tried_only: bool) -> tuple[Environment, Array]:
    """Leave out forbidden actions, then untried ones if asked, then the needlessly risky.

    Returns:
        The narrowed model, and each state's least chance of ever entering a forbidden state.
    """
    allowed = permitted_actions(model, wishes)
    if tried_only and (evidence := model.evidence_counts()) is not None:
        tried = allowed & (evidence > 0)
        allowed = np.where(tried.any(axis=1, keepdims=True), tried, allowed)
    risk = np.zeros(model.shape[0])
    forbidden = _mask(wishes, "forbidden_states", wishes.forbidden_states(model), model.shape[:1])
    if forbidden is not None and forbidden.any():
        from fpdframe.design.risk import least_risky

        allowed, risk = least_risky(model.observed_model().restricted(allowed), forbidden)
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
