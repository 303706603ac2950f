"""A problem file as objects: a log or a model, wishes, and the settings of the design."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, final

import attrs

from fpdframe.core.attributes import Label, as_label
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, located
from fpdframe.core.files import PathLike, files_in
from fpdframe.core.learner import Learner
from fpdframe.core.log import Log
from fpdframe.core.registry import load_plugin
from fpdframe.core.theory import Remembering, StatedRule, found_in
from fpdframe.core.wishes import WishSet, ideal_in
from fpdframe.design.logged import LoggedModel
from fpdframe.design.result import Design
from fpdframe.designer import Designer
from fpdframe.dynamics.grid import cut_for
from fpdframe.io.problem.document import SOURCE_SECTIONS, Document, read_document, with_changes
from fpdframe.io.problem.fields import call_with
from fpdframe.io.problem.gaussian import GaussianProblem
from fpdframe.io.problem.wishes import check_alone, plugin_of, sum_of, wish_of, without_target

if TYPE_CHECKING:
    from fpdframe.analysis.weights.compromise import Compromise
    from fpdframe.analysis.weights.targets import Weighting
    from fpdframe.analysis.weights.trade_offs import Family


@attrs.frozen
class _Settings:
    """The ``[design]`` section."""

    look_ahead: bool | None = None
    attain: float | None = None
    discount: float | None = None
    temperature: float | None = None
    reference: Any = None
    nu: float = 1.0
    horizon: int = 100
    start: Any = None


def read_problem(path: PathLike) -> "Problem | GaussianProblem":
    """Read a problem file, and the log or the model that it names. It never runs code."""
    path = Path(path)
    with located(path):
        document = read_document(path)
        if document.get("environment", {}).get("type") == "gaussian":
            return GaussianProblem.of(path, document)
        return Problem(path, document, _read_source(path, document))


def read_tabular(path: PathLike) -> "Problem":
    """The same, for the commands that need finite states."""
    if isinstance(problem := read_problem(path), GaussianProblem):
        raise InputError(f"{path}: a Gaussian problem can only be designed and simulated.")
    return problem


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class Problem:
    """What a problem file states. :func:`read_problem` makes one."""

    #: The problem file.
    path: Path
    _document: Document
    #: The log or the model.
    source: Log | Environment

    def __attrs_post_init__(self) -> None:
        # Every mistake is found now, once, and placed.
        tables = self._document["wishes"]
        _ = self._settings, self.model, self.start
        if "learner" in self._document:
            _ = self._learner
        for number, table in enumerate(tables, 1):
            check_alone(number, table, self.model)
        self._designer(tables)

    @property
    def title(self) -> str:
        """The file's ``title``, or else its name."""
        return str(self._document.get("title", self.path.stem))

    @property
    def inputs(self) -> list[Path]:
        """The files that were read."""
        section = self._document.get("log") or self._document["environment"]
        named = "file" in section and "type" not in section
        return [self.path, *(_files(self.path, section["file"]) if named else ())]

    @property
    def log(self) -> Log | None:
        """The log, if the problem has one."""
        return self.source if isinstance(self.source, Log) else None

    @property
    def targets(self) -> dict[int, float]:
        """The target of each wish that has one, by its position from 0."""
        return {
            place: each["target"]
            for place, each in enumerate(self._document["wishes"])
            if "target" in each
        }

    @cached_property
    def model(self) -> Environment:
        """The given model, or the one that is learnt from the log."""
        if not isinstance(self.source, Log):
            return self.source
        learner = self._designer(self._document["wishes"]).learner
        return LoggedModel(
            learner.offline_model(), (learner.experience() or self).log or self.source
        )

    @cached_property
    def start(self) -> Label | None:
        """The first state, if the file names one."""
        start, states = self._settings.start, self.model.states
        if start is None:
            return None
        with located("start"):
            label = states.parse(start) if isinstance(start, str) else as_label(start)
            return as_label(states[states.index(label)])

    @cached_property
    def compromise(self) -> "Compromise | None":
        """The strategy that meets the targets, unless there is none or a weight is searched for."""
        from fpdframe.analysis.weights.compromise import meet_targets

        if not self.targets or self._searches_weight:
            return None
        with located(self.path):
            designer = self._designer(self._document["wishes"])
            return meet_targets(designer, self.targets, start=self.start)

    @cached_property
    def weighting(self) -> "Weighting | None":
        """The weight that was found for the wish that has a ``target``, if just one has."""
        from fpdframe.analysis.weights.targets import Weighting, find_weight

        if len(self.targets) != 1:
            return None
        ((position, target),) = self.targets.items()
        if (met := self.compromise) is not None:
            return Weighting(
                met.weights[position], met.achieved[position], met.designer, met.design
            )
        with located(self.path):
            return find_weight(self.family(position), target, wish=position, start=self.start)

    @cached_property
    def designer(self) -> Designer:
        """The Designer that the file describes."""
        found = self.weighting or self.compromise
        return found.designer if found else self._designer(self._document["wishes"])

    @cached_property
    def design(self) -> Design:
        """Its design."""
        found, designer = self.weighting or self.compromise, self.designer
        with located(self.path):
            return found.design if found else designer.design()

    @property
    def _searches_weight(self) -> bool:
        """Whether one target is met by its weight, which keeps the exploring or the objective that
        the file asks for."""
        from fpdframe.analysis.weights.compromise import own_objective

        tables = [self._document["wishes"][place] for place in self.targets]
        if len(tables) > 1 or wish_of(1, tables[0]).forbidden_states(self.model) is not None:
            return False
        wishes = self._designer(self._document["wishes"]).wishes
        learns = self.log is None and "learner" in self._document
        explores = learns or bool(self._document.get("design", {}).keys() - {"start", "horizon"})
        is_plain = not found_in(wishes, Remembering) and ideal_in(wishes) is None
        return (explores and is_plain) or own_objective(wishes, self.targets) is not None

    def family(self, wish: int = -1, *others: int) -> "Family":
        """A function from the weights of some wishes, counted from 0, to the Designer."""
        count = len(self._document["wishes"])
        for place in sorted(set(self.targets) - {each % count for each in (wish, *others)}):
            raise InputError(
                f"Wish {place + 1} has a target, which other weights would not keep. Give it a "
                "weight while you choose those."
            )

        def designer(*weights: float) -> Designer:
            tables = list(self._document["wishes"])
            for place, weight in zip((wish, *others), weights, strict=True):
                tables[place] = without_target(tables[place]) | {"weight": weight}
            return self._designer(tables)

        return designer

    @property
    def wishes(self) -> list[WishSet]:
        """Each wish as the file states it."""
        return [wish_of(*each) for each in enumerate(self._document["wishes"], 1)]

    def closed_loop(self, learn: bool | None = None) -> Designer:
        """The Designer for simulating in :attr:`model`.

        Args:
            learn: Whether the agent learns as it goes, starting from the log or from nothing.
                By default it does if the file has a ``[learner]``, and else follows the design.
        """
        if not ("learner" in self._document if learn is None else learn):
            designer, whole = self.designer, self.design.unfolded
            allowed = whole.environment.allowed.reshape(-1, *self.design.model.shape).any(axis=0)
            return attrs.evolve(designer, model=self.design.model.restricted(allowed))
        designer = self.designer
        if (met := self.compromise) is not None:  # a learner goes by the targets' multipliers
            tables = [without_target(table) for table in self._document["wishes"]]
            for place in self.targets:
                if wish_of(1, tables[place]).forbidden_states(self.model) is None:
                    tables[place] |= {"weight": max(met.weights[place], 0.0)}
            designer = self._designer(tables)
        return designer if self.log is not None else attrs.evolve(designer, model=self._learner)

    def varied(self, changes: Mapping[str, Any]) -> "Problem":
        """The problem with other values at paths such as ``wishes.2.weight`` or ``design.nu``."""
        with located(self.path):
            document = with_changes(self._document, changes)
            same = all(document.get(name) == self._document.get(name) for name in SOURCE_SECTIONS)
            source = self.source if same else _read_source(self.path, document)
            return Problem(self.path, document, source)

    def __repr__(self) -> str:
        return f"Problem({str(self.path)!r})"

    @cached_property
    def _settings(self) -> _Settings:
        with located("[design]"):
            return call_with(_Settings, self._document.get("design", {}))

    @cached_property
    def _learner(self) -> Learner:
        table = {"type": "dirichlet"} | self._document.get("learner", {})

        def blank(source: Log | Environment) -> Learner:
            with located("[learner]"):
                learner: Learner = plugin_of(
                    "learners", table, states=source.states, actions=source.actions
                )
            return learner

        learner = blank(self.source)
        if (log := self.log) is not None:
            is_fine = learner.on_cells(log.states, log.actions) is not None
            learner = blank(log := cut_for(log, sum_of(self._document["wishes"]), fine=is_fine))
            learner.observe_log(log)
        return learner

    def _designer(self, tables: list[dict[str, Any]]) -> Designer:
        settings = self._settings
        wishes = sum_of(tables)
        with located("[design]"):
            source = (
                self._learner
                if self.log is not None and "learner" in self._document
                else self.source
            )
            return Designer(source, _planned(wishes, settings), settings.horizon, settings.nu)


def _planned(wishes: WishSet, settings: _Settings) -> WishSet:
    """The wishes, looking ahead unless the file says otherwise or they state their own ideal."""
    states_ideal = ideal_in(wishes) is not None or bool(found_in(wishes, StatedRule))
    if settings.temperature is not None or settings.reference is not None:
        if settings.look_ahead is not None or settings.attain is not None:
            raise InputError("A temperature takes the place of look_ahead and attain. Remove them.")
        given = {key: getattr(settings, key) for key in ("temperature", "reference", "discount")}
        keys = {key: value for key, value in given.items() if value is not None}
        controlled: WishSet = load_plugin("wishes", "kl-control")(wishes, **keys)
        return controlled
    options: dict[str, Any] = {} if settings.attain is None else {"attain": settings.attain}
    if settings.discount is not None:
        from fpdframe.mdp import Discounted

        options["criterion"] = Discounted(settings.discount)
    if not states_ideal if settings.look_ahead is None else settings.look_ahead:
        planned: WishSet = load_plugin("wishes", "look-ahead")(wishes, **options)
        return planned
    if options:
        raise InputError("attain and discount belong to look-ahead, which is off. Remove them.")
    return wishes


def _read_source(path: Path, document: Document) -> Log | Environment:
    name = "log" if "log" in document else "environment"
    with located(f"[{name}]"):
        table = dict(document[name])
        if name == "environment" and ("type" in table or "file" not in table):
            model: Environment = plugin_of("environments", table)
            model.expect([0.0] * len(model.states))  # builds and checks it
            return model
        files = _files(path, table.pop("file", None))
        for file in (file for file in files if not file.exists()):
            raise InputError(
                f"There is no file {str(file)!r}. Its path starts at the problem file."
            )
    if name == "environment":
        from fpdframe.io.transition_table import read_environment

        return call_with(read_environment, table, path=files)
    from fpdframe.io.logs.reading import read_log

    columns = {name: document.get(name, {}) for name in ("states", "context", "actions")}
    return call_with(read_log, table, source=files, **columns)


def _files(problem: Path, named: Any) -> list[Path]:
    names = named if isinstance(named, list) else [named]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("The key 'file' must name the table, as in file = \"log.csv\".")
    return files_in([problem.parent / name.replace("\\", "/") for name in names])
