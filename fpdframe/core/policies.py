"""The checks of policies, random rules, starting points and sets of states."""

import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Array, Mask, as_floats, read_only
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.probability import normalise_rows


def as_rule(environment: Environment, policy: ArrayLike) -> Array:
    """A checked ``(S, A)`` rule, from one or from the position of an action for each state."""
    count, actions = environment.shape
    given = np.asarray(policy)
    if given.shape == (count,):
        if given.dtype.kind in "UO":
            given = environment.actions.positions(given)
        if np.count_nonzero(taken := given[:, None] == np.arange(actions)) < count:
            state = int(np.argmin(taken.any(axis=1)))
            raise InputError(
                f"The policy holds {given[state]} for state {environment.states[state]!r}. "
                f"It must hold positions of actions, from 0 to {actions - 1}."
            )
        rule = read_only(1.0 * taken)
    elif (rule := as_floats("The rule", given)).shape == environment.shape:
        normalise_rows(rule, lambda state: f"the actions in state {environment.states[state]!r}")
    else:
        raise InputError(
            f"A policy must have shape (S,) = ({count},), or (S, A) = {environment.shape} for a "
            f"random rule, but has shape {rule.shape}."
        )
    if (barred := (rule > 0) & ~environment.allowed).any():
        raise InputError(
            f"The policy uses {environment.name_row(int(np.argmax(barred)))}, which is not allowed."
        )
    return rule


def as_start(environment: Environment, start: ArrayLike | None) -> Array:
    """A checked distribution over the states; even by default."""
    if start is None:
        return np.full(environment.shape[0], 1 / environment.shape[0])
    shares = environment.per_state(as_floats("start", start), "start")
    normalise_rows(shares[None, :], lambda _: "the start")
    return shares


def as_state_mask(environment: Environment, mask: ArrayLike, name: str) -> Mask:
    """A checked set of states."""
    given = np.asarray(mask)
    if given.dtype != bool or given.shape != environment.shape[:1]:
        raise InputError(
            f"{name} must hold True or False for each of the {environment.shape[0]:,} states, "
            f"but has type {given.dtype} and shape {given.shape}. "
            "environment.states.mask(labels) makes such a mask."
        )
    return given
