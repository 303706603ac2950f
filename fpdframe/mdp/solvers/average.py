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

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Positions, group_peaks, over_actions
from fpdframe.mdp.chain import Chain
from fpdframe.mdp.linalg.components import EndComponents, TransitionGraph
from fpdframe.mdp.linalg.storage import SMALL
from fpdframe.mdp.solution import Solution
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, Method, chosen, size
from fpdframe.mdp.solvers.discounted import modified_policy_iteration
from fpdframe.mdp.solvers.topological import in_order, part_of
from fpdframe.mdp.solvers.total import at_once

#: A discount nearer to 1 than this leaves its equations under three digits.
_LEAST_LEAK = 1e-13
#: Each correction raises some gain, and more than one is rarely needed.
_MOST_CORRECTIONS = 4


def solve_average(bellman: Bellman, tolerance: float, method: Method | None) -> Solution:
    """The best gain of each state, a policy that attains it, and that policy's bias."""
    environment, trial, ends = bellman.environment, None, None
    paid = np.where(environment.allowed, bellman.rewards, 0.0)
    start, together = np.zeros(len(paid)), np.zeros(len(paid), dtype=np.intp)
    relative_values = partial(_relative_values, groups=together, tolerance=tolerance, method=method)
    if method is None and len(paid) > SMALL:
        trial = modified_policy_iteration(bellman, None, tolerance / 2, None, trial=True)
    if trial is None or trial.error > tolerance / 4:
        ends = TransitionGraph(environment).components(environment.allowed)
    if ends is None or not ends.groups.any():
        found, gain = relative_values(bellman, trial.relative if trial else start)
        error = found.error_bound
    else:
        gain, error, shift = _gains(bellman, ends, tolerance / 8)
        # Step 3 only picks the policy. Its range cannot close if the bias is huge.
        keeping = _keeping_gain(bellman, gain, shift)
        found = _totals(keeping, ends, tolerance / 8) or relative_values(keeping, start)[0]
    for corrections in range(_MOST_CORRECTIONS + 1):
        earned = (chain := Chain(environment, found.policy)).gain(paid)
        if (earned <= gain + max(error, tolerance)).all() or corrections == _MOST_CORRECTIONS:
            break
        # The policy leaves a rewarding set so rarely that its computed gain exceeds step 2's.
        # Step 3 now has to show that nothing earns more than that.
        found, excess = relative_values(_keeping_gain(bellman, earned), start)
        gain, error = earned, found.error_bound + size(excess)
    error = max(error, size(earned - gain) + BACKUP_ERROR * size(chain.step_rewards(paid)))
    return attrs.evolve(found, values=chain.bias(paid), error_bound=error, gain=gain)


def _keeping_gain(bellman: Bellman, gains: Array, shift: float = 0.0) -> Bellman:
    """Step 3: the process that keeps each state's gain, and is paid what exceeds it."""
    ahead = np.where(bellman.rewards > -np.inf, bellman.environment.expect(gains), -np.inf)
    kept = np.minimum(gains, over_actions(np.maximum, ahead))
    kept -= 4 * BACKUP_ERROR * (size(gains) + shift)
    rewards = np.where(ahead < kept[:, None], -np.inf, bellman.rewards - gains[:, None])
    return Bellman(bellman.environment, rewards, 1)


def _totals(keeping: Bellman, ends: EndComponents, tolerance: float) -> Solution | None:
    """Step 3 as a total reward, by components, if no action within an end component pays."""
    rewards = np.where(ends.inner & (np.abs(keeping.rewards) <= tolerance), 0.0, keeping.rewards)
    problem = Bellman(keeping.environment, rewards, 1), tolerance, np.full(len(rewards), -np.inf)
    found = in_order(*problem, at_once) if rewards[ends.inner].max() <= 0 else None
    return found if found and found.values.min() > -np.inf else None


def _gains(bellman: Bellman, ends: EndComponents, tolerance: float) -> tuple[Array, float, float]:
    """Steps 1 and 2: each state's best gain, a bound on its error, and the size of any shift."""
    environment = bellman.environment
    staying = Bellman(environment, np.where(ends.inner, bellman.rewards, -np.inf), 1)
    payoffs, span = over_actions(np.maximum, staying.rewards), 0.0
    # That is the gain of a component of one state already.
    if len(members := np.flatnonzero(np.bincount(ends.groups)[ends.groups] > 1)):
        inside = part_of(staying, members, np.zeros(len(payoffs)), onward=0)[0]
        groups = np.unique(ends.groups[np.append(members, members[0])], return_inverse=True)[1]
        best, _ = _relative_values(inside, np.zeros(len(groups)), groups, tolerance, None)
        chain, span = Chain(inside.environment, best.policy), best.error_bound
        payoffs[members] = chain.gain(chosen(inside.rewards, best.policy))[:-1]
    if (least := payoffs[ends.members].min()) == payoffs.max():
        return np.full(len(payoffs), least), 2 * span, 0.0
    nothing = Bellman(environment, np.where(environment.allowed, 0.0, -np.inf), 1)
    # A process may rest for nothing, so the payoffs must not be below that.
    problem = nothing, tolerance, payoffs - least
    if not (found := in_order(*problem, at_once)) or found.error_bound > tolerance:
        found = at_once(*problem)
    return found.values + least, 2 * span + found.error_bound, abs(least)


def _relative_values(
    bellman: Bellman, values: Array, groups: Positions, tolerance: float, method: Method | None
) -> tuple[Solution, Array]:
    """Values ``h`` that make ``Th − h`` constant within each closed group, and those gains."""
    leak = 1e-3 * tolerance / max(size(over_actions(np.maximum, bellman.rewards)), tolerance)
    previous, attempts = np.inf, 0
    while True:
        values = values - _middles(groups, values)[0]
        backed_up, policy = bellman.greedy(values)
        gain, span = _middles(groups, backed_up - values)
        rounding = BACKUP_ERROR * (size(values) + size(gain))
        is_stalled = attempts > 1 and span > previous / 2
        if is_stalled or not span > max(tolerance / 2 - rounding, rounding):
            ranking, error = partial(bellman.q, values), span + rounding
            return Solution(bellman.environment, values, policy, error, ranking=ranking), gain
        leak = max(min(leak, tolerance / 8 / max(size(values), tolerance)), _LEAST_LEAK)
        leak, rewards = 0.0 if method == "value-iteration" else leak, bellman.rewards
        if attempts:  # less the gains, to keep groups together; plus what the discount takes
            rewards = rewards - gain[:, None] + leak * bellman.environment.expect(values)
        nearly = Bellman(bellman.environment, rewards, 1 - leak)
        values = modified_policy_iteration(nearly, values, tolerance / 2, method).relative
        previous, attempts = span, attempts + 1


def _middles(groups: Positions, values: Array) -> tuple[Array, float]:
    """The middle of the range of each state's group, and the furthest that any state is from it."""
    middles = (group_peaks(groups, values) - group_peaks(groups, -values))[groups] / 2
    return middles, size(values - middles)
