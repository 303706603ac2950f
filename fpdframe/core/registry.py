"""Finding plugins by name through entry points. Built-in ones come the same way as any other."""

from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from fpdframe.core.environment import Environment
from fpdframe.core.errors import PluginError, unknown
from fpdframe.core.ideal_solver import IdealSolver
from fpdframe.core.learner import Learner
from fpdframe.core.wishes import WishSet

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Group: TypeAlias = Literal["wishes", "solvers", "learners", "environments"]
GROUPS: tuple[Group, ...] = get_args(Group)

_BASES: dict[Group, type] = {
    "wishes": WishSet,
    "solvers": IdealSolver,
    "learners": Learner,
    "environments": Environment,
}


@cache
def installed(group: Group) -> tuple["EntryPoint", ...]:
    """The entry points of ``fpdframe.<group>``, by name. None is imported."""
    from importlib.metadata import entry_points

    return tuple(sorted(entry_points(group=f"fpdframe.{group}"), key=lambda entry: entry.name))


def load_plugin(group: Group, name: str) -> type[Any]:
    """The class that is installed under a name in ``fpdframe.<group>``."""
    found = {entry.value: entry for entry in installed(group) if entry.name == name}
    if not found:
        raise unknown("type", name, [entry.name for entry in installed(group)])
    if len(found) > 1:
        raise PluginError(
            f"The name {name!r} is claimed by {' and '.join(found)}. Uninstall or rename one."
        )
    (entry,) = found.values()
    try:
        plugin = entry.load()
    except Exception as error:
        raise PluginError(
            f"The plugin {name!r} ({entry.value}) does not load: {type(error).__name__}: {error}. "
            "Mend or uninstall its package."
        ) from error
    if not (isinstance(plugin, type) and issubclass(plugin, _BASES[group])):
        raise PluginError(
            f"The plugin {name!r} ({entry.value}) must be a subclass of {_BASES[group].__name__}."
        )
    return plugin
