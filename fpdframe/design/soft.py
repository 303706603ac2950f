"""KL control: the rule that earns most, less ``τ`` times its divergence from a reference rule.

Equations: ``q = u + γ E[V]``, ``V = τ ln Σ_a r exp(q/τ)`` and ``rule = r exp((q − V)/τ)``.

Newton's method on them is policy iteration (Rust 1987; Todorov 2009), so each round is one linear
solve, and a few suffice even at a discount of 0.9999.
"""

from typing import NamedTuple

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.environment import Environment
from fpdframe.core.errors import ConvergenceError
from fpdframe.core.probability import log_sum
from fpdframe.mdp import Chain

#: The logarithms of the rule are found to about this.
_PRECISION = 1e-10
_MOST_ROUNDS = 1_000


class SoftPlan(NamedTuple):
    """The solution of KL control."""

    #: ``(S,)``: the values.
    values: Array
    #: ``(S, A)``: the logarithm of the rule.
    log_rule: Array


def soft_backup(scores: Array, log_reference: Array, temperature: float) -> SoftPlan:
    """``V`` and the rule, from ``q``."""
    logs = log_reference + scores / temperature
    values = log_sum(logs)
    return SoftPlan(temperature * values, logs - values[:, None])


def soft_plan(
    model: Environment,
    rewards: Array,
    log_reference: Array,
    temperature: float,
    discount: float,
    guess: Array | None = None,
) -> SoftPlan:
    """Solve KL control for ``(S, A)`` rewards, from a ``guess`` at the values if there is one."""
    values = np.zeros(model.shape[0]) if guess is None else guess
    for _ in range(_MOST_ROUNDS):
        values = values - values.mean()  # a constant changes no rule, and would only cost digits
        backed_up, logs = soft_backup(
            rewards + discount * model.expect(values), log_reference, temperature
        )
        change = backed_up - values
        rounding = 64 * np.finfo(np.float64).eps * (np.abs(values).max() + np.abs(change).max())
        if np.ptp(change) <= max(_PRECISION * temperature * (1 - discount) ** 0.5, rounding):
            return SoftPlan(values + change.mean() / (1 - discount), logs)
        rule = np.exp(logs)
        chain = Chain(model, rule / rule.sum(axis=1, keepdims=True))
        values = values + chain.discounted_values(change - change.mean(), discount)
    raise ConvergenceError("KL control did not settle. Use a discount further from 1.")
