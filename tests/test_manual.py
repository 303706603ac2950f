"""Runs all code in the README, the manual and the examples.

Each page runs from top to bottom in an empty folder. Its ``python`` blocks share a namespace,
``pycon`` blocks are doctests, and lines of ``sh`` blocks that begin with ``fpdframe`` are run.
A block after ``<!-- file: NAME -->`` is written to that file.
"""

import doctest
import importlib
import io
import re
import runpy
import shlex
import sys
import types
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^(?:<!-- file: (\S+) -->\n+)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGES = ["fpdframe", "fpdframe_plugins"] + [
    f"fpdframe.{name}"
    for name in ("analysis", "dynamics", "io", "mdp", "networks", "report", "testing")
]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield
    importlib.import_module("matplotlib.pyplot").close("all")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_page_runs(page, cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("3\n" * 20))
    monkeypatch.setitem(sys.modules, "__main__", types.ModuleType("__main__"))
    names = vars(sys.modules["__main__"])
    for file, language, code in BLOCK.findall(page.read_text("utf-8")):
        if file:
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, page.name, page.name, 0)
            runner = doctest.DocTestRunner(
                optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
            )
            assert not runner.run(test, clear_globs=False).failed
            names |= test.globs
        elif language == "sh":
            for line in re.findall(r"^fpdframe .*", code.replace("\\\n", ""), re.MULTILINE):
                outcome = cli(*shlex.split(line, comments=True)[1:])
                assert outcome.code == 0, f"{line}\n{outcome.err}"


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_an_example_runs(script, monkeypatch, capsys):
    quick = ["--seeds", "5"] if script.name == "paper_cases.py" else []
    monkeypatch.setattr(sys, "argv", [script.name, *quick])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_is_in_the_manual(package):
    module, reference = importlib.import_module(package), (ROOT / "docs" / "api.rst").read_text()
    assert f".. automodule:: {package}\n" in reference
    for name in module.__all__:
        member = getattr(module, name)
        if isinstance(member, type | types.FunctionType) and name != "Label":
            assert member.__doc__, name
        else:
            assert re.search(rf":: {name}$", reference, re.MULTILINE), name
