"""Tables with a row for each transition: state, action, next state, probability and reward."""

import attrs
import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError, located
from fpdframe.core.limits import check_pairs, memory_named
from fpdframe.core.probability import ROW_SUM_TOLERANCE
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.io.tables.cells import Codes, stacked
from fpdframe.io.tables.header import Column
from fpdframe.io.tables.labels import read_labels
from fpdframe.io.tables.numerals import read_numbers
from fpdframe.io.tables.table import Source, Table, read_table
from fpdframe.mdp import MDP

_LABELS = {
    "state": ("state", "idstatefrom", "from", "from state", "state from", "current state"),
    "action": ("action", "idaction"),
    "next": (
        "next state",
        "idstateto",
        "to",
        "to state",
        "state to",
        "next-state",
        "nextstate",
        "next",
    ),
}
_TRANSITIONS = {
    **{key: Column(names, holds="text") for key, names in _LABELS.items()},
    "probability": Column(["probability", "prob", "p"], holds="numbers"),
}


@memory_named
def read_mdp(
    path: Source,
    *,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    sheet: str | None = None,
) -> MDP:
    """Read a decision process from a table of transitions and their rewards.

    The columns are ``state``, ``action``, ``next state``, ``probability`` and ``reward``. An
    action with no row for a state is not allowed there. A state that is only ever a destination
    is terminal: every action stays there and pays nothing. Rows for the same transition add up.

    Args:
        path: A CSV file, workbook or Parquet file, or a DataFrame.
        encoding: The encoding of a text file.
        decimal: The decimal mark, ``"."`` or ``","``, where the numbers do not show it.
        sheet: The sheet of a workbook, where several have the columns.
    """
    columns = {**_TRANSITIONS, "reward": Column(["reward"], holds="numbers")}
    table = read_table(path, columns, encoding=encoding, decimal=decimal, sheet=sheet)
    rewards = read_numbers(table.columns["reward"])
    table.columns["reward"].refuse(np.isnan(rewards), "and every row needs one. Write 0 for none.")
    rows = _Rows.of(table)
    with located(table.source):
        del table
        environment = rows.environment()
        paid, totals = (
            np.bincount(rows.pairs, weights, environment.allowed.size)
            for weights in (rows.chances * rewards, rows.chances)
        )
        return MDP(environment, (paid / np.where(totals, totals, 1)).reshape(environment.shape))


@memory_named
def read_environment(
    path: Source,
    *,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    sheet: str | None = None,
) -> TabularEnvironment:
    """Read the transitions of a table as :func:`read_mdp` does. It needs no rewards."""
    table = read_table(path, _TRANSITIONS, encoding=encoding, decimal=decimal, sheet=sheet)
    rows = _Rows.of(table)
    with located(table.source):
        return rows.environment()


@attrs.frozen(eq=False)
class _Rows:
    """For each row of a table its ``s·A + a``, its next state and its probability."""

    states: tuple[Label, ...]
    actions: tuple[Label, ...]
    pairs: Codes
    targets: Codes
    chances: Array

    @classmethod
    def of(cls, table: Table) -> "_Rows":
        cells = table.columns
        if any(len(each.values) < len(table.rows) for each in cells.values()):
            raise InputError(f"{table.source}: every file must have all the columns.")
        both = cells["state"].holding(stacked([cells["state"].values, cells["next"].values]))
        (ends, states), (choices, actions) = read_labels(both), read_labels(cells["action"])
        sources, targets = np.split(ends.astype(np.int32), 2)
        for key, codes in (("state", sources), ("action", choices), ("next", targets)):
            cells[key].refuse(codes < 0, "and every row needs one. Fill it in.")
        chances = read_numbers(cells["probability"], share=True)
        is_sound = (chances >= 0) & (chances <= 1 + ROW_SUM_TOLERANCE)
        cells["probability"].refuse(~is_sound, "but must be from 0 to 1.")
        with located(table.source):
            check_pairs(len(states), len(actions))
        sources *= len(actions)
        sources += choices
        return cls(states, actions, sources, targets, chances)

    def environment(self) -> TabularEnvironment:
        states, actions = len(self.states), len(self.actions)
        allowed = np.zeros((states, actions), dtype=bool)
        allowed.reshape(-1)[self.pairs] = True
        shape = allowed.size, states
        matrix = sparse.csr_array((self.chances, (self.pairs, self.targets)), shape=shape)
        if (terminal := ~allowed.any(axis=1)).any():
            allowed[terminal] = True
            pairs = np.flatnonzero(np.repeat(terminal, actions))
            matrix += sparse.csr_array(
                (np.ones(len(pairs)), (pairs, pairs // actions)), shape=shape
            )
        return TabularEnvironment(matrix, self.states, self.actions, allowed)
