"""Logs: tables in which a row holds a state and the action taken in it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fpdframe.core.arrays import Mask
from fpdframe.core.attributes import Label, Where, as_labels
from fpdframe.core.endings import ending_states
from fpdframe.core.errors import InputError, located
from fpdframe.core.limits import check_pairs
from fpdframe.core.log import Log
from fpdframe.core.space import Space
from fpdframe.io.logs.amounts import AmountReader, kept, stamp_of
from fpdframe.io.logs.columns import Columns, declare, encode
from fpdframe.io.logs.links import Pace, link_rows
from fpdframe.io.tables.cells import Codes, release_memory
from fpdframe.io.tables.table import Column, Source, Table, read_table


def read_log(
    source: Source,
    *,
    states: Columns,
    actions: Columns,
    time: str | int | None = None,
    episode: str | int | None = None,
    final: Iterable[Label] | Where | None = None,
    time_of_day: str | int | None = None,
    step: str | float | None = None,
    max_gap: str | float | None = None,
    repeated: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    missing: Sequence[str | float] = (),
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
) -> Log:
    """Read the transitions of a log, in which a row holds a state and the action taken in it.

    A row begins a transition if it has a state and an action, and the next row of its episode
    comes one step later and has a state. ``left_out`` of the result counts the other rows.
    Any other column of numbers can be named by a wish, as a reward or a cost.

    Args:
        source: A DataFrame, or the path of a CSV file, a workbook or a Parquet file.
        states: The columns that make up a state, the first varying slowest, as in
            ``{"Ti": {"edges": [18, 20]}, "mode": {}}``. ``edges`` cuts a number into bins, which
            ``labels`` may name. Without edges, ``labels`` lists the column's values in order;
            by default they are its own values, sorted. A list of names takes that default.
        actions: The columns that make up an action, in the same form.
        time: The column that orders the rows, by name or by position from 0. Without it the
            rows are taken in the order of the table.
        episode: The column that tells separate runs apart. No transition joins two of them.
            A state that ends an episode and is never left is final.
        final: Further states that end an episode, as labels or as conditions on the columns.
            An empty list says that none does.
        time_of_day: The column of times of day, if ``time`` holds only the dates.
        step: The time from one row to the next, such as ``"15 min"``, or a number if the times
            are numbers. By default it is the commonest spacing.
        max_gap: For rows at uneven times, in place of ``step``: the longest time that a
            transition may take. With ``math.inf`` the times only order the rows.
        repeated: What to do with rows that share a time: take the ``"first"`` or the ``"last"``,
            or ``"keep"`` all as successive steps. By default they are an error.
        timezone: The zone of times that state none, such as ``"Europe/Prague"``, so that changes
            to and from daylight saving make no gap and no repeat.
        date_order: ``"dmy"``, ``"mdy"`` or ``"ymd"``, where the dates do not show it.
        time_format: The spelling of unusual times, in the codes of ``strptime``.
        decimal: The decimal mark, ``"."`` or ``","``, where the numbers do not show it.
        missing: Cells that stand for "no value", such as ``["NA", -999]``.
        sheet: The sheet of a workbook, where several have the columns.
        encoding: The encoding of a text file.
    """
    declared = {"state": declare("states", states), "action": declare("actions", actions)}
    pace = Pace(step, max_gap, repeated, timezone)
    if time is None:
        _refuse_without_time(
            time_of_day=time_of_day, step=step, max_gap=max_gap, repeated=repeated,
            timezone=timezone, date_order=date_order, time_format=time_format,
        )  # fmt: skip
    columns = {
        f"{kind} {name}": Column(name, holds="numbers" if part and part.edges else "labels")
        for kind, parts in declared.items()
        for name, part in parts.items()
    }
    if time is not None:
        columns["time"] = Column(time, holds="times" if time_format is None else None)
    if time_of_day is not None:
        columns["time of day"] = Column(time_of_day)
    if episode is not None:
        columns["episode"] = Column(episode, holds="labels")
    read = partial(read_table, encoding=encoding, decimal=decimal, sheet=sheet, missing=missing)
    stamp, table = stamp_of(source), read(source, columns)
    _refuse_stray_position(table, columns)

    clock = None if time_of_day is None else "time of day"
    links = link_rows(
        table,
        None
        if time is None
        else table.times("time", time_of_day=clock, date_order=date_order, time_format=time_format),
        None if episode is None else table.labels("episode").codes[0],
        pace,
    )
    links.check(table.source)

    # A row with no time or episode may be a note or a total, so its values make no labels.
    placed = table.without(~links.placed)
    state_space, state = encode(placed, "state", declared["state"])
    action_space, action = encode(placed, "action", declared["action"])
    check_pairs(len(state_space), len(action_space))
    name, rows = table.source, len(table)
    del table, placed
    release_memory()

    state, action = links.arrange(state), links.arrange(action)
    is_final = _final(state_space, state, None if episode is None else links.same_episode, final)
    if final is not None:
        links.cut("its state is final", is_final[state[:-1]] & (state[:-1] >= 0))
    links.cut("the state is missing", state[:-1] < 0)
    links.cut("the action is missing", action[:-1] < 0)
    links.cut("the next row's state is missing", state[1:] < 0)
    links.check(name)
    taken = slice(None) if links.joined.all() else links.joined
    ends = (
        is_final[state[1:][taken]] & ~is_final[state[:-1][taken]] if is_final.any() else np.False_
    )
    return Log(
        state_space,
        action_space,
        state[:-1][taken],
        action[:-1][taken],
        state[1:][taken],
        rows=rows,
        left_out=links.left_out,
        episode=None
        if episode is None
        else (np.cumsum(~links.same_episode, dtype=np.int32))[taken],
        final=state_space.labels(is_final),
        columns=AmountReader(read, kept(source), stamp, columns, links, ends),
    )


def _final(states: Space, state: Codes, same_episode: Mask | None, named: Any) -> Mask:
    """The named states, and those that end declared episodes and are never left."""
    with located("final"):
        if isinstance(named, Mapping):
            final = states.mask(where=named)
        else:
            labels = as_labels(() if named is None else named)
            final = states.mask([states.parse(x) if isinstance(x, str) else x for x in labels])
    if same_episode is not None and (named is None or final.any()):
        left = state[:-1][same_episode & (state[1:] != state[:-1])]
        last = state[np.append(~same_episode, True)]
        final |= ending_states(len(states), left[left >= 0], last[last >= 0])
    return final


def _refuse_stray_position(table: Table, columns: Mapping[str, Column]) -> None:
    """A position that lands on a named column shows that the table is not laid out as thought."""
    named = {table.position(key): key for key, column in columns.items() if column.names}
    for key, column in columns.items():
        if not column.names and (position := table.position(key)) in named:
            raise InputError(
                f"{table.source}: the {key} is given as position {position}, but that column is "
                f"the {named[position]}. Give the column by its name."
            )


def _refuse_without_time(**keys: object) -> None:
    for key, value in keys.items():
        if value is not None:
            raise InputError(f'{key} needs the column of times. Name it, as in time = "timestamp".')
