import numpy as np
import pytest
from scipy import sparse

from fpdframe import Designer, InputError, Log, TabularEnvironment
from fpdframe_plugins import Dirichlet, IdealStates
from models import as_sparse, dense, random_table, simulated_log

TABLE = random_table("sparse", 4, 2, seed=0)
PRIORS = [
    ({}, np.full((4, 2, 4), 0.25)),
    ({"prior": 1.0}, np.ones((4, 2, 4))),
    ({"prior": TabularEnvironment(TABLE), "weight": 5}, 5 * TABLE),
    ({"prior": TabularEnvironment(as_sparse(TABLE))}, TABLE),
]


def log_of(transitions, states=4, actions=2):
    return Log(states, actions, *np.array(transitions).T)


@pytest.mark.parametrize(("settings", "prior_counts"), PRIORS)
@pytest.mark.parametrize("forgetting", [1.0, 0.9])
def test_the_model_is_counts_plus_prior(settings, prior_counts, forgetting):
    steps = np.random.default_rng(1).integers([3, 2, 4], size=(60, 3)).tolist()
    counts = np.zeros((4, 2, 4))
    for step in steps:
        counts *= forgetting
        counts[tuple(step)] += 1
    expected = (counts + prior_counts) / (counts + prior_counts).sum(axis=2, keepdims=True)

    learner, values = Dirichlet(4, 2, forgetting=forgetting, **settings), np.array([0, 2, 0, 5.0])
    tracker, untouched = learner.tracker(values), learner.model()
    for step in steps[:20]:
        learner.observe(*step)
    learner.observe_log(log_of(steps[20:50]))
    for step in steps[50:]:
        learner.observe(*step)

    model = learner.model()
    np.testing.assert_allclose(dense(model), expected)
    np.testing.assert_allclose(dense(TabularEnvironment(model.transitions)), expected)
    np.testing.assert_allclose(model.expect(values), expected @ values)
    np.testing.assert_allclose([tracker(state) for state in range(4)], expected @ values)
    np.testing.assert_allclose(model.counts, counts.sum(axis=2))
    assert not untouched.counts.any()


def test_a_million_states_need_no_dense_table():
    learner = Dirichlet(1_000_000, 2)
    learner.observe(5, 1, 7)
    rule = Designer(learner.model(), IdealStates([7])).design().rule()
    assert rule[5, 1] > 0.999
    assert sparse.issparse(learner.offline_model().matrix)


def test_a_design_from_a_log_never_rests_on_the_prior_alone():
    # In state 0, action 0 crawls towards the goal, action 1 was tried once and action 2 never.
    log = log_of([(0, 0, 0)] * 6 + [(0, 0, 1)] * 3 + [(0, 1, 0), (1, 0, 2), (2, 0, 2)], 4, 3)
    design = Designer(log, IdealStates([2])).design()
    assert design.rule()[0, 0] > 0.75
    assert design.rule()[0, 2] == 0
    assert design.states_without_data == [3]
    assert Designer(log, IdealStates([2])).agent().rule(0)[2] > 0.5


@pytest.mark.parametrize("truth", [0.5, 5, 50])
def test_the_pooled_priors_weight_is_fitted(truth):
    random = np.random.default_rng(0)
    table = [random.dirichlet(truth * random.dirichlet([2] * 20), 30) for _ in range(20)]
    learner = Dirichlet(20, 30)
    learner.observe_log(simulated_log(TabularEnvironment(table), 12_000, seed=0))
    model = learner.offline_model()
    assert truth / 1.6 < (model.concentration - model.counts).mean() < truth * 1.6


def test_a_weight_that_is_given_is_not_fitted():
    learner = Dirichlet(4, 2, weight=1)
    learner.observe_log(simulated_log(TabularEnvironment(TABLE[:, [0, 0]]), 500, seed=0))
    model = learner.offline_model()
    np.testing.assert_allclose(model.concentration - model.counts, 1)


def test_a_prior_that_is_knowledge_keeps_untried_actions():
    learner = Dirichlet(4, 2, prior=TabularEnvironment(TABLE), weight=1000)
    learner.observe(0, 0, 0)
    assert Designer(learner, IdealStates([0])).design().environment.allowed.all()


def test_draws_have_the_moments_of_the_posterior():
    learner = Dirichlet(2, 1, prior=1.0)
    learner.observe_log(log_of([(0, 0, 0)] * 5 + [(0, 0, 1)], 2, 1))
    model, random = learner.model(), np.random.default_rng(0)
    drawn = model.draw(random, 3000).toarray()[::2, 0]
    assert np.mean(drawn) == pytest.approx(6 / 8, abs=0.01)
    assert np.var(drawn) == pytest.approx(6 * 2 / (64 * 9), rel=0.1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Dirichlet(2, 2, prior=0), "prior must be"),
        (lambda: Dirichlet(2, 2, prior=1, weight=2), "only one"),
        (lambda: Dirichlet(2, 2, forgetting=1.1), "forgetting must be"),
        (lambda: Dirichlet(3, 2, prior=TabularEnvironment(TABLE)), "The prior has the states"),
        (lambda: Dirichlet(2, 2).observe(0, 5, 1), "Unknown action 5"),
        (lambda: Dirichlet(3, 2).observe_log(log_of([(0, 0, 0)])), "The log's states"),
        (lambda: log_of([(0, 2, 0)]), "action must hold positions"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
