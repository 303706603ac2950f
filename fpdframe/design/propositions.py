"""The paper's formulas, in logs. Tables are ``(S, A)``, and ``V = −ln h``.

Numbers are those of Kárný and Siváková, *Model-Based Preference Quantification*.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fpdframe.core.arrays import Array, over_actions
from fpdframe.core.environment import Environment
from fpdframe.core.probability import log_normalise, log_sum

_Logs = TypeVar("_Logs", float, Array)


def divergence_to_go(
    environment: Environment,
    divergence: Array,
    next_value: Array,
    finite: Callable[[Array, Array], Array],
) -> Array:
    """Proposition 1, (4): ``d = KL(m ‖ mⁱ) + E[V_next]``, where ``0 · ∞`` is 0.

    ``finite`` does the sum where nothing is infinite, as :meth:`fpdframe.Backup.to_go` does.
    """
    infinite, is_barred = np.isinf(next_value), np.isinf(divergence)
    total = finite(np.where(is_barred, 0.0, divergence), np.where(infinite, 0.0, next_value))
    total[is_barred] = np.inf
    if infinite.any():
        total[environment.expect(infinite) > 0] = np.inf
    total[~environment.allowed] = np.inf
    return total


def least_divergence(log_ideal_rule: Array, divergence: Array) -> Array:
    """Proposition 1, (4): ``V = −ln Σ_a rⁱ exp(−d)``."""
    return -log_sum(log_ideal_rule - divergence)


def best_ideal_rule(divergence: Array, cost: Array | None, nu: float) -> Array:
    """Proposition 3, (14) and (15): the logarithm of ``rⁱ ∝ exp(−ν d° − (ν+1) g)``.

    Without a cost, this rule maximises ``⟨r, exp(−d°)⟩ / ‖r‖_p`` with ``p = 1 + 1/ν``.
    """
    logs = -nu * divergence
    return log_normalise(logs if cost is None else logs - (nu + 1) * cost)


def rule_exponent(log_desirability: _Logs, cost: _Logs | float, nu: float) -> _Logs:
    """Propositions 1, 3 and 5 together: ``r° ∝ (ρ exp(−g))^(ν+1)``, in logs."""
    return (nu + 1) * (log_desirability - cost)


def best_divergence(log_desirability: Array, expected_value: Array) -> tuple[Array, Array]:
    """Propositions 4 and 5, (19) and (22): ``d°``, and the ``R = KL(m ‖ mⁱ)`` that gives it.

    With ``q = ln ρ + E[V_next]`` and ``Φ = max_a q``, they are ``Φ − ln ρ`` and ``Φ − q``.
    """
    quality = log_desirability + expected_value
    best = over_actions(np.maximum, quality)[:, None]
    return best - log_desirability, best - quality
