"""What a Gaussian design achieves, from the exact means and covariances of its closed loop."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fpdframe.analysis.metrics import TITLES, Assessment, Metric
from fpdframe.core.arrays import Array
from fpdframe.core.errors import InputError
from fpdframe.gaussian import GaussianDesign, GaussianIdeal, GaussianModel
from fpdframe.gaussian.riccati import Rule
from fpdframe.handover.linear import vector_of

_COST = "distance from the ideal"


def assess_gaussian(design: GaussianDesign, start: Any, level: float) -> Assessment:
    """Over the long run or along the path. Random inputs are drawn from their ideal."""
    model, ideal = design.model, design.ideal
    covariance = np.asarray(np.linalg.inv(ideal.action_precision), np.float64)
    blind = [Rule(0 * model.B.T, ideal.means(t)[1], covariance) for t in range(len(design.applied))]
    ours, random = (figures(model, ideal, rules, start) for rules in (design.applied, blind))
    if ours is None:
        raise InputError(
            "Under this design some reading drifts without bound, so it has no long run. Use a "
            "longer horizon, or wish for that reading too."
        )
    names = [("time", f"{name} {low:g} to {high:g}") for name, low, high in ideal.bands]
    kinds: list[Any] = [*names, ("cost", _COST)]
    others: list[Any] = random or [None] * len(kinds)
    metrics = (
        Metric(TITLES[kind].format(name), kind, name, value, other, None, None, None)
        for (kind, name), value, other in zip(kinds, ours, others, strict=True)
    )
    return Assessment(tuple(metrics), level)


def figures(
    model: GaussianModel, ideal: GaussianIdeal, rules: Sequence[Rule], start: Any = None
) -> list[float] | None:
    """The share of the time in each band, and the mean cost; ``None`` if the loop is unstable.

    The cost is half the squared distance from the ideal's means, in its standard deviations.
    """
    from scipy.linalg import block_diag
    from scipy.special import ndtr

    names, precision = (
        model.states + model.actions,
        block_diag(ideal.state_precision, ideal.action_precision),
    )
    places = [names.index(band.name) for band in ideal.bands]
    ends, rows = np.reshape([band[1:] for band in ideal.bands], (-1, 2)).T, []
    for t, (mean, spread) in enumerate(_moments(model, rules, start)):
        below = ndtr((ends - mean[places]) / np.sqrt(spread.diagonal()[places]).clip(1e-150))
        miss = mean - np.concatenate(ideal.means(t))
        rows.append(
            [*(below[1] - below[0]), (miss @ precision @ miss + np.vdot(precision, spread)) / 2]
        )
    return np.mean(rows, axis=0).tolist() if rows else None


def _moments(
    model: GaussianModel, rules: Sequence[Rule], start: Any
) -> Iterator[tuple[Array, Array]]:
    """Those of the next state and of the action: at each step of a path, or in the long run."""
    from scipy.linalg import block_diag, solve_discrete_lyapunov

    mean, spread = (
        0 * model.offset if start is None else vector_of(model.states, start),
        0 * model.A,
    )
    for gain, offset, covariance in rules[:-1] or rules:
        closed, push = model.A - model.B @ gain, model.B @ offset + model.offset
        noise = model.noise + model.B @ covariance @ model.B.T
        if len(rules) == 1:
            if abs(np.linalg.eigvals(closed)).max() >= 1 - 1e-12:
                return
            mean = np.asarray(np.linalg.solve(np.eye(len(closed)) - closed, push), np.float64)
            spread = solve_discrete_lyapunov(closed, noise)
        action = offset - gain @ mean, gain @ spread @ gain.T + covariance
        mean, spread = closed @ mean + push, closed @ spread @ closed.T + noise
        yield np.append(mean, action[0]), block_diag(spread, action[1])
