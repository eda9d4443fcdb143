import json
import random
import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import chain

import pytest

from charas_fast import InputError
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import open_reader
from charas_fast.reporting.axes import AxisReader, ReviewRows

PLAIN = [
    *["Friday, March 14, 2025", "Reviewed in the United States on March 2, 2025", "14th of March 2025", "14MAR2025"],
    *["Fri Mar 14 10:00:00 +0000 2025", "Fri, 14 Mar 2025 10:00:00 GMT", "2025-03-31 23:59:59.123-08:00", "03/2025"],
    *["3/14/2025 9:30 PM", "3/14/25", "14-03-2025", "March, 2025", "2025年3月14日", "2025 March 14", "3/3/2025"],
    *["Fri Mar 14 2025 10:00:00 GMT+0100 (Central European Time)", "2025-03-14 10:00:00 +0000 UTC", "14MAR2025:10:00"],
    *["2025-03-14T10:00+01:00[Europe/Paris]", "2025-03-31 24:00:00 America/New_York", "March 14, 2025 (edited)"],
    *[
        "2025/3/14",
        "mar. 14th 2025 at 9:30 PM",
        "14-Mar-25",
        "March 2025",
        " 2025-03",
        "25年3月14日",
        "2025-03-09 08:00:00",
    ],
]
AMONG_DATES = [
    *["03.14.25", "03 14, 2025", "2025.03.14", "20250314", "1741946400", "1741946400000", "45730", "03-14-25"],
    *["Date of stay: March 2025", "1741946400000000"],
]


@pytest.fixture
def reviews(tmp_path):
    def reviews(column, cells, by=None, date=None, stars=None, **options):
        (path := tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": "a", column: c}) + "\n" for c in cells))
        axes = AxisReader(by, date, stars, None, **options)
        with open_reader(path, ReadOptions()) as reader:
            rows = [ReviewRows("a", [(axes.cells(row.columns), [])]) for row in axes.watch(reader, reader.source)]
            axes.settle()
        return list(axes.reviews(rows))

    return reviews


@pytest.fixture
def groups(reviews):
    return lambda name, cells, **options: [*chain(*(one.groups for one in reviews(name, cells, by=name, **options)))]


@pytest.fixture
def months(reviews):
    return lambda cells, **options: [review.month for review in reviews("x", cells, date="x", **options)]


@pytest.fixture
def stars(reviews):
    return lambda cells, scale=None: [review.stars for review in reviews("x", cells, stars="x", stars_scale=scale)]


@pytest.mark.parametrize("cell", PLAIN)
def test_a_date_in_any_column(cell, groups):
    assert groups("x", [cell]) == ["2025-03"]


@pytest.mark.parametrize("cell", AMONG_DATES)
def test_what_may_be_a_code_is_a_date_only_among_dates(cell, groups):
    assert groups("createdAt", [cell]) == groups("x", [cell, *PLAIN[:2]])[:1] == ["2025-03"]
    assert groups("candidate", [cell]) == [cell]


@pytest.mark.parametrize("cell", ["2 weeks ago", "3. Mai 2025", "Mai 3, 2025", "Mar-25", "Q5 2025", "10-45"])
def test_an_unknown_spelling_is_warned_of(cell, groups, caplog):
    assert groups("date", ["2025-03-01", cell]) == ["2025-03", cell]
    assert f"1 value(s) of 'date', such as {cell!r} on line 2, are not read as dates" in caplog.text


def test_a_column_of_other_things_is_quiet(groups, caplog):
    assert groups("model", cells := ["Pixel 7 March 2025", "1.2.10", "May", "45730"]) == cells
    assert not caplog.text


def test_a_year_of_two_digits_may_lie_in_the_last_century(groups):
    cells = ["14-Mar-99", "14 Mar 69", "14-Mar-68", "14-Mar-00", "3/14/99"]
    assert groups("x", cells) == ["1999-03", "1969-03", "2068-03", "2000-03", "1999-03"]


@pytest.mark.parametrize(
    "cell", ["1234-56-78", "2024.1.2", "1.2.10", "May", "Model 2025", "Marco 2025", "30 Feb 2025", "2025-14-03"]
)
def test_what_only_looks_like_a_date_stays(cell, groups):
    assert groups("x", [cell]) == [cell]


@pytest.mark.parametrize(
    ("cells", "first_months"),
    [
        (["24/01/15", "24/02/03", "25/03/28", "25/04/09"], {"%d/%m/%y": "2015-01", "%y/%m/%d": "2024-01"}),
        (["14.03.25 10:30", "2025-01-01"], {"%d.%m.%y": "2025-03", "%y.%m.%d": "2014-03"}),
        (["01-02-03"], {"%d-%m-%y": "2003-02", "%m-%d-%y": "2003-01", "%y-%m-%d": "2001-02"}),
        (["Posted on 1/2/2025 9:30 PM", "3/3/2025"], {"%d/%m/%Y": "2025-02", "%m/%d/%Y": "2025-01"}),
    ],
)
def test_ambiguous_dates_are_refused_with_the_formats_that_read_them(cells, first_months, months, groups):
    for read in (months, partial(groups, "date")):
        with pytest.raises(InputError, match="are ambiguous") as refusal:
            read(cells)
        assert re.findall('date_format="(.*?)"', str(refusal.value)) == list(first_months)
        assert {one: read(cells, date_format=one)[0] for one in first_months} == first_months


@pytest.mark.parametrize("date_format", ["%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d.%m.%Y", "%m-%d-%Y", "%y-%m-%d %H:%M"])
def test_a_column_is_read_rightly_or_refused(date_format, months):
    draw, read = random.Random(0), 0
    for size in (1, 2, 3, 5, 10, 30, 100) * 4:
        first, span = datetime(draw.randrange(1995, 2026), 1, 1), draw.choice([20, 400, 3000])
        days = [first + timedelta(draw.randrange(span)) for _ in range(size)]
        cells, right = [day.strftime(date_format) for day in days], [f"{day:%Y-%m}" for day in days]
        assert months(cells, date_format=date_format) == right
        with suppress(InputError):
            assert months(cells) == right
            read += 1
    assert read


@pytest.mark.parametrize(
    "cells",
    [["2/3/25", "14/3/25"], ["02/03/25", "14/03/2025"], [f"{day:02}/03/25" for day in range(1, 29)]],
)
def test_a_short_year_is_last_where_the_column_shows_it(cells, months):
    assert set(months(cells)) == {"2025-03"}


def test_dates_of_two_orders_are_refused(months, groups, caplog):
    cells = ["1/13/2025", "13/1/2025", "2/1/2025", "2025-03-14 00:00:00"]
    for read in (months, partial(groups, "x")):
        with pytest.raises(InputError, match=r"'1/13/2025' on line 1 is 2025-01-13 .*%m/%d/%Y.*'13/1/2025' on line 2"):
            read(cells)
    assert months(cells, date_format="%d/%m/%Y") == ["", "2025-01", "2025-01", "2025-03"]
    assert "such as '1/13/2025' on line 1, are not read as dates" in caplog.text


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [("250314", "%y%m%d"), ("Mar-25", "%b-%y"), ("25-Mar-14", "%y-%b-%d"), (14032025, "%d%m%Y")],
)
def test_a_format_reads_what_nothing_else_would(cell, date_format, months, groups):
    assert months([cell], date_format=date_format) == groups("x", [cell], date_format=date_format) == ["2025-03"]


def test_a_trend_is_not_made_of_the_few_dates_that_are_read(months):
    with pytest.raises(InputError, match=r"most values, such as '3\. Mai 2025' on line 1, are not read"):
        months(["3. Mai 2025", "3. April 2025", "3. Juni 2025"])
    assert months(["unknown", "unknown", "2025-03-14"]) == ["", "", "2025-03"]


@pytest.mark.parametrize("odd", ["%m/%d/%Y", "%m.%d.%y", "%m-%d-%Y %H:%M"])
@pytest.mark.parametrize("at", [0, 11, 28])
def test_the_one_date_in_another_order_is_cited(odd, at, months):
    cells = [f"{day}/3/2025" for day in range(1, 29)]
    cells.insert(at, datetime(2025, 3, 30).strftime(odd))
    with pytest.raises(InputError, match=f"several orders.*{cells[at]!r} on line {at + 1} is"):
        months(cells)


def test_a_format_with_day_and_month_swapped_is_refused(months):
    cells = [f"{day:02}/03/2025" for day in range(1, 15)]
    with pytest.raises(InputError, match=r"'13/03/2025' on line 13 does not fit .* every date fits day/month/year"):
        months(cells, date_format="%m/%d/%Y")
    assert months([*cells, "14/03/25"], date_format="%d/%m/%Y") == ["2025-03"] * 14 + [""]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([2019, "2020", 2021.0, "2022.0", "2023年"], {}, ["2019", "2020", "2021", "2022", "2023"]),
        ([2019, 2020, "2021-03-14"], {}, ["2019", "2020", "2021-03"]),
        (["FY19", "FY20"], {"date_format": "FY%y"}, ["2019", "2020"]),
        (["Q1 2025", "2025-Q2", "2025q3", "Q4/2025", 2025], {}, ["2025-Q1", "2025-Q2", "2025-Q3", "2025-Q4", ""]),
        (["2025-03-14", "2025-04-01", 2025], {}, ["2025-03", "2025-04", ""]),
    ],
)
def test_years_and_quarters(cells, options, expected, months, caplog):
    assert months(cells, **options) == expected
    assert ('`period="year"` takes them in' in caplog.text) == ("" in expected)


@pytest.mark.parametrize(
    "strays",
    [
        *[[one] for one in ("1970-01-01", "1900-01-01", "2052-03-01", "1925-03-01", "2015-03-01", "2021-03-01")],
        ["1970-01-02", "2071-01-01", "2099-12-31"],
        ["1970-01-01 00:00:00"] * 200,
        [f"1925-03-{day:02}" for day in range(1, 21)],
    ],
)
def test_stray_dates_are_left_out_of_the_trend(strays, months, caplog):
    usual = [f"2025-{month:02}" for month in range(1, 13)] * 10
    assert months([*usual, *strays]) == usual + [""] * len(strays)
    assert f"{len(strays)} value(s) of 'x', such as {strays[0]!r} on line 121, lie far from" in caplog.text


@pytest.mark.parametrize(
    "cells",
    [
        ["2019-03"] * 20 + ["2025-03"] * 200,  # two waves of a survey
        ["2012-01", "2013-11", "2015-08", "2017-06", "2019-01", "2020-12", "2022-10"] + ["2024-03"] * 200,
        ["2019-03", "2025-03", "2025-04"],
        ["1970-01"],
    ],
)
def test_dates_that_are_only_sparse_stay(cells, months, caplog):
    assert (months(cells), caplog.text) == (cells, "")


def test_groups_are_one_in_any_case(groups):
    assert groups("x", [None, " ", 4.0, 0]) == ["(blank)", "(blank)", "4", "0"]
    assert groups("x", ["spain", "Spain", " Spain ", "SPAIN", "UK", "uk", ""]) == [
        *["Spain"] * 4,
        "UK",
        "UK",
        "(blank)",
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2/10", "5/5", "6/10", "0", "-1"], [2, 10, 6, None, None]),
        (["4", "5 stars", "★★★☆☆", "6/10", "1/10", "80%", "4,5 out of 5"], [4, 5, 3, 3, 0.5, 4, 4.5]),
        (["8/10", "9 of 10", "4", "0/10", "11/10"], [8, 9, 4, 0, None]),
        (["8/10", "9/10", "7/10", "4", "3/5"], [8, 9, 7, 8, 6]),
        ([5, 4, 1, 0.5, 0, -1, 9, 99, 99, "0/5", "N/A"], [5, 4, 1, 0.5, *[None] * 7]),
        ([5, 4, 1] * 10 + [10, 55], [5, 4, 1] * 10 + [None, None]),
        ([0, 3, 7, 9, 10, 99, -1], [0, 3, 7, 9, 10, None, None]),
        (["４．５", "4.50E+00", "⭐️⭐️"], [4.5, 4.5, 2]),
        ([1, 2, 2, 3, 6], [1, 2, 2, 3, 6]),
        ([5, 1, 99, 99, 99], [5, 1, None, None, None]),
        ([1, 4, 6, 7] * 5 + [0, 99], [1, 4, 6, 7] * 5 + [None, None]),
        (["FIVE", "One star", "THREE_STARS", "four and a half", "two out of five", "four-star"], [5, 1, 3, 4.5, 2, 4]),
        (
            ["5 - Excellent", "1 (poor)", "Good (4)", "Rated 2 out of 5 stars", "3 Sterne", "4,5 von 5"],
            [5, 1, 4, 2, 3, 4.5],
        ),
        (["Terrible", "poor", "Average", "VERY_GOOD", "Excellent"], [1, 2, 3, 4, 5]),
        (["Poor", "Fair", "Good", "Very good", "Excellent"], [1, 2, 3, 4, 5]),
        (["Very poor", "Poor", "Fair", "Good", "Very good", "Excellent"] * 2, [1, 2, 3, 4, 5, 6] * 2),
        (["Very dissatisfied", "Neither satisfied nor dissatisfied", "Somewhat satisfied"], [1, 3, 4]),
        (["Strongly agree", "Disagree"], [5, 2]),
        ([0, 45, 80, 100, 999], [0, 45, 80, 100, None]),
    ],
)
def test_ratings_are_put_on_the_scale_that_the_column_shows(cells, expected, stars, caplog):
    assert stars(cells) == expected
    assert ("lie outside its scale" in caplog.text) == (None in expected)


@pytest.mark.parametrize("scale", ["schlecht, mittel,sehr gut", ["Schlecht", "mittel", "Sehr gut"]])
def test_other_words_are_listed_from_worst_to_best(scale, stars):
    cells = ["sehr gut", "SCHLECHT", "mittel", "3"]
    with pytest.raises(InputError, match=r"such as 'sehr gut' on line 1; .* from worst to best, as in `stars_scale"):
        stars(cells)
    assert stars(cells, scale) == [3, 1, 2, 3]
    assert stars(["not rated", "not rated", 4]) == [None, None, 4]


@pytest.mark.parametrize("stray", [99, 999, 55, 10, 7, -1, -99, 0, 2025, "9/5"])
@pytest.mark.parametrize("at", [0, 50])
def test_a_stray_rating_changes_no_other_and_is_cited(stray, at, stars, caplog):
    usual = [1, 2, 3, 4, 5] * 20
    assert stars([*usual[:at], stray, *usual[at:]]) == [*usual[:at], None, *usual[at:]]
    assert re.search(f"such as '{stray}' on line {at + 1}, lie outside .*`stars_scale`", caplog.text)


@pytest.mark.parametrize("cells", [[-2, -1, 0, 1, 2], [-5, -3, 5], [0, 1], [-1, 1], [0, 1, 2, 3, 4] * 6])
def test_a_scale_that_may_reach_below_one_must_be_given(cells, stars):
    with pytest.raises(InputError, match="do not show their scale") as refusal:
        stars(cells)
    assert stars(cells, re.search('stars_scale="(.*)"', str(refusal.value))[1]) == cells


@pytest.mark.parametrize(
    ("scales", "expected"),
    [
        (["1-5", "1 to 5", (1, 5), "1–5"], [None, None, 1, 2, 5, None, 4]),
        (["5-1", [5, 1]], [None, None, 5, 4, 1, None, 2]),
        (["0-10"], [None, 0, 1, 2, 5, 6, 8]),
        (["-2-2", (-2, 2)], [-1, 0, 1, 2, None, None, 1.2]),
    ],
)
def test_a_given_scale(scales, expected, stars):
    for scale in scales:
        assert stars([-1, 0, 1, 2, 5, 6, "8/10"], scale) == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *[({"stars": "x", "stars_scale": bad}, "is no scale") for bad in ("5", "", "3-3", "a-b", 5, (1, 2, 3))],
        *[({"date": "x", "date_format": bad}, "is no format") for bad in ("YY/MM/DD", "", "%d/%m", "%Y%m%m", "%Q", 5)],
        ({"stars": "x", "stars_scale": "10-20"}, "none of the ratings"),
        ({"stars_scale": "1-5"}, "needs a column of ratings"),
        ({"date_format": "%y%m"}, "needs a column of dates"),
        ({"by": "x", "date_format": "%y/%m"}, "holds no dates, but values such as '4' on line 1; they do not fit"),
    ],
)
def test_mistakes(options, cause, reviews):
    with pytest.raises(InputError, match=cause):
        reviews("x", [4], **options)
