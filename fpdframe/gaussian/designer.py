"""From a linear-Gaussian model and wishes to a strategy."""

import math
from typing import Any, final

import attrs
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Seed, check_count, check_number
from fpdframe.core.errors import InputError
from fpdframe.core.limits import MAX_DENSE_CELLS, check_size
from fpdframe.core.wishes import WishSet
from fpdframe.gaussian.agent import GaussianAgent, GaussianRun
from fpdframe.gaussian.design import GaussianDesign
from fpdframe.gaussian.ideal import Bands, GaussianWish
from fpdframe.gaussian.learner import GaussianRegression
from fpdframe.gaussian.model import GaussianModel
from fpdframe.gaussian.posterior import Posterior
from fpdframe.gaussian.riccati import Rule, backwards, check_stabilisable, stationary


def _wish(wishes: GaussianWish | WishSet) -> GaussianWish:
    if not isinstance(wishes, GaussianWish | WishSet):
        raise InputError(f"wishes must be a GaussianIdeal or wishes for bands, but is {wishes!r}.")
    return Bands(wishes) if isinstance(wishes, WishSet) else wishes


def _horizon(horizon: Any) -> int | None:
    if horizon is None or horizon == math.inf:
        return None
    check_count("horizon", horizon)
    return int(horizon)


@final
@attrs.frozen(eq=False)
class GaussianDesigner:
    """What :class:`~fpdframe.Designer` gives for a linear-Gaussian model or its learner.

    Args:
        model: The model, or its learner.
        wishes: A :class:`GaussianIdeal`; or ``IdealStates`` and ``IdealActions`` for bands.
        horizon: The number of steps; ``None`` for the stationary limit. At least a path's.
        nu: The rule's covariance is multiplied by ``2 / (ν + 1)``, so a large one hardly explores.
    """

    model: GaussianModel | GaussianRegression
    wishes: GaussianWish = attrs.field(converter=_wish)
    horizon: int | None = attrs.field(default=100, converter=_horizon)
    nu: float = 1.0

    def __attrs_post_init__(self) -> None:
        check_number("nu", self.nu, above=0, at_most=1e100)

    def design(self) -> GaussianDesign:
        """Design a strategy to hand over.

        Raises:
            InputError: If the model was learnt from data that cannot tell which way an input acts,
                or that the rule is stable.
        """
        model = self.model if isinstance(self.model, GaussianModel) else self.model.model()
        if model.learnt_from is None:
            return self.design_on(model)
        posterior = Posterior(model, model.learnt_from)
        posterior.check_inputs()
        design = self.design_on(model)
        posterior.check_stable(design.applied[-1])
        return design

    def design_on(self, model: GaussianModel) -> GaussianDesign:
        """Design for these wishes and settings on another model, however little it rests on."""
        ideal = self.wishes.ideal(model).ideal(model)
        steps, horizon = ideal.steps, max(ideal.steps, self.horizon or 0)
        check_size(
            "The gains of all steps", horizon * model.B.size, MAX_DENSE_CELLS, "Use horizon=None."
        )
        if self.horizon is None:
            last, value = stationary(model, ideal)
            rules = self._at_nu([*backwards(model, ideal, range(steps), value), last])
            return GaussianDesign(model, ideal, None, rules, rules)
        check_stabilisable(model, 1 + 1e-9)
        rules = self._at_nu(backwards(model, ideal, range(horizon)))
        holding = rules[:1]
        if steps:
            holding = self._at_nu(backwards(model, ideal, range(steps, steps + horizon))[:1])
        return GaussianDesign(model, ideal, horizon, rules, rules[:steps] + holding)

    def agent(self, seed: Seed = None) -> GaussianAgent:
        """An agent that designs as it goes. It learns on its own copy of the learner."""
        if isinstance(self.model, GaussianModel) and self.model.learnt_from is not None:
            self.design()  # it will learn no more, so its model must bear a strategy
        return GaussianAgent(self.design_on, self.model, seed)

    def run(
        self, world: GaussianModel, steps: int, start: ArrayLike | None = None, seed: Seed = None
    ) -> GaussianRun:
        """Let a new :meth:`agent` act in a world, from ``start`` or else from 0."""
        return self.agent(seed).run(world, steps, start)

    def _at_nu(self, rules: list[Rule]) -> list[Rule]:
        return [each._replace(covariance=each.covariance * 2 / (self.nu + 1)) for each in rules]
