import numpy as np
import pytest
from numpy.testing import assert_allclose

from fpdframe import Designer, InputError
from fpdframe.mdp import MDP, Average, Discounted, Total
from fpdframe_plugins import Dirichlet, GridWorld, GymnasiumModel, IdealStates, run_in_gymnasium


def solve(world, criterion):
    return MDP(world, world.rewards).solve(criterion)


@pytest.fixture
def gymnasium():
    return pytest.importorskip("gymnasium")


def latest(gymnasium, name):
    return max(key for key in gymnasium.registry if key.startswith(f"{name}-v"))


def test_the_grid_worlds_values():
    values = solve(GridWorld(), Discounted(0.9)).to_frame()["value"]
    special = values.loc[[(9, 8), (8, 3), (4, 5), (4, 8)]]
    assert_allclose(special, [13.0079, 6.0079, -2.1634, -6.2555], atol=5e-5)


def test_an_absorbing_cell_pays_once():
    values = solve(GridWorld(variant="absorb", slip=0), Total()).to_frame()["value"]
    assert values.loc[[(1, 1), (4, 5), (4, 8), (9, 8), (8, 3)]].tolist() == [10, 5, 0, 0, 0]


def test_a_plain_grid_only_slips():
    world = GridWorld(3, "plain")
    corner, right = world.states.index((1, 1)), world.actions.index("right")
    outcomes = dict(zip(world.states, world.rows(np.array([corner]))[0, right], strict=True))
    assert [outcomes[cell] for cell in [(2, 1), (1, 2), (1, 1)]] == pytest.approx([0.7, 0.1, 0.2])
    assert world.rewards[corner, right] == pytest.approx(-0.2)
    assert world.states.mask(where={"down": 3}).sum() == 3


@pytest.mark.parametrize("size", range(4, 14))
def test_every_size_has_four_special_cells(size):
    assert (np.abs(GridWorld(size).rewards).min(axis=1) >= 3).sum() == 4


@pytest.mark.parametrize("fields", [{"size": 2}, {"variant": "flung"}, {"slip": 0.5}])
def test_a_wrong_grid_is_refused(fields):
    with pytest.raises(InputError, match=next(iter(fields))):
        GridWorld(**fields)


def test_cliff_walking_takes_thirteen_steps(gymnasium):
    world = GymnasiumModel(latest(gymnasium, "CliffWalking"))
    assert world.start @ solve(world, Total()).values == pytest.approx(-13)
    assert world.states[-1] == "end"


def test_the_taxi_earns_its_values_when_driven_live(gymnasium):
    name = latest(gymnasium, "Taxi")
    solution, live = solve(GymnasiumModel(name), Total()), gymnasium.make(name)
    for seed in range(10):
        state, ended = live.reset(seed=seed)[0], False
        owed = solution.values[state]
        while not ended:
            state, reward, ended, truncated, _ = live.step(solution.policy[state])
            owed -= reward
            assert not truncated
        assert owed == pytest.approx(0, abs=1e-9)


@pytest.mark.usefixtures("gymnasium")
def test_frozen_lake():
    lake = GymnasiumModel("FrozenLake-v1")
    assert len(lake.states) == 16
    assert solve(lake, Total()).values[0] == pytest.approx(14 / 17)
    again = GymnasiumModel("FrozenLake-v1", {"is_slippery": False}, restart=True)
    assert_allclose(solve(again, Average()).gain, 1 / 7, atol=1e-6)


@pytest.mark.usefixtures("gymnasium")
@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("FrozenLak-v1", {}, "FrozenLake"),
        ("FrozenLake-v1", {"colour": 1}, "colour"),
        ("CartPole-v1", {}, "does not publish"),
        ("module:Thing-v0", {}, "no module"),
    ],
)
def test_what_cannot_be_tabulated_is_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        GymnasiumModel(name, options).spaces()


def test_an_agent_learns_in_a_live_environment(gymnasium):
    def run():
        live = gymnasium.make("FrozenLake-v1", desc=["SG", "HF"], is_slippery=False)
        agent = Designer(Dirichlet(range(4), range(4)), IdealStates([1])).agent(seed=0)
        return run_in_gymnasium(agent, live, steps=300, seed=0)

    rollout = run()
    assert rollout.rewards[-100:].mean() > 0.9
    assert (rollout.states[1:][rollout.ended[:-1]] == 0).all()
    assert (rollout.actions == run().actions).all()


def test_a_live_environment_must_be_discrete(gymnasium):
    with pytest.raises(InputError, match="Discrete observations"):
        run_in_gymnasium(None, gymnasium.make("CartPole-v1"), steps=1)
