"""Conditional expectations by variable elimination.

Probabilities ``φ`` and utilities ``ψ`` are kept apart. To sum out ``x``, the ``φ`` that hold it are
multiplied, the ``ψ`` that hold it are added, and they are replaced by::

    φ' = Σₓ φ        ψ' = Σₓ φ ψ / φ'

So a utility is always a conditional expectation, the scale of ``φ`` does not matter, and
utilities of any sign are treated alike. Where ``φ' = 0`` the case cannot occur, and ``ψ'`` is 0.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from fpdframe.networks.factors import Factor, Scope, add, contract

#: Probability tables multiplied in one go, before the product is scaled back up.
_AT_ONCE = 8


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
    if len(weights) > _AT_ONCE:
        weights.sort(key=lambda factor: -factor.table.size)
        while len(weights) > _AT_ONCE:
            few = weights[-_AT_ONCE:]
            weights[-_AT_ONCE:] = [_rescaled(contract(few), _heads(few))]
    heads = _heads(weights).difference(step)
    gain = contract([*weights, add(gains)], step) if gains else None
    if not heads:
        return None, gain
    weight = contract(weights, step)
    if gain is not None:
        divisor = weight.along(gain.scope)
        np.divide(gain.table, divisor, out=gain.table, where=divisor > 0)
    return _rescaled(weight, heads), gain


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
