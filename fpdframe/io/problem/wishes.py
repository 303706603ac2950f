"""The wishes of a problem file, and its other plugins."""

import inspect
import operator
from collections.abc import Mapping
from functools import reduce
from typing import Any

from fpdframe.core.arrays import check_number
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, located
from fpdframe.core.registry import Group, load_plugin
from fpdframe.core.theory import Remembering
from fpdframe.core.wishes import WishSet, cost_of, desirability_of, within
from fpdframe.io.problem.fields import call_with


def sum_of(tables: list[dict[str, Any]]) -> WishSet:
    """The sum of the wishes."""
    return reduce(operator.add, (wish_of(*each) for each in enumerate(tables, 1)))


def wish_of(number: int, table: dict[str, Any]) -> WishSet:
    """The wish with this number, from 1."""
    with located(f"wish {number}"):
        if "target" in table:
            check_number("target", table["target"])
            if "weight" in table:
                raise InputError("A target sets the weight, so give only one of the two.")
        fields, inner = without_target(table), table.get("wishes")
        if isinstance(inner, list) and inner and all(isinstance(each, dict) for each in inner):
            if any("target" in each for each in inner):
                raise InputError("Give the target to the outer wish.")
            fields["wishes"] = [wish_of(*each) for each in enumerate(inner, 1)]
            kind = load_plugin("wishes", str(table.get("type")))
            taken = inspect.signature(kind).parameters.get("wishes")
            if taken is None or taken.kind is not taken.VAR_POSITIONAL:
                fields["wishes"] = reduce(operator.add, fields["wishes"])
        wish: WishSet = plugin_of("wishes", fields)
        return wish


def check_alone(number: int, table: dict[str, Any], model: Environment) -> None:
    """Try a wish alone, so that an unknown label is an error of this wish and not of the sum."""
    for wish in within(wish_of(number, table)):
        with located(f"wish {number}"):
            wish.target(model)
            wish.forbidden_states(model)
            wish.forbidden_actions(model)
            if isinstance(wish, Remembering):
                wish.automaton(model)
            elif not (wish.plans_ahead or wish.parts()):
                desirability_of(wish, model, signed=True)
                cost_of(wish, model, signed=True)


def without_target(table: dict[str, Any]) -> dict[str, Any]:
    """A wish's own keys."""
    return {key: value for key, value in table.items() if key != "target"}


def plugin_of(group: Group, table: Mapping[str, Any], **given: Any) -> Any:
    """The plugin that a table names by its ``type``."""
    fields = dict(table)
    if "type" not in fields:
        raise InputError("The key 'type' is missing. `fpdframe plugins` lists the types.")
    return call_with(load_plugin(group, fields.pop("type")), fields, **given)
