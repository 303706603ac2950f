"""How an agent gets the rule for its current state without designing more than it must."""

import json
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, final

import numpy as np
from numpy.typing import NDArray

from fpdframe.agent.exploring import Explored
from fpdframe.core.arrays import Array, Mask
from fpdframe.core.environment import Environment
from fpdframe.core.learner import Learner, snapshot_of
from fpdframe.core.wishes import (
    WishSet,
    cost_of,
    desirability_of,
    ideal_in,
    scored_terms,
    total_scores,
    within,
)
from fpdframe.design.logged import LoggedModel
from fpdframe.design.propositions import rule_exponent
from fpdframe.design.result import Design
from fpdframe.design.safety import permitted_actions

Arrays = Mapping[str, NDArray[Any]]

#: A slow plan stands until the evidence has grown by this share, or by one step a row.
_PATIENCE = 0.05


class Brief(Protocol):
    """What an agent needs of the Designer that made it."""

    @property
    def online_learner(self) -> Learner: ...
    @property
    def wishes(self) -> WishSet: ...
    @property
    def nu(self) -> float: ...
    def design_on(self, model: Environment, *, start: int = 0) -> Design: ...


class Planner(ABC):
    """Gives the current rule, for a designer's wishes and an agent's own learner."""

    def __init__(self, designer: Brief, source: Learner, allowed: Mask | None):
        self._designer, self._source, self._allowed = designer, source, allowed
        needs_log = any(wish.logged_column() for wish in designer.wishes.stated())
        learner = designer.online_learner if needs_log else None
        self._logged = None
        if learner is not None and (experience := learner.experience()) is not None:
            self._logged = LoggedModel(learner.offline_model(), experience.log)

    @abstractmethod
    def weights(self, state: int, step: int) -> Sequence[float]:
        """Numbers proportional to the probability of each action. The state includes any memory."""

    def notice(self, state: int, action: int, next_state: int) -> None:
        """Hear of a transition that the learner has seen."""
        return

    def snapshot(self) -> Arrays:
        """What an exact resumption needs, beyond the learner."""
        return {}

    def restore(self, snapshot: Arrays) -> None:
        """Take up a snapshot. This may use the learner, which the caller restores afterwards."""
        return

    def _model(self, model: Environment | None = None) -> Environment:
        model = self._source.model() if model is None else model
        model = model if self._logged is None else model.with_amounts_of(self._logged)
        return model if self._allowed is None else model.restricted(self._allowed)


def choose(designer: Brief, source: Learner, allowed: Mask | None) -> Planner:
    """The cheapest planner that serves these wishes."""
    wishes, ideal = designer.wishes, ideal_in(designer.wishes)
    kind: type[Planner] = EveryStep
    if ideal is not None and not ideal.time_invariant:
        pass
    elif not source.learns:
        kind = Once
    elif wishes.plans_ahead:
        kind = OnDoubling
    elif scored_terms(wishes) and wishes.forbidden_states(source.model()) is None:
        kind = OneState
    return kind(designer, source, allowed)


@final
class EveryStep(Planner):
    """Designs afresh at each step: the receding horizon, to the letter."""

    def weights(self, state: int, step: int) -> Sequence[float]:
        ideal = ideal_in(self._designer.wishes)
        start = step if ideal is not None and not ideal.time_invariant else 0
        design = self._designer.design_on(self._model(), start=start).unfolded
        return design.applied_rule(step - start)[state].tolist()  # type: ignore[no-any-return]


@final
class Once(Planner):
    """Designs once, since neither the model nor the wishes change."""

    def __init__(self, designer: Brief, source: Learner, allowed: Mask | None):
        super().__init__(designer, source, allowed)
        self._rules = designer.design_on(self._model()).unfolded.applied_rule

    def weights(self, state: int, step: int) -> Sequence[float]:
        return self._rules(step)[state].tolist()  # type: ignore[no-any-return]


@final
class OneState(Planner):
    """Evaluates ``r° ∝ (ρ exp(−g))^(ν+1)`` from the current state's rows alone.

    A row has a handful of numbers, so plain floats are several times quicker than arrays.
    """

    def __init__(self, designer: Brief, source: Learner, allowed: Mask | None):
        super().__init__(designer, source, allowed)
        model, wishes = self._model(), designer.wishes
        arrival, self._bonus = total_scores(wishes, model)
        desirability_of(wishes, model)  # refuses bad scores in the same words as a design
        if not (arrival.any() or self._bonus.any()):
            self._bonus += 1.0
        cost = cost_of(wishes, model)
        self._cost = np.where(permitted_actions(model, wishes), 0 if cost is None else cost, np.inf)
        self._expected = source.tracker(arrival)
        self._in_full = EveryStep(designer, source, allowed)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy must track its own learner, not this one's."""
        return OneState, (self._designer, self._source, self._allowed)

    def weights(self, state: int, step: int) -> Sequence[float]:
        row = self._expected(state), self._bonus[state].tolist(), self._cost[state].tolist()
        nu = self._designer.nu
        logs = [
            rule_exponent(math.log(arrival + bonus), cost, nu) if arrival + bonus > 0 else -math.inf
            for arrival, bonus, cost in zip(*row, strict=True)
        ]
        if (best := max(logs)) == -math.inf:  # (18) fails, and completing ρ takes other states
            return self._in_full.weights(state, step)
        return [math.exp(each - best) for each in logs]


@final
class OnDoubling(Planner):
    """Keeps a slow plan until some row's count has doubled and the plan has had its turn.

    A transition that was thought impossible ends the plan at once if states are forbidden.
    """

    def __init__(self, designer: Brief, source: Learner, allowed: Mask | None):
        super().__init__(designer, source, allowed)
        self._before = np.zeros(self._model().shape)
        self._since: Counter[tuple[int, int]] = Counter()
        self._rule: Callable[[int], Array] | None = None
        self._planned_on: Arrays = {}
        self._possible: Any = None
        #: The generator's state before the plan, as JSON, to repeat a learner's draws.
        self._drawn = np.zeros(0, np.uint8)
        self._wait, self._left, self._doubled = 0.0, math.inf, False

    def weights(self, state: int, step: int) -> Sequence[float]:
        rule = self._plan() if self._rule is None else self._rule
        return rule(step)[state].tolist()  # type: ignore[no-any-return]

    def notice(self, state: int, action: int, next_state: int) -> None:
        self._count(state, action, 1)
        row = state * self._before.shape[1] + action
        if self._possible is not None and self._possible[row, next_state] == 0:
            self._rule = None

    def snapshot(self) -> Arrays:
        since = np.array([(*pair, times) for pair, times in self._since.items()], dtype=np.int64)
        plan = {} if self._rule is None else self._planned_on
        learnt = {f"learner.{name}": array for name, array in plan.items()}
        return {
            "before": self._before,
            "since": since.reshape(-1, 3),
            "drawn": self._drawn,
            **learnt,
        }

    def restore(self, snapshot: Arrays) -> None:
        # The plan is made again from what the learner knew then, so it follows today's wishes.
        if "before" not in snapshot:
            return
        self._before = snapshot["before"].astype(np.float64).reshape(self._before.shape)
        if planned_on := section(snapshot, "learner"):
            self._source.restore(planned_on)
            if len(drawn := snapshot.get("drawn", ())):
                self._source.random.bit_generator.state = json.loads(bytes(drawn))
            self._plan()
        for state, action, times in snapshot["since"].tolist():
            self._count(state, action, times)

    def _count(self, state: int, action: int, times: int) -> None:
        self._since[state, action] += times
        self._wait -= times
        self._doubled = self._doubled or self._since[state, action] >= self._before[state, action]
        self._left -= times
        if (self._doubled and self._wait <= 0) or self._left <= 0:
            self._rule = None

    def _plan(self) -> Callable[[int], Array]:
        drawn = json.dumps(self._source.random.bit_generator.state, default=np.ndarray.tolist)
        model, exploration = self._source.model(), self._source.explore()
        is_heeded = any(each.is_optimistic for each in within(self._designer.wishes))
        planned = (
            Explored(exploration, model) if is_heeded or not np.any(exploration.optimism) else model
        )
        design = self._designer.design_on(self._model(planned)).unfolded
        for pair, times in self._since.items():
            self._before[pair] += times
        if (evidence := model.evidence_counts()) is not None:
            self._before = evidence.astype(np.float64)
        rule = design.applied_rule
        if design.wishes.forbidden_states(design.model) is not None:
            self._possible = model.observed_model().checked_matrix
        self._planned_on = snapshot_of(self._source) or {}
        self._drawn = np.frombuffer(drawn.encode(), np.uint8)
        self._since.clear()
        self._wait = math.ceil(min(_PATIENCE * self._before.sum(), self._before.size))
        self._rule, self._left, self._doubled = rule, self._source.patience(), False
        return rule


def section(arrays: Arrays, name: str) -> Arrays:
    """The arrays whose names begin with ``name.``, without that beginning."""
    prefix = f"{name}."
    return {key[len(prefix) :]: array for key, array in arrays.items() if key.startswith(prefix)}
