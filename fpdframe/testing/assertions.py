"""What the checkers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.special import rel_entr

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.environment import Environment
from fpdframe.core.errors import FpdError, InputError

#: Rows are checked in so many states, spread evenly.
_MOST_STATES = 20


class CheckError(FpdError, AssertionError):
    """A plugin broke the contract of its abstract class."""


@contextmanager
def checking(plugin: object, base: type, hint: str = "") -> Iterator[None]:
    """Name the plugin in a failure, and count the framework's own refusals as failures."""
    if not isinstance(plugin, base):
        raise CheckError(f"Pass an instance of a subclass of {base.__name__}, not {plugin!r}.")
    try:
        yield
    except (CheckError, InputError) as error:
        hint = hint if isinstance(error, InputError) else ""
        raise CheckError(f"{type(plugin).__name__}: {error}{hint}") from error
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        raise CheckError(
            f"{type(plugin).__name__}: it wrote into an input. Work on a copy."
        ) from error


def require(condition: object, message: str) -> None:
    if not condition:
        raise CheckError(message)


def same(actual: Any, expected: Any, message: str, tolerance: float = 1e-9) -> None:
    require(np.allclose(actual, expected, rtol=tolerance, atol=tolerance), message)


def divergence_of(rows: Array, logs: Array) -> Array:
    return np.asarray((rel_entr(rows, 1) - rows * np.where(rows > 0, logs, 0.0)).sum(axis=-1))


def is_mask(values: Any, length: int) -> bool:
    return np.shape(values) == (length,) and np.asarray(values).dtype == bool


def some_states(model: Environment) -> Positions:
    return np.unique(np.linspace(0, model.shape[0] - 1, _MOST_STATES).astype(np.intp))
