"""How unsure a learnt model is of the value of each action."""

from typing import Any

import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.environment import Environment
from fpdframe.design.logged import habit

#: What was never seen in ``n`` tries has a chance below this over ``n`` (the rule of three).
_UNSEEN = 3.0


def variance_of(model: Environment, values: Array) -> Array:
    """The ``(S, A)`` variance of a value of the next state."""
    centred = values - np.median(values)
    return np.maximum(model.expect(centred**2) - model.expect(centred) ** 2, 0.0)


def squared_errors(model: Environment, outcomes: Array, counts: Any, sizes: Any) -> Array:
    """The variance of the mean of a value of the next state, from samples of these sizes.

    A row that was seen a few times can look certain, so each gets one more observation, which
    varies as much as those of its state and of its action together.
    """
    variance, means = variance_of(model, outcomes), model.expect(outcomes)
    logged = habit(counts, model.allowed)
    between = (means - (logged * means).sum(axis=1, keepdims=True)) ** 2
    of_state = (logged * (variance + between)).sum(axis=1, keepdims=True)
    of_log = (counts * of_state).sum() / max(counts.sum(), 1)
    of_action = ((counts * variance).sum(axis=0) + of_log) / (counts.sum(axis=0) + 1)
    size = np.maximum(sizes, 1.0)
    return np.asarray((size * variance + of_state + of_action) / (size + 1) / size)


def lower_errors(model: Environment, outcomes: Array, counts: Any, sizes: Array, z: float) -> Array:
    """The standard errors, widened for a rare bad outcome as an empirical-likelihood bound is."""
    outcomes = _less_context(model, outcomes, counts) if model.rests_on_readings() else outcomes
    centred = outcomes - np.median(outcomes)
    errors = np.sqrt(squared_errors(model, outcomes, counts, sizes))
    first, second, third = (model.expect(centred**power) for power in (1, 2, 3))
    third = (third - 3 * first * second + 2 * first**3) / np.maximum(sizes, 1.0) ** 2
    skewness = third / np.where(errors**3 > 1e-200, errors**3, np.inf)
    return np.asarray(errors * np.exp(np.clip(-z * skewness / 3, 0, 1)))


def _less_context(model: Environment, outcomes: Array, counts: Any) -> Array:
    """Values less what the context adds to them in the usual states.

    A regression learns the context from every row, so a rare action is no less sure of it.
    """
    groups = np.zeros((2, len(outcomes)), dtype=np.intp)
    for part, codes in zip(model.states.attributes, model.states.codes(), strict=True):
        side = int(part.origin.is_context)
        groups[side] = groups[side] * len(part.labels) + codes
    moved, context = groups
    usual = np.bincount(moved, counts.sum(axis=1))[moved] + 1e-9
    added = np.bincount(context, usual * outcomes)[context] / np.bincount(context, usual)[context]
    return np.asarray(outcomes - added)


def hazard_errors(model: Environment, ruin: Mask, counts: Any, sizes: Array) -> Array:
    """The standard error of the chance of entering some states.

    An action that led there in other states is suspected here too, until it is well tried.
    """
    hazards, sizes = model.expect(ruin), np.maximum(sizes, 1.0)
    elsewhere = (counts * hazards).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    suspected = np.maximum(hazards, np.minimum(elsewhere, _UNSEEN / sizes))
    return np.asarray(np.sqrt(suspected * (1 - suspected).clip(0) / sizes))
