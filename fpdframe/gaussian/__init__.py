"""Fully probabilistic design on continuous states and actions, in closed form (Kárný 1996)."""

from fpdframe.gaussian.agent import GaussianAgent, GaussianRun
from fpdframe.gaussian.design import GaussianDesign
from fpdframe.gaussian.designer import GaussianDesigner
from fpdframe.gaussian.ideal import Band, GaussianIdeal, GaussianWish
from fpdframe.gaussian.learner import GaussianRegression
from fpdframe.gaussian.model import GaussianModel
from fpdframe.gaussian.riccati import Rule
from fpdframe.handover.linear import LinearStrategy

__all__ = [
    "Band",
    "GaussianAgent",
    "GaussianDesign",
    "GaussianDesigner",
    "GaussianIdeal",
    "GaussianModel",
    "GaussianRegression",
    "GaussianRun",
    "GaussianWish",
    "LinearStrategy",
    "Rule",
]
