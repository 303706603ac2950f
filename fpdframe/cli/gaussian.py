"""What ``design``, ``simulate`` and ``advise`` do with a Gaussian problem or its strategy."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from fpdframe.analysis.assessment import assess
from fpdframe.cli.output import note, print_json, print_table, say, to_json
from fpdframe.core.attributes import Attribute
from fpdframe.core.errors import InputError
from fpdframe.core.files import write_csv, write_text
from fpdframe.handover.linear import LinearStrategy
from fpdframe.io.problem.gaussian import GaussianProblem


def design(
    problem: GaussianProblem, output: Path | None, save: Path | None, assessed: bool, as_json: bool
) -> None:
    """Print and write the rule, and what it achieves."""
    result, model = problem.design, problem.model
    metrics, frame = assess(result, start=problem.start) if assessed else None, result.to_frame()
    data: dict[str, Any] = {"states": model.states, "actions": model.actions}
    data |= {"gain": result.gain(), "offset": result.offset(), "covariance": result.covariance()}
    data |= {} if metrics is None else {"assessment": list(map(attrs.asdict, metrics))}
    if output is not None and output.suffix.lower() == ".csv":
        write_csv(output, frame.reset_index(names="input"))
    elif output is not None:
        write_text(output, to_json(data) + "\n")
    if save is not None:
        result.strategy().save(save)
    if as_json:
        print_json(data)
    else:
        say(f"Wishes: {problem.designer.wishes.describe()}\n")
        first, when = (
            (", at first", "along the path") if result.ideal.steps else ("", "in the long run")
        )
        say(f"Each input is its offset, less the gains times the readings{first}\n")
        print_table(
            ["input", *frame],
            [(name, *(f"{x:.4g}" for x in row)) for name, *row in frame.itertuples()],
        )
        if metrics is not None:
            say(f"\nWhat it achieves, {when}\n")
            print_table(*metrics.to_text())
    for written in filter(None, (output, save)):
        note(f"Wrote {written}")


def simulate(
    problem: GaussianProblem,
    steps: int,
    seed: int,
    learn: bool | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Run the closed loop once."""
    run = problem.closed_loop(learn).run(problem.model, steps, problem.start, seed)
    frame = run.to_frame()
    outcomes = {
        f"{name} {low:g} to {high:g}": float(frame[name].between(low, high).mean())
        for name, low, high in problem.design.ideal.bands
    }
    if output is not None:
        write_csv(output, frame.reset_index())
        note(f"Wrote {output}")
    if as_json:
        print_json(
            {"outcomes": outcomes, "trajectory": {"states": run.states, "actions": run.actions}}
        )
        return
    say(f"{steps:,} simulated steps\n")
    rows = [(name, f"{frame[name].mean():.4g}", f"{np.std(frame[name]):.3g}") for name in frame]
    print_table(["", "mean", "standard deviation"], rows)
    for name, share in outcomes.items():
        say(f"Time with {name}: {share:.1%}")


def advise(
    strategy: LinearStrategy,
    table: Path | None,
    readings: dict[str, Any],
    output: Path | None,
    as_json: bool,
) -> None:
    """Give the inputs for one reading, or for each row of a table."""
    import pandas as pd

    from fpdframe.io.readings import read_readings

    frame = pd.DataFrame([readings]) if table is None else read_readings(table, inputs_of(strategy))
    found = strategy.act(frame)
    if output is not None:
        write_csv(output, frame.join(found))
        note(f"Wrote {output}")
    if as_json:
        print_json(found.iloc[0].to_dict() if table is None else found.to_dict("list"))
    elif output is None:
        print_table(
            list(found),
            ([f"{x:.6g}" for x in row] for row in found.to_numpy()),
            total=len(found),
            left=0,
        )


def inputs_of(strategy: LinearStrategy) -> list[Attribute]:
    """Its readings, as measurements."""
    return [Attribute.binned(name, [0]) for name in strategy.states]


def refuse(**options: object) -> None:
    """Refuse the options that need finite states."""
    for name in (name for name, value in options.items() if value):
        raise InputError(f"--{name} does not apply to a Gaussian problem. Leave it out.")
