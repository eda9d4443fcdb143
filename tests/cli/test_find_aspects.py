"""From `train --find-aspects` to answers for unmarked reviews."""

import json
from dataclasses import replace

import pytest

from bench.reviews import join
from charas_fast import CharAsCBert, Example, Prediction, Predictor, read_examples
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import read_all
from charas_fast.training.preparation import prepare_data
from charas_fast.training.recipe import Recipe
from tests.cli.runs import record, write
from tests.stand_ins import find_with
from tests.tiny import new_model

THINGS = ["fan", "screen", "battery life", "room", "staff", "coffee"]
XML = """<sentences>
<sentence><text>The fan and the lid</text><aspectTerms>
<aspectTerm term="fan" polarity="negative" from="4" to="7"/>
<aspectTerm term="lid" polarity="conflict" from="16" to="19"/>
</aspectTerms></sentence>
<sentence><text>I came home</text></sentence>
</sentences>"""
FILES = {
    "a.xml": XML,
    "a.csv": "text,aspect,label\nThe fan and the lid,fan,negative\nThe fan and the lid,lid,conflict\nI came home,,\n",
    "a.txt": "The [B-ASP]fan[E-ASP] and the [B-ASP]lid[E-ASP] $LABEL$ negative, conflict\nI came home\n",
}


def toy_lines():
    lines = [
        f"{opening} [B-ASP]{thing}[E-ASP] is {word}. $LABEL$ {label}"
        for opening in ("The", "Our", "I think the")
        for thing in THINGS
        for word, label in (("great", "positive"), ("awful", "negative"), ("loud and great", "conflict"))
    ]
    return lines + [f"{who} {did}." for who in ("I", "We", "They", "She") for did in ("left", "came back", "think so")]


def test_it_learns_to_find_and_judge(train, command, tmp_path):
    data = tmp_path / "toy.txt"
    data.write_text("\n".join(toy_lines()))
    done = train("model", "--find-aspects", "--epochs", 30, "--encoder-learning-rate", 3e-3, "--dropout", 0, data=data)
    assert "span F1 100.0" in done.err
    assert "| span F1 |" in (tmp_path / "model" / "README.md").read_text()
    config = CharAsCBert.from_pretrained(tmp_path / "model").config
    assert (config.num_labels, config.trained_on, config.by_sentence) == (2, ["paired"], True)

    scores = json.loads(command("evaluate", tmp_path / "model", data, "--json").out)
    assert (scores["examples"], scores["span_f1"], scores["span_label_f1"]) == (36, 1, 1)

    review = "We left. The battery life is great.\nOur room is awful."
    reviews = tmp_path / "reviews.jsonl"
    rows = [{"text": review}, {"text": "They came back."}, {"text": "The fan is awful.", "aspect": "is"}]
    reviews.write_text("".join(json.dumps({**row, "id": at}) + "\n" for at, row in enumerate(rows)))
    answers = [json.loads(line) for line in command("predict", tmp_path / "model", reviews).out.splitlines()]
    assert [(row["id"], row["aspect"], row["start"], row.get("note")) for row in answers] == [
        (0, "battery life", 13, None),
        (0, "room", 40, None),
        (1, None, None, "no aspect found"),
        (2, "is", 8, None),
    ]
    assert [row["label"] for row in answers[:3]] == ["positive", "negative", None]
    named = command("predict", tmp_path / "model", "--text", review, "--aspects", "room").out
    assert json.loads(named) == {key: value for key, value in answers[1].items() if key not in ("id", "source_row")} | {
        "probabilities": pytest.approx(answers[1]["probabilities"], abs=1e-5)
    }


@pytest.mark.parametrize("name", FILES)
def test_conflicts_and_texts_with_no_aspect_are_read_without_a_label(tmp_path, name):
    (tmp_path / name).write_text(FILES[name])
    assert read_all(tmp_path / name, ReadOptions(require_labels=True, for_finding=True), "train") == [
        Example("The fan and the lid", "fan", 4, 7, label="negative"),
        Example("The fan and the lid", "lid", 16, 19),
        Example("I came home"),
    ]


def test_the_split_keeps_a_texts_unlabelled_examples_with_it(sample):
    others = [*(Example(example.text.upper()) for example in sample), *(Example(f"text {n}") for n in range(50))]
    plain = prepare_data(Recipe(), sample, None, [], skip=False)
    data = prepare_data(Recipe(find_aspects=True), [*sample, *others], None, [], skip=False)
    assert [example for example in data.valid if example.label] == plain.valid
    train, valid = ({example.text.upper() for example in side} for side in (data.train, data.valid))
    assert not train & valid
    assert len(data.train) + len(data.valid) == len(sample) + len(others)
    assert sum(text.startswith("TEXT ") for text in valid) == 5


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ("Good $LABEL$ positive\nBad $LABEL$ negative", [], "labels each whole text"),
        ("Good\nBad", [], "has no labelled aspect"),
        ("The [B-ASP]fan[E-ASP]\nA [B-ASP]lid[E-ASP] $LABEL$ negative", [], "line 1: no label"),
        ("\n".join(toy_lines()), ["--pairing", "joint"], 'needs the pairing "span"'),
    ],
    ids=["texts", "no labels", "a missing label", "joint"],
)
def test_data_that_it_cannot_learn_from(train, tmp_path, lines, options, message):
    (tmp_path / "data.txt").write_text(lines)
    assert message in train("model", "--find-aspects", *options, data=tmp_path / "data.txt", status=1).err


def test_a_model_that_finds_nothing_is_warned_of(command, finding_model, monkeypatch):
    marked = "The [B-ASP]fan[E-ASP] hums $LABEL$ negative\n"
    monkeypatch.setattr(Predictor, "find", lambda self, texts, question: [[] for _ in texts])
    assert "finds none of the aspects" in command("evaluate", finding_model, "-", stdin=marked).err
    monkeypatch.setattr(Predictor, "find", lambda self, texts, question: [self.predict([Example(texts[0], "fan")])])
    assert "finds none" not in command("evaluate", finding_model, "-", stdin=marked).err


def test_labels_of_whole_reviews_cannot_score_it(command, finding_model):
    done = command("evaluate", finding_model, "-", stdin="review,sentiment\nThe fan hums,negative\n")
    assert (done.status, "--columns aspect=NAME" in done.err, "--aspects" in done.err) == (1, True, False)


def test_a_model_that_cannot_find_says_which_can(command, saved_model):
    assert "trained with --find-aspects" in command("predict", saved_model, "--text", "The fan is loud").err
    assert "span_f1" not in json.loads(command("evaluate", saved_model, "sample", "--json").out)


def test_several_data_sets_and_a_model_of_whole_reviews(train, tmp_path):
    reviews = [Example(f"I was there. {e.text}", e.aspect, label=e.label) for e in read_examples("sample")[90:120]]
    train("model", write(tmp_path / "more.jsonl", reviews), "--epochs", 1)
    saved = record(tmp_path / "model")
    assert (saved["source"], saved["data"]["train"] + saved["data"]["valid"]) == ("small.jsonl + more.jsonl", 120)
    assert not CharAsCBert.from_pretrained(tmp_path / "model").config.by_sentence
    assert "given twice" in train("other", tmp_path / "small.jsonl", status=2).err


@pytest.mark.parametrize("row", ["staff,", "waiter,negative"], ids=["no label", "not in the text"])
def test_a_text_that_has_lost_an_aspect_is_left_out_whole(tmp_path, caplog, row):
    text = "Cold soup and rude staff"
    (tmp_path / "a.csv").write_text(f"text,aspect,label\n{text},soup,negative\n{text},{row}\nA fine lid,lid,positive\n")
    settings = ReadOptions(require_labels=True, skip_bad_rows=True, for_finding=True)
    assert [example.aspect for example in read_all(tmp_path / "a.csv", settings, "train")] == ["lid"]
    assert "more examples are left out" in caplog.text


@pytest.mark.parametrize("options", [[], ["--find-aspects"]])
def test_reviews_score_the_same_as_validation_data_and_as_test_data(train, sample, tmp_path, options):
    reviews = write(
        tmp_path / "reviews.jsonl", [*join(sample[200:260], 5), *[Example("We left. So what?")] * len(options)]
    )
    scores = json.loads(train("model", "--valid", reviews, "--test", reviews, "--json", *options).out)
    for name in ("confidence", "calibration_error"):  # The temperature divides logits there, and fp32 weights here.
        assert scores["valid"].pop(name) == pytest.approx(scores["test"][name], abs=1e-6)
    assert scores["valid"] == {name: scores["test"][name] for name in scores["valid"]}


def test_data_sets_that_name_their_classes_differently(train, sample, tmp_path):
    numbers = write(tmp_path / "numbers.jsonl", [replace(e, label=str(len(e.label))) for e in sample[90:120]])
    assert "numbers.jsonl has ['7', '8']; " in train("model", numbers, status=1).err


def test_too_many_aspects_in_a_text(command, finding_model, monkeypatch):
    monkeypatch.setattr("charas_fast.data.limits.ASPECTS", 1)
    find_with(monkeypatch, lambda text: [Prediction("neutral", {}, text, text[at], at, at + 1) for at in (0, 2, 4)])
    note = json.loads(command("predict", finding_model, "--text", "a b c").out)["note"]
    assert note == "too many aspects found: 3; the limit is 1"


@pytest.mark.parametrize("task", [None, "aspect"])
def test_a_text_listed_with_no_aspect_is_searched_but_never_judged_whole(
    command, encoder, finding_model, tmp_path, task
):
    new_model(encoder, task=task, pairing="span").save_pretrained(tmp_path / "model")
    (tmp_path / "a.xml").write_text(XML)
    plain, finder = (command("predict", model, tmp_path / "a.xml").out for model in (tmp_path / "model", finding_model))
    assert json.loads(plain.splitlines()[-1])["note"] == "no aspect"
    assert json.loads(finder.splitlines()[-1]).get("note") in (None, "no aspect found")
