"""The ranking reuses steps of elimination; a single question solves its whole changed network."""

import numpy as np
import pytest

from fpdframe import InputError
from fpdframe.networks import (
    Chance,
    Decision,
    DecisionNetwork,
    Utility,
    elimination_tree,
    worth,
)
from networks.problems import chain, pig_breeding, random_network, small_network, stages


def check(network, decision=None, evidence=None):
    """Compare each value and remark with the single question's, and count the gains."""
    gains = 0
    for entry in network.rank_variables(decision, evidence).entries:
        asked = [(entry.control, network.value_of_control, None)]
        if entry.decision is not None:
            asked.append((entry.information, network.value_of_information, entry.decision))
        for value, question, argument in asked:
            if value is None:
                with pytest.raises(InputError) as refusal:
                    question(entry.variable, argument, evidence)
                assert str(refusal.value) in entry.remarks
            else:
                alone = question(entry.variable, argument, evidence)
                assert value == pytest.approx(alone, rel=1e-11, abs=1e-11)
                gains += value > 0
    return gains


def some_evidence(network, random):
    variables = [node for node in network.nodes if not isinstance(node, Utility)]
    return {
        node.name: random.random(len(node.states))
        if isinstance(node, Chance) and random.random() < 0.5
        else node.states[random.integers(len(node.states))]
        for node in (variables[n] for n in random.permutation(len(variables))[: random.integers(3)])
    }


@pytest.mark.parametrize(
    ("make", "count"), [(small_network, 150), (lambda seed: random_network(seed, 10, 3), 25)]
)
def test_random_networks_with_evidence(make, count):
    gains = 0
    for seed in range(count):
        network, random = make(seed), np.random.default_rng(seed)
        evidence = some_evidence(network, random)
        try:
            network.solve(evidence)
        except InputError:
            continue
        gains += check(network, random.choice([None, *network.order]), evidence)
    assert gains > 50


@pytest.mark.parametrize(
    "network", [chain(20), chain(20, [0]), chain(20, [1]), stages(50), pig_breeding(4)]
)
def test_chains(network):
    assert check(network) > 3


def test_a_huge_penalty_does_not_blur_the_other_gains():
    *nodes, _ = stages(30).nodes
    penalty = Utility("penalty", ["a20"], table=[0, -1e9])
    assert check(DecisionNetwork([*nodes, penalty])) > 20


def test_likelihoods_too_far_apart_for_floats():
    nodes = [Chance("x0", range(2), table=[0.4, 0.6])]
    nodes += [Chance(f"x{n}", range(2), [f"x{n - 1}"], table=np.eye(2)) for n in range(1, 17)]
    nodes += [Decision("d", range(2)), Utility("u", ["d", "x16"], table=np.eye(2))]
    evidence = {f"x{n}": [1, 1e-150] if n < 8 else [1e-150, 1] for n in range(16)}
    entries = DecisionNetwork(nodes).rank_variables(evidence=evidence).entries
    assert [entry.information for entry in entries] == pytest.approx([0.4] * 17)
    assert (entries[0].variable, entries[0].control) == ("x16", pytest.approx(0.4))


@pytest.mark.parametrize("cells", [0, 2, 6])
def test_steps_too_large_to_reuse_change_no_answer(monkeypatch, cells):
    monkeypatch.setattr(elimination_tree, "CELLS_PER_PLACEMENT", cells)
    assert check(chain(12, [0])) > 3


@pytest.mark.parametrize(
    ("make", "evidence"),
    [
        (chain, {}),
        (lambda length: chain(length, [0]), {"x5": [1, 2, 3]}),
        (lambda length: chain(length, [1]), {"x5": 0}),
        (stages, {}),
    ],
)
def test_work_on_a_chain_is_not_quadratic(monkeypatch, make, evidence):
    work = []

    def count(module, name):
        """Count the factors or nodes that a function is given."""
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *x: work.append(1 + len(x[0])) or function(*x))

    count(elimination_tree, "eliminate")
    for name in ("solve", "arrange", "consequences", "first_known", "first_knowable"):
        count(worth, name)

    def cost(length):
        work.clear()
        make(length).rank_variables(evidence=evidence)
        return sum(work)

    assert cost(240) < 7 * cost(60)  # 4 times if linear, and 16 if quadratic
