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
from fpdframe.core.errors import InputError
from fpdframe.core.files import write_csv, write_text

if TYPE_CHECKING:
    from fpdframe.design.result import Design
    from fpdframe.io.problem.problem import Problem
    from fpdframe.report.summary import Summary

OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write the rule's table: .csv or .json."),
]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a self-contained report: .html.")
]


SaveOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a strategy that acts on readings: .json.")
]

#: A table with more rows runs past a screen, so simple rules are printed in its place.
_SCREEN = 40
#: A column for each of more actions would not fit a line, so a state's choices are listed instead.
_MOST_COLUMNS = 20


def design(
    problem: ProblemArgument,
    output: OutputOption = None,
    report: ReportOption = None,
    save: SaveOption = None,
    simple: Annotated[
        bool,
        typer.Option("--simple", help="Take the simple rules as the strategy, in every output."),
    ] = False,
    assess: Annotated[
        bool, typer.Option(help="Work out what the strategy achieves; slow on large models.")
    ] = True,
    as_json: JsonFlag = False,
) -> None:
    """Turn a log or a model, and wishes, into a strategy."""
    from fpdframe.io.problem.gaussian import GaussianProblem
    from fpdframe.io.problem.problem import read_problem
    from fpdframe.report.strategy import strategy_table, without_ending
    from fpdframe.report.summary import Summary

    outputs = (output, (".csv", ".json")), (report, (".html", ".htm")), (save, (".json",))
    check_outputs(outputs, [problem])
    if save is not None and output is not None and save.resolve() == output.resolve():
        raise InputError(f"--save and --output both name {save}. Give each its own file.")
    if isinstance(stated := read_problem(problem), GaussianProblem):
        from fpdframe.cli import gaussian

        gaussian.refuse(report=report, simple=simple)
        gaussian.design(stated, output, save, assess, as_json)
        return
    check_outputs(outputs, stated.inputs)
    is_long = not as_json and without_ending(stated.design.unfolded.states)[0].sum() > _SCREEN
    found = Summary.of(
        stated.design, stated.start, assess or bool(report), is_long or simple or bool(report)
    )
    found = found.simplified() if simple else found

    if output is not None and output.suffix.lower() == ".csv":
        write_csv(output, strategy_table(found.design))
    elif output is not None:
        write_text(output, to_json(_as_data(stated, found)) + "\n")
    if save is not None:
        found.design.strategy().save(save)
    if report is not None:
        from fpdframe.report.page import write_page

        write_page(found, report, stated.title, stated.log, stated.targets)
    if as_json:
        print_json(_as_data(stated, found))
    else:
        _print(stated, found, is_long or simple)
    for written in filter(None, (output, save, report)):
        note(f"Wrote {written}")


def _as_data(problem: "Problem", found: "Summary") -> dict[str, Any]:
    import attrs

    from fpdframe.analysis.outcomes import needs_course
    from fpdframe.report.strategy import notes

    result, metrics, source = found.design, found.assessment, problem.log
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
    if problem.compromise is not None:
        met = problem.compromise
        data["targets"] = [
            {
                "wish": place + 1,
                "target": target,
                "achieved": met.achieved[place],
                "weight": met.weights[place],
            }
            for place, target in problem.targets.items()
        ]
    if needs_course(result):
        whole = result.unfolded
        rules = [whole.applied_rule(t) for t in range(whole.steps + 1)]
        data["unfolded"] = {"states": list(whole.states), "rules": rules}
    if found.rules is not None and found.rules.design is result:
        data["rules"] = found.rules.lines
    if metrics is not None:
        data["assessment"] = [attrs.asdict(metric) for metric in metrics]
    return data


def _print(problem: "Problem", found: "Summary", as_rules: bool) -> None:
    from fpdframe.report.strategy import (
        log_summary,
        source_of_learnt,
        space_name,
        span_text,
        variation_text,
    )

    result, metrics = found.design, found.assessment
    if metrics is not None and metrics.summary is not None:
        say("\n".join([metrics.summary, *metrics.remarks, ""]))
    if problem.log is not None:
        say(f"Log: {log_summary(problem.log)}")
    say(f"Wishes: {result.wishes.describe()}")
    if (model := result.model.describe_learning()) is not None:
        say(f"Model: {model}")
        if metrics is not None and metrics.learnt:
            lines = filter(None, [source_of_learnt(result, metrics), *metrics.learnt])
            say("\n".join(f"  {line}" for line in lines))
    if problem.compromise is not None:
        for place, target in problem.targets.items():
            wish, achieved = result.wishes.stated()[place], problem.compromise.achieved[place]
            say(f"The target {target:g} for {wish.describe()} is met, at {achieved:.4g}.")
    elif problem.weighting is not None:
        say(f"The target is met at weight = {problem.weighting.weight!r} and nu = {result.nu:g}.")
    if as_rules and found.rules is not None:
        say(f"\nThe choice of {space_name(result.actions)}, in simple rules\n")
        if varies := variation_text(result):
            say(f"{varies}\n")
        say("\n".join([*(f"  {line}" for line in found.rules.lines), "", *found.worth_of_rules()]))
    elif _is_grid(result):
        say(
            f"\n{found.why_no_rules}.\nThe strategy has {len(result.unfolded.states):,} cells, too "
            "many to print. --report draws a map of them, --output writes their table, and --save "
            "a file for fpdframe advise."
        )
    else:
        print_rule(result)
    if metrics is not None:
        subject = "the full strategy" if as_rules and any(found.worth_of_rules()) else "it"
        print(f"\nWhat {subject} achieves; {span_text(result)}\n")
        print_table(*metrics.to_text())


def _is_grid(result: "Design") -> bool:
    """Whether its states are cells that nobody chose, and so many that a table shows only some."""
    states = result.unfolded.states
    return len(states) > SHOWN_ROWS and any(x.origin.cut == "automatic" for x in states.attributes)


def print_rule(result: "Design") -> None:
    """Print each state's rule, with the observations that it rests on."""
    import numpy as np

    from fpdframe.core.attributes import label_text
    from fpdframe.report.strategy import (
        advised,
        notes,
        observations,
        space_name,
        variation_text,
        without_ending,
    )

    varies, result = variation_text(result), result.unfolded
    # Of more states than fit, those with advice come first, and of them the most often logged.
    has_advice, log = advised(result), result.model.source_log()
    rank = has_advice * (1 if log is None else 1 + log.counts.sum(axis=1))
    (going, places), order = without_ending(result.states), np.argsort(-rank, kind="stable")
    shown = np.sort(order[going[order]][:SHOWN_ROWS])
    heading, labels = space_name(result.states), [result.states[s] for s in shown.tolist()]
    if len(places) < len(parts := result.states.attributes):
        heading = ", ".join(parts[place].name for place in places)
        labels = [tuple(label[place] for place in places) for label in labels]
    columns = [(heading, list(map(label_text, labels)))]
    rule, possible = result.rule()[shown], result.environment.allowed[shown]
    if is_wide := len(result.actions) > _MOST_COLUMNS:
        listed = (
            "; ".join(
                f"{label_text(result.actions[each])}: {row[each]:.2f}"
                for each in np.argsort(-row, kind="stable")[:3].tolist()
                if said and round(row[each], 2)
            )
            for row, said in zip(rule, has_advice[shown], strict=True)
        )
        columns.append(("the likeliest choices", list(listed)))
    for position, action in enumerate(() if is_wide else result.actions):
        cells = zip(rule[:, position], possible[:, position], has_advice[shown], strict=True)
        texts = [(f"{p:.2f}" if can else "-") * bool(said) for p, can, said in cells]
        columns.append((label_text(action), texts))
    if result.counts is not None:
        columns.append(("observations", [f"{count:,}" for count in observations(result)[shown]]))
    remarks = notes(result)
    if any(remarks := [remarks[state] for state in shown.tolist()]):
        columns.append(("note", remarks))
    reason = "not allowed" if result.counts is None else "not tried, or not allowed"
    legend = "" if is_wide or possible.all() else f' ("-": {reason})'
    say(f"\nThe probability of each choice of {space_name(result.actions)}{legend}\n")
    if varies:
        say(f"{varies}\n")
    header, cells_by_column = zip(*columns, strict=True)
    print_table(header, zip(*cells_by_column, strict=True), total=int(going.sum()))
