"""The strategy that is handed over. It needs no log, model or wishes."""

import json
from bisect import bisect
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, final

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask, Seed, check_count, generator
from fpdframe.core.attributes import Attribute, Label, label_text
from fpdframe.core.cells import locate
from fpdframe.core.errors import InputError, located
from fpdframe.core.files import PathLike
from fpdframe.core.space import Space
from fpdframe.handover import linear, sensor
from fpdframe.handover.table import RuleTable

if TYPE_CHECKING:
    import pandas as pd

#: Advice that rests on fewer observations than this is marked.
FEW = 10
#: A reading that lies so many logged ranges beyond the log and every limit is taken for a fault of
#: the sensor, such as −999. Another season seldom moves one by more than two or three.
FAR = 5


@final
@attrs.frozen
class Advice:
    """An action, and how well founded it is."""

    #: The action's label, or its number if it is a measurement; ``None`` in a final state.
    action: Any
    #: The chance with which it was drawn.
    probability: float
    #: How many observations it rests on, or a regression is worth there; ``None`` for a given
    #: model.
    evidence: float | None
    #: What to know before following it; empty if it is well founded.
    note: str


def plausible_ranges(table: RuleTable) -> dict[int, tuple[float, float]]:
    """By its place, the readings that are accepted of each input that varied in the log."""
    margins = FAR * np.diff(table.ranges, axis=0)[0]
    lows, highs = (table.clips[0] - margins).tolist(), (table.clips[1] + margins).tolist()
    return {
        place: (lows[place], highs[place])
        for place, part in enumerate(table.states.attributes)
        if part.origin.is_read and 0 < margins[place] < np.inf
    }


@final
class Strategy:
    """Takes readings or a state's label, and gives an action, by the rule that was assessed.

    :meth:`Design.strategy` and :meth:`load` make one. It counts the steps, and remembers what its
    lags and wishes need, so give it each step in turn.
    A reading that is missing, wrong or far from the log's is an error that changes nothing.
    """

    def __init__(self, table: RuleTable, seed: Seed = None) -> None:
        self._table, self._random = table, generator(seed)
        self._last: Array | None = None
        self._parts, self._labels = table.states.attributes, list(table.actions)
        self._has_lags = any(part.origin.lag for part in self._parts)
        # A step has a handful of numbers, so plain floats are many times quicker than arrays.
        self._scales = [
            (part.cell_edges().tolist() if part.is_measured else None, len(part.labels), low, high)
            for part, (low, high) in zip(self._parts, table.clips.T.tolist(), strict=True)
        ]
        self._plausible = plausible_ranges(table)
        #: By step, memory and state. The last row serves any combination that is no state.
        rules = table.rules.reshape(len(table.rules), -1, len(table.states), len(table.actions))
        default = (
            table.default * rules.any(axis=2, keepdims=True) if table.varies else table.default
        )
        default = np.where(default.any(axis=-1, keepdims=True), default, table.default)
        self._running = np.concatenate([rules, default + 0 * rules[:, :, :1]], axis=2).cumsum(
            axis=3
        )
        self._running /= self._running[..., -1:].clip(1e-300)
        self._now, self._varies = self._running[0, 0], table.varies
        self.reset()
        self._final = np.append(table.final, False)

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
        return tuple(part for part in self.states.attributes if part.origin.is_read)

    @property
    def steps(self) -> int:
        """How many steps have a rule of their own."""
        return len(self._table.rules) - 1

    @property
    def memory(self) -> Attribute | None:
        """The name and the labels of what its wishes make it remember."""
        return None if self._table.memory is None else self._table.memory.attribute

    def act(self, readings: Any) -> Any:
        """The action for a mapping of readings, or for a state's label; ``None`` in a final state.

        A DataFrame's rows are taken as successive steps, and give a Series.
        """
        if type(readings) is not dict and hasattr(readings, "itertuples"):
            import pandas as pd

            labels = pd.Index([*self._labels, None], dtype=object, tupleize_cols=False)
            actions = self._steps(readings)[1]
            labels = labels if (actions < 0).any() else labels[:-1].infer_objects()
            return pd.Series(labels.take(actions), readings.index, name="action")
        action = self._step(self._row(readings))[1]
        return None if action < 0 else self._labels[action]

    def advise(self, readings: Any) -> Any:
        """As :meth:`act`, but gives an :class:`Advice`, or a DataFrame with its fields."""
        if not hasattr(readings, "itertuples"):
            state, action, row = self._step(self._row(readings))
            return self._advice(
                state, action, self._sides(np.array(row), readings).tolist() if row else []
            )
        import pandas as pd

        names = [field.name for field in attrs.fields(Advice)]
        if self._varies:  # each row has a rule of its own
            self._rows(readings)
            each = (
                attrs.astuple(self.advise(row), recurse=False)
                for row in readings.to_dict("records")
            )
            return pd.DataFrame(each, readings.index, names)
        states, actions, rows = self._steps(readings)
        keys = pd.DataFrame(np.column_stack([states, actions, self._sides(rows, readings)]))
        codes = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
        distinct = keys.to_numpy()[np.unique(codes, return_index=True)[1]].tolist()
        found = [
            attrs.asdict(self._advice(state, action, sides), recurse=False)
            for state, action, *sides in distinct
        ]
        return pd.DataFrame(found, columns=names).take(codes).set_axis(readings.index)

    def review(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """As :meth:`advise` for a DataFrame, but a row that cannot be read gets only a note.

        That is one with a reading that is missing, or far from the log's. Its step still counts,
        the last action is taken to go on, and lags begin anew after it.
        """
        import pandas as pd

        rows, notes = frame.reset_index(drop=True), np.full(len(frame), "", dtype=object)
        for place, part in enumerate(self._parts):
            clock = part.origin.clock
            name = clock[1] if clock and part.name not in rows else part.name
            if part.origin.is_read and name in rows:
                notes[rows[name].isna()] = f"{name} is missing"
                if place in self._plausible:
                    numbers = pd.to_numeric(rows[name], errors="coerce").astype(float).to_numpy()
                    notes[self._is_far(place, numbers)] = f"{name} is far outside the logged range"
        is_blank, found = notes != "", []
        breaks = np.flatnonzero(is_blank).tolist() if self._has_lags or self._varies else []
        for first, last in zip([-1, *breaks], [*breaks, len(rows)], strict=True):
            if first >= 0:
                self._skip()
            if len(stretch := rows[first + 1 : last][~is_blank[first + 1 : last]]):
                found.append(self.advise(stretch).astype({"action": object}))
        names = [field.name for field in attrs.fields(Advice)]
        advice = (pd.concat(found) if found else pd.DataFrame(columns=names)).reindex(rows.index)
        return advice.assign(note=np.where(is_blank, notes, advice.note)).set_axis(frame.index)

    def reset(self) -> None:
        """Begin a new episode: forget the steps before."""
        self._last, self._clock = None, 0
        self._value: int | None = None
        self._taken: int | None = None

    def resume(self, step: int = 0, memory: Label | None = None) -> None:
        """Go on as if so many steps had been taken, and the :attr:`memory` now had this label."""
        check_count("step", step, at_least=0)
        if memory is not None and self.memory is None:
            raise InputError("This strategy remembers nothing, so it takes no memory.")
        value = None if memory is None or self.memory is None else self.memory.index(memory)
        self.reset()
        self._clock, self._value = step, value

    def save(self, path: PathLike) -> None:
        """Write one JSON file with no code in it, atomically. The steps before are not kept."""
        self._table.write(path)

    @classmethod
    def load(cls, path: PathLike, seed: Seed = None) -> Any:
        """Read a file that :meth:`save` wrote, or that a Gaussian design's strategy did."""
        with located(path):
            try:
                document = json.loads(Path(path).read_text(encoding="utf-8-sig"))
                if document["format"] == linear.FORMAT.name:
                    return linear.LinearStrategy.of(document, seed)
                return cls(RuleTable.of(document), seed)
            except InputError:
                raise
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                raise InputError(
                    f"This is not a saved strategy, or it is damaged ({error!r})."
                ) from error

    def __repr__(self) -> str:
        names = (
            ", ".join(part.name for part in parts)
            for parts in (self.inputs, self.actions.attributes)
        )
        return "Strategy({} → {})".format(*names)

    def _row(self, readings: Any) -> list[float] | int:
        """The checked readings, or the position of a state that is given by its label."""
        if isinstance(readings, dict | Mapping) or hasattr(readings, "to_dict"):
            return self._read(readings)
        first, *others = self.inputs
        is_reading = first.is_measured and not isinstance(readings, str | tuple)
        if not others and (
            is_reading or (self._parts[-1].origin.is_ending and readings not in self.states)
        ):
            return self._read({first.name: readings})
        return self.states.index(readings)

    def _read(self, readings: Mapping[str, Any]) -> list[float]:
        row = sensor.row_of(self._parts, readings)
        for place in self._plausible:
            if self._is_far(place, row[place]):
                raise self._too_far(place, row[place])
        return row

    def _rows(self, frame: "pd.DataFrame") -> Array:
        rows = sensor.table_of(self._parts, frame)
        for place in self._plausible:
            if (is_far := self._is_far(place, rows[:, place])).any():
                with located(f"Row {frame.index[is_far.argmax()]}"):
                    raise self._too_far(place, rows[is_far.argmax(), place])
        return rows

    def _is_far(self, place: int, readings: Any) -> Mask:
        low, high = self._plausible[place]
        is_far: Mask = (readings < low) | (readings > high)
        return is_far

    def _too_far(self, place: int, reading: float) -> InputError:
        low, high = self._table.ranges[:, place]
        return InputError(
            f"{self._parts[place].name} is {reading:g}, far outside the logged range of {low:.6g} "
            f"to {high:.6g}. Check the sensor and its unit, or design from a log that covers it."
        )

    def _skip(self) -> None:
        """Let a step pass without readings."""
        if (memory := self._table.memory) is not None:
            self._recalled(-1)
            if self._taken is None and memory.follow.shape[1] == 1:  # any action moves it alike
                self._taken = 0
        self._last, self._clock = None, self._clock + 1

    def _step(self, row: list[float] | int) -> tuple[int, int, list[float]]:
        """The state, the action (−1 if it is final), and the readings with their lags."""
        if isinstance(row, int):
            state, row, self._last = row, [], None
        else:
            if self._has_lags:
                row = sensor.with_lags(
                    self._parts, self.actions.attributes, row, self._last
                ).tolist()
            state, codes = 0, []
            for value, (edges, size, low, high) in zip(row, self._scales, strict=True):
                codes.append(
                    int(value) if edges is None else bisect(edges, min(max(value, low), high))
                )
                state = state * size + codes[-1]
            if len(self._table.states.shape) < len(codes):
                state = int(self.states.locate(list(np.array(codes)[:, None]))[0])
                self._check_known(state < 0)
        if self._varies:
            self._now = self._running[min(self._clock, self.steps), self._recalled(state)]
        self._taken = action = bisect(self._now[state].tolist(), self._random.random())
        self._clock += 1
        if self._final[state]:
            action = -1
            self.reset()
        elif self._has_lags and row:
            self._last = np.concatenate([row, self._table.settings[action]])
        return state, action, row

    def _recalled(self, state: int) -> int:
        """The memory's value in a state. A combination that is unknown is the start of nothing."""
        if (memory := self._table.memory) is None:
            return 0
        if self._value is None:
            self._value = (
                memory.draw(state, self._random)
                if state >= 0
                else int(memory.start.sum(axis=1).argmax())
            )
        elif self._taken is not None and (state >= 0 or memory.follow.shape[2] == 1):
            self._value = int(memory.after(self._value, self._taken, state))
        return self._value

    def _steps(self, frame: "pd.DataFrame") -> tuple[Any, Any, Array]:
        """The same for each row. Only lags and a memory make them wait for each other."""
        rows = self._rows(frame)
        if (self._has_lags or self._varies) and len(rows):
            states, actions, lagged = map(
                np.array, zip(*map(self._step, rows.tolist()), strict=True)
            )
            return states, actions, lagged
        states = locate(self.states, rows.clip(*self._table.clips))
        self._check_known(bool((states < 0).any()))
        draws = self._random.random(len(rows))
        actions = sum((column[states] <= draws for column in self._now.T[:-1]), 0 * states)
        return states, np.where(self._final[states], -1, actions), rows

    def _check_known(self, is_new: bool) -> None:
        if is_new and not self._table.default.any():
            raise InputError(
                "The log never had this combination of readings, and each action is forbidden "
                "somewhere, so none is known to be permitted."
            )

    def _sides(self, rows: Array, readings: Any) -> Any:
        """−1 for a reading below the logged range, 1 for one above or an unlogged time, else 0."""
        low, high = self._table.ranges
        is_unlogged = sensor.unlogged_times(self._parts, readings)
        return ((rows > high) | is_unlogged).astype(np.intp) - (rows < low)

    def _outside(self, place: int, side: int) -> str:
        part, end = self._parts[place], int(side > 0)
        if part.origin.clock is not None:
            return f"this {part.origin.clock[0]} was not logged, so the advice is for the nearest"
        nearest = self._table.ranges[end, place]
        text = f"{part.name} is {'above' if end else 'below'} the logged range"
        is_clipped = nearest == self._table.clips[end, place]
        return f"{text}, so the advice is for {nearest:.6g}" if is_clipped else text

    def _advice(self, state: int, action: int, sides: list[int]) -> Advice:
        table, evidence = self._table, None
        if action < 0:
            return Advice(None, 1.0, None, "ends the episode")
        notes = [self._outside(place, side) for place, side in enumerate(sides) if side]
        if table.evidence is not None:
            seen = table.evidence[state] * (state >= 0)
            evidence = round(float(seen[action]), 1)
            if not seen.any():
                notes.append("no data, so the action is drawn as the log's were")
            elif evidence < FEW:
                notes.append("little data")
            if np.count_nonzero(seen) == 1 < len(seen):
                notes.append(f"only {label_text(self._labels[int(seen.argmax())])} was tried")
        chance = (
            np.diff(self._now[state], prepend=0.0)[action]
            if self._varies or state < 0
            else table.rules[0, state, action]
        )
        return Advice(self._labels[action], float(chance), evidence, "; ".join(notes))
