"""Taking off what a strategy gains by being judged on the counts that chose it, without their log.

Let ``θ`` be the estimate and ``ε`` fresh noise with its sampling covariance. Then ``θ + αε`` and
``θ − ε/α`` are uncorrelated, as a log's folds are (data fission), so a strategy that is designed
on the first is judged fairly on the second. That is no model, so its figures are extrapolated.
With ``d`` the new strategy's figure less the old one's on the same model, the correction is

    d(θ) − (d(θ + αε) − d(θ)) / α²

which is averaged over some draws.
"""

from collections.abc import Callable
from functools import cached_property
from statistics import NormalDist
from typing import Any, final

import attrs
import numpy as np
from scipy import sparse

from fpdframe.analysis.measures import measures
from fpdframe.analysis.metrics import SHARES, Assessment, Key, Metric
from fpdframe.core.arrays import Array, Mask
from fpdframe.core.closed_loop import weighted_rows
from fpdframe.core.environment import Environment, Estimate
from fpdframe.core.probability import log, row_shares
from fpdframe.core.product import Product, world_of
from fpdframe.core.space import Space
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.core.wishes import Schedule
from fpdframe.design.quantified import following
from fpdframe.design.result import Design
from fpdframe.designer import Designer

#: ``α``. Each design then has the noise of four fifths of the data, as that of a log's fold does.
_NOISE = 0.5
#: The most draws leave an error of about a quarter of the figure's own. A larger model needs
#: fewer, since its rows average out, and gets as many as have so many transitions in all.
_MOST_DRAWS, _FEWEST_DRAWS, _DRAWN_CELLS = 16, 2, 500_000
#: It keeps a ratio of chances defined where both are 0.
_TINY = 1e-100


def without_optimism(
    found: Assessment,
    design: Design,
    figures: Callable[[Design], dict[Key, float]],
    random: np.random.Generator,
) -> Assessment:
    """The assessment of a design's own strategy, corrected if its model was counted.

    ``figures`` gives those of any design's strategy on that design's model.
    """
    whole = design.unfolded
    world = world_of(whole.model)
    if not isinstance(world, Estimate) or world.rests_on_readings() or not world.counts.any():
        return found

    tried_only = not whole.environment.allowed[whole.model.evidence_counts() == 0].all()

    def designed(model: Environment) -> Design:
        designer = Designer(model, whole.wishes, whole.horizon, whole.nu)
        return designer.design_on(model, tried_only=tried_only)

    def judged(chosen: Design, model: Environment) -> Array:
        known = figures(_moved(chosen, model))
        return np.array([known.get((each.kind, each.wish), 0.0) for each in found])

    # The design itself may have been simplified since, so it is made again as well.
    first, shifts = designed(whole.model), []
    plain, draws = judged(first, whole.model), _DRAWN_CELLS // world.checked_matrix.size
    with np.errstate(invalid="ignore"):  # steps can be infinite
        for _ in range(np.clip(draws, _FEWEST_DRAWS, _MOST_DRAWS)):
            noisy: Environment = _Noisy.of(world, random)
            noisy = whole.model.on(noisy) if isinstance(whole.model, Product) else noisy
            chosen = designed(noisy)
            here, there = (
                judged(chosen, whole.model) - plain,
                judged(chosen, noisy) - judged(first, noisy),
            )
            shifts.append(here - (there - here) / _NOISE**2)
    table = np.nan_to_num(shifts, nan=0.0, posinf=0.0, neginf=0.0)
    doubts = NormalDist().inv_cdf((1 + found.level) / 2) * table.std(axis=0, ddof=1)
    on_states = {
        each.name
        for each in measures(design)
        if each.arriving is not None or each.reached is not None
    }
    metrics = (
        _shifted(metric, shift, doubt, metric.wish in on_states)
        for metric, shift, doubt in zip(found, table.mean(axis=0), doubts, strict=True)
    )
    return attrs.evolve(found, metrics=tuple(metrics))


def _shifted(metric: Metric, shift: float, doubt: float, is_on_states: bool) -> Metric:
    """The best figure for a wish on states is flattered too, and at least as much."""
    if metric.strategy is None or metric.kind == "entropy" or not (shift or doubt):
        return metric
    ours, interval = metric.strategy, metric.interval
    lowest = -np.inf if metric.kind == "score" or ours < 0 else 0.0

    def moved(value: float) -> float:
        return float(np.clip(value + shift, lowest, 1.0 if metric.kind in SHARES else np.inf))

    if interval is not None and np.isfinite(interval).all():
        middle, half = sum(interval) / 2, float(np.hypot((interval[1] - interval[0]) / 2, doubt))
        interval = moved(middle - half), moved(middle + half)
    if (best := metric.best) is not None and (is_on_states or np.isclose(best, ours)):
        best = moved(best)
    return attrs.evolve(metric, strategy=moved(ours), interval=interval, best=best)


def _moved(design: Design, model: Environment) -> Design:
    """A design that follows the same rules on another model."""
    last, allowed = design.applied_rule(design.steps), design.environment.allowed
    moved: Any = following(attrs.evolve(design, model=model), last, allowed)
    schedule = Schedule(design.steps, lambda t: log(design.applied_rule(t)) / (design.nu + 1))
    timed: Design = attrs.evolve(moved, schedule=schedule)
    return timed


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class _Noisy(Estimate):
    """``θ + αε``."""

    source: Estimate
    table: Any

    @classmethod
    def of(cls, source: Estimate, random: np.random.Generator) -> "_Noisy":
        """``ε`` is a posterior draw's deviation, scaled to what the counts alone make vary."""
        sizes = source.concentration.clip(1e-9)
        shares = (_NOISE * np.sqrt(source.counts * (sizes + 1)) / sizes).clip(0, 1).reshape(-1, 1)
        drawn, mean = map(sparse.csr_array, (source.draw(random, 1), source.checked_matrix))
        return cls(source, weighted_rows(shares, drawn) + weighted_rows(1 - shares, mean))

    def spaces(self) -> tuple[Space, Space]:
        return self.source.states, self.source.actions

    def allowed_actions(self) -> Mask:
        return self.source.allowed

    def tabulate(self) -> Any:
        is_sparse = sparse.issparse(self.source.checked_matrix)
        return self.table if is_sparse else self.table.toarray().reshape(*self.shape, -1)

    @property
    def implicit(self) -> bool:  # type: ignore[override]
        return self.source.implicit

    @property
    def counts(self) -> Array:
        return self.source.counts

    @property
    def strength(self) -> Array:
        return self.source.strength

    @cached_property
    def observed(self) -> Environment:
        """Limits choose actions too, so what was seen moves in proportion, and nothing is added."""
        seen: Any = sparse.csr_array(self.source.observed.checked_matrix, copy=True)
        cells = seen.tocoo().coords
        noisy, mean = self.table[cells], self.source.checked_matrix[cells]
        seen.data *= (noisy + _TINY) / (mean + _TINY)
        return TabularEnvironment(row_shares(seen), self.states, self.actions, self.allowed)
