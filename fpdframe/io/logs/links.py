"""Putting a log's rows in order, and finding which of them are one step apart."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask, Positions
from fpdframe.core.errors import InputError, unknown
from fpdframe.io.logs.order import RowOrder, oldest_first, without_repeats
from fpdframe.io.logs.other_times import has_other_times
from fpdframe.io.logs.pace import LONGEST, SHORTEST, read_span, span_text, usual_step
from fpdframe.io.tables.cells import Codes, first
from fpdframe.io.tables.table import Table, Times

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
class Links:
    """Rows in the order in which they happened, each linked to the next or not."""

    #: The rows of the table that have a time and an episode, where the log has those.
    placed: Mask
    #: The rows in order, as positions among the placed ones; None for all, as they come.
    order: Positions | None
    #: For each row but the last, whether it begins a transition.
    joined: Mask
    #: For each row but the last, whether the next is of its episode.
    same_episode: Mask
    #: How many rows begin none, by the first reason found.
    left_out: dict[str, int] = attrs.field(factory=dict)
    #: The usual step in words, if the rows have dates or times of day.
    step: str | None = None

    def arrange(self, column: NDArray[Any]) -> NDArray[Any]:
        """One value for each placed row, in this order."""
        return column if self.order is None else column[self.order]

    def count(self, reason: str, rows: int | np.integer) -> None:
        """Record rows that begin no transition."""
        if rows:
            self.left_out[reason] = self.left_out.get(reason, 0) + int(rows)

    def cut(self, reason: str, broken: Mask) -> None:
        """Break the marked links."""
        if broken.any():
            self.count(reason, np.count_nonzero(self.joined & broken))
            self.joined &= ~broken

    def check(self, source: str) -> None:
        """Refuse a log with no link left."""
        if not self.joined.any():
            reasons = "; ".join(f"{reason} ({rows:,})" for reason, rows in self.left_out.items())
            raise InputError(f"{source}: no row begins a transition: {reasons}.")


def link_rows(table: Table, times: Times | None, episodes: Codes | None, pace: Pace) -> Links:
    """Order the rows by episode and time, and link those that are one step apart."""
    placed = np.ones(len(table), dtype=bool) if episodes is None else episodes >= 0
    dropped = {"the episode is missing": np.count_nonzero(~placed)}
    if times is None:
        order = RowOrder.of(placed, None, episodes).by_episode()
    else:
        order, times = oldest_first(table, placed, times, episodes, pace.timezone)
        dropped["the time is missing"] = np.count_nonzero(placed & ~times.known)
        placed &= times.known
        order = without_repeats(table, order, times, pace.repeated)
        dropped["another row has the same time"] = np.count_nonzero(placed) - len(order)

    # How many rows without a place come before each ordered row.
    skipped = None if placed.all() else np.cumsum(~placed)[order.rows]
    rows = order.chosen if skipped is None else order.rows - skipped
    links = Links(placed, rows, order.same_episode.copy(), order.same_episode)
    last = "it is the last row" if episodes is None else "it is the last row of its episode"
    links.count(last, len(order) - np.count_nonzero(links.joined))
    for reason, count in dropped.items():
        links.count(reason, count)
    if times is not None:
        _cut_gaps(table, links, order, times.kind == "number", pace)
    elif not has_other_times(table, episodes) and episodes is None:
        # Nothing else would show that this is a step at which every reading failed.
        links.cut("a row of empty cells follows", table.before_empty_rows()[:-1])
    # An even step would show whether a row that has no place belongs between two others.
    if skipped is not None and (times is None or pace.max_gap is not None):
        links.cut("the next row may be one with no time or episode", np.diff(skipped) != 0)
    return links


def _cut_gaps(table: Table, links: Links, order: RowOrder, is_numeric: bool, pace: Pace) -> None:
    spacings = order.spacings
    if pace.max_gap is not None:
        longest = read_span("max_gap", pace.max_gap, is_numeric)
        reason = f"a gap follows (over {span_text(longest, is_numeric)})"
        # 0.8 − 0.7 is a little over 0.1.
        links.cut(reason, spacings > longest * (1 + 1e-6 * (spacings.dtype.kind == "f")))
        return
    advances = links.joined & (spacings > 0)
    if pace.step is not None:
        step = read_span("step", pace.step, is_numeric)
    elif advances.any():
        step = usual_step(spacings, advances)
    else:
        return
    usual = span_text(step, is_numeric)
    links.step = None if is_numeric else usual
    early = advances & (spacings <= SHORTEST * step)
    if pace.step is None and np.count_nonzero(early) > _MOST_EARLY * np.count_nonzero(advances):
        row = first(early)
        raise table.error(
            "time",
            order.rows[row + 1],
            f"only {span_text(spacings[row], is_numeric)} after the time before it, although the "
            f"commonest step is {usual}; the rows are unevenly spaced. Set step to the time that "
            "one transition takes, or max_gap to the longest that it may take (inf for any).",
        )
    links.cut(f"a gap follows (the step is {usual})", spacings >= LONGEST * step)
    links.cut(f"the next row comes early (the step is {usual})", early)
