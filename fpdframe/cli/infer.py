"""``fpdframe infer``."""

from typing import Annotated

import typer

from fpdframe.cli.output import JsonFlag, ProblemArgument, print_json, print_table, say
from fpdframe.core.errors import InputError, located


def infer(
    problem: ProblemArgument,
    discount: Annotated[
        float, typer.Option(help="How far the logged choices looked ahead.")
    ] = 0.99,
    as_json: JsonFlag = False,
) -> None:
    """Find the weights of the wishes that explain the logged actions."""
    from fpdframe.analysis.weights.inference import infer_weights
    from fpdframe.io.problem.problem import read_tabular

    stated = read_tabular(problem)
    with located(problem):
        if stated.log is None:
            raise InputError("Weights are inferred from a [log], and this problem has none.")
        wishes = {
            f"{n}. {x.describe()}": x.split_weight()[1] for n, x in enumerate(stated.wishes, 1)
        }
        found = infer_weights(stated.log, wishes, discount)
    if as_json:
        keys = "weights", "standard_errors", "indistinct", "log_likelihood", "held_out", "remarks"
        print_json({key: getattr(found, key) for key in keys})
        return
    rows = [
        (name, f"{weight:.4g}", f"{error:.2g}", f"{low:.3g} to {high:.3g}")
        for name, weight, error, low, high in found.to_frame().itertuples()
    ]
    print_table(["wish", "weight", "standard error", "95% interval"], rows)
    if held := found.held_out:
        say(
            f"\nA held-out action has a log-likelihood of {held['wishes']:.3f}. Each state's own "
            f"frequencies give {held['frequencies']:.3f}, and even choices {held['even']:.3f}."
        )
    for remark in found.remarks:
        say(remark)
    if against := [name for name, weight in found.weights.items() if weight < 0]:
        say(f"The choices went against {' and '.join(against)}. State the opposite wish.")
    else:
        say(
            "\nTo act like the log, give the wishes these weights, and put temperature = 1 and "
            f"discount = {discount:g} in [design]."
        )
