"""Python's calls, frames, files, pipes, resumed jobs and the server all give the same rows, by the one driver."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from charas_fast import Example, Prediction, Predictor, Report
from charas_fast.inference.pipeline import Pipeline
from tests import tiny
from tests.cli.test_predict_pipe import piped  # noqa: F401
from tests.inference.test_pipeline import own_threads
from tests.serve.servers import in_thread
from tests.stand_ins import in_chunks_of

TOPICS = "fan,screen"
TEXTS = [*tiny.sample_texts()[:3], None, "Nice <b>café</b> 👍", "\u200b", " ".join(tiny.sample_texts()[:6]), "A fan"]
FOUND = [{"text": text} for text in [*TEXTS, "x" * 1001]]
GIVEN = [
    {"text": "The fan is loud", "aspect": "fan"},
    {"text": None, "aspect": "fan"},
    {"text": "A fine screen", "aspect": "price"},
    {"text": TEXTS[6], "aspect": TEXTS[6].split()[1]},
    {"text": "x" * 1001, "aspect": "x"},
    {"text": "👍 A good lid", "aspect": "lid"},
]
SHARES = [f"probability_{label}" for label in tiny.LABELS]
FLAGS = "--topics", TOPICS, "--skip-bad-rows"


def answer_in(row):
    """What every door has, whatever the types of its cells."""
    row = {
        name: cell for name, cell in row.items() if isinstance(cell, list | dict) or not (pd.isna(cell) or cell == "")
    }
    shares = [*row.get("probabilities", {}).values()] or [float(row[name]) for name in SHARES if name in row]
    opinions = json.loads(own) if isinstance(own := row.get("opinions"), str) else own
    place = [row.get("aspect"), *(int(row[name]) for name in ("start", "end") if name in row)]
    return row.get("note"), place if shares else None, row.get("topic"), row.get("label"), opinions, shares


def json_rows(text):
    return [*map(json.loads, text.splitlines())]


@pytest.fixture
def predictor(exported):
    return Predictor.load(exported).with_topics(TOPICS)


@pytest.fixture(params=[FOUND, GIVEN], ids=["found", "given"])
def asked(request, monkeypatch):
    """Its longest text is a bad row."""
    monkeypatch.setattr("charas_fast.data.limits.TEXT_CHARACTERS", 1000)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    in_chunks_of(monkeypatch, 2)
    rows = [{"id": at, **row} for at, row in enumerate(request.param)]
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


@pytest.fixture
def printed(asked, command, exported, monkeypatch):
    """The rows that `predict` prints. No door but Python's calls may make a `Prediction`."""
    monkeypatch.setattr(Prediction, "__init__", lambda *_: pytest.fail("a Prediction was made"))
    rows = json_rows(command("predict", exported, "in.jsonl", *FLAGS).out)
    assert sorted({row["id"] for row in rows}) == [row["id"] for row in asked]
    assert all(row["source_row"] == row["id"] + 1 for row in rows)
    assert len({row.get("note") for row in rows}) == 4
    return rows


def assert_same(rows, printed):
    assert all(int(row["source_row"]) == int(row["id"]) + 1 for row in rows if "source_row" in row)
    assert [*map(answer_in, rows)] == [*map(answer_in, printed)]
    assert [int(row["id"]) for row in rows] == [row["id"] for row in printed]


READERS = {
    "jsonl": lambda name: json_rows(Path(name).read_text(encoding="utf-8")),
    "csv": lambda name: pd.read_csv(name, dtype=str).to_dict("records"),
    "tsv": lambda name: pd.read_csv(name, dtype=str, sep="\t").to_dict("records"),
    "parquet": lambda name: pq.read_table(name).to_pylist(),
    "xlsx": lambda name: pd.read_excel(name, engine="openpyxl").to_dict("records"),
}


@pytest.mark.parametrize("suffix", READERS)
def test_each_format_of_file(suffix, asked, printed, command, exported):
    frame, data = pd.DataFrame(asked), f"in.{suffix}"
    if suffix in ("csv", "tsv"):
        frame.to_csv(data, sep="," if suffix == "csv" else "\t", index=False)
    elif suffix != "jsonl":
        (frame.to_parquet if suffix == "parquet" else frame.to_excel)(data, index=False)
    assert command("predict", exported, data, *FLAGS, "--out", f"out.{suffix}").status == 0
    rows = READERS[suffix](f"out.{suffix}")
    if suffix == "xlsx":  # A workbook holds 16 digits.
        shares = [answer_in(row)[-1] for row in printed]
        assert [answer_in(row)[-1] for row in rows] == [pytest.approx(own, rel=1e-15) for own in shares]
        rows = [row | {"probabilities": own["probabilities"]} for row, own in zip(rows, printed, strict=True)]
    assert_same(rows, printed)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist], ids=["pandas", "polars", "arrow"])
def test_frames(kind, asked, printed, predictor):
    table = predictor.annotate(kind(asked), aspect="aspect" if "aspect" in asked[0] else None, skip_bad_rows=True)
    assert_same(table.to_dict("records") if kind is pd.DataFrame else pa.table(table).to_pylist(), printed)


def test_a_frame_of_numpys_strings(predictor):
    plain, own = (pd.DataFrame({"text": pd.Series([*map(kind, TEXTS[:2])], dtype=object)}) for kind in (str, np.str_))
    for options in ({}, {"aspects": "the"}):
        assert predictor.annotate(own, **options).equals(predictor.annotate(plain, **options))
    assert predictor.find(own["text"]) == predictor.find(plain["text"])


@pytest.mark.skipif(sys.platform == "win32", reason="there a pipe is read to its end")
def test_a_pipe(printed, piped):  # noqa: F811
    assert json_rows(piped(Path("in.jsonl").read_bytes().splitlines(keepends=True), *FLAGS)[1]) == printed


def test_a_resumed_job(printed, command, exported, monkeypatch):
    arguments, left = ("predict", exported, "in.jsonl", *FLAGS, "--out", "out.jsonl", "--resume"), iter([1, 1, 0])
    with monkeypatch.context() as patch:
        usual = Pipeline._answers
        patch.setattr(Pipeline, "_answers", lambda *given: usual(*given) if next(left) else sys.exit(143))
        assert command(*arguments).status == 143
    assert "Going on from the 2 part(s)" in command(*arguments).err
    assert READERS["jsonl"]("out.jsonl") == printed


def test_the_server(asked, printed, predictor):
    """It refuses a request with a bad row, and gives no row for a text in which it finds nothing."""
    sound = [row for row in asked if len(row["text"] or "") <= 1000]
    printed = [row for row in printed if len(row["text"] or "") <= 1000]
    with in_thread(predictor) as client:
        if "aspect" in asked[0]:
            assert_same(client.send("/predict", {"examples": sound}).body["results"], printed)
        else:
            each = enumerate(client.find(*(row["text"] for row in sound)).body["results"])
            assert_same([row | {"id": at} for at, own in each for row in own], [row for row in printed if row["label"]])


def test_a_report(printed, predictor):
    report = Report.build(predictor, "in.jsonl", skip_bad_rows=True)
    assert f"Mentions: {sum(bool(row['label'] and row['aspect']) for row in printed)}." in report.summary()


def test_pythons_calls(asked, command, exported, predictor):
    printed = [row for row in json_rows(command("predict", exported, "in.jsonl", *FLAGS).out) if row["label"]]
    if "aspect" in asked[0]:
        found = predictor.predict([Example(asked[at]["text"], asked[at]["aspect"]) for at in (0, 3, 5)])
    else:
        found = [row for rows in predictor.find([text or "" for text in TEXTS]) for row in rows]
    rows = [vars(row) | {"opinions": [opinion._asdict() for opinion in row.opinions]} for row in found]
    assert [*map(answer_in, rows)] == [*map(answer_in, printed)]


@pytest.mark.parametrize(
    ("flags", "step"),
    [
        (["predict"], "jobs.output_rows.RowMaker._counted"),
        (["predict", "--out", "out.csv"], "jobs.output_rows.RowMaker._counted"),
        (["predict", "--out", "out.parquet", "--resume"], "jobs.output_rows.RowMaker._counted"),
        (["report"], "inference.answers.Answers.remarks"),
        (["report", "--topics", "fan"], "reporting.counting.mentions_in"),
        (["review", "--out", "out.xlsx"], "inference.answers.Answers.by_question"),
    ],
)
def test_a_job_that_is_interrupted_between_chunks_leaves_no_thread(flags, step, command, exported, monkeypatch):
    def interrupt(*_):
        held.extend([KeyboardInterrupt(), *own_threads()])  # A notebook holds on to the last error, and its frames.
        raise held[0]

    held = []
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(f"charas_fast.{step}", interrupt)
    in_chunks_of(monkeypatch, 1)
    Path("in.txt").write_text("The fan is loud\n" * 30)
    assert command(flags[0], exported, "in.txt", *flags[1:]).status == 130
    assert (len(held) > 1, own_threads()) == (True, [])


@pytest.mark.usefixtures("exported")
def test_commands_choose_int8_for_a_saved_folder_and_python_keeps_torch(command, finding_model, monkeypatch):
    monkeypatch.setattr("charas_fast.engines.choice._has_accelerator", lambda: False)
    Path("in.txt").write_text("The [B-ASP]fan[E-ASP] is loud $LABEL$ negative\n")
    jobs = (
        ["predict", "in.txt"],
        ["predict", "in.txt", "--out", "a.csv", "--resume", "--overwrite"],
        ["evaluate", "in.txt"],
        ["report", "in.txt", "--overwrite"],
        ["review", "in.txt", "--out", "a.xlsx", "--overwrite"],
        ["explain", "--text", "The [B-ASP]fan[E-ASP] is loud"],
    )
    for name, *given in jobs:
        assert "Engine: int8" in command(name, finding_model, *given).err
        assert "Back end" in command(name, finding_model, *given, "--engine", "torch").err
    assert "Back end" in command("predict", finding_model, "in.txt", "--precision", "bf16").err
    assert Predictor.load(finding_model).engine.name == "torch"
