import re
from html.parser import HTMLParser

import pandas as pd

from fpdframe import ConvergenceError, Designer
from fpdframe.analysis import assess
from fpdframe.mdp import Average
from fpdframe.report import write_report
from fpdframe_plugins import Forbidden, IdealStates, LinearGaussian


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += re.sub(r"\s+", " ", data)


def test_the_demos_report_is_whole_and_self_contained(cli, tmp_path):
    figures = cli("demo", "--report", tmp_path / "r.html", "--json").json["assessment"]
    page = Page(tmp_path / "r.html")
    for column in ("strategy", "logged", "best"):
        assert f"{figures[0][column]:.1%}" in page.text
    assert "In conflict: “temperature 20 to 21” and “heater off”" in page.text
    assert len(page.addresses) == 3
    assert all(address.startswith("data:") for address in page.addresses)


def test_wishes_and_limits_that_cannot_be_met_are_named(tmp_path):
    design = Designer(LinearGaussian(), IdealStates([11]) + Forbidden([1])).design()
    write_report(design, tmp_path / "r.html")
    text = Page(tmp_path / "r.html").text
    assert "Out of reach: no strategy has “state 11”" in text
    assert "Not avoidable" in text


def test_labels_stay_text_in_the_page_and_in_every_csv(cli, tmp_path):
    labels = ["<script>", "$x$", "=1+1", "温度"]
    log = pd.DataFrame({"<u>": labels * 5, "do": ["@a", "@a", "<marquee>", "@a", "@a"] * 4})
    log.to_csv(tmp_path / "log.csv", index=False)
    problem = tmp_path / "p.toml"
    problem.write_text(
        '[log]\nfile = "log.csv"\n[states]\n"<u>" = {}\n[actions]\ndo = {}\n'
        '[[wishes]]\ntype = "ideal-states"\nstates = ["<script>"]\n'
    )
    assert cli("design", problem, "--report", tmp_path / "r.html").code == 0
    page = Page(tmp_path / "r.html")
    assert not page.tags & {"script", "u", "marquee"}
    assert all(label in page.text for label in labels)
    for command in ("design", "simulate"):
        cli(command, problem, "--output", tmp_path / "out.csv")
        cells = set(pd.read_csv(tmp_path / "out.csv", header=None).to_numpy().ravel())
        assert {"'=1+1", "'@a"} <= cells
        assert not {"=1+1", "@a"} & cells


def test_a_best_that_cannot_be_certified_is_left_out(tmp_path, monkeypatch):
    def give_up(*arguments):
        raise ConvergenceError

    monkeypatch.setattr(Average, "solve", give_up)
    design = Designer(LinearGaussian(), IdealStates([6]) + IdealStates([7])).design()
    assert assess(design)["time"].best is None
    write_report(design, tmp_path / "r.html")
    assert "Not known" in Page(tmp_path / "r.html").text
