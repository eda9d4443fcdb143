"""A suite is recorded only by a run that vouches for it, and runs again when what it covers changes."""

import subprocess
import sys

import pytest

from tests.isolated import CHECKOUT
from tests.suites import RECORD, SUITES, Suite, changed

TOYS = {"toy": Suite(("test_toy.py",), ("src/*",), pins=("torch",), may_skip="a dtype")}
_RUN = """
import pathlib, sys
from tests.suites import run
from tests.test_suites import TOYS
sys.exit(run(["toy"], TOYS, pathlib.Path.cwd(), ["-p", "no:cacheprovider"]))
"""


@pytest.fixture
def root(tmp_path):
    for folder in (".ci", "src"):
        (tmp_path / folder).mkdir()
    (tmp_path / "src/a.cpp").write_text("a")
    (tmp_path / "constraints.txt").write_text("torch==1\nrich==1\n")
    return tmp_path


def run_toy(root, second_test):
    tests = f"def test_one():\n    pass\ndef test_two():\n    {second_test}\n"
    (root / "test_toy.py").write_text(f"import pytest\npytestmark = pytest.mark.suite(name='toy')\n{tests}")
    environment = {"PYTHONPATH": str(CHECKOUT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-k test_one"}
    return subprocess.run([sys.executable, "-c", _RUN], cwd=root, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("second_test", "status", "message"),
    [
        ("assert 1 == 2", 1, "1 failed, 1 passed"),
        ("pytest.skip('needs nvcc')", 0, "toy: not recorded. Skipped: needs nvcc"),
        ("pytest.xfail()", 0, "toy: not recorded. an expected failure"),
        ("open('src/b.cpp', 'w').close()", 0, "toy: not recorded. Its files changed"),
    ],
    ids=["failure", "skip", "xfail", "edit"],
)
def test_what_keeps_a_suite_from_being_recorded(root, second_test, status, message):
    done = run_toy(root, second_test)
    assert message in done.stdout, done.stdout + done.stderr
    assert (done.returncode, (root / RECORD).exists()) == (status, False)


@pytest.mark.parametrize(
    ("file", "content", "runs_again"),
    [
        ("src/a.cpp", "b", True),
        ("src/new.cpp", "", True),
        ("constraints.txt", "torch==2\nrich==1\n", True),
        ("constraints.txt", "torch==1\nrich==2\n", False),
        ("elsewhere.cpp", "", False),
    ],
)
def test_a_pass_holds_until_what_it_covers_changes(root, file, content, runs_again):
    assert changed(TOYS, root) == ["toy"]
    assert "toy: passed" in run_toy(root, "pytest.skip('a dtype that it does not take')").stdout
    assert changed(TOYS, root) == []
    (root / file).write_text(content)
    assert changed(TOYS, root) == ["toy"] * runs_again


def test_a_glob_that_matches_nothing_is_an_error(root):
    (root / "src/a.cpp").unlink()
    with pytest.raises(LookupError, match=r"no file matches src/\*"):
        changed(TOYS, root)


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_a_suite_covers_its_own_tests_and_names_real_pins(suite):
    covered = {path for pattern in suite.covers for path in CHECKOUT.glob(pattern)}
    for path in (CHECKOUT / name for name in suite.tests):
        assert set(path.rglob("test_*.py") if path.is_dir() else [path]) <= covered
    pinned = {line.partition("==")[0] for line in (CHECKOUT / "constraints.txt").read_text().splitlines()}
    assert set(suite.pins) <= pinned
