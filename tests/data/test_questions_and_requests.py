"""Which columns and headings are read as questions and requests, and which are left alone."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from charas_fast import Example, InputError, read_examples
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import read_all
from charas_fast.data.tables.headings import heading_question
from charas_fast.training.data_sets import apart_from

GOOD, BAD = "What was good?", "What could be better?"
NAMES = ["text", "Review", "Comments", "review_body", "reviewText", "REVIEW_TEXT", "reviews.text", "Guest comments", ""]
NAMES += ["hotel_review", "Q5", "Q12_TEXT", "3", "column_3", "Unnamed: 2", "Open-Ended Response", "verbatim", "Opinion"]
NAMES += ["Title", "text_en", "reviewtext", "txt", "msg", "item_desc", '{"ImportId":"QID2"}']
SUFFIXES = ["csv", "jsonl", "xlsx", "parquet"]


@pytest.fixture
def saved(tmp_path):
    def save(suffix="csv", **columns):
        frame, path = pd.DataFrame(columns), tmp_path / f"in.{suffix}"
        if suffix == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix](path, index=False)
        return path

    return save


def marked(saved, marks, suffix="csv"):
    texts = [f"More soup on day {day}." for day in range(len(marks))]
    return saved(suffix, text=texts, aspect="soup", label="negative", Request=marks)


@pytest.mark.parametrize("heading", NAMES)
def test_a_heading_that_only_names_a_text_is_no_question(heading):
    assert heading_question(heading) is None


@pytest.mark.parametrize(
    "heading",
    [GOOD, "Liked", "Cons", "Parking", "Any other comments?", "Q5. Tell us how to improve", "Negative review"],
)
def test_any_other_heading_is_one(heading):
    assert heading_question(f" {heading} ") == heading


def test_a_name_is_read_as_its_words():
    assert [*map(heading_question, ["Negative_Review", "whatWentWrong"])] == ["Negative Review", "what Went Wrong"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("heading", [BAD, "If anything, what was bad?"])
def test_a_lone_column_under_a_question_needs_no_option(saved, suffix, heading):
    texts = ["The soup; the bread.", "Noise, mostly", "Why so cold?"]
    examples = read_all(saved(suffix, **{heading: texts}), ReadOptions(for_prediction=True), "test")
    assert examples == [Example(text, question=heading) for text in texts]


@pytest.mark.parametrize("rows", ["id,Said\n1,The soup\n2,The bread", "1;The soup\n2;The bread\n3;The staff"])
def test_a_question_above_several_columns_is_not_their_header(tmp_path, rows):
    (tmp_path / "in.csv").write_text(f"{BAD}\n{rows}\n")
    with pytest.raises(InputError, match="no text column"):
        read_examples(tmp_path / "in.csv")


def test_a_surveys_second_row_has_the_question(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text(
        f'StartDate,ResponseId,Q2\nStart Date,Response ID,{BAD}\n"{{""ImportId"":""startDate""}}",'
        '"{""ImportId"":""_recordId""}","{""ImportId"":""QID2_TEXT""}"\n2024-01-02,R_1,The soup.\n'
    )
    options = ReadOptions({"text": "Q2"}, for_prediction=True)
    assert read_all(path, options, "test") == [Example("The soup.", question=BAD)]
    assert read_examples(path, columns={"text": "Q2"}) == [Example("The soup.")]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        (["Yes", " no", "TRUE", "false", "1", "0", "x", None], [True, False] * 3 + [True, None]),
        ([True, False, None], [True, False, None]),
        ([1, 0, None], [True, False, None]),
        (["x", None, None], [True, False, False]),
        ([None, None], [None, None]),
        (["R-17", "1", "Please call me"], [None] * 3),
    ],
)
def test_marks_of_requests(saved, suffix, marks, expected):
    assert [example.request for example in read_examples(marked(saved, marks, suffix))] == expected


def test_an_example_takes_a_frames_cell_for_its_request():
    assert Example("More soup.", request=pd.Series([True]).iloc[0]).request is True
    with pytest.raises(InputError, match="True, False or None"):
        Example("More soup.", request="no")


def test_a_slip_among_the_marks_is_a_bad_row(saved):
    with pytest.raises(InputError, match="line 3: 'request' is yes, no or empty, not 'yse'"):
        read_examples(marked(saved, ["yes", "yse", "no"]))


def test_listed_aspects_have_their_own_marks_and_their_rows_question(tmp_path):
    aspects = [{"term": "soup", "request": True, "label": "negative"}, {"term": "staff", "label": "positive"}]
    rows = [{"text": "More soup, good staff", "aspects": aspects, "request": False}, {"text": "Hi", "aspects": []}]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row | {"question": BAD}) + "\n" for row in rows))
    examples = read_all(tmp_path / "in.jsonl", ReadOptions(require_labels=True, for_finding=True), "train")
    assert [(own.request, own.question) for own in examples] == [(True, BAD), (False, BAD), (None, BAD)]


def test_a_line_with_no_aspect_key_keeps_its_question(tmp_path):
    rows = [{"text": "Hi", "question": GOOD}, {"text": "The soup.", "aspect": "soup", "question": BAD}]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert [example.question for example in read_examples(tmp_path / "in.jsonl")] == [GOOD, BAD]


@pytest.mark.parametrize(
    ("others", "is_taken"),
    [
        ({"aspect": "soup"}, True),
        ({}, False),
        ({"label": "negative"}, False),
        ({"aspect": "soup", "probability_negative": 1}, False),
    ],
)
def test_a_column_named_question_is_taken_unasked_only_as_our_files_have_it(saved, others, is_taken):
    path = saved(text=["The soup."], **others, question=[BAD])
    assert read_examples(path)[0].question == (BAD if is_taken else None)
    assert read_examples(path, columns={"question": "question"})[0].question == BAD
    assert read_examples(path, columns={"question": ""})[0].question is None


def test_a_column_named_question_may_hold_ids_or_the_texts(saved):
    assert read_examples(saved(text=["The soup."], aspect="soup", question="Q4"))[0].question is None
    assert read_examples(saved(text=["The soup."], aspect="soup", question="Your review"))[0].question == "Your review"
    path = saved(question=["Is the soup hot?"], aspect="soup")
    assert read_examples(path, columns={"text": "question"}) == [Example("Is the soup hot?", "soup", 7, 11)]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("aspects", [{"aspect": "soup", "request": ["no", "yes", None]}, {}])
def test_a_converted_file_keeps_both(saved, command, tmp_path, suffix, aspects):
    path = saved(text=["The soup."] * 3, label=["positive", "negative", "neutral"], Asked=[GOOD, BAD, "N/A"], **aspects)
    done = command("data", path, "--columns", "question=Asked", "--out", tmp_path / f"out.{suffix}")
    assert ("With a question: 2" in done.out, "Requests: 1; marked as none: 1" in done.out) == (True, bool(aspects))
    examples = read_examples(tmp_path / f"out.{suffix}")
    assert examples == read_examples(path, columns={"question": "Asked"})
    assert [example.question for example in examples] == [GOOD, BAD, None]


def test_under_another_question_it_is_another_text(saved):
    path = saved(text=["The soup."] * 2, aspect=["soup", "bread"], label="negative", question=[GOOD, BAD])
    (kept,) = read_all(path, ReadOptions(require_labels=True, for_finding=True, skip_bad_rows=True), "train")
    others = [replace(kept, question=question) for question in (GOOD.upper(), BAD, None)]
    assert (kept.question, apart_from(others, [kept])) == (GOOD, others[1:])
