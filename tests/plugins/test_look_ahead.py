import numpy as np
import pytest

import reference
from fpdframe import Designer, InputError, Log, TabularEnvironment, WishSet
from fpdframe.mdp import MDP, Average, Chain, Discounted, FiniteHorizon, Total, best_reach
from fpdframe_plugins import (
    ActionCost,
    AtLeast,
    Dirichlet,
    Forbidden,
    GridWorld,
    GymnasiumModel,
    IdealActions,
    IdealStates,
    KLControl,
    LinearGaussian,
    LookAhead,
    Reward,
)
from models import corridor, dense, long_wait, random_sparse, random_table, room

PAPER = LinearGaussian(samples=100_000, prior=0.01)
GRID = GridWorld(variant="plain")
LAKE = {"map_name": "8x8"}


def uniform(model):
    return model.allowed / model.allowed.sum(axis=1, keepdims=True)


def closed(score, model, rule, best):
    random = score(uniform(model))
    assert abs(best - random) > 1e-9
    return (score(rule) - random) / (best - random)


def is_random(rule):
    return np.count_nonzero(rule.max(axis=1) < 0.999) > 0


@pytest.mark.parametrize(
    ("model", "ideal", "extra"),
    [
        (PAPER, [6], None),
        (PAPER, [9], None),
        (GRID, [(9, 8)], None),
        (GRID, [(9, 8)], IdealActions("up", weight=0.05)),
        (GymnasiumModel("FrozenLake-v1", LAKE, restart=True), [63], None),
        (GridWorld(100, "plain"), [(90, 80)], None),
        (corridor(3000), [2999], None),
        (long_wait(50, geometric=False), [1, 2], None),
        (long_wait(2000, geometric=False), [1, 2], None),
        (long_wait(20_000, geometric=True), [1, 2], None),
        *((random_sparse(300, 4, 1 + seed % 4, seed), [seed], None) for seed in range(1, 9)),
    ],
)
def test_the_defaults_close_nine_tenths_of_the_long_run_gap(model, ideal, extra):
    wishes = IdealStates(ideal) + extra if extra else IdealStates(ideal)
    rule = Designer(model, LookAhead(wishes)).design().rule()
    process = MDP(model, model.states.mask(ideal))
    best = process.solve(Average(), 1e-8).gain.mean()
    assert closed(lambda r: process.evaluate(r, Average()).gain.mean(), model, rule, best) > 0.9
    assert np.count_nonzero(rule, axis=1).max() > 1
    assert rule.max(axis=1).min() < 1 - 1e-9


@pytest.mark.parametrize("options", [{}, LAKE])
def test_frozen_lake_as_an_episode(options):
    lake = GymnasiumModel("FrozenLake-v1", options)
    goal = np.arange(len(lake.states)) == len(lake.states) - 1
    rule = Designer(lake, LookAhead(IdealStates(lake.states.labels(goal)))).design().rule()
    best = best_reach(lake, goal).probability[0]
    assert closed(lambda r: Chain(lake, r).reach(goal).probability[0], lake, rule, best) > 0.9


def test_taxi_as_an_episode():
    import gymnasium

    taxi = GymnasiumModel(max(name for name in gymnasium.registry if name.startswith("Taxi")))
    process = MDP(taxi, taxi.rewards)
    best = taxi.start @ process.solve(Total()).values
    for wish in (IdealStates("end"), Reward(taxi.rewards - taxi.rewards.min())):
        rule = Designer(taxi, LookAhead(wish)).design().rule()
        assert (
            closed(lambda r: taxi.start @ process.evaluate(r, Total()).values, taxi, rule, best)
            > 0.9
        )
        assert is_random(rule)


@pytest.mark.parametrize("attain", [0.1, 0.5, 0.95, 0.999])
@pytest.mark.parametrize("criterion", [None, Discounted(0.999), Average(), FiniteHorizon(500)])
def test_the_stated_share_is_closed_and_no_more(attain, criterion):
    table = random_table("random", 6, 3, seed=4) ** 4
    model = TabularEnvironment(table / table.sum(axis=2, keepdims=True))
    wishes = IdealStates([2]) + ActionCost([0, 0.05, 0.1])
    rule = Designer(model, LookAhead(wishes, attain, criterion)).design().rule()
    rewards = dense(model)[:, :, 2] - [0, 0.05, 0.1]

    def score(rule):
        return reference.long_run(dense(model), rule) @ (rule * rewards).sum(axis=1)

    best = max(score(np.eye(3)[list(policy)]) for policy in np.ndindex((3,) * 6))
    assert 1 - closed(score, model, rule, best) == pytest.approx(1 - attain, rel=0.05)


def test_a_users_wish_with_rare_rewards_gets_the_same_strategy():
    class Rare(WishSet):
        def desirability(self, environment):
            return environment.expect(1e-30 * environment.states.mask([(3, 3)]))

    common, rare = (Designer(GRID, LookAhead(w)).design() for w in (IdealStates([(3, 3)]), Rare()))
    np.testing.assert_allclose(rare.rule(), common.rule(), atol=1e-4)


def chain_with_a_temptation(length, advance, reset, prize):
    """Action 0 goes back to the start, which pays a little; action 1 makes for the end."""
    table, here = np.zeros((length, 2, length)), np.arange(length)
    table[:, 0, 0], table[:, 1, 0] = 1, reset
    table[here, 1, np.minimum(here + 1, length - 1)] += advance
    table[here, 1, here] += 1 - advance - reset
    rewards = np.zeros((length, 2))
    rewards[0, 0], rewards[-1, 1] = prize, 1
    return table, rewards


def with_a_trap(seed):
    table = dense(random_sparse(12, 3, 2, seed)).copy()
    table[1] = np.eye(12)[1]
    return table, table[:, :, 0]


@pytest.mark.parametrize(
    ("table", "rewards"),
    [
        chain_with_a_temptation(100, 0.01, 0, 0.3),
        chain_with_a_temptation(600, 1, 0, 0.6),
        chain_with_a_temptation(40, 0.6, 0.4, 0),
        *map(with_a_trap, range(25)),
    ],
)
def test_slow_ways_rare_rewards_and_traps_from_every_start(table, rewards):
    model = TabularEnvironment(table)
    process, rule = MDP(model, rewards), Designer(model, LookAhead(Reward(rewards))).design().rule()
    policy = process.solve(Average()).policy if len(table) == 12 else np.ones(len(table), int)
    best = process.evaluate(policy, Average()).gain
    ours, random = (process.evaluate(each, Average()).gain for each in (rule, uniform(model)))
    assert (best - ours <= 0.11 * (best - random) + 1e-3 * best).all()


def test_one_very_dear_action_does_not_drown_the_goal():
    grid = GridWorld(5, "plain")
    wishes = LookAhead(IdealStates([(5, 5)]) + ActionCost({"up": 100}))
    assert Chain(grid, Designer(grid, wishes).design().rule()).long_run()[-1] > 0.65
    run = Designer(Dirichlet(grid.states, grid.actions), wishes).run(grid, 500, seed=0)
    assert run.action_counts[0] == 0


def test_when_nothing_is_at_stake_the_rule_is_even():
    for wish in (IdealActions(["off", "on"]), IdealStates(["cold", "warm", "hot"])):
        np.testing.assert_allclose(Designer(room(), LookAhead(wish)).design().rule(), 0.5)


def test_a_learning_agent_finds_a_far_goal_with_few_plans(monkeypatch):
    plans, design_on = [], Designer.design_on
    monkeypatch.setattr(Designer, "design_on", lambda *given: plans.append(0) or design_on(*given))
    designer = Designer(Dirichlet(GRID.states, GRID.actions), LookAhead(IdealStates([(9, 8)])))
    run = designer.run(GRID, 20_000, seed=0)
    assert np.mean(run.states[10_000:] == GRID.states.index((9, 8))) > 0.7 * 0.341
    assert len(plans) < 200


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: LookAhead(AtLeast(0.5, "warm")), "no ρ"),
        (lambda: LookAhead(IdealStates("warm"), attain=1), "attain must be"),
        (lambda: LookAhead(IdealStates("warm"), criterion=0.9), "criterion must"),
        (lambda: LookAhead(["warm"]), "needs a WishSet"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


#: Skipping the service breaks the machine for good once in 100 times.
FRAIL = TabularEnvironment(
    [[[0.9, 0.1, 0], [0.89, 0.1, 0.01]], [[0.8, 0.2, 0], [0.1, 0.89, 0.01]], [[0, 0, 1]] * 2],
    states=["ok", "slow", "broken"],
    actions=["service", "skip"],
)
OK, SKIP = IdealStates(["ok"]), IdealActions(["skip"], 0.05)


@pytest.mark.parametrize(
    "wishes",
    [
        LookAhead(OK) + SKIP,
        SKIP + LookAhead(OK),
        LookAhead(OK) + LookAhead(SKIP),
        LookAhead(OK + SKIP, criterion=Discounted(0.99)),
    ],
)
def test_no_sum_and_no_discount_brings_back_a_ruinous_action(wishes):
    assert Designer(FRAIL, wishes).design().rule()[:2, 1].tolist() == [0, 0]


def test_a_cost_beside_a_plan_is_planned_for():
    table = np.array([[[0.9, 0.1], [0.5, 0.5]], [[0.8, 0.2], [0.1, 0.9]]])
    wishes = LookAhead(IdealStates([0]), attain=0.999) + ActionCost([1, 0])

    def gain(rule):
        shares = reference.long_run(table, rule)
        return shares[0] - shares @ rule[:, 0]

    best = max(gain(np.eye(2)[list(each)]) for each in np.ndindex(2, 2))
    rule = Designer(TabularEnvironment(table), wishes).design().rule()
    assert gain(rule) == pytest.approx(best, abs=0.005)


def test_a_sum_with_a_plan_keeps_its_settings_and_its_order():
    limit, cost = Forbidden(["broken"]), ActionCost([1, 0])
    assert SKIP + LookAhead(OK, 0.8) + limit + cost == LookAhead(SKIP + OK + limit + cost, 0.8)
    assert (LookAhead(OK) + limit + cost).stated() == (OK, limit, cost)
    assert (LookAhead(OK) + limit).parts() == (LookAhead(OK), limit)
    beside, inside = KLControl(OK, 0.5) + cost, KLControl(OK + cost, 0.5)
    assert (beside.rule(FRAIL) == inside.rule(FRAIL)).all()
    for other in LookAhead(SKIP, 0.8), KLControl(SKIP):
        with pytest.raises(InputError, match="inside one"):
            LookAhead(OK) + other


def test_a_negative_reward_without_a_plan_names_its_column_and_the_remedy():
    log = Log(2, 2, [0, 1, 0], [0, 1, 1], [1, 0, 1], columns={"profit": [-3.0, -2.0, -1.0]})
    with pytest.raises(InputError, match=r"^“profit” comes to -.* inside LookAhead"):
        Designer(log, Reward(column="profit")).design()
