"""Logs: tables in which a row holds a state and the action taken in it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Attribute
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.core.limits import check_pairs
from fpdframe.core.log import Log
from fpdframe.core.space import Space
from fpdframe.io.cells import Codes
from fpdframe.io.chain import Pace, chain_rows
from fpdframe.io.table import Source, Table, read_table

#: For each column's name, a mapping with ``edges``, ``labels``, both or neither; or just names.
Columns: TypeAlias = Mapping[str, Mapping[str, Any]] | Sequence[str]

#: A column of fractions with more distinct values than this is a measurement, not a setting.
_MOST_SETTINGS = 50
_PROBE_ROWS = 10_000
_FEW_EDGES = 24


def read_log(
    source: Source,
    *,
    states: Columns,
    actions: Columns,
    time: str | int | None = None,
    episode: str | int | None = None,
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
    declared = {"state": _declare("states", states), "action": _declare("actions", actions)}
    pace = Pace(step, max_gap, repeated, timezone)
    if time is None:
        _refuse_without_time(
            time_of_day=time_of_day, step=step, max_gap=max_gap, repeated=repeated,
            timezone=timezone, date_order=date_order, time_format=time_format,
        )  # fmt: skip
    roles = {"time": time, "episode": episode, "time of day": time_of_day}
    columns = {f"{kind} {name}": name for kind, parts in declared.items() for name in parts}
    table = read_table(
        source,
        {**columns, **{role: column for role, column in roles.items() if column is not None}},
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        missing=missing,
    )
    state_space, state = _encode(table, "state", declared["state"])
    action_space, action = _encode(table, "action", declared["action"])
    check_pairs(len(state_space), len(action_space))

    times = episodes = None
    if time is not None:
        clock = None if time_of_day is None else "time of day"
        times = table.times(
            "time", time_of_day=clock, date_order=date_order, time_format=time_format
        )
    if episode is not None:
        episodes = table.labels("episode").codes[0]
    chain = chain_rows(table, times, episodes, pace)

    state, action = state[chain.rows], action[chain.rows]
    chain.cut("the state is missing", state[:-1] < 0)
    chain.cut("the action is missing", action[:-1] < 0)
    chain.cut("the next row's state is missing", state[1:] < 0)
    if not chain.links.any():
        reasons = "; ".join(f"{reason} ({rows:,})" for reason, rows in chain.left_out.items())
        raise InputError(f"{table.source}: no row begins a transition: {reasons}.")
    return Log(
        state_space,
        action_space,
        state[:-1][chain.links],
        action[:-1][chain.links],
        state[1:][chain.links],
        rows=len(table),
        left_out=chain.left_out,
    )


def _refuse_without_time(**keys: object) -> None:
    for key, value in keys.items():
        if value is not None:
            raise InputError(f'{key} needs the column of times. Name it, as in time = "timestamp".')


def _declare(role: str, columns: Columns) -> dict[str, Attribute | None]:
    """Each column's attribute, or None where it depends on the values in the log."""
    if not isinstance(columns, Mapping):
        names = (
            columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
        )
        columns = {name: {} for name in names}
    if not columns:
        raise InputError(f"{role} must name at least one column of the log.")
    with located(role):
        return {name: _attribute(name, keys) for name, keys in columns.items()}


def _attribute(name: object, keys: object) -> Attribute | None:
    if not isinstance(name, str):
        raise InputError(f"Give each column by its name, not by {name!r}.")
    if not isinstance(keys, Mapping):
        raise InputError(
            f"{name} is given as {keys!r}. Write {name} = {{ edges = [...] }} for bins, "
            f"or {name} = {{}} for the column's own values."
        )
    for key, value in keys.items():
        if key not in ("edges", "labels"):
            raise unknown(f"key of {name}", key, ["edges", "labels"])
        if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
            raise InputError(f"The {key} of {name} must be a list, but are {value!r}.")
    if "edges" in keys:
        return Attribute.binned(name, keys["edges"], keys.get("labels"))
    return Attribute(name, keys["labels"]) if "labels" in keys else None


def _encode(
    table: Table, kind: str, declared: Mapping[str, Attribute | None]
) -> tuple[Space, Codes]:
    """The space that the columns make, and each row's position in it; −1 where one is missing."""
    columns = [_column(table, f"{kind} {name}", name, part) for name, part in declared.items()]
    space = Space.product([part for part, _ in columns], kind)
    positions = columns[0][1]
    for part, codes in columns[1:]:
        positions = np.where((positions | codes) < 0, -1, positions * len(part.labels) + codes)
    return space, positions


def _column(table: Table, key: str, name: str, part: Attribute | None) -> tuple[Attribute, Codes]:
    if part is None:
        # The top of a long log is enough to refuse a measurement, and much quicker.
        if len(table) > 10 * _PROBE_ROWS:
            _refuse_continuous(table, name, table.head(_PROBE_ROWS).labels(key).labels)
        (codes,), labels = table.labels(key)
        if not labels:
            raise InputError(f"{table.source}: the column {name} is empty.")
        _refuse_continuous(table, name, labels)
        return Attribute(name, labels), codes
    if part.edges is None:
        return part, table.codes(key, part.labels)
    return part, _bins(table.numbers(key), part.edges)


def _bins(numbers: Array, edges: Sequence[float]) -> Codes:
    if len(edges) > _FEW_EDGES:
        codes = np.searchsorted(edges, numbers, side="right").astype(np.int32)
    else:
        # A pass for each edge has no branches, and beats a binary search.
        passed = np.zeros(len(numbers), dtype=np.int8)
        for edge in edges:
            passed += numbers >= edge
        codes = passed.astype(np.int32)
    codes[np.isnan(numbers)] = -1
    return codes


def _refuse_continuous(table: Table, name: str, labels: Sequence[Any]) -> None:
    is_crowded = len(labels) > min(_MOST_SETTINGS, max(10, len(table) // 2))
    if is_crowded and isinstance(labels[0], float):
        cuts = np.quantile(labels, [0.2, 0.4, 0.6, 0.8])
        decimals = max(0, -int(np.floor(np.log10(np.diff(cuts).min()))))
        edges = ", ".join(dict.fromkeys(f"{cut:.{decimals}f}" for cut in cuts))
        raise InputError(
            f"{table.source}: {name} looks continuous, with {len(labels):,} or more distinct values "
            f"between {labels[0]:g} and {labels[-1]:g}. Cut it into bins, as in "
            f"{name} = {{ edges = [{edges}] }}, or list its values under labels."
        )
