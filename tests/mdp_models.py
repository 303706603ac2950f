"""Simulated decision processes, for the tests and the benchmark of ``fpdframe.mdp``."""

import numpy as np
from scipy import sparse

from fpdframe import TabularEnvironment
from fpdframe.mdp import MDP


def from_moves(moves):
    """A process from {(state, action): (reward, {next state: probability})}, all by position."""
    count, actions = (max(pair[axis] for pair in moves) + 1 for axis in (0, 1))
    table, rewards = np.zeros((count, actions, count)), np.zeros((count, actions))
    for pair, (reward, outcomes) in moves.items():
        rewards[pair] = reward
        table[pair][list(outcomes)] = list(outcomes.values())
    return MDP(TabularEnvironment(table, allowed=table.any(axis=2)), rewards)


def tangle(seed, count=5, actions=2):
    """A small process with few outcomes and few rewards, so with ties, cycles and many classes."""
    random = np.random.default_rng(seed)
    table = np.zeros((count, actions, count))
    for state, action in np.ndindex(count, actions):
        targets = (state + random.integers(-1, 3, random.integers(1, 3))).clip(0, count - 1)
        np.add.at(table[state, action], targets, random.dirichlet(np.full(len(targets), 3)))
    allowed = random.random((count, actions)) < 0.7
    allowed[np.arange(count), random.integers(actions, size=count)] = True
    given = sparse.csr_array(table.reshape(-1, count)) if seed % 2 else table
    rewards = random.choice([-2, -1, 0, 0, 0, 1], (count, actions))
    return MDP(TabularEnvironment(given, allowed=allowed), rewards)


def dense(count, actions, seed=0):
    random = np.random.default_rng(seed)
    table = random.random((count, actions, count))
    table /= table.sum(axis=2, keepdims=True)
    return table, random.random((count, actions))


def scattered(count, actions, successors, seed=0):
    """Each action leads to a few states that are picked at random."""
    random = np.random.default_rng(seed)
    targets = random.integers(count, size=(count * actions, successors))
    chances = random.dirichlet(np.ones(successors), count * actions)
    return from_outcomes(targets, chances, count), random.random((count, actions))


def forest(count, fire=0.1):
    """Wait for a forest to age, at the risk of fire, or cut it."""
    targets = np.zeros((count, 2, 2), dtype=int)
    targets[:, 0, 1] = np.minimum(np.arange(count) + 1, count - 1)
    rewards = np.zeros((count, 2))
    rewards[1:, 1], rewards[-1] = 1, (4, 2)
    return from_outcomes(targets, [[fire, 1 - fire], [1, 0]], count), rewards


def slippery_chain(count, slip=0.2):
    """Walk left or right along a line, whose near end pays a little and far end much."""
    targets = (np.arange(count)[:, None, None] + np.array([[-1, 1], [1, -1]])).clip(0, count - 1)
    rewards = np.zeros((count, 2))
    rewards[0], rewards[-1] = 0.01, 1
    return from_outcomes(targets, [1 - slip, slip], count), rewards


def from_outcomes(targets, chances, count):
    """Sparse transitions from arrays whose last axis lists the outcomes of an action."""
    starts = np.arange(0, targets.size + 1, targets.shape[-1])
    parts = np.broadcast_to(chances, targets.shape).flatten(), targets.flatten(), starts
    matrix = sparse.csr_array(parts, shape=(len(starts) - 1, count))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def process(transitions, rewards):
    return MDP(TabularEnvironment(transitions), rewards)


def queue(count):
    """Choose among three speeds of service, and pay for each customer who waits."""
    targets = (np.arange(count)[:, None, None] + np.tile([1, -1, 0], (3, 1))).clip(0, count - 1)
    chances = [[0.35, service, 0.65 - service] for service in (0.2, 0.4, 0.6)]
    return from_outcomes(targets, chances, count), -np.add.outer(
        np.arange(count) / count, [0, 0.01, 0.04]
    )


def inventory(count, orders=20, demands=15):
    """Order stock at a fixed and a unit cost, sell what is demanded, and pay to hold the rest."""
    stock = (np.arange(count)[:, None] + np.arange(orders)).clip(max=count - 1)
    left = (stock[..., None] - np.arange(demands)).clip(0)
    earned = (3 * (stock[..., None] - left) - 0.01 * left).mean(axis=2)
    return from_outcomes(left, 1 / demands, count), earned - np.arange(orders) - 5 * (
        np.arange(orders) > 0
    )


def lattice(walls):
    """Slippery moves along each axis, at a cost of 1 a step, to a goal in the last free cell."""
    cells, axes = np.argwhere(~walls), np.eye(walls.ndim, dtype=int)
    count, number = len(cells), np.cumsum(~walls).reshape(walls.shape) - 1
    near = tuple((cells[:, None] + np.r_[axes, -axes]).clip(0, len(walls) - 1).transpose(2, 0, 1))
    targets = np.where(walls[near], np.arange(count)[:, None], number[near])
    targets[-1], ways = count - 1, 2 * walls.ndim
    table = from_outcomes(
        np.repeat(targets[:, None], ways, 1), 0.8 * np.eye(ways) + 0.2 / ways, count
    )
    return table, np.outer(np.arange(count) < count - 1, -np.ones(ways))


def maze(side):
    walls = np.random.default_rng(side).random((side, side)) < 0.25
    walls[-1] = walls[:, -1] = False
    return lattice(walls)


def cube(side):
    return lattice(np.zeros((side,) * 3, dtype=bool))


def acyclic(count, seed=0):
    """Each action leads up to a hundredth of the way ahead, and the last state rests."""
    random = np.random.default_rng(seed)
    ahead = np.arange(count)[:, None, None] + random.integers(1, 2 + count // 100, (count, 3, 3))
    rewards = random.random((count, 3)) * (np.arange(count) < count - 1)[:, None]
    return from_outcomes(ahead.clip(max=count - 1), 1 / 3, count), rewards


def climb(seed, count=24):
    """A line with two ends, stretches of steep drift, and ways to quit for sums that often tie."""
    random = np.random.default_rng(seed)
    ups = random.choice([0.02, 0.1, 0.4, 0.5, 0.9], (3, 3))[np.arange(count) * 3 // count]
    targets = np.arange(count)[:, None, None] + np.tile([-1, 1], (3, 1))
    targets[1, :, 0], rewards = random.integers(2), np.zeros((count, 3))
    rewards[-2] = ups[-2] * random.choice([1, 100, 1 + 1e-7, 1 + 1e-10])
    quits = np.flatnonzero(random.random(count) < random.choice([0.2, 1]))
    targets[quits, 0], rewards[quits, 0] = 0, random.choice([1, 1, 1, 0.5], len(quits))
    targets[0], targets[-1], rewards[[0, -1]] = 0, count - 1, 0
    table = from_outcomes(targets, np.stack([1 - ups, ups], axis=2), count)
    return table, rewards * 10.0 ** random.integers(-4, 7)


def rare_exits(seed, count=7):
    """Each action ends the process once in 1e3 to 1e13 steps, for prizes that nearly agree."""
    random = np.random.default_rng(seed)
    exits = 10 ** random.uniform(-13, -3, (count + 1, 2, 1))
    others = random.integers(count, size=(count + 1, 2, 2))
    targets = np.dstack([others, np.full_like(exits, count, int)])
    rewards = exits[..., 0] * (1 + random.choice([0, 1e-6, 1e-3], (count + 1, 2)))
    targets[-1], rewards[-1] = count, 0
    chances = np.dstack([0.4 * (1 - exits), 0.6 * (1 - exits), exits])
    return from_outcomes(targets, chances, count + 1), rewards


def ladder_of_detours(seed):
    """Give up at a cost of 1 in all, or try a rung at the risk of falling, for next to nothing."""
    random = np.random.default_rng(seed)
    count = int(random.integers(5, 15))
    own, ups = np.arange(count + 1), 10 ** random.uniform(-3, -1, count + 1)
    targets = np.c_[
        0 * own + count, random.integers(count, size=count + 1), own + 1, random.integers(own + 1)
    ]
    rewards = np.c_[0 * own - 0.5, -random.choice([0, 1e-17, 1e-12], count + 1)]
    targets[-1], rewards[-1] = count, 0
    chances = np.c_[np.full((count + 1, 2), 0.5), ups, 1 - ups].reshape(-1, 2, 2)
    return from_outcomes(targets.reshape(-1, 2, 2), chances, count + 1), rewards


def plateaus(seed):
    """Climb against drifts that may be steep, or quit for sums that mostly tie."""
    random = np.random.default_rng(seed)
    end = int(random.integers(6, 16))
    own, shape = np.arange(end + 1)[:, None], (end + 1, 3)
    ups = random.choice([1e-4, 1e-2, 0.1, 0.3, 0.5], shape)
    down, up = own - random.integers(1, 4, shape), own + random.integers(1, 3, shape)
    targets, rewards = np.dstack([down, up]).clip(0, end - 1), np.zeros(shape)
    quits = random.random(end + 1) < 0.6
    targets[quits, 0] = end
    rewards[quits, 0] = random.choice([1, 1, 1, 1 + 1e-9, 0.5, 3], quits.sum())
    targets[end - 1], rewards[end - 1] = end, random.choice([1 + 1e-5, 2, 100, 0])
    pit = random.integers(end - 1)
    targets[pit], rewards[pit] = end, random.choice([0, 1, 50])
    targets[end], rewards[end] = end, 0
    rewards[:end] -= random.choice([0, 0, 0, 0, 1e-20, 1e-14], (end, 3))
    return from_outcomes(targets, np.dstack([1 - ups, ups]), end + 1), rewards


def side_by_side(*parts):
    """Several processes as one, with no move between them."""
    tables, rewards = zip(*parts, strict=True)
    return sparse.block_diag(tables, "csr"), np.vstack(rewards)


def lake(side, holes, slip, seed):
    """Slippery moves among holes, with no cost for a step, to a goal that pays 1."""
    ends = np.random.default_rng(seed).random(side**2) < holes
    ends[0], ends[-1], own = False, True, np.arange(side**2)
    ways = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])[(np.arange(4)[:, None] + [0, 1, -1]) % 4]
    places = (np.stack(np.divmod(own, side), axis=1)[:, None, None] + ways).clip(0, side - 1)
    targets = np.where(ends[:, None, None], own[:, None, None], places @ [side, 1])
    table = from_outcomes(targets, [1 - slip, slip / 2, slip / 2], side**2)
    return table, (table @ (own == own[-1])).reshape(-1, 4) * ~ends[:, None]
