"""What the columns that no key names show about a log. Their first rows are enough to tell."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError
from fpdframe.io.logs.order import sort_rows
from fpdframe.io.tables.cells import NOT_AVAILABLE, TEXT, Cells, Codes, matches, spread
from fpdframe.io.tables.header import fold
from fpdframe.io.tables.spellings import ORDERS
from fpdframe.io.tables.table import Table
from fpdframe.io.tables.times import Times, read_times

_YES, _NO = r"(?i:1(\.0*)?|true|t|yes|y)", r"(?i:0(\.0*)?|false|f|no|n|)"
_FLAGS = {
    "terminal": r"(is ?|episode )?(dones?|terminals?|terminated|terminations?)|episode ?end",
    "truncated": r"(is ?|timelimit\.)?(truncated|truncations?|time ?outs?)|is last",
}
_TIME_LIKE = re.compile(r"\d:\d\d|\d\D+\d\d?\D+\d|\d{8}|[a-zA-Z]{3}\W+\d\d")
#: Plain numbers are times under such a name. Those that merely count rows vouch for no order.
_TIMES = r"t|ts|\w*time\w*|epoch|unix|steps?|tick|date|day|hour|minute|seconds?|ms|week|month|year"
_COUNTERS = r"id|idx|index|n|no|nr|row|record|seq|sequence|sample|frame|cycle|iteration|period"
#: A table runs one way if its times move that way this many times as often as the other.
_MOSTLY = 4


def read_flags(table: Table, key: str) -> Mask:
    """The column of yes and no that a key names. An empty cell is no, as are all without it."""
    if (cells := table.columns.get(f"key {key}")) is None:
        return np.zeros(len(table.rows), dtype=bool)
    codes, texts = cells.distinct(NOT_AVAILABLE)
    cells.refuse(~matches(texts, f"{_YES}|{_NO}"), "and a flag is 1 or 0, or true or false.", codes)
    return spread(codes, matches(texts, _YES))


def refuse_flags(table: Table, key: str) -> None:
    """Episodes that end unnoticed would be joined to the next."""
    for _, name, cells in table.others:
        if (
            re.fullmatch(_FLAGS[key], fold(name))
            and matches(pd.Series(cells, dtype=TEXT).str.strip(), f"{_YES}|{_NO}").all()
        ):
            raise InputError(
                f'{table.source}: {name} seems to mark where episodes end. Set {key} = "{name}"; '
                f"or, if it does not, {key} = false."
            )


def refuse_next_states(table: Table, states: Sequence[str]) -> None:
    """Rows that are whole transitions need not be in any order."""
    for state in states:
        own = re.escape(re.sub(r"^current|\W", "", fold(state)))
        pattern = f"(next|new)({own}|state|obs|observation)s?|{own}(next|prime|'|′|t1|t\\+1)"
        for name in (
            x for _, x, _ in table.others if re.fullmatch(pattern, re.sub(r"[ .-]", "", fold(x)))
        ):
            raise InputError(
                f"{table.source}: {name} seems to hold the next state. Set next_state = "
                f'{{ "{state}" = "{name}" }}; or, if it does not, next_state = {{}}.'
            )


def has_times(table: Table, episodes: Codes) -> bool:
    """Whether a column holds times. If it is out of order, reading from the top is refused."""
    disordered: list[str] = []
    for position, name, cells in table.others:
        words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        is_time, is_counter = (any(re.fullmatch(x, w) for w in words) for x in (_TIMES, _COUNTERS))
        if {"left", "remaining", "to", "until"} & set(words):
            continue
        if (times := _as_times(cells[: len(episodes)], is_time or is_counter)) is None:
            continue
        rows = sort_rows(times.known, runs := episodes[: len(times.known)])
        spacings = np.diff(times.values[rows])[np.diff(runs[rows]) == 0]
        falls, rises = np.count_nonzero(spacings < 0), np.count_nonzero(spacings > 0)
        if times.values.dtype.kind == "f" and name == "T":  # a temperature
            continue
        if rises > _MOSTLY * falls and (is_time or not is_counter):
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


def _as_times(cells: Sequence[str], is_named: bool) -> Times | None:
    for order in ORDERS if cells and (is_named or _TIME_LIKE.search(cells[0])) else ():
        with suppress(InputError):
            times = read_times(Cells(pd.Series(cells, dtype=TEXT)), order=order)
            is_epoch = re.fullmatch(r"1\d{9}(\d{3})*", cells[0])  # seconds or less since 1970
            return times if is_named or is_epoch or times.kind != "number" else None
    return None
