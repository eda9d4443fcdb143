"""Training and scoring on the real Laptop data, in bounded memory."""

import json
import os
import subprocess
import sys

import pytest

from bench.timing import PEAK_MEMORY
from tests.tiny import shared_folder


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory as Linux reports it")
def test_minilm_on_laptop(tmp_path):
    environment = {**os.environ, "CHARAS_FAST_DATA": str(shared_folder("data")), "CHARAS_FAST_BACKEND": "cpu"}
    command, on_cpu = [sys.executable, "-m", "charas_fast"], ["--device", "cpu"]
    options = ["--encoder", "sentence-transformers/all-MiniLM-L6-v2", "--out", tmp_path / "model", "--no-test"]
    measured = [sys.executable, "-c", PEAK_MEMORY, *command, "train", "laptop", *options, *on_cpu]
    kilobytes = int(subprocess.check_output(measured, env=environment).splitlines()[-1])
    assert 1e8 < kilobytes * 1024 < 3e9
    scored = subprocess.check_output(
        [*command, "evaluate", tmp_path / "model", "laptop", "--json", *on_cpu], env=environment
    )
    scores = json.loads(scored)
    assert scores["examples"] == 638
    assert scores["accuracy"] >= 0.74
    assert scores["macro_f1"] >= 0.70
