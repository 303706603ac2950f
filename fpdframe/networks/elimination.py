"""Conditional expectations by variable elimination.

Probabilities ``φ`` and utilities ``ψ`` are kept apart. To sum out ``x``, the ``φ`` that hold it are
multiplied, the ``ψ`` that hold it are added, and they are replaced by::

    φ' = Σₓ φ        ψ' = Σₓ φ ψ / φ'

So a utility is always a conditional expectation, the scale of ``φ`` does not matter, and
utilities of any sign are treated alike. Where ``φ' = 0`` the case cannot occur, and ``ψ'`` is 0.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from fpdframe.networks.factors import Factor, Scope, add, contract

#: More tables than this are joined as logarithms, since choosing the pairs to multiply is cubic.
_AT_ONCE = 8
#: A product that may be smaller is taken in logarithms. It leaves room for small utilities.
_SMALLEST = 1e-200


def eliminate(
    probabilities: Iterable[Factor], utilities: Iterable[Factor], steps: Sequence[Scope]
) -> tuple[list[Factor], list[Factor]]:
    """Sum out the groups of variables in turn, and return the two kinds of factor that are left."""
    step_of = {name: number for number, step in enumerate(steps) for name in step}
    end = len(steps)
    weights: list[list[Factor]] = [[] for _ in range(end + 1)]
    gains: list[list[Factor]] = [[] for _ in range(end + 1)]

    def file(factor: Factor, buckets: list[list[Factor]]) -> None:
        buckets[min([end] + [step_of[n] for n in factor.scope if n in step_of])].append(factor)

    for factor in probabilities:
        file(factor, weights)
    for factor in utilities:
        file(factor, gains)
    for number, step in enumerate(steps):
        weight, gain = _sum_out(weights[number], gains[number], step)
        weights[number], gains[number] = [], []
        if weight is not None:
            file(weight, weights)
        if gain is not None:
            file(gain, gains)
    return weights[end], gains[end]


def _sum_out(
    weights: list[Factor], gains: list[Factor], step: Scope
) -> tuple[Factor | None, Factor | None]:
    heads = _heads(weights).difference(step)
    if len(weights) > _AT_ONCE or math.prod(map(_least, weights)) < _SMALLEST:
        return _sum_out_logarithms(weights, gains, step, heads)
    gain = contract([*weights, add(gains)], step) if gains else None
    if not heads:
        return None, gain
    weight = contract(weights, step)
    if gain is not None:
        divisor = weight.along(gain.scope)
        np.divide(gain.table, divisor, out=gain.table, where=divisor > 0)
    return _rescaled(weight, heads), gain


def _sum_out_logarithms(
    weights: list[Factor], gains: list[Factor], step: Scope, heads: frozenset[str]
) -> tuple[Factor | None, Factor | None]:
    """The same, where each case of the other variables is scaled by its own likeliest term."""
    joint = add([each.logarithm() for each in weights])
    axes = tuple(place for place, name in enumerate(joint.scope) if name in step)
    peaks = np.nan_to_num(joint.table.max(axis=axes, keepdims=True), neginf=0.0)
    shares = np.exp(joint.table - peaks)
    totals = shares.sum(axis=axes, keepdims=True)
    given = Factor(joint.scope, shares / np.maximum(totals, 1.0))
    gain = contract([given, add(gains)], step) if gains else None
    if not heads:
        return None, gain
    scope = tuple(name for name in joint.scope if name not in step)
    logs = (Factor(joint.scope, totals).logarithm().table + peaks).squeeze(axes)
    logs = np.asarray(logs - np.nan_to_num(logs.max(), neginf=0.0))
    if logs.min(initial=0.0, where=logs > -np.inf) < math.log(_SMALLEST):
        return Factor(scope, logs, heads, True), gain
    return _rescaled(Factor(scope, np.asarray(np.exp(logs))), heads), gain


def _least(weight: Factor) -> float:
    """The least probability that is not 0."""
    table = weight.table
    return (
        0.0 if weight.is_logarithm else float(table.min() or table.min(initial=1, where=table > 0))
    )


def _heads(weights: list[Factor]) -> frozenset[str]:
    return frozenset().union(*[factor.heads for factor in weights])


def _rescaled(weight: Factor, heads: frozenset[str]) -> Factor:
    """Keep a long product of likelihoods from underflowing.

    Only evidence leaves a head outside the scope. One such head is enough to mark a factor as
    one that does not sum to 1.
    """
    table = weight.table
    if observed := heads.difference(weight.scope):
        heads = heads.intersection(weight.scope) | {min(observed)}
        table = np.asarray(table / (table.max() or 1.0))
    return Factor(weight.scope, table, heads)
