"""The model that an agent plans on while it explores."""

from functools import cached_property
from typing import Any, final

import attrs
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.closed_loop import ClosedLoop
from fpdframe.core.environment import Environment
from fpdframe.core.learner import Exploration
from fpdframe.core.space import Space


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class Explored(Environment):
    """A learner's exploration, in which limits are still judged on what the learner knows."""

    _exploration: Exploration
    _known: Environment

    @property
    def implicit(self) -> bool:  # type: ignore[override]
        return self._exploration.model.implicit

    def spaces(self) -> tuple[Space, Space]:
        return self._known.states, self._known.actions

    def allowed_actions(self) -> Mask:
        return self._known.allowed

    def tabulate(self) -> Any:
        return self._exploration.model.transitions

    @cached_property
    def checked_matrix(self) -> Any:
        return self._exploration.model.checked_matrix

    def expect(self, values: ArrayLike) -> Array:
        return self._exploration.model.expect(values)

    def rows(self, states: Positions) -> Array:
        return self._exploration.model.rows(states)

    def closed_loop(self, weights: Array) -> ClosedLoop | None:
        return self._exploration.model.closed_loop(weights)

    def optimism(self) -> Array | float:
        return self._exploration.optimism

    def observed_model(self) -> Environment:
        return self._known.observed_model()
