"""The checker of learners."""

import copy
from typing import Any

import numpy as np

from fpdframe.core.arrays import Positions
from fpdframe.core.learner import Learner, snapshot_of
from fpdframe.core.log import Log
from fpdframe.testing.assertions import (
    checking,
    require,
    same,
    some_states,
)
from fpdframe.testing.environments import check_environment


def check_learner(learner: Learner) -> None:
    """Check that a learner's models are valid, repeatable and move towards what it sees.

    It also checks that each optional method agrees with the two required ones. The given learner
    is left as it is.
    """
    with checking(learner, Learner):
        start, (one, other, bulk) = learner.model(), (copy.deepcopy(learner) for _ in range(3))
        check_environment(start)
        states, random = some_states(start), np.random.default_rng(0)
        before, early = start.rows(states).copy(), one.model()
        values = random.random(start.shape[0])
        tracker = one.tracker(values)

        # Every allowed action of some states leads, again and again, where it was least expected.
        pairs = np.argwhere(start.allowed[states])
        rarest = before[*pairs.T].argmin(axis=1)
        steps = random.permutation(
            np.tile(np.column_stack([states[pairs[:, 0]], pairs[:, 1], rarest]), (20, 1))
        )
        for step in steps.tolist():
            one.update(*step)
        shared = "copies of it share their state. Keep what is learnt on the instance."
        same(learner.model().rows(states), before, shared)
        same(early.rows(states), before, "an update changed an earlier model. Return a copy.")
        check_environment(one.model())
        check_environment(one.offline_model())
        after = one.model().rows(states)
        require(
            start.shape[0] == 1 or (after - before)[*pairs.T, rarest].mean() > 0,
            "transitions that it saw 20 times became no likelier. See that update takes "
            "(state, action, next state), in that order.",
        )
        for step in steps.tolist():
            other.update(*step)
        same(other.model().rows(states), after, "the same data gave another model. Seed it.")
        bulk.observe_log(Log(start.states, start.actions, *steps.T))
        same(bulk.model().rows(states), after, "update_all must equal update, step by step.")
        allowed = start.allowed[states]
        same(
            np.array([tracker(state) for state in states.tolist()])[allowed],
            (after @ values)[allowed],
            "tracker must follow model().expect(values) as learning goes on.",
        )
        if type(learner).snapshot is not Learner.snapshot:
            _check_snapshot(one, copy.deepcopy(learner), steps, states)


def _check_snapshot(learnt: Learner, blank: Learner, steps: Any, states: Positions) -> None:
    snapshot = snapshot_of(learnt)
    kept = copy.deepcopy(snapshot)
    blank.restore(copy.deepcopy(snapshot))
    for step in steps[:5].tolist():
        learnt.update(*step)
        blank.update(*step)
    for name in kept:
        same(snapshot[name], kept[name], "an update changed an earlier snapshot. Return copies.")
    message = "a restored learner goes on differently. Put all of its state in the snapshot."
    same(blank.model().rows(states), learnt.model().rows(states), message)
