"""Solving a small network by listing every possible world."""

import itertools
from collections import defaultdict

from fpdframe.networks import Chance, Decision, Utility


def worlds(nodes, evidence=None):
    """Each world that fits the evidence and can occur: its states, probability and utilities."""
    variables = [node for node in nodes if not isinstance(node, Utility)]
    for states in itertools.product(*(range(len(node.states)) for node in variables)):
        at = {node.name: state for node, state in zip(variables, states, strict=True)}
        world = {node.name: node.states[at[node.name]] for node in variables}
        if any(world[name] != state for name, state in (evidence or {}).items()):
            continue
        chance, gains = 1.0, {}
        for node in nodes:
            case = tuple(at[parent] for parent in node.parents)
            if isinstance(node, Chance):
                chance *= node.table[case][at[node.name]]
            elif isinstance(node, Utility):
                gains[node.name] = node.table[case]
        if chance:
            yield world, chance, gains


def knowledge(nodes):
    """What each decision knows, with the decisions in the order of the list."""
    known, result = [], {}
    for node in nodes:
        if isinstance(node, Decision):
            known = result[node.name] = [*dict.fromkeys([*known, *node.parents])]
            known = [*known, node.name]
    return result


def best_value(nodes, evidence=None):
    """Roll the decision tree back."""
    left = list(worlds(nodes, evidence))
    for decision, known in reversed(knowledge(nodes).items()):
        totals = defaultdict(lambda: defaultdict(float))
        for world, chance, gains in left:
            totals[tuple(map(world.get, known))][world[decision]] += chance * sum(gains.values())
        best = {case: max(options, key=options.get) for case, options in totals.items()}
        left = [each for each in left if each[0][decision] == best[tuple(map(each[0].get, known))]]
    return mean(left)


def mean(listed, counted=None):
    """The expected sum of some of the utilities, or of all."""
    total = sum(
        p * sum(gains[name] for name in (gains if counted is None else counted))
        for _, p, gains in listed
    )
    return total / sum(chance for _, chance, _ in listed)
