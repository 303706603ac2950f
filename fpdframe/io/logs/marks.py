"""Ending flags that no key names, known by their values: after their mark the state is reset."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.errors import InputError
from fpdframe.io.logs.assembly import Encoded
from fpdframe.io.logs.signs import flag_text
from fpdframe.io.logs.steps import Steps
from fpdframe.io.tables.cells import NOT_AVAILABLE, spread
from fpdframe.io.tables.header import Column, Wanted, fold
from fpdframe.io.tables.table import Table

#: So many rows at the top show what a mark does.
_SAMPLE = 50_000
#: Fewer marks than this show nothing.
_FEWEST = 5
#: So many cells of a flag may hold something else, as a row of units or a note does.
_STRAYS = 2
#: What flags, masks, discounts and types of step hold; words are at most a few.
_VALUE = re.compile(r"[012]|0\.9\d*|[A-Za-z_. ]*")
#: Names and marks that may mean an end, or something else. With them less evidence is enough.
_NAMES = r"(masks?|discounts?) 0|(ends?|ended|term|finished|game over|d) 1|step type (2|.*last)"
#: A prize for arriving in a state foretells that state, as the mark of a reset does.
_AMOUNTS = r"r|rew|rewards?|costs?|score|profit|payoff"
#: "Nearly always", which allows for a few episodes that were cut off or begin where the last ended.
_USUALLY = 0.9
#: A reset moves a measurement this many times as far as nearly all other steps do.
_JUMP = 2
#: In nats: how much likelier a reset must make each label after a mark, and all of them together;
#: the latter under a telling name; and the most that the label before may add to each.
_EACH, _IN_ALL, _NAMED, _MEMORY = 0.7, 15, 3, 0.1


def read_marks(
    table: Table, read: Callable[..., Table], known: str, taken: Sequence[str]
) -> dict[tuple[str, str], Mask]:
    """For each value of each unused column that may be a flag, which of the first rows have it.

    The ``known`` column finds the same sheet and header, and those that are ``taken`` are spared.
    """
    names = [fold(x) for x in (*taken, *(name for _, name, _ in table.others))]
    wanted: Wanted = {
        name: Column([name], holds="labels")
        for _, name, top in table.others
        if name and names.count(fold(name)) == 1 and _flags(top)
        if not re.fullmatch(_AMOUNTS, fold(name))
    }
    found = {}
    with suppress(InputError):  # a column that cannot be read is no flag
        sample = read({"": Column([known]), **wanted}, enough=_SAMPLE).columns if wanted else {}
        for name in wanted:
            cells = sample[name].values[:_SAMPLE].reindex(table.rows[:_SAMPLE])
            codes, texts = sample[name].holding(cells).distinct(NOT_AVAILABLE)
            spelt = texts.map(flag_text).to_numpy(object)
            for text in _flags(spelt[codes[codes >= 0]]):
                found[name, text] = spread(codes, spelt == text)
    return found


def _flags(cells: Iterable[str]) -> list[str]:
    """The two or three values of a column that may be a flag, less any stray cells; or none."""
    counts: Counter[str] = Counter()
    for text, count in Counter(cells).items():
        counts[flag_text(text)] += count * (not re.fullmatch(f"|{NOT_AVAILABLE}", text.strip()))
    values = [x for x, count in counts.most_common() if count and _VALUE.fullmatch(x)][:3]
    strays = counts.total() - sum(counts[x] for x in values)
    return values if strays <= _STRAYS else []


def refuse_endings(
    marks: Mapping[tuple[str, str], Mask], columns: Sequence[Encoded], steps: Steps, size: int
) -> None:
    """Ask about the commonest mark that ends episodes, in a table of ``size`` rows."""
    if not marks:
        return
    rows = np.arange(size)[steps.order]
    rows = rows if isinstance(steps.originals, slice) else spread(steps.originals, rows, -1)
    links = np.flatnonzero(steps.joined & (rows[:-1] >= 0) & (rows[:-1] < _SAMPLE))
    for (name, mark), has in sorted(marks.items(), key=lambda each: -each[1].sum()):
        marked = has[rows[links]]
        if min(marked.sum(), (~marked).sum()) < _FEWEST:
            continue
        is_named = bool(re.fullmatch(_NAMES, fold(f"{name} {mark}")))
        # A value that is common, or comes in spells, is more often a mode than an event.
        is_event = max(marked.mean(), marked[1:][marked[:-1]].mean()) < 1 / 2
        if not isinstance(steps.originals, slice):  # shuffled transitions may show no reset
            ends = is_event and (is_named or _breaks(columns, links, rows[links], marked))
        else:
            is_last = bool(rows[-1] < _SAMPLE and has[rows[-1]])
            is_split = np.append(steps.same_episode, False)[links[marked] + 1].mean() < 1 / 2
            ends = (is_event or (is_named and is_last)) and not is_split
            ends = ends and _resets(columns, links, marked, is_last, is_named)
        if ends:
            value = mark if mark[0].isdecimal() else f'"{mark}"'
            named = (
                f'"{name}"'
                if mark == "1" and (name, "2") not in marks
                else f'{{ "{name}" = {value} }}'
            )
            raise InputError(
                f"{name} seems to mark where episodes end: the state starts afresh where it is "
                f"{mark}. Set terminal = {named}, or truncated if they are only cut off; or, if "
                "it does not, terminal = false."
            )


def _breaks(columns: Sequence[Encoded], links: Positions, rows: Positions, marked: Mask) -> bool:
    """Whether whole transitions lead on to the next of their ``rows``, except after a mark."""
    order = rows.argsort()
    links, marked = links[order], marked[order][:-1]
    states = (
        x.codes if x.numbers is None else x.numbers for x in columns if x.column.role == "state"
    )
    stops = np.any([x[links[:-1] + 1] != x[links[1:]] for x in states], axis=0)
    return bool(stops[marked].mean() > _USUALLY and stops[~marked].mean() < 1 / 2)


def _resets(
    columns: Sequence[Encoded], links: Positions, marked: Mask, is_last: bool, is_named: bool
) -> bool:
    """Whether the state after a mark has no trace of that before, and is unlike what is usual.

    A mark that only restates the action or a state, as an alarm does, needs more: that the log
    ends with one, or that it leads back to where the log began. Under a telling name it needs
    neither.
    """
    states = [x for x in columns if x.column.role == "state"]
    jumps = False
    for numbers in (
        x.numbers for x in states if x.numbers is not None and x.attribute.origin.cut != "values"
    ):
        moves, begun = numbers[links + 1] - numbers[links], numbers[links + 1][marked]
        # After a reset the readings vary less than the jumps to them, and after a push more.
        if begun.var() > max(_JUMP * moves[marked].var(), moves[~marked].var()):
            return False
        usual_move = np.quantile(abs(moves[~marked]), _USUALLY)
        jumps |= bool(np.median(abs(moves[marked])) > _JUMP * usual_move)
    labelled = [x for x in states if x.numbers is None or x.attribute.origin.cut == "values"]
    action = _joint([x for x in columns if x.column.role == "action"], links)
    if _restates(action, marked) and not (is_last or is_named):
        return False
    if not labelled:
        return jumps
    state = _joint(labelled, np.r_[links, links + 1])
    now, after = np.split(state, 2)
    anywhere = np.bincount(after)[after] / len(after)
    afresh = _chances(np.zeros_like(now), after, marked, anywhere)
    usual, remembering = (_chances(now, after, *x) for x in ((~marked, anywhere), (marked, afresh)))
    gains = np.log(afresh / usual)[marked]
    if np.log(remembering / afresh)[marked].mean() > _MEMORY:
        return False
    if jumps or (is_named and (_restates(now, marked) or gains.sum() > _NAMED)):
        return True
    is_start = after[marked] == now[0]
    is_borne_out = is_start.mean() > _USUALLY or (is_last and is_start.any())
    if (_restates(now, marked) or _restates(after, marked)) and not is_borne_out:
        return False
    return bool(gains.mean() > _EACH and gains.sum() > _IN_ALL)


def _joint(columns: Sequence[Encoded], steps: Positions) -> Positions:
    """A number for each combination that the columns have at some steps."""
    codes = np.array([each.codes[steps] for each in columns])
    return np.unique(codes, axis=1, return_inverse=True)[1].ravel()


def _restates(codes: Positions, marked: Mask) -> bool:
    return not np.isin(codes[~marked], codes[marked]).any()


def _chances(given: Positions, outcome: Positions, known: Mask, prior: Array) -> Array:
    """Each outcome's chance by the other ``known`` links, with Witten-Bell smoothing."""
    frame = pd.DataFrame({"given": given, "outcome": outcome, "known": known})
    alike = frame.groupby(["given", "outcome"]).known.transform("sum").to_numpy()
    kinds = np.maximum(np.bincount(given, known / np.maximum(alike, 1)), 1)[given]
    return np.asarray(
        (alike - known + kinds * prior) / (np.bincount(given, known)[given] - known + kinds)
    )
