import pandas as pd
import pytest

from fpdframe import InputError
from fpdframe.core.files import atomic_write, check_output, write_csv, write_text


def test_an_interrupted_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    def interrupted():
        with atomic_write(tmp_path / "a") as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    write_text(tmp_path / "a", "whole")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_outputs_that_cannot_be_right_are_refused(tmp_path):
    (tmp_path / "log").write_text("data")
    (tmp_path / "link").symlink_to(tmp_path / "log")
    for output, message in [("link", "is an input"), ("no/such", "not exist"), (".", "plain file")]:
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / output, [tmp_path / "log"])


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"=A1": ["=1+1", "@x", "-5", "ok"], "n": [-1, 2, 3, 4]})
    write_csv(tmp_path / "a.csv", table)
    assert (tmp_path / "a.csv").read_text() == "'=A1,n\n'=1+1,-1\n'@x,2\n-5,3\nok,4\n"
