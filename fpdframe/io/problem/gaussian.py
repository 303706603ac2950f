"""A problem file whose environment is linear-Gaussian."""

import operator
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, final

import attrs

from fpdframe.core.errors import InputError, located
from fpdframe.gaussian import (
    GaussianDesign,
    GaussianDesigner,
    GaussianIdeal,
    GaussianModel,
    GaussianRegression,
)
from fpdframe.io.problem.document import Document
from fpdframe.io.problem.fields import call_with
from fpdframe.io.problem.wishes import wish_of


@attrs.frozen
class _Settings:
    horizon: Any = None
    nu: float = 1.0
    start: Any = None


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class GaussianProblem:
    """What :func:`read_problem` gives for an environment of the type ``gaussian``."""

    #: The problem file.
    path: Path
    #: The Designer that it describes.
    designer: GaussianDesigner
    #: The model.
    model: GaussianModel
    #: The first readings, if the file has them.
    start: Any
    _learner: Document | None

    @classmethod
    def of(cls, path: Path, document: Document) -> "GaussianProblem":
        """From the file's contents."""
        with located("[environment]"):
            model = call_with(GaussianModel, _keys(document["environment"]), learnt_from=None)
        tables = document["wishes"]
        if any("target" in table for table in tables):
            raise InputError("A Gaussian design takes weights, and no target.")
        wishes: Any
        if len(tables) == 1 and tables[0].get("type") == "gaussian-ideal":
            with located("wish 1"):
                wishes = call_with(GaussianIdeal, _keys(tables[0]), bands=())
        else:
            wishes = reduce(operator.add, (wish_of(*each) for each in enumerate(tables, 1)))
        with located("[design]"):
            settings = call_with(_Settings, document.get("design", {}))
            designer = GaussianDesigner(model, wishes, settings.horizon, settings.nu)
        designer.wishes.ideal(model)
        return cls(path, designer, model, settings.start, document.get("learner"))

    @cached_property
    def design(self) -> GaussianDesign:
        """Its design."""
        with located(self.path):
            return self.designer.design()

    def closed_loop(self, learn: bool | None = None) -> GaussianDesigner:
        """The Designer for simulating. By default it learns if the file has a ``[learner]``."""
        if not (self._learner is not None if learn is None else learn):
            return self.designer
        with located(self.path), located("[learner]"):
            names = {"states": self.model.states, "actions": self.model.actions}
            learner = call_with(GaussianRegression, self._learner or {}, **names)
        return attrs.evolve(self.designer, model=learner)


def _keys(table: Document) -> Document:
    return {key: value for key, value in table.items() if key != "type"}
