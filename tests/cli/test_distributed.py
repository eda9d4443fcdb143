"""Two processes on gloo, over loopback, against one."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from torch.testing import assert_close

from tests import tiny
from tests.cli.runs import record, weights, write

LAUNCHERS = {
    "torchrun": lambda port: [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ],
    # `--multi_gpu` is what makes it start the processes itself; on the CPU it otherwise leaves that to mpirun.
    "accelerate": lambda port: [
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes=2",
        "--main_process_ip=127.0.0.1",
        f"--main_process_port={port}",
    ],
}


@pytest.fixture
def port():
    """Bound throughout, so that the system gives it to no one else, but not listening, so that the launcher can."""
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def in_two_processes(launcher, port, *arguments):
    line = [sys.executable, "-m", *LAUNCHERS[launcher](port), "-m", "charas_fast", "train", *arguments]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(line, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "2 processes" in done.stderr
    return done


@pytest.mark.slow
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_two_processes_train_the_model_that_one_does(train, sample, tmp_path, launcher, port):
    no_dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    encoder = tiny.save_encoder(tmp_path / "encoder", tiny.wordpiece_tokenizer(), **no_dropout)
    # Texts have one to three aspects. In batches of 4 the processes' shares differ, and some have none at all.
    options = ["--encoder", encoder, "--dropout", "0", "--batch-size", "4", "--epochs", "1", "--valid-share", "0.5"]
    options += ["--device", "cpu", "--precision", "fp32", "--learning-rate", "3e-5", "--head-size", "40", "--json"]
    options += ["--find-aspects"] * (launcher == "torchrun")
    data = write(tmp_path / "data.jsonl", sample[:70])
    one = json.loads(train("one", *options, data=data).out)

    done = in_two_processes(launcher, port, data, "--out", tmp_path / "two", *options)
    near = {name: pytest.approx(one["valid"][name], abs=1e-3) for name in ("confidence", "calibration_error")}
    assert json.loads(done.stdout.splitlines()[-1])["valid"] == one["valid"] | near
    assert record(tmp_path / "two")["temperature"] == pytest.approx(record(tmp_path / "one")["temperature"], abs=2e-3)
    assert record(tmp_path / "two")["temperature"] != 1
    assert record(tmp_path / "two")["losses"] == pytest.approx(record(tmp_path / "one")["losses"], rel=1e-4)
    assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), rtol=0, atol=1e-5)


@pytest.mark.slow
def test_two_processes_rehearse_as_one_does(command, sample, tmp_path, port):
    start = shutil.copytree(Path(__file__).parents[1] / "models" / "release_0_1" / "run", tmp_path / "start")
    config = json.loads((start / "config.json").read_text()) | {"dropout": 0.0}
    config["encoder_config"] |= {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    (start / "config.json").write_text(json.dumps(config))
    data = write(tmp_path / "data.jsonl", [example for example in sample if example.label != "neutral"][:20])
    options = [data, "--start-from", start, "--epochs", "1"]
    options += ["--batch-size", "2", "--device", "cpu", "--precision", "fp32"]
    assert command("train", *options, "--out", tmp_path / "one").status == 0
    in_two_processes("torchrun", port, *options, "--out", tmp_path / "two")
    one, two = (record(tmp_path / name) for name in ("one", "two"))
    assert one["rehearsal_sha256"]
    assert two["losses"] == pytest.approx(one["losses"], rel=1e-3, abs=1e-4)
