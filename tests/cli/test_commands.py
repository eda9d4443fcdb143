"""`doctor`, `evaluate`, `explain`, and what starting the command line imports."""

import json
import re
import subprocess
import sys

import pytest

from charas_fast.ops.backends import cpu


def test_help_imports_no_torch():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "charas_fast", "--help"], capture_output=True, text=True
    )
    assert "predict" in done.stdout
    assert re.search(r"\| +typer$", done.stderr, re.M)
    assert not re.search(r"\| +(torch|transformers|nltk)$", done.stderr, re.M)


def test_doctor_accounts_for_every_back_end(command):
    done = command("doctor")
    assert done.status == 0
    assert re.search(r"^cpu: usable \(.*\)\n  relative error: bi_indrnn \d", done.out, re.M)
    for backend in ("triton", "cuda"):
        assert re.search(rf"^{backend}: (usable|not usable:) .+", done.out, re.M)


@pytest.mark.parametrize("error", [1.01, float("nan")])
def test_doctor_catches_a_wrong_kernel(command, monkeypatch, error):
    launch = cpu.launch

    def wrong(kernel, *arguments):
        launch(kernel, *arguments)
        if kernel == "bi_indrnn_backward":
            arguments[-1].mul_(error)

    monkeypatch.setattr(cpu, "launch", wrong)
    done = command("doctor")
    assert done.status == 1
    assert "cpu: WRONG RESULTS" in done.out


def test_evaluate_prints_the_scores_that_json_gives(command, saved_model):
    scores, table = (
        json.loads(command("evaluate", saved_model, "sample", "--json").out),
        command("evaluate", saved_model, "sample").out,
    )
    assert f"accuracy {scores['accuracy']:.1%}, macro-F1 {scores['macro_f1']:.1%}, on 206 examples" in table
    for label, row in scores["confusion"].items():
        assert re.search(rf"^{label} .* {' +'.join(map(str, row.values()))} *$", table, re.M)


def test_an_unknown_back_end_is_one_message(command, saved_model, monkeypatch):
    monkeypatch.setenv("CHARAS_FAST_BACKEND", "fast")
    done = command("evaluate", saved_model, "sample", "--engine", "torch")
    assert done.status == 1
    assert "CHARAS_FAST_BACKEND: unknown back end 'fast'" in done.err


def test_explain_colours_words_and_keeps_text_as_text(command, saved_model, monkeypatch):
    text = "But the [B-ASP]fan[E-ASP] was [red]so\x1b[2J loud ."
    plain = command("explain", saved_model, "--text", text).out
    assert "But the fan was [red]so\\u001b[2J loud ." in plain
    assert "constructions found" in plain
    found = json.loads(command("explain", saved_model, "--text", text, "--json").out)
    assert [found["text"][word["start"] : word["end"]] for word in found["words"]][:3] == ["But", "the", "fan"]
    assert found["label"] in plain.splitlines()[0]
    for name, value in (("FORCE_COLOR", "1"), ("COLORTERM", "truecolor"), ("TERM", "xterm")):
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured = command("explain", saved_model, "--text", text).out
    assert len(set(re.findall(r"48;2;[\d;]+", coloured.splitlines()[1]))) > 3
    assert "\x1b[2J" not in coloured


def test_explain_takes_the_aspects_that_a_model_finds(command, finding_model, saved_model, monkeypatch):
    from charas_fast import Prediction, Predictor

    text = "The fan is loud. The lid is fine."
    found = [Prediction("a", {}, text, text[at : at + 3], at, at + 3) for at in (4, 21)]
    monkeypatch.setattr(Predictor, "find", lambda self, texts, question: [found])
    for flags, words in (([], 5), (["--whole-texts"], 10)):
        lines = command("explain", finding_model, "--text", text, "--json", *flags).out.splitlines()
        assert [(row["aspect"], len(row["words"])) for row in map(json.loads, lines)] == [
            ("fan", words),
            ("lid", words),
        ]
    found.clear()
    for model, cause in ((finding_model, "finds no aspect"), (saved_model, "does not find them")):
        done = command("explain", model, "--text", text)
        assert (done.status, cause in done.err, "--aspects" in done.err) == (1, True, False)
