"""Average reward per step, or gain, for periodic and multichain models too.

For any ``h``, the best gain and that of the greedy policy lie between the least and the greatest
entry of ``Th − h``. Where the best gain is the same in all states, that range closes for the
values of a discount near 1. Other models are brought to that case in three steps:

1. Find the best gain within each end component, where it is the same throughout.
2. Choose which component to end in. That gives each state's gain ``g``.
3. Drop the actions that lose gain, and pay ``r − g``. The best gain is now 0 everywhere.
"""

from functools import partial

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.mdp.bellman import (
    MOST_BACKUPS,
    ROUNDING,
    Bellman,
    Method,
    check_reached,
    out_of_backups,
    size,
)
from fpdframe.mdp.chain import Chain
from fpdframe.mdp.discounted import settle
from fpdframe.mdp.groups import group_peaks
from fpdframe.mdp.solution import Solution
from fpdframe.mdp.stopping import Stopping
from fpdframe.mdp.structure import Components, Moves

_LEAST_LEAK = 1e-13
_ATTEMPTS = 6


def solve_average(bellman: Bellman, tolerance: float, method: Method | None) -> Solution:
    """The best gain of each state, a policy that attains it, and that policy's bias."""
    environment = bellman.environment
    count, paid = environment.shape[0], np.where(environment.allowed, bellman.rewards, 0.0)
    moves = Moves(environment)
    components = moves.components(environment.allowed)
    base, error = np.zeros(count), 0.0
    if np.ptp(components.groups[components.members]) > 0:
        base, error = _gains(bellman, moves, components, tolerance / 8, method)
        losing = environment.expect(base) < base[:, None] - 4 * ROUNDING * size(base)
        losing[np.arange(count), _safest(bellman, base)] = False
        bellman = Bellman(
            environment, np.where(losing, -np.inf, bellman.rewards - base[:, None]), 1
        )
    relative, policy, gain, spread = _level(bellman, np.zeros(count, np.intp), tolerance, method)
    check_reached(error + spread, tolerance)
    return Solution(
        environment,
        values=Chain(environment, policy).bias(paid),
        gain=base + gain,
        policy=policy,
        error_bound=error + spread,
        ranking=partial(bellman.q, relative),
    )


def _safest(bellman: Bellman, gains: Array) -> Positions:
    environment = bellman.environment
    return np.where(environment.allowed, environment.expect(gains), -np.inf).argmax(axis=1)


def _gains(
    bellman: Bellman, moves: Moves, components: Components, tolerance: float, method: Method | None
) -> tuple[Array, float]:
    """Steps 1 and 2: the best gain of each state, and a bound on its error."""
    environment, members = bellman.environment, np.flatnonzero(components.members)
    inside = _within(bellman, components)
    groups = np.unique(components.groups[members], return_inverse=True)[1]
    _, policy, _, spread = _level(inside, groups, tolerance, method)
    paid = inside.chosen(inside.rewards, policy)
    payoffs = np.full(environment.shape[0], -np.inf)
    payoffs[members] = Chain(inside.environment, policy).gain(paid)
    nothing = np.where(environment.allowed, 0.0, -np.inf)
    found = Stopping(moves, nothing, payoffs, components).solve(method)
    return found.values, 2 * spread + found.error


def _within(bellman: Bellman, components: Components) -> Bellman:
    """The process that keeps to the end components."""
    members = np.flatnonzero(components.members)
    inner = components.inner[members]
    rows = (members[:, None] * inner.shape[1] + np.arange(inner.shape[1])).reshape(-1)
    matrix = sparse.csr_array(bellman.environment.matrix)[rows][:, members]
    matrix = sparse.diags_array(inner.reshape(-1).astype(float)) @ matrix
    rewards = np.where(inner, bellman.rewards[members], -np.inf)
    return Bellman(TabularEnvironment(matrix, allowed=inner), rewards, 1)


def _level(
    bellman: Bellman, groups: Positions, tolerance: float, method: Method | None
) -> tuple[Array, Positions, Array, float]:
    """Make ``Th − h`` constant within each of some closed groups of states.

    Returns:
        ``h``, its greedy policy, the gain of each state, and a bound on the error of that.
    """
    values, gain = np.zeros((2, len(groups)))
    leak = 1e-3 * tolerance / max(size(bellman.greedy(values)[0]), tolerance)
    by_backups = method == "value-iteration"
    for _ in range(MOST_BACKUPS if by_backups else _ATTEMPTS):
        if not by_backups:
            rewards = bellman.rewards - gain[:, None]
            nearly = Bellman(bellman.environment, rewards, 1 - max(leak, _LEAST_LEAK))
            values = settle(nearly, values, tolerance / 2, method).relative
        values = values - _middles(groups, values)[0]
        backed_up, policy = bellman.greedy(values)
        gain, spread = _middles(groups, backed_up - values)
        rounding = ROUNDING * (size(values) + size(gain))
        if not spread > max(tolerance / 2 - rounding, rounding):
            break
        if by_backups:
            values = (values + backed_up) / 2  # half steps, so that no cycle keeps them swinging
        leak = min(leak, tolerance / 8 / max(size(values), tolerance))
    else:
        if by_backups:
            raise out_of_backups()
    return values, policy, gain, spread + rounding


def _middles(groups: Positions, values: Array) -> tuple[Array, float]:
    """The middle of the range of each state's group, and the furthest that any state is from it."""
    middles = (group_peaks(groups, values) - group_peaks(groups, -values))[groups] / 2
    return middles, size(values - middles)
