"""The linear-Gaussian model."""

from collections.abc import Iterable
from typing import NamedTuple, final

import attrs
import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Array, as_finite
from fpdframe.core.attributes import check_distinct
from fpdframe.core.errors import InputError


def names_of(given: int | Iterable[str] | None, count: int, letter: str) -> tuple[str, ...]:
    """The given names, or ``x0``, ``x1`` and so on."""
    if given is None or isinstance(given, int):
        return tuple(f"{letter}{place}" for place in range(count))
    names = (given,) if isinstance(given, str) else tuple(map(str, given))
    if len(names) != count:
        raise InputError(f"The matrices have {count} of these, but the names are {names!r}.")
    return names


def root_of(name: str, covariance: Array) -> Array:
    """The lower Cholesky factor, or an error that names the covariance."""
    is_square = covariance.ndim == 2 and len(covariance) == covariance.shape[1]
    try:
        if is_square and abs(covariance - covariance.T).max() <= 1e-8 * abs(covariance).max():
            return np.asarray(np.linalg.cholesky(covariance), dtype=np.float64)
    except np.linalg.LinAlgError:
        pass
    raise InputError(f"{name} must be a symmetric, positive definite matrix.")


class Transitions(NamedTuple):
    """What a model was learnt from: a row for each transition, in the order of time."""

    states: Array
    actions: Array
    after: Array
    weights: Array


@final
@attrs.frozen(eq=False, init=False, repr=False)
class GaussianModel:
    """``x' = A x + B a + offset + e``, where ``e`` is normal with the covariance ``noise``.

    Args:
        A: ``(n, n)``.
        B: ``(n, m)``.
        noise: ``(n, n)``, or the variances, or one for all.
        offset: ``(n,)``; 0 by default.
        states: The names of the readings; ``x0``, ``x1``, … by default.
        actions: The names of the inputs; ``a0``, ``a1``, … by default.
        learnt_from: The transitions behind it, which its learner gives. Without them it is taken
            for the truth.
    """

    A: Array
    B: Array
    noise: Array
    offset: Array
    states: tuple[str, ...]
    actions: tuple[str, ...]
    #: The lower Cholesky factor of the noise.
    noise_root: Array
    learnt_from: Transitions | None

    def __init__(
        self,
        A: ArrayLike,
        B: ArrayLike,
        noise: ArrayLike,
        offset: ArrayLike | None = None,
        states: Iterable[str] | None = None,
        actions: Iterable[str] | None = None,
        *,
        learnt_from: Transitions | None = None,
    ) -> None:
        moves, pushes = np.atleast_2d(as_finite("A", A)), as_finite("B", B)
        pushes, count = pushes.reshape(-1, 1) if pushes.ndim < 2 else pushes, len(moves)
        spread = as_finite("noise", noise)
        spread = (
            np.diag(spread * np.ones(count))
            if spread.ndim < 2 and spread.size in (1, count)
            else spread
        )
        shift = np.zeros(count) if offset is None else as_finite("offset", offset).reshape(-1)
        shapes = moves.shape, pushes.shape[:-1], spread.shape, shift.shape
        if shapes != ((count, count), (count,)) * 2 or not pushes.size:
            raise InputError(
                "A, B, noise and offset must have the shapes (n, n), (n, m), (n, n) and (n,), but "
                f"have {moves.shape}, {pushes.shape}, {spread.shape} and {shift.shape}."
            )
        names = names_of(states, count, "x"), names_of(actions, pushes.shape[1], "a")
        check_distinct("name", names[0] + names[1])
        root = root_of("noise", spread)
        self.__attrs_init__(moves, pushes, spread, shift, *names, root, learnt_from)

    def sample(self, state: Array, action: Array, random: np.random.Generator) -> Array:
        """Draw the next state."""
        noise = self.noise_root @ random.standard_normal(len(state))
        return np.asarray(self.A @ state + self.B @ action + self.offset + noise)

    def __repr__(self) -> str:
        return f"GaussianModel({len(self.states)} readings, {len(self.actions)} inputs)"
