"""Decision networks: optimal policies, and the value of information and of control."""

from fpdframe.networks.alarm import fire_alarm
from fpdframe.networks.network import DecisionNetwork
from fpdframe.networks.nodes import Chance, Decision, Node, Utility
from fpdframe.networks.noisy_max import noisy_max
from fpdframe.networks.prospect import Prospect
from fpdframe.networks.ranking import Ranking, Worth
from fpdframe.networks.solution import DecisionFunction, Solution
from fpdframe.networks.unrolling import unroll

__all__ = [
    "Chance",
    "Decision",
    "DecisionFunction",
    "DecisionNetwork",
    "Node",
    "Prospect",
    "Ranking",
    "Solution",
    "Utility",
    "Worth",
    "fire_alarm",
    "noisy_max",
    "unroll",
]
