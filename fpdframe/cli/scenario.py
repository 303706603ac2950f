"""A problem made ready for simulating, in a form that can be sent to other processes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, final

import attrs
import numpy as np

from fpdframe.agent.run import Run
from fpdframe.analysis.measures import Measure, measures, start_distribution
from fpdframe.analysis.outcomes import span_of
from fpdframe.core.attributes import Label
from fpdframe.core.automaton import Automaton
from fpdframe.core.environment import Environment
from fpdframe.core.product import Product
from fpdframe.designer import Designer

if TYPE_CHECKING:
    from fpdframe.io.problem.problem import Problem


@final
@attrs.frozen(eq=False)
class Scenario:
    """An agent's Designer, its world and first state, and what to measure."""

    designer: Designer
    world: Environment
    start: Label
    measures: tuple[Measure, ...]
    #: What the wishes remember, and the steps up to their deadline.
    memory: Automaton | None = None
    span: int = 0

    @classmethod
    def of(cls, problem: "Problem", learn: bool | None) -> "Scenario":
        """By default a run starts in the log's commonest state, or in the model's first."""
        world = problem.model
        start = world.states[int(start_distribution(world, problem.start).argmax())]
        design = problem.design
        memory = (
            design.unfolded.model.memory if isinstance(design.unfolded.model, Product) else None
        )
        return cls(
            problem.closed_loop(learn),
            world,
            start,
            tuple(measures(design)),
            memory,
            span_of(design),
        )

    def run(self, steps: int, seed: int) -> Run:
        """One closed loop."""
        return self.designer.run(self.world, steps, self.start, seed)

    def outcomes(self, run: Run) -> dict[str, float]:
        """Each wish's mean over a run; for one on actions, until the episode ends."""
        states, actions, found = run.states, run.actions, {}
        if self.memory is not None:
            values = self.memory.along(states[:-1], actions, states[1:], [0])
            values = np.append(values, self.memory.after(values[-1], actions[-1], states[-1]))
            states = values * len(self.world.states) + states
        for each in self.measures:
            amounts = each.table[states[:-1], actions]
            counted = (
                np.ones(len(actions), bool) if each.skipped is None else ~each.skipped[states[:-1]]
            )
            for t in range(min(self.span, len(actions))) if each.at else ():
                table, in_force = each.at(t)  # type: ignore[misc]
                amounts[t], counted[t] = table[states[t], actions[t]], in_force[states[t]]
            if each.reached is not None:  # what came about, and not what was to be expected
                amounts = each.reached[states[1:]].astype(np.float64)
            found[each.name] = float(amounts[counted].mean()) if counted.any() else 0.0
            if each.is_once:
                found[each.name] = float(
                    each.table[states[: (each.within or len(states)) + 1][-1], 0]
                )
        return found


def run_scenario(
    scenarios: Mapping[tuple[Any, ...], Scenario], steps: int, /, seed: int, **setting: Any
) -> dict[str, float]:
    """A sweep's job: the outcomes of the scenario that is filed under the setting's values."""
    scenario = scenarios[tuple(setting.values())]
    return scenario.outcomes(scenario.run(steps, seed))
