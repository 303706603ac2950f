"""From each column's value at each step to a Log."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.attributes import Attribute, Origin, as_labels, check_distinct
from fpdframe.core.cells import Bounds, combine, cut, levels, provisional, recut
from fpdframe.core.endings import ending_states
from fpdframe.core.errors import InputError, located
from fpdframe.core.limits import check_pairs
from fpdframe.core.log import Log
from fpdframe.core.readings import Readings, lag_of
from fpdframe.core.space import Space
from fpdframe.io.logs.columns import Declared, Values, is_continuous
from fpdframe.io.logs.steps import FEW_ROWS, Steps
from fpdframe.io.tables.cells import Codes, first, spread

#: A column with fewer distinct numbers than this holds labels, by its role.
_FEWEST_VALUES = {"state": 7, "context": 7, "action": 13}
#: The cells of a measurement, until a design cuts it for its wishes.
_FIRST_CELLS = 8
_FILL = (
    'If an empty {0} means no change, give it fill = "previous", and if it means none, fill = 0. '
    'If it has rows of its own, set resample, and give a dose combine = "sum". To leave those '
    'rows out, give it missing = [""].'
)


class Encoded(NamedTuple):
    """A column's attribute, each step's position in it (−1 if missing), and any numbers behind."""

    column: Declared
    attribute: Attribute
    codes: Codes
    numbers: Array | None = None

    def take(self, steps: NDArray[Any]) -> "Encoded":
        """Some of the steps."""
        numbers = None if self.numbers is None else self.numbers[steps]
        return self._replace(codes=self.codes[steps], numbers=numbers)


def encode(values: Values, column: Declared, time: object, bounds: Bounds) -> Encoded:
    """A column's attribute as it was declared, or as its values suggest."""
    clock = (
        (column.from_time, time if isinstance(time, str) else "time") if column.from_time else None
    )
    origin, (data, labels) = Origin(is_context=column.role == "context", clock=clock), values
    if (part := column.attribute) is not None:
        part = attrs.evolve(part, origin=origin)
        return Encoded(column, part, *((_bins(data, part), data) if part.edges else (data, None)))
    if not values.known.any():
        raise InputError(f"The column {column.name} is empty.")
    if labels is None:
        found = pd.unique(data[:: len(data) // 10_000 + 1])  # enough to know most measurements
        found = found if is_continuous(np.count_nonzero(found % 1), len(data)) else pd.unique(data)
        found = np.sort(found[~np.isnan(found)])
        is_whole = not (found % 1).any() and abs(found).max() < 2**53
        if not is_whole and is_continuous(len(found), len(data)):
            blank = Attribute(column.name, [0], origin=attrs.evolve(origin, cut="automatic"))
            cutter = levels if column.role == "action" else cut
            part = provisional(
                cutter(blank, data[values.known], _FIRST_CELLS, bounds.get(column.name, ()))
            )
            return Encoded(column, part, _bins(data, part), data)
        labels = tuple((found.astype(np.int64) if is_whole else found + 0.0).tolist())
        data = np.where(values.known, found.searchsorted(data), -1).astype(np.int32)
    if clock or type(labels[0]) not in (int, float) or len(labels) < _FEWEST_VALUES[column.role]:
        return Encoded(column, Attribute(column.name, labels, origin=origin), data)
    origin = attrs.evolve(origin, cut="values", is_whole=type(labels[0]) is int)
    numbers = spread(data, np.array(labels, float), np.nan)
    return Encoded(column, Attribute(column.name, labels, origin=origin), data, numbers)


def _bins(numbers: Array, part: Attribute) -> Codes:
    edges = part.cell_edges()
    # Up to a few dozen edges, a pass for each beats a binary search, as it has no branches.
    passes = ((numbers >= edge).view(np.int8) for edge in edges)
    codes: Any = sum(passes) if len(edges) <= 24 else edges.searchsorted(numbers, side="right")
    codes[np.isnan(numbers)] = -1
    return np.asarray(codes)


def with_endings(
    columns: list[Encoded], steps: Steps, ended: Mask, name: str
) -> tuple[list[Encoded], Mask]:
    """The columns, and the steps at which an episode has ended.

    If the states do not show that, since flagged ones are also left, the flag becomes part of the
    state. A flagged row's action then leads to the end, in a step of its own.
    """
    space, state = _positions([x for x in columns if x.column.role != "action"], "state")
    kind = spread(state, _kinds(space), -1)
    if not np.isin(kind[ended], np.append(kind[:-1][steps.same_episode], -1)).any():
        return columns, ended
    acts = np.all([x.codes >= 0 for x in columns], axis=0) & ended
    acts &= np.asarray(isinstance(steps.originals, slice))
    copies = steps.add_after(acts)
    ended = (ended & ~acts)[copies] | (np.diff(copies, prepend=-1) == 0)
    copies -= ended & (state[copies] < 0) & np.append(False, steps.same_episode)
    flag = Attribute(name, (False, True), origin=Origin(is_ending=True))
    last = Encoded(Declared("state", name), flag, ended.view(np.int8))
    return [*(each.take(copies) for each in columns), last], ended


def assemble(
    columns: Sequence[Encoded],
    steps: Steps,
    final: Any,
    ends: Mask | None,
    infer: bool,
    source: str,
) -> Log:
    """Cut the links that lack a value, and make the transitions of the others.

    The states are final that ``final`` names, that are at the steps in ``ends``, or, if one may
    ``infer``, that end an episode and are never left.
    """
    states, actions = ([x for x in columns if (x.column.role == "action") == y] for y in (0, 1))
    (space, state), (choices, action) = _positions(states, "state"), _positions(actions, "action")
    check_pairs(len(space), len(choices))
    is_final = _final(space, state, states, steps.same_episode, final, ends, infer)
    if final is not None:
        steps.cut("its state is final", spread(state[:-1], is_final))
    # Rows from before a sensor was fitted, or after it was removed, are no sign of a missing key.
    outside = np.ones(len(state), dtype=bool)
    outside[first(state >= 0) : len(state) - first(state[::-1] >= 0)] = False
    if np.count_nonzero(outside) >= FEW_ROWS:
        steps.cut("the state was not yet or no longer logged", outside[:-1])
    steps.cut("the state is missing", state[:-1] < 0, _fill(states))
    steps.cut("the action is missing", action[:-1] < 0, _fill(actions))
    steps.cut("the next row's state is missing", state[1:] < 0, _fill(states))
    steps.check(source)
    taken = slice(None) if steps.joined.all() else steps.joined
    lost, acted = action[(state < 0) & (action >= 0)], action[:-1][taken]
    if np.count_nonzero(lost != acted[0]) > 1 and not np.ptp(acted) and _fill(actions):
        raise InputError(
            f"{source}: all actions but one are in rows with no state. {_fill(actions)}"
        )
    has_readings = any(
        x.attribute.is_measured or x.attribute.origin.is_context or x.column.lags for x in columns
    )
    sides = [
        tuple(x.codes if x.numbers is None else x.numbers for x in y) for y in (states, actions)
    ]
    log = Log(
        space,
        choices,
        state[:-1][taken],
        acted,
        state[1:][taken],
        episode=None
        if steps.same_episode.all()
        else np.cumsum(~steps.same_episode, dtype=np.int32)[taken],
        final=space.labels(is_final),
        rows=steps.size,
        left_out=steps.reasons(),
        step=steps.length,
        is_shuffled=steps.is_shuffled,
        readings=Readings(sides[0], sides[1], np.flatnonzero(steps.joined))
        if has_readings
        else None,
    )
    return _with_lags(log, columns) if any(each.column.lags for each in columns) else log


def _fill(columns: Sequence[Encoded]) -> str:
    """What may mend the column that is most often empty, unless the user has settled that."""
    column = max(columns, key=lambda each: np.count_nonzero(each.codes < 0)).column
    return _FILL.format(column.name) * (not column.is_settled)


def _with_lags(log: Log, columns: Sequence[Encoded]) -> Log:
    """The log whose states also hold the earlier values that were asked for."""
    own, actions = log.states.attributes, log.actions.attributes
    lags = [
        lag_of(each.attribute, back + 1, each.column.role == "action")
        for each in columns
        for back in range(each.column.lags)
    ]
    check_distinct("column", [each.name for each in (*own, *lags, *actions)])
    assert log.readings is not None
    readings = log.readings.with_lags(own, actions, lags)
    parts = [
        provisional(cut(lag, values, _FIRST_CELLS // 2)) if lag.is_measured else lag
        for lag, values in zip(lags, readings.after.T[len(own) :], strict=True)
    ]
    return recut(log, (*own, *parts), log.actions, readings)


def _positions(columns: Sequence[Encoded], kind: str) -> tuple[Space, Codes]:
    """The space that the columns make, and each step's position in it; −1 where one is missing."""
    parts = [each.attribute for each in columns]
    if len(columns) == 1:
        return Space.product(parts, kind), columns[0].codes
    if not (whole := np.all([each.codes >= 0 for each in columns], axis=0)).any():
        raise InputError(f"No row has every column of the {kind}. {_fill(columns)}")
    codes: Any = [each.codes[whole] for each in columns]
    space, positions = combine(parts, codes, kind), np.full(len(whole), -1, dtype=np.int32)
    positions[whole] = space.locate(codes)
    return space, positions


def _kinds(states: Space) -> Codes:
    """An automatic cell or the context ends nothing, so states are told apart by the rest alone."""
    kinds = np.zeros(len(states), dtype=np.int64)
    for part, codes in zip(states.attributes, states.codes(), strict=True):
        if part.origin.cut != "automatic" and not part.origin.is_context:
            kinds = np.unique(kinds * len(part.labels) + codes, return_inverse=True)[1]
    return kinds.astype(np.int32)


def _final(
    states: Space,
    state: Codes,
    columns: Sequence[Encoded],
    same_episode: Mask,
    named: Any,
    ends: Mask | None,
    infer: bool,
) -> Mask:
    with located("final"):
        labels = as_labels(() if named is None or isinstance(named, Mapping) else named)
        final = states.mask([states.parse(x) if isinstance(x, str) else x for x in labels])
        final |= isinstance(named, Mapping) and states.mask(where=named)
    if columns[-1].attribute.origin.is_ending:
        return final | states.mask(where={columns[-1].attribute.name: [True]})
    if ends is None and not (infer and (named is None or final.any())):
        return final
    kinds = _kinds(states)
    if ends is not None:
        return final | np.isin(kinds, kinds[state[ends]])
    kind = spread(state, kinds, -1)
    moves = kind[1:] != kind[:-1]
    for _, part, _, numbers in columns:  # readings that go on changing within a bin have not ended
        if part.origin.cut == "edges" and numbers is not None and not part.origin.is_context:
            moves |= numbers[1:] != numbers[:-1]
    left, last = kind[:-1][same_episode & moves], kind[np.append(~same_episode, True)]
    ending = ending_states(kinds.max() + 1, left[left >= 0], last[last >= 0])
    return np.asarray(final | (ending[kinds] & (kinds.max() > 0)))
