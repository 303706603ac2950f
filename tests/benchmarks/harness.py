"""Timing side by side, and the rows of the results table."""

import ctypes
import re
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

FPDFRAME = str(Path(sys.executable).with_name("fpdframe"))


class Row(NamedTuple):
    """One line of the table. A row with no target has met=None."""

    workload: str
    ours: str
    reference: str
    result: str
    target: str = ""
    met: bool | None = None


def seconds(job, repeat=3, setup=None):
    """The least time of several calls. `setup`, which is not timed, makes the job's argument."""
    times = []
    for _ in range(repeat):
        arguments = () if setup is None else (setup(),)
        start = time.perf_counter()
        job(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def process_seconds(*command, repeat=5):
    """The least time of several runs of a command, each in a new process."""
    words = [str(word) for word in command]
    return seconds(lambda: subprocess.run(words, check=True, capture_output=True), repeat)


def peak_bytes(job):
    """The most memory that the job held at once, as tracemalloc sees it."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def added_memory(job):
    """The most that a job adds to the process's resident memory, in any language. Linux only."""

    def resident(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    job()
    return resident("VmHWM") - before


def duration(time):
    for unit, scale in (("s", 1), ("ms", 1e-3)):
        if time >= scale:
            return f"{time / scale:.3g} {unit}"
    return f"{time * 1e6:.3g} µs"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.1f}×"


def faster(workload, ours, peer, peer_time, at_least=None):
    """A row for "at least so many times faster than the peer"."""
    ratio = peer_time / ours
    verdict = () if at_least is None else (f"≥ {at_least:,g}×", ratio >= at_least)
    reference = f"{peer}: {duration(peer_time)}"
    return Row(workload, duration(ours), reference, f"{times(ratio)} as fast", *verdict)


def within(workload, ours, baseline, baseline_time, at_most=None):
    """A row for "at most so many times the baseline's time"."""
    ratio = ours / baseline_time
    verdict = () if at_most is None else (f"≤ {at_most:g}×", ratio <= at_most)
    reference = f"{baseline}: {duration(baseline_time)}"
    return Row(workload, duration(ours), reference, f"{times(ratio)} the time", *verdict)
