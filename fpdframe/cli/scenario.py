"""A problem made ready for simulating, in a form that can be sent to other processes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, final

import attrs

from fpdframe.agent.run import Run
from fpdframe.analysis.measures import Measure, measures, start_distribution
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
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

    @classmethod
    def of(cls, problem: "Problem", learn: bool | None) -> "Scenario":
        """By default a run starts in the log's commonest state, or in the model's first."""
        world = problem.model
        start = world.states[int(start_distribution(world, problem.start).argmax())]
        return cls(problem.closed_loop(learn), world, start, tuple(measures(problem.design)))

    def run(self, steps: int, seed: int) -> Run:
        """One closed loop."""
        return self.designer.run(self.world, steps, self.start, seed)

    def outcomes(self, run: Run) -> dict[str, float]:
        """Each wish's mean over a run; for one on actions, until the episode ends."""
        states, found = run.states[:-1], {}
        for each in self.measures:
            amounts = each.table[states, run.actions]
            counted = amounts if each.final is None else amounts[~each.final[states]]
            found[each.name] = float(counted.mean()) if counted.size else 0.0
        return found


def run_scenario(
    scenarios: Mapping[tuple[Any, ...], Scenario], steps: int, /, seed: int, **setting: Any
) -> dict[str, float]:
    """A sweep's job: the outcomes of the scenario that is filed under the setting's values."""
    scenario = scenarios[tuple(setting.values())]
    return scenario.outcomes(scenario.run(steps, seed))
