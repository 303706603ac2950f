"""A learner's model, joined to the log that it was learnt from."""

from functools import cached_property
from typing import Any, final

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe.core.amounts import Amounts
from fpdframe.core.arrays import Array, Mask, Positions, read_only
from fpdframe.core.closed_loop import ClosedLoop, weighted_rows
from fpdframe.core.environment import Detail, Environment, Estimate
from fpdframe.core.frequencies import frequencies, pooled_frequencies, tabulated
from fpdframe.core.log import Log
from fpdframe.core.probability import row_shares
from fpdframe.core.space import Space
from fpdframe.core.tabular import TabularEnvironment

#: A product with so few cells takes less time than SciPy needs to set up a sparse one.
_DENSE_CELLS = 100_000


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class LoggedModel(Estimate):
    """Any learner's model, with what only the log can say: how much was seen, and what ends.

    A final state stays. A state with no data leads to where the log went on after it, or else to
    some logged state, so that it is neither a trap nor a haven.
    """

    implicit = True

    learnt: Environment
    log: Log

    def spaces(self) -> tuple[Space, Space]:
        return self.learnt.states, self.learnt.actions

    def allowed_actions(self) -> Mask:
        return self.learnt.allowed

    def source_log(self) -> Log:
        return self.log

    @cached_property
    def counts(self) -> Array:
        counts = self.learnt.observation_counts()
        return read_only(self.log.counts.astype(np.float64)) if counts is None else counts

    @property
    def strength(self) -> Array:
        evidence = self.learnt.evidence_counts()
        return self.counts if evidence is None else evidence

    @property
    def concentration(self) -> Array:
        return self.learnt.concentration if isinstance(self.learnt, Estimate) else self.counts

    def expect(self, values: ArrayLike) -> Array:
        if self._dense is not None:
            return self._dense @ self.per_state(values)
        expected = self.learnt.expect(values)
        expected[self._replaced] = (self._moves @ self.per_state(values))[self._replaced, None]
        return expected

    def rows(self, states: Positions) -> Array:
        own = self._moves[states].toarray()[:, None]
        return np.where(self._replaced[states, None, None], own, self.learnt.rows(states))

    def closed_loop(self, weights: Array) -> ClosedLoop | None:
        if self._dense is not None:
            return ClosedLoop((weights[:, None] @ self._dense)[:, 0], *np.zeros((2, len(weights))))
        loop = self.learnt.closed_loop(weights * ~self._replaced[:, None])
        if loop is None or not self._moves.nnz:
            return loop
        return loop.plus(weighted_rows(weights.sum(axis=1, keepdims=True), self._moves))

    def smoothed_model(self) -> "LoggedModel":
        return self._smoothed.restricted(self.allowed)

    def amounts_of(self, log: Log, column: str) -> Amounts:
        return self.learnt.amounts_of(log, column)

    def detail(self) -> Detail | None:
        if (detail := self.learnt.detail()) is None:
            return None
        fine = LoggedModel(detail.model, detail.log).restricted(self.allowed[detail.bins])
        return detail._replace(model=fine)

    def chance_of_leaving(self) -> Array | float:
        return self.learnt.chance_of_leaving()

    def rests_on_readings(self) -> bool:
        return self.learnt.rests_on_readings()

    def describe_learning(self) -> str | None:
        return self.learnt.describe_learning()

    def sample(self, state: int, action: int, random: np.random.Generator) -> int:
        return self._table.sample(state, action, random)

    def tabulate(self) -> Any:
        return tabulated(self)

    @cached_property
    def observed(self) -> Environment:
        if self.learnt.observation_counts() is None:
            counts = self.log.transition_counts
            moves = weighted_rows(np.ones(self.shape), counts)
            seen = frequencies(counts, pooled_frequencies(moves, self.learnt))
        else:
            seen = self.learnt.observed_model()
        kept = np.repeat(~self._replaced, self.shape[1]).astype(np.float64)[:, None]
        own = self._moves[np.repeat(np.arange(self.shape[0]), self.shape[1])]
        table = weighted_rows(kept, sparse.csr_array(seen.checked_matrix)) + own
        return TabularEnvironment(table, self.states, self.actions, self.learnt.allowed)

    @cached_property
    def _dense(self) -> Array | None:
        states, actions = self.shape
        return self.rows(np.arange(states)) if states**2 * actions <= _DENSE_CELLS else None

    @cached_property
    def _smoothed(self) -> "LoggedModel":
        smoothed = LoggedModel(self.learnt.smoothed_model(), self.log)
        vars(smoothed)["_moves"] = self._moves
        smoothed._dense  # noqa: B018 - built now, so that restricted copies share it
        return smoothed

    @cached_property
    def _table(self) -> Environment:
        return TabularEnvironment(self.checked_matrix, allowed=self.allowed)

    @cached_property
    def _replaced(self) -> Mask:
        return np.asarray(self.log.is_final | ~(self.strength + self.log.counts).any(axis=1))

    @cached_property
    def _moves(self) -> Any:
        """The ``(S, S)`` transitions of the replaced states."""
        log, count = self.log, self.shape[0]
        open_ended = self._replaced & ~log.is_final
        gaps = log.breaks[open_ended[log.next_state[log.breaks]]]
        unseen = np.setdiff1d(np.flatnonzero(open_ended), log.next_state[gaps])
        final = np.flatnonzero(log.is_final)
        sources = np.concatenate([log.next_state[gaps], unseen, final])
        resumed = np.concatenate([gaps + 1, unseen * len(log) // count]) % len(log)
        places = sources, np.concatenate([log.state[resumed], final])
        return row_shares(sparse.csr_array((np.ones(len(sources)), places), (count, count)))

    def __repr__(self) -> str:
        return f"{self.learnt!r}, from {self.log!r}"


def habit(counts: Any, allowed: Mask) -> Array:
    """The logged rule. Where a state has no data, it is the log's shares of the actions overall."""
    tried = counts * allowed
    overall = (counts.sum(axis=0) + 1e-100) * allowed
    rule = np.where(tried.any(axis=1, keepdims=True), tried, overall)
    return np.asarray(rule / rule.sum(axis=1, keepdims=True))
