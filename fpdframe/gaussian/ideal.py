"""Gaussian ideals, and the one that wishes for bands choose."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple, final

import attrs
import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Array, as_finite, as_floats, check_number
from fpdframe.core.errors import InputError, unknown
from fpdframe.core.wishes import WishSet, terms
from fpdframe.gaussian.model import GaussianModel, root_of

#: A band is so many standard deviations wide, so that its ideal has 95% in it.
_WIDTH = 4.0
#: The fields in which a wish lists labels, which also tell what its conditions are about.
_SIDES = {"states": "a reading", "actions": "an input"}


class GaussianWish(ABC):
    """What is wanted of a linear-Gaussian model. A subclass implements :meth:`ideal`."""

    @abstractmethod
    def ideal(self, model: GaussianModel) -> "GaussianIdeal":
        """The ideal that this wish chooses."""

    def describe(self) -> str:
        """A few words that name it."""
        return type(self).__name__


class Band(NamedTuple):
    """A reading or an input, and the range that it should be in."""

    name: str
    low: float
    high: float


@final
@attrs.frozen(eq=False, init=False, repr=False)
class GaussianIdeal(GaussianWish):
    """Each next state and each action should be normal, with these means and covariances.

    Args:
        state_covariance: ``(n, n)``, or the variances. A reading's variance may be ``inf``.
        action_covariance: ``(m, m)``, or the variances.
        state_mean: The set point, ``(n,)``; or a path ``(T, n)`` for the states after each step.
        action_mean: ``(m,)`` or ``(T, m)``.
    """

    #: The inverses of the covariances.
    state_precision: Array
    action_precision: Array
    #: ``(1, n)`` or ``(T, n)``, and likewise.
    state_mean: Array
    action_mean: Array
    #: The bands that it was chosen for.
    bands: tuple[Band, ...]

    def __init__(
        self,
        state_covariance: ArrayLike,
        action_covariance: ArrayLike,
        state_mean: ArrayLike | None = None,
        action_mean: ArrayLike | None = None,
        *,
        bands: tuple[Band, ...] = (),
    ) -> None:
        states = _precision("state_covariance", state_covariance)
        actions = _precision("action_covariance", action_covariance)
        if not actions.diagonal().all():
            raise InputError("action_covariance must be finite, or nothing would bound the inputs.")
        means = (
            _means("state_mean", state_mean, states),
            _means("action_mean", action_mean, actions),
        )
        if len({len(each) for each in means} - {1}) > 1:
            raise InputError("The paths of the states and of the actions must be of one length.")
        self.__attrs_init__(states, actions, *means, bands)

    @property
    def steps(self) -> int:
        """The length of its path; 0 for a set point."""
        longest = max(len(self.state_mean), len(self.action_mean))
        return longest if longest > 1 else 0

    def means(self, t: int) -> tuple[Array, Array]:
        """Those of a step from 0. After its path, the last hold."""
        state, action = (x[min(t, len(x) - 1)] for x in (self.state_mean, self.action_mean))
        return state, action

    def ideal(self, model: GaussianModel) -> "GaussianIdeal":
        if (sizes := (len(self.state_precision), len(self.action_precision))) != model.B.shape:
            raise InputError(
                f"The ideal is for {sizes[0]} readings and {sizes[1]} inputs, but the model has "
                f"{len(model.states)} and {len(model.actions)}."
            )
        return self

    def describe(self) -> str:
        return "a Gaussian ideal"


def _precision(name: str, given: ArrayLike) -> Array:
    covariance = np.atleast_1d(as_floats(name, given))
    if covariance.ndim == 1 and (covariance > 0).all():
        return np.diag(1 / covariance)
    inverse = np.linalg.inv(root_of(name, as_finite(f"{name}, as a matrix,", covariance)))
    return np.asarray(inverse.T @ inverse)


def _means(name: str, given: ArrayLike | None, precision: Array) -> Array:
    count = len(precision)
    means = np.zeros(count) if given is None else as_finite(name, given)
    if (
        means.ndim > 2
        or not means.size
        or (means.shape[-1:] != (count,) and (count > 1 or means.ndim > 1))
    ):
        raise InputError(
            f"{name} must have shape ({count},) or (T, {count}), but has {means.shape}."
        )
    return means.reshape(-1, count)


@final
@attrs.frozen
class Bands(GaussianWish):
    """Wishes such as ``IdealStates(where={"x": {"min": 20, "max": 21}}, weight=2)``.

    A band's ideal is centred on it, and a weight multiplies its precision. Any mean within an
    input's band meets that wish, so it is put where it holds the readings nearest to their centres,
    as the paper takes the acceptable ideal that is nearest to the model.
    """

    wishes: WishSet

    def ideal(self, model: GaussianModel) -> GaussianIdeal:
        names, bands = model.states + model.actions, []
        wanted: list[Band] = []
        precisions, pulls = np.zeros((2, len(names)))
        low, high = np.full((2, len(names)), [[-np.inf], [np.inf]])
        for wish in terms(self.wishes):
            for band in _bands_of(wish):
                _check_side(wish, band.name, model)
                place, width = names.index(band.name), (band.high - band.low) / _WIDTH
                precisions[place] += (precision := wish.split_weight()[0] / width**2)
                pulls[place] += precision * (band.low + band.high) / 2
                if precision:
                    _check_overlap(band, wanted)
                    wanted.append(band)
                    low[place] = max(low[place], band.low + width)
                    high[place] = min(high[place], band.high - width)
                bands.append(band)
        count = len(model.states)
        for name in np.array(model.actions)[precisions[count:] == 0].tolist():
            raise InputError(f"Nothing bounds the input {name!r}. Wish for a band of it too.")
        with np.errstate(divide="ignore"):
            variances, means = 1 / precisions, pulls / precisions.clip(1e-300)
        apart = low >= high  # middle halves that are apart leave only the weighted centre
        low[apart], high[apart] = means[apart], np.nextafter(means[apart], np.inf)
        inputs = _holding(model, precisions, means, low[count:], high[count:])
        return GaussianIdeal(
            variances[:count], variances[count:], means[:count], inputs, bands=tuple(bands)
        )

    def describe(self) -> str:
        return self.wishes.describe()


def _bands_of(wish: WishSet) -> list[Band]:
    conditions = wish.conditions()
    is_band = all(isinstance(x, Mapping) and set(x) == {"min", "max"} for x in conditions.values())
    if not (conditions and is_band and hasattr(wish, "weight")):
        raise InputError(
            f"A Gaussian design takes wishes for bands, with both a min and a max in where, and "
            f"{wish.describe()} is none."
        )
    for side in _SIDES:
        if getattr(wish, side, None) is not None:
            raise InputError(
                f"The wish for {wish.describe()} lists {side} by label, and a Gaussian model has "
                f"no labels. Leave out {side}, and keep where."
            )
    for name, each in conditions.items():
        check_number(f"The min of {name}", each["min"])
        check_number(f"The max of {name}", each["max"], above=each["min"])
        check_number(
            f"The band's width for {name}", each["max"] - each["min"], above=1e-100, below=1e100
        )
    return [Band(name, each["min"], each["max"]) for name, each in conditions.items()]


def _check_side(wish: WishSet, name: str, model: GaussianModel) -> None:
    """Refuse an unknown name, a reading in a wish for actions, and an input in one for states."""
    if name not in (names := model.states + model.actions):
        raise unknown("reading or input", name, names)
    side = "states" if name in model.states else "actions"
    if not hasattr(wish, side) and any(hasattr(wish, each) for each in _SIDES):
        raise InputError(
            f"{name!r} is {_SIDES[side]}, so {type(wish).__name__} cannot wish for it. Use "
            f'Ideal{side.title()}, or type = "ideal-{side}" in a problem file.'
        )


def _check_overlap(band: Band, others: list[Band]) -> None:
    for other in others:
        if other.name == band.name and max(other.low, band.low) >= min(other.high, band.high):
            raise InputError(
                f"The bands {other.low:g} to {other.high:g} and {band.low:g} to {band.high:g} of "
                f"{band.name!r} do not overlap. A Gaussian ideal has one peak, which would lie "
                "between them. Keep one, or wish for a band that spans both."
            )


def _holding(
    model: GaussianModel, precisions: Array, means: Array, low: Array, high: Array
) -> Array:
    """The inputs within bounds whose equilibrium is nearest to the readings' means."""
    from scipy.optimize import lsq_linear

    count = len(model.states)
    # The equilibrium outweighs the readings' wishes, and those the inputs' wish for their centres.
    scales = np.sqrt(precisions) * np.repeat([1.0, 1e-3], [count, len(low)])
    firm = 1e4 * (scales[:count].max() or scales.max())
    balance = firm * np.hstack([np.eye(count) - model.A, -model.B])
    bounds = np.append(np.full(count, -np.inf), low), np.append(np.full(count, np.inf), high)
    rows, right = (
        np.vstack([balance, np.diag(scales)]),
        np.append(firm * model.offset, scales * means),
    )
    return np.asarray(lsq_linear(rows, right, bounds, method="bvls").x[count:])
