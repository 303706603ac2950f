"""Logs: read the table, order its rows, link them into steps, and make transitions."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from fpdframe.core.attributes import Label, Where
from fpdframe.core.cells import bounds_in
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.core.limits import memory_named
from fpdframe.core.log import Log
from fpdframe.io.logs import signs
from fpdframe.io.logs.amounts import AmountReader, kept, stamp_of
from fpdframe.io.logs.assembly import assemble, encode, with_endings
from fpdframe.io.logs.chains import chained, check_next
from fpdframe.io.logs.columns import Columns, Declared, declare, from_time
from fpdframe.io.logs.linking import link_rows
from fpdframe.io.logs.marks import read_marks, refuse_endings
from fpdframe.io.logs.pace import Pace
from fpdframe.io.logs.steps import Steps
from fpdframe.io.tables.cells import spread
from fpdframe.io.tables.header import Column, Wanted, fold
from fpdframe.io.tables.spellings import ORDERS
from fpdframe.io.tables.table import Source, Table, read_table
from fpdframe.io.tables.times import read_times

_NUMBER = re.compile(r"\s*([-+]?[\d.,]+([eE][-+]?\d+)?|nan)?\s*")


@memory_named
def read_log(
    source: Source,
    *,
    states: Columns,
    actions: Columns,
    context: Columns = (),
    amounts: Columns = (),
    time: str | int | None = None,
    episode: str | int | None = None,
    final: Iterable[Label] | Where | None = None,
    next_state: Mapping[str, str] | None = None,
    terminal: str | int | Mapping[str, Any] | None = None,
    truncated: str | int | Mapping[str, Any] | None = None,
    long: Mapping[str, str] | None = None,
    resample: str | float | None = None,
    header: bool | None = None,
    time_of_day: str | int | None = None,
    step: str | float | None = None,
    max_gap: str | float | None = None,
    repeated: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    missing: Sequence[str | float] | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
) -> Log:
    """Read the transitions of a log. :doc:`Logs and tables </files>` explains every key.

    A row begins a transition if it has a state and an action, and the next row of its episode
    comes one step later and has a state. ``left_out`` of the result counts the other rows.

    Args:
        source: A DataFrame of pandas or Polars; or the path of a CSV file, a workbook, a Parquet
            file or a folder of those, a pattern such as ``"2026-*.csv"``, or a list of these.
        states: The columns that make up a state, the first varying slowest, as in
            ``{"Ti": {"edges": [18, 20]}, "mode": {}}``. A list of names takes the defaults.
        actions: The columns that make up an action, in the same form.
        context: The columns that matter and that no action can move.
        amounts: Keys for the columns that wishes name as a reward or a cost, if they need any.
        time: The column that orders the rows, by name or by position from 0; or ``False`` if
            they are in order, whatever a column suggests.
        episode: The column that tells separate runs apart. No transition joins two of them.
        final: The states that end an episode, as labels or as conditions on the columns.
    """
    declared = [
        *declare("state", states, missing),
        *declare("context", context, missing),
        *declare("action", actions, missing),
    ]
    pace, pairs = Pace(step, max_gap, resample, repeated, timezone), dict(next_state or {})
    check_next(declared, pairs)
    timed = {"time_of_day": time_of_day, "date_order": date_order, "time_format": time_format}
    for key, value in (timed | attrs.asdict(pace) | {"long": long}).items():
        if value is not None and value is not False and (time is None or time is False):
            raise InputError(f'{key} needs the column of times. Name it, as in time = "timestamp".')
    if time is False:
        time, pace = None, attrs.evolve(pace, is_in_order=True)
    if date_order not in (None, *ORDERS):
        raise unknown("date_order", date_order, ORDERS)
    if long is not None and (not isinstance(long, Mapping) or set(long) != {"name", "value"}):
        raise InputError('long must name two columns, as in { name = "sensor", value = "state" }.')
    if resample is None and any(each.combine for each in declared):
        raise InputError('combine joins the rows within a step. Set resample, as in "15 min".')

    keys: dict[str, Any] = {"time": time, "time_of_day": time_of_day, "episode": episode}
    flags = {"terminal": terminal, "truncated": truncated}
    keys |= {key: _flag_column(key, named) for key, named in flags.items()} | dict(long or {})
    needs_wall = resample or any(each.from_time for each in declared)
    holds = "text" if time_format else "wall times" if needs_wall else "times"
    reader = partial(read_table, header=header, encoding=encoding, decimal=decimal, sheet=sheet)
    read = partial(_read, reader, _keyed(keys, pairs, holds), declared)
    stamp, table = stamp_of(source), read(source, [])

    (other,), times = declare("amount", [""], missing), None
    if time is not None:
        dates, clocks = table.columns["key time"], table.columns.get("key time_of_day")
        times = read_times(dates.without(other.missing), clocks, date_order, time_format)
    ended, cut_off = (signs.read_flags(table, *each) for each in flags.items())
    said = keys | {"next_state": next_state}
    said["states"] = [each.name for each in declared if each.role == "state"]
    doubt = partial(signs.refuse_unnamed, table, keys=said, read=partial(reader, source))
    try:
        steps, times = link_rows(
            table,
            times,
            ended | cut_off,
            pace,
            other._replace(role="episode"),
            [x.key for x in declared if x.role == "state"],
        )
    except InputError:
        if episode is None and not (ended | cut_off).any():  # an unnamed column may be the cause
            links = np.ones(len(table.rows) - 1, dtype=bool)
            steps = Steps(slice(None), None, links, links, len(table.rows), "")
            signs.refuse_resets(doubt(steps), steps)
        raise
    resets = doubt(steps)
    values = [
        from_time(times, x) if x.from_time else steps.values(table.rows, table.columns[x.key], x)
        for x in declared
        if x.name not in pairs
    ]
    ended, stops = ended[steps.order], (ended | cut_off)[steps.order]
    order = steps.order
    if pairs:
        values, rows = chained(table, steps, declared, values, stops)
        ended = ended[rows] & (np.asarray(steps.originals) < 0)
    steps.refuse_changes(table.source, values)

    name, flag = table.source, table.columns.get("key terminal")
    others = [x for _, x, top in table.others if x and all(map(_NUMBER.fullmatch, top))]
    is_open = terminal is None and steps.grid is None
    taken = [x.name for x in declare("amount", amounts, missing)]
    anchor = declared[0].name
    marks = read_marks(table, partial(reader, source), anchor, taken) if is_open else {}
    size = len(table.rows)
    del table, times, doubt
    with located(name):
        bounds = bounds_in([final] if isinstance(final, Mapping) else [])
        columns = [encode(*each, time, bounds) for each in zip(values, declared, strict=True)]
    if flag is not None:
        columns, ended = with_endings(columns, steps, ended, flag.values.name)
    has_episodes = episode is not None and episode is not False
    log = assemble(columns, steps, final, ended if flag else None, has_episodes, name)
    if resets:
        endings = log.is_final[log.next_state].sum() if final is None else np.inf
        signs.refuse_resets(resets, steps, endings)
    with located(name):
        refuse_endings(marks, columns, steps, size)

    named = {each.name: each for each in (other, *declared, *declare("amount", amounts, missing))}
    reader_of_amounts = AmountReader(
        read, kept(source), stamp, named, steps, log, steps.order is order
    )
    return attrs.evolve(log, columns=reader_of_amounts, other_columns=tuple(others))


def _flag_column(key: str, named: Any) -> Any:
    """The column of a flag, which may be given with the value that marks a row."""
    if isinstance(named, Mapping) and (len(named) != 1 or np.ndim(*named.values())):
        raise InputError(f"{key} takes one column and its mark, as in {key} = {{ mask = 0 }}.")
    return next(iter(named)) if isinstance(named, Mapping) else named


def _keyed(keys: Mapping[str, Any], pairs: Mapping[str, str], times: Any) -> Wanted:
    """The columns that the keys name."""
    wanted = {f"next {name}": Column([other]) for name, other in pairs.items()}
    for key, name in keys.items():
        if name is not None and name is not False:
            holds = {"time": times, "value": None}.get(key, "labels")
            wanted[f"key {key}"] = Column([name], holds=holds)
    return wanted


def _read(
    reader: Callable[[Source, Wanted], Table],
    keyed: Wanted,
    declared: Sequence[Declared],
    source: Source,
    amounts: Sequence[Declared],
) -> Table:
    """The table, with each declared column under its key, even if the table is long."""
    wanted, columns = dict(keyed), [each for each in (*declared, *amounts) if not each.from_time]
    for each in columns if "key name" not in keyed else ():
        is_numeric = each.role == "amount" or (each.attribute and each.attribute.edges)
        holds: Any = "numbers" if is_numeric else "labels" if each.attribute else None
        wanted.setdefault(each.key, Column([each.name], holds=holds))
    table = reader(source, wanted)
    for key, column in keyed.items():
        if len(cells := table.columns[key].values) < len(table.rows):
            place = table.columns[key].place(table.rows.difference(cells.index)[0])
            raise InputError(f"{place}: this file has no column {column.choices[0]!r}.")
        if type(column.choices[0]) is int and fold(cells.name) in (fold(x.name) for x in declared):
            each = next(x for x in declared if fold(x.name) == fold(cells.name))
            raise InputError(
                f"{table.source}: the {key[4:]} is given as position {column.choices[0]}, but that "
                f"column is the {each.role} {each.name}. Give the column by its name."
            )
    if "key name" in keyed:
        codes, names = table.columns["key name"].distinct()
        for each in columns:
            if not (own := (names.map(fold) == fold(each.name)).to_numpy(bool)).any():
                raise unknown(table.columns["key name"].values.name, each.name, names)
            readings = table.columns["key value"]
            table.columns[each.key] = readings.holding(
                readings.values[spread(codes, own)].rename(each.name)
            )
    return table
