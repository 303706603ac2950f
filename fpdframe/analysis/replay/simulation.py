"""Running the logged steps again under other actions.

A step keeps its logged context and its own noise, and only the regression's mean follows the new
readings and action. So the logged actions give the log back, and weather or anything else that
lasts comes in the order in which it came.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from fpdframe.core.arrays import Array, Positions
from fpdframe.dynamics.dynamics import Dynamics
from fpdframe.dynamics.equations import Change

#: From the step and the readings ``(variants, runs, attributes)`` to the actions' readings.
Chooser: TypeAlias = Callable[[int, Array], Array]


class Variant(NamedTuple):
    """One version of the equations of the attributes that actions move, by their places."""

    coefficients: dict[int, Array]
    #: The noise of each logged step.
    noise: dict[int, Array]

    @classmethod
    def of(cls, dynamics: Dynamics, factors: Array | float = 1.0) -> "Variant":
        """The fit in which each logged step counts so many times."""
        fits = {place: each.refitted(factors) for place, each in dynamics.moved.items()}
        return cls(
            fits, {place: dynamics.moved[place].noise_under(each) for place, each in fits.items()}
        )

    def with_noise(self, dynamics: Dynamics, change: Callable[[int, Array], Array]) -> "Variant":
        """With other noise on the measurements."""
        noise = {
            p: change(p, each) if isinstance(dynamics.moved[p], Change) else each
            for p, each in self.noise.items()
        }
        return self._replace(noise=noise)


def replay(
    dynamics: Dynamics,
    variants: Sequence[Variant],
    rows: Positions,
    choose: Chooser,
    first: Array | None = None,
) -> Array:
    """The readings along some runs, as ``(steps + 1, variants, runs, attributes)``.

    Args:
        dynamics: The equations and the logged steps.
        variants: The versions of the equations.
        rows: ``(steps, runs)``: the logged step that each step stands for.
        choose: Gives the actions.
        first: The first readings; by default those of the first rows.
    """
    logged, (steps, runs) = dynamics.readings, rows.shape
    path = np.empty((steps + 1, len(variants), runs, len(dynamics.states)))
    path[0] = logged.now[rows[0]] if first is None else first
    path[1:] = logged.after[rows][:, None]
    coefficients = {
        p: np.array([each.coefficients[p] for each in variants]) for p in dynamics.moved
    }
    noise = {p: np.array([each.noise[p] for each in variants]) for p in dynamics.moved}
    # An unstable equation must not overflow; so far out, nothing is promised anyway.
    reach = 10 * (dynamics.high - dynamics.low)
    for step in range(steps):
        now, after = path[step], path[step + 1]
        action = np.broadcast_to(choose(step, now), (*now.shape[:2], len(dynamics.actions)))
        inputs = np.concatenate([now, action], axis=-1).reshape(len(variants) * runs, -1)
        for place, equation in dynamics.moved.items():
            outlook = equation.outlook(inputs, coefficients[place]).reshape(len(variants), runs, -1)
            following = equation.follow(now[..., place], outlook, noise[place][:, rows[step]])
            after[..., place] = following.clip(
                dynamics.low[place] - reach[place], dynamics.high[place] + reach[place]
            )
        dynamics.complete(now, action, after)
    return path
