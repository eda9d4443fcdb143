"""No command writes over its input in a way that loses part of it."""

import csv
import shutil
import sys
from pathlib import Path

import openpyxl
import pytest
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.styles import PatternFill

from charas_fast.cli import main


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["predict", "data"])
def refusal(request, command):
    """The error of a command that is told to replace its input. There is no model: the refusal comes first."""

    def run(file, *options, out=None):
        before, model = Path(file).read_bytes(), ["./no-model"] * (request.param == "predict")
        done = command(request.param, *model, file, "--out", out or file, "--overwrite", *options)
        assert (done.status, Path(file).read_bytes()) == (1, before)
        assert "is also the input" in done.err
        return done.err

    return run


EXTRAS = {
    "other sheets": lambda sheet: setattr(sheet.parent.create_sheet(), "sheet_state", "hidden"),
    "formulas": lambda sheet: sheet.cell(2, 2, "=1+1"),
    "comments": lambda sheet: setattr(sheet["A2"], "comment", Comment("Call them", "me")),
    "links": lambda sheet: setattr(sheet["A2"], "hyperlink", "notes.txt"),
    "charts": lambda sheet: sheet.add_chart(BarChart()),
    "coloured cells": lambda sheet: setattr(sheet["A2"], "fill", PatternFill("solid", "FF0000")),
}


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_workbook_that_holds_more_than_values_is_spared(refusal, extra):
    book = openpyxl.Workbook()
    book.active.append(["review", "id"])
    book.active.append(["The fan is loud", 7])
    EXTRAS[extra](book.active)
    book.save("own.xlsx")
    assert f"it has {extra}" in refusal("own.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "loss"),
    [
        ("own.csv", "Survey of March,,\n,,\nid,text,label\n1,A fan,positive\n", "title"),
        ("own.csv", "text,aspect,start,end\nA fan,fan,2,5\nA lid,fan,2,5\n", "line 3"),
        ("own.jsonl", '{"text": "A fan"}\n{"text": "A cut li\n', "line 2"),
        ("own", "A $T$\nfan\n1\n", "three-line"),
    ],
)
def test_a_file_of_which_part_is_left_out_is_spared(refusal, name, content, loss):
    Path(name).write_text(content)
    assert loss in refusal(name, "--skip-bad-rows")


def test_a_link_or_standard_input_does_not_hide_the_input(refusal, capsys, monkeypatch):
    Path("own.csv").write_text("text,id\nA fan,1\ntext,id\n")
    Path("link.csv").symlink_to("own.csv")
    refusal("own.csv", out="link.csv")
    with Path("own.csv").open() as file, pytest.raises(SystemExit):  # noqa: PT012
        monkeypatch.setattr(sys, "stdin", file)
        main(["data", "--out", "own.csv", "--overwrite", "-"])
    assert "is also the input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "options", "loss"),
    [
        ("text,label\nA fan,1\nA lid,2\n", ["--label-map", "1=negative,2=negative"], "labels are renamed"),
        ("text,label\nA fan,positive\n,negative\n", [], "line 3"),
        ("text,aspect,opinion\nA loud fan,fan,noisy\n", [], "'opinion'"),
    ],
)
def test_converting_in_place_drops_no_label_or_opinion(command, content, options, loss):
    Path("own.csv").write_text(content)
    done = command("data", "own.csv", "--out", "own.csv", "--overwrite", *options)
    assert (done.status, loss in done.err, Path("own.csv").read_text()) == (1, True, content)


def test_a_plain_table_gains_its_answers_in_place(command, saved_model):
    Path("own.csv").write_text("id,text\n1,A fan\n2,\n")
    assert command("predict", saved_model, "own.csv", "--aspects", "fan", "--out", "own.csv", "--overwrite").status == 0
    rows = csv.DictReader(Path("own.csv").read_text().splitlines())
    assert [(row["id"], row["text"], bool(row["label"])) for row in rows] == [("1", "A fan", True), ("2", "", False)]


@pytest.mark.parametrize(
    "arguments", ["mine own.txt --out own.txt", "mine own.txt --out bert/config.json", "train sample --out ./bert/"]
)
def test_an_output_of_another_kind_never_replaces_an_input(command, encoder, arguments):
    Path("own.txt").write_text("The fan is loud\n")
    shutil.copytree(encoder, "bert")
    done = command(*arguments.split(), "--encoder", "bert", "--overwrite")
    assert (done.status, "is also an input" in done.err) == (1, True)
