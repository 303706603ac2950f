"""Tables whose columns have types: DataFrames and Parquet files."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from fpdframe.core.errors import InputError
from fpdframe.core.limits import check_headroom, check_rows
from fpdframe.io.tables.cells import LEAN, SPLIT, as_text, cell_text
from fpdframe.io.tables.header import TOP_ROWS, Part, Wanted, locate


def read_frame(source: Any, wanted: Wanted) -> Part:
    """The wanted columns of a DataFrame of pandas or Polars, or of an Arrow table."""
    source = (
        source.collect()
        if hasattr(source, "collect_schema") and not hasattr(source, "height")
        else source
    )
    if isinstance(source, pd.DataFrame):
        return _part(source, source.index, lambda at: source.iloc[:, at], wanted, 0)
    if not hasattr(source, "__arrow_c_stream__") or not hasattr(source, "columns"):
        raise InputError(f"Expected a path or a DataFrame, but got {type(source).__name__}.")
    table = source.to_arrow() if hasattr(source, "to_arrow") else pa.table(source)
    top, rows = _to_pandas(table[:TOP_ROWS]), pd.RangeIndex(len(table))
    return _part(top, rows, lambda at: _to_pandas(table.select([at])).iloc[:, 0], wanted, 0)


def read_parquet(path: Path, wanted: Wanted) -> Part:
    """The wanted columns of a Parquet file, and any index that pandas saved in it."""
    import pyarrow.parquet

    def column(at: int) -> pd.Series:
        check_headroom(8 * file.metadata.num_rows)
        return _to_pandas(file.read([top.columns[at]], use_threads=False)).iloc[:, 0]

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            check_rows(file.metadata.num_rows)
            index = file.read([], False, use_pandas_metadata=True).to_pandas().index
            batches = itertools.islice(file.iter_batches(TOP_ROWS, use_threads=False), 1)
            top = _to_pandas(pa.Table.from_batches(batches, file.schema_arrow))
            saved = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            top = top.drop(columns=[name for name in saved if isinstance(name, str)])
            return _part(top, index, column, wanted, 1)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"This is not a Parquet file that can be read ({error}).") from error


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    """With no digit of a whole number lost to a missing one."""
    keys = {"integer_object_nulls": True, "date_as_object": False}
    for place, field in enumerate(table.schema):  # Polars's codes are unsigned, and pandas's not
        if pa.types.is_dictionary(kind := field.type):
            signed = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
            table = table.set_column(place, field.name, table.column(place).cast(signed))
    return table.to_pandas(ignore_metadata=True, **keys, **LEAN)


def _part(
    top: pd.DataFrame, index: pd.Index, column: Callable[[int], Any], wanted: Wanted, start: int
) -> Part:
    """An index that is more than row numbers comes first."""
    check_rows(len(index))
    levels = [
        level
        for level in map(index.get_level_values, range(index.nlevels))
        if level.name not in list(top) and (level.name is not None or level.dtype.kind not in "iu")
    ]
    header = ["" if level.name is None else str(level.name) for level in levels]
    header += map(str, top.columns)
    firsts = [*(x[:TOP_ROWS] for x in levels), *(x for _, x in top.iloc[:TOP_ROWS].items())]
    texts = [
        ["" if no else cell_text(x) for x, no in zip(c, c.isna(), strict=True)] for c in firsts
    ]
    rows = pd.RangeIndex(start, start + len(index))
    columns = {
        at: _plain(pd.Series(levels[at]) if at < len(levels) else column(at - len(levels)), rows)
        for at in locate(header, wanted).values()
    }
    frame, unit = pd.DataFrame(columns, rows, copy=False), "row" if start else "row at position"
    return Part(header, list(zip(*texts, strict=True)), frame, unit)


def _plain(values: pd.Series, rows: pd.Index) -> pd.Series:
    """A column as NumPy's numbers or times, or else as text."""
    if isinstance(values.dtype, pd.ArrowDtype):
        values = _to_pandas(pa.table({"": values})).iloc[:, 0]
    if values.dtype.kind == "f" and values.dtype.itemsize < 8:
        # A 32-bit 18.3 is a little below 18.3, and would fall in the wrong bin; its text is not.
        values = pa.array(values.astype("float32")).cast(pa.string()).cast("float64").to_pandas()
    try:
        is_plain = values.dtype.kind in "fiubmM" or isinstance(values.dtype, pd.StringDtype)
        return (values if is_plain else as_text(values)).set_axis(rows)
    except TypeError as error:
        raise InputError(
            f"{values.name} holds neither numbers, labels nor times. {SPLIT}"
        ) from error
