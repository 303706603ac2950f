import pytest

from fpdframe.io.networks import read_network, write_xmlbif
from fpdframe.networks import Chance, DecisionNetwork, Utility, fire_alarm


@pytest.fixture(autouse=True)
def _alarm_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_xmlbif(fire_alarm(), "alarm.xml")


def test_json(cli):
    asked = "--information Smoke --at Call --control Smoke --blind --rank --json"
    result = cli("network", "alarm.xml", *asked.split()).json
    assert result["expected_utility"] == pytest.approx(-22.598347)
    assert result["order"] == ["CheckSmoke", "Call"]
    assert result["policy"]["CheckSmoke"]["choice"] == [0, 1]
    assert result["policy"]["Call"]["values"][4] == pytest.approx([-1152.523, -200])
    assert result["information"]["value"] == pytest.approx(13.818347)
    assert result["control"]["value"] == pytest.approx(-0.610841)
    assert result["ranking"][0]["variable"] == "Fire"


def test_text(cli):
    out = cli("network", "alarm.xml", "--control", "Smoke", "--rank").out
    for part in ("-22.598347", "CheckSmoke, Call", "observing Fire: 20.598347", "1.723007"):
        assert part in out


def test_evidence_with_equals_signs_and_control_characters(cli):
    age = Chance("a=\x9b", ["<50", ">=50"], table=[0.5, 0.5])
    write_xmlbif(DecisionNetwork([age, Utility("U", age.name, table=[0, 21])]), "age.xml")
    out = cli("network", "age.xml", "--evidence", "a=\x9b=>=50").out
    assert out == "Expected utility: 21\nEvidence: a=\\x9b = >=50\n"


def test_outputs(cli, tmp_path):
    assert cli("network", "alarm.xml", "--plot", "a.png", "--xmlbif", "a.xml").code == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert read_network("a.xml").order == ("CheckSmoke", "Call")


def test_the_prospect_is_drawn_without_being_listed(cli, tmp_path):
    out = cli("network", "alarm.xml", "--prospect-plot", "p.svg").out
    assert out == cli("network", "alarm.xml").out
    assert "probability" in (tmp_path / "p.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.xml", "missing.xml: No such file"),
        ("alarm.xml --evidence Report", "NODE=STATE"),
        ("alarm.xml --evidence Report=ys", "Did you mean 'yes'"),
        ("alarm.xml --evidence Report=no --evidence Report=yes", "two states"),
        ("alarm.xml --information Smoke", "needs --at"),
        ("alarm.xml --information SeeSmoke --at CheckSmoke", "alarm.xml: 'SeeSmoke' is a conseq"),
        ("alarm.xml --at Call", "--at needs"),
        ("alarm.xml --observing Fire", "only with --control"),
        ("alarm.xml --xmlbif alarm.xml", "is an input"),
        ("alarm.xml --plot a.txt", "must end in"),
        ("alarm.xml --prospect-plot a.txt", "must end in"),
        ("alarm.xml --plot a.png --prospect-plot ./a.png", "its own file"),
    ],
)
def test_bad_input(cli, arguments, message):
    code, out, err = cli("network", *arguments.split())
    assert (code, out) == (2, "")
    assert message in err
