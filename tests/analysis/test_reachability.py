import json
import shutil
import subprocess
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest

from fpdframe import Designer, InputError, Reachability, TabularEnvironment
from fpdframe_plugins import Dirichlet, Forbidden, IdealStates, LinearGaussian
from models import corridor, dense, random_sparse, room

LABELS = ["<b>", 'a "b"\\N', "$x$ &amp;", "pit", "island"]
TABLE = np.zeros((5, 2, 5))
TABLE[0, :, 1], TABLE[1, 0, [0, 2]], TABLE[1, 1, [2, 3]] = 1, 0.5, [0.9, 0.1]
TABLE[2, :, 2] = TABLE[3, :, 3] = TABLE[4, :, 4] = 1
MODEL = TabularEnvironment(TABLE, LABELS, ["slow", "fast"])


def test_a_small_model_worked_by_hand():
    found = Reachability(MODEL, [LABELS[2], "island"])
    assert found.graph.nodes["<b>"] == pytest.approx(
        {"ideal": False, "fewest_steps": 2, "probability": 1, "expected_steps": 4, "trap": False}
    )
    assert found.graph.edges[LABELS[1:3]] == {
        "actions": {"slow": 0.5, "fast": 0.9},
        "probability": 0.9,
    }
    assert found.traps == ["pit"]
    assert found.out_of_reach() == found.out_of_reach(start="<b>") == ["island"]
    assert found.assumption_failures == [(s, a) for s in ("<b>", "pit") for a in ("slow", "fast")]


def test_the_closed_loop_has_only_the_actions_that_are_taken():
    risky = Reachability(Designer(MODEL, IdealStates([LABELS[2]])).design())
    fast = 0.81 / 1.06
    assert risky.graph.edges[LABELS[1], "pit"]["probability"] == pytest.approx(0.1 * fast)
    assert risky.probability[0] == pytest.approx(1 - 0.1 * fast / (1 - 0.5 * (1 - fast)))
    safe = Reachability(Designer(MODEL, IdealStates([LABELS[2]]) + Forbidden("pit")).design())
    assert not safe.graph.has_edge(LABELS[1], "pit")


@pytest.mark.parametrize("seed", range(5))
def test_steps_and_traps_agree_with_networkx(seed):
    model = random_sparse(30, 2, 1, seed)
    found = Reachability(model, [0, 1])
    graph = nx.from_numpy_array(dense(model).sum(axis=1), create_using=nx.DiGraph)
    steps = nx.multi_source_dijkstra_path_length(graph.reverse(), [0, 1], weight=lambda *_: 1)
    assert set(found.graph.edges) == set(graph.edges)
    assert found.fewest_steps.tolist() == [steps.get(state, -1) for state in range(30)]


def test_the_papers_unrealistic_wish_is_practically_out_of_reach():
    assert Reachability(LinearGaussian(), [6, 7, 11]).practically_out_of_reach() == [11]


def test_large_models_stay_sparse():
    assert Reachability(corridor(200_000), [0]).fewest_steps[-1] == 199_999
    learner = Dirichlet(200_000, 2)
    learner.observe(1, 0, 0)
    assert Reachability(learner.model(), [0]).trap.sum() == 199_998


def test_graphml_reads_back(tmp_path):
    Reachability(MODEL, [LABELS[2]]).write_graphml(tmp_path / "g.graphml")
    graph = nx.read_graphml(tmp_path / "g.graphml")
    assert list(graph) == LABELS
    assert graph.nodes["pit"]["trap"] is True
    assert json.loads(graph.edges[LABELS[1], "pit"]["actions"]) == {"fast": 0.1}


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_the_labels_as_they_are(tmp_path):
    Reachability(MODEL, [LABELS[2]]).write_dot(tmp_path / "g.dot")
    picture = subprocess.check_output(["dot", "-Tsvg", tmp_path / "g.dot"])
    assert set(LABELS) <= set(ElementTree.fromstring(picture).itertext())


def test_an_empty_ideal_set_is_refused():
    with pytest.raises(InputError, match="empty"):
        Reachability(room(), [])
