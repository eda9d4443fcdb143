"""The parts of `make gpu-check` that need no GPU."""

import subprocess
import sys

import pytest

from bench.gpu_check import CHECKOUT, Step, plan, run_all


def test_each_outcome_is_told_apart(tmp_path):
    def python(code):
        return [sys.executable, "-c", code]

    steps = [
        Step("good", python("print('3 passed')"), 0.5),
        Step("bad", python("raise SystemExit('broken')"), 0.5),
        Step("slow", python("import time; time.sleep(600)"), 0.001),
        Step("absent", ["nothing"], 1, "no such tool"),
    ]
    found = run_all(steps, 120, tmp_path)
    assert [step["outcome"] for step in found.values()] == ["passed", "failed", "out of time", "skipped"]
    assert [found[name]["last"] for name in ("good", "bad", "absent")] == ["3 passed", "broken", "no such tool"]


@pytest.mark.slow
def test_every_step_selects_tests_without_the_text_libraries(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # pytest-benchmark would take the child for a worker.
    for name in ("nltk", "textblob", "pooch", "defusedxml", "openpyxl"):
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    selections = {tuple(s.command[s.command.index("pytest") :]) for s in plan(tmp_path) if "pytest" in s.command}
    assert len(selections) == 6
    runs = [[*selection[1:], "--collect-only", "-o", f"pythonpath={tmp_path}"] for selection in selections]
    script = f"import pytest; print([int(pytest.main(arguments)) for arguments in {runs}])"  # One import of torch.
    done = subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT, capture_output=True, text=True)
    assert done.stdout.endswith(f"{[0] * 6}\n"), done.stdout + done.stderr  # A status is 5 if nothing is selected.
