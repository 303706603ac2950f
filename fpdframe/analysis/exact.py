"""What a strategy achieves on a given model, computed exactly and set beside the alternatives."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe.analysis.episodes import from_start, mean_per_step
from fpdframe.analysis.measures import Measure, ending, entropies, measures, start_distribution
from fpdframe.analysis.metrics import TITLES, Assessment, Key, Metric
from fpdframe.core.arrays import Array, Mask, Seed, check_count, generator
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment, Estimate
from fpdframe.core.errors import ConvergenceError
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.design.result import Design
from fpdframe.mdp import Chain, best_reach

_MOST_DRAWS, _FEWEST_DRAWS = 400, 40
#: By default, all draws together have at most so many transitions.
_DRAWN_CELLS = 2_000_000
_BATCH_CELLS = 200_000


def assess_exactly(
    design: Design,
    rule: ArrayLike | None,
    start: Label | None,
    level: float,
    draws: int | None,
    seed: Seed,
) -> Assessment:
    """The metrics on the design's model; if that is an Estimate, with its posterior's intervals."""
    model, wished = design.model, measures(design)
    weights, final = start_distribution(model, start), ending(design)

    def under(rule: ArrayLike, world: Environment = model) -> dict[Key, float]:
        return _figures(design, Chain(world, rule), wished, weights, final)

    rule = Chain(model, design.rule() if rule is None else rule).rule
    choices, logged, intervals = model.allowed.astype(np.float64), {}, {}
    if isinstance(model, Estimate):
        counts = model.counts * model.allowed
        counts = np.where(counts.any(axis=1, keepdims=True), counts, choices)
        choices *= (counts > 0) | (model.strength > 0)
        seen = model if model.explicit_matrix() is None else model.observed
        logged = under(counts / counts.sum(axis=1, keepdims=True), seen)
        for each in wished:  # a mean over the logged steps needs no model
            if (final is None or each.final is not None) and model.counts.any():
                logged[each.kind, each.name] = float(np.average(each.table, weights=model.counts))
        drawn = _drawn_metrics(
            model,
            rule,
            lambda chain: _metrics(chain, wished, weights, final),
            draws,
            generator(seed),
        )
        tails = (1 - level) / 2, (1 + level) / 2
        for key, values in drawn.items():
            low, high = np.quantile(values, tails, method="closest_observation").tolist()
            intervals[key] = low, high
    random = under(choices / choices.sum(axis=1, keepdims=True))
    best = _best(design, wished, weights)
    metrics = (
        Metric(
            TITLES[key[0]].format(key[1]),
            *key,
            strategy=value,
            random=random[key],
            best=best.get(key),
            logged=logged.get(key),
            interval=intervals.get(key),
        )
        for key, value in under(rule).items()
    )
    return Assessment(tuple(metrics), level)


def long_run_figures(design: Design, start: Label | None) -> dict[Key, float]:
    """Those of the strategy alone."""
    chain, weights = Chain(design.model, design.rule()), start_distribution(design.model, start)
    return _figures(design, chain, measures(design), weights, ending(design))


def _figures(
    design: Design, chain: Chain, wished: Sequence[Measure], start: Array, final: Mask | None
) -> dict[Key, float]:
    found = {key: float(value[0]) for key, value in _metrics(chain, wished, start, final).items()}
    entropy: dict[Key, float] = {("entropy", ""): found.pop(("entropy", ""))}
    return found | _risks(Chain(design.model.observed_model(), chain.rule), wished, start) | entropy


def _metrics(
    chain: Chain, wished: Sequence[Measure], start: Array, final: Mask | None
) -> dict[Key, Array]:
    """The metrics of a chain that is made of one or more unconnected copies of the model."""
    copies = len(chain.rule) // len(start)
    found: dict[Key, Array] = {}
    for each in wished:
        table = np.tile(each.table, (copies, 1))
        found[each.kind, each.name] = mean_per_step(chain, table, start, each.skipped)
        if each.states is not None and each.kind != "danger":
            chance, steps = chain.reach(np.tile(each.states, copies))
            found["chance", each.name] = from_start(chance, start)
            found["steps", each.name] = from_start(steps, start)
    found["entropy", ""] = mean_per_step(chain, entropies(chain.rule), start, final)
    return found


def _risks(chain: Chain, wished: Sequence[Measure], start: Array) -> dict[Key, float]:
    """The chance of entering a forbidden state after the start, as ``Design.risk`` has it."""
    return {
        ("risk", each.name): float(start @ chain.expect(chain.reach(each.states).probability))
        for each in wished
        if each.kind == "danger" and each.states is not None
    }


def _best(design: Design, wished: Sequence[Measure], start: Array) -> dict[Key, float | None]:
    best: dict[Key, float | None] = {}
    for each in wished:
        best[each.kind, each.name] = each.best(design.environment, start)
        if each.kind == "danger":
            best["risk", each.name] = float(start @ design.risk)
        elif each.states is not None:
            with suppress(ConvergenceError):  # what cannot be certified is left blank
                chance, steps = best_reach(design.environment, each.states)
                best["chance", each.name] = float(start @ chance)
                best["steps", each.name] = float(from_start(steps, start)[0])
    return best


def _drawn_metrics(
    model: Estimate,
    rule: Array,
    metrics_of: Callable[[Chain], dict[Key, Array]],
    draws: int | None,
    random: np.random.Generator,
) -> dict[Key, Array]:
    """The metrics on models from the posterior, many of which are solved as one chain."""
    cells = model.checked_matrix.size
    if draws is None:
        draws = min(_MOST_DRAWS, _DRAWN_CELLS // cells)
        draws = draws if draws >= _FEWEST_DRAWS else 0
    check_count("draws", draws, at_least=0)
    batches, size = [], max(1, _BATCH_CELLS // cells)
    for first in range(0, draws, size):
        copies = min(size, draws - first)
        joined = _side_by_side(model.draw(random, copies), model.allowed, copies)
        batches.append(metrics_of(Chain(joined, np.tile(rule, (copies, 1)))))
    keys = batches[0] if batches else ()
    return {key: np.concatenate([batch[key] for batch in batches]) for key in keys}


def _side_by_side(stacked: Array, allowed: Mask, copies: int) -> Environment:
    cells, states = sparse.coo_array(stacked), len(allowed)
    places = cells.row, cells.col + cells.row // allowed.size * states
    table = sparse.csr_array((cells.data, places), shape=(copies * allowed.size, copies * states))
    return TabularEnvironment(table, allowed=np.tile(allowed, (copies, 1)))
