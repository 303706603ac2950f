"""``fpdframe plugins``."""

from fpdframe.cli.output import JsonFlag, print_json, print_table
from fpdframe.core.errors import PluginError


def plugins(as_json: JsonFlag = False) -> None:
    """List the installed wishes, solvers, learners and environments."""
    from fpdframe.core.registry import GROUPS, installed, load_plugin

    found: dict[str, list[dict[str, str | None]]] = {group: [] for group in GROUPS}
    for group in GROUPS:
        for entry in installed(group):
            summary = problem = None
            try:
                summary = (load_plugin(group, entry.name).__doc__ or "").strip().split("\n")[0]
            except PluginError as error:
                problem = str(error)
            found[group].append(
                {"name": entry.name, "class": entry.value, "summary": summary, "error": problem}
            )
    if as_json:
        print_json(found)
        return
    rows = [
        (group, str(each["name"]), each["error"] or str(each["summary"]).replace("``", ""))
        for group, members in found.items()
        for each in members
    ]
    print_table(["group", "type", "what it is"], rows, left=3)
