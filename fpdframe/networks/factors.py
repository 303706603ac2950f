"""Tables with named axes, and their products and sums."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.networks.nodes import Chance, Utility

Scope: TypeAlias = tuple[str, ...]

#: Utilities that agree to this share of their size differ by rounding alone.
ROUNDING = 1e-14

#: Up to this many terms, one call of einsum beats arranging the tables as matrices.
_SMALL = 2_000


class Factor(NamedTuple):
    """A table with one axis for each variable of its scope."""

    scope: Scope
    table: Array
    #: For probabilities, the variables left of the bar. Summing them all out leaves 1.
    heads: frozenset[str] = frozenset()
    #: The table holds the logarithms of probabilities, since they lie too far apart for floats.
    is_logarithm: bool = False

    def logarithm(self) -> "Factor":
        """The same probabilities as logarithms."""
        if self.is_logarithm:
            return self
        with np.errstate(divide="ignore"):
            return Factor(self.scope, np.asarray(np.log(self.table)), self.heads, True)

    def support(self) -> "Factor":
        """A table that is 0 just where these probabilities are."""
        if not self.is_logarithm:
            return self
        return Factor(self.scope, np.asarray(self.table > -np.inf, np.float64), self.heads)

    def at(self, name: str, state: int) -> "Factor":
        """The part of the table with a variable in one state."""
        table = self.table.take(state, self.scope.index(name))
        return self._replace(scope=self._without(name), table=np.asarray(table))

    def maximum(self, name: str) -> "Factor":
        """The greatest utility over the states of a variable."""
        return Factor(self._without(name), np.asarray(self.table.max(self.scope.index(name))))

    def along(self, scope: Scope) -> Array:
        """A view that broadcasts against a table with the given, wider scope."""
        if scope == self.scope:
            return self.table
        axes = [self.scope.index(name) for name in scope if name in self.scope]
        spread = tuple([slice(None) if name in self.scope else None for name in scope])
        return self.table.transpose(axes)[spread]

    def _without(self, name: str) -> Scope:
        return tuple(other for other in self.scope if other != name)


def factor_of(node: Chance | Utility, fixed: Mapping[str, int]) -> Factor:
    """A node's table, without the axes of the variables whose state is fixed."""
    if isinstance(node, Chance):
        scope, heads = (*node.parents, node.name), frozenset([node.name])
    else:
        scope, heads = node.parents, frozenset()
    if not fixed or fixed.keys().isdisjoint(scope):
        return Factor(scope, node.table, heads)
    index: Any = (*(fixed.get(name, slice(None)) for name in scope), ...)
    return Factor(tuple(name for name in scope if name not in fixed), node.table[index], heads)


def add(factors: Sequence[Factor]) -> Factor:
    """The sum of one or more factors, smallest first, so that few additions are large."""
    if len(factors) == 1:
        return factors[0]
    total, *others = sorted(factors, key=lambda factor: factor.table.size)
    for factor in others:
        scope = (*(name for name in total.scope if name not in factor.scope), *factor.scope)
        total = Factor(scope, np.asarray(total.along(scope) + factor.along(scope)))
    return total


def contract(factors: Sequence[Factor], summed: Collection[str] = ()) -> Factor:
    """The product of a few factors with some variables summed out, as a new table."""
    sizes: dict[str, int] = {}
    for factor in factors:
        sizes.update(zip(factor.scope, factor.table.shape, strict=True))
    if len(factors) == 1 or math.prod(sizes.values()) <= _SMALL:
        axis = {name: number for number, name in enumerate(sizes)}.__getitem__
        operands: list[Any] = []
        for factor in factors:
            operands += factor.table, list(map(axis, factor.scope))
        kept = tuple([name for name in sizes if name not in summed])
        return Factor(kept, np.asarray(np.einsum(*operands, list(map(axis, kept)))))

    def join(pair: tuple[int, ...]) -> tuple[int, set[str]]:
        inside = {name for place in pair for name in pending[place].scope}
        outside = (each.scope for place, each in enumerate(pending) if place not in pair)
        done = inside.intersection(summed).difference(*outside)
        return math.prod(sizes[name] for name in inside - done), done

    pending = list(factors)
    while len(pending) > 1:
        pair = min(itertools.combinations(range(len(pending)), 2), key=lambda each: join(each)[0])
        done = join(pair)[1]
        pending.append(_contract_pair(pending.pop(pair[1]), pending.pop(pair[0]), done, sizes))
    return pending[0]


def _contract_pair(
    left: Factor, right: Factor, summed: set[str], sizes: Mapping[str, int]
) -> Factor:
    """Contract two factors as stacks of matrices: NumPy is slow over many short axes."""
    if lone := summed.difference(right.scope):
        left = contract([left], lone)
    if lone := summed.difference(left.scope):
        right = contract([right], lone)
    if left.table.size < right.table.size:
        left, right = right, left
    inner = tuple(name for name in left.scope if name in summed)
    stack = tuple(name for name in left.scope if name in right.scope and name not in summed)
    rows = tuple(name for name in left.scope if name not in right.scope)
    columns = tuple(name for name in right.scope if name not in left.scope)

    def cells(scope: Scope) -> int:
        return math.prod(sizes[name] for name in scope)

    def fold(factor: Factor, *groups: Scope) -> Array:
        return factor.along(sum(groups, ())).reshape([cells(group) for group in groups])

    if cells(stack) > cells(rows) * cells(inner):
        scope = columns + rows + stack
        folded = fold(right, inner, columns, stack), fold(left, inner, rows, stack)
        table = np.einsum("ics,irs->crs", *folded)
    else:
        scope = stack + columns + rows
        product = np.matmul if inner else np.multiply
        table = product(fold(right, stack, columns, inner), fold(left, stack, inner, rows))
    return Factor(scope, table.reshape([sizes[name] for name in scope]))
