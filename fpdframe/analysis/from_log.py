"""The assessment of a design from a log."""

from collections.abc import Callable, Sequence
from functools import cached_property

import attrs
import numpy as np
from numpy.typing import ArrayLike

from fpdframe.analysis.by_model import judge_by_model
from fpdframe.analysis.footing import is_in_pieces
from fpdframe.analysis.held_out.counting import CountingJudge
from fpdframe.analysis.held_out.folds import FOLDS, SHORTEST, Split
from fpdframe.analysis.held_out.quantities import Quantity, quantities
from fpdframe.analysis.held_out.verdict import conclude
from fpdframe.analysis.measures import measures
from fpdframe.analysis.metrics import Assessment, Metric
from fpdframe.analysis.outcomes import needs_course, span_of
from fpdframe.analysis.replay.effects import effects_in
from fpdframe.analysis.replay.judge import ReplayJudge
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError
from fpdframe.core.log import Log
from fpdframe.core.policies import as_rule
from fpdframe.core.product import Product, lifted
from fpdframe.design.result import Design
from fpdframe.preparation import is_measured

_IN_PIECES = (
    "Unclear: the rows are in no order and do not chain into whole episodes, so the log does not "
    "show where those begin or how long they last, and nothing is promised. The design needs "
    "neither. For a promise, give whole episodes in order, or with episode and time."
)


class Trial:
    """A log's split, and a procedure's design without each fold, for one assessment or several."""

    def __init__(
        self,
        design: Design,
        log: Log,
        start: Label | None,
        level: float,
        random: np.random.Generator,
    ) -> None:
        self._design, self._log, self._start, self._level, self._random = (
            design,
            log,
            start,
            level,
            random,
        )

    def assess(self, rule: ArrayLike | None = None) -> Assessment:
        """The design's assessment, or that of a rule which the log did not choose."""
        return self._judged(self._design, rule, lambda design: design)

    def assess_derived(self, design: Design, derive: Callable[[Design], Design]) -> Assessment:
        """That of a design which was derived from this one, as it is in each fold."""
        return self._judged(design, None, derive)

    @cached_property
    def _split(self) -> Split:
        return Split(self._log, self._random)

    @cached_property
    def _designs(self) -> list[Design]:
        if (procedure := self._design.procedure) is None:
            raise InputError(
                "This design does not say how it was made. Design from the log itself."
            )
        return [procedure(self._split.without(fold)) for fold in range(FOLDS)]

    def _judged(
        self, design: Design, rule: ArrayLike | None, derive: Callable[[Design], Design]
    ) -> Assessment:
        log, level, model = self._log, self._level, design.model.describe_learning()
        if (steps := log.counts[~log.is_final].sum()) < SHORTEST:
            log = design.unfolded.model.source_log() or log
            short = _too_short(list(quantities(measures(design), log)), log, int(steps), level)
            return attrs.evolve(short, model=model)
        if is_in_pieces(log):
            return Assessment((), level, "unclear", _IN_PIECES, model=model)
        designs = list(map(derive, self._designs))
        # A fold may draw its plans by lot where the whole does not, and so remember more.
        remembering = {each.unfolded.model.shape for each in (design, *designs)}
        replays = is_replayed(design) and (len(remembering) == 1 or not needs_course(design))
        if needs_course(design) and not replays:
            found = judge_by_model(design, rule, level, self._start, self._split, designs)
            return attrs.evolve(found, model=model)
        whole = design.unfolded.model
        given = None if rule is None else as_rule(whole, lifted(whole, rule))
        setting = design, given, level, self._start, self._split, designs
        if replays:
            judge = ReplayJudge(*setting, self._random)
            return attrs.evolve(
                conclude(judge),
                model=model,
                learnt=tuple(judge.learnt()),
                forecasts=judge.forecasts,
            )
        return attrs.evolve(
            conclude(CountingJudge(*setting)), model=model, learnt=tuple(effects_in(log))
        )


def is_replayed(design: Design) -> bool:
    """Whether a design is judged by replaying its log of measurements.

    The replay carries a memory, but gives only means and totals over the log's whole span.
    """
    log, whole = design.model.source_log(), design.unfolded.model
    if log is None or not (design.model.rests_on_readings() or is_measured(log)):
        return False
    is_by_lot = isinstance(whole, Product) and whole.memory.start.max(axis=0).min() < 1
    # The noise of a column cannot be told from its mean at steps that do not count.
    return not (span_of(design) or is_by_lot) and not any(
        each.is_once or (each.column and each.counted is not None and not each.counted.all())
        for each in measures(design)
    )


def _too_short(listed: Sequence[Quantity], log: Log, steps: int, level: float) -> Assessment:
    going, metrics = ~log.is_final[log.state], []
    for each in listed if log.is_final.any() else listed[:-1]:
        amounts = each.acting[log.state, log.action] + each.arriving[log.next_state]
        logged = float(amounts @ going) / (max(steps, 1) if each.per_step else len(log.firsts))
        metrics.append(Metric(each.title, each.kind, each.name, None, None, None, logged, None))
    summary = (
        f"Unclear: the log is too short to test a strategy on. It has {steps} transitions, and "
        f"splitting it takes {SHORTEST}, so nothing is promised."
    )
    return Assessment(tuple(metrics), level, "unclear", summary)
