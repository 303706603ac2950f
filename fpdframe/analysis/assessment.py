"""What a strategy achieves, set beside the alternatives."""

from functools import partial

from numpy.typing import ArrayLike

from fpdframe.analysis.exact import assess_exactly, long_run_figures
from fpdframe.analysis.from_log import Trial
from fpdframe.analysis.gaussian import assess_gaussian
from fpdframe.analysis.metrics import Assessment, Key
from fpdframe.analysis.optimism import without_optimism
from fpdframe.analysis.outcomes import span_of
from fpdframe.analysis.rules.simplification import SimpleRules, of_size
from fpdframe.analysis.timed import assess_in_time
from fpdframe.core.arrays import Seed, check_count, check_number, generator
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError
from fpdframe.core.product import lifted
from fpdframe.design.result import Design
from fpdframe.gaussian import GaussianDesign

_LEVEL = 0.9


def assess(
    design: Design | GaussianDesign,
    rule: ArrayLike | None = None,
    *,
    start: Label | None = None,
    level: float = _LEVEL,
    draws: int | None = None,
    seed: Seed = 0,
) -> Assessment:
    """Work out what a design's strategy achieves: over the long run, or up to its deadline.

    On a given model that is exact. From a log, the design is repeated on parts of it, and each
    strategy is judged on the part that did not choose it; the result has intervals and a verdict.
    On counts without their log, it is repeated with added noise, to take off what it gains by luck.

    Args:
        design: Gives the model, the wishes and, by default, the rules.
        rule: Any other ``(S, A)`` rule or ``(S,)`` policy to assess against the same wishes. It
            should not have been chosen by the same log.
        start: The first state. By default the log's own starts, or else any state evenly.
        level: The probability of the intervals.
        draws: For an :class:`~fpdframe.Estimate` that was given without its log: how many models
            to draw from its posterior. By default 400, fewer for large models, and none past
            50,000 transitions; 0 gives no intervals.
        seed: The seed of those draws, or of the split of a log's episodes.
    """
    check_number("level", level, above=0, below=1)
    check_count("draws", draws or 0, at_least=0)
    if isinstance(design, GaussianDesign):
        if rule is not None:
            raise InputError("A Gaussian design is assessed by its own rule. Leave out rule.")
        return assess_gaussian(design, start, level)
    if (log := design.model.source_log()) is not None:
        return Trial(design, log, start, level, generator(seed)).assess(rule)
    whole, random = design.unfolded, generator(seed)
    if span_of(design):
        found, figures = assess_in_time(design, rule, start, level), _timed_figures
    else:
        given = None if rule is None else lifted(whole.model, rule)
        found, figures = assess_exactly(whole, given, start, level, draws, random), long_run_figures
    if rule is not None:
        return found
    return without_optimism(found, design, partial(figures, start=start), random)


def _timed_figures(design: Design, start: Label | None) -> dict[Key, float]:
    found = assess_in_time(design, None, start, _LEVEL)
    return {(each.kind, each.wish): each.strategy or 0.0 for each in found}


def assess_with_rules(
    design: Design, rules: SimpleRules | None, start: Label | None
) -> tuple[Assessment, Assessment | None]:
    """The assessments of a design and of its simple rules, which share the folds' designs."""
    if rules is None or (log := design.model.source_log()) is None:
        return assess(design, start=start), rules and assess(rules.design, start=start)
    trial = Trial(design, log, start, _LEVEL, generator(0))
    return trial.assess(), trial.assess_derived(
        rules.design, partial(of_size, tests=rules.tests, start=start)
    )
