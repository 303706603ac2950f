import json

import pandas as pd
import pytest

from fpdframe.io import read_environment, read_mdp
from fpdframe.mdp import Discounted

TABLE = """\
state,action,next state,probability,reward
007,wait,007,1,0
007,gó,NA,0.75,-1.5
007,gó,007,0.25,-1.5
NA,gó,done,1,10
"""
HEADER, *ROWS = TABLE.splitlines()
SPELLINGS = {
    "plain": TABLE,
    "semicolons and decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "tabs": TABLE.replace(",", "\t"),
    "windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "title and blank rows": "A small model\n\n" + TABLE.replace("\n", "\n\n"),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in TABLE.splitlines()),
    "reversed": "\n".join([HEADER, *ROWS[::-1]]),
    "other case": "\n".join([" State ,ACTION,Next_State,Probability,Reward", *ROWS]),
    "ids": "\n".join(["idstatefrom,idaction,idstateto,probability,reward", *ROWS]),
    "percentages": TABLE.replace("0.75", "75%").replace("0.25", "25%").replace(",1,", ",100%,"),
    "a transition in two rows": TABLE.replace("done,1,10", "done,0.5,5\nNA,gó,done,0.5,15"),
}


@pytest.fixture
def write(tmp_path):
    def write(text=TABLE):
        (tmp_path / "model.csv").write_bytes(text.encode())
        return tmp_path / "model.csv"

    return write


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_tables_as_people_save_them(cli, write, spelling):
    result = cli("mdp", write(SPELLINGS[spelling]), "--total", "--json").json
    assert result["states"] == ["007", "NA", "done"]
    assert result["values"] == pytest.approx([8, 10, 0])
    assert result["policy"][:2] == ["gó", "gó"]


def test_parquet_and_frames(write, tmp_path):
    frame = pd.read_csv(write(), dtype={"state": str, "next state": str}, keep_default_na=False)
    frame.to_parquet(tmp_path / "model.parquet")
    for source in (frame, tmp_path / "model.parquet"):
        assert (read_mdp(source).rewards == read_mdp(write()).rewards).all()


def test_missing_pairs_are_not_allowed_and_rewards_are_optional(write):
    world = read_environment(write("\n".join(row.rpartition(",")[0] for row in [HEADER, *ROWS])))
    assert world.allowed.tolist() == [[True, True], [True, False], [True, True]]
    assert world.expect([0, 0, 1])[2].tolist() == [1, 1]


def test_thirds_may_be_rounded(write):
    mdp = read_mdp(write("\n".join([HEADER, *(f"0,a,{to},0.333333,3" for to in (1, 2, 3))])))
    assert mdp.rewards[0, 0] == pytest.approx(3, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [("riverswim", 1530.963998, 9875.275470), ("machine_replacement", -5.338297, -5.175090)],
)
def test_public_files(shared_data, name, first, last):
    values = read_mdp(shared_data / "mdp" / f"{name}.csv").solve(Discounted(0.9)).values
    assert values[[0, -1]] == pytest.approx([first, last], abs=2e-6)


@pytest.mark.parametrize(
    ("options", "key", "first"),
    [
        (["--discount", 0.5], "values", 2.25 / 0.875),
        (["--horizon", 2], "values", 6),
        (["--horizon", 2, "--discount", 0.5], "values", 2.25),
        (["--average", "--method", "value-iteration"], "gain", 0),
    ],
)
def test_each_criterion(cli, write, options, key, first):
    assert cli("mdp", write(), *options, "--json").json[key][0] == pytest.approx(first, abs=1e-6)


def test_the_table_and_the_files_agree(cli, write, tmp_path):
    shown = cli("mdp", write(), "--total", "--output", tmp_path / "out.csv")
    assert "Terminal states: 'done'." in shown.err
    assert ["007", "gó", "8.000000"] in map(str.split, shown.out.splitlines())
    assert (tmp_path / "out.csv").read_text("utf-8").startswith("state,action,value\n007,gó,8.0\n")
    printed = cli("mdp", write(), "--total", "--json", "--output", tmp_path / "out.json").json
    assert json.loads((tmp_path / "out.json").read_text()) == printed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.25", "0.05", "state '007' and action 'gó' sum to 0.8"),
        ("0.25", "-0.25", "line 4"),
        ("0.25", "", "line 4"),
        ("done", "", "line 5"),
        (",10", ",", "line 5"),
        (",10", ",ten", "line 5"),
        ("reward", "rewrd", "Did you mean 'rewrd'"),
        ("007,1,0", "007,1,2", "average criterion"),
    ],
)
def test_a_wrong_table_is_explained(cli, write, old, new, message):
    outcome = cli("mdp", write(TABLE.replace(old, new)), "--total")
    assert (outcome.code, outcome.out) == (2, "")
    assert "model.csv" in outcome.err
    assert message in outcome.err


@pytest.mark.parametrize("options", [[], ["--total", "--average"], ["--total", "--discount", 0.9]])
def test_one_criterion_is_needed(cli, write, options):
    assert "Choose one criterion" in cli("mdp", write(), *options).err


def test_the_input_is_never_overwritten(cli, write):
    path = write()
    assert cli("mdp", path, "--total", "--output", path).code == 2
    assert path.read_text("utf-8") == TABLE


def test_too_many_pairs_are_refused(cli, write):
    rows = (f"{row},{row},0,1,0" for row in range(8_000))
    assert "the limit is" in cli("mdp", write("\n".join([HEADER, *rows])), "--total").err
