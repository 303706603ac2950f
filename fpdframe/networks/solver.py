"""Running the stages of a network."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from fpdframe.core.arrays import read_only
from fpdframe.core.errors import InputError, listing
from fpdframe.networks.elimination import eliminate
from fpdframe.networks.factors import Factor, add
from fpdframe.networks.nodes import Nodes, position, variable
from fpdframe.networks.solution import DecisionFunction, Solution
from fpdframe.networks.stages import plan

#: The state of each chance node that is known, or its likelihoods; the option of a fixed decision.
Evidence: TypeAlias = Mapping[str, Any]


def positions(nodes: Nodes, evidence: Evidence) -> dict[str, int]:
    """The position of each state that hard evidence gives."""
    return {name: position(name, variable(nodes, name).states, x) for name, x in evidence.items()}


def solve(nodes: Nodes, evidence: Evidence) -> Solution:
    """The optimal policy and its expected utility, given the evidence."""
    fixed = positions(nodes, evidence)
    given = {name: variable(nodes, name).states[state] for name, state in fixed.items()}
    stages, utilities = plan(nodes, fixed)
    functions: list[DecisionFunction] = []
    terms: dict[str, list[str]] = {}
    for decision, observed, probabilities, names, steps in stages:
        weights, gains = eliminate(probabilities, map(utilities.pop, names), steps)
        weights = [each.support() for each in weights]
        if decision is None:
            break
        states = {name: variable(nodes, name).states for name in observed}
        shape = (len(decision.states), *map(len, states.values()))
        values = add(gains).along((decision.name, *observed)) if gains else np.zeros(())
        if values.shape != shape:
            values = np.broadcast_to(values, shape)
        values = read_only(np.ascontiguousarray(values))
        utilities[decision.name] = Factor(observed, np.asarray(np.maximum.reduce(values)))
        terms[decision.name] = names
        limits = [weight for weight in weights if not weight.table.all()]
        functions.append(
            DecisionFunction(decision.name, decision.states, states, values, limits, terms)
        )
    if impossible := [weight for weight in weights if not weight.table]:
        name = min(impossible[0].heads)
        others = listing(other for other in given if other != name)
        raise InputError(
            f"The evidence is impossible: {name!r} = {given[name]!r} has probability 0"
            + (f" together with the evidence on {others}." if others else ".")
            + " Check the evidence and the tables."
        )
    return Solution(
        sum([float(gain.table) for gain in gains], 0.0),
        {function.name: function for function in reversed(functions)},
        given,
    )
