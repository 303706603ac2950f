"""The ``fpdframe`` command, and the one place where errors become messages and exit codes."""

import io
import sys

import typer

from fpdframe.cli import advise, demo, design, infer, mdp, network, plugins, simulate, sweep, tune
from fpdframe.cli.output import note
from fpdframe.core.errors import ConvergenceError, FpdError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    design.design,
    advise.advise,
    simulate.simulate,
    sweep.sweep,
    tune.tune,
    infer.infer,
    mdp.mdp,
    network.network,
    plugins.plugins,
):
    app.command()(command)


@app.callback()
def _describe() -> None:
    """Turn wishes and a model or a log into a decision strategy. Start with: fpdframe demo"""


def main() -> None:
    """Run the command line. Bad input exits with 2, a failed computation with 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fpdframe")
    except FpdError as error:
        _fail(str(error), 1 if isinstance(error, ConvergenceError) else 2)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), 2)
    except MemoryError:
        _fail("Out of memory. Use fewer states or a shorter log, or a larger machine.", 1)
    except KeyboardInterrupt:
        sys.exit(130)


def _fail(message: str, code: int) -> None:
    note(f"error: {message}")
    sys.exit(code)
