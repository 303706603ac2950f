import numpy as np
import pytest
from scipy import sparse

from fpdframe import InputError, LimitError, TabularEnvironment
from fpdframe.mdp import MDP, Discounted, FiniteHorizon
from fpdframe.networks import unroll


def process(seed):
    random = np.random.default_rng(seed)
    allowed = (random.random((5, 3)) < 0.7) | np.eye(5, 3, dtype=bool) | [True, False, False]
    table = random.dirichlet(np.ones(5), (5, 3)) * allowed[..., None]
    table = sparse.csr_array(table.reshape(15, 5)) if seed % 2 else table
    return MDP(TabularEnvironment(table, allowed=allowed), random.normal(-1, 1, (5, 3)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "horizon", [FiniteHorizon(1), FiniteHorizon(300), FiniteHorizon(6, [3, 0, -9, 1, 2], 0.8)]
)
def test_agrees_with_backward_induction(seed, horizon):
    mdp, start = process(seed), [0.5, 0, 0.1, 0.4, 0]
    expected, solution = mdp.solve(horizon, 1e-9), unroll(mdp, horizon, start).solve()
    first = solution.policy["Action 0"]
    assert solution.expected_utility == pytest.approx(expected.values @ start)
    assert first.values.max(axis=1) == pytest.approx(expected.values)
    assert first.choice.tolist() == expected.policy.tolist()
    for step, function in enumerate(solution.policy.values()):
        assert list(function.observed) == [f"State {step}"]


def test_steps_share_one_table():
    network = unroll(process(0), FiniteHorizon(4))
    assert np.shares_memory(network.node("State 1").table, network.node("State 3").table)


def test_refusals():
    with pytest.raises(InputError, match="FiniteHorizon"):
        unroll(process(0), Discounted(0.9))
    large = MDP(TabularEnvironment(sparse.eye_array(20_000)), np.zeros(20_000))
    with pytest.raises(LimitError, match="Unrolling"):
        unroll(large, FiniteHorizon(2))
