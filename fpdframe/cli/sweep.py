"""``fpdframe sweep``."""

import hashlib
import itertools
import json
import math
import tomllib
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fpdframe.cli.output import (
    JsonFlag,
    ProblemArgument,
    check_outputs,
    note,
    noting_warnings,
    print_json,
    print_table,
)
from fpdframe.cli.simulate import LearnOption, StartOption, StepsOption
from fpdframe.core.errors import InputError, import_extra
from fpdframe.core.limits import check_size

if TYPE_CHECKING:
    import pandas as pd

MAX_SETTINGS = 10_000


def sweep(
    problem: ProblemArgument,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUES",
            help="Values for a key of the problem file, as in wishes.2.weight=0,0.3,1 or nu=1,2. "
            "w is the last wish's weight. Can be repeated.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs for each setting, seeded from 0.")] = 20,
    steps: StepsOption = 500,
    start: StartOption = None,
    learn: LearnOption = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="Local processes; by default, all cores if it is long."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write every run, and resume: .csv."),
    ] = None,
    recheck: Annotated[
        bool, typer.Option(help="Before resuming, make two stored runs again and compare.")
    ] = True,
    as_json: JsonFlag = False,
) -> None:
    """Simulate many settings and seeds. Exits with 1 if a run fails."""
    from fpdframe.cli.scenario import Scenario, run_scenario
    from fpdframe.io.problem.problem import read_tabular
    from fpdframe.sweeps import sweep as sweeps

    axes = _axes(vary or [])
    count = math.prod(map(len, axes.values()))
    check_size("The number of settings", count, MAX_SETTINGS, "Vary fewer values at a time.")
    sweeps.check_runs(count * seeds)
    stated, problems = read_tabular(problem), {}
    for setting in itertools.product(*axes.values()):
        changes = {key: axes[key][shown] for key, shown in zip(axes, setting, strict=True)}
        problems[setting] = stated.varied(changes if start is None else {"start": start} | changes)
    inputs = dict.fromkeys(x for each in (stated, *problems.values()) for x in each.inputs)

    def known_by(place: int, shown: Any) -> Any:
        """A value; with the content of any files that it brings, so that an edit is noticed."""
        files = (set(x.inputs) for setting, x in problems.items() if setting[place] == shown)
        own = set.intersection(*files).difference(stated.inputs)
        return (shown, _identity(sorted(own))) if own else shown

    values = {key: {x: known_by(n, x) for x in axes[key]} for n, key in enumerate(axes)}
    scenarios = {
        tuple(values[key][x] for key, x in zip(axes, setting, strict=True)): Scenario.of(
            each, learn
        )
        for setting, each in problems.items()
    }
    check_outputs([(output, (".csv",))], list(inputs))

    with _dask(scheduler) as executor, noting_warnings():
        warnings.filterwarnings("ignore", r"\d+ of \d+ runs failed")
        table = sweeps.sweep(
            partial(run_scenario, scenarios, steps),
            {**values, "seed": range(seeds)},
            executor=executor,
            workers=workers,
            output=output,
            identity=None if output is None else _identity(stated.inputs, steps, start, learn),
            recheck=recheck,
        )
    if as_json:
        print_json({"parameters": [*axes, "seed"], "runs": table.to_dict("records")})
    else:
        _print_means(table, list(axes))
    if output is not None:
        note(f"Wrote {output}")
    if "error" in table:
        errors = table["error"].dropna()
        note(f"error: {len(errors)} of {len(table)} runs failed. The first: {errors.iloc[0]}")
        raise typer.Exit(1)


def _axes(options: list[str]) -> dict[str, dict[Any, Any]]:
    """For each key, its values under what the table shows for them."""
    axes = {}
    for option in options:
        key, _, text = (part.strip() for part in option.partition("="))
        try:
            values = tomllib.loads(f"values = [{text}]")["values"]
        except tomllib.TOMLDecodeError:
            values = []
        if not values or key in axes or key == "seed":
            raise InputError(
                f"--vary {option}: give each key once, with values as TOML writes them, such as "
                'nu=1,2 or \'wishes.1.states=["a"],["b"]\'. For seeds, use --seeds.'
            )
        axes[key] = {
            each if isinstance(each, str | int | float) else json.dumps(each, default=str): each
            for each in values
        }
    return axes


def _identity(inputs: list[Path], *settings: object) -> str:
    """A digest of all that a run depends on, apart from the swept values."""
    digest = hashlib.sha256(repr(settings).encode())
    for path in inputs:
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


@contextmanager
def _dask(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        if not client.nthreads():
            note(f"The scheduler at {address} has no workers. Waiting for some; Ctrl-C stops.")
        yield client.get_executor(pure=False)


def _print_means(table: "pd.DataFrame", keys: list[str]) -> None:
    outcomes = [name for name in table if name not in (*keys, "seed", "error")]
    groups = table.groupby(keys, sort=False) if keys else [((), table)]
    rows = [
        [*map(str, setting), *(_mean(runs[name]) for name in outcomes)] for setting, runs in groups
    ]
    print("Means over the simulated runs, ± their standard errors\n")
    print_table([*keys, *outcomes], rows, total=len(rows), left=len(keys))


def _mean(values: "pd.Series") -> str:
    if values.count() < 2:
        return f"{values.mean():.3f}" if values.count() else ""
    return f"{values.mean():.3f} ± {values.sem():.3f}"
