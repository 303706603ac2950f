"""A scalar linear-Gaussian system, cut into bins."""

import itertools
from collections.abc import Iterable
from typing import final

import attrs
import numpy as np

from fpdframe import Array, Attribute, Environment, InputError, check_count, check_number

#: The paper's state is floor(2.6311 y − 1.2838), kept within 1 … 11.
_PAPER_EDGES = tuple((state + 1.2838) / 2.6311 for state in range(2, 12))


def _floats(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(values)


@final
@attrs.frozen(slots=False)
class LinearGaussian(Environment):
    """``y' = persistence · y + gain · input + offset + noise · e``, cut into bins.

    The defaults are the paper's example with 11 states and 5 actions. As in the paper, the
    model is learnt from a simulated path under random inputs: counts plus ``prior``, normalised. A
    state and action that the path never had leads anywhere.
    States and actions are labelled from 1.

    Args:
        persistence: The factor on the last value.
        gain: The factor on the input.
        offset: The constant term.
        noise: The standard deviation of the noise.
        inputs: The input that each action applies.
        edges: The edges between the states' bins.
        start: The first value of ``y``.
        samples: The length of the simulated path.
        prior: The count that is added to every cell.
        seed: The seed of the simulated path.
    """

    persistence: float = 0.99
    gain: float = 0.05
    offset: float = -0.125
    noise: float = 0.05
    inputs: tuple[float, ...] = attrs.field(default=(1, 2, 3, 4, 5), converter=_floats)
    edges: tuple[float, ...] = attrs.field(default=_PAPER_EDGES, converter=_floats)
    start: float = 2.5
    samples: int = 1000
    prior: float = 0.0
    seed: int = 0

    def __attrs_post_init__(self) -> None:
        check_number("persistence", self.persistence, at_least=-1, at_most=1)
        for name in ("gain", "offset", "start"):
            check_number(name, getattr(self, name))
        for value in self.inputs:
            check_number("Each input", value)
        check_number("noise", self.noise, at_least=0)
        check_number("prior", self.prior, at_least=0)
        check_count("samples", self.samples)
        check_count("seed", self.seed, at_least=0)
        Attribute.binned("y", self.edges)
        if self.samples > 10**8:
            raise InputError(f"samples is {self.samples:,}, and the limit is 100,000,000.")

    @classmethod
    def paper(cls, seed: int = 0) -> "LinearGaussian":
        """The paper's 11×5 example, learnt from 1,000 simulated steps."""
        return cls(seed=seed)

    def spaces(self) -> tuple[range, range]:
        return range(1, len(self.edges) + 2), range(1, len(self.inputs) + 1)

    def tabulate(self) -> Array:
        states, actions = self.shape
        self.check_dense(states)
        random = np.random.default_rng(self.seed)
        taken = random.integers(actions, size=self.samples)
        pushes = self.gain * np.array(self.inputs)[taken] + self.offset
        pushes += self.noise * random.standard_normal(self.samples)
        values = itertools.accumulate(
            pushes.data, lambda y, push: self.persistence * y + push, initial=self.start
        )
        path = np.searchsorted(self.edges, np.fromiter(values, float), side="right")
        cells = (path[:-1] * actions + taken) * states + path[1:]
        counts = np.bincount(cells, minlength=states * actions * states) + self.prior
        table = counts.reshape(states, actions, states)
        table[~table.any(axis=2)] = 1.0
        return np.asarray(table / table.sum(axis=2, keepdims=True))
