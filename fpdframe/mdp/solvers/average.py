"""Average reward, for periodic and multichain models too (Puterman 1994, chapters 8 and 9).

Equations: the gain is ``g = max_a E[g]``, and ``g + h = Th`` over the actions that keep it.

Stopping rule: the span of ``Th − h`` is below the tolerance. Where the best gain is the same in all
states, it closes for the values of a discount near 1. Other models are brought to that case:

1. Find the best gain within each end component, where it is the same throughout.
2. Choose which component to end in. That gives each state's gain ``g``.
3. Drop the actions that lose gain, and pay ``r − g``. The best gain is now 0 everywhere.

Guarantee: the best gain, and that of the greedy policy, lie within the range of ``Th − h`` (Odoni).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions, over_actions
from fpdframe.core.environment import Environment
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.mdp.chain import Chain
from fpdframe.mdp.linalg.components import EndComponents, TransitionGraph
from fpdframe.mdp.linalg.groups import group_peaks
from fpdframe.mdp.linalg.systems import SMALL
from fpdframe.mdp.solution import Solution
from fpdframe.mdp.solvers.bellman import (
    BACKUP_ERROR,
    MOST_BACKUPS,
    Bellman,
    Method,
    chosen,
    out_of_backups,
    size,
)
from fpdframe.mdp.solvers.discounted import modified_policy_iteration
from fpdframe.mdp.solvers.shortest_path import ShortestPath
from fpdframe.mdp.solvers.total import totals_in_order

#: A discount nearer to 1 than this leaves its equations under three digits.
_LEAST_LEAK = 1e-13
#: A model that mixes quickly is solved in so many rounds, before its components could be found.
_TRIAL_BACKUPS = 10
#: Each correction raises some gain, and more than one is rarely needed.
_MOST_GAIN_CORRECTIONS = 4


class _RelativeValues(NamedTuple):
    """Relative values ``h``, their greedy policy, each state's gain, and a bound on its error."""

    relative: Array
    policy: Positions
    gain: Array
    error: float


def solve_average(bellman: Bellman, tolerance: float, method: Method | None) -> Solution:
    """The best gain of each state, a policy that attains it, and that policy's bias."""
    environment, whole = bellman.environment, bellman
    paid = np.where(environment.allowed, bellman.rewards, 0.0)
    together = np.zeros(len(paid), dtype=np.intp)
    relative_values = partial(_relative_values, groups=together, tolerance=tolerance, method=method)
    start, found = np.zeros(len(paid)), None
    if method is None and len(paid) > SMALL:
        trial = modified_policy_iteration(bellman, start, tolerance / 2, None, _TRIAL_BACKUPS)
        start = trial.relative
        if trial.high - trial.low <= tolerance / 2:
            found = relative_values(bellman, start)
    if found is None:
        moves = TransitionGraph(environment)
        components = moves.components(environment.allowed)
        if not components.groups.any():
            found = relative_values(bellman, start)
        else:
            gain, error = _gains(bellman, moves, components, tolerance / 8, method)
            bellman = _keeping_gain(whole, gain)
            # Step 3 only picks the policy. Its range cannot close if the bias is huge.
            found = relative_values(bellman, np.zeros(len(paid)))._replace(gain=gain, error=error)
    chain = Chain(environment, found.policy)
    for _ in range(_MOST_GAIN_CORRECTIONS):
        if ((gain := chain.gain(paid)) <= found.gain + max(found.error, tolerance)).all():
            break
        # The policy leaves a rewarding set so rarely that its computed gain exceeds step 2's.
        # Step 3 now has to show that nothing earns more than that.
        bellman = _keeping_gain(whole, gain)
        excess = relative_values(bellman, np.zeros(len(paid)))
        found = excess._replace(gain=gain, error=excess.error + size(excess.gain))
        chain = Chain(environment, found.policy)
    shortfall = size(chain.gain(paid) - found.gain) + BACKUP_ERROR * size(chain.step_rewards(paid))
    error = max(found.error, shortfall)
    return Solution(
        environment,
        values=chain.bias(paid),
        gain=found.gain,
        policy=found.policy,
        error_bound=error,
        ranking=partial(bellman.q, found.relative),
    )


def _keeping_gain(bellman: Bellman, gains: Array) -> Bellman:
    """Step 3: the process that keeps each state's gain, and is paid what exceeds it."""
    environment = bellman.environment
    ahead = np.where(environment.allowed, environment.expect(gains), -np.inf)
    kept = np.minimum(gains, over_actions(np.maximum, ahead)) - 4 * BACKUP_ERROR * size(gains)
    rewards = np.where(ahead < kept[:, None], -np.inf, bellman.rewards - gains[:, None])
    return Bellman(environment, rewards, 1)


def _gains(
    bellman: Bellman,
    moves: TransitionGraph,
    components: EndComponents,
    tolerance: float,
    method: Method | None,
) -> tuple[Array, float]:
    """Steps 1 and 2: the best gain of each state, and a bound on its error."""
    environment, groups = bellman.environment, components.groups
    inner_rewards = np.where(components.inner, bellman.rewards, -np.inf)
    payoffs, span = over_actions(np.maximum, inner_rewards), 0.0
    # That is the gain of a component of one state already.
    if len(members := np.flatnonzero(np.bincount(groups)[groups] > 1)):
        inside = _within(environment, inner_rewards[members], members)
        numbers = np.unique(groups[members], return_inverse=True)[1]
        _, policy, _, span = _relative_values(
            inside, np.zeros(len(members)), numbers, tolerance, method
        )
        payoffs[members] = Chain(inside.environment, policy).gain(chosen(inside.rewards, policy))
    if (payoffs[components.members] == payoffs.max()).all():
        return np.full(len(payoffs), payoffs.max()), 2 * span
    nothing, least = np.where(environment.allowed, 0.0, -np.inf), payoffs[components.members].min()
    ordered = totals_in_order(Bellman(environment, nothing, 1), tolerance, payoffs - least)
    if ordered is not None and ordered.error_bound <= tolerance:
        return ordered.values + least, 2 * span + ordered.error_bound
    found = (
        ShortestPath(moves, nothing, payoffs, components)
        .solve(tolerance, method)
        .checked(tolerance)
    )
    return found.values, 2 * span + found.error


def _within(environment: Environment, rewards: Array, members: Positions) -> Bellman:
    """The process among some states, whose actions with a finite reward stay among them."""
    inner = rewards > -np.inf
    rows = (members[:, None] * inner.shape[1] + np.arange(inner.shape[1])).reshape(-1)
    matrix = sparse.csr_array(environment.checked_matrix)[rows][:, members]
    matrix = sparse.diags_array(inner.reshape(-1).astype(float)) @ matrix
    return Bellman(TabularEnvironment(matrix, allowed=inner), rewards, 1)


def _relative_values(
    bellman: Bellman, values: Array, groups: Positions, tolerance: float, method: Method | None
) -> _RelativeValues:
    """Make ``Th − h`` constant within each of some closed groups of states."""
    by_backups, previous = method == "value-iteration", np.inf
    leak = 1e-3 * tolerance / max(size(over_actions(np.maximum, bellman.rewards)), tolerance)
    for attempts in range(MOST_BACKUPS):
        values = values - _middles(groups, values)[0]
        backed_up, policy = bellman.greedy(values)
        gain, span = _middles(groups, backed_up - values)
        rounding = BACKUP_ERROR * (size(values) + size(gain))
        given_up = not by_backups and attempts > 1 and span > previous / 2
        previous = span
        if given_up or not span > max(tolerance / 2 - rounding, rounding):
            return _RelativeValues(values, policy, gain, span + rounding)
        if by_backups:
            values = (values + backed_up) / 2  # half steps, so that no cycle keeps them swinging
            continue
        # Taking out what is known of the gains keeps the groups' discounted values together.
        rewards = bellman.rewards - gain[:, None] if attempts and groups.any() else bellman.rewards
        leak = max(min(leak, tolerance / 8 / max(size(values), tolerance)), _LEAST_LEAK)
        if attempts:  # pays back what the discount takes from the values found so far
            rewards = rewards + leak * bellman.environment.expect(values)
        nearly = Bellman(bellman.environment, rewards, 1 - leak)
        values = modified_policy_iteration(nearly, values, tolerance / 2, method).relative
    raise out_of_backups()


def _middles(groups: Positions, values: Array) -> tuple[Array, float]:
    """The middle of the range of each state's group, and the furthest that any state is from it."""
    middles = (group_peaks(groups, values) - group_peaks(groups, -values))[groups] / 2
    return middles, size(values - middles)
