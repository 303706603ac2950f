"""``fpdframe demo``."""

from pathlib import Path
from typing import Annotated

import typer

from fpdframe.cli.design import OutputOption, ReportOption, SaveOption, design
from fpdframe.cli.output import JsonFlag, note
from fpdframe.core.errors import InputError
from fpdframe.core.files import write_text

EXAMPLE = Path(__file__).with_name("example")
_FILES = ("room.toml", "room.csv")


def demo(
    write: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Also write the example's files, as a starting point."),
    ] = None,
    output: OutputOption = None,
    report: ReportOption = None,
    save: SaveOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Design a heating strategy from a packaged, simulated log."""
    if write is not None:
        texts = {write / name: (EXAMPLE / name).read_text(encoding="utf-8") for name in _FILES}
        for path, text in texts.items():
            if path.exists() and path.read_bytes() != text.encode():
                raise InputError(f"{path} exists already. Choose another folder.")
        write.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            write_text(path, text)
    if not as_json:
        note("A simulated room: keep it at 20 to 21 °C, and use little energy.\n")
    design(EXAMPLE / _FILES[0], output, report, save, as_json=as_json)
    if write is not None:
        note(f"\nWrote the example. Edit it, then run: fpdframe design {write / _FILES[0]}")
    elif not as_json:
        note("\nTo start from this example, run: fpdframe demo --write my-room")
