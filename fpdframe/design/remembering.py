"""A design on the product with a memory, as it looks from the plain world."""

from functools import cached_property
from typing import Any, final

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.attributes import Label
from fpdframe.core.product import Product
from fpdframe.core.wishes import WishSet
from fpdframe.design.result import Design


@final
@attrs.frozen(slots=False, eq=False, repr=False, kw_only=True)
class RememberingDesign(Design):
    """Shows, for each state, the row of the memory that a run would start with there.

    A memory that only counts the steps is moved on to the step that is asked for.
    """

    _whole: Design

    @classmethod
    def of(cls, whole: Design, wishes: WishSet) -> "RememberingDesign":
        """From the design on the product, and the wishes as they were stated."""
        product: Any = whole.model
        rows = _rows(product, 0)
        return cls(
            environment=product.world.restricted(whole.environment.allowed[rows]),
            model=product.world,
            wishes=wishes,
            horizon=whole.horizon,
            nu=whole.nu,
            risk=whole.risk[rows],
            whole=whole,
        )

    @property
    def steps(self) -> int:
        return self._whole.steps

    @cached_property
    def unfolded(self) -> Design:
        return self._whole.made_by(self.procedure) if self.procedure else self._whole

    def rule(self, t: int = 0, memory: Label | None = None) -> Array:
        """The rule at a step, ``(S, A)``; given the label of a ``memory``, with that."""
        if memory is None:
            return super().rule(t)
        value = self._product.memory.attribute.index(memory)
        return np.asarray(self._whole.rule(t).reshape(-1, *self.model.shape)[value])

    def applied_rule(self, t: int) -> Array:
        return self._whole.applied_rule(t)[_rows(self._product, t)]

    def __repr__(self) -> str:
        return repr(self._whole)

    def _repr_html_(self) -> str:
        return self._whole._repr_html_()

    @property
    def _product(self) -> Product:
        assert isinstance(self._whole.model, Product)
        return self._whole.model

    @property
    def _completed(self) -> Mask:
        return self._whole._completed[_rows(self._product, 0)]

    @property
    def _hopeless(self) -> Mask:
        return self._whole._hopeless[_rows(self._product, 0)]

    def _value(self, t: int) -> Array:
        return self._whole._value(t)[_rows(self._product, t)]

    def _backup(self, t: int, next_value: Array) -> Array:
        return self._value(t)

    def _divergence(self, t: int, next_value: Array) -> Array:
        return self._whole.divergence(t)[_rows(self._product, t)]

    def _log_rule(self, t: int) -> Array:
        return self._whole._log_rule(t)[_rows(self._product, t)]

    def _log_ideal_rule(self, t: int) -> Array:
        return self._whole._log_ideal_rule(t)[_rows(self._product, t)]

    def _log_ideal_transitions(self, t: int, states: Positions) -> Array:
        logs = self._whole._log_ideal_transitions(t, _rows(self._product, t)[states])
        by_memory = logs.reshape(*logs.shape[:2], -1, len(self.states))
        return np.asarray(np.logaddexp.reduce(by_memory, axis=2))


def _rows(product: Product, t: int) -> Positions:
    memory, count = product.memory, product.world.shape[0]
    values = memory.start.argmax(axis=0)
    for _ in range(t if memory.follow[0].size == 1 else 0):
        values = memory.after(values, 0, 0)
    return np.asarray(values * count + np.arange(count))
