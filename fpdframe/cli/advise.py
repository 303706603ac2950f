"""``fpdframe advise``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from fpdframe.cli.output import JsonFlag, check_outputs, note, print_json, print_table, say
from fpdframe.core.attributes import Attribute, label_text
from fpdframe.core.errors import InputError, listing, located, unknown
from fpdframe.core.files import write_csv


def advise(
    strategy: Annotated[Path, typer.Argument(help="A strategy from fpdframe design --save.")],
    table: Annotated[
        Path | None, typer.Argument(help="A table with a row for each step, oldest first.")
    ] = None,
    readings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="One reading, in place of a table."),
    ] = None,
    step: Annotated[
        int | None, typer.Option(min=1, help="The step's number, for a strategy with a deadline.")
    ] = None,
    memory: Annotated[
        str | None, typer.Option(metavar="LABEL", help="What the strategy would now remember.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of any random choice.")] = 0,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write a table's advice: .csv."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Give a saved strategy's action for one reading, or for each row of a table."""
    import attrs

    from fpdframe.handover.strategy import Strategy

    if (table is None) == (not readings) or (output is not None and table is None):
        raise InputError("Give either a table, or each reading with --set. --output needs a table.")
    check_outputs([(output, (".csv",))], [strategy, table or strategy])
    loaded = Strategy.load(strategy, seed)
    if table is None and loaded.steps and step is None:
        raise InputError("This strategy's rule varies with the step. Give --step, from 1.")
    if not isinstance(loaded, Strategy):
        from fpdframe.cli import gaussian

        gaussian.refuse(memory=memory)
        loaded.resume((step or 1) - 1)
        gaussian.advise(
            loaded, table, _parsed(gaussian.inputs_of(loaded), readings or []), output, as_json
        )
        return
    if table is None and loaded.memory is not None and memory is None and step != 1:
        raise InputError(
            f"This strategy remembers “{loaded.memory.name}”. Give --memory, one of "
            f"{listing(loaded.memory.labels)}; or --step 1 at the start."
        )
    loaded.resume((step or 1) - 1, memory)
    if table is None:
        advice = loaded.advise(_parsed(loaded.inputs, readings or []))
        if as_json:
            print_json(attrs.asdict(advice))
            return
        say(_cell(advice.action))
        if advice.note:
            note(f"Note: {advice.note}.")
        return

    from fpdframe.io.readings import read_readings

    frame = read_readings(table, loaded.inputs, keep_missing=True)
    found = loaded.review(frame)
    if len(reasons := found.note[found.probability.isna()].value_counts()):
        counts = "; ".join(f"{count:,} ({reason})" for reason, count in reasons.items())
        note(f"Rows without advice: {counts}.")
    if as_json:
        print_json(
            {
                name: found[name].astype(object).where(found[name].notna(), None).tolist()
                for name in found
            }
        )
    actions = list(map(_cell, found.action))
    renamed = {name: f"{name} advised" for name in frame}
    shown = frame.join(found.assign(action=actions).rename(columns=renamed))
    if output is not None:
        write_csv(output, shown)
        note(f"Wrote {output}")
    elif not as_json:
        cells = shown.drop(columns=shown.columns[-3:-1])
        print_table(
            list(cells),
            (list(map(_cell, row)) for row in cells.itertuples(index=False)),
            total=len(cells),
            left=0,
        )


def _cell(value: Any) -> str:
    return "" if value is None or value != value else label_text(value)


def _named(given: str, names: Sequence[str]) -> str:
    """The name that is meant, matched as a table's columns are."""
    if given in names:
        return given
    from fpdframe.io.tables.header import fold

    if len(alike := {name for name in names if fold(name) == fold(given)}) != 1:
        raise unknown("reading", given, names)
    return alike.pop()


def _parsed(inputs: Sequence[Attribute], settings: list[str]) -> dict[str, Any]:
    parts = {part.name: part for part in inputs}
    times = [part.origin.clock[1] for part in inputs if part.origin.clock]
    readings: dict[str, Any] = {}
    for setting in settings:
        name, is_set, text = (each.strip() for each in setting.partition("="))
        with located(f"--set {setting}"):
            if not is_set or (name := _named(name, [*parts, *times])) in readings:
                raise InputError("Give each reading once, as NAME=VALUE.")
            is_number = name in parts and (parts[name].is_measured or parts[name].origin.clock)
            try:
                readings[name] = float(text) if is_number else text
            except ValueError as error:
                raise InputError(
                    f"{name} must be a number, with a point for its decimals."
                ) from error
    return readings
