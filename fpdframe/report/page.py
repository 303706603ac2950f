"""The report: one HTML page that needs nothing else, in the order of a decision."""

import base64
import hashlib
import io
import json
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fpdframe.analysis.measures import start_distribution, wished_states
from fpdframe.analysis.metrics import Assessment
from fpdframe.analysis.outcomes import needs_course
from fpdframe.analysis.reachability import Reachability
from fpdframe.core.attributes import Label, label_text
from fpdframe.core.files import PathLike, write_text
from fpdframe.core.log import Log
from fpdframe.design.result import Design, rule_table
from fpdframe.handover.strategy import FEW, plausible_ranges
from fpdframe.report import strategy, style
from fpdframe.report.advice_plots import map_columns, plot_advice, plot_forecasts
from fpdframe.report.design_plots import is_grid_world, plot_rule
from fpdframe.report.findings import findings
from fpdframe.report.graph_plot import plot_reachability
from fpdframe.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: An action that is chosen less often than this is left out of the advice in words.
_RARE = 0.05
#: With more pairs of state and action, the form's table would make the page too large to send.
_MOST_IN_FORM = 500_000
#: A state made of readings in more cells than this is not listed; the form and the rules serve.
_MOST_CELLS = 150


class _Picture(NamedTuple):
    address: str
    caption: str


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
        log: The log to say what was left out of; by default, the design's own.
        start: The first state, as in :func:`fpdframe.analysis.assess`.
        assessment: The design's assessment, if it has been made already.
    """
    write_page(Summary.of(design, start, True, True, assessment), path, title, log, {})


def write_page(
    found: Summary, path: PathLike, title: str, log: Log | None, targets: Mapping[int, float]
) -> None:
    """Write the page for what has been worked out. ``targets`` are by the wish's position."""
    import jinja2

    design, assessment = found.design, found.assessment
    assert assessment is not None
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fpdframe.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    log, script = (
        log or design.model.source_log(),
        Path(__file__).with_name("form.js").read_text("utf-8"),
    )
    forecasts = assessment.forecasts.items()
    page = templates.get_template("page.html").render(
        title=title,
        wishes=[
            (wish, wish.split_weight()[0], targets.get(place))
            for place, wish in enumerate(design.wishes.stated())
        ],
        log=None if log is None else strategy.log_summary(log),
        learnt=design.counts is not None,
        is_fitted=design.model.rests_on_readings(),
        parts=[
            x for x in design.unfolded.states.with_attributes().attributes if not x.origin.is_ending
        ],
        action_name=strategy.space_name(design.actions),
        state_count=int(strategy.without_ending(design.unfolded.states)[0].sum()),
        varies=strategy.variation_text(design),
        rules=found.rules,
        why_no_rules=found.why_no_rules,
        source_of_learnt=strategy.source_of_learnt(design, assessment),
        worth_of_rules=list(found.worth_of_rules()),
        map=_map(design),
        form=_form(design),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        forecasts=[
            _Picture(
                _svg(partial(plot_forecasts, *each), 3),
                f"Forecasts of {each[0]} from the start of each stretch and the logged actions, "
                "by a fit that did not see the stretch.",
            )
            for each in forecasts
        ],
        footing=list(_footing(design, found.start)),
        rows=list(_advice(design.unfolded, found.start)),
        few=FEW,
        span=strategy.span_text(design),
        assessment=assessment,
        table=assessment.to_text(),
        findings=list(findings(design, assessment, found.start)),
        graph=_graph(design, found.start),
    )
    write_text(path, page)


def _footing(design: Design, start: Label | None) -> Iterator[str]:
    """How long a step is, where the process starts, and which bin an edge belongs to."""
    log = design.model.source_log()
    if log is not None:
        yield f"A step is {log.step or 'one row of the log'}."
    if start is not None:
        yield f"The process starts in {label_text(start)}."
    elif log is None:
        yield "The process starts in any state with equal chance."
    else:
        place = "where an episode of the log did" if len(log.firsts) > 1 else "at any logged row"
        yield f"The process starts {place}."
    for part in [part for part in design.states.attributes if part.edges][:1]:
        edge = f"{(part.edges or ())[0]:.12g}"
        if part.origin.cut == "automatic":
            yield "A wish's bounds include their ends. Any other edge belongs to the cell above it."
            break
        yield (
            f"A reading on an edge belongs to the bin above it: {part.name} of exactly {edge} is "
            f"not below {edge}."
        )


def _advice(design: Design, start: Label | None) -> Iterator[dict[str, Any]]:
    """A row for each state; of very many, for the wished ones and the commonest."""
    states, counts, log = design.states.with_attributes(), design.counts, design.model.source_log()
    if design.model.rests_on_readings() and len(states) > _MOST_CELLS:
        return
    rule, notes, advised = design.rule(), strategy.notes(design), strategy.advised(design)
    weights = start_distribution(design.model, start) if log is None else log.counts.sum(axis=1)
    wished = np.flatnonzero(wished_states(design))
    ranked = np.concatenate(
        [
            wished[np.argsort(-weights[wished], kind="stable")][: style.MOST_STATES // 2],
            np.argsort(-weights, kind="stable"),
        ]
    )
    going, places = strategy.without_ending(states)
    ranked = ranked[going[ranked]]
    shown = ranked[np.sort(np.unique(ranked, return_index=True)[1])][: style.MOST_STATES]
    parts = [states.attributes[place] for place in places]
    codes = [states.codes()[place][shown] for place in places]
    keys = [
        np.argsort(strategy.natural_order(part))[each]
        for part, each in zip(parts, codes, strict=True)
    ]
    for row in np.lexsort(keys[::-1]).tolist():
        state = int(shown[row])
        order = np.argsort(-rule[state], kind="stable")[
            : max(1, np.count_nonzero(rule[state] >= _RARE))
        ]
        yield {
            "state": [
                label_text(part.labels[each[row]]) for part, each in zip(parts, codes, strict=True)
            ],
            "choices": [
                (label_text(design.actions[each]), round(100 * rule[state, each]))
                for each in order.tolist()
                if advised[state]
            ],
            "seen": None if counts is None else round(counts[state, order[0]]),
            "is_weak": counts is not None and counts[state, order[0]] < FEW,
            "note": notes[state],
        }


def _form(design: Design) -> dict[str, Any] | None:
    """The strategy's file, with its labels as they are shown."""
    if np.prod(design.unfolded.model.shape) * (design.steps + 1) > _MOST_IN_FORM:
        return None
    table = rule_table(design)
    form: dict[str, Any] = json.loads(json.dumps(table.document(), default=str))
    for described, part in zip(form["inputs"], table.states.attributes, strict=True):
        described |= {
            "labels": list(map(label_text, part.labels)),
            "order": strategy.natural_order(part),
        }
    for place, ends in plausible_ranges(table).items():
        form["inputs"][place]["plausible"] = ends
    memory = table.memory and table.memory.attribute
    return {key: value for key, value in form.items() if key != "rule"} | {
        "rules": table.rules.round(4).tolist(),
        "memory": memory and {"name": memory.name, "labels": list(map(label_text, memory.labels))},
        "outputs": list(map(label_text, table.actions)),
        "few": FEW,
    }


def _map(design: Design) -> _Picture:
    if is_grid_world(design):
        caption = (
            "Each arrow is the mean of the commanded moves, so it is short where the rule is "
            "undecided."
        )
        return _Picture(_svg(lambda ax: plot_rule(design, ax=ax), 7), caption)
    names = map_columns(design)
    others = ", with the other columns at their commonest values" * (
        len(design.states.attributes) > 2
    )
    caption = (
        f"The likeliest choice of {strategy.space_name(design.actions)} by "
        f"{' and '.join(names)}{others}{', at the first step' * needs_course(design)}."
    )
    return _Picture(
        _svg(lambda ax: plot_advice(design, names, ax), 4.6 if len(names) > 1 else 2.2), caption
    )


def _graph(design: Design, start: Label | None) -> _Picture | None:
    if needs_course(design) or not wished_states(design).any() or design.model.rests_on_readings():
        return None
    caption = (
        "The states by their fewest steps to a wished one, under the strategy. Lines are "
        "possible steps."
    )
    if len(design.states) > style.MOST_STATES:
        caption = (
            "How many states lie at each number of steps from a wished one, under the strategy."
        )
    return _Picture(_svg(lambda ax: plot_reachability(Reachability(design), start, ax), 5), caption)


def _svg(draw: Callable[["Axes"], object], height: float) -> str:
    """A plot as a data address. Its text is left to the browser, which has every script's font."""
    import matplotlib
    from matplotlib.figure import Figure

    figure, picture = Figure(figsize=(7, height), layout="constrained"), io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "fpdframe"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(figure.add_subplot())
        figure.savefig(picture, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
