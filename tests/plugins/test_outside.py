"""What Gymnasium's table leaves out, and what GraphML can hold."""

from xml.etree import ElementTree

import numpy as np
import pytest

from fpdframe import InputError, TabularEnvironment
from fpdframe.analysis import Reachability
from fpdframe_plugins import GymnasiumModel

gymnasium = pytest.importorskip("gymnasium")


class FromOne(gymnasium.Env):
    def __init__(self):
        self.observation_space = self.action_space = gymnasium.spaces.Discrete(2, start=1)
        self.P = {state: {x: [(1.0, x, state, False)] for x in (1, 2)} for state in (1, 2)}
        self.initial_state_distrib = np.array([1.0, 0.0])


@pytest.fixture
def register():
    yield lambda **settings: gymnasium.register("Own-v0", **settings)
    gymnasium.registry.pop("Own-v0", None)


def test_numbers_may_start_at_one(register):
    register(entry_point=FromOne)
    model = GymnasiumModel("Own-v0")
    assert list(model.states) == list(model.actions) == [1, 2]
    assert model.expect([10, 20]).tolist() == [[10, 20], [10, 20]]
    assert model.rewards.tolist() == [[1, 1], [2, 2]]


def test_a_registered_wrapper_is_refused(register):
    wrapper = gymnasium.wrappers.ClipReward.wrapper_spec(min_reward=0, max_reward=0.1)
    register(entry_point=FromOne, additional_wrappers=(wrapper,))
    with pytest.raises(InputError, match="has ClipReward"):
        GymnasiumModel("Own-v0").tabulate()


def test_a_missing_module_is_a_message(register):
    register(entry_point="a_module_that_is_not_installed:World")
    with pytest.raises(InputError, match="cannot make"):
        GymnasiumModel("Own-v0").tabulate()


def test_a_fickle_passenger_is_refused():
    taxi = max(name for name in gymnasium.registry if name.startswith("Taxi-v"))
    with pytest.raises(InputError, match="fickle_passenger"):
        GymnasiumModel(taxi, {"fickle_passenger": True}).tabulate()


def test_graphml_spells_infinity_as_xml_does_and_holds_any_label(tmp_path):
    model = TabularEnvironment([[[1, 0]], [[0, 1]]], ["goal", "pit\ufffe"])
    Reachability(model, ["goal"]).write_graphml(path := tmp_path / "graph.graphml")
    texts = {each.text for each in ElementTree.parse(path).iter()}
    assert "INF" in texts
    assert "inf" not in texts
