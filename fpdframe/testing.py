"""Checkers for plugin authors. Each takes an instance, and checks its mathematics as well as its
shapes. The first failure raises :class:`CheckError`, which says how to mend it.

They use no test framework, so they can be called from any, or from a script.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.special import logsumexp, rel_entr

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.environment import Environment
from fpdframe.core.errors import FpdError, InputError
from fpdframe.core.ideal_solver import IdealSolver
from fpdframe.core.learner import Learner, snapshot_of
from fpdframe.core.log import Log
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.core.wishes import (
    ScoredWish,
    StatedIdeal,
    WishSet,
    cost_of,
    log_desirability_of,
    terms,
)
from fpdframe.design.designer import Designer
from fpdframe.design.result import Design

__all__ = ["CheckError", "check_environment", "check_ideal_solver", "check_learner", "check_wish"]

_MOST_STATES = 20
_DRAWS = 2_000


class CheckError(FpdError, AssertionError):
    """A plugin broke the contract of its abstract class."""


def check_wish(wish: WishSet, environment: Environment | None = None) -> None:
    """Check a wish's outputs, that it is repeatable, and that its design meets Proposition 1.

    Args:
        wish: The wish.
        environment: A model whose labels the wish fits. By default, a random one with the
            states 0 to 3 and the actions 0 to 2.
    """
    given = _random_model(4, 3) if environment is None else environment
    hint = " It was tried on 4 states and 3 actions; pass environment= for a model that it fits."
    with _checking(wish, WishSet, hint if environment is None else ""):
        states = _some_states(given)
        before = given.rows(states).copy()
        steps = [each.steps for each in terms(wish) if isinstance(each, StatedIdeal)]
        designer = Designer(given, wish, horizon=max(filter(None, steps), default=3))
        design, again = designer.design(), designer.design()
        _same(given.rows(states), before, "it changed the model. Work on a copy.")
        unsteady = "two designs differ. Keep no state between calls, and seed any randomness."
        _same(again.rule(), design.rule(), unsteady)
        _same(again.value(), design.value(), unsteady)

        logs = log_desirability_of(wish, design.environment)
        plain = wish.desirability(design.environment)
        _same(
            0 if logs is None else np.exp(logs),
            0 if plain is None else plain,
            "log_desirability is not the logarithm of desirability. Derive one from the other.",
        )
        if isinstance(wish, ScoredWish) and given.shape[0] <= 1_000:
            _check_ignores_probabilities(wish, given)
        target = wish.target(given)
        _require(
            target is None or _is_mask(target, given.shape[0]),
            "target must return one boolean per state, or None. Use environment.states.mask.",
        )
        _check_proposition_1(design, states)


def check_ideal_solver(solver: IdealSolver, rows: Array | None = None) -> None:
    """Check that a solver returns distributions at the asked divergence, row by row.

    Args:
        solver: The solver.
        rows: ``(n, S)`` distributions to offer it. By default they are random, sparse,
            deterministic, uniform and nearly uniform.
    """
    offered = _awkward_rows() if rows is None else np.array(rows, dtype=np.float64)
    with _checking(solver, IdealSolver):
        accepted = np.asarray(solver.handles(given := offered.copy()))
        _require(
            _is_mask(accepted, len(offered)),
            f"handles must return one boolean per row, but returned {accepted.dtype} of shape "
            f"{accepted.shape}.",
        )
        changed = "it changed its arguments. Work on copies."
        _same(given, offered, changed)
        _require(accepted.any(), "it handles none of the rows. Pass rows= with some that it does.")
        taken = offered[accepted]
        for scale in (1e-9, 0.1, 2.0, 1500.0):
            wanted = scale * np.linspace(1, 2, len(taken))
            arguments = taken.copy(), wanted.copy()
            logs = np.asarray(solver.solve(*arguments))
            _same(np.column_stack(arguments), np.column_stack([taken, wanted]), changed)
            _require(logs.shape == taken.shape, f"solve must return shape {taken.shape}.")
            _same(
                logsumexp(logs, axis=1),
                0,
                "solve must return logarithms of distributions. Subtract each row's logsumexp.",
            )
            _same(
                _divergence(taken, logs),
                wanted,
                f"KL(m ‖ mⁱ) misses the asked divergence near R = {scale:g}. Solve it to 1e-9, "
                "and stay in logs, since exp(−R) underflows.",
            )
            _same(
                solver.solve(taken[-1:].copy(), wanted[-1:].copy()),
                logs[-1:],
                "a row's ideal differs from call to call, or with the other rows. Solve each on "
                "its own, and seed any randomness.",
                tolerance=1e-4,
            )


def check_learner(learner: Learner) -> None:
    """Check that a learner's models are valid, repeatable and move towards what it sees.

    It also checks that each optional method agrees with the two required ones. The given learner
    is left as it is.
    """
    with _checking(learner, Learner):
        start, (one, other, bulk) = learner.model(), (copy.deepcopy(learner) for _ in range(3))
        check_environment(start)
        states, random = _some_states(start), np.random.default_rng(0)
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
        _same(learner.model().rows(states), before, shared)
        _same(early.rows(states), before, "an update changed an earlier model. Return a copy.")
        check_environment(one.model())
        check_environment(one.offline_model())
        after = one.model().rows(states)
        _require(
            start.shape[0] == 1 or (after - before)[*pairs.T, rarest].mean() > 0,
            "transitions that it saw 20 times became no likelier. See that update takes "
            "(state, action, next state), in that order.",
        )
        for step in steps.tolist():
            other.update(*step)
        _same(other.model().rows(states), after, "the same data gave another model. Seed it.")
        bulk.observe_log(Log(start.states, start.actions, *steps.T))
        _same(bulk.model().rows(states), after, "update_all must equal update, step by step.")
        allowed = start.allowed[states]
        _same(
            np.array([tracker(state) for state in states.tolist()])[allowed],
            (after @ values)[allowed],
            "tracker must follow model().expect(values) as learning goes on.",
        )
        if type(learner).snapshot is not Learner.snapshot:
            _check_snapshot(one, copy.deepcopy(learner), steps, states)


def check_environment(environment: Environment) -> None:
    """Check that a model's table is valid, and that its other methods agree with the table."""
    with _checking(environment, Environment):
        states, random = _some_states(environment), np.random.default_rng(0)
        rows, allowed = environment.rows(states), environment.allowed[states]
        _same(rows.sum(axis=2)[allowed], 1, "rows must return distributions.")
        if not environment.implicit or environment.shape[0] <= 1_000:
            tabled = Environment.rows(environment, states)
            _same(
                rows[allowed], tabled[allowed], "rows and tabulate disagree. Make them one model."
            )
            fresh = TabularEnvironment(environment.tabulate(), allowed=environment.allowed)
            _same(fresh.rows(states), tabled, "tabulate differs from call to call. Seed it.")

        values = random.standard_normal(environment.shape[0])
        expected = environment.expect(given := values.copy())
        _same(given, values, "expect changed its argument. Work on a copy.")
        _require(np.shape(expected) == environment.shape, "expect must return shape (S, A).")
        _same(expected[states][allowed], (rows @ values)[allowed], "expect and rows disagree.")
        _require(
            not np.shares_memory(expected, environment.expect(values)) and expected.flags.writeable,
            "expect must return a new array each time, since callers write into it.",
        )
        for position, action in np.argwhere(allowed)[:: 1 + allowed.sum() // 6].tolist():
            _check_samples(environment, int(states[position]), action, rows[position, action])


def _check_ignores_probabilities(wish: ScoredWish, model: Environment) -> None:
    table = _random_model(*model.shape).transitions
    other = TabularEnvironment(table[::-1], model.states, model.actions, model.allowed)
    scores, cost = wish.scores(model), cost_of(wish, model)
    message = "its scores or cost depend on the probabilities. Subclass WishSet, not ScoredWish."
    if scores is not None:
        _same(wish.desirability(other), scores.weight * scores.unweighted(other), message)
    if cost is not None:
        _same(cost_of(wish, other), cost, message)


def _check_proposition_1(design: Design, states: Positions) -> None:
    """The ideals that a design returns must give back its rule and its value."""
    rows, labels = design.environment.rows(states), [design.states[each] for each in states]
    for t in {0, design.horizon - 1}:
        later = np.where(rows > 0, design.value(t + 1), 0.0)
        to_go = _divergence(rows, design.log_ideal_transitions(t, labels)) + (rows * later).sum(2)
        weights = design.ideal_rule(t)[states] * design.environment.allowed[states]
        logs = np.log(weights, out=np.full(weights.shape, -np.inf), where=weights > 0) - to_go
        value = -logsumexp(logs, axis=1)
        message = (
            "its ideal, put through Proposition 1, does not give back the design. "
            "See that divergence is KL(m ‖ mⁱ) of ideal_transitions."
        )
        _same(design.value(t)[states], value, message)
        finite = np.isfinite(value)
        _same(design.rule(t)[states][finite], np.exp(logs[finite] + value[finite, None]), message)


def _check_snapshot(learnt: Learner, blank: Learner, steps: Any, states: Positions) -> None:
    snapshot = snapshot_of(learnt)
    kept = copy.deepcopy(snapshot)
    blank.restore(copy.deepcopy(snapshot))
    for step in steps[:5].tolist():
        learnt.update(*step)
        blank.update(*step)
    for name in kept:
        _same(snapshot[name], kept[name], "an update changed an earlier snapshot. Return copies.")
    message = "a restored learner goes on differently. Put all of its state in the snapshot."
    _same(blank.model().rows(states), learnt.model().rows(states), message)


def _check_samples(environment: Environment, state: int, action: int, row: Array) -> None:
    def draw() -> list[int]:
        random = np.random.default_rng(0)
        return [environment.sample(state, action, random) for _ in range(_DRAWS)]

    drawn = draw()
    _require(drawn == draw(), "the same seed gave other samples. Draw only from `random`.")
    _require(set(drawn) <= set(np.flatnonzero(row).tolist()), "sample gave an impossible position.")
    # By the Dvoretzky-Kiefer-Wolfowitz bound, true samples fail this once in ten million.
    miss = np.abs(np.cumsum(np.bincount(drawn, minlength=len(row)) / _DRAWS - row)).max()
    _require(miss < 2.9 / np.sqrt(_DRAWS), "sample does not follow the table's probabilities.")


def _divergence(rows: Array, logs: Array) -> Array:
    return np.asarray((rel_entr(rows, 1) - rows * np.where(rows > 0, logs, 0.0)).sum(axis=-1))


def _is_mask(values: Any, length: int) -> bool:
    return np.shape(values) == (length,) and np.asarray(values).dtype == bool


def _some_states(model: Environment) -> Positions:
    return np.unique(np.linspace(0, model.shape[0] - 1, _MOST_STATES).astype(np.intp))


def _random_model(states: int, actions: int) -> Environment:
    return TabularEnvironment(
        np.random.default_rng(0).dirichlet(np.ones(states), (states, actions))
    )


def _awkward_rows() -> Array:
    random = np.random.default_rng(0)
    supports = np.tri(5)
    tilted = [1 + off * random.random((5, 5)) for off in (0, 1e-15, 1e-10, 1e-4, 10)]
    rows = np.vstack([supports * each for each in [*tilted, random.random((5, 5)) ** 12]])
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))


@contextmanager
def _checking(plugin: object, base: type, hint: str = "") -> Iterator[None]:
    """Name the plugin in a failure, and count the framework's own refusals as failures."""
    if not isinstance(plugin, base):
        raise CheckError(f"Pass an instance of a subclass of {base.__name__}, not {plugin!r}.")
    try:
        yield
    except (CheckError, InputError) as error:
        hint = hint if isinstance(error, InputError) else ""
        raise CheckError(f"{type(plugin).__name__}: {error}{hint}") from error
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        raise CheckError(
            f"{type(plugin).__name__}: it wrote into an input. Work on a copy."
        ) from error


def _require(condition: object, message: str) -> None:
    if not condition:
        raise CheckError(message)


def _same(actual: Any, expected: Any, message: str, tolerance: float = 1e-9) -> None:
    _require(np.allclose(actual, expected, rtol=tolerance, atol=tolerance), message)
