"""Running a job for every combination of parameters, into one tidy table."""

import itertools
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fpdframe.agent.run import Run
from fpdframe.core.arrays import check_count
from fpdframe.core.attributes import label_text
from fpdframe.core.errors import InputError, listing
from fpdframe.core.files import PathLike, write_csv
from fpdframe.core.limits import MAX_RUNS, check_size
from fpdframe.sweeps import executors
from fpdframe.sweeps.digest import fingerprint
from fpdframe.sweeps.journal import Journal
from fpdframe.sweeps.recheck import Finding, Result, compare

if TYPE_CHECKING:
    import pandas as pd

_PLAIN = (str, int, float, bool, type(None))


def sweep(
    job: Callable[..., Any],
    parameters: Mapping[str, Iterable[Any]],
    *,
    executor: Executor | None = None,
    workers: int | None = None,
    output: PathLike | None = None,
    identity: str | None = None,
    recheck: bool = True,
    progress: bool | None = None,
) -> "pd.DataFrame":
    """Call a job with every combination of parameters, and give one row for each call.

    The table is the same for any executor and any number of workers, provided that the job takes
    its randomness from a parameter. A call that fails gets its message in the column ``error``,
    with a warning, and stops no other.

    Args:
        job: Takes the parameters by name. It returns a mapping of numbers and text, one number,
            or a :class:`fpdframe.Run`, which is turned into its counts of states and actions.
        parameters: The values of each parameter; the first varies slowest. A mapping gives
            names to values, such as wishes, for the table to show.
        executor: Any executor, such as ``dask.distributed.Client(...).get_executor()``. By
            default a short sweep runs in this process, and a long one on all cores.
        workers: The number of local processes to use instead; 1 stays in this process.
        output: A CSV file for the table. Finished runs are also kept in ``<output>.journal``, so
            a repeated call does only the missing and the failed. Delete the CSV to start afresh.
        identity: Text that stands for the job, so that an output is never resumed by another.
            By default it is a digest of the job's code and of the variables that it uses.
        recheck: Whether to make two stored runs again before resuming. If their results have
            changed, the output is moved aside with a warning, and every run is made anew.
        progress: Whether to show a bar on standard error; by default, if that is a terminal.
    """
    import pandas as pd

    if workers is not None:
        check_count("workers", workers)
        if executor is not None:
            raise InputError("Give an executor or a number of workers, not both.")
    sized = (x for x in parameters.values() if isinstance(x, Sized) and not isinstance(x, str))
    check_runs(math.prod(map(len, sized)))
    axes = {name: _axis(name, values) for name, values in parameters.items()}
    total = math.prod(map(len, axes.values()))
    check_runs(total)
    combinations = list(itertools.product(*axes.values()))
    shown = [dict(zip(axes, (each.shown for each in row), strict=True)) for row in combinations]
    journal = None
    if output is not None:
        journal = Journal(output, lambda version: identity or fingerprint(job, version), list(axes))
    version = journal.version if journal else None
    keys = [
        json.dumps(dict(zip(axes, row, strict=True)), sort_keys=True)
        for row in itertools.product(*([each.key(version) for each in axes[name]] for name in axes))
    ]
    results: dict[str, dict[str, Any]] = {}

    def table() -> "pd.DataFrame":
        rows = [
            each | results[key] for key, each in zip(keys, shown, strict=True) if key in results
        ]
        frame = pd.DataFrame(rows, columns=None if rows else list(axes))
        return frame[sorted(frame, key=lambda column: column == "error")]

    def task(position: int) -> executors.Task:
        return position, dict(zip(axes, (x.value for x in combinations[position]), strict=True))

    def remake(wanted: Sequence[str]) -> dict[str, Result]:
        tasks = [task(keys.index(key)) for key in wanted]
        with closing(executors.run(partial(_call, job), tasks, executor, workers)) as batches:
            return {keys[position]: result for batch in batches for position, result in batch}

    if journal is not None and journal.finished and recheck:
        asked = set(keys)
        stored = {key: each for key, each in journal.finished.items() if key in asked}
        _act_on(compare(stored, remake), journal)

    with ExitStack() as stack:
        if journal is not None and output is not None:
            results |= stack.enter_context(journal).finished
            if not journal.finished:
                write_csv(output, table())
            stack.callback(lambda: write_csv(output, table()))
        tasks = [task(position) for position, key in enumerate(keys) if key not in results]
        advance = stack.enter_context(_bar(total, total - len(tasks), progress))
        batches = executors.run(partial(_call, job), tasks, executor, workers)
        for batch in stack.enter_context(closing(batches)):
            finished = {keys[position]: result for position, result in batch}
            results |= finished
            if journal is not None:
                journal.add({key: each for key, each in finished.items() if "error" not in each})
            advance(len(batch))
    if failed := [
        (each, results[key]["error"])
        for key, each in zip(keys, shown, strict=True)
        if "error" in results[key]
    ]:
        message = f"{len(failed)} of {total} runs failed. With {failed[0][0]}: {failed[0][1]}"
        warnings.warn(message, stacklevel=2)
    return table()


def check_runs(count: int) -> None:
    """Refuse more runs than a table can hold."""
    check_size("The number of runs", count, MAX_RUNS, "Sweep fewer values or seeds at a time.")


def _act_on(finding: Finding, journal: Journal) -> None:
    if finding.change is not None:
        kept = journal.set_aside()
        warnings.warn(
            f"The job no longer gives its stored results: {finding.change}. Code or a file that it "
            "uses has changed, or fpdframe has, so every run is made anew. The earlier ones are "
            f"kept in {kept}; to go on with them, make that the output and give recheck=False, or "
            "--no-recheck.",
            stacklevel=3,
        )
    elif finding.unrepeatable:
        warnings.warn(
            f"The stored values of {listing(finding.unrepeatable)} are resumed unchecked, as they "
            "differ from one call to the next. If the job has changed, delete the output.",
            stacklevel=3,
        )


class _Value(NamedTuple):
    value: Any
    #: What the table shows.
    shown: Any
    is_plain: bool

    def key(self, version: int | None) -> Any:
        """What a journal of this version knows it by."""
        if self.is_plain or version is None:
            return self.shown
        return [self.shown, fingerprint(self.value, version)]


def _axis(name: str, values: Iterable[Any]) -> list[_Value]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    axis = []
    for each in itertools.islice(values, MAX_RUNS + 1):
        value, shown = values[each] if isinstance(values, Mapping) else each, _shown(each)
        if isinstance(value, np.random.Generator):
            raise InputError(f"{name!r} holds a Generator, which runs would share. Use integers.")
        is_plain = value is each and isinstance(value, (*_PLAIN, np.generic))
        axis.append(_Value(value, shown, is_plain))
    if not axis or len({json.dumps(each.shown) for each in axis}) < len(axis):
        raise InputError(
            f"The parameter {name!r} needs one or more values, none repeated. If they only look "
            "alike, name them by giving a mapping from names to values."
        )
    return axis


def _shown(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, _PLAIN) else repr(value)


def _call(job: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    result = job(**arguments)
    if isinstance(result, Run):
        sides = {
            "state": zip(result.state_space, result.state_counts, strict=True),
            "action": zip(result.action_space, result.action_counts, strict=True),
        }
        result = {f"{side} {label_text(each)}": n for side in sides for each, n in sides[side]}
    named = result if isinstance(result, Mapping) else {"result": result}
    row = {}
    for name, value in named.items():
        if name in arguments or name == "error":
            raise InputError(f"The job returned {name!r}, which is taken. Use another name.")
        if not isinstance(value, (*_PLAIN, np.generic)):
            raise InputError(
                f"The job's {name!r} is a {type(value).__name__}, not a number or text."
            )
        row[str(name)] = _shown(value)
    return row


@contextmanager
def _bar(total: int, done: int, wanted: bool | None) -> Iterator[Callable[[int], None]]:
    if not (sys.stderr.isatty() if wanted is None else wanted):
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("Runs", total=total, completed=done)
        yield lambda count: bar.advance(task, count)
