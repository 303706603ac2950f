"""The equations of all attributes of a state."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, final

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Attribute
from fpdframe.core.errors import unknown
from fpdframe.core.log import Log
from fpdframe.core.readings import Readings, next_lags
from fpdframe.dynamics.equations import Calendar, Change, Switch
from fpdframe.dynamics.features import FORMS
from fpdframe.dynamics.ridge import Sample, Setting
from fpdframe.dynamics.selection import select

#: With forgetting, rows whose weight has fallen below this are dropped.
_FORGOTTEN = 1e-3
#: A reading beyond the logged range by this share of it has left the evidence.
_MARGIN = 0.02


@final
class Dynamics:
    """A regression of each next reading on the readings, the context and the action.

    The context depends on the context alone, and lags follow from the rest.

    Args:
        states: The attributes of the state.
        actions: The attributes of the action.
        readings: The transitions, oldest first.
        forgetting: The factor on a transition's weight at each later step.
        form: "linear", "curved", "splines" or "trees"; or the ``settings`` of another fit. By
            default each attribute's is chosen by held-out prediction.
        regressor: A scikit-learn regressor to give each measurement's mean change instead.
        is_causal: Whether to keep a disturbance that lasts out of the coefficients. That suits
            acting otherwise than the log did; without it, the log itself is predicted better.
    """

    def __init__(
        self,
        states: Sequence[Attribute],
        actions: Sequence[Attribute],
        readings: Readings,
        *,
        forgetting: float = 1.0,
        form: str | Mapping[str, Any] | None = None,
        regressor: Any = None,
        is_causal: bool = True,
    ) -> None:
        if isinstance(form, str):
            if form not in FORMS:
                raise unknown("form", form, FORMS)
            form = {part.name: Setting(form) for part in states}
        self.states, self.actions, self._regressor = tuple(states), tuple(actions), regressor
        self._count = count = len(readings)
        remembered = count if forgetting == 1 else math.ceil(math.log(_FORGOTTEN, forgetting))
        first = max(count - remembered, 0)
        self._selection = select(states, actions, readings.part(slice(first, None)))
        self.rows, self._is_causal = first + self._selection.rows, is_causal
        self.readings = readings.part(self.rows)
        self.recency = np.asarray(forgetting ** (count - 1.0 - self.rows), np.float64)
        now, after = self.readings.now, self.readings.after
        self.inputs = np.hstack([now, self.readings.action])
        self.low, self.high = np.minimum(now, after).min(axis=0), np.maximum(now, after).max(axis=0)
        self._fit(form or {})

    def in_forms(self, settings: Mapping[str, Any]) -> "Dynamics":
        """The same transitions, fitted under other settings."""
        twin = copy.copy(self)
        twin._fit(settings)
        return twin

    def _fit(self, settings: Mapping[str, Any]) -> None:
        self.equations: dict[int, Change | Switch | Calendar] = {}
        for place, part in enumerate(self.states):
            if part.origin.lag:
                continue
            sample = self.sample(self.readings.after[:, place], part.origin.is_context)
            setting = settings.get(part.name)
            if part.is_measured:
                before, is_causal = (
                    self.inputs[:, place],
                    self._is_causal and not part.origin.is_context,
                )
                self.equations[place] = Change(
                    sample, before, setting, self._regressor, is_causal, self._selection.stand_ins
                )
            elif part.origin.is_context:
                self.equations[place] = Calendar(sample, place)
            else:
                self.equations[place] = Switch(sample, len(part.labels), setting, self._selection)
        self.moved = {
            place: equation
            for place, equation in self.equations.items()
            if not (isinstance(equation, Calendar) or self.states[place].origin.is_context)
        }

    @property
    def settings(self) -> dict[str, Any]:
        """The form of each regression and the weight of its prior, by the attribute's name."""
        equations = self.equations.items()
        return {
            self.states[p].name: each.fit.setting
            for p, each in equations
            if not isinstance(each, Calendar)
        }

    def with_fitted_part(self, log: Log) -> tuple["Dynamics", Log]:
        """The transitions of a log that were fitted, and these dynamics as if it had no others."""
        kept, twin = np.zeros(self._count, dtype=bool), copy.copy(self)
        kept[self.rows] = True
        twin.rows, twin._count = np.arange(len(self.rows)), len(self.rows)
        return twin, log.part(kept[self._count - len(log) :])

    def describe(self) -> str:
        """The model in a few words."""
        if self._regressor is not None:
            return f"regression by {type(self._regressor).__name__}"
        forms = (
            f"{self.states[p].name}: {each.fit.setting.form}" for p, each in self.moved.items()
        )
        return f"regression ({', '.join(forms)})"

    def sample(self, outcomes: Array, is_context: bool = False) -> Sample:
        """The logged inputs, with an outcome for each."""
        parts = dict(enumerate((*self.states, *self.actions)))
        used = {
            place: part for place, part in parts.items() if part.origin.is_context or not is_context
        }
        return Sample(used, len(self.states), self.inputs, outcomes[:, None], self.recency)

    def at_rows(self, values: Array) -> Array:
        """Values of the latest transitions, at those that were fitted; NaN at earlier ones."""
        return np.asarray(np.append(np.full(self._count - len(values), np.nan), values)[self.rows])

    def evidence(self, inputs: Array) -> Array:
        """How many observations at each row of inputs would tell as much as the log does."""
        return np.asarray(np.min([each.evidence(inputs) for each in self.moved.values()], axis=0))

    def sizes(self, place: int) -> Array:
        """The relative size of a measurement's noise at each logged step."""
        equation = self.equations[place]
        return equation.sizes if isinstance(equation, Change) else np.ones(len(self.rows))

    def is_beyond(self, readings: Array) -> Any:
        """Whether a measurement that actions move lies outside the logged range.

        It does not matter where an episode has ended, since no step follows from there.
        """
        flags = [place for place, part in enumerate(self.states) if part.origin.is_ending]
        moved = [place for place in self.moved if self.states[place].is_measured]
        values, low, high = readings[..., moved], self.low[moved], self.high[moved]
        margin = _MARGIN * (high - low)
        is_outside = ((values < low - margin) | (values > high + margin)).any(axis=-1)
        return is_outside & ~readings[..., flags].any(axis=-1)

    def complete(self, now: Array, action: Array, after: Array) -> None:
        """Fill in the lags of the next readings."""
        next_lags(self.states, self.actions, now, action, after)
