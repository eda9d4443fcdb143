"""The manual's tables are those that the saved results give."""

import pytest

from bench.accuracy.grid import PARTS
from bench.report import accuracy, tables
from bench.report.pages import PAGES, filled, latest_rows, load_results
from bench.reviews import join


def scored(rows_of_table2):
    return {
        experiment: {"data": "laptop", "test": {"laptop": {"accuracy": score / 100, "macro_f1": score / 100}}}
        for name, scores in rows_of_table2.items()
        for experiment, score in zip(PARTS["table2"][name], scores, strict=False)
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_is_up_to_date(page):
    assert page.read_text(encoding="utf-8") == filled(page, load_results()), "run `make bench-report`"


def test_a_gpus_table_gives_each_back_end_its_verdict_and_shows_a_failed_check():
    rows = {
        "typical/bi_indrnn/fp32/wall": {"seconds": {"triton": 1e-4, "cuda": 2e-4, "eager time loop": 3e-3}},
        "gpu-check": {"build": {"outcome": "passed"}, "op suite": {"outcome": "failed"}, "date": "any"},
    }
    table = tables.gpu([{"machine": {"name": "a card", "threads": 1, "versions": {}}, "rows": rows}])
    assert "| 0.10 ms, 30.0× (20×, met) | 0.20 ms, 15.0× (20×, **missed**) |" in table
    assert "op suite: **failed**" in table


@pytest.mark.parametrize(
    ("rival", "finding"),
    [
        ([70, 71, 72], "**holds**"),
        ([74, 76, 77], "within noise"),
        ([80, 81, 82], "**reversed**"),
        ([60], "too few seeds"),
    ],
)
def test_a_claim_holds_only_beyond_the_seeds_noise(rival, finding):
    runs = scored({"CharAs-CBert": [75, 76, 77], "BERT on pairs": rival})
    _, _, first, second, *_ = accuracy.claims(runs).splitlines()
    assert f"| {finding} |" in first
    assert "| not run |" in second


@pytest.mark.parametrize(("rival", "place"), [([74, 75, 76], "inside"), ([76, 77, 78], "**outside**")])
def test_the_papers_lead_is_set_against_our_interval(rival, place):
    runs = scored({"CharAs-CBert": [75, 76, 77], "SBERT-att": rival})  # The interval is ± 2.3.
    assert accuracy.claims(runs).splitlines()[3].endswith(f"| +1.6, {place} the interval |")


def test_a_row_comes_from_the_cpu_that_measured_it_last():
    results = [
        {"machine": {"name": name, "device": device}, "rows": {key: {"date": date} for key, date in dates.items()}}
        for name, device, dates in [
            ("one", "cpu", {"a": "2026-02-01", "b": "2026-01-01"}),
            ("other", "cpu", {"a": "2026-01-01", "b": "2026-02-01"}),
            ("a card", "cuda", {"a": "2026-03-01"}),
        ]
    ]
    assert {key: row["cpu"] for key, row in latest_rows(results).items()} == {"a": "one", "b": "other"}


def test_the_interval_against_a_table_of_students_t():
    assert accuracy.lead([75, 76, 77], [70, 71, 72]) == pytest.approx((5, 2.776 * (2 / 3) ** 0.5), abs=1e-3)


def test_joined_reviews_keep_their_aspects(sample):
    joined = join(sample, 5)
    assert [(e.aspect, e.label) for e in joined] == [(e.aspect, e.label) for e in sample]
    assert len({example.text for example in joined}) == -(-len({example.text for example in sample}) // 5)
