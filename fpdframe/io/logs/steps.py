"""A log's steps in the order in which they happened, each linked to the next or not."""

from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError
from fpdframe.io.logs.columns import Declared, Values, cast
from fpdframe.io.logs.grid import Grid
from fpdframe.io.logs.order import Order, refuse_repeat
from fpdframe.io.tables.cells import Cells, Codes, first

GAP = "a gap follows"
#: Fewer lost rows than this say nothing about the shape of a log.
FEW_ROWS = 10


@attrs.define(eq=False)
class Steps:
    """Which rows of a table make the steps, and which steps begin a transition."""

    order: Order
    #: Which of a column's rows at one time counts, if the user has said.
    repeated: str | None
    #: For each step but the last, whether the next is of its episode; and whether it is linked.
    same_episode: Mask
    joined: Mask
    #: How many rows there are, or steps if they were resampled.
    size: int
    #: The labels that may mean "no value".
    absent: str
    left_out: dict[str, int] = attrs.field(factory=dict)
    #: For the reasons that may show a key to be missing, that key.
    remedies: dict[str, str] = attrs.field(factory=dict)
    grid: Grid | None = None
    #: On a grid, the rows in which a state was read.
    observed: Mask = attrs.field(factory=lambda: np.zeros(1, dtype=bool))
    #: The keys that may explain a repeated time.
    hints: str = ""
    #: The usual step in words, if the rows have dates or times of day.
    length: str | None = None
    #: Once steps have been added after others: each step's original, and −1 for those.
    originals: Codes | slice = slice(None)
    #: Whether the rows came in no order, and were linked by their states alone.
    is_shuffled: bool = False

    @property
    def episodes(self) -> Codes:
        """Each step's episode, counted from 0."""
        return np.append(False, ~self.same_episode).cumsum(dtype=np.int32)

    def lay_on(self, grid: Grid) -> None:
        """Take the steps of a grid in place of the rows."""
        self.grid, self.size, self.left_out, self.remedies = grid, len(grid.episodes), {}, {}
        self.same_episode = np.diff(grid.episodes) == 0
        self.joined = self.same_episode.copy()

    def count(self, reason: str, rows: int | np.integer, remedy: str = "") -> None:
        """Record rows that begin no transition."""
        if rows:
            self.left_out[reason] = self.left_out.get(reason, 0) + int(rows)
            self.remedies |= {reason: remedy} if remedy else {}

    def cut(self, reason: str, broken: Mask, remedy: str = "") -> None:
        """Break the marked links."""
        self.count(reason, np.count_nonzero(self.joined & broken), remedy)
        self.joined = self.joined & ~broken

    def reasons(self) -> dict[str, int]:
        """How many rows begin no transition, by the first reason found."""
        last = "it is the last row" + " of its episode" * (not self.same_episode.all())
        rest = self.size - np.count_nonzero(self.joined) - sum(self.left_out.values())
        return {last: int(rest), **self.left_out} if rest else self.left_out

    def check(self, source: str) -> None:
        """Refuse a log with no link left, or with most lost for want of a key."""
        doubts = sorted(self.remedies, key=self.left_out.__getitem__, reverse=True)
        kept, lost = np.count_nonzero(self.joined), sum(map(self.left_out.__getitem__, doubts))
        if not kept or (lost > kept and lost >= FEW_ROWS):
            reasons = "; ".join(f"{reason} ({rows:,})" for reason, rows in self.reasons().items())
            share = f"only {kept:,} of {self.size:,} rows begin" if kept else "no row begins"
            remedy = f" {self.remedies[doubts[0]]}" if doubts else ""
            raise InputError(f"{source}: {share} a transition: {reasons}.{remedy}")

    def refuse_changes(self, source: str, values: Sequence[Values]) -> None:
        """Labels that change in every row, with many gaps at odd places, were written on change."""
        gap = next((reason for reason in self.remedies if reason.startswith(GAP)), "")
        if self.left_out.get(gap, 0) >= max(FEW_ROWS, self.size / 10):
            stays = np.all([np.diff(each.data) == 0 for each in values], axis=0)
            runs = np.bincount(np.diff(np.flatnonzero(~self.joined)))
            is_shifts = runs.max() > 0.8 * runs.sum() and runs.argmax() > 1  # of one length
            if all(x.labels for x in values) and not (is_shifts or stays[self.same_episode].any()):
                raise InputError(f"{source}: every row is a change. {self.remedies[gap]}")

    def add_after(self, marked: Mask) -> Codes:
        """Link each marked step to a new one, and give the step that each is a copy of."""
        copies = np.repeat(np.arange(len(marked), dtype=np.int32), marked + np.int8(1))
        is_added = np.append(False, copies[1:] == copies[:-1])
        self.same_episode = np.append(self.same_episode, False)[copies[:-1]] | is_added[1:]
        self.joined = np.append(self.joined & ~marked[:-1], False)[copies[:-1]] | is_added[1:]
        before = copies if isinstance(self.originals, slice) else self.originals[copies]
        self.originals = np.where(is_added, -1, before)
        return copies

    def values(self, rows: pd.Index, cells: Cells, column: Declared) -> Values:
        """A column of the table with these rows, as a value for each step.

        States come first. In rows that are a column's own, an empty cell ends the last value.
        """
        order, own = self.order, None
        if len(cells.values) < len(rows) or not (
            isinstance(order, slice) or len(order) == len(rows)
        ):
            # A row that has no place may be a note or a total, so its cells make no labels.
            lookup, is_placed = np.full(len(rows), -1), np.zeros(len(rows), dtype=bool)
            is_placed[order], at = True, rows.searchsorted(cells.values.index)
            lookup[at[is_placed[at]]] = np.arange(np.count_nonzero(is_placed[at]))
            cells, order = cells.holding(cells.values[is_placed[at]]), lookup[order]
            own = order >= 0 if len(at) < len(rows) else None
        values = cast(cells, column, self.absent).take(order)
        if not values.known.any() and column.role != "amount":
            raise InputError(f"The column {column.name} is empty.")
        heard = values.known if own is None or column.fill == "previous" else own
        if self.grid is not None:
            if column.role == "state":
                self.observed = self.observed | heard
            if self.grid.holds and not column.combine:
                self.grid.refuse_doubt(values, own, column, self.observed)
            rows_at = np.flatnonzero(heard if own is None or self.grid.holds else own)
            again = np.diff(self.grid.places[rows_at]) == 0
            again &= np.diff(self.grid.row_episodes[rows_at]) == 0
            if self.repeated in ("first", "last"):
                heard[rows_at[np.flatnonzero(again) + (self.repeated == "first")]] = False
            elif again.any() and not (self.grid.holds and self.repeated):
                if self.grid.holds and column.combine != "sum":  # a copy changes nothing
                    again &= abs(np.diff(values.data[rows_at])) > 0
                if again.any():
                    twins = rows_at[first(again) :][:2]
                    twins = twins if isinstance(order, slice) else order[twins]
                    raise refuse_repeat(cells, twins, self.hints)
            values = self.grid.values(values, heard, column, self.observed)
        elif column.fill == "previous":
            episodes = self.episodes  # of the steps that are rows
            episodes = (
                episodes if isinstance(self.originals, slice) else episodes[self.originals >= 0]
            )
            grid = Grid(np.arange(float(len(episodes))), episodes, episodes)
            values = values.take(grid.latest(heard))
        return values if column.fill in (None, "previous") else values.filled(column.fill)
