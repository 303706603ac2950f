"""Policies that the user gives, and how many there are."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError, LimitError, listing, unknown
from fpdframe.networks.nodes import Chance, Decision, Node, Nodes, position, variable
from fpdframe.networks.ordering import check_cells
from fpdframe.networks.solution import DecisionFunction
from fpdframe.networks.solver import Evidence
from fpdframe.networks.stages import sizes_of
from fpdframe.networks.structure import decisions_of

#: How one decision is taken.
Rule: TypeAlias = DecisionFunction | Chance | Callable[[dict[str, Any]], Label] | Label

#: Digits in a count of policies.
MAX_COUNT_DIGITS = 1_000_000


def following(nodes: Nodes, policy: Mapping[str, Rule], evidence: Evidence) -> list[Node]:
    """The nodes, with each decision that the evidence leaves open turned into a chance node."""
    decisions = {node.name: node for node in decisions_of(nodes)}
    if not isinstance(policy, Mapping):
        raise InputError("policy must map each decision to a rule, as a solution's policy does.")
    for name in policy:
        if name not in decisions:
            raise unknown("decision", name, decisions)
    result = dict(nodes)
    known = set(evidence)
    for name, decision in decisions.items():
        known.update(decision.parents)
        if name not in evidence:
            if name not in policy:
                raise InputError(f"The policy has no rule for {name!r}. Give one for each.")
            result[name] = rule = _as_chance(nodes, decision, policy[name])
            if unseen := [parent for parent in rule.parents if parent not in known]:
                raise InputError(
                    f"The rule for {name!r} uses {listing(unseen)}, which is not known by then. "
                    "Add it to the decision's parents."
                )
        known.add(name)
    return list(result.values())


def count_policies(nodes: Nodes) -> int:
    """``Π bⁿ`` over the decisions, with ``b`` options and ``n`` cases of the parents."""
    sizes = sizes_of(nodes)
    powers = [
        (len(node.states), math.prod(sizes[parent] for parent in node.parents))
        for node in decisions_of(nodes)
    ]
    if sum(min(cases, 10**18) * math.log10(base) for base, cases in powers) > MAX_COUNT_DIGITS:
        raise LimitError(f"The number of policies has more than {MAX_COUNT_DIGITS:,} digits.")
    return math.prod(base**cases for base, cases in powers)


def _as_chance(nodes: Nodes, decision: Decision, rule: Rule) -> Chance:
    name, options = decision.name, decision.states
    if isinstance(rule, Chance):
        if (rule.name, rule.states) != (name, options):
            raise InputError(f"The rule for {name!r} must have that name and the states {options}.")
        return rule
    if isinstance(rule, DecisionFunction):
        parents = tuple(rule.observed)
        for parent, states in rule.observed.items():
            if variable(nodes, parent).states != states:
                raise InputError(f"The rule for {name!r} expects other states of {parent!r}.")
        choice = np.array([position(name, options, each) for each in rule.options])[rule.choice]
    elif callable(rule):
        parents = decision.parents
        cases = [variable(nodes, parent).states for parent in parents]
        check_cells(f"The rule for {name!r}", math.prod(map(len, cases)) * len(options))
        situations = (dict(zip(parents, case, strict=True)) for case in itertools.product(*cases))
        choice = np.array([position(name, options, rule(each)) for each in situations])
    else:
        parents, choice = (), np.array(position(name, options, rule))
    return Chance(name, options, parents, table=choice.reshape(-1, 1) == np.arange(len(options)))
