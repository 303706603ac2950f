"""Learning a linear-Gaussian model, by the regression that logs of measurements use."""

from collections.abc import Iterable
from typing import final

import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Array, as_finite, check_number
from fpdframe.core.attributes import Attribute
from fpdframe.core.errors import InputError
from fpdframe.core.log import Log
from fpdframe.dynamics.ridge import Ridge, Sample, Setting
from fpdframe.gaussian.model import GaussianModel, Transitions, names_of
from fpdframe.gaussian.posterior import fewest_transitions

#: Rows whose weight has faded below this are dropped.
_FADED = 1e-6


@final
class GaussianRegression:
    """Bayesian regression of the next readings on the readings and the inputs.

    Args:
        states: The names of the readings, or their number.
        actions: The names of the inputs, or their number.
        forgetting: The factor on a transition's weight at each later step. 1 forgets nothing.
    """

    def __init__(
        self, states: int | Iterable[str], actions: int | Iterable[str], forgetting: float = 1.0
    ) -> None:
        check_number("forgetting", forgetting, above=0, at_most=1)
        given = [each if isinstance(each, int) else tuple(each) for each in (states, actions)]
        self.states, self.actions = (
            names_of(each, each if isinstance(each, int) else len(each), letter)
            for each, letter in zip(given, "xa", strict=True)
        )
        self.forgetting = forgetting
        #: A state, an action and the next state, side by side, for each transition.
        self.rows: list[Array] = []

    @classmethod
    def of(cls, log: Log, forgetting: float = 1.0) -> "GaussianRegression":
        """The learner that has seen a log, all of whose columns must be measurements."""
        if not isinstance(log, Log):
            raise InputError(f"log must be a Log, as read_log makes, but is {log!r}.")
        sides = log.states.attributes, log.actions.attributes
        if log.readings is None or not all(part.is_measured for side in sides for part in side):
            raise InputError("A Gaussian model needs a log whose columns are all measurements.")
        learner = cls([x.name for x in sides[0]], [x.name for x in sides[1]], forgetting)
        learner.rows += list(np.hstack([log.readings.now, log.readings.action, log.readings.after]))
        return learner

    def update(self, state: ArrayLike, action: ArrayLike, next_state: ArrayLike) -> None:
        """Learn from one transition."""
        parts = [
            as_finite("A transition", each).reshape(-1) for each in (state, action, next_state)
        ]
        if list(map(len, parts)) != [len(self.states), len(self.actions), len(self.states)]:
            raise InputError(
                f"A transition has {len(self.states)} readings and {len(self.actions)} inputs."
            )
        self.rows.append(np.concatenate(parts))

    @property
    def is_ready(self) -> bool:
        """Whether it has twice as many transitions as each equation has coefficients."""
        return len(self.rows) >= fewest_transitions(len(self.states), len(self.actions))

    def model(self) -> GaussianModel:
        """The posterior mean. Until it is ready, nothing moves the readings."""
        count, names = len(self.states), self.states + self.actions
        weights = np.asarray(self.forgetting ** np.arange(len(self.rows))[::-1], np.float64)
        weights = weights[weights > _FADED]
        rows = np.reshape(self.rows[-len(weights) :], (-1, len(names) + count))
        inputs, after = np.hsplit(rows, [len(names)])
        seen = Transitions(inputs[:, :count], inputs[:, count:], after, weights)
        if not self.is_ready:
            return GaussianModel(
                np.zeros((count, count)),
                np.zeros((count, len(self.actions))),
                1.0,
                None,
                self.states,
                self.actions,
                learnt_from=seen,
            )
        parts = {place: Attribute.binned(name, [0]) for place, name in enumerate(names)}
        fit = Ridge(
            Sample(parts, count, inputs, after - inputs[:, :count], weights), Setting("linear")
        )
        probes = fit.features(inputs[-1] + np.vstack([np.zeros(len(names)), np.eye(len(names))]))
        at, *moved = probes @ fit.coefficients
        slopes, left = (np.array(moved) - at).T, fit.residuals
        noise = left.T * weights @ left / max(weights.sum() - fit.freedom, 1.0)
        noise += np.diag(1e-9 * noise.diagonal() + 1e-30)
        moves = np.eye(count) + slopes[:, :count]
        offset = at - slopes @ inputs[-1]
        return GaussianModel(
            moves, slopes[:, count:], noise, offset, self.states, self.actions, learnt_from=seen
        )

    def __repr__(self) -> str:
        return f"GaussianRegression({len(self.states)} readings, {len(self.rows):,} transitions)"
