import multiprocessing
import sys
import threading

import numpy as np
import pytest
from scipy import sparse

from fpdframe.core import threads
from fpdframe.core.threads import blocks_of, in_threads, product_with_rows


@pytest.fixture(autouse=True)
def _three_threads_for_any_table(monkeypatch):
    monkeypatch.setattr(threads, "_ENTRIES_A_THREAD", 1)
    monkeypatch.setattr(threads, "_MOST_THREADS", 3)


@pytest.mark.parametrize(
    ("rows", "entries", "sizes"), [(10, 99, [3, 3, 4]), (2, 99, [1, 1]), (10, 0, [10])]
)
def test_blocks_cover_each_row_once(rows, entries, sizes):
    parts = [list(range(rows))[block] for block in blocks_of(rows, entries)]
    assert [len(part) for part in parts] == sizes
    assert np.concatenate(parts).tolist() == list(range(rows))


def test_results_keep_their_order_and_errors_reach_the_caller():
    assert in_threads(str, range(5)) == list("01234")
    assert len(set(in_threads(lambda _: threading.get_ident(), range(2)))) == 2
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda x: 1 / x, [1, 0])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_shared_product_is_the_plain_one(form):
    random = np.random.default_rng(0)
    matrix, vector = form(random.random((50, 20)).round()), random.random(20)
    rows = random.integers(50, size=31)
    assert np.array_equal(product_with_rows(matrix, rows)(vector), matrix[rows] @ vector)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_process_starts_threads_of_its_own():
    in_threads(abs, range(3))
    child = multiprocessing.get_context("fork").Process(target=in_threads, args=(abs, range(2)))
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
