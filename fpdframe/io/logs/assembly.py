"""From encoded columns, in the order in which their rows happened, to a Log."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.attributes import as_labels, check_distinct
from fpdframe.core.cells import bounds_in, combine, cut, provisional, recut
from fpdframe.core.endings import ending_states
from fpdframe.core.errors import InputError, located
from fpdframe.core.limits import check_pairs
from fpdframe.core.log import Log
from fpdframe.core.readings import Readings, lag_of
from fpdframe.core.space import Space
from fpdframe.io.logs.columns import FIRST_CELLS, Declared, Encoded
from fpdframe.io.logs.links import Links


def assemble(
    states: Sequence[Encoded],
    actions: Sequence[Encoded],
    links: Links,
    has_episodes: bool,
    final: Any,
    source: str,
) -> Log:
    """Cut the links that lack a value, and make the transitions of the others."""
    with located("final"):
        bounds = bounds_in([final] if isinstance(final, Mapping) else [])
    states = [_cut_at(each, bounds.get(each.attribute.name, ())) for each in states]
    state_space, state = _positions(states, "state")
    action_space, action = _positions(actions, "action")
    check_pairs(len(state_space), len(action_space))
    is_final = _final(
        state_space, state, states, links.same_episode if has_episodes else None, final
    )
    if final is not None:
        links.cut("its state is final", is_final[state[:-1]] & (state[:-1] >= 0))
    links.cut("the state is missing", state[:-1] < 0)
    links.cut("the action is missing", action[:-1] < 0)
    links.cut("the next row's state is missing", state[1:] < 0)
    links.check(source)
    taken = slice(None) if links.joined.all() else links.joined
    readings = None
    if any(
        each.attribute.is_measured or each.attribute.origin.is_context
        for each in (*states, *actions)
    ):
        readings = _readings(states, actions, links)
    return Log(
        state_space,
        action_space,
        state[:-1][taken],
        action[:-1][taken],
        state[1:][taken],
        left_out=links.left_out,
        episode=np.cumsum(~links.same_episode, dtype=np.int32)[taken] if has_episodes else None,
        final=state_space.labels(is_final),
        readings=readings,
    )


def with_lags(
    log: Log,
    declared: Sequence[Declared],
    states: Sequence[Encoded],
    actions: Sequence[Encoded],
    links: Links,
) -> Log:
    """The log whose states also hold the earlier values that were asked for."""
    parts = {each.attribute.name: each.attribute for each in (*actions, *states)}
    lags = [
        lag_of(parts[column.name], steps, column.role == "action")
        for column in declared
        for steps in range(1, column.lags + 1)
    ]
    if not lags:
        return log
    own = log.states.attributes
    check_distinct("column", [each.name for each in (*own, *lags, *log.actions.attributes)])
    readings = _readings(states, actions, links).with_lags(own, log.actions.attributes, lags)
    for place, lag in enumerate(lags):
        if lag.is_measured:
            lags[place] = provisional(
                cut(lag, readings.after[:, len(own) + place], FIRST_CELLS // 2)
            )
    return recut(log, (*own, *lags), log.actions, readings)


def _readings(states: Sequence[Encoded], actions: Sequence[Encoded], links: Links) -> Readings:
    sides = (
        tuple(each.codes if each.numbers is None else each.numbers for each in side)
        for side in (states, actions)
    )
    return Readings(next(sides), next(sides), np.flatnonzero(links.joined))


def _positions(columns: Sequence[Encoded], kind: str) -> tuple[Space, NDArray[Any]]:
    """The space that the columns make, and each row's position in it; −1 where one is missing."""
    parts = [each.attribute for each in columns]
    if len(columns) == 1:
        return Space.product(parts, kind), columns[0].codes
    whole = np.all([each.codes >= 0 for each in columns], axis=0)
    if not whole.any():
        raise InputError(f"No row has a value in every column of the {kind}.")
    codes = [each.codes[whole] for each in columns]
    space, positions = combine(parts, codes, kind), np.full(len(whole), -1, dtype=np.int32)
    positions[whole] = space.locate(codes)
    return space, positions


def _cut_at(column: Encoded, bounds: Sequence[tuple[float, float]]) -> Encoded:
    """A measurement without edges, cut again with an edge on each bound."""
    if not bounds or column.attribute.origin.cut != "automatic" or column.numbers is None:
        return column
    is_read = ~np.isnan(column.numbers)
    part = cut(column.attribute, column.numbers[is_read], FIRST_CELLS, bounds)
    codes = np.where(is_read, part.locate(column.numbers), -1)
    return Encoded(provisional(part), codes, column.numbers)


def _final(
    states: Space,
    state: NDArray[Any],
    columns: Sequence[Encoded],
    same_episode: Mask | None,
    named: Any,
) -> Mask:
    """The named states, and those that end declared episodes and are never left."""
    with located("final"):
        if isinstance(named, Mapping):
            final = states.mask(where=named)
        else:
            labels = as_labels(() if named is None else named)
            final = states.mask([states.parse(x) if isinstance(x, str) else x for x in labels])
    if same_episode is None or not (named is None or final.any()):
        return final
    # An automatic cell or the context ends nothing, so states are told apart by the rest alone.
    kinds = np.zeros(len(states), dtype=np.int64)
    for part, codes in zip(states.attributes, states.codes(), strict=True):
        if part.origin.cut != "automatic" and not part.origin.is_context:
            kinds = np.unique(kinds * len(part.labels) + codes, return_inverse=True)[1]
    kind = np.append(kinds, -1)[state]
    moves = kind[1:] != kind[:-1]
    for part, _, numbers in columns:  # readings that go on changing within a bin have not ended
        if part.origin.cut == "edges" and numbers is not None and not part.origin.is_context:
            moves |= numbers[1:] != numbers[:-1]
    left, last = (
        kind[:-1][same_episode & moves],
        kind[np.append(~same_episode, True)],
    )
    ending = ending_states(kinds.max() + 1, left[left >= 0], last[last >= 0])
    return np.asarray(final | (ending[kinds] & (kinds.max() > 0)))
