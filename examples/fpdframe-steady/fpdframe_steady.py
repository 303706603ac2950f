"""A wish on the move rather than on the place: keep a quantity from jumping.

No set of ideal states can say this, since whether a state is welcome depends on the one before.
Ramp limits on power plants and comfort limits on temperature swings are of this kind.
"""

from dataclasses import dataclass

import numpy as np

from fpdframe import Array, Environment, Weighted, check_count, check_number


@dataclass(frozen=True)
class Steady(Weighted):
    """Move an attribute by no more than ``most`` bins in one step."""

    attribute: str
    most: int = 0
    weight: float = 1.0

    def __post_init__(self) -> None:
        check_count("most", self.most, at_least=0)
        check_number("weight", self.weight, at_least=0)

    def desirability(self, environment: Environment) -> Array:
        """The chance of a small enough move, from one product with the model for each bin."""
        states = environment.states
        levels = np.arange(len(states.attribute(self.attribute).labels))
        level_of = states.spread(self.attribute, levels)
        chance = np.zeros(environment.shape)
        for level in levels:
            here = level_of == level
            chance[here] = environment.expect(abs(level_of - level) <= self.most)[here]
        return self.weight * chance

    def describe(self) -> str:
        return f"steadiness of {self.attribute}"
