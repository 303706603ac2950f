"""Putting a log's rows in order, and finding which of them are one step apart."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask, Positions
from fpdframe.core.errors import InputError, unknown
from fpdframe.io.cells import Codes, first
from fpdframe.io.pace import LONGEST, SHORTEST, read_span, span_text, usual_step
from fpdframe.io.table import Table, Times
from fpdframe.io.zones import localise

_REPEATS = ("first", "last", "keep")
#: If more than this share of the rows come early, the log has no usual step.
_MOST_EARLY = 0.1


@attrs.frozen
class Pace:
    """What the user says of a log's times; see :func:`fpdframe.io.read_log`."""

    step: str | float | None
    max_gap: str | float | None
    repeated: str | None
    timezone: str | None

    def __attrs_post_init__(self) -> None:
        if self.repeated not in (None, *_REPEATS):
            raise unknown("value of repeated", self.repeated, _REPEATS)
        if self.step is not None and self.max_gap is not None:
            raise InputError("Give step for evenly spaced rows or max_gap for uneven, not both.")


@attrs.define(eq=False)
class Chain:
    """Rows in the order in which they happened, each linked to the next or not."""

    rows: Positions
    #: For each row but the last, whether it begins a transition.
    links: Mask
    #: How many rows begin none, by the first reason found.
    left_out: dict[str, int] = attrs.field(factory=dict)

    def count(self, reason: str, rows: Any) -> None:
        """Record rows that begin no transition."""
        if rows:
            self.left_out[reason] = self.left_out.get(reason, 0) + int(rows)

    def cut(self, reason: str, broken: Mask) -> None:
        """Break the marked links."""
        self.count(reason, np.count_nonzero(self.links & broken))
        self.links &= ~broken


def chain_rows(table: Table, times: Times | None, episodes: Codes | None, pace: Pace) -> Chain:
    """Order the rows by episode and time, and link those that are one step apart."""
    placed = np.ones(len(table), dtype=bool) if episodes is None else episodes >= 0
    dropped = {"the episode is missing": np.count_nonzero(~placed)}
    rows = _by_episode(np.flatnonzero(placed), episodes)
    if times is not None:
        rows, times = _oldest_first(table, rows, times, episodes, pace.timezone)
        dropped["the time is missing"] = np.count_nonzero(placed & ~times.known)
        placed &= times.known
        rows = _by_time(table, rows, times, episodes)
        rows, repeats = _without_repeats(table, rows, times, episodes, pace.repeated)
        dropped["another row has the same time"] = repeats

    chain = Chain(rows, np.ones(max(len(rows) - 1, 0), dtype=bool))
    last = "it is the last row" if episodes is None else "it is the last row of its episode"
    chain.count(last, min(len(rows), 1))
    chain.cut(last, ~_same_episode(rows, episodes))
    for reason, count in dropped.items():
        chain.count(reason, count)
    if times is not None:
        _cut_gaps(table, chain, times, pace)
    # An even step would show whether a row that has no place belongs between two others.
    if not placed.all() and (times is None or pace.max_gap is not None):
        crosses = np.diff(np.cumsum(~placed)[rows]) != 0
        chain.cut("the next row may be one with no time or episode", crosses)
    return chain


def _same_episode(rows: Positions, episodes: Codes | None) -> Mask:
    if episodes is None:
        return np.ones(max(len(rows) - 1, 0), dtype=bool)
    ordered = episodes[rows]
    return np.asarray(ordered[1:] == ordered[:-1])


def _spacings(rows: Positions, times: Times) -> NDArray[Any]:
    return np.diff(times.values[rows])


def _by_episode(rows: Positions, episodes: Codes | None) -> Positions:
    if episodes is None or not len(rows):
        return rows
    # NumPy sorts integers of 16 bits or fewer in linear time.
    keys = episodes[rows].astype(np.min_scalar_type(episodes.max()))
    return rows[np.argsort(keys, kind="stable")]


def _oldest_first(
    table: Table, rows: Positions, times: Times, episodes: Codes | None, timezone: str | None
) -> tuple[Positions, Times]:
    """The rows that have a time, turned round if the table mostly runs backwards."""
    rows = rows if times.known.all() else rows[times.known[rows]]
    spacings, same = _spacings(rows, times), _same_episode(rows, episodes)
    is_reversed = np.count_nonzero((spacings < 0) & same) > np.count_nonzero((spacings > 0) & same)
    if is_reversed:
        rows = _by_episode(rows[::-1], episodes)
    if timezone is not None and times.kind != "instant":
        if times.kind != "local":
            raise InputError(f"{table.source}: timezone needs dates, and the times have none.")
        times = localise(table, times, episodes, bool(is_reversed), timezone)
        rows = rows[times.known[rows]]
    return rows, times


def _by_time(table: Table, rows: Positions, times: Times, episodes: Codes | None) -> Positions:
    backwards = (_spacings(rows, times) < 0) & _same_episode(rows, episodes)
    if not backwards.any():
        return rows
    if times.kind == "clock":
        raise table.error(
            "time",
            rows[first(backwards) + 1],
            "which is out of order and has no date. Name the column of dates as time, and this "
            "one as time_of_day; or remove the key time to take the rows as they come.",
        )
    return _by_episode(rows[np.argsort(times.values[rows], kind="stable")], episodes)


def _without_repeats(
    table: Table, rows: Positions, times: Times, episodes: Codes | None, repeated: str | None
) -> tuple[Positions, int]:
    repeats = (_spacings(rows, times) == 0) & _same_episode(rows, episodes)
    if repeated == "keep" or not repeats.any():
        return rows, 0
    if repeated is None:
        earlier, later = sorted(rows[first(repeats) :][:2])
        remedies = [
            "If the log holds several runs, name their column with episode. " * (episodes is None),
            'If the clocks went back, set the zone, as in timezone = "Europe/Prague". '
            * (times.kind == "local"),
            'To take one row for each time, set repeated = "first" or "last"; to take them all '
            'as steps, repeated = "keep".',
        ]
        twin = table.place(earlier).removeprefix(f"{table.source}, ")
        raise table.error("time", later, f"a repeated time: {twin} has it too. {''.join(remedies)}")
    dropped = np.flatnonzero(repeats) + (repeated == "first")
    return np.delete(rows, dropped), len(dropped)


def _cut_gaps(table: Table, chain: Chain, times: Times, pace: Pace) -> None:
    is_numeric = times.kind == "number"
    spacings = _spacings(chain.rows, times)
    if pace.max_gap is not None:
        longest = read_span("max_gap", pace.max_gap, is_numeric)
        reason = f"a gap follows (over {span_text(longest, is_numeric)})"
        # 0.8 − 0.7 is a little over 0.1.
        chain.cut(reason, spacings > longest * (1 + 1e-6 * (spacings.dtype.kind == "f")))
        return
    advances = chain.links & (spacings > 0)
    if pace.step is not None:
        step = read_span("step", pace.step, is_numeric)
    elif advances.any():
        step = usual_step(spacings[advances])
    else:
        return
    usual = span_text(step, is_numeric)
    early = advances & (spacings <= SHORTEST * step)
    if pace.step is None and np.count_nonzero(early) > _MOST_EARLY * np.count_nonzero(advances):
        row = first(early)
        raise table.error(
            "time",
            chain.rows[row + 1],
            f"only {span_text(spacings[row], is_numeric)} after the time before it, although the "
            f"commonest step is {usual}; the rows are unevenly spaced. Set step to the time that "
            "one transition takes, or max_gap to the longest that it may take (inf for any).",
        )
    chain.cut(f"a gap follows (the step is {usual})", spacings >= LONGEST * step)
    chain.cut(f"the next row comes early (the step is {usual})", early)
