"""Soft evidence, as hard evidence on an added witness of the node (Pearl's virtual evidence)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fpdframe.core.arrays import as_finite
from fpdframe.core.errors import InputError
from fpdframe.networks.nodes import Chance, Nodes, position, variable


class Witnessed(NamedTuple):
    """A network with its witnesses, and evidence that is all hard."""

    nodes: Nodes
    evidence: dict[str, Any]


def is_soft(given: Any) -> bool:
    """Whether evidence is a likelihood for each state, and not one state's label."""
    return isinstance(given, Mapping | list | np.ndarray)


def witnessed(nodes: Nodes, evidence: Mapping[str, Any] | None) -> Witnessed:
    """Give each node with soft evidence a child that is seen with those likelihoods."""
    hard, added = {}, {}
    for name, given in (evidence or {}).items():
        if not is_soft(given):
            hard[name] = given
            continue
        if not isinstance(node := variable(nodes, name), Chance):
            raise InputError(f"{name!r} is a decision, so its evidence must be one option.")
        if isinstance(given, Mapping):
            known = {position(name, node.states, x): each for x, each in given.items()}
            given = [known[place] for place in sorted(known)]
        chances = as_finite(f"The likelihoods of {name!r}", given)
        if chances.shape != (len(node.states),) or chances.min() < 0 or not chances.any():
            raise InputError(
                f"Soft evidence on {name!r} needs a likelihood for each of its "
                f"{len(node.states)} states, none negative and not all 0."
            )
        witness, chances = f"{name} (soft evidence)", chances / chances.max()
        while witness in nodes:
            witness += "'"
        table = np.column_stack([chances, 1 - chances])
        added[witness], hard[witness] = (
            Chance(witness, ["as given", "other"], [name], table=table),
            "as given",
        )
    return Witnessed({**nodes, **added} if added else nodes, hard)
