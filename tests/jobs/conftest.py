import pytest

from charas_fast.engines.int8.support import machine_problem
from tests.isolated import CHECKOUT


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def exported():
    """It finds opinions, and its answers do not depend on their batch."""
    if problem := machine_problem():
        pytest.skip(problem)
    return CHECKOUT / "tests/models/int8_format_2"


@pytest.fixture
def hearing(exported):
    """It also finds requests and reads questions: it learnt the lines of test_requests_and_questions.py."""
    return exported.with_name("int8_format_3")
