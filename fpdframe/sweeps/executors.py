"""Spreading a sweep's runs over an executor, so that no run is lost to another's failure."""

import signal
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from functools import partial
from typing import Any, TypeAlias

Call: TypeAlias = Callable[[Mapping[str, Any]], dict[str, Any]]
Task: TypeAlias = tuple[int, Mapping[str, Any]]
Batch: TypeAlias = list[tuple[int, dict[str, Any]]]

#: Runs are timed in this process for so long, and stay here if the rest would be as short as that.
_TRIAL_SECONDS, _SHORT_SECONDS = 0.2, 2.0
#: Short runs travel together, in batches that take about so long.
_BATCH_SECONDS = 0.2
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run(
    call: Call, tasks: Sequence[Task], executor: Executor | None, workers: int | None
) -> Generator[Batch, None, None]:
    """The results of all tasks, in batches as they finish."""
    waiting = deque(tasks)
    if executor is None and workers in (None, 1):
        yield from _here(call, waiting, until_long=workers is None)
    if not waiting:
        return
    import loky

    def job(tasks: list[Task]) -> Any:
        """A call that any pickler can send, and that no cache knows from an earlier try."""
        return loky.wrap_non_picklable_objects(partial(_run_batch, call, tasks, uuid.uuid4()))

    if executor is not None:
        cause = yield from _spread(lambda tasks: executor.submit(job(tasks)), waiting, width=256)
        if cause is None:
            return
        message = f"The executor broke ({_text(cause)}), so local processes finish the sweep."
        warnings.warn(message, stacklevel=3)
    count = workers or loky.cpu_count()
    start = partial(
        loky.ProcessPoolExecutor, count, initializer=_ignore_interrupts, env=_ONE_THREAD
    )
    pool = start()

    def submit(tasks: list[Task]) -> Any:
        nonlocal pool
        try:
            return pool.submit(job(tasks))
        except BrokenExecutor:  # a worker has died
            pool.shutdown(kill_workers=True)
            pool = start()
            return pool.submit(job(tasks))

    try:
        cause = yield from _spread(submit, waiting, width=2 * count)
        if cause is not None:
            message = f"Local processes cannot be started ({_text(cause)}). Use one worker."
            raise BrokenExecutor(message) from cause
    finally:
        pool.shutdown(kill_workers=True)


def _here(call: Call, waiting: deque[Task], until_long: bool) -> Iterator[Batch]:
    began, done = time.monotonic(), 0
    while waiting:
        yield _run_batch(call, [waiting.popleft()])[0]
        spent, done = time.monotonic() - began, done + 1
        is_long = spent > _TRIAL_SECONDS and spent / done * len(waiting) > _SHORT_SECONDS
        if until_long and is_long and len(waiting) > 1:
            return


def _spread(
    submit: Callable[[list[Task]], Future[Any]], waiting: deque[Task], width: int
) -> Generator[Batch, None, Exception | None]:
    """Keep ``width`` batches under way.

    If a batch is lost, as when its worker dies, its tasks are tried again at the end, each alone,
    so that only the one to blame fails. If the executor breaks for good, they go back to waiting,
    and its first error is returned.
    """
    running: dict[Future[Any], list[Task]] = {}
    suspects: list[Task] = []
    size, cause = 1, None
    try:
        while waiting or running:
            while waiting and len(running) < width:
                count = max(1, min(size, len(waiting) // width))
                tasks = [waiting.popleft() for _ in range(count)]
                try:
                    running[submit(tasks)] = tasks
                except Exception as refusal:  # each kind of executor has its own for being closed
                    cause = cause or refusal
                    suspects += tasks
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                tasks = running.pop(future)
                if future.cancelled() or future.exception() is not None:
                    suspects += tasks
                    continue
                batch, seconds = future.result()
                size = min(2 * size, 1 + int(_BATCH_SECONDS * len(tasks) / (seconds + 1e-6)))
                yield batch
    finally:
        for future in running:
            future.cancel()
    for task in suspects:
        try:
            error = (future := submit([task])).exception()
        except Exception as refusal:  # closed, or cancelled
            cause = cause or refusal
            waiting.append(task)
            continue
        yield future.result()[0] if error is None else [(task[0], _failure(error))]
    return cause if waiting else None


def _run_batch(call: Call, tasks: Sequence[Task], _try: object = None) -> tuple[Batch, float]:
    began, batch = time.monotonic(), []
    for position, arguments in tasks:
        try:
            batch.append((position, call(arguments)))
        except Exception as error:
            batch.append((position, _failure(error)))
    return batch, time.monotonic() - began


def _failure(error: BaseException) -> dict[str, Any]:
    return {"error": _text(error)}


def _text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _ignore_interrupts() -> None:
    """Ctrl-C reaches the whole process group. The parent handles it, and ends the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
