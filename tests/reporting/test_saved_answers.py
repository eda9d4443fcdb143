"""A report from `predict`'s output, with no model."""

import json
import pickle
from pathlib import Path

import openpyxl
import pytest

from charas_fast import InputError, Predictor, Report
from charas_fast.data.writers.output_files import write_table
from charas_fast.reporting.overview import Overview
from tests import tiny
from tests.reporting.tallies import study_of


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answer(aspect="fan", opinion="loud", label="negative", topic="noise", **columns):
    text = f"{aspect} is {opinion}"
    opinions = [{"text": opinion, "start": len(text) - len(opinion), "end": len(text)}]
    own = {"text": text, "aspect": aspect, "start": 0, "end": len(aspect), "topic": topic, "label": label}
    return own | {"opinions": opinions, "probabilities": {"negative": 0.5, "positive": 0.5}} | columns


def saved(*rows):
    Path("a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "a.jsonl"


@pytest.mark.parametrize("name", ["answers.jsonl", "answers.csv", "answers.xlsx", "answers.parquet"])
@pytest.mark.parametrize("topics", [None, "screen,keyboard"])
def test_they_count_as_the_model_does(name, topics, command, finding_model):
    texts = [*tiny.sample_texts()[:8], "", "<br />"]
    rows = [{"text": text, "topic": f"own {at % 2}", "label": "x"} for at, text in enumerate(texts)]
    write_table(rows, ["text", "topic", "label"], Path("in.csv"))
    command("predict", finding_model, "in.csv", "--out", name, *["--topics", topics] * bool(topics))
    judged = Report.build(Predictor.load(finding_model), "in.csv", by="topic", topics=topics)
    counted = Report.build(None, name, by="input_topic" if topics else "topic")
    assert counted.rows() == judged.rows() != []
    assert counted.summary().splitlines()[0] == judged.summary().splitlines()[0]
    unranked = [
        {(row["topic"], row["group"], row["mentions"]) for row in one.topic_rows() if row["mentions"]}
        for one in (counted, judged)
    ]
    assert unranked[0] == unranked[1]


def test_the_workbook_has_every_mention_as_text(command):
    rows = [answer(opinion="=1+1", shop="=A1", day="2025-02-03", stars="4 stars")] * 70
    rows += [answer("#N/A", "ok\x1b", "positive", None, shop="b", day="2025-04-01", stars="")]
    flags = "--by shop --date day --period quarter --stars stars --workbook r.xlsx"
    done = command("report", saved(*rows), *flags.split())
    assert done.out.splitlines()[2].split() == ["noise", "70", "(99%)", "70", "0%", "100%"], done.err
    book = openpyxl.load_workbook("r.xlsx")
    assert " ".join(book.sheetnames) == "Summary Fix first Topics Aspects Reasons Complaints Stars Mentions"
    assert {cell.data_type for sheet in book for row in sheet for cell in row if isinstance(cell.value, str)} == {"s"}
    _, first, *_, last = book["Mentions"].values
    assert first[:-2] == (1, 1, "=A1", "2025-02", 4, "noise", "fan", "negative", 0.5, "=1+1", "fan is =1+1")
    assert last[:-2] == (71, 71, "b", "2025-04", None, None, "#N/A", "positive", 0.5, "ok\\u001b", "#N/A is ok\\u001b")
    assert ("topic", "noise", "Complaints", "fan: =1+1", 70) in book["Reasons"].values
    assert ("topic", "noise", "=A1", "2025-Q1", 70, 70, 1, 0.948, 1, False, None, None) in book["Complaints"].values


def test_dates_as_groups_follow_the_period_and_are_never_pooled():
    rows = [answer(date=f"{year}-{month:02}-01") for year in range(2020, 2024) for month in range(1, 13)]
    report = Report.build(None, saved(*rows), by="date")
    report.save()
    page = Path("report.html").read_text(encoding="utf-8")
    assert (len(report.rows()), "2020-Q1" in page, " others<" in page) == (49, True, False)
    yearly = Report.build(None, "a.jsonl", by="date", period="year").rows()
    assert [(row["group"], row["mentions"]) for row in yearly[1:]] == [(str(year), 12) for year in range(2020, 2024)]


def test_a_report_can_be_pickled():
    pickle.loads(pickle.dumps(Report.build(None, saved(*[answer()] * 200)))).save()
    assert ">200 reviews</span>" in Path("report.html").read_text(encoding="utf-8")


def test_unread_stars_and_dates_are_told(caplog):
    Report.build(None, saved(answer(s="4,5", d="2025-01-01"), answer(s="good", d="soon")), stars="s", date="d").save()
    assert "such as 'good' on line 2, are not read as stars" in caplog.text
    assert "such as 'soon' on line 2, are not read as dates" in caplog.text
    assert "With no date, and in no month: 1 review." in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ({"text": "The fan is loud"}, {}, "line 1: it has no probabilities, so `predict` did not write it"),
        (answer(label="great"), {}, "line 1: the label 'great' is none of the model's"),
        (answer(label=None), {}, "neither a label nor a note"),
        (answer(probabilities={"negative": "high"}), {}, "must be numbers"),
        (answer(opinions=[{"text": "fan", "start": 1, "end": 4}]), {}, "not the opinion"),
        (answer(), {"topics": ["noise"]}, "`topics` needs a model"),
        (answer(), {"aspects": ["fan"]}, "`aspects` needs a model"),
        (answer(), {"period": "week"}, "one of month, quarter, year"),
        (answer(shop="a"), {"by": "shop", "period": "year"}, "needs a column of dates"),
        (answer(shop="a"), {"date": "shop"}, "holds no dates"),
        (answer(day="1/2/2025"), {"date": "day"}, "are ambiguous"),
        (answer(shop="a"), {"stars": "shop"}, "holds no ratings"),
        (answer(shop="a"), {"stars": "score"}, "`stars` 'score': choose one"),
        (answer(label="a", probabilities={"a": 1}, s=4), {"stars": "s"}, "needs a label that is a complaint"),
    ],
)
def test_mistakes(row, options, message):
    with pytest.raises(InputError, match=message):
        Report.build(None, saved(row), **options)


def test_a_model_alone_is_no_file_of_answers(command):
    done = command("report", "general")
    assert (done.status, "give MODEL and DATA" in done.err) == (2, True)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
def test_a_table_keeps_its_opinions_about_nothing_named(name):
    named = answer(category="fans")
    unnamed = named | {"aspect": None, "start": None, "end": None}
    rows = [unnamed, named, unnamed | {"text": "fan is loud!", "opinions": []}]
    own = {name: None for name in named if name not in ("probabilities", "category")}
    flat = [row | {"probability_negative": 0.5, "probability_positive": 0.5} for row in rows]
    write_table(flat, [*own, "probability_negative", "probability_positive", "note", "category"], Path(name))
    table, lines = (Report.build(None, source, by="category") for source in (name, saved(*rows)))
    assert (table.rows(), table.topic_rows(), table.summary()) == (lines.rows(), lines.topic_rows(), lines.summary())
    assert (table.rows()[-1]["mentions"], table.topic_rows()[0]["mentions"]) == (2, 3)


def test_answers_after_a_model_are_said_to_be_judged_again(command, finding_model):
    assert "Name no model" in command("report", finding_model, saved(answer())).err
    assert "Name no model" not in command("report", finding_model, saved({"text": "A fan"}), "--overwrite").err


def test_that_warning_comes_before_the_file_is_read_through(caplog):
    Path("a.jsonl").write_text(json.dumps(answer()) + "\n{broken\n")
    with pytest.raises(InputError, match="1 bad row"):
        Report.build(lambda: pytest.fail("loaded"), "a.jsonl")
    assert [record.levelname for record in caplog.records if "Name no model" in record.message] == ["WARNING"]


def test_answers_without_topics_say_where_topics_come_from(command):
    assert "Give --topics to `predict`" in command("report", saved(answer(topic=None))).err
    assert "Give --topics" not in command("report", saved(answer()), "--overwrite").err


LOUD, FAN = {"text": "loud", "start": 7, "end": 11}, {"text": "fan", "start": 0, "end": 3}
NOTHING = {"aspect": None, "start": None, "end": None}
ODD_ROWS = [
    *({"text": text} for text in (None, " ", 5, ["fan"], "fan is loud \ud800", "fan is loud 👍", "a fan is loud")),
    *({"aspect": aspect} for aspect in (None, "", "Fan", ["fan"], "NULL")),
    *({"start": start} for start in (None, False, "0", 0.0, -11, 1)),
    *({"label": label} for label in (None, "NEG", "great", 1, [])),
    *({"topic": topic} for topic in ("", 7, "other")),
    *({"opinions": opinions} for opinions in (None, "", [], ["loud"], [LOUD, FAN], [LOUD, LOUD], [FAN, LOUD], 4)),
    *({"opinions": [LOUD | odd]} for odd in ({"end": 12}, {"start": -4}, {"text": " ", "start": 6, "end": 7})),
    *({"probabilities": shares} for shares in (None, [], {}, {"negative": 1}, {"negative": "1", "so-so": 0.0})),
    {"text_pair": "another"},
    {"ordinal": "first"},
    {"shop": json.loads("[" * 101 + "]" * 101)},
    NOTHING,
    NOTHING | {"opinions": []},
    NOTHING | {"text": "", "label": None, "note": "text is blank"},
    NOTHING | {"label": None, "opinions": [], "probabilities": None, "note": "no aspect found"},
]


def test_an_odd_row_is_counted_or_named_and_spoils_no_other():
    for odd in ODD_ROWS:
        try:
            report = Report.build(None, saved(answer("lid", shop="a"), answer(shop="b") | odd, answer("zip", shop="a")))
        except InputError as error:
            assert "a.jsonl, line 2: " in str(error), odd  # noqa: PT017
        else:
            assert Overview(study_of(report._tally)).blamed
            assert {("lid", 1), ("zip", 1)} <= {(row["aspect"], row["mentions"]) for row in report.rows()}, odd


def test_groups_too_small_to_test_are_not_passed_off_as_alike():
    rows = [answer(shop=shop) for shop in "a" * 40 + "b" * 40 + "c" * 29 + "d"]
    Report.build(None, saved(*rows), by="shop").save()
    assert "Too small to test, with fewer than 30 reviews: 2 groups." in Path("report.html").read_text(encoding="utf-8")


def test_a_topic_with_no_mention_has_no_shares(finding_model):
    report = Report.build(Predictor.load(finding_model), ["A fan"], aspects=["soup"], topics=["food"])
    report.save()
    assert {share for name, share in report.topic_rows()[0].items() if name.startswith("share_")} == {None}
    assert "%" not in report.summary()
    assert "in detail" not in Path("report.html").read_text(encoding="utf-8")
