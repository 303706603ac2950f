"""The model of the world: ``m(s'|s,a)``, the chance of each next state."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe.core.amounts import Amounts
from fpdframe.core.arrays import Array, Mask, Positions, as_floats, over_actions, read_only
from fpdframe.core.attributes import Label
from fpdframe.core.closed_loop import ClosedLoop, weighted_rows
from fpdframe.core.errors import InputError, PluginError
from fpdframe.core.labelled import Converted, Labelled
from fpdframe.core.limits import MAX_DENSE_CELLS, check_pairs, check_size
from fpdframe.core.log import Log
from fpdframe.core.long_rows import for_products
from fpdframe.core.probability import normalise_rows, row_shares

Matrix: TypeAlias = Array | sparse.csr_array


class _View:
    """A read-only property that gives way to an attribute of the same name."""

    def __init__(self, get: Callable[[Any], Matrix]) -> None:
        self._get, self.__doc__ = get, get.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Matrix:
        return self if instance is None else self._get(instance)


class Environment(Labelled, ABC):
    """A finite controlled Markov chain.

    A subclass implements :meth:`spaces` and :meth:`tabulate`. Their results are checked once, on
    first use, and everything else follows from them. A model with more structure than a table
    can also override :meth:`expect`, :meth:`rows` and :meth:`sample`, and set :attr:`implicit`.

    ``states`` and ``actions`` are Spaces. A subclass may assign labels to them, and may keep its
    own data as ``matrix`` or ``transitions``.
    """

    #: True where the table is far larger than the model, so solvers should use ``expect``.
    implicit: bool = False
    #: The ``(S, A)`` mask of allowed actions.
    allowed: Converted[Mask] = Converted(np.asarray, lambda self: self._given_mask())
    _source_of_amounts: "Environment | None" = None

    @abstractmethod
    def spaces(self) -> tuple[int | Iterable[Label], int | Iterable[Label]]:
        """The states and the actions, each as labels, a :class:`~fpdframe.Space` or a count."""

    @abstractmethod
    def tabulate(self) -> Any:
        """The transitions: dense ``(S, A, S)``, or sparse ``(S·A, S)`` with row ``s·A + a``."""

    def allowed_actions(self) -> ArrayLike | None:
        """An ``(S, A)`` mask of the actions that each state allows; ``None`` allows all."""
        return None

    @cached_property
    def shape(self) -> tuple[int, int]:
        """``(S, A)``: the numbers of states and of actions."""
        shape = len(self.states), len(self.actions)
        check_pairs(*shape)
        return shape

    @cached_property
    def checked_matrix(self) -> Matrix:
        """The checked transitions as ``(S·A, S)``: an array, or CSR if the model is sparse.

        The row of an action that is not allowed is a distribution or all zero.
        """
        states, actions = len(self.states), len(self.actions)
        if self.shape != (states, actions):
            raise PluginError(f"{type(self).__name__} sets shape, which is (S, A). Rename it.")
        table = self.tabulate()
        if sparse.issparse(table):
            self._check_shape(table.shape, (states * actions, states), "(S·A, S)")
            matrix = _canonical_copy(table)
        else:
            dense = as_floats("transitions", table)
            self._check_shape(dense.shape, (states, actions, states), "(S, A, S)")
            matrix = dense.reshape(-1, states)
        normalise_rows(matrix, self.name_row, self._checked_mask(self.allowed).reshape(-1))
        return matrix

    def explicit_matrix(self) -> Any:
        """:attr:`checked_matrix`, or ``None`` if the model is too large to be worth tabulating."""
        return None if self.implicit else self.checked_matrix

    @_View
    def matrix(self) -> Matrix:
        """:attr:`checked_matrix`, unless a subclass uses this name."""
        return self.checked_matrix

    @_View
    def transitions(self) -> Matrix:
        """The checked transitions: ``(S, A, S)`` if dense, ``(S·A, S)`` if sparse."""
        matrix = self.checked_matrix
        return matrix if sparse.issparse(matrix) else matrix.reshape(*self.shape, -1)

    def expect(self, values: ArrayLike) -> Array:
        """``Σ m(s'|s,a) f(s')`` as a new ``(S, A)`` array, for a finite value ``f`` per state."""
        expected: Array = self._matrix_for_products @ self.per_state(values)
        return expected.reshape(self.shape)

    def rows(self, states: Positions) -> Array:
        """The transitions from the states at these positions, dense: ``(len(states), A, S)``."""
        count, actions = self.shape
        self.check_dense(len(states))
        picked: Any = self.checked_matrix[
            (states[:, None] * actions + np.arange(actions)).reshape(-1)
        ]
        dense: Array = picked.toarray() if sparse.issparse(picked) else picked
        return dense.reshape(-1, actions, count)

    def sample(self, state: int, action: int, random: np.random.Generator) -> int:
        """Draw the next state. States and the action are positions."""
        if (matrix := self.explicit_matrix()) is None:
            return _draw(self.rows(np.array([state]))[0, action], random)
        row = state * self.shape[1] + action
        if isinstance(matrix, np.ndarray):
            return _draw(matrix[row], random)
        first = matrix.indptr[row]
        return int(
            matrix.indices[first + _draw(matrix.data[first : matrix.indptr[row + 1]], random)]
        )

    def restricted(self, allowed: ArrayLike) -> Self:
        """The same model, allowing only those of its actions that the mask allows too."""
        self.explicit_matrix()  # built now, so that both share it
        narrowed = copy.copy(self)
        both = self._checked_mask(self._checked_mask(allowed) & self.allowed)
        vars(narrowed).update(vars(self), allowed=both)
        return narrowed

    def observation_counts(self) -> Array | None:
        """The ``(S, A)`` observations behind a learnt model; ``None`` for a given one."""
        return None

    def evidence_counts(self) -> Array | None:
        """As :meth:`observation_counts`, with what a prior of real knowledge is worth."""
        return None

    def observed_model(self) -> "Environment":
        """The model without a prior's thin spread, which would make everything possible."""
        return self

    def smoothed_model(self) -> "Environment":
        """The model with a trace of every logged state in each row, for values over many steps.

        A state that was seen a few times is then neither a trap nor a haven.
        """
        return self

    def source_log(self) -> Log | None:
        """The log, if this model is for a strategy that rests on one and will learn no more."""
        return None

    def logged_amounts(self, column: str) -> Amounts:
        """What a column of the log comes to for each state and action."""
        source = self._source_of_amounts or self
        if (log := source.source_log()) is None:
            raise InputError(f"column = {column!r} needs a log, but this model has none.")
        return source.amounts_of(log, column)

    def amounts_of(self, log: Log, column: str) -> Amounts:
        """This model's estimate of a column of its log; by default, from the log's own means."""
        return log.amounts(column)

    def detail(self) -> "Detail | None":
        """The finer model that this one averages over its states, if there is one."""
        return None

    def chance_of_leaving(self) -> Array | float:
        """For each state and action, the chance of a step beyond what the model has evidence on."""
        return 0.0

    def optimism(self) -> Array | float:
        """What exploring each state and action is worth, as a share of the rewards' span."""
        return 0.0

    def rests_on_readings(self) -> bool:
        """Whether it was fitted to the readings of a log, and not to the counts of its states."""
        return False

    def describe_learning(self) -> str | None:
        """How a learnt model was fitted, in a few words."""
        return None

    def with_amounts_of(self, source: "Environment") -> Self:
        """The same model, in which wishes can name the columns of another model's log."""
        twin = copy.copy(self)
        vars(twin)["_source_of_amounts"] = source
        return twin

    def closed_loop(self, weights: Array) -> ClosedLoop | None:
        """``Σ_a weights(s,a) m(s'|s,a)``; ``None`` if an implicit model has no such form."""
        return None if self.implicit else _tabulated_loop(self, weights)

    def per_state(self, values: ArrayLike, name: str = "values") -> Array:
        """The values as an ``(S,)`` array, or an error that names them."""
        array = np.asarray(values, dtype=np.float64)
        if array.shape != self.shape[:1]:
            raise InputError(
                f"{name} must hold one number per state, shape {self.shape[:1]}, "
                f"but has shape {array.shape}."
            )
        return array

    def name_row(self, row: int) -> str:
        """Name row ``s·A + a`` by its labels, for a message."""
        state, action = divmod(row, self.shape[1])
        return f"state {self.states[state]!r} and action {self.actions[action]!r}"

    def check_dense(self, states: int) -> None:
        """Refuse to hold the rows of so many states as one dense array, if it is too large."""
        check_size(
            f"The dense transitions of {states:,} states, in cells,",
            states * self.shape[1] * self.shape[0],
            MAX_DENSE_CELLS,
            "Use a sparse model or the learner's default prior; for ideal transitions, ask for a "
            "few states at a time with states=[...].",
        )

    @cached_property
    def _matrix_for_products(self) -> Any:
        return for_products(self.checked_matrix)

    def _labels_of(self, side: int) -> Any:
        return self.spaces()[side]

    def _given_mask(self) -> Mask:
        given = self.allowed_actions()
        return self._checked_mask(np.ones(self.shape, dtype=bool) if given is None else given)

    def _check_shape(self, given: tuple[int, ...], wanted: tuple[int, ...], form: str) -> None:
        if given != wanted:
            raise InputError(
                f"With {self.shape[0]} states and {self.shape[1]} actions, transitions must have "
                f"shape {form} = {wanted}, but have shape {given}."
            )

    def _checked_mask(self, allowed: ArrayLike) -> Mask:
        mask = np.array(allowed, order="C")
        if mask.shape != self.shape:
            raise InputError(
                f"allowed must have shape (S, A) = {self.shape}, but has shape {mask.shape}."
            )
        if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
            raise InputError("allowed must hold only True and False.")
        mask = mask.astype(bool, copy=False)
        if not (can_act := over_actions(np.logical_or, mask)).all():
            state = self.states[int(np.argmin(can_act))]
            raise InputError(
                f"State {state!r} has no allowed action. Allow at least one; "
                "a final state can have an action that stays there."
            )
        return read_only(mask)


class Detail(NamedTuple):
    """A model on finer states."""

    #: The model.
    model: Environment
    #: The coarse state that each of its states lies in.
    bins: Positions
    #: The log, among its states.
    log: Log


class Estimate(Environment):
    """An environment that was learnt from data, and so knows how much it rests on."""

    @property
    @abstractmethod
    def counts(self) -> Array:
        """The ``(S, A)`` number of observations behind each row."""

    @property
    def strength(self) -> Array:
        """How many observations each row is worth, with any prior that is real knowledge."""
        return self.counts

    @property
    def concentration(self) -> Array:
        """How many observations each row's precision amounts to, with any prior at all."""
        return self.strength

    @property
    @abstractmethod
    def observed(self) -> Environment:
        """The model of what was seen, without the prior's spread. Safety is judged on it."""

    def draw(self, random: np.random.Generator, count: int) -> Matrix:
        """Models drawn from the posterior, one below the other: ``(count·S·A, S)``.

        By default each row is Dirichlet, with this mean and the row's concentration.
        """
        table = sparse.csr_array(self.checked_matrix)[np.tile(np.arange(self.counts.size), count)]
        strength = np.tile(self.concentration.reshape(-1), count)
        gammas = random.gamma(np.repeat(strength, np.diff(table.indptr)) * table.data)
        # A very small parameter draws exactly 0, which could leave a row empty.
        table.data = np.maximum(gammas, 1e-30 * table.data)
        return row_shares(table)

    def observation_counts(self) -> Array:
        return self.counts

    def evidence_counts(self) -> Array:
        return self.strength

    def observed_model(self) -> Environment:
        return self.observed


def loop_under(model: Environment, weights: Array) -> ClosedLoop:
    """:meth:`Environment.closed_loop`, or else the same from the model's table."""
    return model.closed_loop(weights) or _tabulated_loop(model, weights)


def _tabulated_loop(model: Environment, weights: Array) -> ClosedLoop:
    nothing = np.zeros(model.shape[0])
    return ClosedLoop(weighted_rows(weights, model.checked_matrix), nothing, nothing)


def _canonical_copy(table: Any) -> Any:
    """A CSR copy with sorted, distinct entries and the narrowest index type."""
    source = sparse.csr_array(table)
    index = np.int32 if max(source.nnz, *source.shape) < 2**31 else np.int64
    parts = (
        source.data.astype(np.float64),
        source.indices.astype(index),
        source.indptr.astype(index),
    )
    matrix = sparse.csr_array(parts, shape=source.shape)
    matrix.sum_duplicates()
    return matrix


def _draw(probabilities: Array, random: np.random.Generator) -> int:
    running = probabilities.cumsum()
    return int(running.searchsorted(random.random() * running[-1], "right"))
