"""What a strategy achieves, set beside the alternatives."""

from numpy.typing import ArrayLike

from fpdframe.analysis.exact import assess_exactly
from fpdframe.analysis.from_log import assess_from_log
from fpdframe.analysis.metrics import Assessment
from fpdframe.core.arrays import Seed, check_count, check_number, generator
from fpdframe.core.attributes import Label
from fpdframe.design.result import Design


def assess(
    design: Design,
    rule: ArrayLike | None = None,
    *,
    start: Label | None = None,
    level: float = 0.9,
    draws: int | None = None,
    seed: Seed = 0,
) -> Assessment:
    """Work out what a rule achieves if it is used at every step.

    On a given model that is exact. From a log, the design is repeated on parts of it, and each
    strategy is judged on the part that did not choose it; the result has intervals and a verdict.

    Args:
        design: Gives the model, the wishes and, by default, the rule: its first.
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
    if (log := design.model.source_log()) is None:
        return assess_exactly(design, rule, start, level, draws, seed)
    return assess_from_log(design, log, rule, start, level, generator(seed))
