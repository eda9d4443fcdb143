"""Ratings whose scale changes, differs between sources, or runs from best to worst."""

import csv
from datetime import date, timedelta
from random import Random

import pytest

from charas_fast import InputError, Report
from charas_fast.reporting.findings import star_costs
from tests.reporting.tallies import study_of
from tests.reporting.test_saved_answers import answer, folder, saved  # noqa: F401
from tests.tiny import shared_folder


def rated(*parts, seed=0, column="day"):
    """Rows for parts of so many reviews out of such a top, each in later days; and each rating's share of its top."""
    draw, rows, shares = Random(seed), [], []
    for part, (size, top) in enumerate(parts):
        for at in range(size):
            rating = top if at in (0, size - 1) else draw.randint(1, top)
            key = str(date(2020, 1, 1) + timedelta(len(rows) // 2)) if column == "day" else f"site {part}"
            rows.append({column: key, "s": rating})
            shares.append(rating / top)
    return rows, shares


def build(rows, **options):
    return Report.build(None, saved(*(answer(**row) for row in rows)), stars="s", **options)._tally


def shuffled(rows, shares):
    return zip(*Random(0).sample([*zip(rows, shares, strict=True)], len(rows)), strict=True)


def stars(tally):
    return [review.stars for review in tally.log]


@pytest.mark.parametrize(
    "parts",
    [
        [(400, 5), (20, 10)],
        [(100, 10), (100, 5)],
        [(60, 5), (300, 10)],
        [(100, 5), (100, 7)],
        [(100, 10), (40, 100)],
        [(100, 5), (60, 10), (100, 5)],
        [(100, 10), (80, 5), (100, 10)],
        [(100, 5), (100, 10), (80, 100)],
    ],
    ids=str,
)
def test_a_scale_that_changes_is_put_on_one(parts, caplog):
    rows, shares = shuffled(*rated(*parts))
    tally = build(rows, date="day")
    top = max(stars(tally))
    assert [own / top for own in stars(tally)] == pytest.approx(shares)
    assert f"are out of {parts[0][1]} from 2020-01-01 to" in tally.axes.remarks[0]
    assert "`stars_scale`" in caplog.records[-1].message


@pytest.mark.parametrize(("column", "options"), [("Source", {}), ("hotel", {"by": "hotel"})])
def test_sources_with_scales_of_their_own(column, options):
    rows, shares = shuffled(*rated((150, 5), (100, 10), (50, 5), column=column))
    tally = build(rows, **options)
    assert stars(tally) == pytest.approx([5 * share for share in shares])
    assert "out of 5 for 'site 0', 'site 2' and out of 10 for 'site 1'" in tally.axes.remarks[0]


def test_dates_part_the_scales_unasked_and_before_a_filter():
    rows, shares = rated((300, 5), (40, 10))
    rows = [{"posted": row["day"], "s": row["s"], "shop": at % 20} for at, row in enumerate(rows)]
    assert stars(build(rows, where="shop=1")) == pytest.approx([5 * share for share in shares[1::20]])


def test_a_stray_or_an_undated_rating_does_not_move_the_change():
    rows, shares = rated((300, 5), (60, 10))
    rows[100]["s"], rows[200]["day"] = 8, ""
    tally = build(rows, date="day")
    assert stars(tally) == pytest.approx([None if at in (100, 200) else 5 * own for at, own in enumerate(shares)])
    assert "on line 101, lie outside" in tally.axes.remarks[1]
    assert "on line 201, may be on either scale" in tally.axes.remarks[2]


@pytest.mark.parametrize(
    ("parts", "is_shuffled"),
    [([(600, 5), (40, 10)], True), ([(300, 5), (150, 10)], True), ([(60, 5), (400, 10)], False)],
)
def test_scales_that_nothing_parts_are_refused_with_the_flags(parts, is_shuffled):
    rows, shares = rated(*parts, column="hotel")
    rows, _ = shuffled(rows, shares) if is_shuffled else (rows, shares)
    with pytest.raises(InputError, match=r"two scales: .* on line \d+\. .*`by`.*`where`.*`stars_scale=\"0-10\"`"):
        build(rows)
    assert stars(build(rows, stars_scale="0-10")) == [row["s"] for row in rows]
    assert stars(build(rows, where="hotel=site 0")) == [row["s"] for row in rows if row["hotel"] == "site 0"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([1] * 10, [1] * 10),
        ([4, 2, 2, 3, 6, 5, 10, 18, 20, 30], [4, 2, 2, 3, 6, 5, 10, 18, 20, 30]),
        ([1, 1, 1, 1, 2, 3, 8, 20, 30, 30], [70, 10, 6, 4, 3, 1, 1, 1, 1, 2]),  # a bad release
        ([5, 12, 22, 26, 18, 9, 5, 2, 1, 1], [5, 12, 22, 26, 18, 9, 5, 2, 1, 1]),
    ],
)
@pytest.mark.parametrize("order", [None, lambda row: row["s"], lambda row: (row["shop"], -row["s"])])
def test_one_scale_is_left_alone(before, after, order):
    draw = Random(0)
    ratings = [*draw.choices(range(1, 11), before, k=200), *draw.choices(range(1, 11), after, k=100)]
    rows = [{"date": str(date(2020, 1, 1) + timedelta(at)), "s": own, "shop": at % 3} for at, own in enumerate(ratings)]
    rows = sorted(rows, key=order) if order else rows
    tally = build([row | {"liked": row["s"] > 5} for row in rows], by="liked")
    assert (stars(tally), tally.axes.remarks) == ([row["s"] for row in rows], ())


def test_the_lounges_change_to_ten_stars_in_2015():
    with (shared_folder("data") / "skytrax/lounge.csv").open(encoding="utf-8", newline="") as file:
        rows = [{"date": row["date"], "s": row["overall_rating"]} for row in csv.DictReader(file)]
    halved = [float(row["s"]) / (1 + (row["date"] >= "2015-06-09")) if row["s"] else None for row in rows]
    assert stars(build(rows)) == halved


def judged(worst, best, size=40):
    """Complaints have about the worst rating, and praise about the best."""
    step = 1 if worst < best else -1
    praise = [{"label": "positive", "s": best - step * (at % 2)} for at in range(size)]
    return [*praise, *({"label": "negative", "s": worst + step * (at % 2)} for at in range(size))]


@pytest.mark.parametrize(("worst", "best"), [(5, 1), (6, 1), (7, 1), (10, 0), (100, 0)])
def test_a_scale_whose_lowest_is_the_best_gives_the_same_costs(worst, best, caplog):
    plain = build(judged(best, worst))
    assert not plain.axes.remarks
    for tally in (build(judged(worst, best), stars_scale=(worst, best)), build(judged(worst, best))):
        assert stars(tally) == stars(plain)
        assert star_costs(study_of(tally))[0].stars == pytest.approx(worst - best - 1)
        assert tally.axes.stars_scale.startswith(f"on a scale from {worst} to {best}, turned")
    assert caplog.text.count(f'taken for the best; `stars_scale="{best}-{worst}"` keeps') == 1


def test_a_given_scale_is_never_turned_but_doubted(caplog):
    rows = judged(5, 1)
    assert stars(build(rows, stars_scale="1-5")) == [row["s"] for row in rows]
    assert 'give `stars_scale="5-1"`' in caplog.text


def test_a_slight_lean_turns_nothing(caplog):
    rows = [*judged(1, 5, 10), *judged(5, 1, 12)]
    assert stars(build(rows)) == [row["s"] for row in rows]
    assert 'give `stars_scale="5-1"`' in caplog.text
