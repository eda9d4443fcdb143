"""A model's requests reach every door, and come back from what it saved."""

import csv
import json
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from charas_fast import Predictor
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import open_reader
from charas_fast.reporting.saved_answers import SavedAnswers
from tests.jobs.test_doors import READERS, json_rows
from tests.serve.servers import in_thread

TEXT = "The soup is cold. More staff."
ROWS = [{"text": TEXT, "request": "R-1"}, {"text": "N/A", "request": "R-2"}]
MARKS = [False, True, None]


@pytest.fixture
def reviews():
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    return "in.jsonl"


def saved_requests(name):
    with open_reader(name, ReadOptions(for_prediction=True)) as rows:
        (answers,) = SavedAnswers(rows.checked(), rows.source)
    return answers.requests if answers.requests is None else answers.requests.tolist()


@pytest.mark.parametrize("suffix", READERS)
def test_each_format_of_file_has_them_apart_from_the_inputs_column(suffix, reviews, hearing, exported, command):
    out, plain = f"out.{suffix}", f"plain.{suffix}"
    assert command("predict", hearing, reviews, "--out", out, "--resume").status == 0
    rows = READERS[suffix](out)
    marks = [None if pd.isna(row["request"]) else row["request"] for row in rows]
    assert marks == (["false", "true", None] if suffix.endswith("sv") else MARKS)
    assert [row["input_request"] for row in rows] == ["R-1", "R-1", "R-2"]
    assert saved_requests(out) == MARKS[:2]

    assert command("predict", exported, reviews, "--out", plain).status == 0
    assert READERS[suffix](plain)[-1]["request"] == "R-2"


def test_an_inputs_column_in_saved_answers_is_not_taken_for_them(hearing, reviews, command):
    command("predict", hearing, reviews, "--out", "out.csv")
    rows = [*csv.reader(Path("out.csv").read_text().splitlines())]
    at = rows[0].index("request")
    rows[0][-1] = "request"
    with Path("older.csv").open("w", newline="") as file:
        csv.writer(file).writerows(row[:at] + row[at + 1 :] for row in rows)
    assert saved_requests("older.csv") is None


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist], ids=["pandas", "polars", "arrow"])
def test_frames(kind, hearing):
    for rows, marks in ((ROWS, MARKS), (ROWS[1:], [None])):
        table = pa.table(Predictor.load(hearing).annotate(kind(rows)))
        assert (table["request"].type, table["request"].to_pylist()) == (pa.bool_(), marks)
        assert table["input_request"].to_pylist()[-1] == "R-2"


def test_the_terminal(hearing, exported, reviews, command):
    assert [row["request"] for row in json_rows(command("predict", hearing, reviews).out)] == MARKS
    lines = command("predict", hearing, reviews, "--readable").out.splitlines()
    assert ["a request" in line for line in lines[:3]] == [False, False, True]
    assert "a request" not in command("predict", exported, reviews, "--readable").out


def test_the_server(hearing):
    with in_thread(Predictor.load(hearing)) as client:
        assert [row["request"] for row in client.find(TEXT).body["results"][0]] == MARKS[:2]
        (row,) = client.send("/predict", {"examples": [{**ROWS[0], "aspect": "staff"}]}).body["results"]
    assert (row["request"], row["input_request"]) == (True, "R-1")
