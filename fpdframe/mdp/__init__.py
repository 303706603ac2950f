"""Markov decision processes: criteria, solvers, and exact evaluation of a strategy."""

from fpdframe.mdp.chain import Chain, Reach
from fpdframe.mdp.criteria import Average, Criterion, Discounted, FiniteHorizon, Total
from fpdframe.mdp.linalg.components import EndComponents
from fpdframe.mdp.process import MDP
from fpdframe.mdp.reachability import best_reach, can_stay, end_components
from fpdframe.mdp.solution import Evaluation, Solution
from fpdframe.mdp.solvers.bellman import Method

__all__ = [
    "MDP",
    "Average",
    "Chain",
    "Criterion",
    "Discounted",
    "EndComponents",
    "Evaluation",
    "FiniteHorizon",
    "Method",
    "Reach",
    "Solution",
    "Total",
    "best_reach",
    "can_stay",
    "end_components",
]
