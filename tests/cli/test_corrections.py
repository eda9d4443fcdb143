"""`review` writes a workbook to mend, and `train --start-from` learns from it."""

import json
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
import torch

from charas_fast import Example, InputError, Opinion, Prediction, Predictor, Report, read_examples, train
from charas_fast.topics.files import read_topics
from charas_fast.training.corrected_topics import corrected_topics
from tests import tiny
from tests.cli.runs import record, weights, write
from tests.cli.test_resume import assert_same_run, before_call
from tests.stand_ins import find_with

SURE, UNSURE, EMPTY = "The lid is nice.", "=The zip is blue. Later the zip broke, and snagged. Too small!", "Hello."
QUICK = ["--epochs", 2, "--device", "cpu", "--precision", "fp32"]
SAVED = Path(__file__).parents[1] / "models"


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    """It finds opinions, and its labels are not in sorted order."""
    folder = tmp_path_factory.mktemp("opinions")
    settings = {"task": "aspect", "pairing": "span", "finds_aspects": True, "finds_opinions": True, "reads_emoji": True}
    tiny.new_model(encoder, id2label=dict(enumerate(tiny.LABELS[::-1])), **settings).save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch, sample):
    monkeypatch.chdir(tmp_path)
    write(Path("fixed.jsonl"), [example for example in sample if example.label == "negative"][:30])


def said(text, aspect, opinions, label, share):
    start = aspect and text.rindex(aspect)
    spans = [Opinion(words, text.index(words), text.index(words) + len(words)) for words in opinions]
    return Prediction(label, {label: share}, text, aspect, start, aspect and start + len(aspect), None, spans, "fit")


@pytest.fixture
def reviewed(command, model, monkeypatch):
    """Runs `review` on answers that are known."""
    answers = {
        SURE: [said(SURE, "lid", ["nice"], "positive", 0.99)],
        UNSURE: [
            said(UNSURE, "zip", ["broke", "snagged"], "negative", 0.5),
            said(UNSURE, None, ["Too small"], "negative", 0.9),
        ],
        EMPTY: [],
    }
    Path("reviews.txt").write_text("\n".join([SURE, EMPTY, UNSURE, UNSURE]) + "\n")

    def run(*options):
        with monkeypatch.context() as patch:
            find_with(patch, answers.get)
            done = command("review", model, "reviews.txt", "--out", "check.xlsx", *options)
        assert done.status == 0, done.err
        return openpyxl.load_workbook("check.xlsx")

    return run


def test_reviews_that_fill_a_sheet_go_on_in_another(reviewed, monkeypatch):
    header, *rows = reviewed().active.values
    monkeypatch.setattr("charas_fast.data.limits.SHEET_ROWS", 4)
    book = reviewed("--overwrite")
    assert book.sheetnames == ["Corrections", "Corrections 2", "Lists"]
    assert [list(sheet.values) for sheet in book.worksheets[:2]] == [[header, *rows[:3]], [header, *rows[3:]]]
    for sheet in book.worksheets[:2]:
        sheet.cell(sheet.max_row, len(header), "yes")
    book.save("check.xlsx")
    assert {own.text for own in read_examples("check.xlsx")} == {rows[2][0], rows[-1][0]}


def test_the_least_sure_review_is_written_whole_and_once_and_reads_back(reviewed):
    book = reviewed("--reviews", 1, "--topics", "fit,price")
    assert list(book.active.values) == [
        ("text", "aspect", "opinion", "label", "topic", "checked by me"),
        (UNSURE, "zip", "broke", "negative", "fit", None),
        (UNSURE, "zip", "snagged", "negative", "fit", None),
        (UNSURE, None, "Too small", "negative", "fit", None),
    ]
    assert book.active["A2"].data_type == "s"
    rules = {str(rule.sqref)[0]: rule.formula1 for rule in book.active.data_validations.dataValidation if rule.type}
    lists = {column: [cell.value for (cell,) in book["Lists"][place.split("!")[1]]] for column, place in rules.items()}
    assert lists == {"D": ["positive", "neutral", "negative"], "E": ["fit", "price"], "F": ["yes", "no"]}
    book.active["F3"] = "yes"
    book.save("check.xlsx")
    read = [(example.start, example.opinions[0].text) for example in read_examples("check.xlsx")]
    assert read == [(UNSURE.rindex("zip"), "broke"), (UNSURE.rindex("zip"), "snagged"), (None, "Too small")]


def test_a_mended_workbook_teaches_and_its_topics_are_kept(reviewed, command, model):
    book = reviewed()
    book.active.delete_rows(3)
    book.active.append([SURE, "lid", "NULL", "neutral", "Parts"])
    book.active.append([SURE, "Lid", "is nice", "positive", "parts"])
    for (cell,) in book.active[f"F2:F{book.active.max_row}"]:
        cell.value = "yes"
    book.save("check.xlsx")
    done = command("train", "check.xlsx", "--start-from", model, "--out", "mine", "--valid", "fixed.jsonl", *QUICK)
    assert done.status == 0, done.err
    assert record(Path("mine"))["data"]["train"] == 6  # with the review that says nothing
    assert "--topics mine/topics.txt" in done.out
    assert read_topics("mine/topics.txt") == {"fit": ["zip"], "Parts": ["lid"]}

    Path("more.csv").write_text("text,aspect,label,topic\nA bad zip,zip,negative,parts\nA fee,fee,neutral,price\n")
    result = train("more.csv", "again", start_from="mine", valid="fixed.jsonl", epochs=1)
    assert read_topics(result.topics) == {"fit": [], "Parts": ["zip", "lid"], "price": ["fee"]}


@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("mark", ["yes", " X ", True, 1])
def test_only_reviews_that_are_marked_as_checked_are_read(mark, suffix, reviewed, command, caplog):
    book = reviewed()
    rows = {row[0].value: row for row in book.active.iter_rows(min_row=2)}  # each review's last
    rows[UNSURE][-1].value, rows[EMPTY][-1].value = mark, "no"
    book.save("check.xlsx")
    assert command("data", "check.xlsx", "--out", f"saved{suffix}").status == 0
    for name in ("check.xlsx", f"saved{suffix}"):
        caplog.clear()
        assert [example.text for example in read_examples(name)] == [UNSURE] * 3
        assert "2 of the 3 reviews are left out" in caplog.text


def test_a_workbook_that_nobody_checked_is_neither_learnt_from_nor_scored(reviewed, command, model):
    book = reviewed()
    for arguments in (["train", "--start-from", model, "--out", "mine"], ["evaluate", model]):
        done = command(*arguments, "check.xlsx")
        assert (done.status, "no review in check.xlsx is marked as checked" in done.err) == (1, True)
    book.active["F2"] = "later"
    book.save("check.xlsx")
    with pytest.raises(InputError, match="line 2: 'checked by me' is yes, no or empty, not 'later'"):
        read_examples("check.xlsx")


def test_a_report_counts_a_workbooks_reviews_and_aspects_once(reviewed, model):
    book = reviewed("--reviews", 1, "--topics", "fit")
    book.active["F2"] = "yes"
    book.save("check.xlsx")
    report = Report.build(Predictor.load(model), "check.xlsx")
    assert report.summary().startswith("Reviews read: 1.")
    assert {row["aspect"]: row["mentions"] for row in report.rows()} == {"zip": 1, "(nothing named)": 1}


@pytest.mark.parametrize(
    ("pairs", "reviews", "mentions"),
    [
        ("zip,broke zip,snagged", 1, 1),
        ("zip,blue zip,broke", 1, 2),
        ("zip,broke zip,broke", 1, 1),
        ("zip,NULL ,small ,snagged", 1, 3),
        ("zip,broke ,tiny ,NULL", 1, 1),
        (",small zip,broke ,small zip,broke", 2, 4),
    ],
)
def test_a_row_for_each_opinion_is_no_mention_of_its_own(model, pairs, reviews, mentions):
    Path("in.csv").write_text("text,aspect,opinion\n" + "".join(f'"{UNSURE}",{pair}\n' for pair in pairs.split()))
    report = Report.build(Predictor.load(model), "in.csv")
    assert report.summary().startswith(f"Reviews read: {reviews}.")
    assert sum(row["mentions"] for row in report.rows()) == mentions


def test_review_of_given_aspects_keeps_a_texts_rows_together(command, saved_model):
    Path("in.csv").write_text("text,aspect\nA lid and a zip,lid\nA fan,fan\nA lid and a zip,zip\n")
    assert command("review", saved_model, "in.csv", "--out", "check.xlsx").status == 0
    assert " ".join(row[1] for row in list(openpyxl.load_workbook("check.xlsx").active.values)[1:]) in (
        "lid zip fan",
        "fan lid zip",
    )


def test_review_refuses_a_bad_destination_before_it_loads(command):
    openpyxl.Workbook().save("in.xlsx")
    for options, cause in [(["a.csv"], ".xlsx"), (["in.xlsx", "--overwrite"], "also an input")]:
        assert cause in command("review", "no-model", "in.xlsx", "--out", *options).err
    assert "exists" in command("review", "no-model", "fixed.jsonl", "--out", "in.xlsx").err


def test_one_label_and_no_opinions_leave_the_form_alone_and_the_scores_are_evaluates(command, model, sample):
    write(Path("test.jsonl"), sample[-30:])
    options = ["--start-from", model, "--test", "test.jsonl", "--learning-rate", 0.02, "--rehearsal", 0, *QUICK]
    shown = json.loads(command("train", "fixed.jsonl", "--out", "mine", *options, "--json").out)
    old, new = (json.loads(Path(folder, "config.json").read_text()) for folder in (model, "mine"))
    assert {key: new[key] for key in old if old[key] is not None} == {k: v for k, v in old.items() if v is not None}
    scoring = ["test.jsonl", "--json", "--engine", "torch"]
    before, after = (json.loads(command("evaluate", own, *scoring).out) for own in (model, "mine"))
    assert (shown["before"]["test"], shown["test"]) == (before, after)
    assert shown["valid"]["accuracy"] == 1 > shown["before"]["valid"]["accuracy"]
    again = command("train", "fixed.jsonl", "--out", "mine", "--test", "test.jsonl", "--resume").out
    assert f"{before['accuracy']:>8.1%}{after['accuracy']:>8.1%}" in again


def test_the_saved_weights_lie_between_the_starting_and_the_trained(model):
    for share in (0, 0.75):
        train("fixed.jsonl", str(share), start_from=model, start_share=share, epochs=2, precision="fp32")
    start, trained, mixed = weights(model), weights(Path("0")), weights(Path("0.75"))
    name = "classifier.readout.weight"
    assert (trained[name] - start[name]).abs().max() > 1e-4
    torch.testing.assert_close(mixed[name], 0.75 * start[name] + 0.25 * trained[name], atol=1e-6, rtol=0)


def test_it_resumes_from_the_same_model_only(command, model, monkeypatch):
    shutil.copytree(model, "start")
    run = ["train", "fixed.jsonl", "--start-from", "start", *QUICK, "--out"]
    command(*run, "whole")
    before_call(monkeypatch, torch.optim.AdamW, "zero_grad", 3, lambda *_: signal.raise_signal(signal.SIGINT))
    assert command(*run, "broken").status == 130
    shutil.copy("whole/model.safetensors", "start")
    assert "start has changed" in command(*run, "broken", "--resume").err
    shutil.copy(model / "model.safetensors", "start")
    assert "Resuming after step 3" in command("train", "fixed.jsonl", "--out", "broken", "--resume").err
    assert_same_run(Path("whole"), Path("broken"))


def test_a_model_of_sentences_learns_from_sentences(finding_model):
    reviews = [Example(f"It came on day {day}. The fan is loud.", "fan", label="negative") for day in range(5)]
    result = train(reviews, "mine", start_from=finding_model, epochs=1)
    assert Predictor.load(result.folder).by_sentence
    assert record(result.folder)["data"]["train"] == 2 * 4


def test_a_released_model_keeps_the_papers_head():
    start = Predictor.load(SAVED / "format_1")
    examples = [replace(example, label=start.labels[0]) for example in read_examples("fixed.jsonl")]
    result = train(examples, "mine", start_from=SAVED / "format_1", epochs=1, start_share=0.999)
    for old, new in zip(start.predict(examples), Predictor.load(result.folder).predict(examples), strict=True):
        assert new.probabilities == pytest.approx(old.probabilities, abs=0.01)


def test_what_cannot_be_taught_is_refused(model, encoder):
    for cause, changes in {
        "also an input": {"out": model, "overwrite": True},
        "`head_size` cannot change": {"head_size": 40},
        "`recipe` or `start_from`": {"recipe": "paper"},
        "needs `start_from`": {"start_from": None, "start_share": 0.5},
        "below 1": {"start_share": 1},
        "exported": {"start_from": SAVED / "int8_format_2"},
        "not a trained": {"start_from": encoder},
        "unknown to the model: 'bad'": {"label_map": {"negative": "bad"}},
        "judges aspects": {"data": [Example("Fine", label="positive")]},
        "rename the topic": {"data": [Example("A fan", "fan", label="neutral", category="a, b")]},
    }.items():
        with pytest.raises(InputError, match=cause):
            train(**{"data": "fixed.jsonl", "out": "mine", "start_from": model, **changes})
    assert not Path("mine").exists()


def test_a_second_round_is_told_to_train_into_a_new_folder(command, model):
    shutil.copytree(model, "runs/mine")
    Path("reviews.txt").write_text(SURE)
    done = command("review", "runs/mine", "reviews.txt", "--out", "second.xlsx")
    assert done.out.endswith("--start-from runs/mine --out runs/mine-2\n")


def test_the_review_of_an_export_is_told_to_train_its_original(command):
    Path("reviews.txt").write_text(SURE)
    done = command("review", SAVED / "int8_format_2", "reviews.txt", "--out", "check.xlsx")
    assert "--start-from ORIGINAL --out runs/mine\nORIGINAL is the model that" in done.out


def test_a_topic_keeps_its_commonest_spelling():
    rows = [Example("soup", "soup", category=name) for name in ("Food", "food", "food")]
    assert corrected_topics(rows, "general") == {"food": ["soup"]}
