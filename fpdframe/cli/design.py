"""``fpdframe design``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fpdframe.cli.output import (
    SHOWN_ROWS,
    JsonFlag,
    ProblemArgument,
    check_outputs,
    note,
    print_json,
    print_table,
    say,
    to_json,
)
from fpdframe.core.files import write_csv, write_text

if TYPE_CHECKING:
    from fpdframe.analysis.metrics import Assessment
    from fpdframe.design.result import Design
    from fpdframe.io.problem.problem import Problem

OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write the strategy: .csv or .json."),
]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a self-contained report: .html.")
]


def design(
    problem: ProblemArgument,
    output: OutputOption = None,
    report: ReportOption = None,
    assess: Annotated[
        bool, typer.Option(help="Work out what the strategy achieves; slow on large models.")
    ] = True,
    as_json: JsonFlag = False,
) -> None:
    """Turn a log or a model, and wishes, into a strategy."""
    from fpdframe.analysis import assessment
    from fpdframe.io.problem.problem import read_problem
    from fpdframe.report.strategy import strategy_table

    outputs = (output, (".csv", ".json")), (report, (".html", ".htm"))
    check_outputs(outputs, [problem])
    stated = read_problem(problem)
    check_outputs(outputs, stated.inputs)
    result = stated.design
    metrics = assessment.assess(result, start=stated.start) if assess or report else None

    if output is not None and output.suffix.lower() == ".csv":
        write_csv(output, strategy_table(result))
    elif output is not None:
        write_text(output, to_json(_as_data(stated, metrics)) + "\n")
    if report is not None:
        from fpdframe.report.page import write_report

        write_report(
            result,
            report,
            title=stated.title,
            log=stated.log,
            start=stated.start,
            assessment=metrics,
        )
    if as_json:
        print_json(_as_data(stated, metrics))
    else:
        _print(stated, metrics)
    for written in filter(None, (output, report)):
        note(f"Wrote {written}")


def _as_data(problem: "Problem", metrics: "Assessment | None") -> dict[str, Any]:
    import attrs

    from fpdframe.report.strategy import notes

    result, source = problem.design, problem.log
    data: dict[str, Any] = {}
    if metrics is not None and metrics.verdict is not None:
        keys = "verdict", "summary", "gain", "gain_interval", "remarks", "model", "learnt"
        data = {key: getattr(metrics, key) for key in keys}
    data |= {
        "states": list(result.states),
        "actions": list(result.actions),
        "rule": result.rule(),
        "wishes": [wish.describe() for wish in result.wishes.stated()],
        "nu": result.nu,
        "completed_states": result.completed_states,
        "hopeless_states": result.hopeless_states,
        "risk": result.risk,
    }
    if source is not None:
        data |= {
            "counts": (result.model.source_log() or source).counts,
            "states_without_data": result.states_without_data,
            "final_states": result.final_states,
            "risk_bound": result.risk_bound,
            "notes": notes(result),
            "rows": source.rows,
            "transitions": len(source),
            "left_out": source.left_out,
        }
    if problem.weighting is not None:
        data["weight"] = problem.weighting.weight
    if metrics is not None:
        data["assessment"] = [attrs.asdict(metric) for metric in metrics]
    return data


def _print(problem: "Problem", metrics: "Assessment | None") -> None:
    from fpdframe.report.strategy import log_summary, span_text

    result = problem.design
    if metrics is not None and metrics.summary is not None:
        say("\n".join([metrics.summary, *metrics.remarks, ""]))
    if problem.log is not None:
        say(f"Log: {log_summary(problem.log)}")
    say(f"Wishes: {result.wishes.describe()}")
    if (model := result.model.describe_learning()) is not None:
        say("\n  ".join([f"Model: {model}", *(metrics.learnt if metrics else ())]))
    if (found := problem.weighting) is not None:
        say(f"The target is met at weight = {found.weight!r} and nu = {result.nu:g}.")
    print_rule(result)
    if metrics is not None:
        print(f"\nWhat it achieves; {span_text(result)}\n")
        print_table(*metrics.to_text())


def print_rule(result: "Design") -> None:
    """Print each state's rule, with the observations that it rests on."""
    import numpy as np

    from fpdframe.core.attributes import label_text
    from fpdframe.report.strategy import advised, notes, observations, space_name

    # Of more states than fit, those with advice come first.
    has_advice = advised(result)
    shown = np.sort(np.argsort(~has_advice, kind="stable")[:SHOWN_ROWS])
    columns = [(space_name(result.states), [label_text(result.states[s]) for s in shown.tolist()])]
    rule, possible = result.rule()[shown], result.environment.allowed[shown]
    for position, action in enumerate(result.actions):
        cells = zip(rule[:, position], possible[:, position], has_advice[shown], strict=True)
        texts = [(f"{p:.2f}" if can else "-") * bool(said) for p, can, said in cells]
        columns.append((label_text(action), texts))
    if result.counts is not None:
        columns.append(("observations", [f"{count:,}" for count in observations(result)[shown]]))
    remarks = notes(result)
    if any(remarks := [remarks[state] for state in shown.tolist()]):
        columns.append(("note", remarks))
    reason = "not allowed" if result.counts is None else "not tried, or not allowed"
    legend = "" if possible.all() else f' ("-": {reason})'
    say(f"\nThe probability of each choice of {space_name(result.actions)}{legend}\n")
    header, cells_by_column = zip(*columns, strict=True)
    print_table(header, zip(*cells_by_column, strict=True), total=len(result.states))
