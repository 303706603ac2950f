"""Rows that are whole transitions, chained into runs."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from fpdframe.core.arrays import Mask, Positions
from fpdframe.core.errors import InputError, unknown
from fpdframe.io.logs.columns import Declared, Values, cast
from fpdframe.io.logs.steps import Steps
from fpdframe.io.tables.cells import Codes, stacked
from fpdframe.io.tables.table import Table

#: Rows are in the order in which they happened if this share of the moves lead on to the next row.
_IN_ORDER = 0.9


def check_next(declared: Sequence[Declared], names: Mapping[str, str]) -> None:
    """Refuse a ``next_state`` that does not pair each column of the state with another."""
    known = [each.name for each in declared if each.role != "action"]
    for name in names.keys() - known:
        raise unknown("state in next_state", name, known)
    for each in declared if names else ():
        if each.role == "state" and each.name not in names:
            raise InputError(f"next_state must also name the column that has the next {each.name}.")
        if each.fill == "previous":
            raise InputError(f"With next_state no row is the previous one. Fill in {each.name}.")


def chained(
    table: Table, steps: Steps, declared: Sequence[Declared], values: list[Values], stops: Mask
) -> tuple[list[Values], Codes]:
    """Each column at each step, and the step's row. A step is added where a run of rows ends.

    ``values`` has the columns with no next one, and ``stops`` marks the flagged rows in order.
    """
    pairs = {
        x.name: _both_ends(table, steps, x) for x in declared if f"next {x.name}" in table.columns
    }
    order = _link(steps, list(pairs.values()), stops, "key time" not in table.columns)
    if order is not None and any(each.lags for each in declared):
        raise InputError("lags need the rows in the order in which they happened. Set time.")
    rows = steps.add_after(np.append(~steps.joined, True))
    rows, is_added = rows if order is None else order[rows], np.asarray(steps.originals) < 0
    found, others = [], iter(values)
    for each in declared:
        now, after = pairs.get(each.name) or [next(others)] * 2
        found.append(Values(np.where(is_added, after.data[rows], now.data[rows]), now.labels))
    return found, rows


def _both_ends(table: Table, steps: Steps, column: Declared) -> tuple[Values, Values]:
    """A column's value where each transition began, and where it led."""
    now, after = table.columns[column.key], table.columns[f"next {column.name}"]
    values = cast(now.holding(stacked([now.values, after.values])), column)
    values = values if column.fill is None else values.filled(column.fill)
    halves = slice(len(table.rows)), slice(len(table.rows), None)
    return values.take(halves[0]).take(steps.order), values.take(halves[1]).take(steps.order)


def _link(
    steps: Steps, pairs: Sequence[tuple[Values, Values]], stops: Mask, is_free: bool
) -> Positions | None:
    """Link each row to the next if that begins where it led; give a new order if they need one.

    Rows that are free to move, and are not in order, are matched at random: each arrival in a
    state with a departure from it. That restores the runs of measurements, and where episodes
    begin, and it leaves no trace of how the rows were sorted.
    """
    keys = pd.DataFrame(dict(enumerate(np.concatenate([x.data, y.data]) for x, y in pairs)))
    is_labelled = all(each.labels for each, _ in pairs)
    groups = keys.groupby(list(keys), sort=False, dropna=False)
    states = (
        keys[0].to_numpy(np.int32) + 1
        if is_labelled and len(pairs) == 1
        else groups.ngroup().to_numpy()
    )
    now, after = np.split(states, 2)
    follows, order = after[:-1] == now[1:], None
    moves = follows[steps.same_episode & (now != after)[:-1]]
    if is_free and np.count_nonzero(moves) < _IN_ORDER * len(moves):
        is_episodic, steps.is_shuffled = not steps.same_episode.all(), True
        if is_labelled and not is_episodic:  # counts are all that such rows can tell
            order, is_tail = np.random.default_rng(0).permutation(len(now)), stops
        else:
            order, is_tail = _matched(now, after, stops)
        follows = after[order[:-1]] == now[order[1:]]
        steps.order = np.arange(steps.size)[steps.order][order]
        steps.same_episode = ~(is_tail[order[:-1]] & is_episodic)
    steps.joined = follows & steps.same_episode
    return order


def _matched(now: Positions, after: Positions, stops: Mask) -> tuple[Positions, Mask]:
    """The rows run by run, and the mask of those that end one."""
    size, random = len(now), np.random.default_rng(0)
    shuffled = random.permutation(size), random.permutation(np.flatnonzero(~stops))
    leaving, coming = (
        x[np.argsort(y[x], kind="stable")] for x, y in zip(shuffled, (now, after), strict=True)
    )
    counts = [
        np.bincount(x, minlength=int(max(now.max(), after.max())) + 1) for x in (now, after[coming])
    ]
    # Of each state's arrivals and departures, as many are paired as it has of both.
    left, came = (
        np.arange(x.sum()) < np.repeat(x.cumsum() - x + np.minimum(*counts), x) for x in counts
    )
    before = np.full(size, -1)
    before[leaving[left]] = coming[came]
    is_tail = np.bincount(coming[came], minlength=size) == 0
    count, runs = csgraph.connected_components(_graph(before), directed=False)
    heads = np.full(count, -1)
    heads[runs] = np.arange(size)  # a run that is a circle may begin anywhere
    heads[runs[before < 0]] = np.flatnonzero(before < 0)
    tails = before[heads]
    tails[runs[is_tail]] = np.flatnonzero(is_tail)
    turns = random.permutation(count)
    before[heads[turns]] = np.append(-1, tails[turns[:-1]])
    backwards = csgraph.breadth_first_order(_graph(before), tails[turns[-1]], True, False)
    return backwards[::-1], is_tail


def _graph(targets: Positions) -> sparse.csr_array:
    starts = np.append(0, np.cumsum(targets >= 0))
    return sparse.csr_array(
        (np.ones(starts[-1]), targets[targets >= 0], starts), (len(targets),) * 2
    )
