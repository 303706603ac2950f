"""The closed loop of a Gaussian design."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, final

import attrs
import numpy as np
from numpy.typing import ArrayLike

from fpdframe.agent import file
from fpdframe.core.arrays import Array, Seed, check_count, generator
from fpdframe.core.errors import ConvergenceError, InputError, located
from fpdframe.core.files import PathLike
from fpdframe.core.limits import MAX_DENSE_CELLS, check_size
from fpdframe.gaussian.design import GaussianDesign
from fpdframe.gaussian.learner import GaussianRegression
from fpdframe.gaussian.model import GaussianModel
from fpdframe.handover.linear import vector_of

if TYPE_CHECKING:
    import pandas as pd

#: The model is fitted again when the transitions that it remembers have grown by this share.
_GROWTH = 0.1


@final
@attrs.frozen(eq=False, repr=False)
class GaussianRun:
    """What happened in a closed loop."""

    #: ``(steps + 1, n)``.
    states: Array
    #: ``(steps, m)``.
    actions: Array
    #: The world.
    world: GaussianModel
    #: A copy of the agent's learner at the end, if it had one.
    learner: GaussianRegression | None

    def to_frame(self) -> "pd.DataFrame":
        """One row a step, with its readings and its inputs."""
        import pandas as pd

        table, names = (
            np.hstack([self.states[:-1], self.actions]),
            self.world.states + self.world.actions,
        )
        return pd.DataFrame(table, columns=names).rename_axis("step")


@final
class GaussianAgent:
    """Acts by the design on its current model. The rule's own noise is what it explores with."""

    def __init__(
        self,
        design_on: Callable[[GaussianModel], GaussianDesign],
        source: GaussianModel | GaussianRegression,
        seed: Seed = None,
    ) -> None:
        self._design_on, self._random = design_on, generator(seed)
        #: Its own learner; ``None`` if its model is fixed.
        self.learner = None if isinstance(source, GaussianModel) else copy.deepcopy(source)
        #: The number of transitions observed.
        self.steps = 0
        #: The latest design.
        self.design = design_on(source if isinstance(source, GaussianModel) else source.model())
        self._fitted = self._planned = len(self.learner.rows) if self.learner else 0

    def act(self, state: Any) -> Array:
        """Draw the inputs, for readings in order or by name."""
        readings = vector_of(self.design.model.states, state)
        gain, offset, covariance = self.design.applied[
            min(self.steps, len(self.design.applied) - 1)
        ]
        noise = np.linalg.cholesky(covariance) @ self._random.standard_normal(len(offset))
        return np.asarray(offset - gain @ readings + noise)

    def observe(self, state: Any, action: Any, next_state: Any) -> None:
        """Learn from a transition."""
        model, learner = self.design.model, self.learner
        if learner is not None:
            learner.update(
                vector_of(model.states, state),
                vector_of(model.actions, action),
                vector_of(model.states, next_state),
            )
            remembered = min(self._fitted, 1 / (1 - learner.forgetting or 1e-300))
            if learner.is_ready and len(learner.rows) >= self._fitted + math.ceil(
                _GROWTH * remembered
            ):
                self._fitted = len(learner.rows)
                # A rough fit may be unstabilisable, and then the last plan stands.
                with suppress(InputError):
                    self.design, self._planned = self._design_on(learner.model()), self._fitted
        self.steps += 1

    def run(self, world: GaussianModel, steps: int, start: ArrayLike | None = None) -> GaussianRun:
        """Act and learn in a simulated world, from ``start`` or else from 0."""
        check_count("steps", steps, at_least=0)
        if not isinstance(world, GaussianModel) or world.B.shape != self.design.model.B.shape:
            raise InputError(f"world must be a {self.design.model!r}, but is {world!r}.")
        check_size(
            "The run's numbers", steps * sum(world.B.shape), MAX_DENSE_CELLS, "Make several runs."
        )
        states, actions = (
            np.zeros((steps + 1, len(world.states))),
            np.zeros((steps, len(world.actions))),
        )
        states[0] = 0.0 if start is None else vector_of(world.states, start)
        for step in range(steps):
            actions[step] = self.act(states[step])
            states[step + 1] = world.sample(states[step], actions[step], self._random)
            if abs(states[step + 1]).max() > 1e100:
                raise ConvergenceError(
                    f"The world ran away within {step + 1:,} steps. Start from a better model."
                )
            self.observe(states[step], actions[step], states[step + 1])
        return GaussianRun(states, actions, world, copy.deepcopy(self.learner))

    def save(self, path: PathLike) -> None:
        """Write what was seen and the generator's state to one file, atomically."""
        rows, counts = (
            np.array(self.learner.rows if self.learner else []),
            [self._fitted, self._planned],
        )
        arrays = {"learner.readings": rows, "planner.counts": np.array(counts)}
        file.write(path, self._identity(), file.Saved(self.steps, self._random, arrays))

    def load(self, path: PathLike) -> None:
        """Go on from a file that :meth:`save` wrote. On any error the agent stays as it was."""
        with located(path), file.damage_reported():
            saved, learner, design = (
                file.read(path, self._identity()),
                copy.copy(self.learner),
                self.design,
            )
            fitted, planned = saved.arrays["planner.counts"].tolist()
            if learner is not None:
                rows = list(saved.arrays["learner.readings"].astype(np.float64))
                learner.rows = rows[:planned]
                design, learner.rows = self._design_on(learner.model()), rows
        self.learner, self.design, self._fitted, self._planned = learner, design, fitted, planned
        self.steps, self._random = saved.steps, saved.random

    def _identity(self) -> dict[str, Any]:
        model, kind = self.design.model, "GaussianRegression" if self.learner else "GaussianModel"
        return {"states": model.states, "actions": model.actions, "learner": kind}
