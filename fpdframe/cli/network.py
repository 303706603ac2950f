"""``fpdframe network``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fpdframe.cli.output import JsonFlag, check_outputs, print_json, print_table, say
from fpdframe.core.errors import InputError, listing, located
from fpdframe.core.files import atomic_write, check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fpdframe.networks import DecisionFunction, DecisionNetwork, Prospect, Ranking, Solution
    from fpdframe.networks.display import TabularResult

_PICTURES = (".png", ".svg", ".pdf")


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def network(
    file: Annotated[Path, typer.Argument(help="An XMLBIF, GeNIe XDSL or Hugin .net file.")],
    evidence: Annotated[
        list[str] | None,
        _option("NODE=STATE", "A known state, or a decision already taken. Can be repeated."),
    ] = None,
    likelihood: Annotated[
        list[str] | None,
        _option("NODE=L1,L2", "Soft evidence: a likelihood for each state. Can be repeated."),
    ] = None,
    information: Annotated[
        str | None, _option("NODE", "Give the value of observing this node.")
    ] = None,
    at: Annotated[
        str | None, _option("DECISION", "When --information or --rank observes a node.")
    ] = None,
    control: Annotated[str | None, _option("NODE", "Give the value of setting this node.")] = None,
    observing: Annotated[
        list[str] | None,
        _option("NODE", "What --control sees in place of the parents. Can be repeated."),
    ] = None,
    blind: Annotated[bool, typer.Option("--blind", help="--control sees nothing.")] = False,
    rank: Annotated[
        bool, typer.Option("--rank", help="Rank all chance nodes by information and control.")
    ] = False,
    plot: Annotated[Path | None, _option("FILE", "Draw the network: .png, .svg or .pdf.")] = None,
    prospect: Annotated[
        bool, typer.Option("--prospect", help="List the best policy's scenarios and utilities.")
    ] = False,
    prospect_plot: Annotated[
        Path | None, _option("FILE", "Draw the best policy's distribution of utility.")
    ] = None,
    xmlbif: Annotated[Path | None, _option("FILE", "Write the network as XMLBIF.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Solve a decision network, and value information and control."""
    from fpdframe.io.networks import read_network, write_xmlbif
    from fpdframe.io.networks.parts import numbers

    if at is not None and information is None and not rank:
        raise InputError("--at needs --information or --rank.")
    if (observing or blind) and (control is None or (observing and blind)):
        raise InputError("Give either --observing or --blind, and only with --control.")
    check_outputs([(plot, _PICTURES), (prospect_plot, _PICTURES)], [file])
    if xmlbif is not None:
        check_output(xmlbif, [file])
    if plot and prospect_plot and plot.resolve() == prospect_plot.resolve():
        raise InputError(f"--plot and --prospect-plot both name {plot}. Give each its own file.")

    model = read_network(file)
    values: dict[str, dict[str, Any]] = {}
    with located(file):
        given: dict[str, Any] = _parse_evidence(evidence or [], model)
        for name, text in _parse_evidence(likelihood or [], model).items():
            if name in given:
                raise InputError(f"{name!r} has both --evidence and --likelihood. Remove one.")
            given[name] = numbers(text.replace(",", " "), name).tolist()
        solution = model.solve(given)
        if information is not None:
            decision = _only_decision(model) if at is None else at
            value = model.value_of_information(information, decision, given)
            values["information"] = {"variable": information, "decision": decision, "value": value}
        if control is not None:
            seen = [] if blind else observing or list(model.node(control).parents)
            value = model.value_of_control(control, seen, given)
            values["control"] = {"variable": control, "observing": seen, "value": value}
        ranking = model.rank_variables(at, given) if rank else None
        scenarios = model.prospect(solution.policy, given) if prospect or prospect_plot else None
        if scenarios is not None and prospect and as_json:
            values["prospect"] = {
                "distribution": list(scenarios.distribution.items()),
                "columns": scenarios.header,
                "scenarios": list(scenarios.rows()),
            }
        if plot is not None:
            _draw(model, plot)
        if scenarios is not None and prospect_plot is not None:
            _draw_prospect(scenarios, prospect_plot)
        if xmlbif is not None:
            write_xmlbif(model, xmlbif)
    (_print_json if as_json else _print_text)(solution, values, ranking)
    if scenarios is not None and prospect and not as_json:
        _print_table(scenarios)


def _parse_evidence(pairs: list[str], model: "DecisionNetwork") -> dict[str, str]:
    names = {node.name for node in model.nodes}
    given: dict[str, str] = {}
    for pair in pairs:
        # Both names and states may hold "=", as the state ">=50" does.
        splits = [(pair[:n].strip(), pair[n + 1 :].strip()) for n, c in enumerate(pair) if c == "="]
        if not splits:
            raise InputError(f"--evidence takes NODE=STATE, but got {pair!r}.")
        name, state = next((split for split in splits if split[0] in names), splits[0])
        if given.setdefault(name, state) != state:
            raise InputError(f"--evidence gives two states of {name!r}. Remove one.")
    return given


def _only_decision(model: "DecisionNetwork") -> str:
    if len(model.order) != 1:
        offer = f": one of {listing(model.order)}" if model.order else ", and there is none"
        raise InputError(f"--information needs --at with a decision{offer}.")
    return model.order[0]


def _draw(model: "DecisionNetwork", path: Path) -> None:
    from matplotlib.figure import Figure

    from fpdframe.report.network_plot import natural_size, plot_network

    figure = Figure(figsize=natural_size(model), dpi=150)
    plot_network(model, figure.add_axes((0, 0, 1, 1)))
    _save(figure, path)


def _draw_prospect(scenarios: "Prospect", path: Path) -> None:
    from matplotlib.figure import Figure

    from fpdframe.report.prospect_plot import plot_prospect

    figure = Figure(dpi=150, layout="constrained")
    plot_prospect(scenarios, figure.add_subplot())
    _save(figure, path)


def _save(figure: "Figure", path: Path) -> None:
    with atomic_write(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())


def _print_json(solution: "Solution", values: dict[str, Any], ranking: "Ranking | None") -> None:
    import attrs

    result = {
        "expected_utility": solution.expected_utility,
        "order": solution.order,
        "evidence": solution.evidence,
        "policy": {name: _as_data(function) for name, function in solution.policy.items()},
        **values,
    }
    if ranking is not None:
        result["ranking"] = [attrs.asdict(entry) for entry in ranking.entries]
    print_json(result)


def _as_data(function: "DecisionFunction") -> dict[str, Any]:
    return {
        "options": function.options,
        "observed": function.observed,
        "terms": function.terms,
        "choice": function.choice.reshape(-1),
        "values": function.values.reshape(-1, len(function.options)),
        "possible": function.possible.reshape(-1),
    }


def _print_text(solution: "Solution", values: dict[str, Any], ranking: "Ranking | None") -> None:
    from fpdframe.networks.display import SHOWN, cell_text

    lines = solution.summary
    if asked := values.get("information"):
        subject = f"{asked['variable']} at {asked['decision']}"
        lines.append(f"Value of information on {subject}: {cell_text(asked['value'])}")
    if asked := values.get("control"):
        subject = f"{asked['variable']}, observing {', '.join(asked['observing']) or 'nothing'}"
        lines.append(f"Value of control of {subject}: {cell_text(asked['value'])}")
    say("\n".join(lines))
    for function in list(solution.policy.values())[:SHOWN]:
        _print_table(function)
    if (more := len(solution.policy) - SHOWN) > 0:
        print(f"\n… and {more:,} more decisions; --json gives them all.")
    if ranking is not None:
        _print_table(ranking)
        for entry in ranking.entries:
            for remark in entry.remarks:
                say(remark)


def _print_table(table: "TabularResult") -> None:
    from fpdframe.networks.display import cell_text

    say(f"\n{table.caption}")
    rows = (list(map(cell_text, row)) for row in table.rows())
    print_table(table.header, rows, total=len(table), left=0)
