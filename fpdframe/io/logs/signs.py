"""What the columns that no key names show about a log."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError, unknown
from fpdframe.io.logs.order import sort_rows
from fpdframe.io.logs.steps import FEW_ROWS, GAP, Steps
from fpdframe.io.tables.cells import (
    NO_VALUE,
    NOT_AVAILABLE,
    TEXT,
    Cells,
    Codes,
    cell_text,
    matches,
    spread,
)
from fpdframe.io.tables.header import Column, Wanted, fold
from fpdframe.io.tables.spellings import ORDERS
from fpdframe.io.tables.table import Table
from fpdframe.io.tables.times import Times, read_times

_YES, _NO = r"(?i:1(\.0*)?|true|t|yes|y)", r"(?i:0(\.0*)?|false|f|no|n|)"
_DONE = (
    r"(is ?|episode |next[. ])?(dones?|terminals?|terminated|terminations?)( flag)?|episode ?end"
)
#: The names of flags: the key that each calls for, its mark, and any remedy but to name it.
_FLAGS = {
    _DONE: ("terminal", _YES, ""),
    f"(not|non) ?({_DONE})": ("terminal", _NO, 'Set terminal = {{ "{}" = 0 }}'),
    r"(is ?|timelimit\.)?(truncated|truncations?|time ?outs?)( flag)?|is last": (
        "truncated",
        _YES,
        "",
    ),
    r"is ?first|(is )?episode ?starts?|new episode": (
        "episode",
        _YES,
        "Make a column of its running sum, and name it as episode",
    ),
}
_RUNS = r"(ep|episode|traj|trajectory|rollout|trial) ?(id|idx|index|no|number)?|run ?id"
_DEVICES = r"(room|device|site|building|zone|machine|patient|subject) ?(id|name)?"
_TIME_LIKE = re.compile(r"\d:\d\d|\d\D+\d\d?\D+\d|\d{8}|[a-zA-Z]{3}\W+\d\d")
#: Plain numbers are times under such a name. Those that merely count rows vouch for no order.
_TIMES = r"t|ts|\w*time\w*|epoch|unix|steps?|tick|date|day|hour|minute|seconds?|ms|week|month|year"
_COUNTERS = r"id|idx|index|n|no|nr|row|record|seq|sequence|sample|frame|cycle|iteration|period"
#: Final states account for a flag if they end this share of its episodes; a few may lack readings.
_ACCOUNTED = 0.9
#: A table runs one way if its times move that way this many times as often as the other.
_MOSTLY = 4


def read_flags(table: Table, key: str, named: Any) -> Mask:
    """The rows that a key marks: those with yes, or with the value that it gives for the column.

    An empty cell is no mark, and without the key there is none.
    """
    if (cells := table.columns.get(f"key {key}")) is None:
        return np.zeros(len(table.rows), dtype=bool)
    codes, texts = cells.distinct(NOT_AVAILABLE)
    spelt = texts.map(flag_text).to_numpy(object)
    if not isinstance(named, Mapping):
        other = f'For another mark, set {key} = {{ "{cells.values.name}" = the value }}.'
        complaint = f"and a flag is 1 or 0, or true or false. {other}"
        cells.refuse(~np.isin(spelt, ["0", "1"]), complaint, codes)
        return spread(codes, spelt == "1")
    (mark,) = map(cell_text, named.values())
    if not (is_mark := spelt == flag_text(mark)).any():
        raise unknown(f"value of {cells.values.name}", mark, texts)
    return spread(codes, is_mark)


def flag_text(text: str) -> str:
    """One spelling for a flag's value: 1 for any yes, 0 for any no, and 2 for 2.0."""
    text = text.strip()
    with suppress(ValueError):
        text = f"{float(text.replace(',', '.')):.12g}"
    return "1" if re.fullmatch(_YES, text) else "0" if text and re.fullmatch(_NO, text) else text


def refuse_unnamed(
    table: Table, steps: Steps, keys: Mapping[str, Any], read: Callable[[Wanted], Table]
) -> list[tuple[Mask | int, InputError]]:
    """Refuse a log whose links are belied by a column that no key names.

    A name or the first cells raise the doubt; the whole column is then read to settle it.
    ``keys`` has the columns that were named, ``next_state``, and the names of the ``states``.
    Links between episodes may yet be cut for another reason, so those are returned with the error.
    So is the count of a flag on the episodes' last rows, which final states may account for.
    """
    same = steps.same_episode if steps.grid is None else np.diff(steps.grid.row_episodes) == 0
    links, is_chained = steps.joined if steps.grid is None else same, bool(keys["next_state"])
    gaps = sum(steps.left_out[x] for x in steps.remedies if x.startswith(GAP))
    is_wide = all(len(x.values) == len(table.rows) for x in table.columns.values())

    def whole(name: str) -> Cells:
        known = Column([keys.get("name", keys["states"][0])])  # finds the same sheet and header
        cells = read({"": known, name: Column([name])}).columns[name]
        return cells.holding(cells.values.reindex(table.rows).iloc[steps.order])

    def ask(name: str, does: str, key: str, remedy: str = "", no: str = "false") -> InputError:
        remedy = remedy or f'Set {key} = "{name}"'
        return InputError(
            f"{table.source}: {name} seems to {does}. {remedy}; or, if it does not, {key} = {no}."
        )

    names = [fold(name) for _, name, _ in table.others]
    others = [(x, top) for _, x, top in table.others if x and names.count(fold(x)) == 1]
    for state in keys["states"] if keys["next_state"] is None else ():
        for name in (x for x, _ in others if _is_next(x, state)):
            after, own = _plain(whole(name)), table.columns[f"column {state}"]
            now = _plain(own.holding(own.values.reindex(table.rows).iloc[steps.order]))
            # At the end of an episode, only this column would have the last transition.
            differs = ((after[:-1] != now[1:]) & pd.notna(after[:-1]))[links | ~same].any()
            found = set(pd.unique(after[pd.notna(after)]))
            is_alike = not all(type(x) is str for x in found) or not found.isdisjoint(now)
            if differs and is_alike and len(found) > 1:
                remedy = f'Set next_state = {{ "{state}" = "{name}" }}'
                raise ask(name, "hold the next state", "next_state", remedy, "{}")
    resets: list[tuple[Mask | int, InputError]] = []
    is_open = {"terminal": True, "truncated": keys["episode"] is None, "episode": not is_chained}
    for pattern, (key, mark, remedy) in _FLAGS.items():
        for name, _ in others if keys[key] is None and is_open[key] else ():
            if not re.fullmatch(pattern, fold(name)):
                continue
            codes, texts = whole(name).distinct(NOT_AVAILABLE)
            marks = spread(codes, matches(texts, mark))
            is_constant = not marks.any() or (marks.all() and not is_chained)
            ends = marks[1:] if key == "episode" else marks[:-1]
            wrong = ends != ~same if key == "terminal" else ends & links
            if is_constant or not matches(texts, f"{_YES}|{_NO}").all():
                continue
            does = f"mark where episodes {'begin' if key == 'episode' else 'end'}"
            error = ask(name, does, key, remedy.format(name))
            if wrong.any() and key != "episode":
                raise error
            if key != "truncated":
                resets.append((wrong if key == "episode" else int(marks.sum()), error))
    for name, top in others if keys["episode"] is None and not is_chained else ():
        is_run = re.fullmatch(_RUNS, fold(name))
        is_few = len(set(top)) <= len(top) / 5 and all(re.fullmatch(r"[\w .:-]+", x) for x in top)
        is_device = re.fullmatch(_DEVICES, fold(name)) or gaps >= max(FEW_ROWS, steps.size / 5)
        if is_run or (is_few and is_device and is_wide and links.any()):
            codes = whole(name).values.factorize()[0]
            changes = (codes[1:] != codes[:-1]) & (codes[1:] >= 0) & (codes[:-1] >= 0) & links
            # Devices that are polled in turn change from each row to the next.
            is_turns = changes.sum() > 0.9 * links.sum() and codes.max() < len(codes) / 5
            if changes.any() and (is_run or is_turns):
                resets.append((changes, ask(name, "tell separate runs apart", "episode")))
    return resets


def refuse_resets(
    resets: Sequence[tuple[Mask | int, InputError]], steps: Steps, endings: float = np.inf
) -> None:
    """Raise the error of a column that shows a new episode within a transition, or lost endings."""
    for marked, error in resets:
        if isinstance(marked, int):
            if endings < _ACCOUNTED * marked:
                raise error
            continue
        rows = steps.originals if isinstance(steps.originals, slice) else steps.originals >= 0
        if steps.grid is not None or (marked & np.append(steps.joined, False)[rows][:-1]).any():
            raise error


def _is_next(name: str, state: str) -> bool:
    own = re.escape(re.sub(r"^current|\W", "", fold(state)))
    pattern = f"(next|new)({own}|state|obs|observation)s?|{own}(next|prime|'|′|t1|t\\+1)"
    return bool(re.fullmatch(pattern, re.sub(r"[ .-]", "", fold(name))))


def _plain(cells: Cells) -> NDArray[Any]:
    """Cells in a form that can be compared, whichever way their column was typed."""
    if cells.values.dtype.kind in "fiu":
        return np.asarray(cells.values.to_numpy(float, na_value=np.nan))
    codes, texts = cells.distinct(NO_VALUE)
    numbers = pd.to_numeric(texts.str.replace(",", ".").astype(object), errors="coerce")
    return spread(codes, np.where(numbers.isna(), texts.to_numpy(object), numbers), np.nan)


def has_times(table: Table, episodes: Codes, is_in_order: bool) -> bool:
    """Whether a column holds times. Refuse one that is out of order, unless the user vouches."""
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
    if disordered and not is_in_order:
        raise InputError(
            f"{table.source}: the times in column {disordered[0]} are not in order, and without "
            f"the key time the rows are taken from the top down. Set time = {disordered[0]}; or, "
            "if the rows are in the order in which they happened, time = false."
        )
    return False


def _as_times(cells: Sequence[str], is_named: bool) -> Times | None:
    for order in ORDERS if cells and (is_named or _TIME_LIKE.search(cells[0])) else ():
        with suppress(InputError):
            times = read_times(Cells(pd.Series(cells, dtype=TEXT)), order=order)
            is_epoch = re.fullmatch(r"1\d{9}(\d{3})*", cells[0])  # seconds or less since 1970
            return times if is_named or is_epoch or times.kind != "number" else None
    return None
