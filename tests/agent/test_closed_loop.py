import copy

import numpy as np
import pytest

from fpdframe import Designer, InputError, TabularEnvironment, WishSet
from fpdframe_plugins import (
    ActionCost,
    AtLeast,
    Dirichlet,
    DiscretisedNormal,
    FixedIdeal,
    Forbidden,
    IdealActions,
    IdealStates,
    LinearGaussian,
    Reward,
    ToyModel,
)
from models import dense, room

TOY = ToyModel()


def learner(world, **settings):
    return Dirichlet(world.states, world.actions, **settings)


def visits(model, wishes, state, world=TOY, seeds=120):
    designer = Designer(model, wishes)
    runs = (designer.run(world, 500, start=1, seed=seed) for seed in range(seeds))
    return np.array([run.state_counts[world.states.index(state)] for run in runs])


@pytest.mark.parametrize(
    ("model", "weight", "median"),
    [
        (learner(TOY, prior=1), 0, 418),
        (TOY, 0, 447),
        (learner(TOY, prior=1), 0.4, 326),
        (learner(TOY, prior=1), 1, 166),
        (DiscretisedNormal(), 0, 220),
    ],
)
def test_the_medians_of_the_toy_experiments(model, weight, median):
    counts = visits(model, IdealStates([3]) + IdealActions([1], weight=weight), 3)
    standard_error = 1.25 * counts.std() / np.sqrt(len(counts))
    assert abs(np.median(counts) - median) <= 1 + 3 * standard_error


@pytest.mark.parametrize(("states", "median"), [([6], 95), ([5, 6, 7], 318)])
def test_the_medians_of_case_4(states, median):
    wishes, counts = IdealStates(states) + IdealActions([3], weight=0.3), []
    for seed in range(120):
        world = LinearGaussian.paper(1000 + seed)
        run = Designer(learner(world, prior=1), wishes).run(world, 500, start=1, seed=seed)
        counts.append(run.state_counts[world.states.mask(states)].sum())
    assert abs(np.median(counts) - median) <= 3 * 1.25 * np.std(counts) / np.sqrt(len(counts))


def test_the_findings_of_the_11_by_5_experiments():
    def actions(wishes):
        worlds = map(LinearGaussian.paper, range(30))
        runs = (Designer(learner(w, prior=1), wishes).run(w, 500, seed=w.seed) for w in worlds)
        return np.mean([run.action_counts for run in runs], axis=0)

    wished = IdealActions([3], weight=0.3)
    assert actions(IdealStates([5, 6, 7]) + wished)[2] < 0.8 * actions(IdealStates([6]) + wished)[2]
    np.testing.assert_allclose(actions(IdealStates([11])), 100, rtol=0.2)


def test_a_run_is_reproducible_and_leaves_the_designer_alone():
    designer = Designer(learner(room()), IdealStates("warm"))
    first, again, other = (designer.run(room(), 200, start="hot", seed=seed) for seed in (1, 1, 2))
    assert first.states.tolist() == again.states.tolist() != other.states.tolist()
    assert not designer.model.model().counts.any()
    np.testing.assert_array_equal(first.learner.model().counts, first.counts)
    frame = first.to_frame()
    assert (first.states.shape, len(frame), frame.state[0]) == ((201,), 200, "hot")
    assert (frame.action == "on").sum() == first.action_counts[1]


class Comfort(WishSet):
    def desirability(self, environment):
        return environment.expect([0.1, 1.0, 0.3])


@pytest.mark.parametrize(
    "wishes",
    [
        IdealStates("warm", weight=2) + IdealActions("off", weight=0.3) + ActionCost([0, 0.2]),
        IdealStates("hot") + Forbidden(actions=["on"]),
        Reward([[0, 0], [1, 2], [0, 0]]),
        ActionCost([1, 0]),
        Comfort() + IdealActions("on"),
        AtLeast(0.9, "warm"),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"forgetting": 0.9}, {"prior": room()}])
def test_the_agent_follows_a_full_design_on_its_current_model(wishes, settings):
    agent = Designer(learner(room(), **settings), wishes, horizon=5, nu=2).agent(seed=0)
    for _ in range(3):
        agent.run(room(), 10)
        full = Designer(agent.learner.model(), wishes, horizon=5, nu=2).design().rule()
        np.testing.assert_allclose([agent.rule(state) for state in agent.states], full)


def test_actions_are_drawn_by_the_rule():
    agent = Designer(room(), IdealStates("warm")).agent(seed=0)
    share = np.mean([agent.act("warm") == "on" for _ in range(4000)])
    assert share == pytest.approx(0.49 / 0.85, abs=0.025)


def test_a_copy_of_an_agent_learns_on_its_own():
    agent = Designer(learner(room()), IdealStates("warm")).agent(seed=0)
    agent.act("cold")
    twin = copy.deepcopy(agent)
    twin.observe("cold", "on", "warm")
    assert twin.rule("cold")[1] > agent.rule("cold")[1] == 0.5


def test_the_agent_keeps_to_what_the_world_allows():
    world = room().restricted([[1, 0], [1, 1], [0, 1]])
    run = Designer(learner(world), IdealStates("warm")).run(world, 300, seed=0)
    assert not run.counts[~world.allowed].any()


def test_an_ideal_that_varies_with_time_is_followed_in_time():
    route = [2, 0, 1, 1, 2]
    ideal = (np.eye(3)[route] * (1 - 3e-9) + 1e-9)[:, None, None]
    world = ToyModel(success=1.0)
    designer = Designer(world, FixedIdeal(ideal), horizon=2)
    assert designer.run(world, 5, seed=0).states[1:].tolist() == route
    with pytest.raises(InputError, match="covers 5 steps"):
        designer.run(world, 6)


def test_forgetting_recovers_after_the_world_changes():
    changed = TabularEnvironment(dense(TOY)[:, ::-1], TOY.states, TOY.actions)

    def share(forgetting, seed):
        agent = Designer(learner(TOY, forgetting=forgetting), IdealStates([3])).agent(seed)
        agent.run(TOY, 3000)
        return np.mean(agent.run(changed, 600).states[300:] == 2)

    assert np.median([share(0.99, seed) for seed in range(9)]) > 0.7
    assert np.median([share(1.0, seed) for seed in range(9)]) < 0.5  # chance gives 1 in 3


def test_a_world_with_other_labels_is_refused():
    with pytest.raises(InputError, match="same labels"):
        Designer(room(), IdealStates("warm")).run(TOY, 5)
