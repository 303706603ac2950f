"""The parts of a model in which a process can be kept for ever."""

from typing import NamedTuple

from fpdframe.core.arrays import Mask, Positions
from fpdframe.core.environment import Environment
from fpdframe.mdp.structure import Moves


class EndComponents(NamedTuple):
    """The largest sets of states in which some strategy stays for ever and goes everywhere."""

    #: A number from 0 for each state. A state in no such set has a number to itself.
    groups: Positions
    #: The ``(S, A)`` actions that are sure to stay within their state's set.
    inner: Mask


def end_components(environment: Environment) -> EndComponents:
    """The maximal end components of a model."""
    return EndComponents(*Moves(environment).components(environment.allowed))
