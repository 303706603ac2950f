"""The Designer: from a model and wishes to a strategy."""

import copy
from collections.abc import Iterable
from functools import partial
from math import inf
from typing import Any, final

import attrs
import numpy as np

from fpdframe.agent.agent import Agent
from fpdframe.agent.run import Run
from fpdframe.core.arrays import Seed, check_count, check_number
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.ideal_solver import IdealSolver
from fpdframe.core.learner import Experience, Known, Learner
from fpdframe.core.log import Log
from fpdframe.core.theory import Backup, Remembering, found_in
from fpdframe.core.wishes import (
    Schedule,
    StatedIdeal,
    WishSet,
    cost_of,
    ideal_in,
    log_desirability_of,
)
from fpdframe.design.completion import complete
from fpdframe.design.lifting import unfolded
from fpdframe.design.logged import LoggedModel
from fpdframe.design.quantified import QuantifiedDesign
from fpdframe.design.remembering import RememberingDesign
from fpdframe.design.result import Design
from fpdframe.design.safety import narrow
from fpdframe.design.stated import StatedDesign
from fpdframe.gaussian import GaussianDesigner, GaussianModel, GaussianRegression
from fpdframe.preparation import default_learner, prepared


def _source(model: Environment | Learner | Log) -> Environment | Learner:
    if isinstance(model, Log):
        return default_learner(model)
    if not isinstance(model, Environment | Learner):
        raise InputError(
            f"model must be an Environment, a Learner or a Log, but is a {type(model).__name__}. "
            "Wrap an array of transitions in TabularEnvironment."
        )
    return model


def _design_from(designer: "Designer", experience: Experience, log: Log) -> Design:
    return attrs.evolve(designer, model=experience.relearn(log)).design_or_indifference()


def _at_nu(schedule: Schedule, nu: float) -> Schedule:
    """A rule is ``∝ ρ^(ν+1)``, so one that is given outright is the ``ρ`` of its root."""
    logs, power = schedule.log_desirability, nu + 1 if schedule.is_rule else 1.0
    return schedule._replace(log_desirability=lambda t: logs(t) / power)


def _hopes(wishes: WishSet) -> bool:
    """Whether anything is wished for, as against wishes that all have a weight of 0."""
    return any(each.split_weight()[0] > 0 for each in wishes.stated())


def _solvers(solvers: Iterable[IdealSolver] | None) -> tuple[IdealSolver, ...] | None:
    if solvers is None:
        return None
    listed = tuple(solvers) if isinstance(solvers, Iterable) else (solvers,)
    for solver in listed:
        if not isinstance(solver, IdealSolver):
            raise InputError(
                f"solvers must be a list of IdealSolver instances, but has {solver!r}."
            )
    return listed


@final
@attrs.frozen(eq=False)
class Designer:
    """Designs the strategy that best meets the wishes, once or in a closed loop.

    Args:
        model: An :class:`Environment`, a :class:`Learner` that stands in for one, or a
            :class:`Log`, from which counts or a regression are learnt, whichever predicts better.
            With a Gaussian model, this gives a :class:`~fpdframe.gaussian.GaussianDesigner`.
        wishes: What is wanted.
        horizon: The number of steps that a design covers.
        nu: ``ν > 0``. The larger it is, the less the strategy explores.
        solvers: What finds the ideal transitions; by default, the three built-in solvers.
    """

    model: Environment | Learner = attrs.field(converter=_source)
    wishes: WishSet
    horizon: int = 100
    nu: float = 1.0
    solvers: tuple[IdealSolver, ...] | None = attrs.field(default=None, converter=_solvers)

    def __new__(cls, model: Any = None, *arguments: Any, **keys: Any) -> Any:
        """A linear-Gaussian model, or its learner, gets the Designer that works in closed form."""
        if isinstance(model, GaussianModel | GaussianRegression):
            return GaussianDesigner(model, *arguments, **keys)
        return object.__new__(cls)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.wishes, WishSet):
            raise InputError(f"wishes must be a WishSet, or several added with +: {self.wishes!r}.")
        check_count("horizon", self.horizon)
        check_number("nu", self.nu, above=0, at_most=1e100)
        if (ideal := self.ideal) is not None and (steps := ideal.steps or inf) < self.horizon:
            raise InputError(
                f"The ideal covers {steps} steps, but the horizon is {self.horizon}. "
                f"Pass horizon={steps}."
            )

    @property
    def ideal(self) -> StatedIdeal | None:
        """The wish that states the ideal transitions, if there is one."""
        return ideal_in(self.wishes)

    @property
    def learner(self) -> Learner:
        """The learner that :meth:`design` uses; for a given model, one that learns nothing."""
        return self._own(prepared(self._given, self.wishes))

    @property
    def online_learner(self) -> Learner:
        """The learner that an agent starts from."""
        return self._own(prepared(self._given, self.wishes, is_online=True))

    def _own(self, learner: Learner) -> Learner:
        """The designers of one log share what was learnt from it, so a caller gets a copy."""
        return learner if learner is self.model else copy.deepcopy(learner)

    @property
    def _given(self) -> Learner:
        return self.model if isinstance(self.model, Learner) else Known(self.model)

    def design(self) -> Design:
        """Design a strategy to hand over.

        From a learner or a log it never rests on the prior alone: an action that was not tried
        in a state is left out there, as long as another was. The design remembers how it
        was made, so that :func:`~fpdframe.analysis.assess` can repeat that on parts of the log.
        """
        design = self.design_or_indifference()
        whole = design.unfolded
        if len(whole.hopeless_states) == len(whole.states) and _hopes(self.wishes):
            raise InputError(
                f"Every state is hopeless for {self.wishes.describe()}: "
                + (
                    "whatever is done, the model can go where the ideal gives 0. Widen the ideal; "
                    "or, if it has underflowed, give its logarithm."
                    if self.ideal
                    else "within the limits, nothing that is wished for can follow. Wish for more."
                )
            )
        return design

    def design_or_indifference(self) -> Design:
        """As :meth:`design`, but all actions are alike if every state is hopeless."""
        learner = prepared(self._given, self.wishes)
        model, experience = learner.offline_model(), learner.experience()
        if experience is None or not len(experience.log):
            return self.design_on(model, tried_only=learner.learns)
        design = self.design_on(LoggedModel(model, experience.log), tried_only=True)
        return design.made_by(partial(_design_from, self, experience))

    def design_on(self, model: Environment, *, tried_only: bool = False, start: int = 0) -> Design:
        """Design for these wishes and settings on another model, as an agent does at each step.

        Args:
            model: The model to design on.
            tried_only: Whether to leave out the actions that a learnt model has not seen.
            start: The step that an ideal which varies with time has come to.
        """
        if not found_in(self.wishes, Remembering):
            return self._design(model, self.wishes, tried_only, start)
        whole = self._design(*unfolded(model, self.wishes), tried_only, start)
        return RememberingDesign.of(whole, self.wishes)

    def _design(self, model: Environment, wishes: WishSet, tried_only: bool, start: int) -> Design:
        environment, risk = narrow(model, wishes, tried_only)
        if (schedule := wishes.schedule(environment)) is None:
            logs = log_desirability_of(wishes, environment)
        else:
            schedule = _at_nu(schedule, self.nu)
            logs = schedule.log_desirability(schedule.steps)
        common: dict[str, Any] = {
            "environment": environment,
            "model": model,
            "wishes": wishes,
            "nu": float(self.nu),
            "risk": risk,
            "cost": cost_of(wishes, environment),
        }
        ideal, theories = ideal_in(wishes), found_in(wishes, Backup)
        if len(theories) > (ideal is not None):
            raise InputError(
                f"{type(theories[-1]).__name__} changes the recursion for a stated ideal, such as "
                f"FixedIdeal, so {wishes.describe()} needs one ideal and one Backup."
            )
        if ideal is None or (schedule is not None and schedule.is_rule):
            return QuantifiedDesign(
                **common,
                horizon=max(self.horizon, schedule.steps if schedule else 0),
                completion=complete(environment, np.zeros(model.shape) if logs is None else logs),
                solvers=self.solvers,
                schedule=schedule,
            )
        if logs is not None:
            raise InputError(
                f"{type(self.ideal).__name__} states the ideal transitions, and a wish with a "
                f"desirability would choose them, so {wishes.describe()} has no meaning. "
                "Keep one kind; costs and Forbidden go with either."
            )
        horizon = self.horizon if ideal.steps is None else min(self.horizon, ideal.steps - start)
        if horizon < 1:
            raise InputError(f"The ideal covers {ideal.steps} steps, and they have all been taken.")
        theory = theories[0] if theories else Backup()
        return StatedDesign(**common, horizon=horizon, ideal=ideal, start=start, theory=theory)

    def agent(self, seed: Seed = None) -> Agent:
        """An agent that designs as it goes. It learns on its own copy of the learner."""
        return Agent(self, seed)

    def run(
        self, world: Environment, steps: int, start: Label | None = None, seed: Seed = None
    ) -> Run:
        """Let a new :meth:`agent` act in a world, from the state ``start`` or else the first."""
        return self.agent(seed).run(world, steps, start)
