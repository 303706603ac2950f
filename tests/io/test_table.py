"""Tables as people save them give one result, and damaged ones a message with the place."""

import csv
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpdframe import InputError, LimitError
from fpdframe.cli.mdp import mdp
from fpdframe.core import limits
from fpdframe.io.tables.header import Column
from fpdframe.io.tables.labels import read_labels
from fpdframe.io.tables.table import read_table
from tables import columns, labelled, numbers

PLAIN = "room,Temp,note\nhall,18.5,a\nNA,,b\n007,-2.25,c\n"
SEMICOLONS = PLAIN.replace(",", ";")
ROOMS, TEMPERATURES = ["hall", "NA", "007"], [18.5, np.nan, -2.25]
SAVED = {
    "plain": PLAIN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "byte-order mark": "\ufeff" + PLAIN,
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.strip(),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in PLAIN.splitlines()),
    "quoted decimal commas": PLAIN.replace("18.5", '"18,5"').replace("-2.25", '"-2,25"'),
    "spaces before quotes": 'Temp, room\n18.5, "hall"\n, "NA"\n-2.25, "007"\n',
    "spaces around cells": PLAIN.replace(",", " , "),
    "line break in a cell": PLAIN.replace(",a", ',"two\nlines, one cell"'),
    "blank lines": PLAIN.replace("\n", "\n\n"),
    "blank rows": PLAIN.replace("\n", "\n,,\n"),
    "lines of spaces": PLAIN.replace("\n", "\n  \n"),
    "title": "Exported on Monday; by hand\n\nunit,°C\n" + PLAIN,
    "title with the names": "room,Temp\n" + PLAIN,
    "Excel's separator line": "sep=;\n" + SEMICOLONS,
    "case and spaces in the header": PLAIN.replace("room,Temp", " ROOM\u00a0,temp "),
    "short rows": PLAIN.replace(",a", "").replace(",c", ""),
    "delimiter after each row": PLAIN.replace("\n", ",\n").replace("note,", "note"),
    "header repeated": PLAIN.replace("007", "room,Temp,note\n007"),
    "two files joined": "\ufeff,room,Temp\n1,hall,18.5\n\ufeff,room,Temp\n2,NA,\n3,007,-2.25\n",
    "true minus sign": PLAIN.replace("-", "−"),
}


def save(folder, text, encoding="utf-8"):
    path = folder / "table.csv"
    path.write_bytes(text.encode(encoding))
    return path


def read(source, hints=True, **keys):
    holds = {"room": "labels", "t": "numbers"} if hints else None
    return columns(source, holds, keys, room="room", t="Temp")


def check(table):
    assert labelled(table["room"]) == ROOMS
    np.testing.assert_array_equal(numbers(table["t"]), TEMPERATURES)


@pytest.mark.parametrize("hints", [True, False])
@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it(tmp_path, way, hints):
    check(read(save(tmp_path, SAVED[way]), hints))


@pytest.mark.parametrize("kind", ["frame", "categories", "objects", "index", "parquet", "xlsx"])
def test_tables_with_types(tmp_path, kind):
    source = frame = pd.DataFrame({"note": 1, "room": ROOMS, "temp ": TEMPERATURES})
    if kind == "categories":
        source = frame.astype({"room": pd.CategoricalDtype([*ROOMS, "unused"])})
        assert read_labels(read(source)["room"])[1] == ("007", "NA", "hall")
    elif kind == "objects":
        source = frame.assign(**{"temp ": ["18.5", None, -2.25]})
    elif kind == "index":
        source = frame.set_index("room")
    elif kind == "parquet":
        frame.set_index("room").to_parquet(source := tmp_path / "table.parquet")
    elif kind == "xlsx":
        frame.to_excel(source := tmp_path / "table.XLSX", startrow=2, startcol=1, engine="openpyxl")
        assert "sheet 'Sheet1', row 5: " in str(read(source)["t"].error(1, ""))
    check(read(source))


def write_xlsm(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def write_ods(path, rows):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p>'
        number = "" if value is None else f' office:value-type="float" office:value="{value}"'
        return f"<table:table-cell{number}>"

    lines = ("".join(f"{cell(value)}</table:table-cell>" for value in row) for row in rows)
    body = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    sheet = f'<table:table table:name="Log">{body}</table:table>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{sheet}</office:spreadsheet>")


def write_xls(path, rows):
    book = pytest.importorskip("xlwt").Workbook()
    sheet = book.add_sheet("Log")
    for line, row in enumerate(rows):
        for at, value in enumerate(row):
            sheet.write(line, at, value)
    book.save(path)


def write_xlsb(path, rows):
    with pytest.importorskip("pyxlsbwriter").XlsbWriter(str(path)) as book:
        book.add_sheet("Log")
        book.write_sheet(rows)


@pytest.mark.parametrize("write", [write_xlsm, write_ods, write_xls, write_xlsb])
def test_other_workbooks(tmp_path, write):
    path = tmp_path / write.__name__.replace("_", ".")
    write(path, [["Title", None], ["room", "Temp"], ["hall", 18.5], ["NA", None], ["007", -2.25]])
    check(read(path))


def test_the_sheet_is_the_one_with_the_columns(tmp_path):
    frame, path = pd.DataFrame({"room": ROOMS, "Temp": TEMPERATURES}), tmp_path / "book.xlsx"

    def write(**sheets):
        with pd.ExcelWriter(path) as book:
            for name, sheet in sheets.items():
                sheet.to_excel(book, sheet_name=name, index=False)

    write(Empty=pd.DataFrame(), Notes=frame[["room"]], May=frame)
    check(read(path))
    write(May=frame[::-1], June=frame)
    check(read(path, sheet="June"))
    with pytest.raises(InputError, match=r"'May', 'June' all have these columns.*sheet ="):
        read(path)
    with pytest.raises(InputError, match="Did you mean 'June'"):
        read(path, sheet="Jun")


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16"])
def test_another_encoding_takes_its_key(tmp_path, encoding):
    path = save(tmp_path, "room,Temp\r\n" + "hall,1\r\n" * 9_000 + "předsíň,2\r\n", encoding)
    with pytest.raises(InputError, match=r"table.csv: The file is not utf-8 text.*encoding ="):
        read(path)
    assert read_labels(read(path, encoding=encoding)["room"])[1] == ("hall", "předsíň")


def test_columns_by_other_names_by_position_and_optional(tmp_path):
    path = save(tmp_path, "title\n,Next_State,温度,ti,Ti\n1,2,3,4,5\n")
    choices = {"a": [0], "b": ["to", "next state"], "c": ["温度"], "d": ["Ti"], "e": ["x", 3]}
    wanted = {key: Column(each) for key, each in choices.items()}
    table = read_table(path, {**wanted, "f": Column(["reward"], optional=True)}).columns
    assert [numbers(table[key])[0] for key in wanted] == [1, 2, 3, 5, 4]
    assert "f" not in table
    assert numbers(columns(path, last=4)["last"]) == [5]


@pytest.mark.parametrize("above", ["", "A title\n\n"])
@pytest.mark.parametrize("between", ["", "\n,,\n", 'x,1,"two\nlines"\n', "x,1\n"])
def test_an_error_names_the_line_in_the_file(tmp_path, above, between):
    text = f"{above}room,Temp,note\nhall,1,\n{between}hall,warm,\nhall,2,\n"
    line = text[: text.index("warm")].count("\n") + 1
    with pytest.raises(InputError, match=rf"table.csv, line {line}: Temp is 'warm', which is not"):
        numbers(read(save(tmp_path, text))["t"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("room,Temp\n\n", "a header but no rows"),
        ("room,Temp", "a header but no rows"),
        ("Title\nroom;Tempp\na;1\n", "Unknown column 'Temp'. Did you mean 'Tempp'"),
        ("Title\nrooms;Tempp\na;1\n", "Did you mean 'rooms'"),
        ("room,Temp,Temp\na,1,2\n", "2 columns are called 'Temp'"),
        ("room,Temp\nhall,18\nhall,18,5\n", "line 3 has 3 cells"),
        ("room,Temp\n1,hall,18\n2,hall,19\n", "line 2 has 3 cells"),
        ('room,Temp,note\na,1,"open\nb,2,\nc,3,\n', "line 2: a quotation mark is not closed"),
        ('room,Temp,note\na,1,"open\nb,2,\nc,3,"too\nd,4,\n', "line 2: a quotation mark"),
        ("room,Temp\na,1\n# restarted\nb,2\n", "line 3 is not a row of the table"),
        ("room,Temp\na,1\nb,2\nTotal,3\n,\n", "last row begins with 'Total'"),
        ("day,room,Temp\n1,a,1\n2,b,2\nAverage,,1.5\n", "last row begins with 'Average'"),
        ("room,Temp\na,1\nroom,Temp,added\nb,2,x\n", "line 3 has 3 cells"),
    ],
)
def test_damaged_text_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, text))


def test_total_may_be_a_label(tmp_path):
    table = read(save(tmp_path, "room,Temp\ntotal,1\npartial,2\ntotal,3\n"))
    assert labelled(table["room"]) == ["total", "partial", "total"]
    assert len(read(save(tmp_path, "room,Temp\npoor,1\ngood,2\naverage,3\n"))["t"].values) == 3


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(InputError, match=rf"{name}: This is not a"):
        read(save(tmp_path, PLAIN).rename(tmp_path / name))


def test_what_is_no_table(tmp_path):
    with pytest.raises(InputError, match=r"absent.csv: The file cannot be read"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="not a plain file"):
        read(tmp_path)
    with pytest.raises(InputError, match="a path or a DataFrame"):
        read([1, 2])


def test_a_workbook_with_numbers_saved_as_text(tmp_path):
    path = tmp_path / "book.xlsx"
    pd.DataFrame({"room": ["0,5", "1"], "Temp": ["1,5", "2"]}).to_excel(path)
    assert (labelled(read(path)["room"]), numbers(read(path)["t"])) == ([0.5, 1], [1.5, 2])
    pd.DataFrame({"room": 0, "Temp": ["1,5", 1.234]}).to_excel(path)
    with pytest.raises(InputError, match=r"row 3: .* Write all its numbers one way"):
        numbers(read(path)["t"])


def test_a_vast_sheet_is_refused_unread(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["room", "Temp"])
    book.active["XFD1048576"] = "stray"
    book.save(path := tmp_path / "book.xlsx")
    with pytest.raises(LimitError, match="reaches to XFD1048576"):
        read(path)


def test_limits(tmp_path, monkeypatch):
    path = save(tmp_path, PLAIN)
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(LimitError, match="rows would be 3"):
        read(path)
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 10)
    with pytest.raises(LimitError, match="size in bytes"):
        read(path)


def test_too_many_lines_are_refused_before_any_cell_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    monkeypatch.delattr("pyarrow.csv.read_csv")
    with pytest.raises(LimitError, match="rows would be 3"):
        read(save(tmp_path, PLAIN))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory, and sparse files")
def test_a_vast_file_is_refused_under_a_cap_on_memory(tmp_path):
    with save(tmp_path, "state,action,next state,probability,reward\n").open("ab") as stream:
        stream.truncate(limits.MAX_TEXT_BYTES + 1)
    script = (
        "import resource; from fpdframe.cli.main import main; import fpdframe.io.transition_table;"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32)); main()"
    )
    command = [sys.executable, "-c", script, "mdp", stream.name, "--total"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, "the limit is 8,000,000,000" in result.stderr) == (2, True)


def test_the_mdp_command_names_its_own_options(tmp_path):
    path = save(tmp_path, 'state,action,next state,probability,reward\na,x,a,1,"1,234"\n')
    with pytest.raises(InputError, match=r'Set --decimal "\."'):
        mdp(path, discount=0.5)


@given(
    rows=st.lists(
        st.tuples(st.text('ab ,;"\n\té', max_size=4), st.floats(-1e9, 1e9)), min_size=1, max_size=8
    ),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, delimiter, quoting):
    path = tmp_path_factory.mktemp("written") / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=delimiter, quoting=quoting).writerows(
            [("room", "Temp"), *rows]
        )
    table = read(path, decimal=".")
    assert labelled(table["room"]) == [room.strip() or None for room, _ in rows]
    assert numbers(table["t"]) == [number for _, number in rows]


def test_a_file_of_many_blocks(tmp_path):
    random = np.random.default_rng(0)
    rooms = np.sort(random.choice(["attic", "hall", "007", "NA"], 300_000))
    frame = pd.DataFrame({"room": rooms, "Temp": random.integers(99, size=len(rooms)) / 4})
    frame.to_csv(path := tmp_path / "long.csv", index=False)
    table = read(path)
    assert labelled(table["room"]) == rooms.tolist()
    np.testing.assert_array_equal(numbers(table["t"]), frame["Temp"])
