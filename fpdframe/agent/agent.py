"""The agent of the closed loop."""

import copy
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, final

import numpy as np

from fpdframe.agent import file, planners
from fpdframe.agent.planners import Brief
from fpdframe.agent.run import Run
from fpdframe.core.arrays import Array, Mask, Seed, check_count, generator, read_only
from fpdframe.core.attributes import Label
from fpdframe.core.cells import locate, typical
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, located
from fpdframe.core.files import PathLike
from fpdframe.core.learner import Learner, cannot_be_saved, snapshot_of
from fpdframe.core.limits import MAX_STEPS, check_size
from fpdframe.design.lifting import memory_of
from fpdframe.handover import sensor


@final
class Agent:
    """Acts by the rule of a design on its current model, and learns from what follows.

    :meth:`Designer.agent` makes one. Unlike a design that is handed over, it explores actions
    that have not been tried.
    """

    def __init__(self, designer: Brief, seed: Seed = None) -> None:
        self._designer = designer
        self._source = source = copy.deepcopy(designer.online_learner)
        source.forget_logs()
        self._random = vars(source)["random"] = generator(seed)
        self._allowed: Mask | None = None
        self._latest: Array | None = None
        self._planner = planners.choose(designer, self._source, None)
        #: The states.
        self.states = source.states
        #: The actions.
        self.actions = source.actions
        #: The number of transitions observed.
        self.steps = 0
        self._memory = memory_of(source.model(), designer.wishes)
        self.reset()

    def reset(self) -> None:
        """Begin a new episode: the steps count from 0, and the wishes' memory starts afresh."""
        self._clock, self._latest = 0, None
        self._value: int | None = None

    @property
    def learner(self) -> Learner | None:
        """The agent's own learner; ``None`` if its model is fixed."""
        return self._source if self._source.learns else None

    def rule(self, state: Label | Mapping[str, Any]) -> Array:
        """The probability with which the agent would now take each action in a state."""
        weights = np.array(
            self._planner.weights(self._recalled(self._position(state)), self._clock)
        )
        return np.asarray(weights / weights.sum())

    def act(self, state: Label | Mapping[str, Any]) -> Any:
        """Draw an action's label, for a state's label or for its readings by name."""
        return self.actions[self._act(self._position(state))]

    def observe(self, state: Any, action: Any, next_state: Any) -> None:
        """Learn from a transition, given by labels or by readings.

        Beside readings, the action is its label or number, or a mapping if it has several parts.
        Lags come from the transition before, if this one carries on from it.
        """
        states = self.states
        if not isinstance(state, Mapping):
            self._observe(states.index(state), self.actions.index(action), states.index(next_state))
            return
        actions, now = self.actions.with_attributes(), self._row(state)
        if isinstance(action, Mapping):
            acted = np.array(sensor.row_of(actions.attributes, action))
        elif action in actions:
            acted = typical(actions, np.zeros((0, len(actions.attributes))))[actions.index(action)]
        else:
            acted = np.array([sensor.number_of(part, action) for part in actions.attributes])
        after = sensor.with_lags(
            states.attributes,
            actions.attributes,
            sensor.row_of(states.attributes, next_state),
            np.append(now, acted),
        )
        first, last = self._cell(now), self._cell(after)
        self._source.update_readings(now, acted, after)
        self._advance(first, int(locate(actions, acted[None])[0]), last)
        self._latest = after

    def run(self, world: Environment, steps: int, start: Label | None = None) -> Run:
        """Act and learn in a simulated world, from the state ``start`` or else the first.

        The world draws from the agent's generator, so two runs in a row make one long run.
        """
        check_count("steps", steps, at_least=0)
        check_size("The number of steps", steps, MAX_STEPS, "Make several runs of one agent.")
        self._enter(world)
        state = 0 if start is None else self.states.index(start)
        states, actions = np.full(steps + 1, state), np.zeros(steps, dtype=np.intp)
        for step in range(steps):
            actions[step] = action = self._act(state)
            states[step + 1] = next_state = world.sample(state, action, self._random)
            self._observe(state, action, next_state)
            state = next_state
        learner = copy.deepcopy(self.learner)
        return Run(read_only(states), read_only(actions), world.states, world.actions, learner)

    def save(self, path: PathLike) -> None:
        """Write what was learnt and the generator's state to one file, atomically."""
        if (learnt := snapshot_of(self._source)) is None:
            raise cannot_be_saved(self._source)
        parts = {
            "learner": learnt,
            "planner": self._planner.snapshot(),
            "world": {} if self._allowed is None else {"allowed": self._allowed},
            "past": {} if self._latest is None else {"readings": self._latest},
            "episode": {"at": np.array([self._clock, -1 if self._value is None else self._value])},
        }
        arrays = {f"{part}.{name}": each for part in parts for name, each in parts[part].items()}
        file.write(path, self._identity(), file.Saved(self.steps, self._random, arrays))

    def load(self, path: PathLike) -> None:
        """Go on from a file that :meth:`save` wrote. On any error the agent stays as it was.

        The wishes and the learner's settings come from this agent's Designer, not from the file.
        """
        with located(path), file.damage_reported():
            saved = file.read(path, self._identity())
            source = copy.deepcopy(self._source)
            vars(source)["random"] = copy.deepcopy(saved.random)
            allowed = saved.arrays.get("world.allowed")
            planner = planners.choose(self._designer, source, allowed)
            planner.restore(planners.section(saved.arrays, "planner"))
            source.restore(planners.section(saved.arrays, "learner"))
            clock, value = map(int, saved.arrays.get("episode.at", (saved.steps, -1)))
        self._source, self._allowed, self._planner = source, allowed, planner
        self.steps, self._random = saved.steps, saved.random
        vars(source)["random"] = saved.random
        self._latest, self._clock = saved.arrays.get("past.readings"), clock
        self._value = value if 0 <= value < len(self._memory or ()) else None

    def __repr__(self) -> str:
        return f"Agent({self._designer.wishes.describe()}, after {self.steps:,} steps)"

    def _position(self, state: Any) -> int:
        return (
            self._cell(self._row(state)) if isinstance(state, Mapping) else self.states.index(state)
        )

    def _row(self, readings: Mapping[str, Any]) -> Array:
        parts = self.states.attributes
        if not parts:
            raise InputError("These states have no named attributes, so give each by its label.")
        row, own = np.array(sensor.row_of(parts, readings)), [not part.origin.lag for part in parts]
        if self._latest is not None and np.array_equal(self._latest[own], row[own]):
            return self._latest
        return sensor.with_lags(parts, (), row, None)

    def _cell(self, row: Array) -> int:
        if (cell := int(locate(self.states, row[None])[0])) < 0:
            raise InputError("The model has no state for this combination of readings.")
        return cell

    def _act(self, state: int) -> int:
        running = list(accumulate(self._planner.weights(self._recalled(state), self._clock)))
        return bisect_right(running, self._random.random() * running[-1])

    def _observe(self, state: int, action: int, next_state: int) -> None:
        self._source.update(state, action, next_state)
        self._advance(state, action, next_state)

    def _advance(self, state: int, action: int, next_state: int) -> None:
        self._planner.notice(state, action, next_state)
        self.steps, self._clock = self.steps + 1, self._clock + 1
        if self._memory is not None:
            value = self._recalled(state) // len(self.states)
            self._value = int(self._memory.after(value, action, next_state))

    def _recalled(self, state: int) -> int:
        """The position of a state together with the memory."""
        if self._memory is None:
            return state
        if self._value is None:
            self._value = self._memory.draw(state, self._random)
        return self._value * len(self.states) + state

    def _enter(self, world: Environment) -> None:
        """Check the world's labels, and keep to the actions that it allows."""
        if not isinstance(world, Environment):
            raise InputError(f"world must be an Environment, but is a {type(world).__name__}.")
        for mine, theirs in ((self.states, world.states), (self.actions, world.actions)):
            if mine != theirs:
                raise InputError(
                    f"The world's {mine.kind}s are {theirs!r}, but the model's are {mine!r}. "
                    "They must have the same labels in the same order."
                )
        allowed = None if world.allowed.all() else world.allowed
        if not np.array_equal(allowed, self._allowed):  # type: ignore[arg-type]
            self._planner = planners.choose(self._designer, self._source, allowed)
            self._allowed = allowed

    def _identity(self) -> dict[str, Any]:
        learner = self.learner
        return {
            "states": list(self.states),
            "actions": list(self.actions),
            "learner": None if learner is None else type(learner).__name__,
        }
