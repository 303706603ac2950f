"""Logs: tables in which a row holds a state and the action taken in it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import attrs
import numpy as np

from fpdframe.core.attributes import Label, Where
from fpdframe.core.errors import InputError
from fpdframe.core.log import Log
from fpdframe.io.logs.amounts import AmountReader, kept, numeric_columns, stamp_of
from fpdframe.io.logs.assembly import assemble, with_lags
from fpdframe.io.logs.clock import from_time
from fpdframe.io.logs.columns import Columns, Encoded, declare, encode
from fpdframe.io.logs.links import Pace, link_rows
from fpdframe.io.tables.cells import release_memory
from fpdframe.io.tables.table import Column, Source, Table, read_table


def read_log(
    source: Source,
    *,
    states: Columns,
    actions: Columns,
    context: Columns = (),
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
            by default they are its own values, sorted, or it is a measurement. ``lags`` adds so
            many earlier values. A list of names takes the defaults.
        actions: The columns that make up an action, in the same form.
        context: The columns that matter and that no action can move, in the same form.
            ``{"from_time": "hour"}``, ``"weekday"`` or ``"month"`` takes one from the times.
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
    declared = [
        *declare("state", states),
        *declare("context", context),
        *declare("action", actions),
    ]
    has_clock = any(each.from_time for each in declared)
    pace = Pace(step, max_gap, repeated, timezone)
    if time is None:
        _refuse_without_time(
            time_of_day=time_of_day, step=step, max_gap=max_gap, repeated=repeated,
            timezone=timezone, date_order=date_order, time_format=time_format,
        )  # fmt: skip
    columns = {
        each.key: Column(
            each.name, holds="numbers" if each.attribute and each.attribute.edges else "labels"
        )
        for each in declared
        if each.from_time is None
    }
    if time is not None:
        columns["time"] = Column(time, holds=None if time_format or has_clock else "times")
    if time_of_day is not None:
        columns["time of day"] = Column(time_of_day)
    if episode is not None:
        columns["episode"] = Column(episode, holds="labels")
    read = partial(read_table, encoding=encoding, decimal=decimal, sheet=sheet, missing=missing)
    stamp, table = stamp_of(source), read(source, columns)
    _refuse_stray_position(table, columns)

    clock = None if time_of_day is None else "time of day"
    times = None
    if time is not None:
        times = table.times(
            "time", time_of_day=clock, date_order=date_order, time_format=time_format
        )
    clocks = {
        each.key: from_time(table, times, each, time, timezone)
        for each in declared
        if each.from_time
    }
    links = link_rows(
        table, times, None if episode is None else table.labels("episode").codes[0], pace
    )
    links.check(table.source)

    # A row with no time or episode may be a note or a total, so its values make no labels.
    placed = table.without(~links.placed)
    sides: tuple[list[Encoded], list[Encoded]] = [], []
    for each in declared:
        part, codes, numbers = clocks.get(each.key) or encode(placed, each)
        codes = links.arrange(codes[links.placed] if each.from_time else codes)
        sides[each.role == "action"].append(
            Encoded(part, codes, None if numbers is None else links.arrange(numbers))
        )
    name, rows, others = table.source, len(table), numeric_columns(table)
    del table, placed, times
    release_memory()

    log = with_lags(
        assemble(*sides, links, episode is not None, final, name), declared, *sides, links
    )
    ends = log.is_final[log.next_state] & ~log.is_final[log.state] if log.final else np.False_
    amounts = AmountReader(read, kept(source), stamp, columns, links, ends)
    return attrs.evolve(log, rows=rows, columns=amounts, other_columns=others, step=links.step)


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
