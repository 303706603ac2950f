"""The record of a closed loop."""

from typing import TYPE_CHECKING, final

import attrs
import numpy as np

from fpdframe.core.arrays import Positions
from fpdframe.core.learner import Learner
from fpdframe.core.log import Log
from fpdframe.core.space import Space

if TYPE_CHECKING:
    import pandas as pd


@final
@attrs.frozen(eq=False, repr=False)
class Run:
    """What happened in a closed loop, by position."""

    #: The states, from the start to the end: one more than there were steps.
    states: Positions
    #: The action at each step.
    actions: Positions
    #: The labels of the states.
    state_space: Space
    #: The labels of the actions.
    action_space: Space
    #: A copy of the agent's learner at the end, if it had one.
    learner: Learner | None

    @property
    def state_counts(self) -> Positions:
        """How often each state was arrived in; the start is not counted."""
        return np.bincount(self.states[1:], minlength=len(self.state_space))

    @property
    def action_counts(self) -> Positions:
        """How often each action was taken."""
        return np.bincount(self.actions, minlength=len(self.action_space))

    @property
    def counts(self) -> Positions:
        """How often each action was taken in each state, ``(S, A)``."""
        return self.to_log().counts

    def to_log(self) -> Log:
        """The transitions, to learn or design from."""
        return Log(
            self.state_space, self.action_space, self.states[:-1], self.actions, self.states[1:]
        )

    def to_frame(self) -> "pd.DataFrame":
        """One row a step, with the labels of its state, action and next state."""
        import pandas as pd

        states = self.state_space.to_index().to_flat_index()
        actions = self.action_space.to_index().to_flat_index()
        columns = {
            "state": states[self.states[:-1]],
            "action": actions[self.actions],
            "next_state": states[self.states[1:]],
        }
        return pd.DataFrame(columns).rename_axis("step")

    def __repr__(self) -> str:
        def most(space: Space, counts: Positions) -> str:
            top = np.argsort(-counts, kind="stable")[:5]
            return ", ".join(f"{space[each]!r}: {counts[each]}" for each in top if counts[each])

        return (
            f"Run of {len(self.actions):,} steps\n"
            f"  most visited  {most(self.state_space, self.state_counts)}\n"
            f"  most taken    {most(self.action_space, self.action_counts)}"
        )
