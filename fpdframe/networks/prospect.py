"""The distribution of the utility under a policy, and the scenarios that make it up."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Label
from fpdframe.networks.display import TabularResult
from fpdframe.networks.elimination import eliminate
from fpdframe.networks.factors import ROUNDING, Factor, add, factor_of
from fpdframe.networks.nodes import Chance, Nodes, Utility, variable
from fpdframe.networks.ordering import check_cells, elimination_order
from fpdframe.networks.solver import Evidence, positions
from fpdframe.networks.stages import constants, sizes_of


@attrs.frozen(eq=False, repr=False)
class Prospect(TabularResult):
    """The scenarios of a policy, likeliest first: the cases of all that the utility depends on."""

    #: The states of each variable in a scenario.
    variables: Mapping[str, tuple[Label, ...]]
    _cases: Any
    #: Each scenario's probability.
    probabilities: Array
    #: Each scenario's utility.
    utilities: Array
    _sizes: Array

    @property
    def distribution(self) -> dict[float, float]:
        """The probability of each utility, from the lowest up."""
        order = np.argsort(self.utilities)
        utilities, sizes = self.utilities[order], self._sizes[order]
        is_new = np.append(True, np.diff(utilities) > ROUNDING * (sizes[1:] + sizes[:-1]))
        chances = np.add.reduceat(self.probabilities[order], np.flatnonzero(is_new))
        return dict(zip(utilities[is_new].tolist(), chances.tolist(), strict=True))

    @property
    def caption(self) -> str:
        """What the table holds."""
        return "Scenarios, likeliest first"

    @property
    def header(self) -> list[str]:
        """The variables, the probability and the utility."""
        return [*self.variables, "probability", "utility"]

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Each scenario."""
        for case, chance, utility in zip(
            self._cases, self.probabilities, self.utilities, strict=True
        ):
            labels = (states[x] for states, x in zip(self.variables.values(), case, strict=True))
            yield (*labels, float(chance), float(utility))

    def __len__(self) -> int:
        return len(self.probabilities)


def prospect(nodes: Nodes, evidence: Evidence) -> Prospect:
    """That of a network with no open decision, given hard evidence that is possible."""
    sizes = sizes_of(nodes)
    fixed = constants(sizes) | positions(nodes, evidence)
    gains = [factor_of(node, fixed) for node in nodes.values() if isinstance(node, Utility)]
    scope = tuple(name for name in nodes if any(name in each.scope for each in gains))
    check_cells("The scenarios", math.prod(sizes[name] for name in scope) * (len(scope) + 2))
    needed, tables = {*scope, *evidence}, []
    for name, node in reversed(list(nodes.items())):
        if name in needed and isinstance(node, Chance):
            tables.append(factor_of(node, fixed))
            needed.update(node.parents)
    hidden = [name for name in nodes if name in needed and name not in scope and name not in fixed]
    steps = elimination_order(hidden, [each.scope for each in tables], sizes)
    nothing = Factor(scope, np.zeros([sizes[name] for name in scope]))
    logs = add([nothing, *(each.logarithm() for each in eliminate(tables, [], steps)[0])]).along(
        scope
    )
    chances, utilities = (
        np.exp(logs - logs.max()).ravel(),
        add([nothing, *gains]).along(scope).ravel(),
    )
    order = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)]
    cases = np.array(np.unravel_index(order, logs.shape or (1,))).T[:, : len(scope)]
    terms = add([nothing, *(x._replace(table=abs(x.table)) for x in gains)]).along(scope).ravel()
    variables = {name: variable(nodes, name).states for name in scope}
    return Prospect(
        variables, cases, chances[order] / chances.sum(), utilities[order], terms[order]
    )
