"""The checks of a node's table that need the other nodes."""

import math

import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.errors import InputError, LimitError, listing
from fpdframe.core.probability import normalise_rows
from fpdframe.networks.elimination import eliminate
from fpdframe.networks.factors import Factor, factor_of
from fpdframe.networks.nodes import Chance, Decision, Node, Nodes, Utility, altered, variable
from fpdframe.networks.ordering import elimination_order
from fpdframe.networks.solution import describe
from fpdframe.networks.stages import constants, sizes_of

#: Parents of one chance or utility node. NumPy's arrays have at most 64 axes.
MAX_PARENTS = 60


def with_checked_tables(nodes: Nodes) -> tuple[dict[str, Node], dict[str, Mask]]:
    """The nodes with tables of the right shape, free of rounding, and their all-zero rows."""
    sizes = sizes_of(nodes)
    checked = dict(nodes)
    empty_rows: dict[str, Mask] = {}
    # Nodes that share a table, as the steps of an unrolled process do, go on sharing it.
    done: dict[tuple[int, tuple[int, ...]], tuple[Array, Mask]] = {}
    for name, node in nodes.items():
        if isinstance(node, Decision):
            continue
        axes = node.parents if isinstance(node, Utility) else (*node.parents, name)
        table = _shaped(node, axes, tuple(sizes[axis] for axis in axes))
        if isinstance(node, Chance):
            if (key := (id(node.table), table.shape)) not in done:
                done[key] = _normalised(nodes, node, table)
            table, empty = done[key]
            if empty.any():
                empty_rows[name] = empty
        checked[name] = altered(node, table=table)
    check_empty_rows(checked, empty_rows)
    return checked, empty_rows


def check_empty_rows(nodes: Nodes, empty_rows: dict[str, Mask]) -> None:
    """Refuse an all-zero row whose case can occur under some policy."""
    sizes = sizes_of(nodes)
    fixed = constants(sizes)
    for name, empty in empty_rows.items():
        node = nodes[name]
        if not isinstance(node, Chance):
            continue
        tables = _ancestors(nodes, node, fixed)
        hidden = [other for other in tables if other not in node.parents]
        steps = elimination_order(hidden, [table.scope for table in tables.values()], sizes)
        wrong = empty.copy()
        for weight in eliminate(tables.values(), [], steps)[0]:
            wrong &= weight.support().along(node.parents) > 0
        if wrong.any():
            raise InputError(
                f"The probabilities for {_name_row(nodes, node, int(wrong.argmax()))} are all 0, "
                "but that case can occur. Give probabilities that sum to 1."
            )


def _ancestors(nodes: Nodes, node: Chance, fixed: dict[str, int]) -> dict[str, Factor]:
    """The tables of all that leads to a node, with decisions taken at random."""
    tables: dict[str, Factor] = {}
    pending = [name for name in node.parents if name not in fixed]
    while pending:
        if (name := pending.pop()) in tables:
            continue
        cause = variable(nodes, name)
        if isinstance(cause, Decision):
            count = len(cause.states)
            tables[name] = Factor((name,), np.full(count, 1 / count), frozenset([name]))
        else:
            tables[name] = factor_of(cause, fixed)
            pending += tables[name].scope
    return tables


def _shaped(node: Chance | Utility, axes: tuple[str, ...], shape: tuple[int, ...]) -> Array:
    if len(node.parents) > MAX_PARENTS:
        raise LimitError(
            f"{node.name!r} has {len(node.parents):,} parents, and the limit is {MAX_PARENTS}. "
            "Split it into several nodes."
        )
    cells = math.prod(shape)
    forms = [shape, (cells,)]
    if isinstance(node, Chance):
        forms.append((cells // shape[-1], shape[-1]))
    if node.table.shape not in forms:
        given = f"shape {node.table.shape}" if node.table.ndim > 1 else f"{node.table.size:,}"
        layout = f", in shape {shape} for {listing(axes)}" if axes else ""
        raise InputError(
            f"The table of {node.name!r} must have {cells:,} numbers{layout}, but has {given}."
        )
    return node.table.reshape(shape)


def _normalised(nodes: Nodes, node: Chance, table: Array) -> tuple[Array, Mask]:
    rows = table.reshape(-1, table.shape[-1]).copy()
    filled = np.asarray(rows @ np.ones(rows.shape[1]) != 0)
    normalise_rows(rows, lambda row: _name_row(nodes, node, row), filled)
    return rows.reshape(table.shape), np.logical_not(filled).reshape(table.shape[:-1])


def _name_row(nodes: Nodes, node: Chance, row: int) -> str:
    case = {}
    for parent in reversed(node.parents):
        states = variable(nodes, parent).states
        row, state = divmod(row, len(states))
        case[parent] = states[state]
    return repr(node.name) + (f" given {describe(dict(reversed(case.items())))}" if case else "")
