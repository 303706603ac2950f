"""Tiny probabilities, soft evidence, noisy-MAX and the distribution of the utility."""

import itertools
import json
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

from fpdframe import InputError
from fpdframe.cli.main import app
from fpdframe.io import read_network, write_xmlbif
from fpdframe.networks import Chance, Decision, DecisionNetwork, Utility, fire_alarm, noisy_max
from fpdframe.report import plot_prospect

SENSOR = [[0.999, 0.001], [0.001, 0.999]]


@pytest.mark.parametrize("count", [3, 120, 400])
@pytest.mark.parametrize("is_chain", [False, True])
def test_sensors_that_disagree_cancel_however_many(count, is_chain):
    nodes = [Chance("X", ["a", "b"], table=[0.5, 0.5]), Utility("U", ["X"], table=[100, 0])]
    cause = "X"
    for n in range(2 * count):
        if is_chain:
            nodes.append(Chance(f"X{n}", ["a", "b"], [cause], table=np.eye(2)))
            cause = f"X{n}"
        nodes.append(Chance(f"S{n}", ["a", "b"], [cause], table=SENSOR))
    network, seen = DecisionNetwork(nodes), {f"S{n}": "ab"[n >= count] for n in range(2 * count)}
    assert network.solve(seen).expected_utility == pytest.approx(50)
    assert network.prospect(evidence=seen).distribution == pytest.approx({0: 0.5, 100: 0.5})


def test_a_very_rare_situation_is_possible_and_has_its_values():
    rare = [[1, 1e-200], [1, 3e-200]]
    nodes = [Chance("X", [0, 1], table=[0.5, 0.5]), Decision("D", ["no", "bet"], ["A", "B"])]
    nodes += [Chance(name, [0, 1], ["X"], table=rare) for name in "AB"]
    solution = DecisionNetwork([*nodes, Utility("U", ["D", "X"], table=[0, 0, 0, 10])]).solve()
    assert solution.policy["D"].option_values({"A": 1, "B": 1})["bet"] == pytest.approx(9)


def test_soft_evidence_is_a_changed_prior():
    alarm = fire_alarm()
    weighed = alarm.node("Fire").table * [0.2, 6]
    fire = Chance("Fire", alarm.node("Fire").states, table=weighed / weighed.sum())
    changed = DecisionNetwork([fire if x.name == "Fire" else x for x in alarm.nodes])
    for soft in ([0.2, 6], dict(reversed(list(zip(fire.states, [1, 30], strict=True))))):
        solution = alarm.solve({"Fire": soft})
        assert solution.expected_utility == pytest.approx(changed.solve().expected_utility)
        assert solution.evidence == {"Fire": soft}
        assert alarm.value_of_information("Smoke", "Call", {"Fire": soft}) == pytest.approx(
            changed.value_of_information("Smoke", "Call")
        )
    assert len(alarm.rank_variables(evidence={"Fire": soft})) == 7
    for wrong in ({"Fire": [1]}, {"Fire": [0, 0]}, {"Fire": [-1, 2]}, {"Fire": {"yes": 1}}):
        with pytest.raises(InputError, match="a likelihood for each of its 2 states"):
            alarm.solve(wrong)


def test_the_distribution_of_the_utility_is_that_of_enumeration():
    alarm, wanted = fire_alarm(), defaultdict(float)
    policy = alarm.solve().policy
    variables = [node for node in alarm.nodes if not isinstance(node, Utility)]
    for case in itertools.product(*(range(len(node.states)) for node in variables)):
        at = {node.name: each for node, each in zip(variables, case, strict=True)}
        chance, utility = 1.0, 0.0
        for node in alarm.nodes:
            if isinstance(node, Decision):
                rule = policy[node.name]
                chance *= rule.choice[tuple(at[x] for x in rule.observed)] == at[node.name]
            elif isinstance(node, Chance):
                chance *= node.table[tuple(at[x] for x in (*node.parents, node.name))]
            else:
                utility += node.table[tuple(at[x] for x in node.parents)]
        if chance:
            wanted[utility] += chance
    prospect = alarm.prospect()
    assert prospect.distribution == pytest.approx(dict(wanted))
    assert next(prospect.rows())[-2:] == (pytest.approx(max(wanted.values())), 0)
    assert plot_prospect(prospect).lines[-1].get_xdata()[0] == pytest.approx(-22.5983, abs=1e-4)


def test_noisy_max_is_the_strongest_of_independent_effects():
    random = np.random.default_rng(0)
    first, second, leak = (random.dirichlet(np.ones(3), size) for size in (2, 4, None))
    wanted = np.zeros((2, 4, 3))
    for a, b, c in np.ndindex(3, 3, 3):
        wanted[..., min(a, b, c)] += np.outer(first[:, a], second[:, b]) * leak[c]
    node = noisy_max("Y", ["high", "low", "none"], {"A": first, "B": second}, leak)
    np.testing.assert_allclose(node.table, wanted)


NOISY = """<smile><nodes><decision id="D"><state id="a"/><state id="b"/><state id="c"/></decision>
<noisymax id="X"><state id="yes"/><state id="no"/><parents>D</parents><strengths>2 0 1</strengths>
<parameters>0.6 0.4 0.2 0.8 0 1 0.5 0.5</parameters></noisymax>
<utility id="U"><parents>X</parents><utilities>10 0</utilities></utility></nodes></smile>"""
HUGIN = """decision pick.one { states = (left right ); } utility gain_v0.1 { }
potential (pick.one) { } potential (gain_v0.1 | pick.one) { data = (3 4); }"""


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [("n.xdsl", NOISY, {"a": 6, "b": 5, "c": 8}), ("n.net", HUGIN, {"left": 3, "right": 4})],
)
def test_files_of_other_programs(tmp_path, name, text, values):
    (tmp_path / name).write_text(text)
    (function,) = read_network(tmp_path / name).solve().policy.values()
    assert function.option_values() == pytest.approx(values)


TWO_CAUSES = """<smile><nodes>
<decision id="A"><state id="off"/><state id="on"/></decision>
<decision id="B"><state id="some"/><state id="off"/><state id="much"/></decision>
<noisymax id="X"><state id="high"/><state id="low"/><state id="none"/><parents>A B</parents>
<strengths>1 0 2 0 1</strengths>
<parameters>.5 .3 .2  0 0 1  .7 .2 .1  .1 .3 .6  0 0 1  .1 .1 .8</parameters></noisymax>
<utility id="U"><parents>X</parents><utilities>2 1 0</utilities></utility></nodes></smile>"""


def test_a_noisy_max_file_with_states_out_of_order(tmp_path):
    (tmp_path / "n.xdsl").write_text(TWO_CAUSES)
    table = read_network(tmp_path / "n.xdsl").node("X").table
    np.testing.assert_allclose(table[..., 2], 0.8 * np.outer([1, 0.2], [0.6, 1, 0.1]))
    np.testing.assert_allclose(table[..., 0], 1 - 0.9 * np.outer([1, 0.5], [0.9, 1, 0.3]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("A B<", "A A<", "'X'.*parent.*'A'"),
        ("2 0 1<", "2 0 1 0<", "must have 5 strengths"),
        ("2 0 1<", "2 0 0<", "each state of 'B' once"),
        (".5 .3 .2  0 0 1", "0 0 1  .5 .3 .2", "order of the strengths"),
    ],
)
def test_a_noisy_max_file_that_could_be_misread(tmp_path, old, new, message):
    (tmp_path / "n.xdsl").write_text(TWO_CAUSES.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_network(tmp_path / "n.xdsl")


def test_a_format_that_is_not_read_is_named(tmp_path):
    (tmp_path / "n.dne").write_text("bnet example { };")
    with pytest.raises(InputError, match="Netica"):
        read_network(tmp_path / "n.dne")


def test_the_command_takes_likelihoods_and_lists_scenarios(tmp_path):
    write_xmlbif(fire_alarm(), path := tmp_path / "alarm.xml")
    assert ElementTree.parse(path).getroot()[0][0].tag == "NAME"
    words = ["network", str(path), "--likelihood", "Fire=1,9", "--prospect"]
    assert "Scenarios" in CliRunner().invoke(app, words).stdout
    found = json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)
    mean = sum(utility * chance for utility, chance in found["prospect"]["distribution"])
    assert mean == pytest.approx(fire_alarm().solve({"Fire": [1, 9]}).expected_utility)


def test_a_huge_utility_merges_no_others():
    nodes = Chance("X", range(4), table=[0.25] * 4), Utility("U", ["X"], table=[0, 1, 2, -1e15])
    assert list(DecisionNetwork(nodes).prospect().distribution) == [-1e15, 0, 1, 2]
