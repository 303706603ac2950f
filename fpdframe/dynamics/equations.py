"""How one attribute of the state follows from the readings and the action.

Each equation gives its ``outlook`` on rows of inputs, and turns that and a draw of its ``noise``
into the next reading. The noise of the logged steps is kept, so its shape is the log's own.
"""

from typing import Any

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.probability import log_normalise
from fpdframe.dynamics.features import FORMS
from fpdframe.dynamics.noise import NoiseSize, beyond, bounds_of
from fpdframe.dynamics.ridge import STRETCHES, Ridge, Sample, Setting, held_out_errors, simplest
from fpdframe.dynamics.selection import Selection

#: Rounds of filling in the readings that a bound cut short (stochastic EM for a Tobit model).
_CENSORING_ROUNDS = 12
#: The prior variance of a logistic coefficient, wide enough for labels that follow a rule, and the
#: log-odds of a label that never followed.
_LOGISTIC_VARIANCE, _NEVER = 30.0, -100.0
#: A label's chance varies with the readings if Wald's test says so at this level. Otherwise the
#: slopes of a few events would send a strategy that shuns them to the ends of the range.
_LEVEL = 0.01


class Regressed:
    """What the equations that regress share.

    Attributes:
        fit: The posterior.
        errors: The held-out errors of each form that was tried.
        noise: The noise of each logged step.
    """

    noise: Array

    def __init__(self, sample: Sample, setting: Setting | None) -> None:
        is_tiny = len(sample.inputs) < 2 * STRETCHES
        self.errors = {} if setting or is_tiny else held_out_errors(sample, FORMS[:-1])
        # Splines gain on any jump, so where they do not, trees are not worth their time.
        if self.errors and simplest(self.errors).form != "linear":
            self.errors |= held_out_errors(sample, FORMS[-1:])
        self.fit = Ridge(
            sample, setting or (Setting("linear") if is_tiny else simplest(self.errors))
        )

    def refitted(self, factors: Array | float) -> Array:
        """The coefficients if each logged step counts so many times."""
        return self.fit.refitted(factors)

    def means(self, inputs: Array, coefficients: Array | None) -> Array:
        """``(rows, outputs)``; stacked coefficients each serve an equal run of the rows."""
        terms = self.fit.features(inputs)
        if coefficients is None:
            return np.asarray(terms @ self.fit.coefficients)
        return np.asarray(
            terms.reshape(len(coefficients), -1, terms.shape[1]) @ coefficients
        ).reshape(len(terms), -1)

    def evidence(self, inputs: Array) -> Array:
        """How many observations at each row of inputs would tell as much as the log does."""
        return 1 / self.fit.leverage(self.fit.features(inputs))


class Change(Regressed):
    """A measurement changes by a regression's mean, plus noise of a fitted size, within bounds.

    Args:
        sample: Its outcomes are the next readings.
        before: The readings that they changed from.
        setting: By default, it is chosen.
        regressor: Any scikit-learn regressor, to give the mean instead.
        is_causal: Whether to keep a disturbance that lasts out of the coefficients.
        stand_ins: As a :class:`Selection` has them.
    """

    def __init__(
        self,
        sample: Sample,
        before: Array,
        setting: Setting | None,
        regressor: Any,
        is_causal: bool,
        stand_ins: Positions,
    ) -> None:
        self._stand_ins, is_fair = stand_ins, stand_ins == np.arange(len(stand_ins))
        after, recency = sample.outcomes[:, 0], sample.weights * np.maximum(is_fair, 1e-9)
        self.bounds = bounds_of(after)
        sample = attrs.evolve(sample, outcomes=(after - before)[:, None], weights=recency)
        side = (after >= self.bounds[1]).astype(float) - (after <= self.bounds[0])
        sample = _uncensored(sample, side) if side.any() else sample
        self._size = NoiseSize(sample, Ridge(sample, Setting("curved")).residuals[:, 0])
        self.sizes = self._size(sample.inputs)
        sample = attrs.evolve(sample, weights=recency / self.sizes**2)
        is_long = len(after) >= 2 * STRETCHES
        super().__init__(sample.with_lasting_noise() if is_causal and is_long else sample, setting)
        # Residuals understate the noise by what the coefficients took up.
        self._inflation = float(
            np.sqrt(recency.sum() / max(recency.sum() - self.fit.freedom, recency.sum() / 2))
        )
        self.noise, self._regressor = self.noise_under(self.fit.coefficients), None
        if regressor is not None:
            self._use(regressor, recency)

    def noise_under(self, coefficients: Array) -> Array:
        """The noise that the logged steps had, if these are the coefficients."""
        left = (self.fit.sample.outcomes - self.fit.fitted(coefficients))[:, 0]
        return np.asarray(self._inflation * left / self.sizes)[self._stand_ins]

    def outlook(self, inputs: Array, coefficients: Array | None = None) -> Array:
        """The mean change, and the size of the noise."""
        if self._regressor is None:
            return np.column_stack([self.means(inputs, coefficients), self._size(inputs)])
        return np.column_stack([self._regressor.predict(self._linear(inputs)), self._size(inputs)])

    def follow(self, now: Array, outlook: Array, noise: Array) -> Array:
        """The next reading."""
        return np.asarray((now + outlook[..., 0] + outlook[..., 1] * noise).clip(*self.bounds))

    def evidence(self, inputs: Array) -> Array:
        return np.asarray(super().evidence(inputs) * self._size(inputs) ** 2)

    def _linear(self, inputs: Array) -> Array:
        return self.fit.features(inputs)[:, 1 : self.fit.features.linear]

    def _use(self, regressor: Any, recency: Array) -> None:
        """Its noise is what it leaves on held-out rows, since it may fit its own exactly."""
        from sklearn.base import clone
        from sklearn.model_selection import cross_val_predict
        from sklearn.utils.validation import has_fit_parameter

        inputs, changes = self._linear(self.fit.sample.inputs), self.fit.sample.outcomes[:, 0]
        weights = (
            {"sample_weight": recency} if has_fit_parameter(regressor, "sample_weight") else {}
        )
        if len(changes) >= 2 * STRETCHES:
            held_out = cross_val_predict(regressor, inputs, changes, params=weights)
            self.noise = ((changes - held_out) / self.sizes)[self._stand_ins]
            self._regressor = clone(regressor).fit(inputs, changes, **weights)


class Switch(Regressed):
    """A label that actions can move follows a multinomial logistic regression.

    Its form, and its evidence, are those of a linear model of each label's probability.

    Attributes:
        least: For each label, a chance that would show once in the whole log, or half as often as
            the label did. Any less is the prior's doing.
    """

    def __init__(
        self, sample: Sample, labels: int, setting: Setting | None, selection: Selection
    ) -> None:
        self._after, self._stand_ins = sample.outcomes[:, 0].astype(np.intp), selection.stand_ins
        weights = sample.weights * selection.weights
        sample = attrs.evolve(sample, outcomes=np.eye(labels)[self._after], weights=weights)
        super().__init__(sample, setting)
        seen, self._slopes = np.bincount(self._after, weights, labels), self.fit.features.slopes
        self.least = np.where(seen > 0, np.minimum(seen / 2, 1.0), 1.0) / weights.sum()
        self._is_flat = (self.fit.setting.form == "linear") & (
            self.fit.significance(self._slopes) > _LEVEL
        )
        self._coefficients = self.refitted(1.0)
        self.noise = self.noise_under(self._coefficients)

    def refitted(self, factors: Array | float) -> Array:
        from sklearn.linear_model import LogisticRegression

        weights, coefficients = (
            self.fit.sample.weights * factors,
            np.zeros(self.fit.coefficients.shape),
        )
        kept = weights > 0
        seen = np.unique(self._after[kept])
        coefficients[0] = np.where(
            np.isin(np.arange(self.fit.sample.outcomes.shape[1]), seen), 0.0, _NEVER
        )
        if len(seen) > 1:
            terms = self.fit.features(self.fit.sample.inputs[kept])[:, 1:]
            # The tolerance is on chances, and must be well below the least that counts.
            fit = LogisticRegression(
                C=_LOGISTIC_VARIANCE, solver="newton-cg", tol=0.1 / weights.sum()
            )
            found = fit.fit(terms, self._after[kept], weights[kept])
            coefficients[:, seen[-len(found.coef_) :]] = np.vstack(
                [found.intercept_, found.coef_.T]
            )
            shares = np.bincount(self._after, weights, len(self._is_flat)) / weights.sum()
            slopes, flat = coefficients[self._slopes], self._is_flat & (shares > 0)
            slopes[:, flat] = (slopes @ shares)[:, None]
            fitted = weights @ np.exp(log_normalise(self.fit.fitted(coefficients))) / weights.sum()
            coefficients[0, flat] += np.log(shares[flat] / fitted[flat])
        return coefficients

    def noise_under(self, coefficients: Array) -> Array:
        """Uniform draws that give the logged labels, if these are the coefficients."""
        return _draws_for(_running(self.fit.fitted(coefficients)), self._after)[self._stand_ins]

    def outlook(self, inputs: Array, coefficients: Array | None = None) -> Array:
        """The running sums of the labels' probabilities."""
        return _running(
            self.means(inputs, self._coefficients[None] if coefficients is None else coefficients)
        )

    def follow(self, now: Array, outlook: Array, noise: Array) -> Array:
        """The next label's position."""
        return _drawn(outlook, noise)


class Calendar:
    """A label of the context follows the logged frequencies, given all labels of the context."""

    def __init__(self, sample: Sample, place: int) -> None:
        self._place, self._places = (
            place,
            [p for p, part in sample.parts.items() if not part.is_measured],
        )
        self._shape = [len(sample.parts[each].labels) for each in self._places]
        after, labels = sample.outcomes[:, 0].astype(np.intp), len(sample.parts[place].labels)
        own, self._counts = 1e-9 * np.eye(labels), np.zeros((np.prod(self._shape), labels))
        np.add.at(own, (sample.inputs[:, place].astype(np.intp), after), sample.weights)
        np.add.at(self._counts, (self._rows(sample.inputs), after), sample.weights)
        # A label that the log never leaves, such as a day's last hour, leads to where runs begin.
        begun = np.maximum(own.sum(axis=1) - own.sum(axis=0), 0.0) + 1e-9
        self._own = np.where(own.sum(axis=1, keepdims=True) > 1e-6, own, begun)
        self.noise = _draws_for(self.outlook(sample.inputs), after)

    def outlook(self, inputs: Array) -> Array:
        """The running sums of the labels' probabilities."""
        counts, own = (
            self._counts[self._rows(inputs)],
            self._own[inputs[:, self._place].astype(np.intp)],
        )
        running = np.where(counts.any(axis=1, keepdims=True), counts, own).cumsum(axis=1)
        return np.asarray(running / running[:, -1:])

    def follow(self, now: Array, outlook: Array, noise: Array) -> Array:
        """The next label's position."""
        return _drawn(outlook, noise)

    def _rows(self, inputs: Array) -> Any:
        return np.ravel_multi_index(tuple(inputs[:, self._places].T.astype(np.intp)), self._shape)


def _uncensored(sample: Sample, side: Array) -> Sample:
    """With draws of the changes that a bound cut short: at the top where ``side`` is 1."""
    cut, seen = side != 0, sample.outcomes[:, 0]
    for done in range(_CENSORING_ROUNDS):
        fit, changes = (
            Ridge(sample, Setting("linear" if done < _CENSORING_ROUNDS / 2 else "curved")),
            seen.copy(),
        )
        means = (sample.outcomes - fit.residuals)[cut, 0]
        changes[cut] = beyond(seen[cut], means, fit.residuals.std() + 1e-300, side[cut])
        sample = attrs.evolve(sample, outcomes=changes[:, None])
    return sample


def _running(logits: Array) -> Array:
    return np.exp(log_normalise(logits)).cumsum(axis=1)


def _drawn(running: Array, draws: Array) -> Array:
    return np.asarray((running[..., :-1] < draws[..., None]).sum(axis=-1), dtype=np.float64)


def _draws_for(running: Array, labels: Any) -> Array:
    rows, padded = np.arange(len(labels)), np.column_stack([np.zeros(len(labels)), running])
    return np.asarray(
        np.random.default_rng(0).uniform(padded[rows, labels], padded[rows, labels + 1])
    )
