"""Design for wishes that give a desirability ``ρ`` (Propositions 4 to 7).

Since ``d° = Φ − ln ρ`` and ``Φ`` is the same for all actions of a state, ``−ln ρ`` can stand in for
``d°`` in both rules. They therefore depend on neither the step, nor ``V``, nor ``mⁱ``.
"""

from functools import cached_property
from typing import final

import attrs

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.ideal_solver import IdealSolver
from fpdframe.core.probability import log, log_normalise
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

    @property
    def _completed(self) -> Mask:
        return self._completion.completed

    @property
    def _hopeless(self) -> Mask:
        return self._completion.hopeless

    @cached_property
    def _ideal_logs(self) -> Array:
        return propositions.best_ideal_rule(-self._completion.log_desirability, self._cost, self.nu)

    @cached_property
    def _step_back(self) -> Bellman:
        """``V = Φ − ln Σ_a rⁱ ρ``, whose second term is the same at every step."""
        logs = self._completion.log_desirability
        constant = propositions.least_divergence(self._ideal_logs, -logs)
        return Bellman(self.environment, logs + constant[:, None], 1.0)

    def _log_ideal_rule(self, t: int) -> Array:
        return self._ideal_logs

    def _log_rule(self, t: int) -> Array:
        logs, cost = self._completion.log_desirability, 0.0 if self._cost is None else self._cost
        return log_normalise(propositions.rule_exponent(logs, cost, self.nu))

    def _backup(self, t: int, next_value: Array) -> Array:
        return self._step_back.backup(next_value)

    def _divergence(self, t: int, next_value: Array) -> Array:
        expected = self.environment.expect(next_value)
        return propositions.best_divergence(self._completion.log_desirability, expected)[0]

    def _log_ideal_transitions(self, t: int, states: Positions) -> Array:
        environment = self.environment
        count, actions = environment.shape
        _, divergence = propositions.best_divergence(
            self._completion.log_desirability[states],
            environment.expect(self._value(t + 1))[states],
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
