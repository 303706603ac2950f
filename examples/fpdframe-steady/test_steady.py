import numpy as np
from fpdframe_steady import Steady

from fpdframe.testing import check_wish
from fpdframe_plugins import GridWorld


def test_steady_prefers_moves_along_the_other_axis():
    grid, wish = GridWorld(5, "plain"), Steady("across")
    check_wish(wish, grid)
    middle = grid.states.index((3, 3))
    np.testing.assert_allclose(wish.desirability(grid)[middle], [0.8, 0.8, 0.2, 0.2])
