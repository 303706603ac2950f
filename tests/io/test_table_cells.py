"""Numbers, labels and times in their many spellings."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpdframe import InputError
from fpdframe.io.tables.cells import stacked
from fpdframe.io.tables.labels import match_labels, read_labels
from fpdframe.io.tables.numerals import read_numbers
from fpdframe.io.tables.times import read_times
from tables import columns


@pytest.fixture(params=[True, False], ids=["converted while read", "converted later"])
def column(request, tmp_path):
    """Save cells as the column x of a file, and read it."""

    def read(holds, cells, delimiter=",", beside="z", missing=(), **keys):
        cells = [f'"{cell}"' if delimiter in cell else cell for cell in cells]
        lines = [f"x{delimiter}y", *(f"{cell}{delimiter}{beside}" for cell in cells)]
        (path := tmp_path / "cells.csv").write_text("\n".join(lines), encoding="utf-8")
        return columns(path, request.param and {"x": holds}, keys, x="x")["x"].without(missing)

    return read


def frame(values):
    return columns(pd.DataFrame({"x": values}), x="x")["x"]


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        (["1.234", "+2", " .5 ", "1e3"], {}, [1.234, 2, 0.5, 1000]),
        (["1,234", "1,234.5"], {}, [1234, 1234.5]),
        (["1,234", "1,5"], {}, [1.234, 1.5]),
        (["1,234", "1,234,567", "12,34,567"], {}, [1234, 1234567, 1234567]),
        (["1.234", "1.234,5"], {"delimiter": ";"}, [1234, 1234.5]),
        (["1.234", "0.125"], {"delimiter": ";"}, [1.234, 0.125]),
        (["1 234,5", "1\u00a0000", "2'000"], {"delimiter": ";"}, [1234.5, 1000, 2000]),
        (["1,234"], {"delimiter": ";", "beside": "0,5"}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["18 °C", "-2.5°C", "NA", ""], {}, [18, -2.5, np.nan, np.nan]),
        (["1,5 m3", "1.000,5 m3"], {"delimiter": ";"}, [1.5, 1000.5]),
        (["50%", "7 %"], {}, [50, 7]),
        (["$1,200.50", "$3"], {}, [1200.5, 3]),
        (["18.137"], {"beside": "192.168.100.101"}, [18.137]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1.234"], {"delimiter": ";", "decimal": ","}, [1234]),
        (["1", "", " ", "NA", "nan", "#DIV/0!", "-", "NULL"], {}, [1, *[np.nan] * 7]),
        (["1", "-999", "-999.0"], {"missing": [-999]}, [1, np.nan, np.nan]),
        (["1", "fault", "-999"], {"missing": ["fault", "-999"]}, [1, np.nan, np.nan]),
    ],
)
def test_numbers(column, cells, keys, expected):
    np.testing.assert_array_equal(read_numbers(column("numbers", cells, **keys)), expected)


@pytest.mark.parametrize(
    ("cells", "keys", "message"),
    [
        (["12", "1,234"], {}, "line 3: x is '1,234', which may be 1234 .* Set decimal ="),
        (["1,234"], {"delimiter": ";"}, "Set decimal ="),
        (["1,234"], {"delimiter": "\t"}, "Set decimal ="),
        (["1.234"], {"delimiter": ";"}, "Set decimal ="),
        (["1.234"], {"delimiter": ";", "beside": "0,5"}, "Set decimal ="),
        (["1.234"], {"beside": '"0,5"'}, "Set decimal ="),
        (["1.5", "2,5"], {"delimiter": ";"}, "line 3: .* decimal mark in this column is '.'"),
        (["1,5"], {"decimal": "."}, "decimal mark in this column is '.'"),
        (["18 °C", "19"], {}, "not a number"),
        (["18 °C", "64 °F"], {}, "not a number"),
        (["5 W", "5 kW"], {}, "not a number"),
        (["1 2"], {}, "not a number"),
        (["0x10"], {}, "not a number"),
        (["1", "inf"], {}, "line 3: .* not a finite number"),
        (["1"], {"decimal": ";"}, "decimal must be"),
    ],
)
def test_numbers_that_are_refused(column, cells, keys, message):
    with pytest.raises(InputError, match=message):
        read_numbers(column("numbers", cells, **keys))


def test_percentages_and_fractions_where_the_caller_expects_shares(column):
    shares = read_numbers(column("numbers", ["70%", "5 %", "0.25", "1/3", "2 / 5"]), share=True)
    assert shares.tolist() == [0.7, 0.05, 0.25, 1 / 3, 0.4]
    with pytest.raises(InputError, match="not a number"):
        read_numbers(column("numbers", ["1/0"]), share=True)


def test_a_cell_with_no_value_is_called_missing(column):
    assert "line 3: x is missing, so" in str(column("numbers", ["1", ""]).error(1, "so"))


def test_typed_numbers_keep_the_value_that_they_show():
    assert read_numbers(frame(np.array([18.3], np.float32))).tolist() == [18.3]
    assert read_numbers(frame([Decimal("18.3")])).tolist() == [18.3]
    np.testing.assert_array_equal(read_numbers(frame(pd.array([1, None], "Int8"))), [1, np.nan])


@pytest.mark.parametrize(
    ("cells", "keys", "labels"),
    [
        (["10", "9", "-1", " 9"], {}, (-1, 9, 10)),
        (["1.0", "2", "1", ""], {}, (1, 2)),
        (["0.5", "1", "10"], {}, (0.5, 1.0, 10.0)),
        (["0,5", "1"], {"delimiter": ";"}, (0.5, 1.0)),
        (["0,1", "1,0"], {}, ("0,1", "1,0")),
        (["1.1", "1.10"], {}, ("1.1", "1.10")),
        (["007", "7"], {}, ("007", "7")),
        (["01", "1", "0x2"], {}, ("01", "0x2", "1")),
        (["3", "0", "3", "1"], {}, (0, 1, 3)),
        (["-0.0", "0", "0.5"], {}, (0.0, 0.5)),
        (["1E5", "2E3"], {}, ("1E5", "2E3")),
        (["NA", "None", "nan", "1"], {}, ("1", "NA", "None", "nan")),
        (["NA", "2", "1"], {"missing": ["NA"]}, (1, 2)),
        (["-999", "2", "1"], {"missing": [-999]}, (1, 2)),
        (["9007199254740993", "9007199254740992"], {}, (2**53, 2**53 + 1)),
        (["TRUE", "FALSE"], {}, (False, True)),
        (["caf\u00e9", "cafe\u0301", "暖"], {}, ("caf\u00e9", "暖")),
    ],
)
def test_labels(column, cells, keys, labels):
    assert repr(read_labels(column("labels", cells, **keys))[1]) == repr(labels)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([2.0, np.nan, 1.0], (1, 2)),
        ([1.234, 1e-7], (1e-7, 1.234)),
        ([True, False], (False, True)),
        ([1, "a", None], ("1", "a")),
        (pd.Categorical([3, 1, None]), (1, 3)),
        (pd.Categorical(["b", "", None]), ("b",)),
    ],
)
def test_typed_labels(values, labels):
    assert repr(read_labels(frame(values))[1]) == repr(labels)


def test_columns_share_their_labels():
    a, b = columns(pd.DataFrame({"a": [2, 10], "b": ["10", "end"]}), a="a", b="b").values()
    codes, labels = read_labels(a.holding(stacked([a.values, b.values])))
    assert (labels, codes.tolist()) == (("10", "2", "end"), [1, 0, 0, 2])


def test_given_labels_match_by_spelling_then_by_value(column):
    table = column("labels", ["1.10", "2.0", "", "007", "3"])
    assert match_labels(table, ["007", 2, "1.10", "3"]).tolist() == [2, 1, -1, 0, 3]
    with pytest.raises(InputError, match=r"line 3: Unknown value of x 'of'. Did you mean 'off'"):
        match_labels(column("labels", ["on", "of"]), ["on", "off"])


SPELLINGS = [
    "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M UTC", "%Y/%m/%d %H:%M",
    "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M", "%d. %m. %Y, %H:%M:%S,%f",
    "%d-%m-%y %H:%M", "%d %b %Y %H:%M", "%d-%b-%y %H:%M", "%A, %B %d, %Y at %I:%M %p",
    "%a, %d %b %Y %H:%M:%S +0000", "%Y年%m月%d日 %H:%M", "%Y%m%d%H%M", "%Y%m%dT%H%M%S",
    "%Y%m%d %H:%M", " %Y-%m-%d %H:%M ", "%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S UTC %Y",
    "%d.%m.%Y %H.%M", "%d/%m/%Y %Hh%M", "%Y-%m-%d_%H-%M-%S", "%d/%b/%Y:%H:%M:%S +0000",
    "%d%b%Y:%H:%M:%S", "%I:%M %p %m/%d/%Y", "%Y:%m:%d %H:%M:%S", "%Y-%m-%d %H:%M:%S +0000 UTC",
    "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)",
]  # fmt: skip


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_times(column, spelling):
    moments = pd.date_range("2023-12-30 00:05", periods=30, freq="6h")
    cells = [moment.strftime(spelling) for moment in moments]
    times = read_times(column("times", [*cells, "", "NA"]))
    assert times.known.tolist() == [True] * 30 + [False] * 2
    np.testing.assert_array_equal(times.values[:30].view("M8[us]"), moments.to_numpy("M8[us]"))


@given(
    st.lists(
        st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2060, 1, 1)), min_size=1
    ),
    st.sampled_from([("dmy", "%d/%m/%y"), ("mdy", "%m-%d-%Y"), ("ymd", "%y.%m.%d")]),
    st.sampled_from([" %H:%M:%S.%f", " %I:%M:%S.%f %p"]),
)
def test_what_strftime_writes_comes_back(moments, date, clock):
    table = frame([moment.strftime(date[1] + clock) for moment in moments])
    assert read_times(table, order=date[0]).values.view("M8[us]").tolist() == moments


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00"], 1),
        (["27.10.2024 02:00 CEST", "27.10.2024 02:00 CET"], 1),
        (["11/13/2024 1:00 GMT-5", "11/13/2024 12:30 +0530"], 1),
        (["2024-01-01 23:00", "2024-01-01 24:00"], 1),
        (["13/01/2024", "13/01/2024 01:00"], 1),
        (["20240131", "20240201"], 24),
        (["2024-01-31T23", "2024-02-01T01"], 2),
        (["1/31/2024 11 AM", "1/31/2024 1 PM"], 2),
        (["202312", "202401"], 31 * 24),
        (["Dec 2023", "Jan 2024"], 31 * 24),
        (["2023-12", "2024-01"], 31 * 24),
        (["23:30:00", "25:30:00"], 2),
    ],
)
def test_time_between_two_cells(column, cells, hours):
    assert np.diff(read_times(column("times", cells)).values).tolist() == [hours * 3_600_000_000]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/02/2024"], 'date_order = "dmy" if it is 2024-02-01, or .* 2024-01-02'),
        (["19/12/23", "19/12/24"], 'date_order = "ymd"'),
        (["13/01/2024", "01/14/2024"], "line 3: .* no date in the order dmy"),
        (["2024-02-28", "2024-02-30"], "line 3: .* not a date"),
        (["2024-01-01 10:00", "2024-01-01 25:00"], "line 3: .* not a date"),
        (["2024-01-01 10:00", "2024-01-01 13:00 PM"], "line 3: .* not a date"),
        (["2024-01-01 10:00", "2024-01-01 11:"], "line 3: .* not a date"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], "line 3: .* lacks a time zone"),
        (["2024-01-01 10:00", "11:00"], "line 3: .* not a date"),
        (["10:00", "2024-01-01 11:00"], "line 3: .* not a date"),
        (["2024-01-02", "13/01/2024"], "line 3: .* date_order"),
        (["13.01.2024 1030h"], "time_format ="),
    ],
)
def test_times_that_are_refused(column, cells, message):
    with pytest.raises(InputError, match=message):
        read_times(column("times", cells))


def test_time_format():
    table = frame(["13.01.2024 10.30", None, "13.01.2024 10.31"])
    times = read_times(table, spelling="%d.%m.%Y %H.%M")
    assert times.values[times.known].view("M8[us]")[1] == np.datetime64("2024-01-13T10:31")
    with pytest.raises(InputError, match=r"position 0: .* does not fit time_format"):
        read_times(table, spelling="%Y-%m-%d")


def test_numbers_as_times_lose_no_digit(column):
    nanoseconds = [1_700_000_000_000_000_001, 1_700_000_000_000_000_002]
    times = read_times(column("times", list(map(str, nanoseconds))))
    assert (times.kind, times.values.tolist()) == ("number", nanoseconds)
    assert read_times(column("times", ["0,5", "1"], ";")).values.tolist() == [0.5, 1]
