"""What solving a process, or evaluating a policy, gives back."""

import bisect
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, final

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Positions, check_count, over_actions, read_only
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class Schedule(NamedTuple):
    """The policies of a finite horizon, each with the fewest steps left at which it applies."""

    steps: int
    steps_left: list[int]
    policies: list[Positions]


def _locked(array: Any) -> Any:
    return None if array is None else read_only(array)


@final
@attrs.frozen(slots=False, eq=False)
class Evaluation:
    """What a given policy earns."""

    _environment: Environment = attrs.field(repr=False)
    #: The value of each state. Under :class:`Average` it is the bias.
    values: Array = attrs.field(converter=_locked)
    #: The reward per step from each state under :class:`Average`, and otherwise ``None``.
    gain: Array | None = attrs.field(default=None, converter=_locked)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each state: its ``value``, and any ``gain``."""
        import pandas as pd

        gain = {} if self.gain is None else {"gain": self.gain}
        return pd.DataFrame({"value": self.values, **gain}, self._environment.states.to_index())


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class Solution:
    """The optimal values and a policy that attains them; of the first step, if steps differ."""

    _environment: Environment
    #: The value of each state. Under :class:`Average` it is the policy's bias.
    values: Array = attrs.field(converter=_locked)
    #: The position of the action to take in each state.
    policy: Positions = attrs.field(converter=_locked)
    #: How far ``values`` (``gain``, under :class:`Average`) can be from the optimum, and from
    #: what the policy earns.
    error_bound: float = attrs.field(converter=float)
    #: The reward per step from each state under :class:`Average`, and otherwise ``None``.
    gain: Array | None = attrs.field(default=None, converter=_locked)
    # Gives the actions' values up to a constant for each state, if they are asked for.
    _ranking: Callable[[], Array] = attrs.field(kw_only=True)
    _schedule: Schedule | None = attrs.field(default=None, kw_only=True)

    @cached_property
    def advantage(self) -> Array:
        """``(S, A)``: each action's value less the best one's, so 0 for the best.

        It is ``−inf`` for an action that is not allowed or, under :class:`Average`, loses gain.
        """
        table = self._ranking()
        table -= np.nan_to_num(over_actions(np.maximum, table), neginf=0.0)[:, None]
        table[np.arange(len(table)), self.policy] = 0.0
        return read_only(table)

    @cached_property
    def q(self) -> Array:
        """``(S, A)``: the value of taking each action and then acting best; ``−inf`` as above."""
        return read_only(self.values[:, None] + self.advantage)

    def policy_at(self, t: int) -> Positions:
        """The policy of step ``t``, counted from 0. It varies only under a finite horizon."""
        check_count("t", t, at_least=0)
        if self._schedule is None:
            return self.policy
        steps, steps_left, policies = self._schedule
        if t >= steps:
            raise InputError(f"t must be below the horizon, {steps:,}, but is {t:,}.")
        return policies[bisect.bisect_right(steps_left, steps - t) - 1].astype(np.intp)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each state: the label of its ``action``, its ``value``, and any ``gain``."""
        frame = Evaluation(self._environment, self.values, self.gain).to_frame()
        frame.insert(0, "action", self._environment.actions.to_index().to_numpy()[self.policy])
        return frame

    def __repr__(self) -> str:
        return f"Solution to within {self.error_bound:.1e}\n{self.to_frame()!r}"

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(max_rows=60)
        return f"<p>Solution to within {self.error_bound:.1e}</p>{table}"
