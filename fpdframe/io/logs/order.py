"""The order in which a log's rows happened: by episode, then by time."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask, Positions
from fpdframe.core.errors import InputError
from fpdframe.io.logs.zones import localise
from fpdframe.io.tables.cells import Codes, blocks, first
from fpdframe.io.tables.table import Table, Times


@attrs.frozen(slots=False, eq=False)
class RowOrder:
    """Some rows of a table in some order, with their times and episodes in that order."""

    size: int
    #: The rows, or None for all of them as they come; most logs are never copied.
    chosen: Positions | None
    times: NDArray[Any] | None
    episodes: Codes | None

    @classmethod
    def of(cls, kept: Mask, times: NDArray[Any] | None, episodes: Codes | None) -> "RowOrder":
        """The marked rows, as they come."""
        order = cls(len(kept), None, times, episodes)
        return order if kept.all() else order.take(np.flatnonzero(kept))

    def __len__(self) -> int:
        return self.size

    @cached_property
    def rows(self) -> Positions:
        """Each row's position in the table."""
        return np.arange(self.size) if self.chosen is None else self.chosen

    @cached_property
    def same_episode(self) -> Mask:
        """For each row but the last, whether the next is of its episode."""
        if self.episodes is None:
            return np.ones(max(self.size - 1, 0), dtype=bool)
        return np.asarray(self.episodes[1:] == self.episodes[:-1])

    @cached_property
    def spacings(self) -> NDArray[Any]:
        """For each row but the last, the time to the next."""
        assert self.times is not None
        return np.diff(self.times)

    @cached_property
    def repeats(self) -> Mask:
        """For each row but the last, whether the next has its episode and its time."""
        return np.asarray((self.spacings == 0) & self.same_episode)

    def take(self, positions: Positions) -> "RowOrder":
        """These rows, by their present position."""
        return RowOrder(
            len(positions),
            positions if self.chosen is None else self.chosen[positions],
            None if self.times is None else self.times[positions],
            None if self.episodes is None else self.episodes[positions],
        )

    def by_episode(self) -> "RowOrder":
        """The rows of each episode together, in their present order."""
        if self.episodes is None or _is_sorted(self.episodes):
            return self
        # NumPy sorts integers of 16 bits or fewer in linear time.
        keys = self.episodes.astype(np.min_scalar_type(self.episodes.max()))
        return self.take(np.argsort(keys, kind="stable"))

    def by_time(self) -> "RowOrder":
        """By episode, then by time, then in the present order."""
        assert self.times is not None
        is_grouped = self.episodes is None or _is_sorted(self.episodes)
        if is_grouped and not ((self.spacings < 0) & self.same_episode).any():
            return self
        return self._packed_sort() or self.take(np.argsort(self.times, kind="stable")).by_episode()

    def _packed_sort(self) -> "RowOrder | None":
        """Sort episode, time and row as the bits of one integer, if they fit: ten times faster."""
        times, episodes = self.times, self.episodes
        assert times is not None
        if times.dtype.kind != "i" or (span := int(times.max()) - int(times.min())) >= 2**62:
            return None
        keys = times - times.min()
        tick = int(np.gcd.reduce(keys)) or 1
        time_bits, row_bits = (span // tick).bit_length(), self.size.bit_length()
        episode_bits = 0 if episodes is None else int(episodes.max()).bit_length()
        if episode_bits + time_bits + row_bits > 63:
            return None
        for block in blocks(self.size):
            part = keys[block]
            part //= tick
            if episodes is not None:
                part |= episodes[block].astype(np.int64) << time_bits
            part <<= row_bits
            part |= np.arange(block.start, block.start + len(part))
        keys.sort()
        rows: Any = np.empty(self.size, np.int32)
        episodes = None if episodes is None else np.empty_like(episodes)
        for block in blocks(self.size):
            part = keys[block]
            rows[block] = part & ((1 << row_bits) - 1)
            if episodes is not None:
                episodes[block] = part >> (row_bits + time_bits)
            part[:] = (part >> row_bits & ((1 << time_bits) - 1)) * tick
        return RowOrder(
            self.size, rows if self.chosen is None else self.chosen[rows], keys, episodes
        )

    def moves(self) -> tuple[Mask, Mask]:
        """Of rows sorted by time, those whose next time is further up the table, and down."""
        advances = self.same_episode & (self.spacings > 0)
        is_up = self.rows[1:] < self.rows[:-1]
        return advances & is_up, advances & ~is_up

    def is_newest_first(self) -> bool:
        """Of rows sorted by time, whether the table mostly runs backwards."""
        up, down = self.moves()
        return bool(np.count_nonzero(up) > np.count_nonzero(down))


def _is_sorted(values: NDArray[Any]) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def oldest_first(
    table: Table, placed: Mask, times: Times, episodes: Codes | None, timezone: str | None
) -> tuple[RowOrder, Times]:
    """The rows that have a time, by episode and time, and the times in their zone."""
    order = RowOrder.of(placed & times.known, times.values, episodes).by_time()
    if timezone is not None and times.kind != "instant":
        if times.kind != "local":
            raise InputError(f"{table.source}: timezone needs dates, and the times have none.")
        times = localise(table, times, episodes, order.is_newest_first(), timezone)
        order = RowOrder.of(placed & times.known, times.values, episodes).by_time()
    if order.repeats.any() and order.is_newest_first():
        # Rows that share a time are newest first too.
        order = order.take(np.arange(len(order))[::-1]).by_time()
    if times.kind == "clock" and (stray := order.moves()[order.is_newest_first()]).any():
        raise table.error(
            "time",
            order.rows[first(stray)],
            "which is out of order and has no date. Name the column of dates as time, and this "
            "one as time_of_day; or remove the key time to take the rows as they come.",
        )
    return order, times


def without_repeats(table: Table, order: RowOrder, times: Times, repeated: str | None) -> RowOrder:
    """Deal with rows of one episode that share a time, as the user says."""
    repeats = order.repeats
    if repeated == "keep" or not repeats.any():
        return order
    if repeated is not None:
        dropped = np.flatnonzero(repeats) + (repeated == "first")
        return order.take(np.delete(np.arange(len(order)), dropped))
    earlier, later = sorted(order.rows[first(repeats) :][:2])
    twin = table.place(earlier).removeprefix(f"{table.source}, ")
    message = f"a repeated time: {twin} has it too. "
    if order.episodes is None:
        message += "If the log holds several runs, name their column with the key episode. "
    if times.kind == "local":
        message += 'If the clocks went back, give the zone, as in timezone = "Europe/Prague". '
    raise table.error(
        "time",
        later,
        f'{message}To take one row for each time, set repeated = "first" or "last"; to take them '
        'all as steps, repeated = "keep".',
    )
