"""The abstract class that turns observed transitions into a model."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, final

import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Label
from fpdframe.core.cells import locate
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, PluginError
from fpdframe.core.labelled import Labelled
from fpdframe.core.log import Log
from fpdframe.core.space import Space

#: Optimism is down to a quarter once an action was tried about this share of ``ln(steps)`` times.
_DOUBT = 0.25


class Exploration(NamedTuple):
    """What an agent that looks ahead plans on."""

    #: The model: the learner's own, a draw from its posterior, or any other.
    model: Environment
    #: ``(S, A)``: a bonus on each reward, as a share of the span of the wishes' ``ρ``.
    optimism: Array | float = 0.0

    @classmethod
    def by_counts(cls, model: Environment, counts: Array) -> "Exploration":
        """Optimism that fades with the square of an action's count, and slowly returns.

        A plan then goes as far as it must to try what is little known (as in R-max, Brafman and
        Tennenholtz 2002), and soon stops paying for it even where rewards are rare.
        """
        enough = 1 + _DOUBT * math.log1p(counts.sum())
        return cls(model, (enough / (enough + counts)) ** 2)


class Learner(Labelled, ABC):
    """Keeps a model of the world up to date as transitions are seen.

    A subclass implements :meth:`update` and :meth:`model`. To let an agent that uses it be
    saved, it also implements :meth:`snapshot` and :meth:`restore`.
    """

    #: False if updates never change the model, so that an agent need design only once.
    learns: bool = True

    @abstractmethod
    def update(self, state: int, action: int, next_state: int) -> None:
        """Learn from one transition, given by positions."""

    @abstractmethod
    def model(self) -> Environment:
        """The current model, which later updates must leave unchanged."""

    def observe(self, state: Label, action: Label, next_state: Label) -> None:
        """Learn from one transition, given by labels."""
        states = self.states
        self.update(states.index(state), self.actions.index(action), states.index(next_state))
        self.forget_logs()

    def update_readings(self, state: Array, action: Array, next_state: Array) -> None:
        """Learn from one transition, given as readings in the order of the attributes.

        A label is its position. Override this to use the readings; those of a log are its
        ``readings``. By default each goes to :meth:`update` as the position of its cell.
        """
        cells = locate(self.states, np.array([state, next_state])).tolist()
        if min(cells) >= 0:
            self.update(
                cells[0], int(locate(self.actions.with_attributes(), action[None])[0]), cells[1]
            )

    def on_cells(self, states: Space, actions: Space) -> "Learner | None":
        """This learner for other cells of the same measurements, if it can be moved to them."""
        return None

    def patience(self) -> float:
        """After how many steps an agent's plan is stale, even if no row's counts have doubled."""
        return math.inf

    def observe_log(self, log: Log) -> None:
        """Learn from every transition of a log, in order, and remember it for assessments."""
        for mine, logged in ((self.states, log.states), (self.actions, log.actions)):
            if logged != mine:
                raise InputError(
                    f"The log's {logged.kind}s are {logged!r}, but the learner's are {mine!r}. "
                    "Build the learner from log.states and log.actions."
                )
        blank, logs = self._taught or (copy.deepcopy(self), ())
        self.update_all(log)
        vars(self)["_taught"] = blank, (*logs, log)

    def experience(self) -> "Experience | None":
        """The logs that were observed, with this learner as it was before; ``None`` if unknown."""
        return (
            None
            if self._taught is None
            else Experience(self._taught[0], Log.joined(self._taught[1]))
        )

    def forget_logs(self) -> None:
        """Note that the learner knows more than its logs, so that they cannot stand for it."""
        vars(self).pop("_taught", None)
        vars(self).pop("is_default", None)

    @cached_property
    def is_default(self) -> bool:
        """Whether nobody chose this learner, so that a Designer may take a better one."""
        return False

    def update_all(self, log: Log) -> None:
        """Call :meth:`update` for each transition. Override it to learn a whole log at once."""
        columns = log.state.tolist(), log.action.tolist(), log.next_state.tolist()
        for transition in zip(*columns, strict=True):
            self.update(*transition)

    def offline_model(self) -> Environment:
        """The model for a strategy that will not go on learning; by default, :meth:`model`.

        An agent gains by trying what it does not know. A strategy that is handed over does not,
        so a learner may be more cautious here.
        """
        return self.model()

    def explore(self) -> Exploration:
        """What an agent that looks ahead plans on; by default :meth:`model`, with no optimism.

        The agent adds no tries of its own. Limits are judged on :meth:`model`, whatever this gives.
        """
        return Exploration(self.model())

    @cached_property
    def random(self) -> np.random.Generator:
        """The generator for any draws. An agent puts its own here, so that a seed repeats a run."""
        return np.random.default_rng(0)

    def tracker(self, values: Array) -> Callable[[int], Sequence[float]]:
        """A function from a state's position to ``model().expect(values)[state]``, kept current.

        Override it where one state's rows are cheaper to get than the whole model.
        """
        return lambda state: self.model().expect(values)[state].tolist()

    def snapshot(self) -> dict[str, NDArray[Any]] | None:
        """All that was learnt, as named arrays of numbers; ``None`` if it cannot be saved."""
        return None

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Replace all that was learnt by a :meth:`snapshot`."""
        raise cannot_be_saved(self)

    @cached_property
    def _taught(self) -> "tuple[Learner, tuple[Log, ...]] | None":
        return None

    def _labels_of(self, side: int) -> Space:
        model = self.model()
        return (model.states, model.actions)[side]


class Experience(NamedTuple):
    """What it takes to teach a learner again, on a part of what it saw."""

    #: The learner before it saw the log.
    blank: Learner
    #: The log.
    log: Log

    def relearn(self, log: Log) -> Learner:
        """A learner of the same kind that has seen this log instead."""
        learner = copy.deepcopy(self.blank)
        learner.observe_log(log)
        return learner


@final
class Known(Learner):
    """A model that is given, in the place of a learner."""

    learns = False

    def __init__(self, model: Environment) -> None:
        self._model = model

    def update(self, state: int, action: int, next_state: int) -> None:
        return

    def model(self) -> Environment:
        return self._model

    def snapshot(self) -> dict[str, NDArray[Any]]:
        return {}

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        return

    def __deepcopy__(self, memo: dict[int, Any]) -> "Known":
        return self


def cannot_be_saved(learner: Learner) -> PluginError:
    """The error for a learner that has no snapshot."""
    return PluginError(
        f"{type(learner).__name__} cannot be saved or resumed: "
        "give it the methods snapshot and restore."
    )


def snapshot_of(learner: Learner) -> dict[str, NDArray[Any]] | None:
    """A learner's snapshot, checked."""
    if (snapshot := learner.snapshot()) is None:
        return None
    if not isinstance(snapshot, Mapping) or not all(
        isinstance(each, np.ndarray) and not each.dtype.hasobject for each in snapshot.values()
    ):
        raise PluginError(
            f"{type(learner).__name__}.snapshot must return a dict of NumPy arrays that hold no "
            'objects, such as {"counts": self.counts.copy()}.'
        )
    return snapshot
