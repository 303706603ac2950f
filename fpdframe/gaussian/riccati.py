"""The recursion of Gaussian design, and its limit.

The value is ``V(x) = x'Sx/2 − s'x`` up to a constant. With the ideal precisions ``Q`` and ``R``,
and ``M = Q + S``:

    covariance = (R + B'MB)⁻¹,    gain = covariance · B'MA,    S ← A'M(A − B · gain)
"""

from typing import NamedTuple

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.errors import InputError
from fpdframe.gaussian.ideal import GaussianIdeal
from fpdframe.gaussian.model import GaussianModel

#: Doubling covers 2⁶⁰ steps in so many rounds.
_MOST_DOUBLINGS = 60
#: Once the closed loop's power is below this, the next change is below rounding.
_VANISHED = 1e-9
#: Equations whose condition is worse than this leave a gain under five digits.
_WORST_CONDITION = 1e11


class Rule(NamedTuple):
    """``a ~ N(offset − gain · x, covariance)``."""

    gain: Array
    offset: Array
    covariance: Array


class Value(NamedTuple):
    """``S`` and ``s``."""

    quadratic: Array
    linear: Array


def backwards(
    model: GaussianModel, ideal: GaussianIdeal, times: range, after: Value | None = None
) -> list[Rule]:
    """The rule at each of some steps of the ideal, given any value after the last."""
    (quadratic, linear), rules = after or (0 * model.A, 0 * model.offset), []
    for t in reversed(times):
        weight, (state_mean, action_mean) = ideal.state_precision + quadratic, ideal.means(t)
        pull = ideal.state_precision @ state_mean + linear - weight @ model.offset
        covariance, gain = _gain(model, ideal, weight)
        offset = covariance @ (ideal.action_precision @ action_mean + model.B.T @ pull)
        closed = model.A - model.B @ gain
        # This form of S stays symmetric and positive under rounding (Joseph's).
        quadratic = closed.T @ weight @ closed + gain.T @ ideal.action_precision @ gain
        linear = model.A.T @ (pull - weight @ (model.B @ offset))
        rules.append(Rule(gain, offset, covariance))
    return rules[::-1]


def stationary(model: GaussianModel, ideal: GaussianIdeal) -> tuple[Rule, Value]:
    """The limit for the ideal's last means, by the doubling algorithm (Anderson 1978)."""
    from scipy.linalg.lapack import dgesv

    weight, power, count = ideal.state_precision, model.A, len(model.A)
    reach, identity = model.B @ np.linalg.solve(ideal.action_precision, model.B.T), np.eye(count)
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(_MOST_DOUBLINGS):
            solved = dgesv(identity + reach @ weight, np.concatenate([power, reach], axis=1))[2]
            weight = weight + power.T @ weight @ solved[:, :count]
            reach = reach + power @ solved[:, count:] @ power.T
            power = power @ solved[:, :count]
            if not _VANISHED < (left := abs(power).max()) < np.inf:
                break
    if not left <= _VANISHED:
        check_stabilisable(model, 1 - 1e-9)
        raise InputError(
            "The model has a mode that does not die away and that no wish sees, so it has no "
            "stationary design. Wish for more of its readings, or give a finite horizon."
        )
    (covariance, gain), (state_mean, action_mean) = (
        _gain(model, ideal, weight),
        ideal.means(ideal.steps),
    )
    pull, wished = (
        ideal.state_precision @ state_mean - weight @ model.offset,
        ideal.action_precision @ action_mean,
    )
    if pull.any() or wished.any():
        pull[:] = np.linalg.solve(identity - (model.A - model.B @ gain).T, pull - gain.T @ wished)
    linear = pull - ideal.state_precision @ state_mean + weight @ model.offset
    rule = Rule(gain, covariance @ (wished + model.B.T @ pull), covariance)
    return rule, Value(weight - ideal.state_precision, linear)


def check_stabilisable(model: GaussianModel, radius: float) -> None:
    """Refuse a mode past a radius that no input reaches (the test of Hautus)."""
    values, count = np.linalg.eigvals(model.A), len(model.A)
    units = np.sqrt(model.noise.diagonal())[:, None]  # so that the readings' own do not matter
    moves, pushes = model.A / units * units.T, model.B / units
    pushes /= np.linalg.norm(pushes, axis=0).clip(1e-300)
    for value in values[(abs(values) > radius) & (values.imag >= 0)]:
        _, sizes, _ = found = np.linalg.svd(
            np.hstack([moves - value * np.eye(count), pushes]), False
        )
        if sizes[-1] < 1e-8 * max(abs(value), 1):
            name = model.states[int(abs(found[0][:, -1]).argmax())]
            raise InputError(
                f"The model cannot be stabilised: a mode that is mostly {name} is multiplied by "
                f"{abs(value):.4g} at each step, and no input reaches it. Check A and B."
            )


def _gain(model: GaussianModel, ideal: GaussianIdeal, weight: Array) -> tuple[Array, Array]:
    pushed = model.B.T @ weight
    precision = ideal.action_precision + pushed @ model.B
    try:
        covariance = np.linalg.inv(precision)
    except np.linalg.LinAlgError:
        covariance = np.full_like(precision, np.inf)
    if not abs(covariance.diagonal() * precision.diagonal()).max() < _WORST_CONDITION:
        raise InputError(
            "Some inputs do the same, or some reading grows, by so much more than the inputs' own "
            "ideal matters that rounding would choose the rule. Narrow the ideal of the inputs."
        )
    return (covariance + covariance.T) / 2, covariance @ pushed @ model.A
