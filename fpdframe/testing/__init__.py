"""Checkers for plugin authors. Each takes an instance, and checks its mathematics as well as its
shapes. The first failure raises :class:`CheckError`, which says how to mend it.

They use no test framework, so they can be called from any, or from a script.
"""

from fpdframe.testing.assertions import CheckError
from fpdframe.testing.environments import check_environment
from fpdframe.testing.gaussian import check_gaussian_wish
from fpdframe.testing.learners import check_learner
from fpdframe.testing.solvers import check_ideal_solver
from fpdframe.testing.wishes import check_wish

__all__ = [
    "CheckError",
    "check_environment",
    "check_gaussian_wish",
    "check_ideal_solver",
    "check_learner",
    "check_wish",
]
