"""``fpdframe tune``."""

import inspect
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fpdframe.cli.design import print_rule
from fpdframe.cli.output import (
    JsonFlag,
    ProblemArgument,
    check_outputs,
    note,
    noting_warnings,
    print_json,
    say,
)
from fpdframe.core.errors import InputError

if TYPE_CHECKING:
    from fpdframe.analysis.weights.trade_offs import Candidate, TradeOff

_CANDIDATES = 41


def tune(
    problem: ProblemArgument,
    wish: Annotated[
        list[int] | None,
        typer.Option(min=1, help="Each wish to weigh, from 1; by default the last that can be."),
    ] = None,
    marks: Annotated[int, typer.Option(min=1, help="How many marks to give in all.")] = 15,
    file: Annotated[
        Path | None,
        typer.Option("--file", metavar="FILE", help="Where marks are kept: PROBLEM.marks.json."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Choose weights by marking strategies from 1 (best) to 5."""
    from fpdframe.analysis.weights import marks as marking
    from fpdframe.analysis.weights.trade_offs import trade_off
    from fpdframe.io.problem.problem import read_tabular

    stated = read_tabular(problem)
    file = file or problem.with_suffix(".marks.json")
    check_outputs([(file, (".json",))], stated.inputs)
    wishes = stated.wishes
    weighted = [number for number, each in enumerate(wishes, 1) if "weight" in _keys(each)]
    chosen = list(dict.fromkeys(wish or weighted[-1:]))
    if not chosen or set(chosen) - set(weighted):
        raise InputError(
            f"{problem}: --wish must be one that has a weight: {weighted or 'none has'}."
        )

    family, count = stated.family(*(each - 1 for each in chosen)), len(chosen)
    curve = trade_off(family, points=_CANDIDATES * count, weights=count, start=stated.start)
    note(f"Mark each strategy from 1 (best) to 5, or type q to stop. Marks are kept in {file}.")
    with noting_warnings():
        tuning = marking.tune(curve, lambda shown: _ask(curve, shown), marks=marks, file=file)
    choice = tuning.choice
    if as_json:
        given = [{"weight": weight, "mark": mark} for weight, mark in tuning.marks]
        print_json(
            {
                "wish": chosen if count > 1 else chosen[0],
                "weight": choice.value,
                "outcomes": choice.outcomes,
                "marks": given,
            }
        )
        return
    values = zip(choice.value if count > 1 else [choice.value], chosen, strict=True)
    settings = ", and ".join(f"weight = {value!r} in wish {number}" for value, number in values)
    say(f"\nAfter {len(tuning.marks)} marks: put {settings}.")
    say(_outcomes(curve, choice))
    print_rule(choice.design)


def _keys(wish: object) -> list[str]:
    return list(inspect.signature(type(wish)).parameters)


def _outcomes(curve: "TradeOff", candidate: "Candidate") -> str:
    lines = []
    for measure in curve.measures:
        values = [each.outcomes[measure.name] for each in (candidate, *curve.candidates)]
        style = ".1%" if measure.kind in ("time", "danger") else ".3g"
        span = f"{min(values):{style}} to {max(values):{style}}"
        lines.append(f"  {measure.name}: {values[0]:{style}} (other strategies: {span})")
    return "\n".join(lines)


def _ask(curve: "TradeOff", candidate: "Candidate") -> int | None:
    note(f"\nOne strategy, in the long run:\n{_outcomes(curve, candidate)}")
    while True:
        print("Your mark, 1 to 5: ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line or line.strip().lower() == "q":
            return None
        if line.strip() in ("1", "2", "3", "4", "5"):
            return int(line)
