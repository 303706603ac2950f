"""A quick part of the study in benchmarks/bench_advice.py, and the estimator against simulation."""

import numpy as np
import pytest

import safe_improvement
from fpdframe import Designer, Learner, Log, TabularEnvironment, WishSet
from fpdframe.analysis import assess, find_weight
from fpdframe.analysis.footing import Flow, Footing
from fpdframe.core.closed_loop import ClosedLoop
from fpdframe.mdp.linalg.embedded_chain import Discounting
from fpdframe_plugins import Dirichlet, IdealActions, IdealStates, LookAhead
from logged_worlds import FAMILIES, trial
from models import random_sparse, random_table


@pytest.mark.parametrize("family", FAMILIES)
def test_the_interval_holds_the_true_value(family):
    trials = [trial(family, 12, 1500, seed) for seed in range(20)]
    assert np.mean([each.holds for each in trials]) >= 0.8
    if family == "no effect":
        assert np.mean([each.verdict == "better" for each in trials]) <= 0.1
        assert np.mean([each.width for each in trials]) < 0.15
    if family == "large effect":
        assert all(each.verdict == "better" for each in trials)
        assert np.mean([each.closed for each in trials]) >= 0.85


def test_random_mdps_do_better_than_with_the_peers():
    rows = [row for seed in range(8) for row in safe_improvement.trial(seed, [0.7], [30])]
    means = {}
    for _, _, method, setting, closed in rows:
        means[method, setting] = means.get((method, setting), 0) + closed
    assert max(means, key=means.get) == ("fpdframe", 0)


class Frequencies(Learner):
    """As rash as a learner can be."""

    def __init__(self, states, actions):
        self.counts = np.full((states, actions, states), 1e-6)

    def update(self, state, action, next_state):
        self.counts[state, action, next_state] += 1

    def model(self):
        return TabularEnvironment(self.counts / self.counts.sum(axis=2, keepdims=True))


class Arriving(WishSet):
    def __init__(self, scores):
        self.scores = scores

    def desirability(self, environment):
        return environment.expect(self.scores)


def with_learner(learner, log):
    learner.observe_log(log)
    return learner


def one_by_one(log):
    learner = Dirichlet(log.states, log.actions)
    for step in zip(log.state.tolist(), log.action.tolist(), log.next_state.tolist(), strict=True):
        learner.update(*step)
    return learner


def for_target(log, wish):
    family = lambda weight: Designer(log, LookAhead(wish + IdealActions([0], weight)))  # noqa: E731
    return find_weight(family, 0.75).design


PROCEDURES = {
    "own learner": lambda log, wish: Designer(
        with_learner(Frequencies(30, 3), log), LookAhead(wish)
    ).design(),
    "even prior": lambda log, wish: Designer(
        with_learner(Dirichlet(30, 3, prior=1), log), LookAhead(wish)
    ).design(),
    "no log": lambda log, wish: Designer(one_by_one(log), LookAhead(wish)).design(),
    "one step": lambda log, wish: Designer(log, wish, nu=30).design(),
    "own wish": lambda log, wish: Designer(log, LookAhead(Arriving(np.arange(30) < 9))).design(),
    "target": for_target,
}


@pytest.mark.parametrize("name", PROCEDURES)
def test_no_procedure_is_flattered_where_actions_do_nothing(name):
    """In sample, each of them would promise about five points."""
    errors = []
    for seed in range(4 if name == "target" else 12):
        random = np.random.default_rng(seed)
        world = FAMILIES["no effect"](30, random)
        design = PROCEDURES[name](world.log(3000, random), IdealStates(world.wished_labels()))
        errors.append(assess(design).metrics[0].strategy - world.value_of(design))
    assert abs(np.mean(errors)) < 0.02


def test_a_target_is_met_from_a_log_and_searched_again_in_each_fold():
    random = np.random.default_rng(0)
    world = FAMILIES["large effect"](10, random)
    log = world.log(3000, random)
    design = for_target(log, IdealStates(world.wished_labels()))
    again = design.procedure(log.part(np.arange(len(log)) < 1000))
    assert again.wishes.stated()[1].weight != design.wishes.stated()[1].weight
    assert assess(design)["time", "action 0"].strategy == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize(("attain", "low", "high"), [(None, 0.995, 1), (0.8, 0.77, 0.83)])
def test_a_strategy_from_a_log_explores_only_if_asked(attain, low, high):
    random = np.random.default_rng(1)
    world = FAMILIES["large effect"](10, random)
    wishes = LookAhead(IdealStates(world.wished_labels()), *filter(None, [attain]))
    value = world.value_of(Designer(world.log(200_000, random), wishes).design())
    even = world.value(np.full((10, 3), 1 / 3))
    assert low <= (value - even) / (world.best() - even) <= high + 1e-9


@pytest.mark.parametrize("longest", [9, 150])
def test_a_footing_gives_what_episodes_of_the_logs_lengths_earn(longest):
    random, table = np.random.default_rng(0), random_table("sparse", 5, 2, seed=3)
    table = 0.98 * table + 0.02 * np.eye(5)[4]
    table[4] = np.eye(5)[4]
    rule, steps = random.dirichlet([1, 1], 5), []
    chain, spans = np.einsum("sa,sat->st", rule, table), random.integers(1, longest, 3000)
    for episode, span in enumerate(spans):
        state = 0
        for _ in range(span):
            steps.append((state, 0, state := random.choice(5, p=chain[state]), episode))
            if state == 4:
                break
    *columns, episode = np.transpose(steps)
    log = Log(5, 2, *columns, episode=episode)
    assert log.is_final.tolist() == [False] * 4 + [True]
    flow = Flow(TabularEnvironment(table), rule, Footing.of(log))
    assert flow.steps.sum() == pytest.approx(len(log) / 3000, rel=0.04)


@pytest.mark.parametrize("reach", [None, 3])
def test_a_fallback_is_solved_without_filling_in(reach):
    random = np.random.default_rng(0)
    moves, stops = random_sparse(400, 1, 3, reach=reach).matrix, random.random(400) < 0.01
    rest, fallback = 0.2 * random.random(400) * ~stops, random.dirichlet(np.ones(400))
    loop = ClosedLoop(moves.multiply(((1 - rest) * ~stops)[:, None]).tocsr(), rest, fallback)
    matrix = np.eye(400) - 0.999 * (loop.moves.toarray() + np.outer(rest, fallback))
    equations, right = Discounting(loop, 0.999, stops), random.random(400)
    np.testing.assert_allclose(matrix @ equations.solve(right), right)
    np.testing.assert_allclose(matrix.T @ equations.solve(right, True), right)
