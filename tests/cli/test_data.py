import json
from datetime import datetime

import openpyxl
import pytest

from charas_fast.data import read_examples
from tests.data.conftest import EXPECTED, FORMATS

LAYOUTS = sorted(path.name for path in FORMATS.iterdir() if path.name != "untidy.csv")


def test_it_shows_what_was_read(command):
    status, out, err = command("data", FORMATS / "row_per_text.csv")
    assert status == 0
    assert "text from 'raw_text', aspect from 'aspectTerms'" in out
    assert "Other columns: 'sentenceId'" in out
    assert "Examples: 6 (6 with an aspect)" in out
    assert "3   50.0%  negative" in out
    assert "'hinge' at 4-9: positive" in out
    assert "no aspect left out: 1 (line 6)" in err


def test_problems_are_shown_and_stop_a_conversion(command, tmp_path):
    status, out, err = command("data", FORMATS / "untidy.csv", "--out", tmp_path / "a.jsonl")
    assert status == 1
    assert "1   14.3%  (no label)" in out
    assert "line 5" in err
    assert "'postive' (1) looks like a slip for 'positive'" in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".tsv", ".xlsx"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_converted_file_reads_the_same(name, suffix, command, tmp_path):
    assert command("data", FORMATS / name, "--out", tmp_path / f"a{suffix}").status == 0
    assert read_examples(tmp_path / f"a{suffix}") == EXPECTED


def test_flags_name_columns_and_labels_and_other_columns_are_kept(command, tmp_path):
    flags = ["--columns", "text=Said, in full,label=Stars", "--label-map", "1=neg", "--label-map", "5=pos"]
    stdin = "id;Said, in full;Stars;text\n007;Fine;5;x\n"
    assert command("data", "-", *flags, "--out", tmp_path / "a.jsonl", stdin=stdin).status == 0
    row = {"text": "Fine", "label": "positive", "id": "007", "input_text": "x"}
    assert json.loads((tmp_path / "a.jsonl").read_text()) == row


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--columns", "Review"], "takes pairs"),
        (["--columns", "txt=Review"], "cannot be read as 'txt'"),
        (["--label-map", "0=a,0=b"], "each left side once"),
        (["--out", "a.xls"], "cannot write .xls"),
    ],
)
def test_wrong_flags(flags, message, command):
    status, out, err = command("data", "sample", *flags)
    assert status != 0
    assert not out
    assert message in err


def test_a_model_scores_every_layout_alike(command, saved_model):
    results = {command("evaluate", saved_model, FORMATS / name, "--json").out for name in LAYOUTS}
    assert [json.loads(result)["examples"] for result in results] == [6]


def test_evaluate_asks_what_numbers_mean(command, saved_model):
    stdin = "text,aspect,label\nA fan,fan,0\nA lid,lid,2\n"
    status, _, err = command("evaluate", saved_model, "-", stdin=stdin)
    assert status == 1
    assert "--label-map" in err
    out = command("evaluate", saved_model, "-", "--json", "--label-map", "0=negative,2=positive", stdin=stdin).out
    assert [scores["examples"] for scores in json.loads(out)["per_class"].values()] == [1, 0, 1]


def test_a_near_miss_is_named_by_train_and_by_evaluate(command, saved_model, encoder, tmp_path):
    untidy = [FORMATS / "untidy.csv", "--skip-bad-rows"]
    status, _, err = command("train", *untidy, "--encoder", encoder, "--out", tmp_path / "model")
    assert status == 1
    assert "'postive' (1) looks like a slip for 'positive'" in err
    status, _, err = command("evaluate", saved_model, *untidy)
    assert status == 1
    assert "unknown to the model: 'postive'" in err


def test_evaluate_reads_its_data_before_it_loads_the_model(command, saved_model, tmp_path, monkeypatch):
    monkeypatch.setattr("charas_fast.cli.evaluate.load_predictor", lambda *_: pytest.fail("the model was loaded"))
    (tmp_path / "bad.csv").write_text("text,aspect,label\nThe fan hums,fan,\n")
    assert "line 2: no label" in command("evaluate", saved_model, tmp_path / "bad.csv").err


def test_a_tables_numbers_and_dates_are_typed_in_a_workbook(command, tmp_path):
    stdin = "text,stars,day,zip\nFine,5,2025-03-14,007\n"
    assert command("data", "-", "--out", tmp_path / "a.xlsx", stdin=stdin).status == 0
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values)[1] == (
        "Fine",
        5,
        datetime(2025, 3, 14),
        "007",
    )
