"""The result of a design."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask, Positions, Seed, check_count, read_only
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.limits import MAX_DENSE_CELLS, check_size
from fpdframe.core.log import Log
from fpdframe.core.product import Product, world_of
from fpdframe.core.space import Space
from fpdframe.core.wishes import WishSet
from fpdframe.design.recursion import Recursion
from fpdframe.design.safety import permitted_actions, upper_bounds
from fpdframe.handover.making import table_of
from fpdframe.handover.strategy import Strategy
from fpdframe.handover.table import RuleTable

if TYPE_CHECKING:
    import pandas as pd

#: Rules that were asked for are kept up to so many cells, for an agent's next episode.
_KEPT_CELLS = 2**22


@attrs.frozen(slots=False, eq=False, repr=False, kw_only=True)
class Design(ABC):
    """A strategy and the ideal that it is optimal for: every output of the paper's Algorithm 1.

    :meth:`Designer.design` makes one. Steps ``t`` count from 0, arrays are by position, and each
    output is computed when it is first asked for.
    """

    #: The model, allowing only the actions that the strategy could choose from.
    environment: Environment
    #: The model as it was given or learnt, before any action was left out.
    model: Environment
    #: The wishes.
    wishes: WishSet
    #: The number of steps.
    horizon: int
    #: ``ν``: the larger it is, the less the strategy explores.
    nu: float
    #: For each state, the least chance that any strategy has of ever entering a forbidden state.
    risk: Array
    #: For a design from a log: the whole procedure that made it, to be repeated on another log.
    procedure: "Callable[[Log], Design] | None" = None

    @property
    def states(self) -> Space:
        """The states."""
        return self.environment.states

    @property
    def actions(self) -> Space:
        """The actions."""
        return self.environment.actions

    def rule(self, t: int = 0) -> Array:
        """``r°``: the probability of each action in each state, ``(S, A)``."""
        return np.exp(self._log_rule(self._step(t)))

    @property
    def steps(self) -> int:
        """How many steps have a rule of their own; 0 if the first rule serves at every step."""
        return 0

    @property
    def unfolded(self) -> "Design":
        """The design whose states include what its wishes remember; itself if they do not."""
        return self

    def applied_rule(self, t: int) -> Array:
        """The rule that a strategy follows at any step from 0, however late."""
        t = min(t, self.steps)
        if t not in self._applied:
            if len(self._applied) * self.environment.allowed.size > _KEPT_CELLS:
                self._applied.clear()
            self._applied[t] = read_only(np.exp(self._log_applied_rule(t)))
        return self._applied[t]

    def ideal_rule(self, t: int = 0) -> Array:
        """``rⁱ``: the ideal probability of each action in each state, ``(S, A)``."""
        return np.exp(self._log_ideal_rule(self._step(t)))

    def value(self, t: int = 0) -> Array:
        """``−ln h``: the least divergence from the ideal with ``horizon − t`` steps to go."""
        return self._value(self._step(t, last=self.horizon)).copy()

    def divergence(self, t: int = 0) -> Array:
        """``d°``: the divergence to go after each action, ``(S, A)``; ``∞`` if it is dropped."""
        return self._divergence(self._step(t), self._value(t + 1))

    def log_ideal_transitions(self, t: int = 0, states: Iterable[Label] | None = None) -> Array:
        """``ln mⁱ`` as ``(S, A, S)``, or ``(len(states), A, S)`` for the given states."""
        count = len(self.states)
        positions = np.arange(count) if states is None else self.states.positions(states)
        self.environment.check_dense(len(positions))
        return self._log_ideal_transitions(self._step(t), positions)

    def ideal_transitions(self, t: int = 0, states: Iterable[Label] | None = None) -> Array:
        """``mⁱ``, the exponential of :meth:`log_ideal_transitions`. Tiny entries underflow."""
        return np.exp(self.log_ideal_transitions(t, states))

    @property
    def counts(self) -> Array | None:
        """The ``(S, A)`` observations behind a learnt model; ``None`` for a given one."""
        return self.model.observation_counts()

    @property
    def completed_states(self) -> list[Any]:
        """States with nothing wished for one step away, which head for the nearest that has."""
        return self.states.labels(self._completed)

    @property
    def hopeless_states(self) -> list[Any]:
        """States from which nothing wished for can be reached, so that only costs matter."""
        return self.states.labels(self._hopeless & ~self.states.mask(self.final_states))

    @property
    def risky_states(self) -> list[Any]:
        """States from which no strategy avoids the forbidden states for certain."""
        return self.states.labels(self.risk > 0)

    @property
    def states_without_data(self) -> list[Any]:
        """States where a learnt model has seen none of the actions that the rule can take."""
        counts = self.counts
        if counts is None:
            return []
        empty = (counts * self.environment.allowed).sum(axis=1) == 0
        return self.states.labels(empty & ~self.states.mask(self.final_states))

    @property
    def final_states(self) -> list[Any]:
        """States that end an episode of the log, where there is nothing to decide."""
        log = self.model.source_log()
        return [] if log is None else self.states.labels(log.is_final)

    @cached_property
    def risk_bound(self) -> Array | None:
        """For each state, a 95% upper bound on the chance that the rule's next step is forbidden.

        It is ``None`` unless the model is learnt and some states are forbidden.
        """
        forbidden = self.wishes.forbidden_states(self.model)
        if forbidden is None or (evidence := self.model.evidence_counts()) is None:
            return None
        bounds = upper_bounds(self.model.observed_model().expect(forbidden), evidence)
        return np.asarray((self.rule() * bounds).sum(axis=1))

    def made_by(self, procedure: "Callable[[Log], Design] | None") -> Self:
        """The same design, as the outcome of a wider procedure, such as a search for a weight."""
        return attrs.evolve(self, procedure=procedure)

    def strategy(self, seed: Seed = None) -> Strategy:
        """What is handed over. It follows :meth:`applied_rule`, which is what is assessed."""
        return Strategy(rule_table(self), seed)

    def to_frame(self, t: int = 0) -> "pd.DataFrame":
        """The rule at step ``t``, with a row for each state and a column for each action."""
        import pandas as pd

        return pd.DataFrame(self.rule(t), self.states.to_index(), self.actions.to_index())

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self.to_frame().round(3)!r}"

    def _repr_html_(self) -> str:
        import html

        table = self.to_frame().to_html(float_format="{:.3f}".format, max_rows=60, max_cols=20)
        return f"<p>{html.escape(self._headline())}</p>{table}"

    def _headline(self) -> str:
        return f"Design for {self.wishes.describe()} (horizon {self.horizon}, nu {self.nu:g})"

    def _step(self, t: int, last: int | None = None) -> int:
        check_count("t", t, at_least=0)
        last = self.horizon - 1 if last is None else last
        if t > last:
            raise InputError(f"With horizon {self.horizon}, t goes from 0 to {last}, but is {t}.")
        return int(t)

    @cached_property
    def _recursion(self) -> Recursion:
        return Recursion(self._terminal_value(), self.horizon)

    @cached_property
    def _applied(self) -> dict[int, Array]:
        return {}

    def _terminal_value(self) -> Array:
        return np.zeros(len(self.states))

    def _log_applied_rule(self, t: int) -> Array:
        return self._log_rule(t if t < self.steps else 0)

    def _value(self, t: int) -> Array:
        return self._recursion.value(t, self._backup)

    @property
    @abstractmethod
    def _completed(self) -> Mask: ...

    @property
    @abstractmethod
    def _hopeless(self) -> Mask: ...

    @abstractmethod
    def _backup(self, t: int, next_value: Array) -> Array: ...

    @abstractmethod
    def _divergence(self, t: int, next_value: Array) -> Array: ...

    @abstractmethod
    def _log_rule(self, t: int) -> Array: ...

    @abstractmethod
    def _log_ideal_rule(self, t: int) -> Array: ...

    @abstractmethod
    def _log_ideal_transitions(self, t: int, states: Positions) -> Array: ...


def rule_table(design: Design) -> RuleTable:
    """All that a design's strategy knows."""
    whole = design.unfolded
    cells = (whole.steps + 1) * whole.environment.allowed.size
    check_size("The rules of all steps, in cells,", cells, MAX_DENSE_CELLS, "Plan fewer steps.")
    rules = np.array([whole.applied_rule(t) for t in range(whole.steps + 1)])
    world, permitted = world_of(whole.model), permitted_actions(whole.model, whole.wishes)
    memory = (
        whole.model.memory
        if isinstance(whole.model, Product) and whole.model.shape != world.shape
        else None
    )
    return table_of(
        world, rules, np.logical_and.reduce(permitted.reshape(-1, *world.shape)), memory
    )


def first_table(design: Design) -> RuleTable:
    """The same for the first step alone, with the memory that a run starts with."""
    return table_of(
        design.model, design.rule()[None], permitted_actions(design.model, design.wishes), None
    )
