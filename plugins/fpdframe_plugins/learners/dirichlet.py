"""Bayesian learning of the transition probabilities (section 4 of the paper)."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from fpdframe import (
    Array,
    Environment,
    Estimate,
    Experience,
    Exploration,
    InputError,
    Label,
    Learner,
    Log,
    check_number,
    weighted_rows,
)
from fpdframe_plugins.learners.posterior import Posterior
from fpdframe_plugins.learners.priors import EvenSpread, pooled
from fpdframe_plugins.learners.tally import Tally


class _Unstated(float):
    """A default weight, which is fitted in a design that is handed over."""


@final
class Dirichlet(Learner):
    """Counts transitions; its model is the mean of the Dirichlet posterior.

    Memory follows the number of distinct transitions seen.

    Args:
        states: The labels of the states, or their number.
        actions: The labels of the actions, or their number.
        prior: A number is the prior count in every cell; the paper uses 1. An Environment is the
            prior's mean. By default a row's prior is spread evenly while the agent learns, and is
            its state's transitions pooled over actions in a design that is handed over.
        weight: How many observations a row's prior is worth, unless ``prior`` is a number. By
            default 1, but the pooled prior's is fitted to the counts.
        forgetting: The factor on all counts at each step, so that about ``1 / (1 − forgetting)``
            steps are remembered. The prior does not fade. 1 forgets nothing.
        allowed: An ``(S, A)`` mask of the actions that each state allows.
    """

    def __init__(
        self,
        states: int | Iterable[Label],
        actions: int | Iterable[Label],
        prior: float | Environment | None = None,
        weight: float | None = None,
        forgetting: float = 1.0,
        allowed: ArrayLike | None = None,
    ) -> None:
        self.states, self.actions = states, actions
        check_number("forgetting", forgetting, above=0, at_most=1)
        if weight is not None:
            check_number("weight", weight, above=0)
        self._weight = _Unstated(1.0) if weight is None else float(weight)
        self._pools, self._informed = prior is None, isinstance(prior, Environment)
        if isinstance(prior, Environment):
            if prior.states != self.states or prior.actions != self.actions:
                raise InputError(
                    f"The prior has the states {prior.states!r} and actions {prior.actions!r}, "
                    f"but the learner has {self.states!r} and {self.actions!r}."
                )
            self._prior = prior if allowed is None else prior.restricted(allowed)
        else:
            self._prior = EvenSpread((self.states, self.actions), allowed)
            if prior is not None:
                check_number("prior", prior, above=0)
                if weight is not None:
                    raise InputError("A number as the prior sets its weight too. Give only one.")
                self._weight = float(prior) * len(self.states)
        self._width = self._prior.allowed.shape[1]
        self._tally = Tally((self._prior.allowed.size, len(self.states)), float(forgetting))

    def update(self, state: int, action: int, next_state: int) -> None:
        self._tally.add(state * self._width + action, next_state)
        self.forget_logs()

    def update_all(self, log: Log) -> None:
        counts = log.transition_counts
        if self._tally.fading < 1:
            faded = self._tally.fading ** np.arange(len(log))[::-1]
            cells = log.state * self._width + log.action, log.next_state
            counts = sparse.csr_array((faded, cells), shape=counts.shape)
        self._tally.add_all(counts, len(log))
        self.forget_logs()

    def model(self) -> Estimate:
        return Posterior(*self._tally.matrix(), self._prior, self._weight, self._informed)

    def offline_model(self) -> Estimate:
        seen, scale = self._tally.matrix()
        prior, weight = self._prior, self._weight
        if self._pools and seen.nnz:
            # A count that has faded to nothing still shows where a state can lead.
            counts = weighted_rows(np.maximum(scale, 1e-200)[:, None], seen)
            prior, weight = pooled(counts, prior, None if isinstance(weight, _Unstated) else weight)
        return Posterior(seen, scale, prior, weight, self._informed)

    def explore(self) -> Exploration:
        """Optimism, on the frequencies that were seen: an even prior would promise shortcuts."""
        model = self.model()
        return Exploration.by_counts(model.observed_model(), model.strength)

    def experience(self) -> Experience | None:
        """Transitions that came one at a time make a log too, in which their order is lost."""
        if (known := super().experience()) is not None:
            return known
        seen, scale = self._tally.matrix()
        cells = weighted_rows(scale[:, None], seen).tocoo()
        drawn = np.repeat(np.arange(cells.nnz), cells.data.round().astype(np.intp))
        np.random.default_rng(0).shuffle(drawn)
        state, action = np.divmod(cells.row[drawn], self._width)
        blank = copy.copy(self)
        blank._tally = Tally(self._tally.shape, 1.0)
        log = Log(self.states, self.actions, state, action, cells.col[drawn], final=())
        return Experience(blank, log) if len(log) else None

    def tracker(self, values: Array) -> Callable[[int], Sequence[float]]:
        weigh, width, weight = self._tally.weigh, self._width, self._weight
        from_prior = weight * self._prior.expect(values)
        scored = np.flatnonzero(values)
        scores = dict(zip(scored.tolist(), values[scored].tolist(), strict=True))

        def expected(state: int) -> list[float]:
            result: list[float] = from_prior[state].tolist()
            for action in range(width):
                weighted, total = weigh(state * width + action, scores)
                result[action] = (result[action] + weighted) / (total + weight)
            return result

        return expected

    def snapshot(self) -> dict[str, NDArray[Any]]:
        return self._tally.snapshot()

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        self._tally.restore(snapshot)
        self.forget_logs()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)  # all but the tally is immutable, and a prior may be large
        twin._tally = copy.deepcopy(self._tally)
        vars(twin)["random"] = copy.deepcopy(self.random, memo)
        return twin

    def __repr__(self) -> str:
        return f"Dirichlet({len(self.states)} states, {len(self.actions)} actions)"
