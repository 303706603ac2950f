"""The learner that a design from a log is made with, on cells that suit the wishes."""

from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.learner import Learner
from fpdframe.core.log import Log
from fpdframe.core.registry import load_plugin
from fpdframe.core.theory import Remembering
from fpdframe.core.wishes import WishSet, cost_of, desirability_of, within
from fpdframe.design.safety import permitted_actions
from fpdframe.dynamics.choice import prefers_regression
from fpdframe.dynamics.dynamics import Dynamics
from fpdframe.dynamics.grid import bounds_of, cut_for, fits_a_grid, refuse_too_many


def counting_learner(log: Log) -> Learner:
    """The learner that counts, having seen a log."""
    learner: Learner = load_plugin("learners", "dirichlet")(log.states, log.actions)
    learner.observe_log(log)
    return learner


def default_learner(log: Log) -> Learner:
    """The same, marked as one that nobody chose, so that a better one may take its place."""
    learner = counting_learner(log)
    vars(learner)["is_default"] = True
    return learner


def is_measured(log: Log) -> bool:
    """Whether a regression on the log's readings predicts better than counts."""
    return prefers_regression(log, _counts)


def _counts(log: Log) -> Environment:
    return counting_learner(log).offline_model().smoothed_model()


def prepared(learner: Learner, wishes: WishSet, *, is_online: bool = False) -> Learner:
    """The learner itself or, if its log has measurements, one that suits them and the wishes."""
    if (experience := Learner.experience(learner)) is None or experience.log.readings is None:
        return learner
    blank, log = experience
    if not learner.is_default:
        if blank.on_cells(log.states, log.actions) is None or (cut := _fine(log, wishes)) is log:
            return learner
        learner = blank.on_cells(cut.states, cut.actions) or learner
        learner.observe_log(cut)
        return learner
    # The paper's rule looks at the next bin alone, and an agent's world may have only labels.
    needs_readings = any(
        part.origin.cut == "automatic" for part in (*log.states.attributes, *log.actions.attributes)
    )
    regresses = (needs_readings or (wishes.plans_ahead and not is_online)) and is_measured(log)
    if (key := ("learner", regresses, repr(bounds_of(wishes)))) not in log.memo:
        log.memo[key] = (
            _regression(_fine(log, wishes)) if regresses else counting_learner(cut_for(log, wishes))
        )
    found: Learner = log.memo[key]
    if regresses and _name_lost_values(wishes, log, found):
        return counting_learner(cut_for(log, wishes))
    return found


def _name_lost_values(wishes: WishSet, log: Log, learner: Learner) -> bool:
    """Whether the wishes name single values of a column, which the learner's grid has merged."""
    old, new = ((*each.states.attributes, *each.actions.attributes) for each in (log, learner))
    if all(first.origin.cut == second.origin.cut for first, second in zip(old, new, strict=True)):
        return False
    model = learner.offline_model()
    try:
        permitted_actions(model, wishes)
        for wish in (
            each
            for each in within(wishes)
            if not (each.parts() or each.logged_column() or isinstance(each, Remembering))
        ):
            desirability_of(wish, model, signed=True)
            cost_of(wish, model, signed=True)
    except InputError:
        return True
    return False


def _fine(log: Log, wishes: WishSet) -> Log:
    if not fits_a_grid(log.states.attributes):
        raise refuse_too_many(log, bounds_of(wishes))
    return cut_for(log, wishes, fine=True)


def _regression(log: Log) -> Learner:
    """Its forms are chosen once, so that the folds of an assessment need not choose again."""
    assert log.readings is not None
    forms = Dynamics(log.states.attributes, log.actions.attributes, log.readings).settings
    learner: Learner = load_plugin("learners", "regression")(log.states, log.actions, form=forms)
    learner.observe_log(log)
    log.memo["prefers regression"] = True
    return learner
