"""Every door reads a text with its question, be that given, in a column or a heading."""

import json
from dataclasses import replace
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from charas_fast import Example, InputError, Predictor, Report, ray_data, read_examples, train
from charas_fast.inference.explanation import explain
from charas_fast.jobs.evaluating import score_examples
from tests.cli.runs import write
from tests.cli.test_predict_pipe import piped  # noqa: F401
from tests.jobs.test_doors import READERS, json_rows
from tests.serve.servers import in_thread

GOOD, BAD, SOUP = "What was good?", "What was bad?", "The soup."
BOTH = [(GOOD, "positive"), (BAD, "negative")]
REFUSAL = "has not learnt to read a text with its question"
LABELLED = [
    Example(SOUP, "soup", 4, 8, label="positive", opinions=[], question=GOOD, request=False),
    Example(SOUP, "soup", 4, 8, label="negative", opinions=[], question=BAD, request=False),
    Example("More staff.", "staff", 5, 10, label="negative", opinions=[(0, 4)], request=True),
    Example("More soup.", "soup", 5, 9, label="negative", opinions=[(0, 4)], request=False),
]


def saved(columns, name="in.csv"):
    pd.DataFrame(columns).to_csv(name, index=False)
    return name


def heard(rows):
    return [(row["question"], row["label"]) for row in rows]


@pytest.fixture
def predictor(hearing):
    return Predictor.load(hearing)


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("terms", [[], ["--aspects", "soup"]])
@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ({GOOD: [SOUP], BAD: [SOUP]}, f"text={GOOD},text={BAD}"),
        ({"text": SOUP, "Asked": [GOOD, BAD]}, "question=Asked"),
        ({"text": SOUP, "Question": [GOOD, BAD]}, "question=Question"),
    ],
)
def test_each_row_shows_its_question(command, hearing, columns, named, terms, suffix):
    done = command("predict", hearing, saved(columns), "--columns", named, *terms, "--out", f"out.{suffix}")
    rows = READERS[suffix](f"out.{suffix}")
    assert heard(rows) == BOTH
    assert [name for name in rows[0] if "question" in name.lower()] == ["question"]
    assert ("Asked" in rows[0]) == ("Asked" in columns)
    assert done.err.count(f"answers to {GOOD!r}, {BAD!r}") == 1
    assert [(own.question, own.label) for own in read_examples(f"out.{suffix}")] == BOTH


def test_a_given_question_outranks_a_heading_and_a_blank_one_is_none(command, hearing, predictor):
    def printed(heading, *options):
        (row,) = json_rows(
            command("predict", hearing, saved({heading: [SOUP]}), "--columns", f"text={heading}", *options).out
        )
        return row.get("question"), row["probabilities"]

    good, bad, plain = (own.probabilities for (own,) in predictor.find([SOUP] * 3, question=[GOOD, BAD, None]))
    assert (printed(GOOD), printed(GOOD, "--question", BAD)) == ((GOOD, good), (BAD, bad))
    assert printed(GOOD, "--question", "") == printed("review_body") == (None, plain)
    assert "not both" in command("predict", hearing, "in.csv", "--question", BAD, "--columns", "question=a").err


def test_a_row_with_no_answer_keeps_its_note_and_the_inputs_column_its_values(command, hearing):
    data = saved({"text": ["Nothing", " ", SOUP], "question": "Where is my order?"})
    rows = json_rows(command("predict", hearing, data, "--question", BAD).out)
    assert [row.get("note") for row in rows] == ["text is a placeholder", "text is blank", None]
    assert {(row["question"], row["input_question"]) for row in rows} == {(BAD, "Where is my order?")}
    assert f"[{BAD}]\n{SOUP}" in command("predict", hearing, "--text", SOUP, "--question", BAD, "--readable").out


@pytest.mark.parametrize("job", ["predict", "report", "review", "evaluate"])
def test_another_model_passes_over_a_heading_and_refuses_a_given_question(command, exported, job):
    data = saved({BAD: [SOUP], "aspect": "soup", "label": "negative", "question": GOOD})
    out = {"review": ["--out", "check.xlsx"]}.get(job, [])
    for given in (["--question", BAD], ["--columns", "question=question"]):
        done = command(job, exported, data, "--columns", f"text={BAD}", *given, *out)
        assert (done.status, REFUSAL in done.err, done.out) == (1, True, "")
    done = command(job, exported, data, "--columns", f"text={BAD}", *out)
    assert (done.status, "answers to" in done.err) == (0, False)
    if job == "predict":
        plain = saved({"text": [SOUP], "aspect": "soup", "label": "negative", "question": GOOD}, "plain.csv")
        assert done.out == command(job, exported, plain, "--columns", "question=").out


def test_a_resumed_job_notices_another_question(command, hearing):
    job = "predict", hearing, saved({"text": [SOUP]}), "--out", "out.csv", "--resume", "--question"
    assert command(*job, GOOD).status == 0
    assert "already whole" in command(*job, GOOD).err
    assert f"--question was {GOOD!r}, and is {BAD!r}" in command(*job, BAD).err


def test_a_pipe(piped, hearing):  # noqa: F811
    lines = [json.dumps({"text": SOUP, "question": question}).encode() + b"\n" for question in (GOOD, BAD)]
    assert piped(lines, "--columns", "question=question")[:2] == (1, "")
    rows = json_rows(piped(lines, "--columns", "question=question", model=hearing)[1])
    assert (heard(rows), "input_question" in rows[0]) == (BOTH, False)


def test_a_worker_on_ray_keeps_the_heading_beside_a_line_that_was_skipped(predictor):
    block = pa.table({BAD: [SOUP, "{"], "asked": [GOOD, None], ray_data._FAULT: [None, "not valid JSON"]})
    for question, expected in ((None, BOTH[1]), (BAD, BOTH[1]), ("asked", BOTH[0])):
        sound, skipped = ray_data._annotate(predictor, block, {"text": BAD, "question": question}).to_pylist()
        assert (heard([sound]), skipped[BAD], skipped["note"]) == ([expected], "{", "not valid JSON")


@pytest.mark.parametrize("terms", [None, "soup"])
def test_frames(predictor, exported, terms):
    frame = pd.DataFrame({GOOD: SOUP, "review": SOUP, "question": [GOOD, BAD]}, index=[7, 3])

    def answered(text, **options):
        return predictor.annotate(frame, text, aspects=terms, **options)

    assert heard(answered(GOOD).to_dict("records")) == BOTH[:1] * 2
    assert heard(answered(GOOD, question=BAD).to_dict("records")) == BOTH[1:] * 2
    for question in ("question", frame["question"], [GOOD, BAD]):
        assert heard(answered(GOOD, question=question).to_dict("records")) == BOTH
    pd.testing.assert_frame_equal(answered(GOOD, question=""), answered("review"))

    other = Predictor.load(exported)
    pd.testing.assert_frame_equal(other.annotate(frame, GOOD), other.annotate(frame, "review"))
    for question in (BAD, "question", [None, BAD]):
        with pytest.raises(InputError, match=REFUSAL):
            other.annotate(frame, "review", question=question)


def test_a_frames_columns_do_not_depend_on_its_rows(predictor):
    full, blank, empty = (pd.DataFrame({BAD: texts}, dtype=object) for texts in ([SOUP], [None], []))
    assert len({tuple(predictor.annotate(frame, BAD).dtypes.items()) for frame in (full, blank, empty)}) == 1


def test_the_server(predictor, exported):
    examples = [{"text": SOUP, "aspect": "soup", "question": question} for question in (GOOD, BAD)]
    with in_thread(predictor) as client:
        found = client.send("/find", {"texts": [SOUP] * 2, "question": [GOOD, BAD]}).body["results"]
        assert heard(row for (row,) in found) == BOTH
        assert heard(client.send("/predict", {"examples": examples}).body["results"]) == BOTH
        assert heard(client.send("/predict", {"examples": examples, "question": BAD}).body["results"]) == BOTH[1:] * 2
        for question, cause in [([GOOD], "1 questions for 2 texts"), (7, "takes a string"), ("?" * 1001, "1,000")]:
            reply = client.send("/find", {"texts": [SOUP] * 2, "question": question})
            assert (reply.status, cause in reply.body["detail"]) == (422, True)
    with in_thread(Predictor.load(exported)) as client:
        assert REFUSAL in client.send("/find", {"texts": [SOUP], "question": BAD}).body["detail"]
        rows = client.send("/predict", {"examples": examples}).body["results"]
        assert ([row["question"] for row in rows], rows[0]["probabilities"]) == ([GOOD, BAD], rows[1]["probabilities"])


def test_only_the_texts_words_are_explained(command, hearing, predictor):
    for question, label in BOTH:
        (row,) = json_rows(command("explain", hearing, "--text", SOUP, "--question", question, "--json").out)
        assert (row["question"], row["label"], row["request"]) == (question, label, False)
        assert [SOUP[word["start"] : word["end"]] for word in row["words"]] == ["The", "soup", "."]
    good, bad = (explain(predictor, Example(SOUP, "soup", question=question)).words for question in (GOOD, BAD))
    assert good != bad


def test_a_report_counts_one_text_under_two_questions_twice(command, hearing, predictor):
    text = "The soup and the staff."
    data = saved({"id": 1, "text": text, "aspect": ["soup", "soup", "staff"], "question": [GOOD, BAD, GOOD]})
    command("predict", hearing, data, "--out", "answers.jsonl")
    for report in (Report.build(predictor, data), Report.build(None, "answers.jsonl")):
        assert report.summary().startswith("Reviews read: 3.")
    for question, label in BOTH:
        assert Report.build(predictor, [SOUP], question=question).rows()[0][f"mentions_{label}"] == 1


def test_scores_keep_questions_apart_and_count_requests(command, hearing, predictor, exported):
    scores = score_examples(predictor, LABELLED, "the data")
    assert (scores.accuracy, scores.span_label_f1, scores.request_f1) == (1, 1, pytest.approx(2 / 3))
    swapped = [replace(LABELLED[0], question=BAD), replace(LABELLED[1], question=GOOD)]
    scores = score_examples(predictor, swapped, "the data")
    assert (scores.span_f1, scores.span_label_f1, scores.request_f1) == (1, 0, None)
    data = write(Path("labelled.jsonl"), LABELLED)
    assert "Requests: F1 66.7%" in command("evaluate", hearing, data).out
    done = command("evaluate", exported, data)
    assert ("Requests" in done.out, "scored without their questions" in done.err) == (False, True)
    data = saved({BAD: [SOUP], "aspect": "soup", "label": "negative"})
    for given, accuracy in (([], 1), (["--question", GOOD], 0)):
        done = command("evaluate", hearing, data, "--columns", f"text={BAD}", "--json", *given)
        assert json.loads(done.out)["accuracy"] == accuracy


def test_a_workbook_of_corrections_keeps_questions_requests_and_other_columns(command, hearing):
    others = {"id": "007", "stars": 4, "note": "=1+1", "category": "a, b", "Topic": "x", "request": "R-1", "start": "9"}
    others |= {"checked_by_me": "no", "sentiment": "?", "review": "A title", "spans": "[]", "long": "x" * 40_000}
    data = saved({GOOD: [SOUP, None], BAD: [SOUP, "More staff."], **others})
    assert command("review", hearing, data, "--columns", f"text={GOOD},text={BAD}", "--out", "check.xlsx").status == 0
    book = openpyxl.load_workbook("check.xlsx")
    names, *values = book.active.values
    rows = {(row[0], row[1]): dict(zip(names, row, strict=True)) for row in values}
    assert {key: row["request"] for key, row in rows.items()} == {
        (SOUP, GOOD): "no",
        (SOUP, BAD): "no",
        ("More staff.", BAD): "yes",
    }
    kept = [rows[SOUP, BAD][name] for name in ("id", "stars", "note", "input_category", "input_request", "long")]
    assert kept == ["007", 4, "=1+1", "a, b", "R-1", "(too long for a cell)"]
    assert len([rule for rule in book.active.data_validations.dataValidation if rule.type]) == 3

    for line, row in enumerate(values, 2):
        book.active.cell(line, names.index("checked by me") + 1, "yes" if row[1] == BAD else None)
    book.save("check.xlsx")
    assert set(read_examples("check.xlsx")) == {LABELLED[1], replace(LABELLED[2], question=BAD)}
    write(Path("valid.jsonl"), LABELLED[2:])
    start = hearing.with_name("format_3")
    done = command(
        "train", "check.xlsx", "--start-from", start, "--out", "mine", "--valid", "valid.jsonl", "--epochs", 1
    )
    assert (done.status, "request F1" in done.out, Path("mine/topics.txt").exists()) == (0, True, False)


@pytest.mark.usefixtures("fresh_process")
@pytest.mark.parametrize("find_aspects", [False, True])
def test_a_new_model_scores_its_requests_or_says_that_it_learns_none(encoder, caplog, find_aspects):
    valid = [replace(own, question="Why?") for own in LABELLED]
    result = train(LABELLED, "mine", valid=valid, encoder=encoder, epochs=1, head_size=20, find_aspects=find_aspects)
    assert (result.valid.request_f1 is not None) == find_aspects != ("1 requests are not learnt" in caplog.text)
