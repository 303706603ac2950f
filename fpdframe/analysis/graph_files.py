"""Writing a reachability graph as GraphML or DOT, with users' labels as plain text."""

import io
import json
from typing import TYPE_CHECKING, Any

from fpdframe.core.attributes import label_text
from fpdframe.core.files import PathLike, write_text
from fpdframe.core.text import printable

if TYPE_CHECKING:
    import networkx as nx

_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def write_graphml(graph: "nx.DiGraph", path: PathLike) -> None:
    """Write GraphML, in which a node's id is its label's text, made distinct if need be."""
    import networkx as nx

    names = {node: printable(label_text(node)) for node in graph}
    if len(set(names.values())) < len(names):
        names = {node: f"{position}: {names[node]}" for position, node in enumerate(names)}
    flat = nx.relabel_nodes(graph, names)
    for _, _, edge in flat.edges(data=True):
        chances = {label_text(action): chance for action, chance in edge["actions"].items()}
        edge["actions"] = json.dumps(chances)
    nx.write_graphml(flat, stream := io.BytesIO())
    write_text(path, stream.getvalue().decode().replace(">inf</data>", ">INF</data>"))


def write_dot(graph: "nx.DiGraph", path: PathLike) -> None:
    """Write DOT, with a double border on ideal states and a filled box for traps."""
    ids = {node: position for position, node in enumerate(graph)}
    lines = ["digraph reachability {", "  rankdir=LR;"]
    for node, data in graph.nodes(data=True):
        look = ", peripheries=2" * data["ideal"] + ", shape=box, style=filled" * data["trap"]
        lines.append(f'  {ids[node]} [label="{_dot(node)}"{look}];')
    for source, target, edge in graph.edges(data=True):
        text = "\\n".join(f"{_dot(name)}: {chance:.3g}" for name, chance in edge["actions"].items())
        lines.append(f'  {ids[source]} -> {ids[target]} [label="{text}"];')
    write_text(path, "\n".join([*lines, "}", ""]))


def _dot(label: Any) -> str:
    return printable(label_text(label)).translate(_DOT_ESCAPES)
