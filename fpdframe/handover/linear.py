"""The strategy of a Gaussian design, and the JSON file that holds it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, final

import numpy as np

from fpdframe.core.arrays import Array, Seed, as_finite, check_count, generator
from fpdframe.core.errors import InputError, listing
from fpdframe.core.files import PathLike, write_text
from fpdframe.core.formats import Format

FORMAT = Format("fpdframe linear strategy", 1)


def vector_of(names: Sequence[str], given: Any) -> Array:
    """Checked numbers, from a mapping by name or in order."""
    if isinstance(given, Mapping) or hasattr(given, "to_dict"):
        for name in (name for name in names if name not in given):
            raise InputError(f"The reading {name!r} is missing. Give {listing(names)}.")
        given = [given[name] for name in names]
    values = as_finite("The readings", given).reshape(-1)
    if len(values) != len(names):
        raise InputError(f"Give a number for each of {listing(names)}, not {len(values)} numbers.")
    return values


@final
class LinearStrategy:
    """Takes readings, and draws inputs from ``N(offset − gain · x, covariance)``.

    It has a rule for each step of a path, and the last holds from then on.
    """

    def __init__(
        self,
        states: Sequence[str],
        actions: Sequence[str],
        gains: Any,
        offsets: Any,
        covariances: Any,
        seed: Seed = None,
    ) -> None:
        #: The names of the readings, and of the inputs.
        self.states, self.actions = tuple(map(str, states)), tuple(map(str, actions))
        count, size = len(gains), len(self.actions)
        self._gains = as_finite("gains", gains).reshape(count, size, len(self.states))
        self._offsets = as_finite("offsets", offsets).reshape(count, size)
        self._covariances = as_finite("covariances", covariances).reshape(count, size, size)
        self._roots, self._random = np.linalg.cholesky(self._covariances), generator(seed)
        self._clock = 0

    @property
    def steps(self) -> int:
        """How many steps have a rule of their own."""
        return len(self._gains) - 1

    def act(self, readings: Any) -> Any:
        """The inputs, in the form of the readings: by name, in order, or a row for each row.

        By name, a single input is a plain number.
        """
        if hasattr(readings, "itertuples"):
            import pandas as pd

            rows = [vector_of(self.states, row) for row in readings.to_dict("records")]
            return pd.DataFrame(map(self.act, rows), readings.index, self.actions)
        state, t = vector_of(self.states, readings), min(self._clock, self.steps)
        noise = self._roots[t] @ self._random.standard_normal(len(self.actions))
        action = self._offsets[t] - self._gains[t] @ state + noise
        self._clock += 1
        if not isinstance(readings, Mapping):
            return action
        return (
            action.item()
            if len(action) == 1
            else dict(zip(self.actions, action.tolist(), strict=True))
        )

    def reset(self) -> None:
        """Begin the path again."""
        self._clock = 0

    def resume(self, step: int = 0) -> None:
        """Go on as if so many steps had been taken."""
        check_count("step", step, at_least=0)
        self._clock = step

    def save(self, path: PathLike) -> None:
        """Write one JSON file with no code in it, atomically. ``Strategy.load`` reads it."""
        parts = {"gains": self._gains, "offsets": self._offsets, "covariances": self._covariances}
        document = FORMAT.header() | {"states": self.states, "actions": self.actions}
        write_text(path, json.dumps(document | {x: y.tolist() for x, y in parts.items()}) + "\n")

    @classmethod
    def of(cls, document: Mapping[str, Any], seed: Seed) -> "LinearStrategy":
        """From the contents of a file."""
        FORMAT.version_of(document)
        keys = "states", "actions", "gains", "offsets", "covariances"
        return cls(**{key: document[key] for key in keys}, seed=seed)

    def __repr__(self) -> str:
        return f"LinearStrategy({', '.join(self.states)} → {', '.join(self.actions)})"
