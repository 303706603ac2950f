"""``fpdframe mdp``."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from fpdframe.cli.output import JsonFlag, check_outputs, note, print_json, print_table, to_json
from fpdframe.core.errors import InputError, listing, located

if TYPE_CHECKING:
    from fpdframe.mdp import MDP, Criterion, Method


def mdp(
    file: Annotated[
        Path, typer.Argument(help="A table of state, action, next state, probability and reward.")
    ],
    discount: Annotated[
        float | None, typer.Option(help="Maximise the reward, discounted by this factor a step.")
    ] = None,
    horizon: Annotated[
        int | None, typer.Option(help="Maximise the reward of so many steps, and show the first.")
    ] = None,
    total: Annotated[bool, typer.Option("--total", help="Maximise the total reward.")] = False,
    average: Annotated[
        bool, typer.Option("--average", help="Maximise the reward per step.")
    ] = False,
    tolerance: Annotated[float | None, typer.Option(help="The largest error to accept.")] = None,
    every_step: Annotated[
        bool, typer.Option("--every-step", help="With --horizon, write each step's policy.")
    ] = False,
    method: Annotated[
        str | None, typer.Option(help="value-iteration or policy-iteration, for teaching.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write a .csv or .json file.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="The encoding of a text file.")] = "utf-8-sig",
    decimal: Annotated[
        str | None, typer.Option(help="The decimal mark, where the numbers do not show it.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Solve a Markov decision process, given as a table of transitions."""
    from fpdframe.core.files import write_csv, write_text
    from fpdframe.core.limits import MAX_DENSE_CELLS, check_size
    from fpdframe.io.transition_table import read_mdp

    criterion = _criterion(discount, horizon, total, average)
    if every_step and (horizon is None or not (output or as_json)):
        raise InputError("--every-step needs --horizon, and --output or --json to write to.")
    steps = range(horizon or 0 if every_step else 0)
    check_outputs([(output, (".csv", ".json"))], [file])
    try:
        process = read_mdp(file, encoding=encoding, decimal=decimal, sheet=sheet)
    except InputError as error:
        # The reader names the keys of a problem file, which are options here.
        error.args = (re.sub(r'\b(encoding|decimal|sheet) = "', r'--\1 "', str(error)),)
        raise
    _note_terminal(process)
    with located(file):
        solution = process.solve(criterion, tolerance, cast("Method | None", method))

    actions = list(process.environment.actions)
    result = {
        "states": list(process.environment.states),
        "actions": actions,
        "policy": [actions[position] for position in solution.policy.tolist()],
        "values": solution.values,
        **({} if solution.gain is None else {"gain": solution.gain}),
        "error_bound": solution.error_bound,
    }
    check_size(
        "The policies", len(steps) * len(solution.policy), MAX_DENSE_CELLS, "Use fewer steps."
    )
    policies = [[actions[each] for each in solution.policy_at(t).tolist()] for t in steps]
    result |= {"policies": policies} if policies else {}
    if output and output.suffix.lower() == ".csv":
        import pandas as pd

        frame, names = solution.to_frame().reset_index(), [f"step {t}" for t in steps]
        write_csv(output, frame.join(pd.DataFrame(dict(zip(names, policies, strict=True)))))
    elif output:
        write_text(output, to_json(result) + "\n")
    if as_json:
        print_json(result)
    else:
        _show(result)


def _criterion(
    discount: float | None, horizon: int | None, total: bool, average: bool
) -> "Criterion":
    from fpdframe.mdp import Average, Discounted, FiniteHorizon, Total

    if total + average + (discount is not None or horizon is not None) != 1:
        raise InputError(
            "Choose one criterion: --discount G, --horizon STEPS (with a discount or without), "
            "--total or --average."
        )
    if horizon is not None:
        with located("--horizon"):
            return FiniteHorizon(horizon, discount=1.0 if discount is None else discount)
    if discount is not None:
        return Discounted(discount)
    return Total() if total else Average()


def _note_terminal(process: "MDP") -> None:
    """Name the states where nothing more happens, since a misspelt next state makes one."""
    import numpy as np

    world, table = process.environment, cast("Any", process.environment.checked_matrix)
    pairs = np.arange(world.allowed.size)
    staying = table[pairs, pairs // world.shape[1]].reshape(world.shape) == 1
    if (terminal := (staying & (process.rewards == 0)).all(axis=1)).any():
        note(f"Terminal states: {listing(world.states.labels(terminal))}.")


def _show(result: dict[str, Any]) -> None:
    columns = {"value": result["values"]}
    if "gain" in result:
        columns = {"gain": result["gain"], "bias": result["values"]}
    rows = (
        (str(state), str(action), *(f"{number:z.6f}" for number in numbers))
        for state, action, *numbers in zip(
            result["states"], result["policy"], *columns.values(), strict=True
        )
    )
    print_table(["state", "action", *columns], rows, total=len(result["states"]), left=2)
    note(f"Each {next(iter(columns))} is within {result['error_bound']:.1e} of the optimum.")
