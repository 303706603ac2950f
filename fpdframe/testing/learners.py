"""The checker of learners."""

import copy
from typing import Any

import numpy as np

from fpdframe.core.arrays import Positions
from fpdframe.core.environment import Environment
from fpdframe.core.learner import Learner, snapshot_of
from fpdframe.core.log import Log
from fpdframe.testing.assertions import checking, require, same, some_states
from fpdframe.testing.environments import check_environment


def check_learner(learner: Learner) -> None:
    """Check that a learner's models are valid, repeatable and move towards what it sees.

    It also checks that each optional method agrees with the two required ones. The given learner
    is left as it is.
    """
    with checking(learner, Learner):
        start, (one, other, bulk) = _model(learner), (copy.deepcopy(learner) for _ in range(3))
        check_environment(start)
        states, random = some_states(start), np.random.default_rng(0)
        before, held = start.rows(states).copy(), copy.deepcopy(learner)
        kept = held.model()
        samples = not np.array_equal(held.model().rows(states), kept.rows(states))
        values = random.random(start.shape[0])
        tracker = one.tracker(values)

        # Every allowed action of some states leads, again and again, to its least likely outcome
        # among the possible ones.
        pairs = np.argwhere(start.allowed[states])
        rarest = np.where(before > 0, before, np.inf)[*pairs.T].argmin(axis=1)
        steps = random.permutation(
            np.tile(np.column_stack([states[pairs[:, 0]], pairs[:, 1], rarest]), (20, 1))
        )
        for step in steps.tolist():
            for each in (one, other, held):
                each.update(*step)
        shared = "copies of it share their state. Keep what is learnt on the instance."
        same(_model(learner).rows(states), before, shared)
        same(kept.rows(states), before, "an update changed an earlier model. Return a copy.")
        check_environment(_model(one))
        check_environment(copy.deepcopy(one).offline_model())
        after = _model(one).rows(states)
        uncertain = before[*pairs.T, rarest] < 1
        require(
            not uncertain.any() or (after - before)[*pairs.T, rarest][uncertain].mean() > 0,
            "transitions that it saw 20 times became no likelier. See that update takes "
            "(state, action, next state), in that order.",
        )
        same(_model(other).rows(states), after, "the same data gave another model. Seed it.")
        bulk.update_all(Log(start.states, start.actions, *steps.T))
        same(_model(bulk).rows(states), after, "update_all must equal update, step by step.")
        allowed = start.allowed[states]
        if not samples:
            same(
                np.array([tracker(state) for state in states.tolist()])[allowed],
                (after @ values)[allowed],
                "tracker must follow model().expect(values) as learning goes on.",
            )
        if (snapshot := snapshot_of(one)) is not None:
            _check_snapshot(one, snapshot, copy.deepcopy(learner), steps, states)


def _model(learner: Learner) -> Environment:
    """The model of a copy, so that a learner which samples its model is left as it was."""
    return copy.deepcopy(learner).model()


def _check_snapshot(
    learnt: Learner, snapshot: Any, blank: Learner, steps: Any, states: Positions
) -> None:
    kept = copy.deepcopy(snapshot)
    blank.restore(copy.deepcopy(snapshot))
    for step in steps[:5].tolist():
        learnt.update(*step)
        blank.update(*step)
    for name in kept:
        same(snapshot[name], kept[name], "an update changed an earlier snapshot. Return copies.")
    message = "a restored learner goes on differently. Put all of its state in the snapshot."
    same(blank.model().rows(states), learnt.model().rows(states), message)
