"""Opinions in every output, from a stand-in for a model that finds them."""

import csv
import json
import re
import sys
from pathlib import Path

import openpyxl
import pytest

from charas_fast import Example, Opinion, Prediction, Predictor, Report, read_examples
from tests.stand_ins import find_with
from tests.tiny import LABELS, new_model

REVIEW = "The zip is blue. It broke, and it's too small."
TRIPLETS = """\
The zip broke , too small####[([1], [2], 'NEG'), ([-1], [4, 5], 'NEG')]
The zip is nice but it broke####[([1], [3], 'POS'), ([1], [6], 'NEG')]
The lid is nice####[([1], [3], 'POS')]
"""
RULES = {"broke": ("zip", "negative"), "nice": ("zip", "positive"), "too small": (None, "negative")}


def found_in(text):
    for match in re.finditer("|".join(RULES), text):
        aspect, label = RULES[match[0]]
        at = text.find(aspect) if aspect else -1
        place = (aspect, at, at + len(aspect)) if at >= 0 else (None, None, None)
        shares = {name: float(name == label) for name in LABELS}
        yield Prediction(label, shares, text, *place, opinions=[Opinion(match[0], *match.span())])


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    settings = {"finds_aspects": True, "finds_opinions": True, "by_sentence": True}
    new_model(encoder, task="aspect", pairing="span", **settings).save_pretrained(own := tmp_path_factory.mktemp("own"))
    return own


@pytest.fixture
def model(folder, monkeypatch, tmp_path):
    """The tiny model judges what is given, and rules do the finding."""
    monkeypatch.chdir(tmp_path)
    Path("triplets.txt").write_text(TRIPLETS)
    find_with(monkeypatch, found_in)
    return folder


def rows_of(done):
    assert done.status == 0, done.err
    return [json.loads(line) for line in done.out.splitlines()]


def test_json_rows(command, model):
    rows = rows_of(command("predict", model, stdin=f'review,opinions\n"{REVIEW}",a\nHello,b\n,c\n'))
    assert [(row["aspect"], row["start"], row["end"], row["label"], row["opinions"]) for row in rows] == [
        ("zip", 4, 7, "negative", [{"text": "broke", "start": 20, "end": 25}]),
        (None, None, None, "negative", [{"text": "too small", "start": 36, "end": 45}]),
        (None, None, None, None, []),
        (None, None, None, None, None),
    ]
    assert [row["input_opinions"] for row in rows] == ["a", "a", "b", "c"]


def test_a_model_without_opinions_gives_none(command, finding_model):
    rows = rows_of(command("predict", finding_model, stdin=TRIPLETS))
    assert not any("opinions" in row for row in rows)
    assert [row.get("note") for row in rows[:2]] == [None, "no aspect: the target is NULL"]
    (explained,) = rows_of(command("explain", finding_model, "--text", "[B-ASP]Zip[E-ASP] broke", "--json"))
    assert "opinions" not in explained
    done = command("evaluate", finding_model, "-", "--json", stdin=TRIPLETS)
    assert "about nothing named are not scored" in done.err
    assert (rows_of(done)[0]["examples"], "triplet_f1" in done.out) == (4, False)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.xlsx"])
def test_answers_read_back(command, model, name):
    texts = [REVIEW, "A nice zip broke, too small, too small"]
    assert command("predict", model, "--text", texts[0], "--text", texts[1], "--out", name).status == 0
    expected = [(row.text, row.start, row.label, row.opinions) for text in texts for row in found_in(text)]
    assert [(row.text, row.start, row.label, list(row.opinions)) for row in read_examples(name)] == expected
    assert len(rows_of(command("predict", model, name))) == 6
    report = Report.build(Predictor.load(model), name)
    assert [(row["aspect"], row["mentions"]) for row in report.rows()] == [("zip", 3), ("(nothing named)", 3)]
    assert report.summary().startswith("Reviews read: 2.")


def test_the_readable_form_is_for_terminals(command, model, monkeypatch):
    arguments = ["predict", model, "--text", REVIEW, "--text", "Hello\x1b[2J"]
    lines = [
        REVIEW,
        '  zip              negative  because of "broke"',
        '  (nothing named)  negative  because of "too small"',
        "",
        "Hello\\u001b[2J",
        "  (no aspect found)",
    ]
    assert command(*arguments, "--readable").out.splitlines() == lines
    assert command(*arguments, "--readable", "--out", "a.csv").status == 2
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert command(*arguments).out.splitlines() == lines
    assert len(rows_of(command(*arguments, "--json"))) == 3


def test_evaluate(command, model):
    (scores,) = rows_of(command("evaluate", model, "triplets.txt", "--json"))
    # All is found rightly but the lid, whose opinion is taken to be about nothing named.
    expected = {"examples": 5, "span_f1": 4 / 5, "span_label_f1": 6 / 7, "opinion_f1": 1, "triplet_f1": 4 / 5}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["span_label_f1_by_label"] == pytest.approx({"negative": 1, "positive": 2 / 3})
    shown = command("evaluate", model, "triplets.txt").out
    assert "pair F1 80.0%, triplet F1 80.0%" in shown
    assert "by label: negative 100.0%, positive 66.7%" in shown
    unmarked = command("evaluate", model, "-", stdin="The [B-ASP]zip[E-ASP] broke $LABEL$ negative")
    assert (unmarked.status, "triplet" in unmarked.out) == (0, False)


def test_report(command, model):
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["review", "shop"], [REVIEW, "A"], ["<x>too small</x>", "B"], ["Hello", "B"]])
    done = command("report", model, "in.csv", "--by", "shop", "--csv", "out.xlsx")
    assert "Reviews read: 3. With no aspect: 2. Rows blank or unreadable: 0. Mentions: 1." in done.out
    assert "Opinions about nothing named: 2 (0% positive, 0% neutral, 100% negative)." in done.out
    assert [row[:4] for row in openpyxl.load_workbook("out.xlsx").active.values][3:] == [
        (None, "(nothing named)", group, count) for group, count in (("(all)", 2), ("B", 1), ("A", 1))
    ]
    named, unnamed = Path("report.html").read_text(encoding="utf-8").split("<h3>general remarks")
    assert "The <mark>zip</mark> is blue. It <em>broke</em>" in named
    assert "&lt;x&gt;<em>too small</em>&lt;/x&gt;" in unnamed
    assert re.search(r"<bdi>too small</bdi>.*?>2<", unnamed)


def test_a_report_of_nothing_but_unnamed_opinions(model):
    Report.build(Predictor.load(model), ["Way too small"]).save()
    assert "<em>too small</em>" in Path("report.html").read_text(encoding="utf-8")


def test_explain_and_mine(command, model, encoder):
    rows = rows_of(command("explain", model, "--text", REVIEW, "--text", "A nice zip broke", "--json"))
    assert [row["aspect"] for row in rows] == ["zip", None, "zip"]
    assert rows[1]["opinions"] == [{"text": "too small", "start": 36, "end": 45}]
    assert rows[1]["words"][0]["start"] == REVIEW.index("It")
    shown = command("explain", model, "--text", "Way too small").out
    assert re.match(r'\(nothing named\): \w+ \(\d+%\) because of "too small"', shown)
    assert len(command("mine", "triplets.txt", "--encoder", encoder, "--size", 2).out.splitlines()) == 2


def test_an_example_with_opinions_is_read_in_the_sentence_of_its_aspect_or_else_of_them(model):
    examples = [Example(REVIEW, aspect, opinions=[(20, 25)]) for aspect in ("zip", None)]
    plans = Predictor.load(model).engine.planner.plan(examples, by_sentence=True)
    assert [*map(plans.tokens.characters.text, plans.texts)] == [REVIEW[:16], REVIEW[17:]]
    assert plans.shifts.tolist() == [0, 17]
    assert [(plans.tokens.spans[a, 0], plans.tokens.spans[b - 1, 1]) for a, b in plans.rows[:, 2:4]] == [(4, 7), (3, 8)]
