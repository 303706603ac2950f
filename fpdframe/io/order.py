"""The order in which a log's rows happened: by episode, then by time."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask, Positions
from fpdframe.core.errors import InputError
from fpdframe.io.cells import Codes, first
from fpdframe.io.table import Table, Times
from fpdframe.io.zones import localise


@attrs.frozen(slots=False, eq=False)
class Order:
    """Some rows of a table in some order, with their times and episodes in that order."""

    size: int
    #: The rows, or None for all of them as they come; most logs are never copied.
    chosen: Positions | None
    times: NDArray[Any] | None
    episodes: Codes | None

    @classmethod
    def of(cls, kept: Mask, times: NDArray[Any] | None, episodes: Codes | None) -> "Order":
        """The marked rows, episode by episode."""
        order = cls(len(kept), None, times, episodes)
        return (order if kept.all() else order.take(np.flatnonzero(kept))).by_episode()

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

    def take(self, positions: Positions) -> "Order":
        """These rows, by their present position."""
        return Order(
            len(positions),
            positions if self.chosen is None else self.chosen[positions],
            None if self.times is None else self.times[positions],
            None if self.episodes is None else self.episodes[positions],
        )

    def by_episode(self) -> "Order":
        """The rows of each episode together, in their present order."""
        if self.episodes is None or (self.episodes[1:] >= self.episodes[:-1]).all():
            return self
        # NumPy sorts integers of 16 bits or fewer in linear time.
        keys = self.episodes.astype(np.min_scalar_type(self.episodes.max()))
        return self.take(np.argsort(keys, kind="stable"))


def oldest_first(
    table: Table, placed: Mask, times: Times, episodes: Codes | None, timezone: str | None
) -> tuple[Order, Times]:
    """The rows that have a time, turned round if the table mostly runs backwards."""
    order = Order.of(placed & times.known, times.values, episodes)
    backwards = np.count_nonzero((order.spacings < 0) & order.same_episode)
    is_reversed = bool(backwards) and bool(
        backwards > np.count_nonzero((order.spacings > 0) & order.same_episode)
    )
    if timezone is not None and times.kind != "instant":
        if times.kind != "local":
            raise InputError(f"{table.source}: timezone needs dates, and the times have none.")
        times = localise(table, times, episodes, is_reversed, timezone)
        order = Order.of(placed & times.known, times.values, episodes)
    if is_reversed:
        order = order.take(np.arange(len(order))[::-1]).by_episode()
    return order, times


def by_time(table: Table, order: Order, times: Times) -> Order:
    """Each episode's rows in the order of their times."""
    backwards = (order.spacings < 0) & order.same_episode
    if order.times is None or not backwards.any():
        return order
    if times.kind == "clock":
        raise table.error(
            "time",
            order.rows[first(backwards) + 1],
            "which is out of order and has no date. Name the column of dates as time, and this "
            "one as time_of_day; or remove the key time to take the rows as they come.",
        )
    positions = _packed_sort(order.times, order.episodes)
    if positions is None:
        return order.take(np.argsort(order.times, kind="stable")).by_episode()
    return order.take(positions)


def _packed_sort(times: NDArray[Any], episodes: Codes | None) -> Positions | None:
    """Sort by episode, time and position as one integer, if they fit; it is ten times faster."""
    if times.dtype.kind != "i" or (span := int(times.max()) - int(times.min())) >= 2**62:
        return None
    keys = times - times.min()
    tick = int(np.gcd.reduce(keys))
    ticks, bits = span // tick + 1, len(keys).bit_length()
    if ticks * (1 if episodes is None else int(episodes.max()) + 1) << bits >= 2**63:
        return None
    keys //= tick
    if episodes is not None:
        keys += episodes * np.int64(ticks)
    keys <<= bits
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= (1 << bits) - 1
    return np.asarray(keys)


def without_repeats(table: Table, order: Order, times: Times, repeated: str | None) -> Order:
    """Deal with rows of one episode that share a time, as the user says."""
    repeats = (order.spacings == 0) & order.same_episode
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
