import json
from pathlib import Path

import openpyxl
import pytest

from charas_fast import InputError, Predictor, Report
from charas_fast.data.writers.output_files import write_table
from charas_fast.inference.pipeline import Pipeline
from tests import tiny
from tests.reporting.tallies import study_of
from tests.reporting.test_saved_answers import answer, folder, saved  # noqa: F401

NAMES = ["Cabin Flown", "city", "sent", "rating", "price", "app version", "year", "Score (1=bad)", "category"]
ROWS = [
    ["Economy", "Paris, France", "14/03/2024", "1.0", "$1,200.50", "2.9", 2023, 1, "a"],
    [" economy ", "Paris", "01/04/2024", "2 stars", "99", "2.10", 2024, 2, "b"],
    ["Premium-Economy", "France", "31/12/2024", 4, "4,5", "2.10.1", 2024, 3, "a"],
    ["First", "Zürich", "02/01/2025 10:30", "FIVE", "-3", "10.0", 2025, 4, "b"],
    [None, "a=b", None, "N/A", None, None, None, 5, "a"],
]


def kept(where, **options):
    rows = [answer(f"a{at}", **dict(zip(NAMES, row, strict=True))) for at, row in enumerate(ROWS)]
    report = Report.build(None, saved(*rows), where=where, **options)
    return "".join(sorted(row["aspect"][1] for row in report.rows()))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        *[(one, "01") for one in ("Cabin Flown=Economy", "cabin_flown == ECONOMY ", {"cabinflown": "eco nomy"})],
        *[
            (one, "23")
            for one in ("cabin flown=first, premium economy", ["cabin flown=first", "Cabin Flown=premium_economy"])
        ],
        *[(one, "234") for one in ("cabin flown!=economy", "cabin flown<>economy")],
        *[(one, "4") for one in ("cabin flown=", "cabin flown=(blank)", {"cabin flown": None}, "city=a=b")],
        ("cabin flown!=", "0123"),
        ("cabin flown!=economy,first", "24"),
        (["cabin flown=economy", "rating>1"], "1"),
        ("city=paris, france", "0"),
        ('city="Paris, France",ZÜRICH', "03"),
        ({"city": ["Paris", "France"], "year": 2024}, "12"),
        *[("rating=1", "0"), ("rating=2,5", "13"), ("rating<=2", "01"), ("rating>2", "23"), ("rating=2..4", "12")],
        *[("rating!=2..4", "034"), ("rating=4..", "23"), (["rating>1", "rating<5"], "12")],
        *[("price>100", "0"), ("price<4.6", "23"), ("price<-1", "3"), ("Score (1=bad)>=4", "34")],
        *[("app version>=2.10", "123"), ("app version=2.10", "1"), ("app version<10", "012")],
        *[("sent=2024", "012"), ("sent=2024-Q2", "1"), ("sent<=2024-04", "01"), ("sent>2024-04", "23")],
        *[("sent<2024-04-01", "0"), ("sent=2025-01-02", "3"), ("sent=2024-04..2024", "12"), ("sent=01/04/2024", "1")],
        *[("year>=2024", "123"), ("year=2023..2024", "012"), ("category=a", "024"), ([], "01234"), ({}, "01234")],
    ],
    ids=str,
)
def test_the_rows_that_are_kept(where, expected, caplog):
    assert (kept(where), caplog.text) == (expected, "")


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        *[(bad, "is no condition") for bad in ("cabin", "=first", "", 5, [None], {"city": []})],
        ("citty=Paris", "'citty': choose one of .* texts: 'city', "),
        ("cabin=first", "texts: 'Cabin Flown', "),
        ("city=zurich", "no row has 'zurich' in 'city', which holds 'Zürich', "),
        ("cabin flown=economy,frist", "which holds 'First', "),
        ("cabin flown!=frist", "which holds 'First', "),
        ("rating=3", "no row has '3'"),
        ("sent=2023", "no row has '2023'"),
        ("city>m", "cannot be compared with 'm'"),
        ("city>4", "cannot be compared with '4'"),
        ("rating>", "cannot be compared"),
        ("rating=..", "cannot be compared"),
        ("sent>1/2/2024", "a date written as 2025"),
        ("city>2024-01", "holds no dates"),
        ("year>=2024-06", "most dates, such as '2023' on line 1, are coarser than '2024-06'"),
        (["city=paris", "rating>4"], "keeps no row: there is none where city is Paris, and rating is over 4"),
    ],
    ids=str,
)
def test_mistakes(where, cause):
    with pytest.raises(InputError, match=cause):
        kept(where)


def test_what_cannot_be_compared_is_told(caplog):
    Report.build(None, saved(answer(n=1), answer(n=2), answer(n="1 or 2")), where="n>1")
    assert "such as '1 or 2' on line 3, cannot be compared" in caplog.text


def test_dates_are_in_the_order_that_all_rows_show_or_else_those_kept():
    def months(*dates):
        rows = [answer(d=date, land=land) for date, land in zip(dates, ["uk", "uk", "us"], strict=True)]
        return [*Report.build(None, saved(*rows), date="d", where="land=uk")._tally.months]

    assert (
        months("1/2/2025", "1/3/2025", "30/3/2025")
        == months("1/2/2025", "13/3/2025", "3/30/2025")
        == ["2025-02", "2025-03"]
    )
    report = Report.build(
        None, saved(answer(d="1/2/25"), answer(d="2/1/25")), where="d=2025-02", date_format="%d/%m/%y"
    )
    assert report._tally.read == 1


@pytest.mark.parametrize("name", ["in.csv", "in.xlsx", "in.jsonl"])
def test_other_rows_are_not_judged_and_count_as_in_a_file_without_them(name, command, finding_model, monkeypatch):
    texts = [*[*dict.fromkeys(tiny.sample_texts())][:8], "N/A", "N/A", "", ""]
    rows = [{"text": text, "cabin": ["economy", "first"][at % 2]} for at, text in enumerate(texts)]
    write_table(rows, ["text", "cabin"], Path(name))
    write_table(rows[::2], ["text", "cabin"], Path("alone.csv"))
    command("predict", finding_model, name, "--out", "answers.csv")
    predictor = Predictor.load(finding_model)
    alone = Report.build(predictor, "alone.csv")
    asked, answer_all = [], Pipeline.answer

    def answer_watched(self, chunks, *rest):
        return answer_all(self, (asked.extend(own.texts) or own for own in chunks), *rest)

    monkeypatch.setattr(Pipeline, "answer", answer_watched)
    live = Report.build(predictor, name, where="cabin=economy")
    assert [*filter(None, asked)] == texts[:10:2]
    for report in (live, Report.build(None, "answers.csv", where="cabin=economy")):
        assert report.rows() == alone.rows() != []
        assert (report._tally.gaps.set_aside, report._tally.gaps.unread) == (alone._tally.gaps.set_aside, 1)
        assert report._tally.axes.kept == "Only where cabin is economy: 6 of 12 rows."


def test_every_output_says_what_was_kept_and_what_was_left_out(command):
    rows = [answer(cabin="<b>", s=own, d="2025-03-14") for own in (1, 5, 99)] + [answer(cabin="b", s=2, d="2025")]
    flags = "--where cabin!=b --where s>0 --stars s --date d --workbook r.xlsx"
    done = command("report", saved(*rows), *flags.split())
    told = "Only where cabin is not b, and s is over 0: 3 of 4 rows."
    assert told in done.out
    assert ("on line 3, lie outside" in done.err, "name no month" in done.err) == (True, False)
    sheets = str([*openpyxl.load_workbook("r.xlsx").worksheets[0].values])
    for output in (Path("report.html").read_text(encoding="utf-8"), sheets):
        assert told in output
        assert "lie outside its scale" in output


@pytest.mark.parametrize(
    ("cells", "periods"), [([2023, 2025], "2023 2024 2025"), (["Q4 2024", "Q1 2025"], "2024-Q4 2025-Q1")]
)
def test_years_and_quarters_make_a_whole_report(cells, periods):
    report = Report.build(None, saved(*(answer(date=cell) for cell in cells)), by="date", where="date>2000")
    report.save(workbook="r.xlsx")
    assert study_of(report._tally).periods == periods.split()
    with pytest.raises(InputError, match="on line 1, name no month; give `period="):
        Report.build(None, "a.jsonl", date="date", period="month")


def test_a_document_on_one_line_is_cited_by_entry(caplog):
    Path("a.json").write_text(json.dumps([answer(s=4), answer(s=5), answer(s=99)]))
    Report.build(None, "a.json", stars="s")
    assert "such as '99' on entry 3" in caplog.text
