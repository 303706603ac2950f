"""The result of a Gaussian design."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, final

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Seed, check_count
from fpdframe.core.errors import InputError
from fpdframe.gaussian.ideal import GaussianIdeal
from fpdframe.gaussian.model import GaussianModel
from fpdframe.gaussian.riccati import Rule
from fpdframe.handover.linear import LinearStrategy

if TYPE_CHECKING:
    import pandas as pd


@final
@attrs.frozen(eq=False, repr=False)
class GaussianDesign:
    """The rules ``a ~ N(offset − gain · x, covariance)``, for steps ``t`` from 0."""

    #: The model.
    model: GaussianModel
    #: The ideal, as it was given or chosen.
    ideal: GaussianIdeal
    #: The number of steps; ``None`` for the stationary limit.
    horizon: int | None
    _rules: Sequence[Rule]
    #: The rules that a strategy follows, one for each step of a path; the last holds from then on.
    applied: Sequence[Rule]

    def gain(self, t: int = 0) -> Array:
        """``(m, n)``."""
        return self._rule(t).gain.copy()

    def offset(self, t: int = 0) -> Array:
        """``(m,)``: the mean action in the state 0."""
        return self._rule(t).offset.copy()

    def covariance(self, t: int = 0) -> Array:
        """``(m, m)``."""
        return self._rule(t).covariance.copy()

    def strategy(self, seed: Seed = None) -> LinearStrategy:
        """What is handed over: the first rule at every step, or each step's along a path."""
        gains, offsets, spreads = map(np.array, zip(*self.applied, strict=True))
        return LinearStrategy(self.model.states, self.model.actions, gains, offsets, spreads, seed)

    def to_frame(self, t: int = 0) -> "pd.DataFrame":
        """A row for each input: its offset, its gain on each reading, and its own noise."""
        import pandas as pd

        rule = self._rule(t)
        table = np.column_stack([rule.offset, rule.gain, np.sqrt(rule.covariance.diagonal())])
        columns = ["offset", *(f"gain on {x}" for x in self.model.states), "standard deviation"]
        return pd.DataFrame(table, self.model.actions, columns)

    def __repr__(self) -> str:
        table = self.to_frame().round(4)
        return f"Each input is its offset, less the gains times the readings\n{table!r}"

    def _rule(self, t: int) -> Rule:
        check_count("t", t, at_least=0)
        if self.horizon is not None and t >= self.horizon:
            raise InputError(
                f"With horizon {self.horizon}, t goes up to {self.horizon - 1}, not {t}."
            )
        return self._rules[min(t, len(self._rules) - 1)]
