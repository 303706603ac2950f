import numpy as np
import pytest

from fpdframe import InputError
from fpdframe.networks import Chance, Decision, DecisionNetwork, Utility, fire_alarm

RAIN = Chance("Rain", ["no", "yes"], table=[0.7, 0.3])
COMFORT = Utility("Comfort", ["Rain"], table=[1, 0])


def wet(table, parents=("Rain",)):
    return Chance("Wet", ["no", "damp", "yes"], parents, table=table)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda: [Decision("A", [0], ["B"]), Decision("B", [0], ["A"])], "cycle: 'A' → 'B' → 'A'"),
        (lambda: [Decision("A", [0], ["A"])], "cycle: 'A' → 'A'"),
        (lambda: [Decision("A", [0], ["Rian"])], "parent of 'A': 'Rian'. Did you mean 'Rain'"),
        (lambda: [Decision("A", [0], ["Comfort"])], "utility node 'Comfort' is a parent of 'A'"),
        (lambda: [Decision("A", [0], ["Rain", "Rain"])], "'A': The parent 'Rain' is repeated"),
        (lambda: [Decision("A", [])], "'A': There must be at least one state"),
        (lambda: [Decision("A", [0, 0])], "'A': The state 0 is repeated"),
        (lambda: [Decision("", [0])], "name must be some text"),
        (lambda: [RAIN], "node 'Rain' is repeated"),
        (lambda: ["Rain"], "must be a Chance"),
        (lambda: [wet([1, 0, 0])], "'Wet' must have 6 numbers.*but has 3"),
        (lambda: [wet(np.full((3, 2), 0.5))], r"'Wet' must have.*but has shape \(3, 2\)"),
        (lambda: [wet([[1, 0, 0], [1]])], "'Wet': The table must be a rectangular"),
        (lambda: [wet([[1, 0, 0], [0.5, 0.9, 0]])], "'Wet' given Rain = yes sum to 1.4"),
        (lambda: [wet([[1, 0, 0], [-1, 1, 0]])], "'Wet' given Rain = yes include -1"),
        (lambda: [wet([[1, 0, 0], [0, 0, 0]])], "'Wet' given Rain = yes are all 0"),
        (lambda: [wet([0, 0, 0], [])], "'Wet' are all 0"),
        (lambda: [Decision("A", [0, 1]), wet([[1, 0, 0], [0, 0, 0]], "A")], "A = 1 are all 0"),
        (lambda: [Utility("U", table=np.nan)], "'U': The table must be finite"),
        (lambda: [Utility("U", table=1e308)], "'U': Utilities must lie within"),
    ],
)
def test_faults_name_the_node(extra, message):
    with pytest.raises(InputError, match=message):
        DecisionNetwork([RAIN, COMFORT, *extra()])


def test_a_utility_node_is_needed():
    with pytest.raises(InputError, match="no utility node"):
        DecisionNetwork([RAIN])


def test_an_empty_row_is_accepted_where_parents_exclude_each_other():
    copies = [Chance(name, [0, 1], ["Rain"], table=np.eye(2)) for name in "AB"]
    table = [[1, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 1]]
    nodes = [RAIN, *copies, wet(table, ["A", "B"]), Utility("U", ["Wet"], table=[0, 5, -10])]
    assert DecisionNetwork(nodes).solve().expected_utility == pytest.approx(-3)


def test_tables_are_read_only_copies_without_rounding():
    table = np.full(6, 0.33333)
    network = DecisionNetwork([RAIN, COMFORT, wet(table)])
    table[:] = 0
    assert network.node("Wet").table == pytest.approx(np.full((2, 3), 1 / 3), abs=1e-15)
    assert not network.node("Wet").table.flags.writeable


def test_graph():
    graph = fire_alarm().graph
    assert set(graph.predecessors("Alarm")) == {"Fire", "Tampering"}
    assert graph.nodes["Call"] == {"kind": "decision", "states": ("no", "yes")}
