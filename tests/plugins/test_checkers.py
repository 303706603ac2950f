import numpy as np
import pytest

from fpdframe import (
    Attribute,
    Environment,
    IdealSolver,
    Learner,
    ScoredWish,
    Scores,
    Space,
    StatedIdeal,
    TabularEnvironment,
    WishSet,
)
from fpdframe.core.registry import GROUPS, installed, load_plugin
from fpdframe.testing import (
    CheckError,
    check_environment,
    check_ideal_solver,
    check_learner,
    check_wish,
)
from fpdframe_plugins import (
    ActionCost,
    AtLeast,
    DeterministicRows,
    Dirichlet,
    DiscretisedNormal,
    During,
    FixedIdeal,
    Forbidden,
    GradedStates,
    GridWorld,
    GymnasiumModel,
    IdealActions,
    IdealStates,
    InOrder,
    KLControl,
    LinearGaussian,
    LookAhead,
    MinimumHold,
    NonUniformRows,
    Regression,
    Reward,
    SwitchingCost,
    ToyModel,
    UniformRows,
)
from models import dense, room

CHECKS = {
    WishSet: check_wish,
    IdealSolver: check_ideal_solver,
    Learner: check_learner,
    Environment: check_environment,
}
BUILT_IN = [
    IdealStates([0]),
    IdealActions([1], 0.3),
    ActionCost([0, 1, 2]),
    GradedStates([0, 1, 2, 3]),
    Reward([1, 0, 2]),
    Forbidden([0], [1]),
    AtLeast(0.9, [1]),
    FixedIdeal([0.1, 0.2, 0.3, 0.4]),
    FixedIdeal(np.full((5, 1, 1, 4), 0.25), [0.5, 0.5, 0]),
    LookAhead(IdealStates([0]) + ActionCost([0, 0, 0.1])),
    During(IdealStates([0]), [2]),
    LookAhead(InOrder(IdealStates([0]), IdealStates([1]), within=2)),
    InOrder(IdealStates([0]), IdealStates([1])),
    SwitchingCost(0.1),
    MinimumHold(2),
    KLControl(IdealStates([0]), 0.5),
    NonUniformRows(),
    UniformRows(),
    DeterministicRows(),
    Dirichlet(4, 3),
    Dirichlet(1500, 2, prior=1, forgetting=0.999),
    Dirichlet(room().states, room().actions, prior=room(), allowed=[[1, 0], [1, 1], [1, 1]]),
    Regression(Space.product([Attribute.binned("level", [1, 2, 3])]), ["less", "more"]),
    ToyModel(),
    DiscretisedNormal(),
    LinearGaussian(),
    GridWorld(),
    GymnasiumModel("FrozenLake-v1"),
]


def check(plugin):
    next(checker for base, checker in CHECKS.items() if isinstance(plugin, base))(plugin)


@pytest.mark.parametrize("plugin", BUILT_IN, ids=lambda plugin: type(plugin).__name__)
def test_a_built_in_plugin_passes(plugin):
    check(plugin)


def test_every_registered_plugin_is_among_those():
    entries = [(group, entry) for group in GROUPS for entry in installed(group)]
    ours = {load_plugin(g, e.name) for g, e in entries if e.value.startswith("fpdframe_plugins")}
    assert ours == set(map(type, BUILT_IN))


class Even(WishSet):
    def desirability(self, environment):
        return np.ones(environment.shape)


class Scored(ScoredWish):
    def scores(self, environment):
        return Scores(actions=np.ones(3))


class Flat(StatedIdeal):
    def ideal_transitions(self, environment, states, t):
        return np.full((len(states), 3, 4), 0.25)


class Solver(IdealSolver):
    def handles(self, rows):
        return DeterministicRows().handles(rows)

    def solve(self, rows, divergence):
        return DeterministicRows().solve(rows, divergence)


class Counter(Learner):
    def __init__(self):
        self.counts = np.ones((3, 2, 3))

    def update(self, state, action, next_state):
        self.counts[state, action, next_state] += 1

    def model(self):
        return TabularEnvironment(self.counts / self.counts.sum(axis=2, keepdims=True))

    def snapshot(self):
        return {"counts": self.counts.copy()}

    def restore(self, snapshot):
        self.counts = snapshot["counts"].copy()


class Room(Environment):
    def spaces(self):
        return 3, 2

    def tabulate(self):
        return dense(room())


class LiveView(Environment):
    def __init__(self, learner):
        self.learner = learner

    def spaces(self):
        return 3, 2

    def tabulate(self):
        return Counter.model(self.learner).transitions

    def rows(self, states):
        return self.tabulate()[states]


NOISE, SHARED, KEPT = np.random.default_rng(0), np.ones((3, 2, 3)), np.zeros((3, 2))
BREAKS = [
    (Even, "desirability", lambda _, model: np.ones(4), "shape"),
    (Even, "desirability", lambda _, model: np.full(model.shape, np.nan), "nan"),
    (Even, "desirability", lambda _, model: -np.ones(model.shape), "non-negative"),
    (Even, "desirability", lambda _, model: NOISE.random(model.shape), "two designs differ"),
    (Even, "desirability", lambda _, model: model.matrix.fill(0), "wrote into an input"),
    (Even, "log_desirability", lambda _, model: np.ones(model.shape), "not the logarithm"),
    (Even, "target", lambda _, model: [0], "one boolean per state"),
    (Even, "forbidden_states", lambda _, model: [0], "must return booleans"),
    (Scored, "scores", lambda _, model: Scores(actions=model.expect([1, 0, 0, 0])), "depend on"),
    (Flat, "divergence", lambda _, model, t: np.ones(model.shape), "Proposition 1"),
    (
        Flat,
        "ideal_transitions",
        lambda _, m, states, t: np.ones((len(states), 3, 4)),
        "distributions",
    ),
    (Solver, "handles", lambda _, rows: True, "one boolean per row"),
    (Solver, "handles", lambda _, rows: rows[:, 0] < 0, "none of the rows"),
    (Solver, "solve", lambda s, rows, r: np.exp(Solver.solve(s, rows, r)), "logarithms"),
    (Solver, "solve", lambda s, rows, r: Solver.solve(s, rows, r * 1.001), "misses"),
    (Solver, "solve", lambda s, rows, r: Solver.solve(s, rows, np.minimum(r, 700)), "R = 1500"),
    (Solver, "solve", lambda s, rows, r: Solver.solve(s, rows, np.add(r, 1, out=r)), "changed its"),
    (
        Solver,
        "solve",
        lambda s, rows, r: Solver.solve(s, rows, r * (1 + (len(r) == 1))),
        "other rows",
    ),
    (Counter, "update", lambda *_: None, "no likelier"),
    (
        Counter,
        "update",
        lambda c, *step: np.add.at(c.counts, step, NOISE.random()),
        "another model",
    ),
    (Counter, "counts", property(lambda _: SHARED, lambda *_: None), "share their state"),
    (Counter, "model", lambda c: LiveView(c), "earlier model"),
    (Counter, "update_all", lambda *_: None, "update_all"),
    (Counter, "tracker", lambda c, values: c.model().expect(values).__getitem__, "tracker"),
    (Counter, "snapshot", lambda c: {"counts": c.counts.tolist()}, "NumPy arrays"),
    (Counter, "snapshot", lambda c: {"counts": c.counts}, "earlier snapshot"),
    (Counter, "restore", lambda *_: None, "goes on differently"),
    (Room, "tabulate", lambda _: dense(room()) * 0.8, "sum to 0.8"),
    (Room, "tabulate", lambda _: NOISE.dirichlet(np.ones(3), (3, 2)), "call to call"),
    (Room, "rows", lambda _, states: dense(room())[states, ::-1], "rows and tabulate"),
    (Room, "expect", lambda _, values: room().expect(values) * 2, "expect and rows"),
    (Room, "expect", lambda _, values: np.dot(dense(room()), values, out=KEPT), "new array"),
    (Room, "sample", lambda _, s, a, random: room().sample(s, a, NOISE), "same seed"),
    (Room, "sample", lambda *_: 2, "impossible"),
    (Room, "sample", lambda *_: 1, "does not follow"),
]


@pytest.mark.parametrize(("sound", "method", "broken", "message"), BREAKS)
def test_a_plugin_broken_on_purpose_fails(sound, method, broken, message):
    check(sound())
    with pytest.raises(CheckError, match=f"Broken: .*{message}"):
        check(type("Broken", (sound,), {method: broken})())


def test_a_class_in_place_of_an_instance_is_refused():
    with pytest.raises(CheckError, match="instance"):
        check_wish(Even)
