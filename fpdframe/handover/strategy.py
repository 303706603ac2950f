"""The strategy that is handed over. It needs no log, model or wishes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, final

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Seed, generator
from fpdframe.core.attributes import Attribute, label_text
from fpdframe.core.cells import locate
from fpdframe.core.errors import located
from fpdframe.core.files import PathLike
from fpdframe.core.space import Space
from fpdframe.handover import sensor
from fpdframe.handover.table import RuleTable

if TYPE_CHECKING:
    import pandas as pd

#: Advice that rests on fewer observations than this is marked.
FEW = 10


@final
@attrs.frozen
class Advice:
    """An action, and how well founded it is."""

    #: The action's label, or its number if it is a measurement; ``None`` in a final state.
    action: Any
    #: The chance with which it was drawn.
    probability: float
    #: How many observations it rests on, or a regression is worth there; ``None`` for a given model.
    evidence: float | None
    #: What to know before following it; empty if it is well founded.
    note: str


@final
class Strategy:
    """Takes readings or a state's label, and gives an action, by the rule that was assessed.

    :meth:`Design.strategy` and :meth:`load` make one. It remembers what its lags need, so give it
    each step in turn. A reading that is missing or wrong is an error that changes nothing.
    """

    def __init__(self, table: RuleTable, seed: Seed = None) -> None:
        self._table, self._random = table, generator(seed)
        self._last: Array | None = None

    @property
    def states(self) -> Space:
        """The cells of the readings."""
        return self._table.states

    @property
    def actions(self) -> Space:
        """The actions."""
        return self._table.actions

    @property
    def inputs(self) -> tuple[Attribute, ...]:
        """The readings that a step needs."""
        return tuple(part for part in self.states.attributes if not part.origin.lag)

    def act(self, readings: Any) -> Any:
        """The action for a mapping of readings or a state's label; a Series for a DataFrame's rows."""
        return self.advise(readings).action

    def advise(self, readings: Any) -> "Advice | pd.DataFrame":
        """As :meth:`act`, with how well founded the action is; a DataFrame gives one of those."""
        if not hasattr(readings, "itertuples"):
            return self._step(self._row(readings))
        import pandas as pd

        rows = []
        for label, record in zip(readings.index, readings.to_dict("records"), strict=True):
            with located(f"row {label}"):
                rows.append(self._row(record))
        found = [attrs.astuple(self._step(row), recurse=False) for row in rows]
        return pd.DataFrame(found, readings.index, [field.name for field in attrs.fields(Advice)])

    def reset(self) -> None:
        """Begin a new episode: forget the steps before."""
        self._last = None

    def save(self, path: PathLike) -> None:
        """Write one JSON file with no code in it, atomically. The steps before are not kept."""
        self._table.write(path)

    @classmethod
    def load(cls, path: PathLike, seed: Seed = None) -> "Strategy":
        """Read a file that :meth:`save` wrote."""
        return cls(RuleTable.read(path), seed)

    def __repr__(self) -> str:
        names = (
            ", ".join(part.name for part in parts)
            for parts in (self.inputs, self.actions.attributes)
        )
        return "Strategy({} → {})".format(*names)

    def _row(self, readings: Any) -> Array | int:
        """The checked readings, or the position of a state that is given by its label."""
        parts = self.states.attributes
        if isinstance(readings, Mapping) or hasattr(readings, "to_dict"):
            return sensor.row_of(parts, readings)
        if (
            len(self.inputs) == 1
            and self.inputs[0].is_measured
            and not isinstance(readings, str | tuple)
        ):
            return sensor.row_of(parts, {self.inputs[0].name: readings})
        return self.states.index(readings)

    def _step(self, row: Array | int) -> Advice:
        table, parts, notes = self._table, self.states.attributes, []
        if isinstance(row, int):
            state, self._last = row, None
        else:
            row = sensor.with_lags(parts, self.actions.attributes, row, self._last)
            nearest = row.clip(*table.ranges)
            state = int(locate(self.states, nearest[None])[0])
            notes += [
                f"{parts[p].name} is outside the logged range, so the advice is for {nearest[p]:.6g}"
                for p in np.flatnonzero(nearest != row).tolist()
            ]
        if state >= 0 and table.final[state]:
            self.reset()
            return Advice(None, 1.0, None, "ends the episode")
        chances = table.rule[state] if state >= 0 else table.default
        running = chances.cumsum()
        action = int(running.searchsorted(self._random.random() * running[-1], "right"))
        if not isinstance(row, int):
            self._last = np.concatenate([row, table.settings[action]])
        evidence = None
        if table.evidence is not None:
            seen = table.evidence[state] * (state >= 0)
            evidence = round(float(seen[action]), 1)
            if not seen.any():
                notes.append("no data; the action is drawn as the log's were")
            elif evidence < FEW:
                notes.append("little data")
            elif np.count_nonzero(seen) == 1 < len(seen):
                notes.append(f"only {label_text(self.actions[action])} was tried")
        return Advice(self.actions[action], float(chances[action]), evidence, "; ".join(notes))
