"""The report in a real browser. It skips without the extra `browser` and a Chromium on the path."""

import shutil

import numpy as np
import pandas as pd
import pytest

import plants
from fpdframe import Designer, TabularEnvironment
from fpdframe.io import read_log
from fpdframe.report import write_report
from fpdframe_plugins import ActionCost, GridWorld, IdealStates, InOrder, LookAhead

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
LONG = "the_temperature_of_the_north_room_by_the_sensor_behind_the_curtain"


def from_house(measurements, bins=None, name="room0"):
    frame = plants.house(max(measurements, 2), 600, np.random.default_rng(0)).rename(
        columns={"room0": name}
    )
    states = {name: bins or {}} | {f"room{room}": {} for room in range(1, measurements - 1)}
    log = read_log(frame, states=states, context=["out"] * (measurements > 1), actions="heater")
    return Designer(log, LookAhead(IdealStates(where={name: {"min": 20, "max": 21}}))).design()


def from_episodes():
    random, rows = np.random.default_rng(0), []
    for lead in range(300):
        stage, kind = int(random.integers(1, 13)), str(random.choice(["<b>shop</b>", "firm"]))
        offer = str(random.choice(["none", "gift"]))
        is_won = random.random() < 0.3 + 0.4 * (offer == "gift") * (kind == "firm")
        rows += [(lead, f"s{stage}", kind, offer), (lead, "won" if is_won else "lost", kind, None)]
    frame = pd.DataFrame(rows, columns=["lead", "stage", "kind", "offer"])
    log = read_log(frame, states=["stage", "kind"], actions="offer", episode="lead")
    return Designer(
        log, LookAhead(IdealStates(where={"stage": "won"}) + ActionCost({"gift": 0.1}))
    ).design()


def on_a_grid():
    grid = GridWorld(20, "plain")
    return Designer(grid, LookAhead(IdealStates([(3, 3)]), attain=0.99)).design()


DESIGNS = {
    "one column": lambda: from_house(1, {"edges": [18, 19, 20, 20.5, 21, 22]}, LONG),
    "two columns": lambda: from_house(2),
    "four columns": lambda: from_house(4),
    "episodes": from_episodes,
    "a grid": on_a_grid,
}


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


def some_readings(strategy, random):
    """Random readings, also beyond the log, and readings that lie exactly on edges."""
    for trial in range(30):
        readings = {}
        for part in strategy.inputs:
            if not part.is_measured:
                readings[part.name] = part.labels[random.integers(len(part.labels))]
            elif trial % 2:
                readings[part.name] = float(random.choice(part.edges))
            else:
                readings[part.name] = round(
                    random.uniform(part.edges[0] - 3, part.edges[-1] + 3), 2
                )
        yield readings


@pytest.mark.parametrize("name", DESIGNS)
def test_the_form_agrees_with_the_strategy_on_a_phone(browser, tmp_path, name):
    design, path = DESIGNS[name](), tmp_path / "report.html"
    write_report(design, path)
    page, trouble = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    page.goto(path.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    strategy = design.strategy(seed=0)
    for readings in some_readings(strategy, np.random.default_rng(0)):
        for field, part in zip(
            page.locator("form input, form select").all(), strategy.inputs, strict=True
        ):
            value = str(readings[part.name])
            field.fill(value) if part.is_measured else field.select_option(label=value)
        advice, shown = strategy.advise(readings), page.text_content("#advice")
        if advice.action is None or "no data" in advice.note:
            assert shown == ""
        elif advice.probability >= 0.995:
            assert shown == str(advice.action)
        elif advice.probability > 0.051:
            assert f"{advice.action}, {round(100 * advice.probability)} times in 100" in shown
        assert ("logged range" in advice.note) == ("logged range" in page.text_content("#remark"))
    if name == "two columns":
        page.locator("form input").first.fill("-999")
        assert page.text_content("#advice") == ""
    assert trouble == []


def test_without_scripts_the_page_is_whole_but_for_the_form(browser, tmp_path):
    write_report(DESIGNS["two columns"](), path := tmp_path / "report.html")
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(path.as_uri())
    text = page.inner_text("body")
    order = ["than as logged", "else", "as a map", "What the model learnt", "Details"]
    assert sorted(order, key=text.index) == order
    assert "Try a reading" not in text


def test_the_form_takes_the_memory_and_the_step(browser, tmp_path):
    model = TabularEnvironment([[[1, 0], [0, 1]]] * 2, actions=["left", "right"])
    wish = LookAhead(InOrder(IdealStates([1]), IdealStates([0]), within=2), attain=0.9999)
    write_report(Designer(model, wish).design(), path := tmp_path / "report.html")
    page = browser.new_page()
    page.goto(path.as_uri())
    assert page.text_content("#advice") == "right"
    page.locator("form select").last.select_option(index=1)
    page.locator("form input").last.fill("2")
    assert page.text_content("#advice") == "left"
