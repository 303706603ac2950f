"""Simulated plants with a logged habit, in which a strategy can be run and set beside its peers.

A plant steps many runs at once. Its state is a dict of arrays, of which `x` is the wished quantity.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fpdframe import Designer, locate
from fpdframe.analysis import assess
from fpdframe.io import read_log
from fpdframe_plugins import IdealStates, LookAhead

ACTIONS = np.array([0, 1, 2])
RUNS, SETTLING, STEPS = 60, 60, 300


def wandering(mean, spread, persistence):
    def step(value, noise):
        return mean + persistence * (value - mean) + spread * (1 - persistence**2) ** 0.5 * noise

    return step


weather = wandering(5, 4, 0.97)


@dataclass
class Plant:
    """`step` takes the state, the actions and three rows of normal noise."""

    step: Callable
    first: dict
    band: tuple
    context: tuple = ()
    #: How often the habit looks at the reading, and how often it then does something at random.
    attention: float = 0.5
    whim: float = 0.5
    sensor: float = 0.0
    #: Whether a larger action raises `x`.
    sign: int = 1
    #: The habit's set point, from the middle of the band, in widths of the band.
    offset: float = 0.0

    def run(self, policy, steps, random, runs=RUNS):
        """The readings, the actions, and whether `x` was in the band, as (steps, runs)."""
        state, rows = {name: np.full(runs, float(value)) for name, value in self.first.items()}, []
        action = np.zeros(runs, dtype=int)
        for _ in range(steps):
            noise, draws = random.standard_normal((4, runs)), random.random((4, runs))
            seen = np.column_stack(
                [state["x"] + self.sensor * noise[3], *(state[name] for name in self.context)]
            )
            action = policy(seen, action, draws)
            rows.append((seen, action))
            state = self.step(state, action, noise)
        seen, actions = map(np.array, zip(*rows, strict=True))
        return seen, actions, (seen[..., 0] >= self.band[0]) & (seen[..., 0] <= self.band[1])

    def value(self, policy, runs=RUNS):
        return self.run(policy, SETTLING + STEPS, np.random.default_rng(0), runs)[2][
            SETTLING:
        ].mean()

    def habit(self, seen, last, draws):
        low, high = self.band
        lack = (
            self.sign * ((low + high) / 2 + self.offset * (high - low) - seen[:, 0]) / (high - low)
        )
        wanted = np.where(lack > 0.5, 2, np.where(lack < -0.5, 0, last))
        if not self.whim:
            return (lack > -0.4).astype(int) + (lack > 0.8)
        wanted = np.where(draws[1] < self.whim, (3 * draws[2]).astype(int), wanted)
        return np.where(draws[0] < self.attention, wanted, last)

    def frame(self, steps, random):
        seen, actions, _ = self.run(self.habit, SETTLING + steps, random, 1)
        frame = pd.DataFrame(seen[SETTLING:, 0].round(3), columns=["x", *self.context])
        return frame.assign(action=actions[SETTLING:, 0])

    def best(self):
        """The best of some thousands of rules with two thresholds that move with the context."""
        low, high = self.band
        marks = np.linspace(low - (high - low), high + (high - low) / 2, 21)
        slopes = np.linspace(-0.12, 0.04, 9) * (high - low) if self.context else [0]
        rules = np.array(
            [
                (a, b, slope)
                for a, b in itertools.combinations_with_replacement(marks, 2)
                for slope in slopes
            ]
        )

        def policy_of(rules):
            def policy(seen, last, draws):
                moved = seen[:, 0] - rules[:, 2] * (
                    seen[:, -1] - self.first[self.context[0]] if self.context else 0
                )
                above = (moved > rules[:, 0]).astype(int) + (moved > rules[:, 1])
                return 2 - above if self.sign > 0 else above

            return policy

        rough = self.run(policy_of(rules), 1_500, np.random.default_rng(1), len(rules))[2].mean(
            axis=0
        )
        return max(self.value(policy_of(rule[None])) for rule in rules[np.argsort(-rough)[:25]])


def room(s, a, n):
    return {
        "x": s["x"] + 0.04 * (s["out"] - s["x"]) + np.array([0, 0.55, 1.3])[a] + 0.12 * n[0],
        "out": weather(s["out"], n[1]),
    }


def seasons(s, a, n):
    moved = s["x"] + 0.03 * (s["out"] - s["x"]) + 0.4 * a + 0.05 * n[0]
    return {"x": moved, "out": wandering(5, 7, 0.995)(s["out"], n[1])}


def wall(s, a, n):
    air = s["x"] + 0.15 * (s["wall"] - s["x"]) + 0.02 * (s["out"] - s["x"]) + 0.55 * a + 0.1 * n[0]
    mass = s["wall"] + 0.03 * (s["x"] - s["wall"]) + 0.004 * (s["out"] - s["wall"])
    return {"x": air, "wall": mass, "out": weather(s["out"], n[1])}


def element(s, a, n):
    heat = 0.5 * s["heat"] + 0.5 * 0.55 * a
    return {
        "x": s["x"] + 0.04 * (s["out"] - s["x"]) + heat + 0.1 * n[0],
        "heat": heat,
        "out": weather(s["out"], n[1]),
    }


def tank(s, a, n):
    drawn = 0.25 * np.exp(0.6 * n[0])
    return {"x": np.maximum(s["x"] + 0.45 * a - 0.15 * s["x"] ** 0.5 - drawn, 0)}


def s_curve(s, a, n):
    return {
        "x": 0.8 * s["x"] + 2 / (1 + np.exp(-2.5 * (a - 1.2) - 0.4 * (s["x"] - 5))) + 0.25 * n[0]
    }


def fishery(s, a, n):
    grown = s["x"] * (1 + 0.35 * (1 - s["x"] / 100) - np.array([0, 0.12, 0.3])[a])
    return {"x": grown * np.exp(0.05 * n[0]) + 0.5}


def geared(s, a, n):
    """The gain halves above 5.2, and a relief valve takes a fixed amount above 6."""
    gain = np.where(s["x"] > 5.2, 0.3, 0.8)
    return {"x": s["x"] - 0.45 + gain * a - 1.5 * (s["x"] > 6) + 0.6 * (s["x"] < 2) + 0.12 * n[0]}


ROOM = {"x": 20, "out": 5}
PLANTS = {
    "a room with weather": Plant(room, ROOM, (20, 21), ("out",)),
    "an unseen wall": Plant(wall, ROOM | {"wall": 18.5}, (20, 21), ("out",)),
    "a lagging element": Plant(element, ROOM | {"heat": 0.6}, (20, 21), ("out",)),
    "a draining tank": Plant(tank, {"x": 1}, (0.8, 1.6), offset=-0.3),
    "an S-shaped response": Plant(s_curve, {"x": 5}, (4.5, 5.7)),
    "logistic growth": Plant(fishery, {"x": 50}, (45, 58), sign=-1),
    "sensor noise": Plant(room, ROOM, (20, 21), ("out",), sensor=0.15),
    "a thermostat that never varies": Plant(room, ROOM, (20, 21), ("out",), attention=1, whim=0),
    "jumps": Plant(geared, {"x": 5}, (5, 6)),
    "weather that is not logged": Plant(room, ROOM, (20, 21)),
    "a thermostat in unlogged seasons": Plant(
        seasons, ROOM, (20, 21), whim=0, attention=1, sensor=0.05
    ),
}


def policy_of(design):
    running = design.rule().cumsum(axis=1)[:, :-1]
    labels = np.array(design.actions)
    return lambda seen, last, draws: labels[
        (running[locate(design.states, seen)] <= draws[3][:, None]).sum(axis=1)
    ]


def design_for(plant, frame, **keys):
    log = read_log(frame, **{"states": "x", "context": plant.context, "actions": "action"} | keys)
    low, high = plant.band
    return Designer(log, LookAhead(IdealStates(where={"x": {"min": low, "max": high}}))).design()


def predictive_control(plant, frame, horizon=3):
    """Steers a linear fit towards the middle of the band, trying every sequence of actions."""
    seen, tried = frame.drop(columns="action").to_numpy(), np.unique(frame.action)
    inputs = np.column_stack([seen, frame.action.to_numpy()[:, None] == tried])[:-1]
    fit = np.linalg.lstsq(inputs, seen[1:, 0])[0]
    plans = np.array(list(itertools.product(range(len(tried)), repeat=horizon)))

    def policy(seen, last, draws):
        level, cost = seen[:, :1], 0
        for step in plans.T:
            level = (
                fit[0] * level
                + (seen[:, 1:] @ fit[1 : seen.shape[1]])[:, None]
                + fit[seen.shape[1] + step]
            )
            cost = cost + (level - np.mean(plant.band)) ** 2
        return tried[plans[cost.argmin(axis=1), 0]]

    return policy


def fitted_q(plant, frame, rounds=20, discount=0.9):
    """Fitted Q-iteration with extremely randomised trees (Ernst, Geurts and Wehenkel 2005)."""
    from sklearn.ensemble import ExtraTreesRegressor

    seen, tried = frame.drop(columns="action").to_numpy(), np.unique(frame.action)
    rewards, trees = (
        frame.x.between(*plant.band).to_numpy()[1:],
        ExtraTreesRegressor(20, min_samples_leaf=5, random_state=0),
    )

    def q(seen):
        inputs = np.column_stack([np.tile(seen, (len(tried), 1)), tried.repeat(len(seen))])
        return trees.predict(inputs).reshape(len(tried), -1)

    targets = rewards
    for _ in range(rounds):
        trees.fit(frame.to_numpy()[:-1], targets)
        targets = rewards + discount * q(seen[1:]).max(axis=0)
    return lambda seen, last, draws: tried[q(seen).argmax(axis=0)]


class Trial(NamedTuple):
    """How the advice from one log fared in its plant."""

    truth: float
    promise: float
    holds: bool
    width: float
    verdict: str
    control: float
    fitted_q: float


def trial(name, steps, seed, with_peers=True):
    plant = PLANTS[name]
    frame = plant.frame(steps, np.random.default_rng([seed, steps]))
    design = design_for(plant, frame)
    found, truth = assess(design), plant.value(policy_of(design))
    promise, (low, high) = found["time"].strategy, found["time"].interval
    peers = (
        plant.value(peer(plant, frame)) if with_peers else np.nan
        for peer in (predictive_control, fitted_q)
    )
    return Trial(truth, promise, low <= truth <= high, high - low, found.verdict, *peers)


def house(measurements, steps, random):
    """A simulated log of a room beside others that pass heat along, and the weather."""
    from scipy.signal import lfilter

    heater, noise = (
        random.integers(3, size=steps // 3 + 1).repeat(3)[:steps],
        random.standard_normal((measurements, steps)),
    )
    out = 5 + lfilter([1], [1, -0.97], noise[0])
    columns, source = {"out": out}, 0.04 * out + 0.6 * heater
    for room in range(measurements - 1):
        level = lfilter([0, 1], [1, -0.96], source + 0.1 * noise[room + 1] - 0.8) + 20
        columns[f"room{room}"], source = level, 0.03 * level + 0.04 * out
    return pd.DataFrame(columns).round(2).assign(heater=np.array(["off", "low", "high"])[heater])


def house_problem(folder, measurements, steps):
    """Writes such a log, and a problem file for it."""
    house(measurements, steps, np.random.default_rng(0)).to_csv(folder / "house.csv", index=False)
    rooms = "".join(f"room{room} = {{}}\n" for room in range(measurements - 1))
    (path := folder / "house.toml").write_text(
        f'[log]\nfile = "house.csv"\n[states]\n{rooms}[context]\nout = {{}}\n[actions]\nheater = '
        f"{{}}\n"
        '[[wishes]]\ntype = "ideal-states"\nwhere = { room0 = { min = 20, max = 21 } }\n'
    )
    return path
