import attrs
import pytest

from fpdframe import InputError
from fpdframe.networks import Chance, Decision, DecisionNetwork, Utility, fire_alarm
from networks import oracle
from networks.problems import small_network


@pytest.mark.parametrize(
    ("variable", "decision", "value"),
    [
        ("Smoke", "Call", 13.818347),
        ("Tampering", "Call", 1.298607),
        ("Tampering", "CheckSmoke", 1.723007),
        ("Report", "Call", 0),
    ],
)
def test_information_in_the_fire_alarm(variable, decision, value):
    assert fire_alarm().value_of_information(variable, decision) == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(
    ("variable", "observing", "value"),
    [
        ("Tampering", None, 1.884327),
        ("Fire", None, 22.598347),
        ("Smoke", None, 20.598347),
        ("Smoke", [], -0.610841),
    ],
)
def test_control_in_the_fire_alarm(variable, observing, value):
    assert fire_alarm().value_of_control(variable, observing) == pytest.approx(value, abs=1e-6)


def test_both_agree_with_enumeration_and_are_never_negative():
    gains = 0
    for seed in range(80):
        network = small_network(seed)
        baseline = oracle.best_value(network.nodes)
        for entry in network.rank_variables().entries:
            node = network.node(entry.variable)
            others = [each for each in network.nodes if each is not node]
            controlled = DecisionNetwork([Decision(node.name, node.states, node.parents), *others])
            assert entry.control == pytest.approx(
                oracle.best_value(controlled.nodes) - baseline, abs=1e-9
            )
            assert entry.control >= 0
            if entry.decision is not None:
                informed = [
                    attrs.evolve(each, parents={*each.parents, node.name})
                    if each.name == entry.decision
                    else each
                    for each in network.nodes
                ]
                assert entry.information == pytest.approx(
                    oracle.best_value(informed) - baseline, abs=1e-9
                )
                assert entry.information >= 0
                gains += entry.information > 0
    assert gains > 3


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("value_of_information", ("SeeSmoke", "CheckSmoke"), "consequence of 'CheckSmoke'.*'Call'"),
        ("value_of_information", ("Smoke", "Fire"), "Unknown decision 'Fire'"),
        ("value_of_information", ("Smok", "Call"), "Did you mean 'Smoke'"),
        ("value_of_control", ("Call",), "'Call' is a decision"),
        ("value_of_control", ("Utility",), "'Utility' is a utility node"),
        ("value_of_control", ("Fire", ["Report"]), "'Report' is a consequence of 'Fire'"),
        ("value_of_control", ("Fire", None, {"Report": "yes"}), "too late to control 'Fire'"),
        ("rank_variables", ("Cal",), "Did you mean 'Call'"),
    ],
)
def test_questions_with_no_answer(method, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(fire_alarm(), method)(*arguments)


def test_information_never_reorders_the_decisions():
    result = Chance("Result", [0, 1], ["Second"], table=[[1, 0], [0, 1]])
    decisions = [Decision("First", [0, 1]), Decision("Second", [0, 1])]
    network = DecisionNetwork([*decisions, result, Utility("U", ["Result"], table=[0, 1])])
    with pytest.raises(InputError, match="later decision"):
        network.value_of_information("Result", "First")


def test_control_cannot_reach_a_row_that_was_left_empty():
    stuck = Chance("Stuck", [0, 1], table=[1, 0])
    effect = Chance("Effect", [0, 1], ["Stuck"], table=[[0.5, 0.5], [0, 0]])
    network = DecisionNetwork([stuck, effect, Utility("U", ["Effect"], table=[-2, -1])])
    with pytest.raises(InputError, match=r"'Stuck' under control.*'Effect' given Stuck = 1"):
        network.value_of_control("Stuck")


def test_ranking():
    ranking = fire_alarm().rank_variables("CheckSmoke")
    assert list(ranking.to_frame().variable[:3]) == ["Fire", "Alarm", "Smoke"]
    last = ranking.entries[-1]
    assert (last.variable, last.information) == ("SeeSmoke", None)
    assert "consequence" in last.remarks[0]


def test_information_given_evidence():
    network, report = fire_alarm(), {"Report": "yes"}
    fire = 1152.523 / 5000
    expected = -200 * fire - network.solve(report).expected_utility
    assert network.value_of_information("Fire", "Call", report) == pytest.approx(expected, abs=1e-4)
