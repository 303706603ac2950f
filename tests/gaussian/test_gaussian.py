"""Gaussian designs, against SciPy's Riccati solver, the tabular design and simulation."""

from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from scipy.stats import norm

from fpdframe import Designer, InputError, Strategy, TabularEnvironment
from fpdframe.analysis import assess
from fpdframe.gaussian import GaussianIdeal, GaussianModel, GaussianRegression
from fpdframe.testing import check_gaussian_wish
from fpdframe_plugins import FixedIdeal, IdealActions, IdealStates

ROOM = GaussianModel([[0.9]], [[0.5]], 0.01, [1.0], ["room"], ["power"])
BANDS = IdealStates(where={"room": {"min": 20, "max": 21}}) + IdealActions(
    where={"power": {"min": 0, "max": 5}}
)


def band(name, low, high):
    return {name: {"min": low, "max": high}}


def system(seed, n, m, radius):
    random = np.random.default_rng(seed)
    moves = random.normal(size=(n, n))
    moves *= radius / abs(np.linalg.eigvals(moves)).max()
    return GaussianModel(moves, random.normal(size=(n, m)), 0.1)


@pytest.mark.parametrize(("n", "m", "radius"), [(1, 1, 2), (4, 2, 1.2), (30, 8, 1.05), (9, 1, 0.9)])
def test_gains_are_those_of_the_riccati_equation(n, m, radius):
    model, random = system(n, n, m, radius), np.random.default_rng(1)
    states, actions = (
        x @ x.T + np.eye(len(x)) for x in (random.normal(size=(k, k)) for k in (n, m))
    )
    q, r = np.linalg.inv(states), np.linalg.inv(actions)
    value = solve_discrete_are(model.A, model.B, q, r)
    covariance = np.linalg.inv(r + model.B.T @ value @ model.B)
    ideal = GaussianIdeal(states, actions, np.ones(n), -np.ones(m))
    limit, long = (Designer(model, ideal, horizon=x).design() for x in (None, 1500))
    for design in (limit, long):
        np.testing.assert_allclose(
            design.gain(), covariance @ model.B.T @ value @ model.A, atol=1e-9
        )
        np.testing.assert_allclose(design.covariance(), covariance, atol=1e-9)
    np.testing.assert_allclose(limit.offset(), long.offset(), atol=1e-8)


def test_it_agrees_with_the_tabular_design_on_a_fine_grid():
    x, a = np.linspace(-6, 6, 121), np.linspace(-5, 5, 81)
    moves = norm.pdf(x, 0.8 * x[:, None, None] + 0.5 * a[:, None] + 0.1, 0.3)
    moves /= moves.sum(axis=2, keepdims=True)
    states, actions = norm.pdf(x, 0.7, 0.5), norm.pdf(a, -0.2, 0.8)
    wish = FixedIdeal(
        np.broadcast_to(states / states.sum(), moves.shape),
        np.broadcast_to(actions / actions.sum(), moves.shape[:2]),
    )
    rule = Designer(TabularEnvironment(moves), wish, horizon=4).design().rule(0)[45:76]
    model, ideal = GaussianModel(0.8, 0.5, 0.09, 0.1), GaussianIdeal(0.25, 0.64, 0.7, -0.2)
    design = Designer(model, ideal, horizon=4).design()
    means = design.offset() - design.gain()[0] * x[45:76]
    np.testing.assert_allclose(rule @ a, means, atol=1e-6)
    np.testing.assert_allclose(rule @ a**2 - means**2, design.covariance().item(), atol=1e-6)


def test_a_path_is_tracked_as_least_squares_would():
    path, model = np.sin(np.arange(12.0)), GaussianModel(0.7, 0.5, 1e-12, 0.2)
    designer = Designer(model, GaussianIdeal(0.04, 1.0, path), horizon=12, nu=1e20)
    lags = np.subtract.outer(np.arange(12), np.arange(12))
    effect = np.tril(0.7 ** lags.clip(0))
    rows, right = np.vstack([2.5 * effect, np.eye(12)]), 5 * (path - 0.2 * effect.sum(axis=1))
    inputs = np.linalg.lstsq(rows, np.append(right, np.zeros(12)))[0]
    np.testing.assert_allclose(designer.run(model, 12, seed=0).actions[:, 0], inputs, atol=1e-4)


def test_bands_are_kept_as_often_as_is_promised():
    designer = Designer(ROOM, BANDS, horizon=None)
    room, power, _ = (each.strategy for each in assess(designer.design()))
    run = designer.run(ROOM, 8000, [20], seed=0).to_frame()
    assert run.room.between(20, 21).mean() == pytest.approx(room, abs=0.015)
    assert run.power.between(0, 5).mean() == pytest.approx(power, abs=0.015)
    assert run.room.mean() == pytest.approx(20.5, abs=0.02)
    assert room > 0.9
    check_gaussian_wish(BANDS, ROOM)


@pytest.mark.parametrize("seed", range(3))
def test_a_learning_loop_ends_near_the_informed_cost(seed):
    world, ideal = system(seed, 10, 3, 0.95), GaussianIdeal(np.ones(10), np.ones(3))
    agent = Designer(GaussianRegression(10, 3), ideal, horizon=None).agent(seed)
    agent.run(world, 1500)
    informed = Designer(world, ideal, horizon=None).design()

    def cost(design):
        closed, spread = world.A - world.B @ design.gain(), np.zeros((10, 10))
        for _ in range(300):
            spread = (
                closed @ spread @ closed.T + world.noise + world.B @ design.covariance() @ world.B.T
            )
        mean = np.linalg.solve(np.eye(10) - closed, world.B @ design.offset())
        action = design.offset() - design.gain() @ mean
        inputs = np.trace(design.gain() @ spread @ design.gain().T + design.covariance())
        return np.trace(spread) + inputs + mean @ mean + action @ action

    assert cost(agent.design) < 1.05 * cost(informed)


def test_a_saved_agent_goes_on_as_it_would_have(tmp_path):
    designer = Designer(GaussianRegression(["room"], ["power"]), BANDS)
    agent, twin = designer.agent(1), designer.agent(2)
    agent.run(ROOM, 50, [15])
    agent.save(tmp_path / "agent")
    twin.load(tmp_path / "agent")
    np.testing.assert_array_equal(
        agent.run(ROOM, 30, [20]).actions, twin.run(ROOM, 30, [20]).actions
    )


def test_a_strategy_is_saved_and_a_stored_one_opens(tmp_path):
    design = Designer(ROOM, BANDS, horizon=None, nu=1e20).design()
    design.strategy().save(tmp_path / "room.json")
    wanted = (design.offset() - design.gain() @ [19]).item()
    for path in (
        tmp_path / "room.json",
        Path(__file__).parents[1] / "stored/linear-strategy-1.json",
    ):
        assert Strategy.load(path).act({"room": 19}) == pytest.approx(wanted)
    with pytest.raises(InputError, match="'room' is missing"):
        design.strategy().act({"hall": 19})


@pytest.mark.parametrize("horizon", [None, 50])
def test_an_unstabilisable_model_is_refused(horizon):
    model = GaussianModel(np.diag([0.5, 1.2]), [1, 0], 0.1, states=["slow", "wild"])
    with pytest.raises(InputError, match="cannot be stabilised: a mode that is mostly wild"):
        Designer(model, GaussianIdeal([1, 1], 1), horizon=horizon).design()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GaussianModel(np.eye(2), [1, 0], [[1, 2], [2, 1]]), "noise must be a symmetric"),
        (lambda: GaussianIdeal([1, -1], 1), "state_covariance must be a symmetric"),
        (
            lambda: Designer(
                GaussianModel(0.5, [[1, 1]], 1), GaussianIdeal(1e-8, [1e8, 1e8])
            ).design(),
            "rounding would choose",
        ),
        (lambda: GaussianIdeal(1, 0), "action_covariance must be a symmetric"),
        (lambda: GaussianModel(np.eye(2), [1, 0, 0], 1), "must have the shapes"),
        (lambda: Designer(ROOM, GaussianIdeal([1, 1], 1)).design(), "is for 2 readings"),
        (lambda: Designer(ROOM, BANDS.parts()[0]).design(), "Nothing bounds the input 'power'"),
        (lambda: Designer(ROOM, IdealStates([1])).design(), "takes wishes for bands"),
        (lambda: Designer(GaussianRegression(1, 1), BANDS).design(), "seen too little"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        (IdealActions(where=band("room", 20, 21)), "'room' is a reading.*Use IdealStates"),
        (IdealStates(where=band("power", 0, 5)), "'power' is an input.*Use IdealActions"),
        (IdealStates(5, where=band("room", 20, 21)), "lists states by label"),
        (IdealActions([0], where=band("power", 0, 5)), "lists actions by label"),
        (IdealStates(where=band("room", 16, 17)), "20 to 21 and 16 to 17 of 'room' do not overlap"),
        (IdealActions(where=band("power", 5, 9)), "of 'power' do not overlap"),
    ],
)
def test_a_wish_that_cannot_be_kept_as_stated_is_refused(wish, message):
    with pytest.raises(InputError, match=message):
        Designer(ROOM, BANDS + wish).design()


@pytest.mark.parametrize("horizon", [None, 300])
def test_a_path_that_stands_still_is_a_set_point(horizon):
    model = GaussianModel([[1.2, 1], [0, 1]], [0, 0.1], 1e-4, [0.3, 0])
    path, point = (
        Designer(model, GaussianIdeal([1, np.inf], 1, mean), horizon).run(model, 40, seed=0)
        for mean in ([[1, 0]] * 3, [1, 0])
    )
    np.testing.assert_allclose(path.states, point.states, atol=1e-8)


@pytest.mark.parametrize("low", [1, 4.5])
def test_neither_the_order_of_bands_nor_one_of_no_weight_counts(low):
    def offset(wishes):
        return Designer(ROOM, wishes, horizon=None).design().offset()

    where = {"power": {"min": low, "max": 100}}
    other = IdealActions(where=where)
    assert offset(BANDS + other) == pytest.approx(offset(other + BANDS))
    for idle in (where, band("power", 50, 100)):
        assert offset(BANDS + IdealActions(where=idle, weight=0)) == pytest.approx(offset(BANDS))


def test_the_units_of_the_readings_do_not_matter():
    gains = []
    for unit in (1, 1e-9):
        model = GaussianModel([[1.1, unit], [0, 0.5]], [0, 1], [unit**2, 1])
        gains.append(Designer(model, GaussianIdeal([unit**2, 1], 1)).design().gain() * [unit, 1])
    np.testing.assert_allclose(*gains)
