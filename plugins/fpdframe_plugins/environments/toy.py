"""The paper's three-state models (section 5 of the paper)."""

from typing import final

import attrs
import numpy as np

from fpdframe import Array, Environment, check_count, check_number


@final
@attrs.frozen(slots=False)
class ToyModel(Environment):
    """The paper's toy model (28): action ``k`` most likely leads to state ``k``.

    Args:
        size: The number of states and of actions, both labelled from 1.
        success: The chance of the commanded state; the others share the rest.
    """

    size: int = 3
    success: float = 0.9

    def __attrs_post_init__(self) -> None:
        check_count("size", self.size, at_least=2)
        check_number("success", self.success, at_least=0, at_most=1)

    def spaces(self) -> tuple[range, range]:
        return range(1, self.size + 1), range(1, self.size + 1)

    def tabulate(self) -> Array:
        self.check_dense(self.size)
        outcome = np.full((self.size, self.size), (1 - self.success) / (self.size - 1))
        np.fill_diagonal(outcome, self.success)
        return np.broadcast_to(outcome, (self.size,) * 3)


@final
@attrs.frozen(slots=False)
class DiscretisedNormal(Environment):
    """The paper's wrong model of Case 2: the next state is normal around state + action.

    The density is taken at each state and normalised.

    Args:
        size: The number of states and of actions, both labelled from 1.
        variance: The variance of the normal density.
    """

    size: int = 3
    variance: float = 3.0

    def __attrs_post_init__(self) -> None:
        check_count("size", self.size)
        check_number("variance", self.variance, above=0)

    def spaces(self) -> tuple[range, range]:
        return range(1, self.size + 1), range(1, self.size + 1)

    def tabulate(self) -> Array:
        from scipy.special import softmax

        self.check_dense(self.size)
        labels = np.arange(1, self.size + 1)
        mean = labels[:, None, None] + labels[None, :, None]
        return np.asarray(softmax(-((labels - mean) ** 2) / (2 * self.variance), axis=2))
