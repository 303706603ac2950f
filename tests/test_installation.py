"""The package as users get it: built, and installed into a new environment outside the checkout.

Dependencies are borrowed from the environment of the tests, so nothing is downloaded.
"""

import json
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OPTIONAL = ("gymnasium", "distributed", "dask", "openpyxl")


class Installation:
    def __init__(self, folder):
        self.folder, self.prefix = folder, folder / "venv"
        venv.create(self.prefix, symlinks=sys.platform != "win32")
        places = sysconfig.get_paths("venv", {"base": self.prefix, "platbase": self.prefix})
        self.scripts, self.packages = Path(places["scripts"]), Path(places["purelib"])
        borrowed = folder / "borrowed"
        borrowed.mkdir()
        for each in (path for place in site.getsitepackages() for path in Path(place).glob("*")):
            if "fpdframe" not in each.name and not each.name.startswith(OPTIONAL):
                (borrowed / each.name).symlink_to(each)
        (self.packages / "borrowed.pth").write_text(str(borrowed))

    def run(self, program, *arguments, code=0):
        command = [self.scripts / program, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout if code == 0 else done.stderr

    def install(self, what):
        self.run("python", "-m", "pip", "install", "--no-build-isolation", "--no-deps", what)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("wheel"))
    options = "--no-build-isolation", "--no-deps", "--wheel-dir", installation.folder
    installation.run("python", "-m", "pip", "wheel", *options, ROOT)
    installation.install(next(installation.folder.glob("*.whl")))
    return installation


def test_the_wheel_runs_the_demo_and_its_report_with_no_extra(installed):
    where = installed.run("python", "-c", "import fpdframe; print(fpdframe.__file__)")
    assert Path(where.strip()).is_relative_to(installed.prefix)
    assert json.loads(installed.run("fpdframe", "demo", "--json", "--report", "r.html"))["rule"]


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="no repository")
def test_a_git_address_installs(tmp_path):
    installation = Installation(tmp_path)
    installation.install(f"git+{ROOT.as_uri()}")
    assert "20 to 21" in installation.run("fpdframe", "demo")


def test_a_missing_extra_gives_the_command_that_installs_it(installed):
    text = '[environment]\ntype = "gymnasium"\nid = "FrozenLake-v1"\n[[wishes]]\ntype = "reward"'
    (installed.folder / "lake.toml").write_text(text)
    assert 'pip install ".[gymnasium]"' in installed.run("fpdframe", "design", "lake.toml", code=2)


def test_a_users_script_passes_strict_mypy(installed):
    pytest.importorskip("mypy")
    for script in ("first_design.py", "safe_crossing.py", "fpdframe-steady/fpdframe_steady.py"):
        shutil.copy(ROOT / "examples" / script, installed.folder)
    scripts = "first_design.py", "safe_crossing.py", "fpdframe_steady.py"
    assert "no issues" in installed.run("python", "-m", "mypy", "--strict", *scripts)
    (installed.folder / "fpdframe_steady.py").unlink()


def test_a_third_party_wish_works_by_name_beside_a_broken_plugin(installed):
    example = ROOT / "examples" / "fpdframe-steady"
    installed.install(example)
    broken = installed.packages / "broken-1.dist-info"
    broken.mkdir()
    (broken / "METADATA").write_text("Metadata-Version: 2.1\nName: broken\nVersion: 1\n")
    groups = ("wishes", "solvers", "learners", "environments")
    entries = "".join(f"[fpdframe.{group}]\nbroken = no_such_module:Class\n" for group in groups)
    (broken / "entry_points.txt").write_text(entries)

    listed = json.loads(installed.run("fpdframe", "plugins", "--json"))["wishes"]
    assert [each["name"] for each in listed if each["error"]] == ["broken"]
    installed.run("fpdframe", "demo", "--write", "room")
    problem = installed.folder / "room" / "room.toml"
    text = problem.read_text() + '[[wishes]]\ntype = "steady"\nattribute = "indoor"\n'
    problem.write_text(text)
    result = json.loads(installed.run("fpdframe", "design", problem, "--json"))
    assert result["wishes"][-1] == "steadiness of indoor"
    problem.write_text(text.replace('"steady"', '"broken"'))
    assert "does not load" in installed.run("fpdframe", "design", problem, code=2)
    installed.run(
        "python", "-m", "pytest", shutil.copy(example / "test_steady.py", installed.folder)
    )
