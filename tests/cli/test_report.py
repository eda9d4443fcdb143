import csv
import datetime
import importlib
import json
import re
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

from tests import tiny

module = importlib.import_module("charas_fast.cli.report")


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
    assert re.search(r'"auto">The [^\n]*<mark>(Prices|bill)</mark>.*\n.*<bdi>a</bdi>', page)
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


@pytest.mark.parametrize("flags", [[], ["--by", "kind"]])
@pytest.mark.parametrize(
    ("aspects", "read", "mentions"),
    [("fan lid", 1, 2), ("fan lid fan", 2, 3), ("NULL fan NULL lid", 1, 2), ("fan NULL fan NULL", 2, 2)],
)
def test_a_reviews_rows_count_once(aspects, read, mentions, flags, command, saved_model):
    rows = "".join(f"fan and lid,{aspect},{aspect}\n" for aspect in aspects.split())
    done = command("report", saved_model, "-", *flags, stdin="text,aspect,kind\n" + rows)
    assert re.match(rf"Reviews read: {read}\. With no aspect: 0\..* Mentions: {mentions}\.", done.out)


@pytest.mark.parametrize(
    ("terms", "synonyms", "counts"),
    [
        ("battery", "battery: battery life, life", {"battery": "4"}),
        ("life,battery life,battery", "a: b", {"battery": "2", "battery life": "2"}),
        ("long battery,battery life", "a: b", {"long battery": "2", "battery life": "2"}),
    ],
)
def test_a_term_within_a_longer_one_is_no_mention(terms, synonyms, counts, command, saved_model):
    Path("s.txt").write_text(synonyms)
    texts = 2 * "A long battery life from a small battery\n"
    done = command("report", saved_model, "-", "--aspects", terms, "--synonyms", "s.txt", stdin=texts)
    assert "Reviews read: 2." in done.out
    assert {row["aspect"]: row["mentions"] for row in table()} == counts


def test_a_review_with_too_many_mentions_is_warned_of(command, saved_model, monkeypatch):
    monkeypatch.setattr("charas_fast.data.limits.ASPECTS", 2)
    done = command("report", saved_model, "-", "--aspects", "fan", stdin="fan fan fan\nThe fan\n")
    assert "left out for having over 2 mentions of the aspects: 1" in done.err


def test_topics_are_proposed_and_an_edited_file_is_kept(command, saved_model):
    def report(*flags):
        return command("report", saved_model, "-", *flags, stdin="text,aspect\n" + "A loud fan,fan\nMy lid,lid\n" * 9)

    proposal = Path("report-topics.txt")
    assert "pass --topics report-topics.txt" in report().err
    assert report("--topics", proposal, "--overwrite").out.splitlines()[1].startswith("topic")
    proposal.write_text("noise: fan")
    for flags in ([], ["--synonyms", proposal, "--overwrite"], ["--topics", proposal, "--overwrite"]):
        Path("report.html").unlink(), Path("report.csv").unlink()
        assert (report(*flags).status, proposal.read_text()) == (0, "noise: fan")
    assert 'id="topic-1"' in Path("report.html").read_text(encoding="utf-8")
    assert (report("--overwrite").status, proposal.read_text()) == (0, "noise: fan")
    proposal.unlink()
    assert ["themes that were found" in report("--overwrite").err for _ in range(2)] == [True, True]
    proposal.unlink(), proposal.mkdir()
    done = report("--overwrite")
    assert (done.status, "is left as it is" in done.err) == (0, True)


@pytest.mark.parametrize("history", ["the user's own", "edited", "edited during the work"])
def test_the_table_beside_the_page_replaces_only_an_unedited_table(history, command, saved_model, monkeypatch):
    def report(*flags):
        return command("report", saved_model, "-", "--aspects", "fan", *flags, stdin="The fan is loud\n")

    def edit():
        with Path("report.csv").open("a") as file:
            file.write("mine")

    if history != "the user's own":
        assert [report("--overwrite").status for _ in range(2)] == [0, 0]
        Path("report.html").unlink()
    with monkeypatch.context() as patch:
        if history == "edited during the work":
            load = module.load_predictor
            patch.setattr(module, "load_predictor", lambda *settings: edit() or load(*settings))
        else:
            edit()
        for flags in (["--overwrite"], []):
            Path("report.html").unlink(missing_ok=True)
            done = report(*flags)
            assert (done.status, "name the table with --csv" in done.err, "--overwrite" in done.err) == (1, True, False)
            assert Path("report.csv").read_text().endswith("mine")
    assert [report("--overwrite", *flags).status for flags in (["--csv", "report.csv"], [])] == [0, 0]


def test_no_group_can_pass_for_the_total(command, saved_model):
    command("report", saved_model, "-", "--aspects", "fan", "--by", "shop", stdin="text,shop\nA fan,(all)\nMy fan,b\n")
    assert {row["group"]: row["mentions"] for row in table()} == {"(all)": "2", '"(all)"': "1", "b": "1"}


@pytest.mark.parametrize(("lost", "kept"), [("report.html", "report.csv"), ("report.csv", "report.html")])
def test_a_file_that_cannot_be_written_does_not_cost_the_other(lost, kept, command, saved_model, monkeypatch):
    load = module.load_predictor
    monkeypatch.setattr(module, "load_predictor", lambda *settings: Path(lost).mkdir() or load(*settings))
    done = command("report", saved_model, "-", "--aspects", "fan", stdin="The fan is loud\n")
    assert (done.status, f"Wrote {kept}." in done.err, lost in done.err) == (1, True, True)
    assert "fan" in Path(kept).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "survey",
    [
        "Term,Comment\nFall 2024,The labs were dull\n",
        "target,review\nyes,The fan\nno,The lid\nno,It has no fan\n",
        "start,end,feedback\n9:00,9:05,The labs were dull\n",
        "ordinal,feedback\nfirst,The labs were dull\n",
    ],
)
def test_a_usual_name_with_another_meaning_can_group(survey, command, finding_model):
    done = command("report", finding_model, "-", "--by", survey.split(",")[0], stdin=survey)
    assert (done.status, f"Reviews read: {len(survey.splitlines()) - 1}." in done.out) == (0, True), done.err


def test_a_column_that_holds_a_field_cannot_group(command):
    done = command("report", "./no-model", "-", "--by", "term", stdin="Term,Comment\nlabs,The labs were dull\n")
    assert "read as the aspect; free it with --columns aspect=" in done.err


@pytest.mark.parametrize(
    ("dates", "groups", "remark"),
    [
        ("2/1/2025;1/13/25 9:30;May 2025", ["2025-01", "2025-02", "2025-05"], "read as month/day/year"),
        ("02.01.2025;13.02.2025;?", ["2025-01", "2025-02", "?"], "read as day/month/year"),
    ],
)
def test_the_column_shows_the_order_of_its_dates(dates, groups, remark, command, saved_model):
    rows = "text,Date,other\n" + "".join(f"Fan {at},{date},31/1/2025\n" for at, date in enumerate(dates.split(";")))
    done = command("report", saved_model, "-", "--aspects", "fan", "--by", "date", stdin=rows)
    assert remark in done.err
    assert [row["group"] for row in table()] == ["(all)", *groups]


def test_the_flags_for_dates_and_stars(command, saved_model):
    rows = "review,date,rating\nThe fan is loud.,24/01/15,5\nThe fan hums.,25/03/28,1\nA fan.,25/04/09,0\n"
    asked = ["report", saved_model, "-", "--aspects", "fan", "--by", "date", "--stars", "rating"]
    refused = command(*asked, stdin=rows)
    choices = "2015-01-24 (--date-format %d/%m/%y) or 2024-01-15 (--date-format %y/%m/%d)"
    assert (refused.status, f"'24/01/15' may be {choices}" in refused.err) == (1, True)
    assert command(*asked, "--date-format", "%y/%m/%d", "--stars-scale", "5-1", stdin=rows).status == 0
    assert [row["group"] for row in table()] == ["(all)", "2024-01", "2025-03", "2025-04"]
    assert "2 of 3 reviews are rated on a scale from 5 to 1, turned round" in Path("report.html").read_text("utf-8")


def test_html_breaks_are_neither_searched_nor_quoted(command, finding_model, saved_model):
    assert "With no aspect: 1." in command("report", finding_model, "-", stdin="<br /><br />\n").out
    command("report", saved_model, "-", "--aspects", "fan", "--overwrite", stdin="<p>The fan hums.<br /><br />Bye</p>")
    assert '"auto">The <mark>fan</mark> hums.</blockquote>' in Path("report.html").read_text(encoding="utf-8")


def test_pairs_and_whole_text_models_are_refused(command, saved_model, encoder):
    assert "pairs of texts" in command("report", saved_model, "-", stdin="text,text_pair\na,b\n").err
    tiny.new_model(encoder, task="text").save_pretrained("m")
    assert "judges a whole text" in command("report", "m", "-", stdin="The fan is loud\n").err
    assert not list(Path().glob("report.*"))


def test_a_read_only_folder_shows_before_the_model_loads(command, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: False)  # Permissions do not bind root.
    assert "its folder is read-only" in command("report", "./no-model", "reviews.csv").err


def test_raw_reviews_need_a_finding_model(command, saved_model):
    done = command("report", saved_model, "-", stdin="The fan is loud\n")
    assert (done.status, "trained with --find-aspects" in done.err, Path("report.html").exists()) == (1, True, False)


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
        ("--topics none.txt", "cannot read none.txt"),
        ("--workbook old.csv", "end it in .xlsx"),
        ("--workbook a.xlsx --csv a.xlsx", "both name a.xlsx"),
        ("--period year", "name it with --date"),
        ("--stars shop --skip-bad-rows", "holds no ratings"),
    ],
)
def test_mistakes_show_before_the_model_loads(flags, message, command):
    for name in ("old.html", "old.csv"):
        Path(name).touch()
    Path("link.csv").symlink_to("reviews.csv")
    done = command("report", "./no-model", "reviews.csv", *flags.split())
    assert done.status == 1
    assert message in done.err
