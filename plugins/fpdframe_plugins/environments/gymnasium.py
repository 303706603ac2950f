"""Gymnasium's discrete environments: as tables, and live."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, final

import attrs
import numpy as np
from scipy import sparse

from fpdframe import (
    Array,
    Environment,
    InputError,
    Label,
    Mask,
    Positions,
    as_finite,
    check_count,
    import_extra,
)

if TYPE_CHECKING:
    from fpdframe import Agent


#: Wrappers that change no step, and the time limit, which is no part of the model.
_HARMLESS = "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "TimeLimit"


def _wrappers(made: Any) -> list[Any]:
    return [] if made is made.unwrapped else [made, *_wrappers(made.env)]


def _copied(options: dict[str, Any]) -> dict[str, Any]:
    return dict(options)


class _Table(NamedTuple):
    states: list[Label]
    actions: range
    transitions: Any
    rewards: Array
    start: Array


@final
@attrs.frozen(slots=False, eq=False)
class GymnasiumModel(Environment):
    """The table of a tabular Gymnasium environment, such as Taxi or FrozenLake.

    States and actions keep Gymnasium's numbers. A ``terminated`` step ends the episode. It leads
    to the state that Gymnasium names if that state only stays put and pays nothing, and otherwise
    to an added last state, ``"end"``. Time limits are no part of the model.

    Args:
        id: The registered name, such as ``"FrozenLake-v1"``.
        options: Keyword arguments for the environment, such as ``{"map_name": "8x8"}``.
        restart: Follow the end of an episode with a new one, where otherwise the process stays.
    """

    id: str
    options: dict[str, Any] = attrs.field(factory=dict, converter=_copied)
    restart: bool = False

    def spaces(self) -> tuple[list[Label], range]:
        return self._table.states, self._table.actions

    def tabulate(self) -> Any:
        return self._table.transitions

    @property
    def rewards(self) -> Array:
        """The ``(S, A)`` expected reward of each action."""
        return self._table.rewards

    @property
    def start(self) -> Array:
        """The distribution of an episode's first state."""
        return self._table.start

    @cached_property
    def _table(self) -> _Table:
        with self._make() as made:
            world = made.unwrapped
        if not hasattr(world, "P") or not hasattr(world, "initial_state_distrib"):
            raise InputError(
                f"{self.id} does not publish its transitions as P and initial_state_distrib. "
                "Learn it with an agent, through run_in_gymnasium."
            )
        unseen = [type(each).__name__ for each in _wrappers(made)]
        unseen += ["fickle_passenger"] * bool(getattr(world, "fickle_passenger", False))
        for name in (name for name in unseen if name not in _HARMLESS):
            raise InputError(
                f"{self.id} has {name}, whose effect is not in the table that it publishes. "
                "Learn it with an agent, through run_in_gymnasium."
            )
        first, least = (
            int(getattr(x, "start", 0)) for x in (made.observation_space, made.action_space)
        )
        count, actions = len(world.P), len(world.P[first])
        outcomes = [
            (state * actions + action, chance, target - first, *rest)
            for state in range(count)
            for action in range(actions)
            for chance, target, *rest in world.P[first + state][least + action]
        ]
        rows, chances, targets, rewards, ended = map(np.array, zip(*outcomes, strict=True))
        sources, ended = rows // actions, ended.astype(bool)

        # The last of these states is "end". It is dropped if no episode needs it.
        final = np.ones(count + 1, dtype=bool)
        final[sources[(targets != sources) | (rewards != 0)]] = False
        targets = np.where(ended & ~final[targets], count, targets)
        final &= np.isin(np.arange(count + 1), targets[ended])
        states: list[Label] = [*range(first, first + count), *["end"] * int(final[count])]
        start, final = (
            np.append(world.initial_state_distrib[-count:], 0)[: len(states)],
            final[: len(states)],
        )

        shape, going = (len(states) * actions, len(states)), ~final[sources]
        moves = sparse.csr_array((chances[going], (rows[going], targets[going])), shape)
        after = sparse.diags_array(final.astype(float), format="csr")
        if self.restart:
            after = sparse.kron(final[:, None], sparse.csr_array(start[None, :]), format="csr")
        transitions = moves + after[np.repeat(np.arange(len(states)), actions)]
        paid = np.bincount(rows, chances * rewards, shape[0]).reshape(-1, actions)
        return _Table(
            states,
            range(least, least + actions),
            transitions,
            as_finite("rewards", paid),
            as_finite("start", start),
        )

    def _make(self) -> Any:
        gymnasium = import_extra("gymnasium", "gymnasium")
        # Gymnasium would import the module before a colon, and a problem file never runs code.
        if ":" in self.id:
            raise InputError(f"id must be a registered name, with no module, but is {self.id!r}.")
        try:
            return gymnasium.make(self.id, **self.options)
        except (gymnasium.error.Error, ImportError, TypeError, KeyError, ValueError) as error:
            raise InputError(f"Gymnasium cannot make {self.id!r}: {error}") from error


class Rollout(NamedTuple):
    """What happened at each step in a live environment."""

    #: The observation that was acted on.
    states: Positions
    #: The action taken.
    actions: Positions
    #: Gymnasium's reward.
    rewards: Array
    #: Whether the step was the last of its episode.
    ended: Mask


def run_in_gymnasium(agent: "Agent", world: Any, steps: int, seed: int | None = None) -> Rollout:
    """Let an agent act and learn in a live environment, which is reset after each episode.

    Args:
        agent: Its labels of states and actions must be Gymnasium's numbers. It observes every
            step, but not the resets.
        world: A ``gymnasium.Env`` whose observations and actions are ``Discrete``.
        steps: The number of steps, over all episodes.
        seed: Seeds the first reset.
    """
    check_count("steps", steps)
    discrete = import_extra("gymnasium.spaces", "gymnasium").Discrete
    for kind, space in (("observations", world.observation_space), ("actions", world.action_space)):
        if not isinstance(space, discrete):
            raise InputError(
                f"An agent needs Discrete {kind}, but these are {space}. "
                "Bin them with one of Gymnasium's wrappers."
            )
    history = []
    state = int(world.reset(seed=seed)[0])
    for _ in range(steps):
        action = agent.act(state)
        observed, reward, terminated, truncated, _ = world.step(action)
        agent.observe(state, action, int(observed))
        history.append((state, action, float(reward), ended := bool(terminated or truncated)))
        state = int(world.reset()[0] if ended else observed)
    return Rollout(*map(np.array, zip(*history, strict=True)))
