"""Design for wishes that give a desirability ``ρ`` (Propositions 4 to 7).

Since ``d° = Φ − ln ρ`` and ``Φ`` is the same for all actions of a state, ``−ln ρ`` can stand in for
``d°`` in both rules. They therefore depend on neither ``V`` nor ``mⁱ``, and on the
step only if ``ρ`` does.
"""

from functools import cached_property
from typing import final

import attrs

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.ideal_solver import IdealSolver
from fpdframe.core.probability import log, log_normalise
from fpdframe.core.wishes import Schedule
from fpdframe.design import propositions
from fpdframe.design.completion import Completion, complete
from fpdframe.design.ideal_rows import log_ideal_rows
from fpdframe.design.result import Design
from fpdframe.mdp.solvers.bellman import Bellman


@final
@attrs.frozen(slots=False, eq=False, repr=False, kw_only=True)
class QuantifiedDesign(Design):
    """The design whose ideal is the best one for a given ``ρ``."""

    _completion: Completion
    _cost: Array | None
    _solvers: tuple[IdealSolver, ...] | None
    #: The ``ρ`` of the first steps, if it varies. The completion's is that of all later ones.
    _schedule: Schedule | None = None

    @property
    def steps(self) -> int:
        return 0 if self._schedule is None else self._schedule.steps

    @property
    def _completed(self) -> Mask:
        return self._at(0).completed

    @property
    def _hopeless(self) -> Mask:
        return self._at(0).hopeless

    def _at(self, t: int) -> Completion:
        if self._schedule is None or t >= self.steps:
            return self._completion
        return complete(self.environment, self._schedule.log_desirability(t))

    def _step_back(self, t: int) -> Bellman:
        """``V = Φ − ln Σ_a rⁱ ρ``, whose second term does not depend on later steps."""
        logs = self._at(t).log_desirability
        constant = propositions.least_divergence(self._log_ideal_rule(t), -logs)
        return Bellman(self.environment, logs + constant[:, None], 1.0)

    @cached_property
    def _late_step_back(self) -> Bellman:
        return self._step_back(self.steps)

    def _log_ideal_rule(self, t: int) -> Array:
        return propositions.best_ideal_rule(-self._at(t).log_desirability, self._cost, self.nu)

    def _log_rule(self, t: int) -> Array:
        logs, cost = self._at(t).log_desirability, 0.0 if self._cost is None else self._cost
        return log_normalise(propositions.rule_exponent(logs, cost, self.nu))

    _log_applied_rule = _log_rule

    def _backup(self, t: int, next_value: Array) -> Array:
        return (self._step_back(t) if t < self.steps else self._late_step_back).backup(next_value)

    def _divergence(self, t: int, next_value: Array) -> Array:
        expected = self.environment.expect(next_value)
        return propositions.best_divergence(self._at(t).log_desirability, expected)[0]

    def _log_ideal_transitions(self, t: int, states: Positions) -> Array:
        environment = self.environment
        count, actions = environment.shape
        _, divergence = propositions.best_divergence(
            self._at(t).log_desirability[states], environment.expect(self._value(t + 1))[states]
        )
        ideal = log_ideal_rows(
            environment.rows(states).reshape(-1, count),
            divergence.reshape(-1),
            self._solvers,
            lambda row: environment.name_row(int(states[row // actions] * actions + row % actions)),
        )
        return ideal.reshape(-1, actions, count)


def following(design: Design, rule: Array, allowed: Mask) -> Design:
    """The design for the same model and wishes whose ``ρ`` gives a rule that is already chosen."""
    environment, logs = design.model.restricted(allowed), log(rule) / (design.nu + 1)
    kept = {name: getattr(design, name) for name in ("model", "wishes", "horizon", "nu", "risk")}
    return QuantifiedDesign(
        **kept,
        environment=environment,
        completion=complete(environment, logs),
        cost=None,
        solvers=None,
    )
