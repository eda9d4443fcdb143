"""The row for the thing that is reviewed, and the themes of a report that is given no topics."""

import json
from pathlib import Path

import pytest

from charas_fast import InputError, Predictor, Report
from charas_fast.topics.files import read_topics

MODEL = Path(__file__).parents[1] / "models" / "format_3"


def saved(path, rows):
    """Answers as `predict` writes them, from each review's text, aspect, topic and group."""
    lines = [
        {"text": text, "aspect": aspect, "start": (at := text.index(aspect)), "end": at + len(aspect), "topic": topic}
        | {"label": "negative", "opinions": [], "probabilities": {"negative": 0.9, "positive": 0.1}}
        | {"source_row": number, "maker": group}
        for number, (text, aspect, topic, group) in enumerate(rows, 1)
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def by_topic(report):
    return {row["topic"]: row["mentions"] for row in report.topic_rows() if row.get("group", "(all)") == "(all)"}


def test_the_thing_swells_no_topic_and_is_ranked_last(tmp_path):
    rows = [("I hate this kettle.", "kettle", "noise", "x")] * 9 + [("The hum is loud.", "hum", "noise", "x")] * 2
    rows += [("Brewmax is bad.", "Brewmax", "noise", "x"), ("Zorblax is bad.", "Zorblax", None, "zorblax")]
    rows += [("A loud place.", "place", "noise", "x"), ("Bad tea.", "tea", None, "tea")]
    report = Report.build(None, saved(tmp_path / "answers.jsonl", rows), by="maker", subject="brewmax")
    assert by_topic(report) == {"overall": 11, "noise": 3}
    first_words = [line.split()[0] for line in report.summary().splitlines() if line]
    assert first_words.index("noise") < first_words.index("overall")
    assert first_words.index("hum") < first_words.index("kettle")


def test_a_topic_that_only_sounds_like_the_thing_does_not_take_it(tmp_path):
    rows = [("I hate this game.", "game", "gameplay", "x")] * 10 + [("This game is dear.", "game", "price", "x")] * 3
    rows += [("Dull combat.", "combat", "gameplay", "x")]
    report = Report.build(None, saved(tmp_path / "answers.jsonl", rows))
    assert by_topic(report) == {"overall": 10, "price": 3, "gameplay": 1}


def test_a_topic_that_is_named_for_the_thing_keeps_it(tmp_path):
    rows = [("I hate this kettle.", "kettle", "Kettle", "x")] * 9
    assert by_topic(Report.build(None, saved(tmp_path / "answers.jsonl", rows))) == {"Kettle": 9}


def test_an_opinion_that_names_a_topic_keeps_it_and_a_given_name_outranks_its_last_word(tmp_path):
    rows = [("This blender is noisy.", "blender", "noisy", "x")] * 5 + [("This seat is bad.", "seat", "seats", "x")] * 5
    file = saved(tmp_path / "answers.jsonl", [*rows, ("Acme Seats is bad.", "Acme Seats", "seats", "x")])
    noisy = '"topic": "noisy", "label": "negative", "opinions": ['
    file.write_text(file.read_text().replace(noisy, noisy + '{"text": "noisy", "start": 16, "end": 21}', 3))
    assert by_topic(Report.build(None, file, subject="Acme Seats")) == {"seats": 5, "noisy": 3, "overall": 3}


@pytest.mark.parametrize("subject", [7, [""], ["a", None]])
def test_a_subject_is_one_name_or_more(subject):
    with pytest.raises(InputError, match="takes a name or a list of names"):
        Report.build(None, "answers.jsonl", subject=subject)


def test_themes_are_counted_at_once_and_as_their_file_counts_them(tmp_path, monkeypatch):
    monkeypatch.setattr("charas_fast.topics.proposals._LIKE", 0.99)  # To a tiny model, all things are alike.
    predictor = Predictor.load(MODEL, device="cpu")
    texts = [f"The {thing} is {word}." for thing in ("screen", "soup", "staff") for word in ("cold", "great")] * 6
    (report := Report.build(predictor, texts)).save(tmp_path / "report.html")
    themes = read_topics(tmp_path / "report-topics.txt")
    assert {word for name, terms in themes.items() for word in (name, *terms)} == {"screen", "soup", "staff"}
    assert sum(by_topic(report).values()) == len(texts)
    assert report.topic_rows() == Report.build(predictor, texts, topics=tmp_path / "report-topics.txt").topic_rows()
    assert Report.build(predictor, texts[:29]).topic_rows() == []
