"""Regression on a log's readings, and the grid on which a design uses it."""

from fpdframe.dynamics.dynamics import Dynamics
from fpdframe.dynamics.model import gridded

__all__ = ["Dynamics", "gridded"]
