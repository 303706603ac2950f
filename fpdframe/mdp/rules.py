"""Policies, random rules and starting points: their checks, and the chain that a rule makes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, Positions, as_floats
from fpdframe.core.closed_loop import weighted_rows
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.probability import normalise_rows
from fpdframe.mdp.linalg.systems import SMALL

#: Past so many states, the table of an implicit model is not built where products will do.
_MOST_TABULATED = 200


def working_matrix(environment: Environment) -> Any:
    """The table that solvers work with; ``None`` if they must go through ``expect`` alone."""
    is_small = environment.shape[0] <= _MOST_TABULATED
    return environment.checked_matrix if is_small else environment.explicit_matrix()


def as_rule(environment: Environment, policy: ArrayLike) -> Array:
    """A checked ``(S, A)`` rule, from one or from the position of an action for each state."""
    count, actions = environment.shape
    given = np.asarray(policy)
    if given.shape == (count,):
        if given.dtype.kind in "UO":
            given = environment.actions.positions(given)
        if not (known := np.isin(given, np.arange(actions))).all():
            state = int(np.argmin(known))
            raise InputError(
                f"The policy holds {given[state]} for state {environment.states[state]!r}. "
                f"It must hold positions of actions, from 0 to {actions - 1}."
            )
        given = given[:, None] == np.arange(actions)
    rule = as_floats("The rule", given)
    if rule.shape != environment.shape:
        raise InputError(
            f"A policy must have shape (S,) = ({count},), or (S, A) = {environment.shape} for a "
            f"random rule, but has shape {rule.shape}."
        )
    normalise_rows(rule, lambda state: f"the actions in state {environment.states[state]!r}")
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


def mixed_rows(environment: Environment, rule: Array) -> Any:
    """The ``(S, S)`` chain under a rule: CSR if the model is sparse and not small."""
    count, actions = environment.shape
    matrix: Any = environment.checked_matrix
    if isinstance(matrix, np.ndarray):
        return (rule[:, None, :] @ matrix.reshape(count, actions, count))[:, 0]
    if count <= SMALL:
        pairs = np.repeat(np.arange(count * actions), np.diff(matrix.indptr))
        cells = pairs // actions * count + matrix.indices
        weights = matrix.data * rule.reshape(-1)[pairs]
        return np.bincount(cells, weights, count * count).reshape(count, count)
    if np.count_nonzero(rule) == count:
        return matrix[np.flatnonzero(rule)]
    return weighted_rows(rule, matrix)


def chosen_rows(environment: Environment, policy: Positions) -> Any:
    """As :func:`mixed_rows`, for one action in each state."""
    count, actions = environment.shape
    matrix: Any = environment.checked_matrix
    if count <= SMALL and sparse.issparse(matrix):
        return mixed_rows(environment, policy[:, None] == np.arange(actions))
    return matrix[np.arange(0, count * actions, actions) + policy]
