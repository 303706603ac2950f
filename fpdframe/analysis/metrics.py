"""The figures of an assessment, and how they are shown."""

import html
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias, final

import attrs

from fpdframe.core.arrays import Array
from fpdframe.core.errors import unknown

if TYPE_CHECKING:
    import pandas as pd

Kind: TypeAlias = Literal[
    "time", "score", "cost", "danger", "chance", "steps", "risk", "last", "entropy"
]
Verdict: TypeAlias = Literal["better", "unclear", "worse"]
Key: TypeAlias = tuple[Kind, str]

TITLES: dict[Kind, str] = {
    "time": "Time with {}",
    "score": "Mean {}",
    "cost": "Mean {}",
    "danger": "Time in {}",
    "chance": "Chance of reaching {}",
    "steps": "Steps to reach {}",
    "risk": "Chance of ever entering {}",
    "last": "Chance of ending in {}",
    "entropy": "Entropy of the rule, in bits",
}
#: The kinds that are shown in per cent.
SHARES = ("time", "danger", "chance", "risk", "last")


@final
@attrs.frozen
class Metric:
    """One quantity under the strategy, and under the alternatives."""

    #: What is measured, in words.
    title: str
    #: "time", "score", "cost", "danger", "chance", "steps", "risk", "last" or "entropy".
    kind: Kind
    #: The wish that it belongs to.
    wish: str
    #: Under the strategy; ``None`` if the log is too short to promise anything.
    strategy: float | None
    #: Choosing evenly among the model's actions; from a log, among those that were tried.
    random: float | None
    #: The best that a strategy within the limits can do for this metric alone. From a log, it is
    #: what the best one that could be found does on held-out data.
    best: float | None
    #: Under the logged behaviour, for a model that was learnt.
    logged: float | None
    #: The interval of ``strategy``, for a model that was learnt.
    interval: tuple[float, float] | None

    def format(self, value: float | None) -> str:
        """A value of this metric as people read it."""
        if value is None:
            return ""
        if math.isinf(value):
            return "may never"
        if self.kind == "entropy":
            return f"{round(value, 2) + 0.0:g}"
        if self.kind not in SHARES:
            return (
                f"{value:,.0f}"
                if 100 <= abs(value) < 1e7
                else f"{value * (abs(value) > 1e-12) + 0.0:.3g}"
            )
        if 1e-12 < value < 5e-4:  # a small risk is what a limit is about
            return f"{100 * value:.1g}%" if self.kind in ("danger", "risk") else "<0.1%"
        return ">99.9%" if 1e-9 < 1 - value < 5e-4 else f"{abs(value):.1%}"


@final
@attrs.frozen(repr=False)
class Assessment:
    """The metrics of a strategy. Index it by kind, or by kind and wish: ``assessment["time"]``."""

    #: The metrics, wish by wish.
    metrics: tuple[Metric, ...]
    #: The probability that the intervals hold.
    level: float
    #: From a log: "better", "unclear" or "worse" than as logged, by the weighted sum of the wishes.
    verdict: Verdict | None = None
    #: The verdict in one sentence, with the gain and its interval.
    summary: str | None = None
    #: The strategy's weighted sum less the logged one: per step, or per episode if episodes end.
    gain: float | None = None
    #: The interval of the gain.
    gain_interval: tuple[float, float] | None = None
    #: What else to know beside the verdict, such as where more data would help most.
    remarks: tuple[str, ...] = ()
    #: How the model was learnt, in a few words.
    model: str | None = None
    #: What each action does to each measurement, and how well that is known, in sentences.
    learnt: tuple[str, ...] = ()
    #: For each measurement that actions move, ``(3, n)``: the steps of some held-out stretches, the
    #: logged readings, and their forecasts from the start of each stretch, which NaN separates.
    forecasts: Mapping[str, Array] = attrs.field(factory=dict, eq=False)

    def __getitem__(self, key: str | tuple[str, str]) -> Metric:
        named = [(metric.kind, metric) for metric in self.metrics]
        # The long run's share of time in a final state is the chance of ending there, and the share
        # of one step is a chance too.
        named += [("time", metric) for metric in self.metrics if metric.kind == "chance"]
        named += [("chance", metric) for metric in self.metrics if metric.kind == "time"]
        for kind, metric in named:
            if key in (kind, (kind, metric.wish)):
                return metric
        raise unknown("metric", key, [(metric.kind, metric.wish) for metric in self.metrics])

    def __iter__(self) -> Iterator[Metric]:
        return iter(self.metrics)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each metric; the columns that do not apply are left out."""
        import pandas as pd

        columns = ["strategy", "low", "high", "logged", "random", "best"]
        rows = [
            (each.strategy, *(each.interval or (None, None)), each.logged, each.random, each.best)
            for each in self.metrics
        ]
        frame = pd.DataFrame(rows, [each.title for each in self.metrics], columns, dtype=float)
        return frame.dropna(axis="columns", how="all")

    def to_text(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows of a table for people."""
        columns = {
            "": [each.title for each in self],
            "strategy": [each.format(each.strategy) for each in self],
            f"{self.level:.0%} interval": [
                " to ".join(dict.fromkeys(map(each.format, each.interval or ()))) for each in self
            ],
            "as logged": [each.format(each.logged) for each in self],
            "random": [each.format(each.random) for each in self],
            "best found" if self.verdict else "best possible": [
                each.format(each.best) for each in self
            ],
        }
        shown = {name: cells for name, cells in columns.items() if any(cells)}
        return list(shown), [list(row) for row in zip(*shown.values(), strict=True)]

    def __repr__(self) -> str:
        table = self.to_frame().to_string(float_format="{:.3f}".format, na_rep="")
        return "\n".join(filter(None, (self.summary, *self.remarks, *self.learnt, table)))

    def _repr_html_(self) -> str:
        said = (f"<p>{html.escape(text)}</p>" for text in (self.summary, *self.remarks) if text)
        return "".join([*said, self.to_frame().to_html(float_format="{:.3f}".format, na_rep="")])
