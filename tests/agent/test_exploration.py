"""Exploration belongs to the learner."""

import numpy as np
import pytest

from fpdframe import Designer, Exploration, Learner, TabularEnvironment
from fpdframe.mdp import MDP, Average
from fpdframe_plugins import Dirichlet, Forbidden, LookAhead, Reward
from models import deep_sea, river_swim


class Thompson(Learner):
    def __init__(self, states, actions):
        self.counts = np.full((states, actions, states), 0.2)

    def update(self, state, action, next_state):
        self.counts[state, action, next_state] += 1

    def model(self):
        return TabularEnvironment(self.counts / self.counts.sum(axis=2, keepdims=True))

    def explore(self):
        drawn = self.random.gamma(self.counts)
        return Exploration(TabularEnvironment(drawn / drawn.sum(axis=2, keepdims=True)))

    def snapshot(self):
        return {"counts": self.counts.copy()}

    def restore(self, snapshot):
        self.counts = snapshot["counts"].copy()


def share_of_best(learner, world, rewards, steps, seed=0):
    run = Designer(learner, LookAhead(Reward(rewards))).run(world, steps, 0, seed)
    earned = rewards[run.states[:-1], run.actions][steps // 2 :].mean()
    return earned / MDP(world, rewards).solve(Average()).gain[0]


@pytest.mark.parametrize("problem", [river_swim(12), deep_sea(9, 0)])
def test_far_goals_are_found(problem):
    world, rewards = problem
    assert share_of_best(Dirichlet(world.states, world.actions), world, rewards, 6000) > 0.8


def test_a_learner_that_knows_the_model_is_given_no_tries():
    world, rewards = river_swim(8)

    class Knowing(Learner):
        def update(self, state, action, next_state):
            pass

        def model(self):
            return world

    learnt, known = (
        Designer(source, LookAhead(Reward(rewards))).run(world, 500, 0, 3).actions
        for source in (Knowing(), world)
    )
    np.testing.assert_array_equal(learnt, known)


def test_posterior_sampling_uses_the_seed_and_is_saved(tmp_path):
    world, rewards = river_swim(4)
    assert share_of_best(Thompson(4, 2), world, rewards, 4000) > 0.8
    designer = Designer(Thompson(4, 2), LookAhead(Reward(rewards)))
    first, same, other = (designer.run(world, 200, 0, x).actions.tolist() for x in (1, 1, 2))
    assert first == same != other
    agent, twin = designer.agent(1), designer.agent(2)
    agent.run(world, 37, 0)
    agent.save(tmp_path / "agent")
    twin.load(tmp_path / "agent")
    np.testing.assert_array_equal(agent.run(world, 300, 0).actions, twin.run(world, 300, 0).actions)


def test_optimism_keeps_to_the_limits():
    world, rewards = river_swim(8)
    wishes = LookAhead(Reward(rewards) + Forbidden([5]))
    run = Designer(Dirichlet(8, 2), wishes).run(world, 3000, 0, 0)
    assert not (run.states[1500:] >= 5).any()
