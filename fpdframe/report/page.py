"""The report: one HTML page that needs nothing else."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fpdframe.analysis.assessment import assess
from fpdframe.analysis.measures import Measure, measures, start_distribution, wished_states
from fpdframe.analysis.metrics import Assessment
from fpdframe.analysis.reachability import Reachability
from fpdframe.analysis.weights.front import conflicts
from fpdframe.core.attributes import Label, label_text
from fpdframe.core.errors import ConvergenceError
from fpdframe.core.files import PathLike, write_text
from fpdframe.core.log import Log
from fpdframe.design.result import Design
from fpdframe.handover.strategy import FEW
from fpdframe.report import strategy, style
from fpdframe.report.design_plots import plot_rule
from fpdframe.report.graph_plot import plot_reachability

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: An action that is chosen less often than this is left out of the advice in words.
_RARE = 0.05
#: A wish that no strategy meets for this share of the time is practically out of reach.
_SELDOM = 0.05


def write_report(
    design: Design,
    path: PathLike,
    *,
    title: str = "Strategy",
    log: Log | None = None,
    start: Label | None = None,
    assessment: Assessment | None = None,
) -> None:
    """Write a page that says what to do, what that achieves, and how far to trust it.

    Args:
        design: The design.
        path: The HTML file to write.
        title: The heading.
        log: The log that the design was made from, to say what was left out of it.
        start: The first state, as in :func:`fpdframe.analysis.assess`.
        assessment: The design's assessment, if it has been made already.
    """
    import jinja2

    assessment = assess(design, start=start) if assessment is None else assessment
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fpdframe.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        title=title,
        wishes=[wish.describe() for wish in design.wishes.stated()],
        log=None if log is None else strategy.log_summary(log),
        learnt=design.counts is not None,
        state_name=strategy.space_name(design.states),
        action_name=strategy.space_name(design.actions),
        state_count=len(design.states),
        rows=list(_advice(design, start)),
        few=FEW,
        span=strategy.span_text(design),
        assessment=assessment,
        table=assessment.to_text(),
        findings=list(_findings(design, assessment, start)),
        pictures=list(_pictures(design, start)),
    )
    write_text(path, page)


def _advice(design: Design, start: Label | None) -> Iterator[dict[str, Any]]:
    """A row for each state; of very many, for those where the data or the start lies."""
    rule, counts, notes = design.rule(), design.counts, strategy.notes(design)
    weights = start_distribution(design.model, start) if counts is None else counts.sum(axis=1)
    advised = strategy.advised(design)
    for state in np.sort(np.argsort(-weights, kind="stable")[: style.MOST_STATES]).tolist():
        order = np.argsort(-rule[state], kind="stable")
        choices = [
            {
                "action": label_text(design.actions[action]),
                "share": rule[state, action],
                "seen": None if counts is None else round(counts[state, action]),
            }
            for action in order[: max(1, np.count_nonzero(rule[state] >= _RARE))].tolist()
        ]
        yield {
            "state": label_text(design.states[state]),
            "choices": choices if advised[state] else [],
            "seen": None if counts is None else round(counts[state].sum()),
            "note": notes[state],
        }


def _findings(design: Design, assessment: Assessment, start: Label | None) -> Iterator[str]:
    """The wishes that are out of reach or in conflict, and the limits that may not hold."""
    log = design.model.source_log()
    if log is not None and (log.is_final.any() or assessment.gain is None):
        return
    had = "has" if log is None else "was found with"
    for metric in assessment:
        best = metric.format(metric.best)
        if metric.best is None or (log is not None and metric.kind != "time"):
            continue
        if metric.kind == "chance" and metric.best < 1 - 1e-9:
            yield f"Out of reach: no strategy reaches “{metric.wish}” with a chance above {best}."
        elif metric.kind == "time" and metric.best < _SELDOM:
            yield f"Out of reach: no strategy {had} “{metric.wish}” more than {best} of the time."
        elif metric.kind == "risk" and metric.best > 0:
            yield f"Not avoidable: the least chance of ever entering a forbidden state is {best}."
    for measure in measures(design):
        if measure.kind == "time" and measure.states is not None:
            wished = Reachability(design.environment, design.states.labels(measure.states))
            if missed := wished.out_of_reach(start):
                names = "; ".join(map(label_text, missed[:10])) + "; …" * (len(missed) > 10)
                yield f"Out of reach: nothing leads to these wished states: {names}."
    try:
        found = conflicts(design, start)
    except ConvergenceError:
        yield "Not known: the model is too close to falling apart to tell which wishes conflict."
        return
    for conflict in found:
        first, second = conflict.measures
        (most, low), (least, high) = conflict.first_favoured, conflict.second_favoured
        yield (
            f"In conflict: “{first.name}” and “{second.name}”. At its best, the first is "
            f"{_amount(first, most)}, and leaves the second at {_amount(second, low)}. At its "
            f"best, the second is {_amount(second, high)}, and leaves the first at "
            f"{_amount(first, least)}."
        )


def _amount(measure: Measure, value: float) -> str:
    return f"{abs(value):.0%}" if measure.kind == "time" else f"{value:.3g}"


def _pictures(design: Design, start: Label | None) -> Iterator[tuple[str, str]]:
    yield "The probability of each action in each state.", _svg(lambda ax: plot_rule(design, ax=ax))
    if wished_states(design).any():
        graph = Reachability(design)
        caption = "How the strategy can come to the wished states. Dark lines lead closer."
        yield caption, _svg(lambda ax: plot_reachability(graph, start, ax))


def _svg(draw: Callable[["Axes"], object]) -> str:
    """A plot as a data address. Its text is left to the browser, which has every script's font."""
    import matplotlib
    from matplotlib.figure import Figure

    figure, picture = Figure(figsize=(5.2, 3.9), layout="constrained"), io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "fpdframe"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(figure.add_subplot())
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
