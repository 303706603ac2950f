"""What a Gaussian design achieves, from the exact means and covariances of its closed loop.

For a learnt model, the same rule is assessed in each of many worlds drawn from the posterior.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fpdframe.analysis.metrics import TITLES, Assessment, Metric
from fpdframe.core.arrays import Array
from fpdframe.core.errors import InputError
from fpdframe.gaussian import GaussianDesign, GaussianIdeal, GaussianModel
from fpdframe.gaussian.posterior import Posterior, World
from fpdframe.gaussian.riccati import Rule
from fpdframe.handover.linear import vector_of

_COST = "distance from the ideal"
#: The shape of a distribution is taken from so many simulated values, which leaves an error of
#: about 0.002 in a share. Each has so many steps of logged noise; older ones add up to a normal.
_SAMPLES, _RECENT_STEPS = 20_000, 20
#: The normal shape counts as so many transitions, which gives tails to a short log.
_NORMAL_ROWS = 10

#: The chance that each band's variable is below a number of standard deviations from its mean.
Below = Callable[[Array], Array]


def assess_gaussian(design: GaussianDesign, start: Any, level: float) -> Assessment:
    """Over the long run or along the path. Random inputs are drawn from their ideal."""
    model, ideal = design.model, design.ideal
    covariance = np.asarray(np.linalg.inv(ideal.action_precision), np.float64)
    blind = [Rule(0 * model.B.T, ideal.means(t)[1], covariance) for t in range(len(design.applied))]
    names = [("time", f"{name} {low:g} to {high:g}") for name, low, high in ideal.bands]
    kinds: list[Any] = [*names, ("cost", _COST)]
    blank: list[Any] = [None] * len(kinds)
    if model.learnt_from is None:
        ours, random = (figures(model, ideal, rules, start) for rules in (design.applied, blind))
        intervals = blank
    else:
        posterior = Posterior(model, model.learnt_from)
        ends = [(1 - level) / 2, 0.5, (1 + level) / 2]
        drawn = list(_drawn_figures(design, posterior, start))
        low, ours, high = np.quantile(drawn, ends, axis=0, method="inverted_cdf").tolist()
        intervals = list(zip(low, high, strict=True))
        random = figures(model, ideal, blind, start, posterior.centre)
    if ours is None or ours[-1] == np.inf:
        raise InputError(
            "Under this design some reading drifts without bound, so it has no long run. Use a "
            "longer horizon, or wish for that reading too."
        )
    rows = zip(kinds, ours, random or blank, intervals, strict=True)
    metrics = (
        Metric(TITLES[kind].format(name), kind, name, value, other, None, None, interval)
        for (kind, name), value, other, interval in rows
    )
    return Assessment(tuple(metrics), level)


def figures(
    model: GaussianModel,
    ideal: GaussianIdeal,
    rules: Sequence[Rule],
    start: Any = None,
    world: World | None = None,
    below: Below | None = None,
) -> list[float] | None:
    """The share of the time in each band, and the mean cost; ``None`` if the loop is unstable.

    The cost is half the squared distance from the ideal's means, in its standard deviations. By
    default the world is the model, and its noise is normal.
    """
    from scipy.special import ndtr

    world = world or World(model.A, model.B, model.offset, model.noise)
    first = 0 * model.offset if start is None else vector_of(model.states, start)
    places, precisions = _places(model, ideal), (ideal.state_precision, ideal.action_precision)
    ends, rows = np.reshape([band[1:] for band in ideal.bands], (-1, 2)).T, []
    for t, (means, spreads) in enumerate(_moments(world, rules, first)):
        deviations = np.sqrt(np.concatenate([x.diagonal() for x in spreads])[places].clip(1e-300))
        low, high = (below or ndtr)((ends - np.concatenate(means)[places]) / deviations)
        sides = zip(means, ideal.means(t), spreads, precisions, strict=True)
        cost = sum(
            np.vdot(precision, np.outer(mean - wished, mean - wished) + spread)
            for mean, wished, spread, precision in sides
        )
        rows.append([*(high - low), cost / 2])
    return np.mean(rows, axis=0).tolist() if rows else None


def _places(model: GaussianModel, ideal: GaussianIdeal) -> list[int]:
    """Those of the bands' variables, among the readings and then the inputs."""
    return [(model.states + model.actions).index(band.name) for band in ideal.bands]


def _moments(
    world: World, rules: Sequence[Rule], start: Array
) -> Iterator[tuple[tuple[Array, Array], tuple[Array, Array]]]:
    """The means and the covariances of the next readings and of the inputs.

    They are for each step of a path, or for the long run.
    """
    if len(rules) > 1:
        mean, spread = _at_rest(world, start), 0 * world.A
    elif world.is_stable(rules[0]):
        mean, spread = _long_run(world, rules[0])
    else:
        return
    for rule in rules[:-1] or rules:
        gain, (closed, push, noise) = world.widened(rule.gain), _loop(world, rule)
        action = rule.offset - gain @ mean, gain @ spread @ gain.T + rule.covariance
        mean, spread = closed @ mean + push, closed @ spread @ closed.T + noise
        yield (mean[: len(start)], action[0]), (spread[: len(start), : len(start)], action[1])


def _loop(world: World, rule: Rule) -> tuple[Array, Array, Array]:
    """The matrix, the offset and the noise of the closed loop."""
    noise = world.noise + world.B @ rule.covariance @ world.B.T
    return world.closed(rule), world.B @ rule.offset + world.offset, noise


def _long_run(world: World, rule: Rule) -> tuple[Array, Array]:
    from scipy.linalg import solve_discrete_lyapunov

    closed, push, noise = _loop(world, rule)
    mean = np.asarray(np.linalg.solve(np.eye(len(closed)) - closed, push), np.float64)
    return mean, solve_discrete_lyapunov(closed, noise)


def _at_rest(world: World, readings: Array) -> Array:
    """The readings, with the lags that come nearest to their having stood still."""
    known, lags = np.hsplit(np.eye(len(world.A)) - world.A, [len(readings)])
    found = np.linalg.lstsq(np.hstack([lags, -world.B]), world.offset - known @ readings)[0]
    return np.append(readings, found[: lags.shape[1]])


def _drawn_figures(design: GaussianDesign, posterior: Posterior, start: Any) -> Iterator[Any]:
    """The figures in each drawn world. One that runs away spends no time in any band."""
    random, bands = np.random.default_rng(0), design.ideal.bands
    has_shape = bands and posterior.centre.is_stable(design.applied[-1])
    shape = _Shape(design, posterior, random) if has_shape else None
    for world in posterior.draws(random):
        below = shape.draw(random) if shape else None
        found = figures(design.model, design.ideal, design.applied, start, world, below)
        yield found or [*(0.0 for _ in bands), np.inf]


class _Shape:
    """How the bands' variables are distributed in the long run, if the noise is as was logged."""

    def __init__(
        self, design: GaussianDesign, posterior: Posterior, random: np.random.Generator
    ) -> None:
        world, rule, size = posterior.centre, design.applied[-1], len(design.model.states)
        weights, gain = posterior.weights, world.widened(rule.gain)

        def normal(spread: Array) -> Array:
            centre = np.zeros(len(spread))
            return random.multivariate_normal(centre, spread, _SAMPLES, check_valid="ignore")

        states = normal(_long_run(world, rule)[1])
        for _ in range(_RECENT_STEPS):
            states = states @ world.A.T + (normal(rule.covariance) - states @ gain.T) @ world.B.T
            rows = random.choice(len(weights), _SAMPLES, p=weights / weights.sum())
            states[:, :size] += posterior.residuals[rows]
        values = np.hstack([states[:, :size], normal(rule.covariance) - states @ gain.T])
        values = values[:, _places(design.model, design.ideal)].T
        # For each band: its values in order, and the transition that gave each its latest noise.
        used, rows = np.unique(rows, return_inverse=True)
        self._values, self._rows = np.sort(values), rows[values.argsort()]
        self._count, self._normal = len(used), _NORMAL_ROWS / (_NORMAL_ROWS + weights.sum())

    def draw(self, random: np.random.Generator) -> Below:
        """One shape, with the transitions weighted by the Bayesian bootstrap (Rubin 1981)."""
        from scipy.special import ndtr

        shares = random.exponential(size=self._count)[self._rows]
        shares *= random.exponential(size=_SAMPLES)  # for the error of the simulation itself
        shares /= shares.sum(axis=1, keepdims=True)
        means = np.einsum("ij,ij->i", shares, self._values)
        deviations = np.sqrt(
            np.einsum("ij,ij,ij->i", shares, self._values, self._values) - means**2
        )
        totals = shares.cumsum(axis=1)

        def below(scores: Array) -> Array:
            bands = zip((means + scores * deviations).T, self._values, totals, strict=True)
            logged = np.transpose([np.interp(*each, left=0, right=1) for each in bands])
            return np.asarray((1 - self._normal) * logged + self._normal * ndtr(scores))

        return below
