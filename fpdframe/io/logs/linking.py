"""From a table's rows to steps: put them in order, and link those that are one step apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError, located
from fpdframe.io.logs.columns import OFF_AIR, Declared, cast
from fpdframe.io.logs.grid import merged, resampled
from fpdframe.io.logs.order import oldest_first, refuse_repeat, sort_rows
from fpdframe.io.logs.pace import LONGEST, SHORTEST, Pace, span_text, usual_step
from fpdframe.io.logs.signs import has_times
from fpdframe.io.logs.steps import GAP, Steps
from fpdframe.io.tables.cells import NOT_AVAILABLE, Cells, Codes, first
from fpdframe.io.tables.table import FILE, Table
from fpdframe.io.tables.times import Times

#: If more than this share of the rows come early, the log has no usual step.
_MOST_EARLY = 0.1


def link_rows(
    table: Table,
    times: Times | None,
    stops: Mask,
    pace: Pace,
    episode: Declared,
    states: Sequence[str],
) -> tuple[Steps, Times | None]:
    """The steps and the time of each. An episode also ends at each row that ``stops`` marks.

    ``states`` has the keys of the state's columns.
    """
    named, size = table.columns.get("key episode"), len(table.rows)
    episodes = np.zeros(size, np.int8) if named is None else cast(named, episode).data
    if not named and times and stops.any() and stops[:-1][np.diff(times.values) <= 0].all():
        episodes = np.append(0, stops[:-1]).cumsum()  # the clock may start again after each flag
    if times is None:
        order = sort_rows(placed := episodes >= 0, episodes)
    else:
        order, times = oldest_first(table.columns["key time"], times, episodes, pace.timezone)
        placed = (episodes >= 0) & times.known
    same = (np.diff(episodes[order]) == 0) & ~stops[order][:-1]
    absent = NOT_AVAILABLE + OFF_AIR * ("key name" in table.columns)
    steps = Steps(order, pace.repeated, same, same.copy(), size, absent)
    remedy = 'Fill those cells in, or set missing = [""].' * (not episode.is_settled)
    steps.count("the episode is missing", np.count_nonzero(episodes < 0), remedy)
    steps.count("the time is missing", np.count_nonzero(~placed & (episodes >= 0)), remedy)
    if not placed.any():
        steps.check(table.source)
    if any(key.startswith("next ") for key in table.columns):
        return steps, times and times.take(order)
    if times is None:
        _link_in_turn(
            steps, table, has_times(table, episodes, pace.is_in_order) or named is not None
        )
    else:
        times = _link_by_time(steps, table, times, pace, states)
    if steps.grid is not None and stops.any():
        raise InputError("terminal and truncated need a row for each step. Use episode or final.")
    # An even step would show whether a row that has no place belongs between two others.
    if not placed.all() and steps.grid is None and (times is None or pace.max_gap is not None):
        skips = np.diff(np.cumsum(~placed)[steps.order]) != 0
        steps.cut("the next row may be one with no time or episode", skips)
    return steps, times


def _link_in_turn(steps: Steps, table: Table, is_stamped: bool) -> None:
    if table.from_paths - {"key episode"}:
        raise InputError(
            f"{table.source}: the folders do not keep the order of the rows. Set time."
        )
    if table.rows[-1] >= FILE or table.empty_rows:
        rows = table.rows.to_numpy()[steps.order]
        steps.cut("it is the last row of its file", np.diff(rows // FILE) != 0)
        if not is_stamped:  # nothing else would show a step at which every reading failed
            follows = np.diff(np.searchsorted(table.empty_rows, rows)) > 0
            steps.cut("a row of empty cells follows", follows)


def _link_by_time(
    steps: Steps, table: Table, times: Times, pace: Pace, states: Sequence[str]
) -> Times:
    cells, is_numeric = table.columns["key time"], times.kind == "number"
    step, longest, even = (pace.span(key, is_numeric) for key in ("step", "max_gap", "resample"))
    gap = f"{GAP} (over {span_text(longest or 0, is_numeric)})"
    rows, times = np.arange(len(table.rows), dtype=np.int32)[steps.order], times.take(steps.order)
    own = [each.values.index for key, each in table.columns.items() if key.startswith("column ")]
    steps.hints = _hints(table, times)
    if even:
        observed = _rows_of(table, [table.columns[key].values.index for key in states])[rows]
        with located(table.source):
            grid, moments = resampled(times, steps.episodes, observed, even, longest)
            silent = grid.silent(times.known, "The log")
        steps.lay_on(grid)
        steps.length = None if is_numeric else span_text(even, is_numeric)
        steps.cut(gap, silent[1:] | silent[:-1])
        return moments
    if any(len(index) < len(table.rows) for index in own):
        grid, kept = merged(times.values, steps.episodes, _rows_of(table, own)[rows])
        steps.lay_on(grid)
        rows, times = rows[kept], times.take(kept)
    spacings = np.diff(times.values)
    if pace.repeated != "keep" and (repeats := steps.same_episode & (spacings == 0)).any():
        if pace.repeated is None:
            raise refuse_repeat(cells, rows[first(repeats) :][:2], steps.hints)
        kept = np.flatnonzero(~np.roll(np.append(repeats, False), pace.repeated == "first"))
        steps.count("another row has the same time", len(rows) - len(kept))
        steps.same_episode, steps.joined = steps.same_episode[~repeats], steps.joined[~repeats]
        steps.order, rows, times = rows[kept], rows[kept], times.take(kept)
        spacings = spacings[~repeats]
    if longest is not None:  # 0.8 − 0.7 is a little over 0.1
        steps.cut(gap, spacings > longest * (1 + 1e-6 * (spacings.dtype.kind == "f")))
    elif (steps.joined & (spacings > 0)).any():
        _cut_gaps(steps, cells, rows, spacings, step, is_numeric)
    return times


def _rows_of(table: Table, indexes: Sequence[pd.Index]) -> Mask:
    """Marks the rows that any of some columns has."""
    used = np.zeros(len(table.rows), dtype=bool)
    for index in indexes:
        used[table.rows.searchsorted(index) if len(index) < len(used) else slice(None)] = True
    return used


def _hints(table: Table, times: Times) -> str:
    several = "If the log holds several runs, name their column with the key episode"
    several += "; if a row holds one sensor's reading, set long" * ("key name" not in table.columns)
    several += ". "
    clocks = 'If the clocks went back, give the zone, as in timezone = "Europe/Prague". '
    return several * ("key episode" not in table.columns) + clocks * (times.kind == "local")


def _cut_gaps(
    steps: Steps,
    cells: Cells,
    rows: Codes,
    spacings: Any,
    given: float | None,
    is_numeric: bool,
) -> None:
    advances = steps.joined & (spacings > 0)
    step = given or usual_step(spacings[advances])
    usual, early = span_text(step, is_numeric), advances & (spacings <= SHORTEST * step)
    # A row that closely follows another shortens the next spacing, but is no part of the pace.
    paces = np.diff(spacings[advances].cumsum()[~early[advances]]) if early.any() else spacings[:0]
    pace = span_text(usual_step(paces), is_numeric) if len(paces) else usual
    steps.length, value = (None, pace) if is_numeric else (usual, f'"{pace}"')
    remedy = (given is None) * (
        f"If the rows are events, whose values hold until the next, set resample = {value}, so "
        "that shares are of time. If not, they are steps that are unevenly spaced. Set step to the "
        "time that one takes, or max_gap to the longest that it may take (inf for any)."
    )
    if remedy and np.count_nonzero(early) > _MOST_EARLY * np.count_nonzero(advances):
        only = f"only {span_text(spacings[first(early)], is_numeric)} after the time before it"
        complaint = f"{only}, although the commonest step is {usual}. {remedy}"
        raise cells.error(rows[first(early) + 1], complaint)
    steps.cut(f"{GAP} (the step is {usual})", spacings >= LONGEST * step, remedy)
    steps.cut(f"the next row comes early (the step is {usual})", early, remedy)
