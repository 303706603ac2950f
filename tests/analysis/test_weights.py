from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog

import reference
from fpdframe import Designer, InputError, TabularEnvironment, TargetError, Weighted
from fpdframe.analysis import assess, conflicts, find_weight, pareto_front, trade_off, tune
from fpdframe_plugins import (
    ActionCost,
    GridWorld,
    IdealActions,
    IdealStates,
    LinearGaussian,
    LookAhead,
    ToyModel,
)
from models import dense, random_table, room


def family(model, state, action, attain=0.95):
    def designer(weight):
        wishes = IdealStates([state]) + IdealActions([action], weight)
        return Designer(model, LookAhead(wishes, attain))

    return designer


def most_time(model, state, action, least):
    """The occupancy linear program: the most time in a state, given a least share of an action."""
    states, actions = model.shape
    leaving = np.repeat(np.eye(states), actions, axis=0)
    balance = np.vstack([(leaving - dense(model).reshape(-1, states)).T, np.ones(len(leaving))])
    taken = np.tile(model.actions.mask([action]), states) * 1.0
    objective = -leaving[:, model.states.index(state)]
    return -linprog(objective, [-taken], [-least], balance, np.eye(states + 1)[-1]).fun


CASES = [(ToyModel(), 3, 1), (LinearGaussian(), 6, 3), (GridWorld(), (5, 5), "up")]


@pytest.mark.parametrize(("model", "state", "action"), CASES)
def test_the_front_is_that_of_the_linear_program_and_the_curve_is_near(model, state, action):
    curve = trade_off(family(model, state, action, attain=0.99), points=15)
    time, share = pareto_front(curve.candidates[0].design).T
    for least in np.linspace(0, 0.999, 9):
        exact = most_time(model, state, action, least)
        assert np.interp(least, share, time) == pytest.approx(exact, abs=2e-4)

    along = np.linspace(0, 1, 2000)
    front = np.column_stack([np.interp(along, share, time), along])
    for point in curve.to_frame().to_numpy()[:, :2]:
        assert np.linalg.norm((front - point) / [time.max(), 1], axis=1).min() < 0.03
    assert np.diff(curve.positions).max() < 0.25


def test_a_larger_nu_trades_exploration_for_attainment():
    curve = trade_off(lambda nu: Designer(ToyModel(), IdealStates([3]), nu=nu), [0.1, 1, 3])
    frame = curve.to_frame()
    assert frame["state 3"].is_monotonic_increasing
    assert frame["entropy"].is_monotonic_decreasing
    assert frame["state 3"][1] == pytest.approx((0.9**3 + 2 * 0.05**3) / (0.9**2 + 2 * 0.05**2))


def test_conflicts_are_found_only_where_they_are():
    wishes = IdealStates([3]) + IdealActions([3]) + IdealActions([1])
    found = conflicts(Designer(ToyModel(), wishes).design())
    names = [tuple(measure.name for measure in each.measures) for each in found]
    assert names == [("state 3", "action 1"), ("action 3", "action 1")]
    assert found[0].first_favoured == pytest.approx((0.9, 0))


@pytest.mark.parametrize("seed", range(12))
def test_a_feasible_target_is_met(seed):
    table = random_table("random", 6, 3, seed) ** 4
    model = TabularEnvironment(table / table.sum(axis=2, keepdims=True))
    target = [0.3, 0.6, 0.9, 0.99][seed % 4]
    found = find_weight(family(model, 0, 1), target)
    occupancy = reference.long_run(dense(model), found.design.rule())
    achieved = occupancy @ found.design.rule()[:, 1]
    assert achieved >= target - 1e-6
    assert achieved <= target + 0.01 or found.weight == 0
    assert occupancy[0] > 0.96 * most_time(model, 0, 1, target)


def test_a_target_on_a_cost_is_a_ceiling():
    def costly(weight):
        return Designer(room(), LookAhead(IdealStates("warm") + ActionCost([0, 10], weight)))

    design = find_weight(costly, 2.0).design
    heating = reference.long_run(dense(room()), design.rule()) @ design.rule()[:, 1]
    assert 0.198 < heating <= 0.2 + 1e-6


def test_a_users_weight_does_not_scale_what_is_measured():
    class Warmth(Weighted):
        def __init__(self, weight):
            self.weight = weight

        def desirability(self, environment):
            return self.weight * environment.expect([0, 1, 0])

    found = find_weight(lambda w: Designer(room(), LookAhead(IdealActions("off") + Warmth(w))), 0.4)
    assert reference.long_run(dense(room()), found.design.rule())[1] == pytest.approx(
        0.4, abs=0.002
    )
    assert assess(found.design)["score"].strategy == pytest.approx(found.achieved)


def test_an_impossible_target_gives_the_best_that_can_be_had():
    def designer(weight):
        return Designer(ToyModel(), LookAhead(IdealActions([1]) + IdealStates([3], weight)))

    with pytest.raises(TargetError, match=r"best.*0\.9\.") as raised:
        find_weight(designer, 0.95)
    assert raised.value.best == pytest.approx(0.9)


@pytest.fixture(scope="module")
def curve():
    return trade_off(family(LinearGaussian(), 6, 3), points=41)


def test_fifteen_marks_find_a_simulated_markers_favourite(curve):
    shares = curve.to_frame()["action 3"].to_numpy()
    places = dict(zip(curve.candidates, (shares - shares.min()) / np.ptp(shares), strict=True))
    random, misses, random_misses = np.random.default_rng(0), [], []
    for _ in range(100):
        favourite, step = random.random(), random.uniform(0.06, 0.25)

        def marker(candidate, favourite=favourite, step=step):
            slip = random.choice([-1, 0, 1], p=[0.1, 0.8, 0.1])
            return int(np.clip(min(1 + abs(places[candidate] - favourite) // step, 5) + slip, 1, 5))

        misses.append(abs(places[tune(curve, marker).choice] - favourite))
        picked = [curve.candidates[each] for each in random.permutation(len(places))[:15]]
        random_misses.append(abs(places[min(picked, key=marker)] - favourite))
    assert np.mean(np.array(misses) <= 0.1) >= 0.8
    assert np.mean(misses) < 0.7 * np.mean(random_misses)


def test_marks_survive_an_interruption(curve, tmp_path):
    asked = []

    def marker(candidate):
        asked.append(candidate)
        if len(asked) == 4:
            raise KeyboardInterrupt
        return 1 + round(4 * abs(candidate.outcomes["action 3"] - 0.5))

    with pytest.raises(KeyboardInterrupt):
        tune(curve, marker, marks=8, file=tmp_path / "marks.json")
    resumed = tune(curve, marker, marks=8, file=tmp_path / "marks.json")
    assert len(asked) == 9
    assert resumed.marks == tune(curve, marker, marks=8).marks

    other = trade_off(family(ToyModel(), 3, 1), points=5)
    with pytest.raises(InputError, match="this problem does not have"):
        tune(other, marker, file=tmp_path / "marks.json")
    with pytest.raises(InputError, match="must be 1"):
        tune(curve, lambda candidate: 0)


def test_marks_of_version_1_open():
    curve = trade_off(family(ToyModel(), 3, 1), points=41)
    stored = Path(__file__).parents[1] / "stored" / "marks-1.json"
    assert [mark for _, mark in tune(curve, None, marks=3, file=stored).marks] == [4, 1, 3]
