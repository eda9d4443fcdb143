"""Each way of installing, in a clean environment outside the checkout, runs the demo's job on the CPU kernels.

CI does the wheel. The sdist and the git URL take minutes more each: CHARAS_FAST_INSTALLS=wheel,sdist,git adds them.
"""

import json
import os
import subprocess
import sys
import venv

import pytest

from tests.isolated import CHECKOUT

pytestmark = pytest.mark.slow

_INSPECT = """
import importlib.util, json, pathlib, charas_fast
from charas_fast.text.constructions import shipped_constructions
home, kernels = pathlib.Path(charas_fast.__file__).parent, importlib.util.find_spec("charas_fast.kernels.bi_indrnn")
print(json.dumps([str(home), kernels.origin, (home / "py.typed").exists(), len(shipped_constructions())]))
"""


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_install(kind, tmp_path):
    if kind not in os.environ.get("CHARAS_FAST_INSTALLS", "wheel").split(","):
        pytest.skip("CHARAS_FAST_INSTALLS leaves it out")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("CHARAS_", "PYTHONPATH"))}
    environment["CHARAS_FAST_BUILD"] = "cpu"

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    target = f"git+{CHECKOUT.as_uri()}"
    if kind != "git":  # With no option, the wheel is built from the sdist, which shows that to be whole too.
        run(sys.executable, "-m", "build", *["--sdist"] * (kind == "sdist"), "--outdir", tmp_path / "dist", CHECKOUT)
        (target,) = (tmp_path / "dist").glob("*.whl" if kind == "wheel" else "*.tar.gz")
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env" / "bin"
    run(programs / "pip", "install", "--no-compile", "--constraint", CHECKOUT / "constraints.txt", target)

    home, kernels, is_typed, constructions = json.loads(run(programs / "python", "-c", _INSPECT).stdout)
    assert home.startswith(str(tmp_path))
    assert kernels.startswith(home)
    assert (is_typed, constructions) == (True, 512)
    options = ["--encoder", "sentence-transformers/all-MiniLM-L6-v2", "--epochs", "3", "--device", "cpu", "--json"]
    trained = run(programs / "charas-fast", "train", "sample", "--out", "model", *options)
    assert "Back end: cpu" in trained.stderr
    assert json.loads(trained.stdout)["test"]["accuracy"] > 0.55  # The commonest label gets 0.41.
    answer = run(programs / "charas-fast", "predict", "model", "--text", "The [B-ASP]screen[E-ASP] is gorgeous.")
    assert json.loads(answer.stdout)["label"] == "positive"
    run(programs / "charas-fast", "report", "model", "sample")
    assert "screen" in (tmp_path / "report.html").read_text(encoding="utf-8")
