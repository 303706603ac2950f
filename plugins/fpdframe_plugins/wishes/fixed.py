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
    log_normalise,
)


def _transitions(given: Any) -> Array | Environment:
    if isinstance(given, Environment):
        return given
    if sparse.issparse(given):
        return TabularEnvironment(given)
    return as_distributions("the ideal transitions", given)


def _logs(given: Any) -> Array:
    logs = np.array(given, dtype=np.float64, ndmin=1)
    if not np.isfinite(logs.max(axis=-1)).all():
        raise InputError(
            "Each row of logarithms needs a finite entry, and none may be NaN or +inf."
        )
    return log_normalise(logs.reshape(-1, logs.shape[-1])).reshape(logs.shape)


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
        logarithmic: Whether ``transitions`` is an array of logarithms, up to a constant in each
            row. A narrow ideal such as ``−(x − 20)² / 0.002`` then does not underflow.
    """

    transitions: Array | Environment
    rule: Array | None = attrs.field(default=None, converter=_rule)
    logarithmic: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        given = self.transitions
        object.__setattr__(
            self, "transitions", _logs(given) if self.logarithmic else _transitions(given)
        )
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
        rows = ideal.rows(states) if isinstance(ideal, Environment) else ideal[states]
        return np.exp(rows) if self.logarithmic else rows

    def log_ideal_transitions(self, environment: Environment, states: Positions, t: int) -> Any:
        ideal: Any = self._at(environment, t)
        return (
            ideal[states]
            if self.logarithmic
            else super().log_ideal_transitions(environment, states, t)
        )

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
        terms = (
            cells.data * (np.log(cells.data) - wished)
            if self.logarithmic
            else rel_entr(cells.data, wished)
        )
        total = np.bincount(cells.row, terms, minlength=cells.shape[0])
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
