"""The slippery grid world of Poole and Mackworth's *Artificial Intelligence*, at any size."""

from functools import cached_property
from typing import Any, Literal, final

import attrs
import numpy as np
from scipy import sparse

from fpdframe import (
    Array,
    Attribute,
    Environment,
    InputError,
    Positions,
    Space,
    as_finite,
    check_count,
    check_number,
)

_MOVES = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
#: What acting in a cell of the 10×10 grid pays.
_SPECIAL = {(9, 8): 10.0, (8, 3): 3.0, (4, 5): -5.0, (4, 8): -10.0}
_VARIANTS = ("fling", "absorb", "plain")


@final
@attrs.frozen(slots=False)
class GridWorld(Environment):
    """A robot on a slippery square grid, with two cells that pay and two that cost.

    States are ``(across, down)``, from 1. Hitting a wall costs 1, and the robot stays. On the
    10×10 grid, acting in (9, 8) pays 10, in (8, 3) 3, in (4, 5) −5 and in (4, 8) −10. On other
    grids those cells keep their relative places.

    Args:
        size: The number of cells along each side.
        variant: ``"fling"``: a paying cell sends the robot to a random corner. ``"absorb"``: a
            paying cell pays once, as the robot enters, and then holds it. ``"plain"``: no cell
            is special.
        slip: The probability of each of the three moves that were not commanded.
    """

    size: int = 10
    variant: Literal["fling", "absorb", "plain"] = "fling"
    slip: float = 0.1

    def __attrs_post_init__(self) -> None:
        if self.variant not in _VARIANTS:
            raise InputError(f"variant must be one of {_VARIANTS}, but is {self.variant!r}.")
        check_count("size", self.size)
        check_number("slip", self.slip, at_least=0, at_most=1 / 3)
        if self.variant != "plain" and self.size < 3:
            raise InputError('The special cells need a size of 3 or more. Use variant="plain".')

    def spaces(self) -> tuple[Space, tuple[str, ...]]:
        cells = range(1, self.size + 1)
        return Space.product([Attribute("across", cells), Attribute("down", cells)]), tuple(_MOVES)

    def tabulate(self) -> Any:
        count, actions = self.shape
        targets, chances = self._neighbours(), np.tile(self._chances(), (count, 1, 1))
        paying = np.flatnonzero(self._payments() > 0)
        if self.variant == "fling":
            targets[paying] = 0, self.size - 1, count - self.size, count - 1
            chances[paying] = 1 / 4
        else:
            targets[paying] = paying[:, None]
        columns = np.repeat(targets, actions, axis=0).reshape(-1)
        starts = np.arange(0, len(columns) + 1, len(_MOVES))
        return sparse.csr_array((chances.reshape(-1), columns, starts), (count * actions, count))

    @cached_property
    def rewards(self) -> Array:
        """The ``(S, A)`` expected reward of each action."""
        targets, payments = self._neighbours(), self._payments()
        paying = payments > 0
        by_move = -1.0 * (targets == np.arange(len(targets))[:, None])
        if self.variant == "absorb":
            by_move += np.where(paying, payments, 0.0)[targets]
            payments[paying] = 0.0
        by_move[paying] = 0.0
        return as_finite("rewards", payments[:, None] + by_move @ self._chances())

    def _chances(self) -> Array:
        """For each command, the probability of each move."""
        return np.where(np.eye(len(_MOVES), dtype=bool), 1 - 3 * self.slip, self.slip)

    def _neighbours(self) -> Positions:
        """For each cell, where each move leads."""
        across, down = np.divmod(np.arange(self.shape[0])[:, None], self.size)
        right, lower = np.transpose(list(_MOVES.values()))
        cells = across + right, down + lower
        return np.asarray(np.ravel_multi_index(cells, (self.size, self.size), mode="clip"))

    def _payments(self) -> Array:
        payments = np.zeros((self.size, self.size))
        if self.variant != "plain":
            for cell, payment in _SPECIAL.items():
                payments[tuple((place * self.size - 1) // 10 for place in cell)] = payment
        return payments.reshape(-1)
