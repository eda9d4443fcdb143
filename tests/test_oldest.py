"""The tests that touch transformers, on the oldest release of it that the package declares."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.isolated import CHECKOUT


@pytest.mark.slow
def test_the_oldest_transformers(tmp_path):
    oldest = re.search(r'"transformers>=([\d.]+)', (CHECKOUT / "pyproject.toml").read_text())[1]
    folder = CHECKOUT / "build" / f"transformers-{oldest}"
    if not folder.exists():
        install = [sys.executable, "-m", "pip", "install", "--no-compile", "--target", tmp_path / "new"]
        subprocess.run([*install, f"transformers=={oldest}"], check=True)
        shutil.move(tmp_path / "new", folder)  # An interrupted install leaves no folder.
    # The newer huggingface_hub underneath announces a pytest plugin that the older one lacks.
    environment = {**os.environ, "PYTHONPATH": str(folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    asked = [sys.executable, "-c", "import transformers; print(transformers.__version__)"]
    assert subprocess.check_output(asked, env=environment, text=True).startswith(oldest)
    tests = ["tests/text", "tests/models", "tests/inference", "tests/cli/test_train.py"]
    # The other tests of `train` vary the data and the settings, and ask the same of transformers as these.
    selection = "not test_train.py or a_run_leaves or frozen or each_task or bf16 or a_mistake or the_papers_recipe"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", selection, *tests]
    subprocess.run(command, cwd=CHECKOUT, env=environment, check=True)
