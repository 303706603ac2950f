"""The checker of wishes."""

from operator import methodcaller

import numpy as np
from scipy.special import logsumexp

from fpdframe.analysis.measures import measures
from fpdframe.core.arrays import Array, Positions
from fpdframe.core.environment import Environment
from fpdframe.core.probability import log, log_normalise
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.core.theory import Backup, Remembering, found_in
from fpdframe.core.wishes import (
    ScoredWish,
    WishSet,
    cost_of,
    ideal_in,
    log_desirability_of,
)
from fpdframe.design.result import Design
from fpdframe.designer import Designer
from fpdframe.testing.assertions import checking, divergence_of, is_mask, require, same, some_states


def check_wish(wish: WishSet, environment: Environment | None = None) -> None:
    """Check a wish's outputs, that it is repeatable, and that its design meets Proposition 1.

    In the place of that, a :class:`~fpdframe.Backup` must be monotone and magnify nothing.

    Args:
        wish: The wish.
        environment: A model whose labels the wish fits. By default, a random one with the
            states 0 to 3 and the actions 0 to 2.
    """
    given = _random_model(4, 3) if environment is None else environment
    hint = " It was tried on 4 states and 3 actions; pass environment= for a model that it fits."
    with checking(wish, WishSet, hint if environment is None else ""):
        states = some_states(given)
        before = given.rows(states).copy()
        ideal = ideal_in(wish)
        designer = Designer(given, wish, horizon=(ideal and ideal.steps) or 3)
        design, again = designer.design(), designer.design()
        same(given.rows(states), before, "it changed the model. Work on a copy.")
        unsteady = "two designs differ. Keep no state between calls, and seed any randomness."
        same(again.rule(), design.rule(), unsteady)
        same(again.value(), design.value(), unsteady)

        is_plain = not found_in(wish, Remembering)
        logs = log_desirability_of(wish, design.environment) if is_plain else None
        plain = wish.desirability(design.environment) if is_plain else None
        same(
            0 if logs is None else np.exp(logs),
            0 if plain is None else plain,
            "log_desirability is not the logarithm of desirability. Derive one from the other.",
        )
        if isinstance(wish, ScoredWish) and given.shape[0] <= 1_000:
            _check_ignores_probabilities(wish, given)
        target = wish.target(given)
        require(
            target is None or is_mask(target, given.shape[0]),
            "target must return one boolean per state, or None. Use environment.states.mask.",
        )
        if ideal is not None and ideal.time_invariant:
            for ask in (ideal.divergence, ideal.ideal_rule):
                timeless = "it sets time_invariant, but its ideal changes with t."
                require(np.array_equal(ask(given, 0), ask(given, 2)), timeless)  # type: ignore[arg-type]
        for limit in (methodcaller(f"forbidden_{kind}", given) for kind in ("states", "actions")):
            dropped = limit(wish) is None and any(limit(each) is not None for each in wish.stated())
            require(not dropped, "it drops what a wish inside it forbids. Subclass Wrapper.")
        measures(whole := design.unfolded)  # refuses indicators of the wrong shape
        if theories := found_in(whole.wishes, Backup):
            _check_backup(theories[0], whole.environment)
        else:
            _check_proposition_1(whole, some_states(whole.environment))


def _check_backup(theory: Backup, model: Environment) -> None:
    """A backup is monotone, and does not stretch a shift, or its recursion has no meaning."""
    random, evenly = np.random.default_rng(0), log_normalise(log(model.allowed))
    divergence, low = random.random(model.shape), 5 * random.random(model.shape[0])

    def backed_up(values: Array) -> Array:
        kept = values.copy(), divergence.copy()
        to_go = np.asarray(theory.to_go(model, divergence, values))
        same(values, kept[0], "to_go changed the next value. Work on a copy.")
        same(divergence, kept[1], "to_go changed the divergence. Work on a copy.")
        return np.asarray(theory.choose(evenly, np.where(model.allowed, to_go, np.inf))[0])

    for rise in (np.ones(len(low)), *(random.random((5, len(low))) < 0.5)):
        change = backed_up(low + rise) - backed_up(low)
        require(change.min() > -1e-9, "a worse next value made a value better. Check the signs.")
        require(change.max() < 1 + 1e-9, "it magnifies the next value, so values would blow up.")


def _check_ignores_probabilities(wish: ScoredWish, model: Environment) -> None:
    table = _random_model(*model.shape).transitions
    other = TabularEnvironment(table[::-1], model.states, model.actions, model.allowed)
    scores, cost = wish.scores(model), cost_of(wish, model)
    message = "its scores or cost depend on the probabilities. Subclass WishSet, not ScoredWish."
    if scores is not None:
        same(wish.desirability(other), scores.weight * scores.unweighted(other), message)
    if cost is not None:
        same(cost_of(wish, other), cost, message)


def _check_proposition_1(design: Design, states: Positions) -> None:
    """The ideals that a design returns must give back its rule and its value."""
    rows, labels = design.environment.rows(states), [design.states[each] for each in states]
    for t in {0, design.horizon - 1}:
        later = np.where(rows > 0, design.value(t + 1), 0.0)
        to_go = divergence_of(rows, design.log_ideal_transitions(t, labels)) + (rows * later).sum(2)
        weights = design.ideal_rule(t)[states] * design.environment.allowed[states]
        logs = np.log(weights, out=np.full(weights.shape, -np.inf), where=weights > 0) - to_go
        value = -logsumexp(logs, axis=1)
        message = (
            "its ideal, put through Proposition 1, does not give back the design. "
            "See that divergence is KL(m ‖ mⁱ) of ideal_transitions."
        )
        same(design.value(t)[states], value, message)
        finite = np.isfinite(value)
        same(design.rule(t)[states][finite], np.exp(logs[finite] + value[finite, None]), message)


def _random_model(states: int, actions: int) -> Environment:
    return TabularEnvironment(
        np.random.default_rng(0).dirichlet(np.ones(states), (states, actions))
    )
