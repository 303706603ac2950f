"""Markov decision processes: criteria, solvers, and exact evaluation of a strategy."""

from fpdframe.mdp.bellman import Method
from fpdframe.mdp.chain import Chain, Reach
from fpdframe.mdp.criteria import Average, Criterion, Discounted, FiniteHorizon, Total
from fpdframe.mdp.process import MDP
from fpdframe.mdp.reach import best_reach, can_stay, end_components
from fpdframe.mdp.solution import Evaluation, Solution
from fpdframe.mdp.structure import EndComponents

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
