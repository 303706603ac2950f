"""From a mixture of policies to a strategy: one rule that does as well, or a draw by lot."""

from collections.abc import Iterator, Mapping
from typing import Any, final

import attrs
import numpy as np

from fpdframe.analysis.outcomes import Outcomes, ratios
from fpdframe.analysis.weights.program import CLOSE, Aim, Mixture, Program
from fpdframe.core.arrays import Array
from fpdframe.core.automaton import Automaton
from fpdframe.core.environment import Environment
from fpdframe.core.probability import log
from fpdframe.core.product import Product, world_of
from fpdframe.core.theory import Remembering, StatedRule
from fpdframe.core.wishes import (
    Schedule,
    WishSet,
    cost_of,
    desirability_of,
)
from fpdframe.design.lifting import Lifted
from fpdframe.design.safety import narrow, preferring

#: One rule may fall short of the program's optimum by this share, before plans are drawn by lot.
_SPARED = 0.01
#: The shares of even choices that are tried, to join the places where the policies stay.
_EVENLY = (0.0, 1e-3, 1e-5)
#: On a log's span a rule only approximates its mixture, so the aim is corrected so many times.
_CORRECTIONS = 6


@final
@attrs.frozen(eq=False)
class Planned(StatedRule):
    """The rules that were found, one for each step; before that, even ones."""

    wishes: WishSet
    #: The limits that have a target in their place, the tightest first.
    limits: tuple[WishSet, ...] = ()
    rules: Array | None = None
    targeted: tuple[int, ...] = ()

    takes_memory = True

    def rule(self, environment: Environment) -> Any:
        return environment.allowed[None] if self.rules is None else self.rules

    def schedule(self, environment: Environment) -> Schedule:
        rules, own = (
            log(self.rule(environment) * environment.allowed),
            self.wishes.schedule(environment),
        )
        deadline = environment.deadline if isinstance(environment, Product) else 0
        steps = max(len(rules) * (len(rules) > 1), deadline, own.steps if own else 0)
        late = self._afterwards(environment, own) if steps else rules[0]
        return Schedule(
            steps, lambda t: late if t >= steps else rules[min(t, len(rules) - 1)], True
        )

    def _afterwards(self, environment: Environment, own: Schedule | None) -> Array:
        """After a deadline the limits hold again, and the wishes go on by their weights."""
        safe, size = environment, environment.shape[0] // world_of(environment).shape[0]
        for limit in self.limits:
            safe = narrow(safe, Lifted(limit, [(limit,) * size]), False)[0]
        if (own := self.wishes.schedule(safe) if self.limits else own) is not None:
            logs = 2 * own.log_desirability(own.steps)  # as they would at ν = 1
            return log(1.0 * preferring(safe.allowed, logs > -np.inf)) + np.nan_to_num(
                logs, neginf=0
            )
        rewards = log(1.0 * safe.allowed)
        for sign, ask in ((1, desirability_of), (-1, cost_of)):
            table = ask(self.wishes, safe, signed=True)
            rewards += 0.0 if table is None else sign * table
        return log(1.0 * (rewards == rewards.max(axis=1, keepdims=True)))

    def describe(self) -> str:
        return self.wishes.describe()


@final
@attrs.frozen
class _Lottery(Remembering):
    chances: tuple[float, ...]

    weight = 0.0

    def automaton(self, environment: Environment) -> Automaton:
        plans = np.arange(len(self.chances))
        return Automaton("plan", plans + 1, plans[:, None, None], chances=self.chances)

    def in_force(self, environment: Environment, value: int, t: int) -> None:
        return None

    def describe(self) -> str:
        return "a plan drawn by lot for each run, so that targets hold on average over runs"


def single_rules(
    outcomes: Outcomes, program: Program, aims: Mapping[int, float], aim: Aim, best: Mixture
) -> Iterator[Array]:
    """The rules, one for each step, that come up to a mixture."""
    wanted = aims if best.miss <= CLOSE else {place: best.figures[place] for place in aims}
    enough = best.value - _SPARED * abs(best.value) - aim.close * aim.scale
    for evenly in _EVENLY:
        aimed = np.array([*wanted.values()])
        for _ in range(_CORRECTIONS if outcomes.log else 1):
            mixture = program.solve(dict(zip(aims, aimed.tolist(), strict=True)), aim, evenly)
            rules = _merged(outcomes, program, mixture)
            totals = outcomes.totals(rules.__getitem__)
            if not (short := program.shortfall(wanted, ratios(totals))).any():
                if outcomes.log or program.value(aim, rules.__getitem__, totals) >= enough:
                    yield rules
                break
            aimed += 1.5 * program.signs[list(aims)] * short


def _merged(outcomes: Outcomes, program: Program, mixture: Mixture) -> Array:
    """The rules that take each action as often as a mixture of policies does."""
    used = np.flatnonzero(mixture.shares)
    stages = zip(*(outcomes.occupancy(program.columns[each]) for each in used), strict=True)
    taken = [np.tensordot(mixture.shares[used], each, 1) for each in stages]
    usual, rules = program.columns[int(mixture.shares.argmax())], []
    for t in range(outcomes.steps or 1):
        rule = usual(t)
        # The long run is applied last, so it prevails.
        for steps in taken[t : t + 1] if outcomes.steps else taken[::-1]:
            visits = steps.sum(axis=1, keepdims=True)
            rule = np.where(visits > 1e-300, steps / visits.clip(1e-300), rule)
        rules.append(rule)
    return np.array(rules)


def by_lot(plan: Planned, outcomes: Outcomes, program: Program, mixture: Mixture) -> Planned:
    """The mixture itself: a policy is drawn at the start, and kept."""
    used, steps = np.flatnonzero(mixture.shares), range(outcomes.steps or 1)
    shape = len(steps), len(used), -1, *world_of(outcomes.model).shape
    rules = np.reshape([[program.columns[each](t) for each in used] for t in steps], shape)
    lottery = _Lottery(tuple(mixture.shares[used].tolist()))
    by_state = rules.swapaxes(1, 2).reshape(len(steps), -1, shape[-1])
    return attrs.evolve(plan, wishes=plan.wishes + lottery, rules=by_state)
