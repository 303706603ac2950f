"""Markov decision processes: criteria, solvers, and exact evaluation of a strategy."""

from fpdframe.mdp.bellman import Method
from fpdframe.mdp.chain import Chain, Reach
from fpdframe.mdp.components import EndComponents, end_components
from fpdframe.mdp.criteria import Average, Criterion, Discounted, FiniteHorizon, Total
from fpdframe.mdp.process import MDP
from fpdframe.mdp.reach import best_reach, can_stay
from fpdframe.mdp.solution import Evaluation, Solution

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
