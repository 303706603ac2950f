"""The product of a model and a memory, which is an ordinary Environment.

State ``m·S + s`` is the world's state ``s`` while the memory has the value ``m``. A clock that only
counts up to a deadline is kept out of it, so that a long horizon costs no copies of the model.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, final

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from fpdframe.core.amounts import Amounts
from fpdframe.core.arrays import Array, Mask, Positions, read_only
from fpdframe.core.attributes import Attribute
from fpdframe.core.automaton import Automaton
from fpdframe.core.environment import Detail, Environment, Estimate, Matrix
from fpdframe.core.log import Log
from fpdframe.core.space import Space

#: A smoothed model is dense, so that of a larger product is not worth its table.
_MOST_SMOOTHED_CELLS = 2_000_000


@attrs.frozen(slots=False, eq=False, repr=False)
class Product(Environment):
    """A world together with what is remembered of it."""

    world: Environment
    memory: Automaton
    #: For each step before the last deadline, the first at which the same wishes are in force.
    epochs: tuple[int, ...] = ()
    #: The number of steps until the last deadline, even if the memory counts them.
    deadline: int = 0
    #: The step whose wishes are in force; ``None`` after the deadline.
    step: int | None = None

    @staticmethod
    def of(world: Environment, memory: Automaton, *timing: Any) -> "Product":
        """The product, which is an Estimate if the world is one."""
        return (_Learnt if isinstance(world, Estimate) else Product)(world, memory, *timing)

    @property
    def implicit(self) -> bool:  # type: ignore[override]
        return self.world.implicit

    def on(self, world: Environment) -> "Product":
        """The same memory in another world with the same states."""
        return Product.of(world, self.memory, self.epochs, self.deadline)

    def spaces(self) -> tuple[Space, Space]:
        states, own = self.world.states.with_attributes(), self.memory.attribute
        if len(self.memory) == 1:
            return self.world.states, self.world.actions
        if own.name in (part.name for part in states.attributes):
            own = Attribute(f"{own.name} (remembered)", own.labels)
        if len(states.shape) == len(states.attributes):
            return Space.product((own, *states.attributes)), self.world.actions
        values = np.arange(len(self.memory)).repeat(len(states))
        codes = np.column_stack([values, *map(self.tiled, states.codes())])
        return Space.combinations((own, *states.attributes), codes), self.world.actions

    def allowed_actions(self) -> Mask:
        return self.tiled(self.world.allowed)

    def tiled(self, table: Any) -> NDArray[Any]:
        """What is given for each state of the world, for each of the product's."""
        return np.concatenate([table] * len(self.memory))

    def begun(self, shares: Array) -> Array:
        """The distribution at the start, from that of the world's first state."""
        return np.asarray((self.memory.start * shares).reshape(-1))

    @cached_property
    def checked_matrix(self) -> Matrix:
        if len(self.memory) == 1:
            return self.world.checked_matrix
        return super().checked_matrix

    def tabulate(self) -> Any:
        (count, actions), cells = self.world.shape, sparse.coo_array(self.world.checked_matrix)
        values = np.arange(len(self.memory), dtype=np.int32)[:, None]
        after = self.memory.after(values, cells.row % actions, cells.col)
        targets = (after * count + cells.col).reshape(-1)
        lengths = self.tiled(np.bincount(cells.row, minlength=count * actions))
        parts = self.tiled(cells.data), targets, np.append(0, lengths.cumsum())
        return sparse.csr_array(parts, shape=(len(lengths), self.shape[0]))

    def expect(self, values: ArrayLike) -> Array:
        values = self.per_state(values)
        if len(self.memory) == 1:
            return self.world.expect(values)
        if "checked_matrix" in vars(self):
            return super().expect(values)
        targets, which = self._targets
        tables = np.array([self.world.expect(values[each]) for each in targets])
        actions = np.arange(self.shape[1])
        return tables[which, :, actions].swapaxes(1, 2).reshape(self.shape)

    @cached_property
    def _targets(self) -> tuple[Positions, Positions]:
        """The distinct maps from next states to the product's, and each value and action's."""
        follow, count = self.memory.follow, self.world.shape[0]
        rows = {row.tobytes(): row for row in follow.reshape(-1, follow.shape[2])}
        places = {key: place for place, key in enumerate(rows)}
        which = np.array([[places[row.tobytes()] for row in each] for each in follow])
        return np.array(list(rows.values())) * count + np.arange(count), which

    def observation_counts(self) -> Array | None:
        return self._each(self.world.observation_counts())

    def evidence_counts(self) -> Array | None:
        return self._each(self.world.evidence_counts())

    def observed_model(self) -> Environment:
        return self._varied(self.world.observed_model())

    def smoothed_model(self) -> Environment:
        is_small = self.shape[0] * self.world.shape[0] * self.shape[1] <= _MOST_SMOOTHED_CELLS
        return self._varied(self.world.smoothed_model()) if is_small else self

    def source_log(self) -> Log | None:
        log = self.world.source_log()
        return log if log is None or len(self.memory) == 1 else self._remembered(log)

    def logged_amounts(self, column: str) -> Amounts:
        return Amounts(*map(self.tiled, self.world.logged_amounts(column)))

    def detail(self) -> Detail | None:
        if (detail := self.world.detail()) is None:
            return None
        fine = Product.of(detail.model, self.memory.on_finer(detail.bins))
        bins = (np.arange(len(self.memory))[:, None] * self.world.shape[0] + detail.bins).ravel()
        return Detail(fine.restricted(self.allowed[bins]), bins, fine.source_log() or detail.log)

    def chance_of_leaving(self) -> Array | float:
        return self.tiled(np.broadcast_to(self.world.chance_of_leaving(), self.world.shape))

    def optimism(self) -> Array | float:
        shares = self.world.optimism()
        return self.tiled(shares) if np.ndim(shares) else shares

    def rests_on_readings(self) -> bool:
        return self.world.rests_on_readings()

    def describe_learning(self) -> str | None:
        return self.world.describe_learning()

    def __repr__(self) -> str:
        return f"{self.world!r}, remembering {self.memory.attribute.name}"

    def _each(self, table: Array | None) -> Array | None:
        return None if table is None else self.tiled(table)

    def _varied(self, world: Environment) -> Environment:
        return self if world is self.world else self.on(world).restricted(self.allowed)

    def _remembered(self, log: Log) -> Log:
        memory, count = self.memory, self.world.shape[0]
        if (key := ("memory", repr(memory.attribute), memory.follow.tobytes())) not in log.memo:
            before = memory.along(log.state, log.action, log.next_state, log.firsts)
            after = memory.after(before, log.action, log.next_state)
            log.memo[key] = _Remembered(
                self.states,
                log.actions,
                before * count + log.state,
                log.action,
                after * count + log.next_state,
                episode=log.episode,
                final=self.states.labels(self.tiled(log.is_final)),
                columns=log.column,
                step=log.step,
                plain=log,
            )
        found: Log = log.memo[key]
        return found


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class _Learnt(Product, Estimate):  # type: ignore[misc]
    """The world does not depend on the memory, so each value has all of the evidence."""

    @property
    def _estimate(self) -> Estimate:
        assert isinstance(self.world, Estimate)
        return self.world

    @cached_property
    def counts(self) -> Array:
        return self.tiled(self._estimate.counts)

    @property
    def strength(self) -> Array:
        return self.tiled(self._estimate.strength)

    @property
    def concentration(self) -> Array:
        return self.tiled(self._estimate.concentration)

    @property
    def observed(self) -> Environment:
        return self.observed_model()


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class _Remembered(Log):
    """A log with a memory run along it. Its counts are evidence, so each value has them all."""

    plain: Log = attrs.field(kw_only=True)

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        return read_only(
            np.tile(self.plain.counts, (len(self.states) // len(self.plain.states), 1))
        )


def world_of(model: Environment) -> Environment:
    """The model without any memory."""
    return model.world if isinstance(model, Product) else model


def lifted(model: Environment, table: ArrayLike) -> NDArray[Any]:
    """What is given for each state of the world, for each state of a model that may remember."""
    array = np.asarray(table)
    is_plain = isinstance(model, Product) and len(array) == model.world.shape[0]
    return model.tiled(array) if isinstance(model, Product) and is_plain else array


def begun(model: Environment, shares: Array) -> Array:
    """A model's distribution at the start, from that of the world's first state."""
    return model.begun(shares) if isinstance(model, Product) else shares


def in_time(model: Environment) -> tuple[int, Callable[[int], Environment]]:
    """For how many steps the wishes vary, and the model on which to ask them at each step.

    Steps at which the same wishes are in force give the same object.
    """
    epochs = model.epochs if isinstance(model, Product) else ()
    models: dict[int, Environment] = {}

    def at(t: int) -> Environment:
        if t < len(epochs) and epochs[t] not in models:
            models[epochs[t]] = copy.copy(model)
            vars(models[epochs[t]])["step"] = epochs[t]
        return models[epochs[t]] if t < len(epochs) else model

    return len(epochs), at
