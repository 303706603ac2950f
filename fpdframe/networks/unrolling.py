"""A finite-horizon Markov decision process as a decision network."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.errors import InputError
from fpdframe.core.limits import check_size
from fpdframe.core.policies import as_start
from fpdframe.networks.network import DecisionNetwork
from fpdframe.networks.nodes import Chance, Decision, Node, Utility, altered
from fpdframe.networks.ordering import check_cells

if TYPE_CHECKING:
    from fpdframe.mdp import MDP, FiniteHorizon

#: Steps in one unrolled process.
MAX_UNROLLED_STEPS = 100_000


def unroll(mdp: "MDP", horizon: "FiniteHorizon", start: ArrayLike | None = None) -> DecisionNetwork:
    """The network with nodes ``State t``, ``Action t`` and ``Reward t`` for each step from 0.

    Terminal values make one more state and a utility node, ``Terminal``. An action that is not
    allowed stays where it is, and costs more than any plan can gain.

    Args:
        mdp: The process. A network's tables are dense, so a sparse model is expanded, once.
        horizon: The number of steps, the discount and the terminal values.
        start: The distribution of the first state; even by default.
    """
    from fpdframe.mdp import FiniteHorizon

    if not isinstance(horizon, FiniteHorizon):
        raise InputError(f"horizon must be FiniteHorizon(steps), but is {horizon!r}.")
    environment, steps = mdp.environment, horizon.steps
    count, actions = environment.shape
    check_size("The number of steps to unroll", steps, MAX_UNROLLED_STEPS, "Use MDP.solve.")
    check_cells("Unrolling this process", count * actions * (count + steps))

    transitions = np.array(environment.rows(np.arange(count)))
    barred = np.nonzero(~environment.allowed)
    transitions[barred] = 0.0
    transitions[(*barred, barred[0])] = 1.0
    ending = np.zeros(count) if horizon.terminal is None else horizon.terminal
    terminal = environment.per_state(ending, "terminal")
    penalty = 1 + 4 * (steps * abs(mdp.rewards).max() + abs(terminal).max())

    move = Chance("State", environment.states, table=transitions)
    nodes: list[Node] = [Chance("State 0", move.states, table=as_start(environment, start))]
    for step in range(steps):
        now = f"State {step}", f"Action {step}"
        rewards = np.where(environment.allowed, horizon.discount**step * mdp.rewards, -penalty)
        nodes += (
            Decision(now[1], environment.actions, now[0]),
            Utility(f"Reward {step}", now, table=rewards),
        )
        if step + 1 < steps or horizon.terminal is not None:
            nodes.append(altered(move, name=f"State {step + 1}", parents=now))
    if horizon.terminal is not None:
        nodes.append(
            Utility("Terminal", f"State {steps}", table=horizon.discount**steps * terminal)
        )
    return DecisionNetwork(nodes)
