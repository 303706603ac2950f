"""Tables with a row for each transition: state, action, next state, probability and reward."""

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.errors import located
from fpdframe.core.limits import check_pairs
from fpdframe.core.probability import ROUNDING
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.io.table import Column, Source, Table, read_table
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
    **{key: Column(*names, holds="labels") for key, names in _LABELS.items()},
    "probability": Column("probability", "prob", "p", holds="numbers"),
}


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
    columns = {**_TRANSITIONS, "reward": Column("reward", holds="numbers")}
    table = read_table(path, columns, encoding=encoding, decimal=decimal, sheet=sheet)
    environment, pairs, chances = _transitions(table)
    rewards = table.numbers("reward")
    if (empty := np.isnan(rewards)).any():
        raise table.error(
            "reward", int(empty.argmax()), "and every row needs one. Write 0 for none."
        )
    paid, totals = (
        np.bincount(pairs, weights, environment.allowed.size)
        for weights in (chances * rewards, chances)
    )
    with located(table.source):
        return MDP(environment, (paid / np.where(totals, totals, 1)).reshape(environment.shape))


def read_environment(
    path: Source,
    *,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    sheet: str | None = None,
) -> TabularEnvironment:
    """Read the transitions of a table as :func:`read_mdp` does. It needs no rewards."""
    table = read_table(path, _TRANSITIONS, encoding=encoding, decimal=decimal, sheet=sheet)
    return _transitions(table)[0]


def _transitions(table: Table) -> tuple[TabularEnvironment, Positions, Array]:
    """The environment, and for each row of the table its ``s·A + a`` and its probability."""
    (sources, targets), states = table.labels("state", "next")
    (choices,), actions = table.labels("action")
    for key, codes in (("state", sources), ("action", choices), ("next", targets)):
        if codes.min() < 0:
            raise table.error(key, int(codes.argmin()), "and every row needs one. Fill it in.")
    chances = table.numbers("probability", percent=True)
    if not (sound := (chances >= 0) & (chances <= 1 + ROUNDING)).all():
        raise table.error("probability", int(sound.argmin()), "but must be from 0 to 1.")

    with located(table.source):
        check_pairs(len(states), len(actions))
        pairs = sources.astype(np.intp) * len(actions) + choices
        allowed = np.zeros((len(states), len(actions)), dtype=bool)
        allowed.reshape(-1)[pairs] = True
        terminal = ~allowed.any(axis=1)
        allowed[terminal] = True
        staying = np.flatnonzero(np.repeat(terminal, len(actions)))
        places = np.append(pairs, staying), np.append(targets, staying // len(actions))
        weights = np.append(chances, np.ones(len(staying)))
        matrix = sparse.csr_array((weights, places), shape=(allowed.size, len(states)))
        return TabularEnvironment(matrix, states, actions, allowed), pairs, chances
