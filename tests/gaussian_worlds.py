"""Simulated rooms that a learner sees only through a log, and what a rule truly earns in them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fpdframe import Designer, InputError
from fpdframe.analysis import assess
from fpdframe.gaussian import GaussianRegression
from fpdframe_plugins import IdealActions, IdealStates

BANDS = IdealStates(where={"room": {"min": 20, "max": 21}}) + IdealActions(
    where={"power": {"min": 0, "max": 5}}
)


class Room(NamedTuple):
    """room' = 0.9 room + 0.5 power + 1 + noise of standard deviation 0.3, with departures."""

    #: The logged controller's gain, and the standard deviation of the changes added to it.
    feedback: float = 0.0
    dither: float = 0.5
    #: The correlation of successive noises.
    colour: float = 0.0
    is_skewed: bool = False
    #: The factor on the squares of the room's and the power's distances from their set points.
    bend: float = 0.0
    #: The standard deviation of the sensor's error.
    sensor: float = 0.0

    def run(self, offset, gain, deviation, steps, rooms, random):
        """The readings and the powers of several rooms under a rule: (steps, 2, rooms)."""
        room, noise, rows = np.full(rooms, 20.5), np.zeros(rooms), []
        for _ in range(steps):
            reading = room + self.sensor * random.normal(size=rooms)
            power = offset - gain * reading + deviation * random.normal(size=rooms)
            rows.append((reading, power))
            new = (
                random.exponential(size=rooms) - 1 if self.is_skewed else random.normal(size=rooms)
            )
            noise = self.colour * noise + 0.3 * np.sqrt(1 - self.colour**2) * new
            bent = self.bend * ((room - 20.5) ** 2 + (power - 2.1) ** 2).clip(max=9)
            room = (0.9 * room + 0.5 * power + 1 - bent + noise).clip(-1e6, 1e6)
        return np.array(rows)

    def learner(self, rows, seed):
        """One that has seen a log of so many transitions."""
        rule = 2.1 + 20.5 * self.feedback, self.feedback, self.dither
        log = self.run(*rule, rows + 1, 1, np.random.default_rng(seed))[:, :, 0]
        learner = GaussianRegression(["room"], ["power"])
        for now, after in pairwise(log):
            learner.update(*now, after[0])
        return learner

    def earned(self, design):
        """The long-run share of readings in their band."""
        rule = design.offset().item(), design.gain().item(), design.covariance().item() ** 0.5
        readings = self.run(*rule, 300, 1000, np.random.default_rng(0))[100:, 0]
        return float(((readings >= 20) & (readings <= 21)).mean())

    def trials(self, rows, seeds):
        """For each log that is not refused: the promise, its interval's ends, and the truth."""
        found = []
        for seed in seeds:
            try:
                design = Designer(self.learner(rows, seed), BANDS, horizon=None).design()
            except InputError:
                continue
            time = assess(design)["time"]
            found.append((time.strategy, *time.interval, self.earned(design)))
        return np.reshape(found, (-1, 4)).T
