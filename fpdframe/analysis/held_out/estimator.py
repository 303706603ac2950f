"""The cross-fitted doubly robust estimate of what a procedure's strategy earns.

For each fold, a rule ``π`` and a model come from the other folds. The model gives the total ``J``,
the visits ``d`` and the values ``V``. A held-out transition then corrects it by

    d(s) π(a|s) / n(s,a) · (r + V(s') − V(s)),

where ``n`` counts the whole log. The sum is right if either the model or the visits are (Jiang and
Li 2016; Kallus and Uehara 2020), and luck in the counts that chose ``π`` does not carry over. The
spread of the blocks' sums gives the variance, so it includes what differs between episodes.

Each fold both judges one rule and helps to choose the others, which correlates their errors (Bates,
Hastie and Tibshirani 2024). That part is added, from the jackknife variance of ``d π``.
"""

from collections.abc import Sequence

import numpy as np

from fpdframe.analysis.footing import Flow, Footing
from fpdframe.analysis.held_out.figures import Totals
from fpdframe.analysis.held_out.folds import FOLDS, Split
from fpdframe.analysis.held_out.quantities import Quantity
from fpdframe.core.arrays import Array, Mask
from fpdframe.core.log import Log
from fpdframe.design.logged import LoggedModel
from fpdframe.design.result import Design
from fpdframe.preparation import counting_learner


def counting_model(design: Design, log: Log) -> LoggedModel:
    """The counting learner's smoothed model of a design's data, with the endings of a whole log.

    The estimate leans on no other learner, whose model may be poor.
    """
    model = design.model
    assert isinstance(model, LoggedModel)
    if (smoothed := model.learnt.smoothed_model()) is model.learnt:
        smoothed = counting_learner(model.log).offline_model().smoothed_model()
    return LoggedModel(smoothed, log)


class Estimator:
    """Estimates totals on a split log, with the counting learner's model of each fold."""

    def __init__(self, split: Split, designs: Sequence[Design]) -> None:
        self._split, log = split, split.log
        self._models = [counting_model(design, log) for design in designs]
        self._starts = split.block[log.firsts], log.state[log.firsts]

    def as_logged(self, amounts: Sequence[Array]) -> Totals:
        """The log's own figures."""
        sums = np.sum([self._by_block(fold, each) for fold, each in enumerate(amounts)], axis=0)
        begun = np.bincount(self._starts[0], minlength=self._split.blocks)
        return Totals.of_blocks(sums, begun, begun.sum() > 1)

    def totals(
        self,
        rules: Sequence[Array],
        quantities: Sequence[Quantity],
        amounts: Sequence[Array],
        footing: Footing,
        stops: Mask | None = None,
    ) -> Totals:
        """The totals of one rule for each fold, given what the held-out cells came to."""
        split, tried = self._split, np.maximum(self._split.log.counts, 1)
        values, errors = np.zeros(len(quantities)), np.zeros((len(quantities), split.blocks))
        flows, outcomes = [], []
        for fold, (_, state, action, after, count, _) in enumerate(split.cells):
            flow = Flow(self._models[fold], rules[fold], footing, stops)
            weights = flow.visits[:, state] * (flow.rule / tried)[state, action]
            before, later = np.array(
                [flow.values(each.acting, each.arriving) for each in quantities]
            ).swapaxes(0, 1)
            surprises = flow.weights @ weights * amounts[fold]
            for position in range(len(quantities)):
                change = later[position][:, after] - before[position][:, state]
                surprises[position] += count * np.einsum("jc,jc->c", weights, change)
            corrections, modelled = self._by_block(fold, surprises), before[:, 0] @ footing.start
            values += modelled / FOLDS + corrections.sum(axis=1)
            errors += corrections + self._of_starts(fold, before[:, 0] - modelled[:, None], footing)

            shares = flow.visits.sum(axis=1) / max(flow.visits.sum(), 1e-300)
            arriving = np.array([each.arriving for each in quantities])
            outcomes.append(shares @ later + shares @ flow.weights * arriving)
            flows.append(flow)
        steps = np.array([flow.steps for flow in flows])
        squares = (steps**2).mean(axis=0), (FOLDS - 1) * steps.var(axis=0)
        covariances = [
            np.mean(
                [
                    flow.covariance(each, (square / tried).sum(axis=1))
                    for flow, each in zip(flows, outcomes, strict=True)
                ],
                axis=0,
            )
            for square in squares
        ]
        return Totals(values, errors, np.array([*covariances, 0 * covariances[0]]))

    def _by_block(self, fold: int, amounts: Array) -> Array:
        block = self._split.cells[fold].block
        return np.array([np.bincount(block, each, self._split.blocks) for each in amounts])

    def _of_starts(self, fold: int, surprises: Array, footing: Footing) -> Array:
        """The errors that come from where the fold's episodes happened to start."""
        block, state = (each[self._starts[0] % FOLDS == fold] for each in self._starts)
        share = (footing.episodes > 1 and footing.start.max() < 1) / footing.episodes
        return share * np.array(
            [np.bincount(block, each[state], self._split.blocks) for each in surprises]
        )
