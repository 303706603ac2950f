import contextlib
import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpdframe import InputError, LimitError
from fpdframe.io.networks import hugin, parts, read_network, write_xmlbif
from fpdframe.networks import Decision, DecisionNetwork, Utility, fire_alarm
from networks.problems import random_network, small_network

# One problem in three formats. Seeing the weather, one gets 0.7 × 100 + 0.3 × 70 = 91.
XMLBIF = """<?xml version="1.0" encoding="UTF-8"?>
<BIF VERSION="0.3"><NETWORK>
<VARIABLE TYPE="nature"><NAME>Sky</NAME><OUTCOME>sec</OUTCOME><OUTCOME>grêle</OUTCOME></VARIABLE>
<VARIABLE TYPE="decision"><NAME>Coat</NAME><OUTCOME>no</OUTCOME><OUTCOME>yes</OUTCOME></VARIABLE>
<VARIABLE TYPE="utility"><NAME>Joy</NAME></VARIABLE>
<DEFINITION><FOR>Sky</FOR><TABLE>0.7 0.3</TABLE></DEFINITION>
<DEFINITION><FOR>Coat</FOR><GIVEN>Sky</GIVEN></DEFINITION>
<DEFINITION><FOR>Joy</FOR><GIVEN>Sky</GIVEN><GIVEN>Coat</GIVEN><TABLE>100 20
0 70</TABLE></DEFINITION>
</NETWORK></BIF>
"""
XDSL = """<?xml version="1.0" encoding="UTF-8"?>
<smile version="1.0" id="coat"><nodes>
<cpt id="Sky"><state id="sec"/><state id="grêle"/><probabilities>0.7 0.3</probabilities></cpt>
<deterministic id="Road"><state id="icy"/><state id="dry"/><parents>Sky</parents>
<resultingstates>dry icy</resultingstates></deterministic>
<decision id="Coat"><state id="no"/><state id="yes"/><parents>Road</parents></decision>
<utility id="Joy"><parents>Road Coat</parents><utilities>0 7 10 2</utilities></utility>
<utility id="Fee"><utilities>1</utilities></utility>
<mau id="Part"><parents>Joy Fee</parents><weights>3 -1</weights></mau>
<mau id="All"><parents>Part Joy Fee</parents><weights>2 4 2</weights></mau>
</nodes></smile>
"""
HUGIN = """net { note = "100% {sure}; \\"yes\\""; }
discrete node Sky { states = ("sec" "grêle"); position = (0 0); }
decision Coat { states = ("no" "yes"); }
utility Joy { }
potential (Sky |) { data = (0.7 0.3); }
potential (Coat | Sky) { }
potential ( Joy | Sky Coat )
{
  data = ((100 20)   % dry: "99" );
          (0 7e1));  % wet
}
"""
FILES = {"a.xml": XMLBIF, "a.xdsl": XDSL, "a.net": HUGIN}


@pytest.fixture
def read(tmp_path):
    def run(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_network(tmp_path / name)

    return run


def check(network):
    assert network.solve().expected_utility == pytest.approx(91)
    assert network.node("Sky").states == ("sec", "grêle")


@pytest.mark.parametrize(
    ("name", "utility"),
    [
        ("OilWildcatter.xml", 22.5),
        ("ClemenFigure04.12.xml", 4.6348),
        ("IDBIFXMLIO_file.xml", 905.142),
        ("Pinball.xml", 276.25),
        ("Pinball.xdsl", 276.25),
        ("testFromDavidAndescavage.xml", 12),
        ("car_buyer.net", 42.8),
        ("mildew3.net", 8.504582),
    ],
)
def test_public_files(shared_data, name, utility):
    assert read_network(shared_data / "networks" / name).solve().expected_utility == pytest.approx(
        utility
    )


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_line_ends_marks_and_capitals(read, name, newline, encoding):
    check(read(name.upper(), FILES[name].replace("\n", newline), encoding))


@pytest.mark.parametrize("name", ["a.xml", "a.xdsl"])
@pytest.mark.parametrize("encoding", ["UTF-16", "windows-1252", "ISO-8859-1"])
def test_declared_encodings(read, name, encoding):
    check(read(name, FILES[name].replace("UTF-8", encoding), encoding))


def test_hugin_in_other_encodings(read):
    network = read("a.net", HUGIN.replace("grêle", "hail").replace("sure", "sûr"), "cp1252")
    assert network.solve().expected_utility == pytest.approx(91)
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(InputError, match="Save the file as UTF-8"):
            read("a.net", HUGIN, encoding)


def test_aispace_dialect(read):
    text = XMLBIF.replace("<BIF ", '<BIF xmlns="urn:example:xmlbif" ').replace("Coat", "Take coat")
    assert read("a.xml", text).solve().policy["Take coat"]({"Sky": "grêle"}) == "yes"


def test_javabayes_dialect(read):
    doctype = "<!DOCTYPE BIF [<!ELEMENT BIF (NETWORK)*><!ATTLIST BIF VERSION CDATA #REQUIRED>]>"
    check(read("a.xml", XMLBIF.replace("<BIF ", doctype + "<BIF ").replace(' TYPE="nature"', "")))


def test_hugin_class(read):
    check(read("a.net", "class Coats {\ninputs = ();\n" + HUGIN.partition("\n")[2] + "} % end"))


@pytest.mark.parametrize(
    ("values", "states"), [("1 5", ("1", "5")), ("0 1 inf", ("0 to 1", "1 to inf"))]
)
def test_hugin_numbered_states(read, values, states):
    text = HUGIN.replace('("sec" "grêle");', f'("" ""); state_values = ({values});')
    assert read("a.net", text).node("Sky").states == states


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.xml", '"nature"', '"continuous"', "'Sky' is of the kind 'continuous'"),
        ("a.xml", "0.7 0.3", "0,7 0,3", "'Sky' holds '0,7'.*decimal point"),
        ("a.xml", "0.7 0.3", "0.7 nan", "'Sky'.*finite"),
        ("a.xml", "0.7 0.3", "1", "'Sky' must have 2 numbers"),
        ("a.xml", "<TABLE>0.7 0.3</TABLE>", "", "'Sky' must have a definition"),
        ("a.xml", "<FOR>Coat", "<FOR>Cot", "Did you mean 'Coat'"),
        ("a.xml", "<FOR>Coat", "<FOR>Joy", "'Joy' has two definitions"),
        ("a.xml", "GIVEN", "PARENT", "'Coat' holds a <parent>"),
        ("a.xml", "DEFINITION", "PROBABILITY", "<probability>"),
        ("a.xml", "</BIF>", "", "not valid XML.*line"),
        ("a.xml", "UTF-8", "unheard-of", "not valid XML"),
        ("a.xml", "BIF", "html", "root element is <html>"),
        ("a.xml", "<BIF ", '<!DOCTYPE BIF [<!ENTITY a "b">]><BIF ', "entities"),
        ("a.xml", "<NETWORK>", "<a>" * 200, "nesting"),
        ("a.xdsl", "cpt", "noisyadder", "'Sky' is of the kind 'noisyadder'"),
        ("a.xdsl", "cpt", "equation", "'Sky' is of the kind 'equation'"),
        ("a.xdsl", "<cpt ", '<cpt dynamic="plate" ', "'Sky' is of the kind 'dynamic'"),
        ("a.xdsl", "</nodes>", "</nodes><dynamic/>", "'dynamic' network"),
        ("a.xdsl", "<weights>3 -1</weights>", "<expression/>", "'Part' holds a <expression>"),
        ("a.xdsl", "3 -1", "3", "'Part' must have 2 weights"),
        ("a.xdsl", ">Joy Fee", ">Joy Coat", "'Part' has the parent 'Coat'"),
        ("a.xdsl", ">Joy Fee", ">Joy All", "its own ancestor"),
        ("a.xdsl", "dry icy", "dry ice", "state of 'Road': 'ice'"),
        ("a.net", "discrete", "continuous", "Line 2: Node 'Sky' is of the kind 'continuous node'"),
        ("a.net", "utility Joy", "function Joy", "'Joy' is of the kind 'function'"),
        ("a.net", "utility Joy", "instance Joy : Other ()", "'Joy' is of the kind 'instance'"),
        ("a.net", "data = (0.7 0.3)", "model_data = (if (A == 1, 2, 3))", "'Sky'.*'model_data'"),
        ("a.net", "data = (0.7 0.3);", "", "Line 5: 'Sky' has no table"),
        ("a.net", "(0.7 0.3);", "(0.7 0.3)", "Line 5: expected 'name = value;'"),
        ("a.net", "(0.7 0.3);", "(0.7 0.3); data = (1 0);", "'data' is given twice"),
        ("a.net", "(0.7 0.3)", "(0.7 0.3", "parentheses in the table of 'Sky'"),
        ("a.net", "(0.7 0.3)", "(" * 200 + "0.7 0.3" + ")" * 200, "nesting"),
        ("a.net", "(Coat | Sky)", "(Coat Joy | Sky)", "Line 6: Expected"),
        ("a.net", "(Coat | Sky)", "(Cot | Sky)", "Line 6: Unknown node 'Cot'"),
        ("a.net", "(Coat | Sky)", "(Sky)", "'Sky' has a second potential"),
        ("a.net", "utility Joy", "utility Sky", "'Sky' is declared a second time"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(read, name, old, new, message):
    assert old in FILES[name]
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(name, FILES[name].replace(old, new))


@pytest.mark.parametrize("name", FILES)
def test_an_empty_file(read, name):
    with pytest.raises(InputError, match="is empty"):
        read(name, "")


def test_a_file_past_the_limit(read, monkeypatch):
    monkeypatch.setattr(parts, "MAX_FILE_BYTES", 100)
    with pytest.raises(LimitError, match="larger than the limit"):
        read("a.xml", XMLBIF)


@pytest.mark.parametrize("name", FILES)
def test_damaged_files_are_solved_or_refused(read, name):
    chance = random.Random(0)
    tokens = re.findall(r"<[^>]*>|\w+|\W", FILES[name])
    spare = [*tokens, "class", "\\", "\0", "-1", "1e999", "²", "|"]
    solved = 0
    for _ in range(1500 if name == "a.net" else 300):
        damaged = tokens.copy()
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(damaged))
            damaged[at : at + chance.randint(0, 3)] = chance.sample(spare, chance.randint(0, 2))
        with contextlib.suppress(InputError):
            assert np.isfinite(read(name, "".join(damaged)).solve().expected_utility)
            solved += 1
    assert solved > 5


@given(st.binary() | st.text('{}()";=|%\\\n node class potential A 1').map(str.encode))
def test_hugin_refuses_noise(content):
    with pytest.raises(InputError):
        DecisionNetwork(hugin.read_nodes(content))


@given(st.lists(st.sampled_from([" ", "\t", "\r\n", ' % a "remark; }\n']), min_size=1))
def test_hugin_ignores_spacing_and_comments(gaps):
    tokens = re.findall(r'"[^"]*"|[\w.]+|\S', re.sub("%.*", "", HUGIN.partition("\n")[2]))
    text = "".join(token + gaps[n % len(gaps)] for n, token in enumerate(tokens))
    check(DecisionNetwork(hugin.read_nodes(text.encode())))


def test_what_is_written_reads_back(tmp_path):
    for seed in range(20):
        network = small_network(seed)
        write_xmlbif(network, tmp_path / "a.xml")
        back = read_network(tmp_path / "a.xml")
        assert back.order == network.order
        assert back.solve().expected_utility == pytest.approx(
            network.solve().expected_utility, 1e-12
        )


def choice(*options):
    table = np.arange(len(options))
    return DecisionNetwork([Decision("a <&> é", options), Utility("U", "a <&> é", table=table)])


def test_labels_are_written_as_text_or_refused(tmp_path):
    write_xmlbif(choice("</NAME>", 7), tmp_path / "a.xml")
    for options in (["\0"], [" a"], [1, "1"]):
        with pytest.raises(InputError, match="a <&> é"):
            write_xmlbif(choice(*options), tmp_path / "a.xml")
    assert read_network(tmp_path / "a.xml").node("a <&> é").states == ("</NAME>", "7")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pyagrum_loads_what_is_written(tmp_path):
    gum = pytest.importorskip("pyagrum")
    for network in [
        fire_alarm(),
        choice("x y", "z"),
        *(random_network(n, 12, 3) for n in range(4)),
    ]:
        write_xmlbif(network, tmp_path / "a.xml")
        diagram = gum.InfluenceDiagram()
        diagram.loadBIFXML(str(tmp_path / "a.xml"))
        inference = gum.ShaferShenoyLIMIDInference(diagram)
        inference.addNoForgettingAssumption(list(network.order))
        inference.makeInference()
        assert inference.MEU()["mean"] == pytest.approx(network.solve().expected_utility)
