"""Which states of a log end an episode."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask

#: With so many states that were entered once and left, a log is sparse enough for an episode to
#: be cut off in a state of its own by chance.
_SPARSE = 10
#: In such a log, a state must end so many episodes.
_REPEATED = 3


def ending_states(size: int, left: NDArray[Any], last: NDArray[Any]) -> Mask:
    """The states that end an episode and are never left.

    Args:
        size: The number of states.
        left: The state at each time that one was left, even for a gap or a missing reading.
        last: The last state of each episode.
    """
    leavings, endings = np.bincount(left, minlength=size), np.bincount(last, minlength=size)
    final = (endings > 0) & (leavings == 0)
    once, cut_off = np.count_nonzero(leavings == 1), endings[~final].sum() + 1
    # Good and Turing: once / len(left) is the chance that the next state entered is a new one.
    if once >= _SPARSE and cut_off * once >= len(left) - once:
        final &= endings >= _REPEATED
    return np.asarray(final)
