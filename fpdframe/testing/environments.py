"""The checker of environments."""

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.environment import Environment
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.testing.assertions import checking, require, same, some_states

_DRAWS = 2_000


def check_environment(environment: Environment) -> None:
    """Check that a model's table is valid, and that its other methods agree with the table."""
    with checking(environment, Environment):
        states, random = some_states(environment), np.random.default_rng(0)
        rows, allowed = environment.rows(states), environment.allowed[states]
        same(rows.sum(axis=2)[allowed], 1, "rows must return distributions.")
        if environment.shape[0] <= 1_000 or environment.explicit_matrix() is not None:
            tabled = Environment.rows(environment, states)
            same(rows[allowed], tabled[allowed], "rows and tabulate disagree. Make them one model.")
            fresh = TabularEnvironment(environment.tabulate(), allowed=environment.allowed)
            same(fresh.rows(states), tabled, "tabulate differs from call to call. Seed it.")

        values = random.standard_normal(environment.shape[0])
        expected = environment.expect(given := values.copy())
        same(given, values, "expect changed its argument. Work on a copy.")
        require(np.shape(expected) == environment.shape, "expect must return shape (S, A).")
        same(expected[states][allowed], (rows @ values)[allowed], "expect and rows disagree.")
        require(
            not np.shares_memory(expected, environment.expect(values)) and expected.flags.writeable,
            "expect must return a new array each time, since callers write into it.",
        )
        for position, action in np.argwhere(allowed)[:: 1 + allowed.sum() // 6].tolist():
            _check_samples(environment, int(states[position]), action, rows[position, action])


def _check_samples(environment: Environment, state: int, action: int, row: Array) -> None:
    def draw() -> list[int]:
        random = np.random.default_rng(0)
        return [environment.sample(state, action, random) for _ in range(_DRAWS)]

    drawn = draw()
    require(drawn == draw(), "the same seed gave other samples. Draw only from `random`.")
    require(set(drawn) <= set(np.flatnonzero(row).tolist()), "sample gave an impossible position.")
    # By the Dvoretzky-Kiefer-Wolfowitz bound, true samples fail this once in ten million.
    miss = np.abs(np.cumsum(np.bincount(drawn, minlength=len(row)) / _DRAWS - row)).max()
    require(miss < 2.9 / np.sqrt(_DRAWS), "sample does not follow the table's probabilities.")
