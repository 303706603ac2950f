"""The weights of some wishes that best explain a log's actions.

They maximise the likelihood of those actions under KL control at a temperature of 1. That is Rust's
(1987) nested fixed point estimator, and maximum causal entropy inverse reinforcement learning
(Ziebart 2010). The gradient costs one linear solve for each weight, and the steps are Fisher's.
"""

import copy
import operator
from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NamedTuple, final

import attrs
import numpy as np

from fpdframe.analysis.held_out.folds import FOLDS, SHORTEST, Split
from fpdframe.core.arrays import Array, Mask, check_number
from fpdframe.core.environment import Environment
from fpdframe.core.errors import ConvergenceError, InputError, listing
from fpdframe.core.log import Log
from fpdframe.core.probability import log as logarithm
from fpdframe.core.product import Product, lifted
from fpdframe.core.registry import load_plugin
from fpdframe.core.theory import Remembering, found_in
from fpdframe.core.wishes import (
    Sum,
    Weighted,
    WishSet,
    Wrapper,
    cost_of,
    desirability_of,
    rewards_of,
)
from fpdframe.design.lifting import unfolded
from fpdframe.design.logged import LoggedModel, habit
from fpdframe.design.soft import SoftPlan, soft_plan
from fpdframe.mdp import Chain
from fpdframe.preparation import default_learner, prepared

if TYPE_CHECKING:
    import pandas as pd

#: A direction with less information than this share of a wish's range changes no rule.
_BLIND = 1e-12
#: Where information has fallen to this share of what it was at 0, the maximum lies at infinity.
_SEPARATED = 1e-6
#: The search ends when the log-likelihood can rise by no more.
_SETTLED = 1e-9
_MOST_STEPS = 200


class _Fit(NamedTuple):
    weights: Array
    plan: SoftPlan
    likelihood: float
    #: The covariance of the weights, within the directions that the log shows.
    covariance: Array
    #: The weights that lie partly in a direction that changes no rule, or that has no maximum.
    blind: Mask
    endless: Mask


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class Inference:
    """What :func:`infer_weights` found. All but the weights is worked out when it is asked for."""

    _problem: "_Problem"
    _fit: _Fit

    @property
    def weights(self) -> dict[str, float]:
        """Each wish's weight, by name."""
        return self._named(self._fit.weights)

    @cached_property
    def standard_errors(self) -> dict[str, float]:
        """Their standard errors, with that of a model learnt from the log; ``inf`` if unbounded."""
        variances, problem = np.diag(self._fit.covariance), self._problem
        if problem.given is None and self._folds:
            moved = [problem.fit(problem.log, part, self._fit).weights for part, _ in self._folds]
            # The jackknife's variance and its bias: noise in the model draws weights towards 0.
            bias = (FOLDS - 1) * (np.mean(moved, axis=0) - self._fit.weights)
            variances = variances + (FOLDS - 1) * np.var(moved, axis=0) + bias**2
        return self._named(
            np.where(self._fit.blind | self._fit.endless, np.inf, np.sqrt(variances))
        )

    @property
    def indistinct(self) -> list[str]:
        """The wishes whose weights no log could tell apart from each other, or from 0."""
        return [name for name, is_blind in self._named(self._fit.blind).items() if is_blind]

    @property
    def log_likelihood(self) -> float:
        """That of all logged actions."""
        return self._fit.likelihood

    @cached_property
    def held_out(self) -> dict[str, float]:
        """The mean log-likelihood of an action that was held out: under the ``"wishes"``, under
        each state's own ``"frequencies"``, and under ``"even"`` choices. A short log has none."""
        problem, sums = self._problem, np.zeros(4)
        for part, rest in self._folds:
            seen, held = problem.counts(part), problem.counts(rest)
            allowed = problem.model.allowed
            rules = (
                habit(seen + habit(0 * seen + seen.sum(axis=0) + 1, allowed), allowed),
                habit(allowed, allowed),
            )
            logs = problem.fit(part, part, self._fit).plan.log_rule, *map(logarithm, rules)
            sums += [*(held[held > 0] @ each[held > 0] for each in logs), held.sum()]
        names = ("wishes", "frequencies", "even") if sums[-1] else ()
        return dict(zip(names, (sums[:-1] / max(sums[-1], 1)).tolist(), strict=False))

    @property
    def wishes(self) -> WishSet:
        """The wishes at these weights under KL control, whose design imitates the log."""
        controlled: WishSet = load_plugin("wishes", "kl-control")(
            self.weighted, discount=self._problem.discount
        )
        return controlled

    @property
    def weighted(self) -> WishSet:
        """Their plain sum at these weights, to look ahead with."""
        parts = zip(self._problem.wishes.values(), self._fit.weights.tolist(), strict=True)
        return reduce(operator.add, (_times(*each) for each in parts))

    @property
    def remarks(self) -> list[str]:
        """What to know before trusting the weights."""
        return list(self._remarks())

    def to_frame(self) -> "pd.DataFrame":
        """A row for each wish, with its weight, its standard error and its 95% interval."""
        import pandas as pd

        frame = pd.DataFrame({"weight": self.weights, "standard error": self.standard_errors})
        margin = 1.96 * frame["standard error"]
        return frame.assign(low=frame.weight - margin, high=frame.weight + margin)

    def __repr__(self) -> str:
        return "\n".join([repr(self.to_frame().round(3)), *self.remarks])

    def _named(self, values: Any) -> dict[str, Any]:
        return dict(zip(self._problem.wishes, values.tolist(), strict=True))

    def _remarks(self) -> Iterator[str]:
        if len(self.indistinct) == 1:
            yield f"{listing(self.indistinct)} changes no choice, so it has no weight to find."
        elif self.indistinct:
            yield (
                f"The weights of {listing(self.indistinct)} cannot be told apart: some mix of "
                "these wishes changes no choice. The smallest that fit are given. Drop one."
            )
        if endless := [name for name, each in self._named(self._fit.endless).items() if each]:
            yield (
                f"The weights of {listing(endless)} have no upper bound, since they explain some "
                "choices perfectly. Only their signs and rough ratios mean anything."
            )
        # Beyond a twentieth of a nat a step, the wishes miss something that the states show.
        if self.held_out and self.held_out["wishes"] < self.held_out["frequencies"] - 0.05:
            yield "Each state's own frequencies predict the actions better, so a wish is missing."

    @cached_property
    def _folds(self) -> list[tuple[Log, Log]]:
        if len(log := self._problem.log) < SHORTEST:
            return []
        folds = Split(log, np.random.default_rng(0)).folds()
        return [(log.part(folds != fold), log.part(folds == fold)) for fold in range(FOLDS)]


def infer_weights(
    log: Log,
    wishes: Mapping[str, WishSet],
    discount: float = 0.99,
    model: Environment | None = None,
) -> Inference:
    """Which weights of these wishes explain the logged actions?

    Args:
        log: What someone did.
        wishes: By name. A weight that is found multiplies the wish as it is given, and its unit is
            the noise in the choices: a lead of 1 makes an action ``e`` times as likely.
        discount: How far that someone looked ahead.
        model: The world as they knew it; by default, as it is learnt from the log.
    """
    check_number("discount", discount, at_least=0, below=1)
    if not isinstance(log, Log) or not len(log):
        raise InputError("infer_weights needs a Log with some transitions. read_log makes one.")
    if not (
        isinstance(wishes, Mapping)
        and wishes
        and all(isinstance(x, WishSet) for x in wishes.values())
    ):
        raise InputError('wishes must map names to wishes, as in {"comfort": IdealStates(...)}.')
    if not isinstance(model, Environment | None):
        raise InputError(
            f"model must be an Environment, such as a learner's model(), not {model!r}."
        )
    problem = _Problem(log, dict(wishes), discount, model)
    return Inference(problem, problem.fit(problem.log, problem.log, None))


class _Problem:
    """The likelihood of one log's actions, in a world that is given or learnt from another."""

    def __init__(
        self, log: Log, wishes: dict[str, WishSet], discount: float, given: Environment | None
    ) -> None:
        self.wishes, self.discount, self.given = wishes, discount, given
        self._sum = Sum(tuple(wishes.values()))
        if given is None:
            planned = load_plugin("wishes", "kl-control")(self._sum)
            experience = prepared(default_learner(log), planned).experience()
            assert experience is not None
            self._experience, log = experience, experience.log
        elif (log.states, log.actions) != (given.states, given.actions):
            states, actions = (
                given.states.positions(log.states),
                given.actions.positions(log.actions),
            )
            columns = states[log.state], actions[log.action], states[log.next_state]
            log = Log(given.states, given.actions, *columns, episode=log.episode, final=log.final)
        self.log = log
        self.model, _ = self._whole = self._world(log)

    def counts(self, log: Log) -> Array:
        """How often each action was chosen in each state, with any memory."""
        state, going = log.state, ~log.is_final[log.state]
        if isinstance(model := self.model, Product):
            state = state + len(log.states) * model.memory.along(
                state, log.action, log.next_state, log.firsts
            )
        pairs = state[going] * model.shape[1] + log.action[going]
        counts = np.bincount(pairs, minlength=model.allowed.size).reshape(model.shape)
        if (barred := (counts > 0) & ~model.allowed).any():
            raise InputError(
                f"The log has {model.name_row(int(barred.argmax()))}, which is not allowed."
            )
        return counts.astype(np.float64)

    def fit(self, actions: Log, transitions: Log, near: _Fit | None) -> _Fit:
        """Fisher scoring, from 0 or from a fit that is near."""
        is_whole = self.given is not None or transitions is self.log
        model, features = self._whole if is_whole else self._world(transitions)
        counts, evenly = self.counts(actions), logarithm(habit(model.allowed, model.allowed))

        def evaluate(weights: Array, guess: Array | None) -> tuple[SoftPlan, float]:
            plan = soft_plan(
                model, np.tensordot(weights, features, 1), evenly, 1.0, self.discount, guess
            )
            return plan, float(counts[counts > 0] @ plan.log_rule[counts > 0])

        def slopes(plan: SoftPlan) -> tuple[Array, Array]:
            """The gradient and the information."""
            chain = Chain(model, np.exp(plan.log_rule))
            later = [model.expect(chain.discounted_values(x, self.discount)) for x in features]
            scores = features + self.discount * np.array(later)
            scores = (scores - (scores * chain.rule).sum(axis=2, keepdims=True)).reshape(
                len(scores), -1
            )
            expected = (counts.sum(axis=1, keepdims=True) * chain.rule).reshape(-1)
            return scores @ counts.reshape(-1), scores * expected @ scores.T

        # Columns of `basis` are the directions that move the even rule, each with information 1.
        sizes, weights = np.abs(features).max(axis=(1, 2)).clip(1e-300), np.zeros(len(features))
        strengths, axes = np.linalg.eigh(
            slopes(SoftPlan(weights, evenly))[1] / sizes / sizes[:, None]
        )
        is_seen = strengths > _BLIND * max(counts.sum(), strengths.max())
        basis = axes[:, is_seen] / np.sqrt(strengths[is_seen]) / sizes[:, None]
        weights = weights if near is None else near.weights
        plan, likelihood = evaluate(weights, None if near is None else near.plan.values)
        for _ in range(_MOST_STEPS):
            gradient, information = slopes(plan)
            left, turns = np.linalg.eigh(basis.T @ information @ basis)
            directions = basis @ turns
            covariance = directions / left.clip(_SEPARATED**2) @ directions.T
            step = covariance @ gradient
            while (
                gradient @ step > _SETTLED
                and (trial := evaluate(weights + step, plan.values))[1] <= likelihood
            ):
                step /= 2
            if gradient @ step <= _SETTLED:
                endless = np.abs(directions * sizes[:, None])[:, left < _SEPARATED]
                blind = (np.abs(axes[:, ~is_seen]) > 1e-6).any(axis=1)
                return _Fit(
                    weights,
                    plan,
                    likelihood,
                    covariance,
                    blind,
                    (endless > 1e-3 * endless.max(axis=0)).any(axis=1),
                )
            weights, (plan, likelihood) = weights + step, trial
        raise ConvergenceError("The weights did not settle. Use fewer wishes, or a lower discount.")

    def _world(self, log: Log) -> tuple[Environment, Array]:
        """The model, and each wish's ``ρ − g`` on it."""
        if (model := self.given) is None:
            # A prior would shrink the actions' effects, and so inflate the weights.
            learnt = LoggedModel(self._experience.relearn(log).offline_model(), log)
            model = learnt.smoothed_model().observed_model().with_amounts_of(learnt)
        wishes: WishSet = self._sum
        if remembering := found_in(wishes, Remembering):
            if any(each.deadline for each in remembering):
                raise InputError("A log has no deadline, so a wish with one cannot explain it.")
            model, wishes = unfolded(model, wishes)
        # A final state pays once, on arrival.
        going = 1.0 if self.given else ~lifted(model, log.is_final)[:, None]
        return model, np.array([rewards_of(each, model)[0] * going for each in wishes.parts()])


def _times(wish: WishSet, factor: float) -> WishSet:
    """A wish's own weight takes the factor where it can, so that verdicts count it too."""
    if not isinstance(wish, Weighted | Remembering) or factor < 0:
        return _Scaled(wish, factor)
    twin = copy.copy(wish)
    object.__setattr__(twin, "weight", factor * wish.weight)
    return twin


@final
@attrs.frozen(eq=False)
class _Scaled(Wrapper):
    wishes: WishSet
    factor: float

    takes_memory = True

    def desirability(self, environment: Environment) -> Array | None:
        table = desirability_of(self.wishes, environment, signed=True)
        return None if table is None else self.factor * table

    def cost(self, environment: Environment) -> Array | None:
        table = cost_of(self.wishes, environment, signed=True)
        return None if table is None else self.factor * table

    def describe(self) -> str:
        return f"{self.factor:.3g} × {self.wishes.describe()}"
