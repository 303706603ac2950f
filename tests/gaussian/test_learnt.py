"""What a design from a log promises, against simulated worlds that the learner never saw."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fpdframe import Designer, InputError
from fpdframe.analysis import assess
from fpdframe.gaussian import GaussianIdeal, GaussianModel, GaussianRegression
from fpdframe.gaussian.posterior import Posterior
from fpdframe.io import read_log
from gaussian_worlds import BANDS, Room


def learner_of(states, actions, after):
    learner = GaussianRegression(np.size(states[0]), np.size(actions[0]))
    for row in zip(states, actions, after, strict=True):
        learner.update(*row)
    return learner


def test_the_interval_holds_what_the_rule_earns():
    _, low, high, truth = Room(feedback=1, dither=0.3).trials(150, range(4))
    assert ((low <= truth) & (truth <= high)).sum() >= 3
    assert (high - low).max() < 0.2


@pytest.mark.parametrize("departure", [{"colour": 0.7}, {"is_skewed": True}])
def test_noise_that_is_not_white_and_normal_misleads_no_promise(departure):
    room = Room(feedback=1, dither=0.3, **departure)
    design = Designer(room.learner(5000, seed=0), BANDS, horizon=None).design()
    fit, truth = design.model, room.earned(design)
    low, high = assess(design)["time"].interval
    assert low <= truth <= high
    trusted = GaussianModel(fit.A, fit.B, fit.noise, fit.offset, fit.states, fit.actions)
    assert not low <= assess(Designer(trusted, BANDS, None).design())["time"].strategy <= high


def test_the_draws_have_the_textbook_interval():
    random = np.random.default_rng(0)
    terms = np.column_stack([random.normal(size=(20, 6)), np.ones(20)])
    after = terms @ random.normal(size=(7, 5)) + random.uniform(-1, 1, (20, 5))
    model = learner_of(terms[:, :5], terms[:, 5], after).model()
    posterior = Posterior(model, model.learnt_from)
    drawn = [world.B[0, 0] for _ in range(5) for world in posterior.draws(random)]
    slopes, (squares,), *_ = np.linalg.lstsq(terms, after[:, 0])
    error = np.sqrt(squares / 13 * np.linalg.inv(terms.T @ terms)[5, 5])
    assert stats.kstest(drawn, stats.t(13, slopes[5], error).cdf).pvalue > 0.01


@pytest.mark.parametrize(("feedback", "dither"), [(1, 0.03), (1, 0), (0, 0)])
def test_a_log_that_cannot_tell_which_way_an_input_acts_is_refused(feedback, dither):
    for seed in range(10):
        learner = Room(feedback, dither).learner(300, seed)
        with pytest.raises(InputError, match=r"which way 'power' moves.*random changes"):
            Designer(learner, BANDS, horizon=None).design()
    with pytest.raises(InputError, match="which way"):
        Designer(learner.model(), BANDS).agent()


def test_an_agent_that_learns_may_start_from_such_a_log():
    world = GaussianModel(0.9, 0.5, 0.09, 1, ["room"], ["power"])
    run = Designer(Room(1, 0.03).learner(300, 1), BANDS, None).run(world, 200, [20.5], seed=0)
    design = Designer(run.learner, BANDS, None).design()
    assert design.model.B.item() == pytest.approx(0.5, abs=0.1)


def test_a_rule_that_may_well_be_unstable_is_refused_and_its_runaways_count():
    random = np.random.default_rng(0)
    states, actions = random.normal(size=(2, 30))
    learner = learner_of(states, actions, states + actions + 0.5 * random.normal(size=30))
    gentle = Designer(learner, GaussianIdeal(1, 1e-4), horizon=None)
    with pytest.raises(InputError, match=r"not credibly stable.*Log more steps"):
        gentle.design()
    assert assess(gentle.agent().design)["cost"].interval[1] == np.inf
    firm = Designer(learner, GaussianIdeal(1, 1), horizon=None).design()
    assert assess(firm)["cost"].interval[1] < 10


def test_a_path_from_a_log_has_an_interval_around_the_truth():
    log = Room(dither=1).run(2.1, 0, 1, 400, 1, np.random.default_rng(0))[:, :, 0]
    frame = pd.DataFrame(log, columns=["room", "power"])
    learner = GaussianRegression.of(read_log(frame, states=["room"], actions=["power"]))
    path = [19, 20, 21]
    design = Designer(learner, GaussianIdeal(0.25, 4, path, 2)).design()
    random, room, cost = np.random.default_rng(1), np.full(100_000, 18.0), 0
    for t, wished in enumerate(path):
        mean = design.offset(t) - design.gain(t)[0] * room
        power = random.normal(mean, design.covariance(t).item() ** 0.5)
        room = random.normal(0.9 * room + 0.5 * power + 1, 0.3)
        cost += np.mean((room - wished) ** 2 / 0.25 + (power - 2) ** 2 / 4) / 2 / len(path)
    low, high = assess(design, start=[18])["cost"].interval
    assert 0.8 * cost < low < cost < high < 1.2 * cost
