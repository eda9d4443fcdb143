import csv
import datetime
import json
import re
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

from tests import tiny


@pytest.fixture(autouse=True)
def reviews(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["text,shop", "I came early. The Prices and the bill hurt.,a", *["A fine price,b"] * 2, "Hello,b", ",b"]
    Path("reviews.csv").write_text("\n".join([*rows, "one,cell,more"]))


def table():
    return list(csv.DictReader(Path("report.csv").read_text(encoding="utf-8").splitlines()))


def test_terms_synonyms_and_groups(command, saved_model):
    Path("s.txt").write_text("price: bill")
    flags = ["--aspects", "price", "--synonyms", "s.txt", "--by", "Shop", "--skip-bad-rows"]
    done = command("report", saved_model, "reviews.csv", *flags)
    assert "Reviews read: 4. With no aspect: 1. Rows blank or unreadable: 2. Mentions: 4." in done.out, done.err
    assert [(row["group"], row["mentions"]) for row in table()] == [("(all)", "4"), ("b", "2"), ("a", "2")]
    page = Path("report.html").read_text(encoding="utf-8")
    assert re.search(r'"auto">The [^\n]*<mark>(Prices|bill)</mark>.*\n.*line 2<', page)
    assert "6, 7." in page


def test_a_finding_model_counts_what_predict_finds(command, encoder):
    tiny.new_model(encoder, task="aspect", pairing="span", finds_aspects=True, by_sentence=True).save_pretrained("m")
    book = openpyxl.Workbook()
    book.active.append(["Review", "Date"])
    for n, text in enumerate(tiny.sample_texts()[:12]):
        book.active.append([text, datetime.date(2025, 1 + n % 2, 1 + n)])
    book.save("reviews.xlsx")
    rows = map(json.loads, command("predict", "m", "reviews.xlsx").out.splitlines())
    found = Counter((row["Date"][:7], row["label"]) for row in rows if row["label"])
    assert "Reviews read: 12." in command("report", "m", "reviews.xlsx", "--by", "date").out
    counted = Counter()
    for row in table():
        counted.update({(row["group"], label): int(row[f"mentions_{label}"]) for label in tiny.LABELS})
    assert found
    assert {key: count for key, count in counted.items() if count and key[0] != "(all)"} == found


def test_a_reviews_rows_count_once(command, saved_model):
    done = command("report", saved_model, "-", stdin="text,aspect\nfan and lid,fan\nfan and lid,lid\nfan and lid,fan\n")
    assert re.match(r"Reviews read: 2\..* Mentions: 3\.", done.out)


def test_raw_reviews_need_a_finding_model(command, saved_model):
    done = command("report", saved_model, "-", stdin="The fan is loud\n")
    assert (done.status, "train --find-aspects" in done.err, Path("report.html").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--by month --skip-bad-rows", "beside its texts: 'shop'"),
        ("", "line 7"),
        ("--out reviews.html --overwrite", "its own input"),
        ("--csv link.csv --overwrite", "its own input"),
        ("--out old.html", "old.html exists; choose another --out"),
        ("--csv old.csv", "old.csv exists; choose another --csv"),
        ("--out report.csv", "end it in .html"),
        ("--csv report.html", "end it in .csv"),
        ("--synonyms none.txt", "cannot read none.txt"),
    ],
)
def test_mistakes_show_before_the_model_loads(flags, message, command):
    for name in ("old.html", "old.csv"):
        Path(name).touch()
    Path("link.csv").symlink_to("reviews.csv")
    done = command("report", "./no-model", "reviews.csv", *flags.split())
    assert done.status == 1
    assert message in done.err
