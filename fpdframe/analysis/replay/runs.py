"""The runs that replay a log, on its own footing, and what they add up to.

A strategy's memory is carried along each run, so cells are states of the product with the memory.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fpdframe.analysis.footing import Footing
from fpdframe.analysis.held_out.figures import Totals
from fpdframe.analysis.held_out.quantities import Quantity
from fpdframe.analysis.replay.simulation import Variant, replay
from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.attributes import Label
from fpdframe.core.automaton import clock
from fpdframe.core.cells import locate, typical
from fpdframe.core.environment import Environment
from fpdframe.core.product import Product, world_of
from fpdframe.core.space import Space
from fpdframe.dynamics.amounts import AmountModel
from fpdframe.dynamics.dynamics import Dynamics
from fpdframe.dynamics.ridge import STRETCHES, stretches

#: A long run is replayed in pieces. Each first settles under the strategy for so many steps, and is
#: then counted for as many or more.
_SETTLING, _MOST_COUNTED = 200, 500
_FEWEST_PIECES, _MOST_PIECES = 20, 48
#: Episodes are replayed whole, so many of them for at most so many steps.
_MOST_EPISODES, _LONGEST = 300, 500


class Course(NamedTuple):
    """What happened under one rule. Arrays are indexed ``[step, run]``."""

    readings: Array
    cells: Positions
    actions: Positions
    #: What each step counts for.
    weights: Array

    def until(self, states: Mask, is_harm: bool) -> tuple[Array, Array]:
        """For each run, whether it comes to some states, and the steps before."""
        is_watched = self.weights[::-1].cumsum(axis=0)[::-1] > 0
        inside = np.vstack(
            [states[self.cells[:1]] & (not is_harm), states[self.cells[1:]] & is_watched]
        )
        return np.asarray(inside.any(axis=0), float), (
            is_watched & (inside.cumsum(axis=0)[:-1] == 0)
        ).sum(axis=0)


class Runs:
    """Where the runs start, which logged steps they stand for, and which of their steps count."""

    def __init__(
        self,
        model: Environment,
        dynamics: Dynamics,
        listed: Sequence[Quantity],
        start: Label | None,
        random: np.random.Generator,
    ) -> None:
        log, plain = model.source_log(), world_of(model).source_log()
        assert log is not None
        assert plain is not None
        self._log, self._plain, self._dynamics, self._listed = log, plain, dynamics, listed
        self._memory = model.memory if isinstance(model, Product) else clock("", [0], repeats=True)
        self.settings = typical(log.actions, dynamics.readings.action)
        count, firsts = len(dynamics.rows), np.flatnonzero(np.isin(dynamics.rows, log.firsts))
        stages = np.array(Footing.of(plain).stages)
        self._is_episodic = bool(
            log.is_final.any() or (len(log.firsts) > 1 and stages[:, 0].sum() <= _LONGEST)
        )
        if self._is_episodic:
            starts = firsts[:: len(firsts) // _MOST_EPISODES + 1]
            ends = stages[:, 0].cumsum()
            self._weights = stages[
                ends.searchsorted(np.arange(min(round(ends[-1]), _LONGEST)) + 0.5).clip(
                    max=len(ends) - 1
                ),
                1,
            ]
        else:
            pieces = int(np.clip(count // _SETTLING, _FEWEST_PIECES, _MOST_PIECES))
            starts = np.arange(pieces) * count // pieces
            self._weights = np.repeat(
                [0.0, 1.0], [_SETTLING, np.clip(count // pieces, _SETTLING, _MOST_COUNTED)]
            )
        self._rows = (np.arange(len(self._weights))[:, None] + starts) % count
        self._blocks = stretches(count)[
            np.broadcast_to(starts, self._rows.shape) if self._is_episodic else self._rows
        ]
        self._draws, self._first = random.random(self._rows.shape), dynamics.readings.now[starts]
        if start is not None:
            given = typical(plain.states, dynamics.readings.now)[plain.states.index(start)]
            moved = list(dynamics.moved)
            self._first[:, moved] = given[moved]
        self._amounts = np.array([self._logged_amounts(each) for each in listed])
        state, action, after = (
            column[dynamics.rows] for column in (log.state, log.action, log.next_state)
        )
        # What a column had beyond its mean comes along with its step, like the noise of a reading.
        self._extras = self._amounts[:, dynamics.rows] - [
            each.acting[state, action] + each.arriving[after] for each in listed
        ]
        self._remembered = state[starts].astype(np.intp) // len(plain.states)
        self._ends, self._models = log.is_final[after], dict(self._amount_models())
        logged = dynamics.readings
        for position, amount in self._models.items():
            values = log.column(_column_of(listed[position]))[dynamics.rows]
            means = amount.means(logged.now, logged.action, logged.after, self._ends)
            self._extras[position] = np.nan_to_num(values - means)

    def run(
        self,
        dynamics: Dynamics,
        pairs: Sequence[tuple[Array, Variant]],
        states: Space | None = None,
    ) -> list[Course]:
        """Replay under rules on these states of the world, by default the log's, each with its
        own equations."""
        own, (rules, variants) = self._plain.states, zip(*pairs, strict=True)
        distinct = {id(rule): rule for rule in rules}
        running: Array = np.array([rule.cumsum(axis=1)[:, :-1] for rule in distinct.values()])
        which: Positions = np.array([list(distinct).index(id(rule)) for rule in rules])[:, None]
        actions = np.empty((len(self._rows), len(rules), self._rows.shape[1]), dtype=np.intp)
        values = np.tile(self._remembered, (len(self._rows) + 1, len(rules), 1))
        draws, seen = np.asarray(self._draws)[..., None], own if states is None else states

        def choose(step: int, readings: Array) -> Array:
            readings = readings.clip(dynamics.low, dynamics.high)
            cells = locate(seen, readings)
            if step:
                reached = cells if seen is own else locate(own, readings)
                values[step] = self._memory.after(values[step - 1], actions[step - 1], reached)
            cells = values[step] * len(seen) + cells
            actions[step] = (running[which, cells] <= draws[step]).sum(axis=-1)
            return np.asarray(self.settings[actions[step]])

        path = replay(dynamics, variants, self._rows, choose, self._first)
        cells = locate(own, path)
        values[-1] = self._memory.after(values[-2], actions[-1], cells[-1])
        cells = values * len(own) + cells
        return [
            self._course(path[:, each], cells[:, each], actions[:, each])
            for each in range(len(rules))
        ]

    def logged_course(self) -> Course:
        """The same runs as they were logged."""
        log, rows, readings = self._log, self._dynamics.rows[self._rows], self._dynamics.readings
        path = np.concatenate([readings.now[self._rows[:1]], readings.after[self._rows]])
        return self._course(
            path,
            np.vstack([log.state[rows[:1]], log.next_state[rows]]),
            log.action[rows].astype(np.intp),
        )

    def totals(self, course: Course) -> Totals:
        """The totals of a run, and each stretch's part in them."""
        amounts = [self._paid(course, place) * course.weights for place in range(len(self._listed))]
        sums = np.array(
            [np.bincount(self._blocks.reshape(-1), each.reshape(-1), STRETCHES) for each in amounts]
        )
        sums = sums / self.shares_in_force(course.cells[:-1], course.weights)[:, None]
        return Totals.of_blocks(
            sums, np.bincount(self._blocks[0], minlength=STRETCHES), self._is_episodic
        )

    def as_logged(self) -> Totals:
        """The whole log's own figures, with the errors of the part that is replayed."""
        log, rows = self._log, self._dynamics.rows
        blocks, going = stretches(len(rows)), ~log.is_final[log.state]
        amounts = self._amounts * going / self.shares_in_force(log.state, going)[:, None]
        sums = np.array([np.bincount(blocks, each[rows], STRETCHES) for each in amounts])
        begun = np.bincount(blocks, np.isin(rows, log.firsts), STRETCHES)
        totals = Totals.of_blocks(sums, begun, self._is_episodic)
        return totals._replace(values=amounts.sum(axis=1) * totals.values[-1] / amounts[-1].sum())

    def shares_in_force(self, cells: Any, weights: Any) -> Array:
        """For each mean, the share of some steps that it is taken over; 1 for a total."""
        masks = (x.measure.counted if x.measure and x.per_step else None for x in self._listed)
        shares = [1.0 if x is None else np.average(x[cells], weights=weights) for x in masks]
        return np.array([each or 1.0 for each in shares])

    def unfounded(self, course: Course) -> float:
        """The share of steps that leave the logged range, or rest on under one observation."""
        counted = np.flatnonzero(course.weights > 0)
        counted = counted[:: len(counted) // 3_000 + 1]
        now, after = (
            each.reshape(course.weights.size, -1)[counted]
            for each in (course.readings[:-1], course.readings[1:])
        )
        inputs = np.hstack([now, self.settings[course.actions.reshape(-1)[counted]]])
        return float(
            (self._dynamics.is_beyond(after) | (self._dynamics.evidence(inputs) < 1)).mean()
        )

    def covariance_of_amounts(self, course: Course) -> Array:
        """That of the totals, from the estimated means of columns."""
        errors = np.zeros(len(self._listed))
        for position, each in enumerate(self._listed):
            if not _column_of(each):
                continue
            kinds = [(np.ones_like(self._ends), course.weights)]
            if position in self._models:
                ends = self._log.is_final[course.cells[1:]]
                kinds = [(self._ends == end, course.weights * (ends == end)) for end in (0, 1)]
            for kept, weights in (kind for kind in kinds if kind[0].any()):
                # An action's mean is known from its own rows, however the states share them.
                tried = np.bincount(
                    self._log.action[self._dynamics.rows[kept]], minlength=len(self.settings)
                ).clip(1)
                steps = (
                    np.bincount(course.actions.reshape(-1), weights.reshape(-1), len(tried))
                    / weights.shape[1]
                )
                errors[position] += self._extras[position, kept].var() * (steps**2 / tried).sum()
        return np.diag(errors)

    def _amount_models(self) -> Iterator[tuple[int, AmountModel]]:
        """For the quantities whose column follows the transition, by their positions."""
        for position, column in enumerate(map(_column_of, self._listed)):
            if not column:
                continue
            if (key := ("amount model", column)) not in self._plain.memo:
                self._plain.memo[key] = AmountModel(self._dynamics, self._plain, column)
            if self._plain.memo[key].follows_transition:
                yield position, self._plain.memo[key]

    def _paid(self, course: Course, position: int) -> Array:
        """A quantity's amount at each step."""
        each, extras = self._listed[position], self._extras[position, self._rows]
        if position not in self._models:
            means = each.acting[course.cells[:-1], course.actions] + each.arriving[course.cells[1:]]
            return np.asarray(means + extras)
        counted, ends = course.weights > 0, self._log.is_final[course.cells[1:]]
        # The luck of a step that ended an episode says nothing of one that does not.
        paid = extras * (ends == self._ends[self._rows])
        paid[counted] += self._models[position].means(
            course.readings[:-1][counted],
            self.settings[course.actions[counted]],
            course.readings[1:][counted],
            ends[counted],
        )
        return np.asarray(paid)

    def _course(self, readings: Array, cells: Positions, actions: Positions) -> Course:
        is_going = self._log.is_final[cells[:-1]].cumsum(axis=0) == 0
        return Course(readings, cells, actions, self._weights[:, None] * is_going)

    def _logged_amounts(self, quantity: Quantity) -> Array:
        log, measure = self._log, quantity.measure
        amounts = quantity.acting[log.state, log.action] + quantity.arriving[log.next_state]
        values = (
            amounts if measure is None or measure.column is None else log.column(measure.column)
        )
        return np.where(np.isnan(values), amounts, values)


def _column_of(quantity: Quantity) -> str:
    """The column of the log that holds its amounts; empty if there is none."""
    return (quantity.measure and quantity.measure.column) or ""
