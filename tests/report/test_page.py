import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
from scipy import sparse

from fpdframe import ConvergenceError, Designer, TabularEnvironment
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


def test_a_report_is_whole_and_self_contained(cli, room):
    room.write_text(room.read_text().replace("weight = 0.3", "target = 0.3"))
    result = cli("design", room, "--report", room.with_name("r.html"), "--json").json
    page = Page(room.with_name("r.html"))
    for column in ("strategy", "logged", "best"):
        assert f"{result['assessment'][0][column]:.1%}" in page.text
    for said in (
        result["summary"],
        "In conflict: “heater off”",
        "A step is 1 h.",
        "target 0.3, met at weight",
    ):
        assert said in page.text
    assert all(address.startswith(("data:", "#")) for address in page.addresses)


def test_states_that_cannot_reach_the_goal_are_counted_and_its_row_is_listed(tmp_path):
    table = sparse.eye_array(600, format="csr")[
        np.minimum(np.arange(600) + (np.arange(600) >= 450), 599)
    ]
    world = TabularEnvironment(table, sorted(f"s{number}" for number in range(600)))
    write_report(
        Designer(world, IdealStates([world.states[599]])).design(),
        tmp_path / "r.html",
        start=world.states[450],
    )
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "450 of 600 states cannot reach the wish" in text
    listed = [int(number) for number in re.findall(r"<td>s(\d+)</td>", text)]
    assert listed == sorted(listed)
    assert 99 in listed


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
    assert not page.tags & {"u", "marquee"}
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("<script") == 2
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
