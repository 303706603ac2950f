"""Bayesian regression on readings, with forgetting: the ARX models of the paper's school."""

import copy
import math
from collections.abc import Mapping
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from fpdframe import (
    Array,
    Environment,
    Experience,
    Exploration,
    InputError,
    Learner,
    Log,
    Readings,
    Space,
    check_number,
    locate,
    typical,
)
from fpdframe.dynamics import Dynamics, gridded
from fpdframe_plugins.learners.dirichlet import Dirichlet

#: In a closed loop the fit is made again when the rows that it remembers have grown by this share.
_GROWTH = 0.2
#: With fewer rows than this there is nothing to fit, and every next state is as likely.
_FEWEST = 8


@final
class Regression(Learner):
    """Regresses each next reading on the readings, the context and the action.

    Its model pushes points from each cell of the states through the regression, with noise drawn
    from what was seen. See :class:`fpdframe.dynamics.Dynamics`.

    Args:
        states: A log's states, or any :meth:`~fpdframe.Space.product` of attributes. Those with
            edges are measurements.
        actions: Likewise; or plain labels.
        forgetting: The factor on a transition's weight at each later step. 1 forgets nothing.
        form: "linear", "curved", "splines" or "trees". By default it is chosen for each attribute
            by held-out prediction.
        regressor: Any scikit-learn regressor, to give each measurement's mean change instead.
    """

    def __init__(
        self,
        states: Space,
        actions: Any,
        forgetting: float = 1.0,
        form: str | Mapping[str, Any] | None = None,
        regressor: Any = None,
    ) -> None:
        self.states, self.actions = states, Space.of(actions, "action").with_attributes()
        if not self.states.attributes or len(self.states.shape) < len(self.states.attributes):
            raise InputError(
                "Regression needs states with attributes, all of whose values combine: those of "
                "a log, or Space.product."
            )
        check_number("forgetting", forgetting, above=0, at_most=1)
        if regressor is not None and not (
            hasattr(regressor, "fit") and hasattr(regressor, "predict")
        ):
            raise InputError(f"regressor must be a scikit-learn regressor, but is {regressor!r}.")
        self._options: dict[str, Any] = {
            "forgetting": forgetting,
            "form": form,
            "regressor": regressor,
        }
        #: Readings in bulk, and after them single rows of a state, an action and the next state.
        self._bulk: Readings | None = None
        self._rows: list[Array] = []
        self._fitted: dict[tuple[int, bool], Environment] = {}

    def on_cells(self, states: Space, actions: Space) -> "Regression":
        moved = Regression(states, actions, **self._options)
        moved._bulk, moved._rows = self._bulk, self._rows.copy()
        return moved

    def update(self, state: int, action: int, next_state: int) -> None:
        self.update_all(Log(self.states, self.actions, [state], [action], [next_state]))

    def update_readings(self, state: Array, action: Array, next_state: Array) -> None:
        self._rows.append(np.concatenate([state, action, next_state]))
        self.forget_logs()

    def update_all(self, log: Log) -> None:
        """Where only the cells are known, their middles stand for the readings."""
        if log.readings is not None and not self._count:
            self._bulk = log.readings
            return
        if (readings := log.readings) is None:
            states, actions = (
                typical(each, np.zeros((0, len(each.attributes))))
                for each in (self.states, self.actions)
            )
            readings = Readings.of(states[log.state], actions[log.action], states[log.next_state])
        self._rows.extend(np.hstack([readings.now, readings.action, readings.after]))
        self.forget_logs()

    def model(self) -> Environment:
        """It is fitted to the rows up to the last of a rising series of counts, to save time."""
        count, fitted = self._count, _FEWEST
        while fitted + math.ceil(_GROWTH * self._remembered(fitted)) <= count:
            fitted += math.ceil(_GROWTH * self._remembered(fitted))
        return self._model(min(fitted, count), None)

    def offline_model(self) -> Environment:
        experience = self.experience()
        return self._model(self._count, None if experience is None else experience.log)

    def explore(self) -> Exploration:
        model = self.model()
        return Exploration.by_counts(model, np.asarray(model.evidence_counts()))

    def experience(self) -> Experience | None:
        if (known := super().experience()) is not None or not self._count:
            return known
        readings, blank = self._readings(), Regression(self.states, self.actions, **self._options)
        cells = (
            locate(self.states, readings.now),
            locate(self.actions, readings.action),
            locate(self.states, readings.after),
        )
        return Experience(
            blank, Log(self.states, self.actions, *cells, final=(), readings=readings)
        )

    def patience(self) -> float:
        return max(_GROWTH * self._remembered(self._count), _FEWEST / 2)

    def snapshot(self) -> dict[str, NDArray[Any]]:
        return {"readings": self._table()}

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        self._rows = list(snapshot["readings"].astype(np.float64).reshape(-1, self._width))
        self._bulk, self._fitted = None, {}
        self.forget_logs()

    @property
    def _count(self) -> int:
        return len(self._bulk or ()) + len(self._rows)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)  # the rows and the models are never changed
        twin._rows, twin._fitted = self._rows.copy(), self._fitted.copy()
        return twin

    def __repr__(self) -> str:
        return f"Regression({len(self.states):,} cells, {self._count:,} transitions)"

    @property
    def _width(self) -> int:
        return 2 * len(self.states.attributes) + len(self.actions.attributes)

    def _remembered(self, count: int) -> float:
        forgetting: float = self._options["forgetting"]
        return count if forgetting == 1 else min(count, 1 / (1 - forgetting))

    def _table(self) -> Array:
        bulk = (
            []
            if self._bulk is None
            else [np.hstack([self._bulk.now, self._bulk.action, self._bulk.after])]
        )
        return np.vstack([*bulk, np.reshape(self._rows, (-1, self._width))])

    def _readings(self) -> Readings:
        if self._bulk is not None and not self._rows:
            return self._bulk
        count = len(self.states.attributes)
        return Readings.of(*np.split(self._table(), [count, self._width - count], axis=1))

    def _model(self, count: int, log: Log | None) -> Environment:
        if count < _FEWEST:
            return Dirichlet(self.states, self.actions).model()
        if (key := (count, log is None)) not in self._fitted:
            parts = self.states.attributes, self.actions.attributes
            dynamics = Dynamics(*parts, self._readings().part(slice(count)), **self._options)
            self._fitted = {key: gridded(dynamics, self.states, self.actions, log)}
        return self._fitted[key]
