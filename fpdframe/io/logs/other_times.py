"""Times in a log whose column of times was not named."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from fpdframe.core.errors import InputError
from fpdframe.io.logs.order import RowOrder
from fpdframe.io.tables.cells import Cells, Codes, from_texts
from fpdframe.io.tables.dates import ORDERS
from fpdframe.io.tables.header import fold
from fpdframe.io.tables.numerals import Notation
from fpdframe.io.tables.table import Table, Times
from fpdframe.io.tables.times import read_times

_TIME_LIKE = re.compile(r"\d:\d\d|\d\D+\d\d?\D+\d|\d{8}|[a-zA-Z]{3}\W+\d\d")
#: A column of plain numbers is taken for times only under one of these names.
_NAMES = ("time", "timestamp", "step", "time step", "timestep")
#: A table runs one way if its times move that way this many times as often as the other.
_MOSTLY = 4


def has_other_times(table: Table, episodes: Codes | None) -> bool:
    """Whether a column that was not asked for holds times. Its first rows are enough to tell.

    If the times are out of order, reading from the top would make up transitions, so the log is
    refused.
    """
    disordered: list[str] = []
    for position, name, cells in table.other_columns():
        if (times := _as_times(name, cells[: len(table)])) is None:
            continue
        runs = None if episodes is None else episodes[: len(times.known)]
        order = RowOrder.of(times.known, times.values, runs).by_episode()
        spacings = order.spacings[order.same_episode]
        falls, rises = np.count_nonzero(spacings < 0), np.count_nonzero(spacings > 0)
        if rises > _MOSTLY * falls:
            return True
        # A counter or a clock may start again often, but dates do not.
        if falls > (0 if times.kind in ("local", "instant") else _MOSTLY * rises):
            disordered.append(f'"{name}"' if name[:1].isalnum() else str(position))
    if disordered:
        raise InputError(
            f"{table.source}: the times in column {disordered[0]} are not in order, and without "
            f"the key time the rows are taken from the top down. Set time = {disordered[0]}; or, "
            "if the rows are in the order in which they happened, remove that column."
        )
    return False


def _as_times(name: str, cells: Sequence[str]) -> Times | None:
    is_named = fold(name) in _NAMES
    if cells and (is_named or _TIME_LIKE.search(cells[0])):
        for order in ORDERS:
            with suppress(InputError):
                times = read_times(Cells(name, from_texts(cells), str), Notation(), order, None)
                return times if is_named or times.kind != "number" else None
    return None
