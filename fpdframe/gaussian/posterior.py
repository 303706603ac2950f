"""What the transitions behind a learnt model leave open.

The next readings are regressed on the readings, the inputs, and so many earlier steps of both as
Akaike's criterion asks for. Noise that lasts, a noisy sensor and a hidden state all show as such
lags, and a fit without them is sure of a wrong model. Under a flat prior the noise's covariance is
inverse Wishart, and given it the coefficients are matrix normal.
"""

from collections.abc import Iterator
from typing import NamedTuple, final

import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.errors import InputError
from fpdframe.gaussian.model import GaussianModel, Transitions
from fpdframe.gaussian.riccati import Rule

#: Lags are tried up to this many, while each coefficient has so many rows, as Akaike's criterion
#: overfits with fewer.
_MOST_LAGS, _ROWS_A_COEFFICIENT = 3, 10
#: A spread under this share of a column's own is rounding.
_ROUNDING = 1e-6
#: The chance that an input which does nothing seems to act. It is small, as a log that passes by
#: luck overstates the effect, and its interval then misses.
_BY_LUCK = 0.001
#: The share of drawn models that a rule must keep stable, so that a 90% interval has finite ends.
_STABLE = 0.95
#: So many models are drawn. Each costs the cube of its size, so past the size that is given they
#: are fewer, down to the least that leaves two in each tail of a 90% interval.
_DRAWS, _FULLY_DRAWN_SIZE, _FEWEST_DRAWS = 400, 40, 40


def fewest_transitions(readings: int, inputs: int) -> int:
    """Twice as many as each equation has coefficients."""
    return 2 * (readings + inputs + 1)


class World(NamedTuple):
    """``z' = A z + B a + offset + e``, where ``z`` is the readings and then any lags."""

    A: Array
    B: Array
    offset: Array
    noise: Array

    def widened(self, gain: Array) -> Array:
        """A rule's gain, with none on the lags."""
        return np.hstack([gain, np.zeros((len(gain), len(self.A) - gain.shape[1]))])

    def closed(self, rule: Rule) -> Array:
        """What ``A`` becomes under a rule."""
        return np.asarray(self.A - self.B @ self.widened(rule.gain))

    def is_stable(self, rule: Rule) -> bool:
        """Whether every disturbance dies away under a rule."""
        return bool(abs(np.linalg.eigvals(self.closed(rule))).max() < 1 - 1e-12)


class _Fit:
    """Weighted least squares on the inputs, the readings, and the same of each earlier step."""

    def __init__(self, seen: Transitions, lags: int, kept: Mask) -> None:
        places, steps = np.flatnonzero(kept), np.hstack([seen.actions, seen.states])
        terms, after = np.hstack([steps[places - k] for k in range(lags + 1)]), seen.after[kept]
        self.weights, self.count = seen.weights[kept], float(seen.weights[kept].sum())
        self.centre, self.level = (self.weights @ each / self.count for each in (terms, after))
        scales = np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0), np.inf)
        roots = np.sqrt(self.weights)[:, None]
        left, sizes, right = np.linalg.svd(roots * (terms - self.centre) / scales, False)
        varies = sizes > _ROUNDING * sizes[0]
        #: The terms that never moved but in step with others.
        self.is_tied = np.linalg.norm(right[~varies], axis=0) > np.sqrt(_ROUNDING)
        #: A root of the covariance of the slopes, for noise of variance 1.
        self.root = right[varies].T / sizes[varies] / scales[:, None]
        self.slopes = self.root @ (left[:, varies].T @ (roots * (after - self.level)))
        self.residuals = after - self.level - (terms - self.centre) @ self.slopes
        self.freedom = max(self.count - varies.sum() - 1, after.shape[1])
        self.noise = self.residuals.T * self.weights @ self.residuals / self.freedom
        self.noise += np.diag(_ROUNDING**2 * after.var(axis=0) + 1e-30)

    def akaike(self) -> float:
        misfit = np.linalg.slogdet(self.noise * self.freedom / self.count)[1]
        return float(self.count * misfit + 2 * self.root.shape[1] * len(self.noise))


def _best_fit(seen: Transitions) -> _Fit:
    follows = np.append(False, (seen.states[1:] == seen.after[:-1]).all(axis=1))
    places, width = np.arange(len(follows)), seen.states.shape[1] + seen.actions.shape[1]
    known_lags = places - np.maximum.accumulate(np.where(follows, 0, places))

    def is_affordable(lags: int) -> bool:
        count = seen.weights[known_lags >= lags].sum()
        return bool(count >= max(_ROWS_A_COEFFICIENT * (lags + 1) * width, seen.weights.sum() / 2))

    most = max(filter(is_affordable, range(_MOST_LAGS + 1)), default=0)
    best = min(range(most + 1), key=lambda lags: _Fit(seen, lags, known_lags >= most).akaike())
    return _Fit(seen, best, known_lags >= best)


@final
class Posterior:
    """The worlds that could have given a learnt model's transitions."""

    def __init__(self, model: GaussianModel, seen: Transitions) -> None:
        if (count := seen.weights.sum()) < (fewest := fewest_transitions(*model.B.shape)):
            raise InputError(
                f"The learner has seen too little: it remembers {int(count):,} transitions, and "
                f"needs {fewest:,} at the least. Log more or forget less, or let an agent learn."
            )
        self._model, self._fit = model, _best_fit(seen)
        #: What the fit leaves of each transition, and the transition's weight.
        self.residuals, self.weights = self._fit.residuals, self._fit.weights
        #: The likeliest world.
        self.centre = self._world(self._fit.slopes, self._fit.level, self._fit.noise)

    def draws(self, random: np.random.Generator) -> Iterator[World]:
        """Worlds from the posterior, whether stable or not."""
        fit, size = self._fit, len(self._fit.noise)
        # Heavy tails make a variance less certain, as fewer normal rows would (Satterthwaite).
        kurtosis = (fit.weights @ fit.residuals**4 / fit.count / fit.noise.diagonal() ** 2).mean()
        freedom = max(fit.freedom * 2 / max(kurtosis - 1, 2), 1)
        scale = np.linalg.cholesky(fit.noise * freedom)
        share = min((_FULLY_DRAWN_SIZE / len(self.centre.A)) ** 3, 1)
        for _ in range(max(int(_DRAWS * share), _FEWEST_DRAWS)):
            bartlett = np.tril(random.standard_normal((size, size)), -1)
            # With these degrees, each variance has the posterior that it would have alone.
            bartlett += np.diag(np.sqrt(random.chisquare(freedom + np.arange(size)[::-1])))
            root = np.linalg.solve(bartlett, scale.T)
            errors = random.standard_normal((fit.root.shape[1] + 1, size)) @ root
            slopes = fit.slopes + fit.root @ errors[1:]
            yield self._world(slopes, fit.level + errors[0] / np.sqrt(fit.count), root.T @ root)

    def check_inputs(self) -> None:
        """Refuse an input whose way of acting is not known, by Hotelling's test of its effects."""
        from scipy.special import fdtrc

        fit, size = self._fit, len(self._fit.noise)
        for place, name in enumerate(self._model.actions):
            weighed = np.linalg.solve(fit.noise, fit.slopes[place])
            if not fit.is_tied[place] and weighed @ self._model.B[:, place] > 0:
                squared = weighed @ fit.slopes[place] / (fit.root[place] @ fit.root[place])
                freedom = fit.freedom - size + 1
                if fdtrc(size, freedom, squared * freedom / fit.freedom / size) < _BY_LUCK:
                    continue
            raise InputError(
                f"The data cannot tell which way {name!r} moves the next readings: it varied too "
                "little, apart from what the readings and the other inputs explain, as under a "
                f"controller. Log more steps with larger random changes added to {name!r}. If it "
                "acts only after a delay, log at longer steps; if not at all, leave it out."
            )

    def check_stable(self, rule: Rule) -> None:
        """Refuse a rule under which too many of the worlds run away."""
        stable = np.mean([world.is_stable(rule) for world in self.draws(np.random.default_rng(0))])
        if stable < _STABLE:
            raise InputError(
                f"The rule is not credibly stable: the readings run away in {1 - stable:.0%} of "
                f"the models that fit the data, and {1 - _STABLE:.0%} is the most allowed. Log "
                "more steps, with random changes added to the inputs."
            )

    def _world(self, slopes: Array, level: Array, noise: Array) -> World:
        size, inputs = self._model.B.shape
        # From the terms of one step to those of the next, which has no inputs yet.
        moves = np.vstack([slopes.T, np.eye(len(slopes) - size - inputs, len(slopes))])
        offset, spread = np.zeros(len(moves)), np.zeros((len(moves), len(moves)))
        offset[:size], spread[:size, :size] = level - self._fit.centre @ slopes, noise
        return World(moves[:, inputs:], moves[:, :inputs], offset, spread)
