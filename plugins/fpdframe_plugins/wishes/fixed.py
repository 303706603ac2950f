"""One fixed ideal: plain fully probabilistic design (Proposition 1)."""

from typing import Any, final

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe import (
    Array,
    Environment,
    InputError,
    Positions,
    StatedIdeal,
    TabularEnvironment,
    as_distributions,
)


def _transitions(given: Any) -> Array | Environment:
    if isinstance(given, Environment):
        return given
    if sparse.issparse(given):
        return TabularEnvironment(given)
    return as_distributions("the ideal transitions", given)


def _rule(given: ArrayLike | None) -> Array | None:
    return None if given is None else as_distributions("the ideal rule", given)


@final
@attrs.frozen(eq=False)
class FixedIdeal(StatedIdeal):
    """Follow a given ideal as closely as the model lets you.

    An action that can lead where the ideal gives probability 0 is never taken.

    Args:
        transitions: ``mⁱ``. One distribution ``(S,)`` for every row; ``(S, A, S)``; a sparse
            matrix or an Environment; or ``(T, S, A, S)`` to vary with time. An axis of length 1
            stands for all states or all actions.
        rule: ``rⁱ`` as ``(A,)``, ``(S, A)`` or ``(T, S, A)``; by default even over the allowed
            actions.
    """

    transitions: Array | Environment = attrs.field(converter=_transitions)
    rule: Array | None = attrs.field(default=None, converter=_rule)

    def __attrs_post_init__(self) -> None:
        if isinstance(self.transitions, np.ndarray) and self.transitions.ndim not in (1, 3, 4):
            raise InputError(
                "The ideal transitions must have shape (S,), (S, A, S) or (T, S, A, S), "
                f"but have shape {self.transitions.shape}."
            )
        if len(lengths := self._lengths()) > 1:
            raise InputError(
                "The ideal transitions and the ideal rule must cover as many steps as each "
                f"other, but cover {' and '.join(map(str, lengths))}."
            )

    @property
    def steps(self) -> int | None:  # type: ignore[override]
        return min(self._lengths(), default=None)

    @property
    def time_invariant(self) -> bool:  # type: ignore[override]
        return not self._lengths()

    def ideal_transitions(self, environment: Environment, states: Positions, t: int) -> Array:
        ideal = self._at(environment, t)
        return ideal.rows(states) if isinstance(ideal, Environment) else ideal[states]

    def ideal_rule(self, environment: Environment, t: int) -> Array:
        if self.rule is None:
            return np.asarray(environment.allowed / environment.allowed.sum(axis=1, keepdims=True))
        rule = self.rule[t] if self.rule.ndim == 3 else self.rule
        return _spread("The ideal rule", rule, environment.shape)

    def divergence(self, environment: Environment, t: int) -> Array:
        """A sparse model needs the ideal only where it is not zero itself."""
        from scipy.special import rel_entr

        if not sparse.issparse(environment.explicit_matrix()):
            return super().divergence(environment, t)
        cells, ideal = sparse.coo_array(environment.checked_matrix), self._at(environment, t)
        if isinstance(ideal, Environment):
            wished = ideal.checked_matrix[cells.row, cells.col]
        else:
            wished = ideal[*np.divmod(cells.row, environment.shape[1]), cells.col]
        total = np.bincount(cells.row, rel_entr(cells.data, wished), minlength=cells.shape[0])
        return np.maximum(total, 0.0).reshape(environment.shape)

    def describe(self) -> str:
        return "a fixed ideal"

    def _lengths(self) -> set[int]:
        timed = (self.transitions, 4), (self.rule, 3)
        return {
            len(part) for part, ndim in timed if isinstance(part, np.ndarray) and part.ndim == ndim
        }

    def _at(self, environment: Environment, t: int) -> Array | Environment:
        ideal = self.transitions
        if not isinstance(ideal, Environment):
            shape = (*environment.shape, environment.shape[0])
            return _spread("The ideal transitions", ideal[t] if ideal.ndim == 4 else ideal, shape)
        if ideal.shape != environment.shape:
            raise InputError(
                f"The ideal has (S, A) = {ideal.shape}, but the model has {environment.shape}."
            )
        return ideal


def _spread(name: str, table: Array, shape: tuple[int, ...]) -> Array:
    sizes = zip(table.shape[::-1], shape[::-1], strict=False)
    fits = table.ndim <= len(shape) and all(given in (1, wanted) for given, wanted in sizes)
    if not fits or table.shape[-1] != shape[-1]:
        raise InputError(f"{name} must fit the model's shape {shape}, but has {table.shape}.")
    return np.broadcast_to(table, shape)
