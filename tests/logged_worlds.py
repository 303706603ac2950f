"""Simulated worlds with a logged habit, in which any rule's true value is computed exactly."""

from bisect import bisect
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fpdframe import Designer
from fpdframe.analysis import assess
from fpdframe.io import read_log
from fpdframe_plugins import IdealStates, LookAhead


@dataclass
class World:
    """A process, the habit that is logged in it, and the states that are wished for."""

    table: np.ndarray
    habit: np.ndarray
    wished: np.ndarray
    #: Where a run begins, and where it ends.
    start: np.ndarray | None = None
    final: np.ndarray | None = None
    #: The steps after which a run is cut off.
    span: int | None = None
    #: What the log shows of each state, if not the state itself.
    shown: np.ndarray | None = None

    def value(self, rule):
        """The chance of a wished end, or else the share of steps that arrive in a wished state."""
        chain, size = np.einsum("sa,sat->st", rule, self.table), len(rule)
        arriving = chain @ self.wished
        if self.final is not None:
            going = ~self.final
            return self.start @ np.linalg.solve(np.eye(size) - chain * going, arriving)
        if self.span is not None:
            here, total = self.start, 0.0
            for _ in range(self.span):
                here, total = here @ chain, total + here @ arriving
            return total / self.span
        return np.linalg.solve((np.eye(size) - chain + 1).T, np.ones(size)) @ arriving

    def best(self):
        """The value of the best rule, by policy iteration at a discount near 1."""
        going = 1.0 if self.final is None else ~self.final
        table, rewards, rule = (1 - 1e-7) * self.table * going, self.table @ self.wished, self.habit
        for _ in range(30):
            chain = np.einsum("sa,sat->st", rule, table)
            values = np.linalg.solve(np.eye(len(rule)) - chain, (rule * rewards).sum(axis=1))
            greedy = np.eye(rule.shape[1])[(rewards + table @ values).argmax(axis=1)]
            if (greedy == rule).all():
                break
            rule = greedy
        return self.value(rule)

    def frame(self, steps, random):
        """A table of about so many steps under the habit."""
        size = len(self.habit)
        joint = (self.habit[:, :, None] * self.table).reshape(size, -1)
        outcomes = [np.flatnonzero(row).tolist() for row in joint]
        running = [row[row > 0].cumsum()[:-1].tolist() for row in joint]
        rows, episode, taken, ends = [], 0, 0, np.zeros(size) if self.final is None else self.final
        draws = iter(random.random(2 * steps + 10_000).tolist())
        while taken < steps:
            state = int(random.choice(size, p=self.start))
            for _ in range(self.span or (steps if self.final is None else 10_000)):
                action, after = divmod(outcomes[state][bisect(running[state], next(draws))], size)
                rows.append((episode, state, action))
                state, taken = after, taken + 1
                if ends[state]:
                    break
            rows.append((episode, state, None))
            episode += 1
        frame = pd.DataFrame(rows, columns=["episode", "state", "action"])
        shown = frame.state if self.shown is None else self.shown[frame.state]
        return frame.assign(state=shown, action=frame.action.astype("Int64"))

    def log(self, steps, random):
        """The same, read as a user would read it."""
        states = len(self.table) if self.shown is None else self.shown.max() + 1
        return read_log(
            self.frame(steps, random),
            states={"state": {"labels": list(range(states))}},
            actions={"action": {"labels": list(range(self.habit.shape[1]))}},
            episode=None if self.start is None else "episode",
        )

    def wished_labels(self):
        wished = np.flatnonzero(self.wished)
        return np.unique(wished if self.shown is None else self.shown[wished]).tolist()

    def value_of(self, design):
        """The true value of a design that was made from this world's log."""
        return self.value(design.rule() if self.shown is None else design.rule()[self.shown])


def scattered(shape, successors, random):
    """Rows with a few successors each, and a trace of everything so that the chain is whole."""
    table = np.full((*shape, shape[0]), 1e-9)
    for row in table.reshape(-1, shape[0]):
        row[random.choice(len(row), successors, replace=False)] += random.dirichlet(
            [2] * successors
        )
    return table / table.sum(axis=-1, keepdims=True)


def effect(strength, habit=5.0):
    """Actions decide this share of each transition. The smaller `habit`, the narrower it is."""

    def world(size, random):
        common, own = scattered((size, 1), 6, random), scattered((size, 3), 3, random)
        table = (1 - strength) * common + strength * own
        return World(table, random.dirichlet([habit] * 3, size), np.arange(size) < 0.3 * size)

    return world


def narrow_habit(size, random):
    world = effect(0.6)(size, random)
    world.habit = 0.02 + 0.94 * np.eye(3)[random.integers(3, size=size)]
    return world


def short_runs(size, random):
    world = effect(0.5)(size, random)
    stay = 0.7 * np.eye(size)[:, None]
    return World(stay + 0.3 * world.table, world.habit, world.wished, np.eye(size)[-1], span=12)


def episodes(size, random):
    """Patients who drift to recovery or death; the treatment shifts the odds a little."""
    severity, actions = np.linspace(-2, 2, size - 2), 5
    lean = severity[:, None] + random.normal(0, 0.7, (size - 2, actions))
    near = (
        np.exp(-((severity[:, None] - severity) ** 2))
        * (random.random((size - 2,) * 2) + 0.01) ** 8
    )
    moves = near[:, None] * np.exp((lean - severity[:, None])[..., None] * severity)
    table, dying = np.zeros((size, actions, size)), 1 / (1 + np.exp(1 - lean))
    table[:-2, :, :-2] = 0.88 * moves / moves.sum(axis=2, keepdims=True)
    table[:-2, :, -2], table[:-2, :, -1] = 0.12 * dying, 0.12 * (1 - dying)
    table[-2, :, -2] = table[-1, :, -1] = 1
    final = np.arange(size) >= size - 2
    habit = random.dirichlet([1] * actions, size)
    return World(table, habit, np.arange(size) == size - 1, ~final / (size - 2), final)


def slow_mixing(size, random):
    """A level that moves one notch at a time, and is wished to be in a band off its centre."""
    level, table = np.arange(size), np.zeros((size, 3, size))
    for action, push in enumerate(random.permutation([-0.1, 0, 0.1])):
        up = 0.25 + push - 0.1 * (level / size - 0.5)
        table[level, action, np.minimum(level + 1, size - 1)] += up
        table[level, action, np.maximum(level - 1, 0)] += 0.5 - up
    table[level, :, level] += 0.5
    return World(table, np.full((size, 3), 1 / 3), (level >= 0.6 * size) & (level < 0.8 * size))


def hidden_mode(size, random):
    """Breaks the model: an unlogged mode changes now and then, and alters the transitions."""
    first, second = effect(0.4)(size, random), effect(0.4)(size, random)
    modes = np.array([first.table, 0.5 * first.table + 0.5 * second.table])
    table = np.einsum("msat,mn->msant", modes, [[0.99, 0.01], [0.01, 0.99]])
    habit, wished = np.tile(first.habit, (2, 1)), np.tile(first.wished, 2)
    return World(table.reshape(2 * size, 3, -1), habit, wished, shown=np.tile(np.arange(size), 2))


FAMILIES = {
    "no effect": effect(0.0),
    "small effect": effect(0.15),
    "large effect": effect(0.8),
    "episodes": episodes,
    "short runs": short_runs,
    "slow mixing": slow_mixing,
    "narrow habit": narrow_habit,
    "hidden mode": hidden_mode,
}


class Trial(NamedTuple):
    """How the advice from one log fared in its world."""

    holds: bool
    error: float
    width: float
    verdict: str
    closed: float


def trial(family, size, steps, seed):
    random = np.random.default_rng([seed, size, steps])
    world = FAMILIES[family](size, random)
    wishes = LookAhead(IdealStates(world.wished_labels()))
    design = Designer(world.log(steps, random), wishes).design()
    found, truth, usual = assess(design), world.value_of(design), world.value(world.habit)
    promise, (low, high) = found.metrics[0].strategy, found.metrics[0].interval
    closed = (truth - usual) / max(world.best() - usual, 1e-6)
    return Trial(low <= truth <= high, promise - truth, high - low, found.verdict, closed)
