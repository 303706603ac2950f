"""Sparse counts of transitions that can fade with time."""

import itertools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fpdframe import Array


class Tally:
    """Counts by row ``s·A + a`` and next state, each multiplied by ``fading`` at every step.

    A row is faded only when it is next written to, so a step costs the size of one row.
    """

    def __init__(self, shape: tuple[int, int], fading: float) -> None:
        self.shape, self.fading = shape, fading
        self._rows: dict[int, dict[int, float]] = {}
        self._written: dict[int, int] = {}
        self._now = 0

    def add(self, row: int, next_state: int) -> None:
        """Let one step pass, and count its transition."""
        self._now += 1
        counts = self._current(row)
        counts[next_state] = counts.get(next_state, 0.0) + 1.0

    def add_all(self, counts: Any, steps: int) -> None:
        """Let several steps pass, and add a CSR matrix of counts as they stand after them."""
        self._now += steps
        targets, amounts = counts.indices.tolist(), counts.data.astype(np.float64).tolist()
        starts = counts.indptr
        for row in np.flatnonzero(np.diff(starts)).tolist():
            span = slice(starts[row], starts[row + 1])
            fresh = dict(zip(targets[span], amounts[span], strict=True))
            for next_state, count in self._current(row).items():
                fresh[next_state] = fresh.get(next_state, 0.0) + count
            self._rows[row] = fresh

    def weigh(self, row: int, values: Mapping[int, float]) -> tuple[float, float]:
        """A row's ``Σ count · value`` and ``Σ count``, where a missing value is 0."""
        counts = self._rows.get(row)
        if counts is None:
            return 0.0, 0.0
        fewer, more = (values, counts) if len(values) < len(counts) else (counts, values)
        weighted = 0.0
        for next_state in fewer:
            if next_state in more:
                weighted += counts[next_state] * values[next_state]
        scale = self.fading ** (self._now - self._written[row])
        return scale * weighted, scale * sum(counts.values())

    def snapshot(self) -> dict[str, NDArray[Any]]:
        """The rows that were written to, with their ages and their counts at that time."""
        rows, chain = self._rows.values(), itertools.chain.from_iterable
        return {
            "rows": np.fromiter(self._rows, np.int64),
            "ages": self._now - np.fromiter(self._written.values(), np.int64),
            "lengths": np.fromiter(map(len, rows), np.int64),
            "next_states": np.fromiter(chain(rows), np.int64),
            "counts": np.fromiter(chain(map(dict.values, rows)), np.float64),
        }

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Replace the counts by a snapshot."""
        rows, lengths = snapshot["rows"].tolist(), snapshot["lengths"].tolist()
        cells = zip(snapshot["next_states"].tolist(), snapshot["counts"].tolist(), strict=True)
        self._rows = {
            row: dict(itertools.islice(cells, length))
            for row, length in zip(rows, lengths, strict=True)
        }
        self._written, self._now = dict(zip(rows, (-snapshot["ages"]).tolist(), strict=True)), 0

    def matrix(self) -> tuple[sparse.csr_array, Array]:
        """The counts as each row's were when last written, and each row's fading since then."""
        flat = self.snapshot()
        cells = np.repeat(flat["rows"], flat["lengths"]), flat["next_states"]
        scale = np.ones(self.shape[0])
        scale[flat["rows"]] = self.fading ** flat["ages"]
        return sparse.csr_array((flat["counts"], cells), shape=self.shape), scale

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = type(self)(self.shape, self.fading)
        twin._rows = {row: counts.copy() for row, counts in self._rows.items()}
        twin._written, twin._now = self._written.copy(), self._now
        return twin

    def _current(self, row: int) -> dict[int, float]:
        counts = self._rows.setdefault(row, {})
        if self.fading < 1 and counts:
            scale = self.fading ** (self._now - self._written[row])
            for next_state in counts:
                counts[next_state] *= scale
        self._written[row] = self._now
        return counts
