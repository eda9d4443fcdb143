"""What a reader sees first, on the page, in the terminal and in the workbook."""

import random
import re
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

from charas_fast import InputError, Report
from charas_fast.data.writers.output_files import write_table
from charas_fast.reporting.label_scale import COMPLAINTS, PRAISE, REQUESTS, Scale
from charas_fast.reporting.mentions import Mention
from charas_fast.reporting.overview import Overview
from charas_fast.reporting.quotes import excerpt
from charas_fast.reporting.reasons import Reasons
from charas_fast.reporting.shown_text import column_name
from tests.reporting.tallies import page_of, review, study_of, tally_of
from tests.reporting.test_saved_answers import answer, saved


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def section(name):
    page = Path("report.html").read_text(encoding="utf-8")
    return page.partition(f'id="{name}"')[2].partition("</section>")[0]


def words(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


def counts(reasons):
    return {reason.phrase: reason.reviews for reason in reasons}


@pytest.mark.parametrize("kind", ["topic", "aspect"])
def test_all_three_rank_by_the_reviews_that_complain(kind, command):
    """Staff is praised more than it is blamed, and the lid is mentioned most, in two reviews."""
    said = [("staff", "negative")] * 5 + [("staff", "positive")] * 9 + [("soup", "negative")] * 3
    rows = [answer(name, "bad", label, name if kind == "topic" else None) for name, label in said]
    for at in range(40):
        own = {"text": "lid " * 20 + str(at // 20), "start": at % 20 * 4, "end": at % 20 * 4 + 3, "opinions": []}
        rows.append(answer("lid", topic="lid" if kind == "topic" else None) | own)
    done = command("report", saved(*rows), "--workbook", "r.xlsx", "--title", "Spring <survey>")
    expected, book = [("staff", 5), ("soup", 3), ("lid", 2)], openpyxl.load_workbook("r.xlsx")
    assert [(name, int(count)) for name, count, *_ in map(str.split, done.out.splitlines()[2:5])] == expected
    shown = re.findall(r"<h3>.*?<bdi>(\w+).*?>(\d+) reviews<", section("complaints"), re.S)
    assert [(name, int(count)) for name, count in shown] == expected
    assert [row[1:3] for row in book["Fix first"].values][1:] == expected
    assert [(row[1], row[-1]) for row in book[f"{kind.title()}s"].values][1:] == expected
    assert [row[0] for row in book["Summary"].values][1:5] == ["title", "1. staff", "2. soup", "3. lid"]
    assert "staff 47% 9 reviews" in words(section("praise"))
    assert "<title>Spring &lt;survey&gt;</title>" in Path("report.html").read_text(encoding="utf-8")
    assert [row["aspect"] for row in Report.build(None, "a.jsonl").rows()] == ["lid", "staff", "soup"]


def test_all_three_count_complaints_outside_the_topics(command):
    rows = [answer("fan")] * 2 + [answer("lid", "weak", topic=None)] * 3 + [answer("box", "neat", "positive", None)]
    done = command("report", saved(*rows), "--workbook", "r.xlsx")
    assert done.out.splitlines()[3].split() == ["(no", "topic)", "3", "(50%)", "4", "25%", "75%"]
    last = [*openpyxl.load_workbook("r.xlsx")["Fix first"].values][-1]
    assert last == (None, "(no topic)", 3, 0.5, 1, "weak lid (3)", "lid is weak")
    assert "3 reviews" in words(section("complaints")).partition("noise")[2]


def test_of_equally_common_reasons_those_about_the_usual_thing_come_first(command):
    said = [("view", "no"), ("sockets", "no"), ("wifi", "patchy"), ("wifi", "unreliable"), ("internet", "metered")]
    command("report", saved(*(answer(*one, topic="wifi") for one in said)), "--workbook", "r.xlsx")
    _, row = openpyxl.load_workbook("r.xlsx")["Fix first"].values
    assert sorted(row[-2].split("; ")) == ["metered internet (1)", "patchy wifi (1)", "unreliable wifi (1)"]


def test_a_title_is_text():
    with pytest.raises(InputError, match="`title` must be a string"):
        Report.build(None, saved(answer()), title=2025)


def test_counts_of_reviews_are_those_of_a_plain_count():
    draw, names = random.Random(0), {"seat": "seat", "seats": "seat", "Seat": "seat", "soup": "soup"}
    said = [
        [(draw.choice([*names]), draw.choice(["negative", "positive"]), draw.choice(["bad", "cold"])) for _ in range(4)]
        for _ in range(60)
    ]
    lines, groups = [[review(name, label, f"is {why}") for name, label, why in own] for own in said], [*"abc"] * 20
    study = study_of(tally_of(lines, groups=groups))
    assert len(study.aspects) == 2
    for subject in study.aspects:
        name = names[subject.name]
        for place, group in [(None, None), *enumerate(study.groups)]:
            kept = [own for own, its in zip(said, groups, strict=True) if group in (None, its)]
            about = [[(label, why) for spelt, label, why in own if names[spelt] == name] for own in kept]
            whys = [{why for label, why in own if label == "negative"} for own in about]
            assert subject.aspect.complaints[group] == sum(map(bool, whys))
            assert study.share_of_mentioning(subject, place) == (sum(map(bool, whys)), sum(map(bool, about)))
            found = study.reasons.commonest(subject, COMPLAINTS, group=place)
            assert {one.phrase.split()[0]: one.reviews for one in found} == Counter(w for own in whys for w in own)


def test_the_most_praised_aspect_is_shown_though_nobody_complains_of_it():
    lines = [review(name, "negative") for name in "abcdef"] * 2 + [review("view")]
    overview = Overview(study_of(tally_of(lines), top=4))
    assert [[one.name for one in some] for some in (overview.blamed, overview.valued)] == [[*"abc"], ["view"]]


def test_a_quote_is_typical_of_the_commonest_reason_and_says_whose_it_is():
    rests = ["gave my aunt from Peru an odd look and seemed rude", "were friendly but then they were rude"]
    rests += ["at the desk were rude", "were rude", "at the bar were very rude", "at the desk are lazy"]
    months, groups = [f"2024-0{at + 1}" for at in range(6)], [*"uvwxyz"]
    tally = tally_of([review("staff", "negative", rest) for rest in rests], groups=groups, months=months)
    tally.log = [one._replace(groups={g: [m._replace(confidence=1)] for g, m in one.mentions()}) for one in tally.log]
    study = study_of(tally)
    voice = Overview(study).voices[study.aspects[0], COMPLAINTS]
    assert counts(voice.reasons) == {"rude staff": 5, "lazy staff": 1}
    assert [cited.quote.text for cited in voice.quotes[:2]] == [f"The staff {rests[2]}", f"The staff {rests[5]}"]
    assert "at the desk were rude w , March 2024" in words(page_of(tally))


def test_reasons_are_counted_under_merged_aspects_and_topics():
    lines = [
        review(name, "negative", f"is {why}") for name, why in [("fan", "Loud"), ("fans", "loud"), ("lid", "weak")]
    ]
    topics = dict.fromkeys(["fan", "fans", "lid"], "body")
    study = study_of(tally_of([*lines, review("fan", rest="is loud")], topics=topics))
    assert counts(study.reasons.commonest(study.topics[0], COMPLAINTS)) == {"loud fan": 2, "weak lid": 1}
    assert counts(study.reasons.commonest(study.aspects[0], PRAISE)) == {"loud fan": 1}
    assert study.topics[0].members == {"fan": 3, "lid": 1}


def test_groups_are_compared_among_the_reviews_that_mention_a_subject():
    """As many of a's reviews complain as of b's, but in a only those mention the fan."""
    blame, praise, other = review("fan", "negative", "is loud"), review("fan"), review("lid")
    lines = [blame] * 30 + [other] * 70 + [blame] * 30 + [praise] * 70
    (finding,) = Overview(study_of(tally_of(lines, groups=["1"] * 100 + ["2"] * 100, by="SHOP_NUMBER"))).findings
    assert finding.sentence == (
        "“shop number: 1” has more complaints about fan: "
        "100% of its reviews that mention it, against 30% of the others."
    )
    assert counts(finding.reasons) == {"loud fan": 30}


def test_a_change_has_its_own_periods_reasons_and_is_on_the_first_screen():
    rows = [
        answer(opinion="weak" if at < 4 else "fine", label="negative" if at < 4 else "positive") for at in range(40)
    ]
    rows = [row | {"day": "2023-01-05"} for row in rows] + [answer(day="2024-01-05")] * 40
    Report.build(None, saved(*rows), date="day", period="year").save()
    assert "▲ up from 10% to 100%" in words(section("complaints"))
    assert ("loud fan 40" in words(section("findings")), "weak" in section("findings")) == (True, False)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.xlsx"])
def test_what_people_ask_for(name):
    said = [("dark mode", "needed", True), ("Dark mode", "wanted", True), ("fan", "loud", False), ("lid", "", True)]
    rows = []
    for aspect, opinion, is_request in said:
        row = (
            {"request": is_request} | answer(aspect, opinion or "x", topic=None) | ({} if opinion else {"opinions": []})
        )
        rows.append(row | {f"probability_{label}": share for label, share in row.pop("probabilities").items()})
    write_table(rows, list(rows[0]), Path(name))
    Report.build(None, name).save(workbook="r.xlsx")
    assert re.search(r"Requests are in 3 reviews .*dark mode 2 .* lid is", words(section("requests")))
    assert [row[1] for row in openpyxl.load_workbook("r.xlsx")["Requests"].values] == ["reviews", 3]


def test_requests_go_by_topic_and_a_fragment_is_no_heading():
    said = [("lid", "wish", "body"), ("fan", "needs oil", "noise"), ("hum", "should stop", "noise")]
    said += [("fan", "needs oil", "noise"), ("box", "could be smaller", None)]
    rows = [{"request": True} | answer(name, opinion, topic=topic) for name, opinion, topic in said]
    Report.build(None, saved(*rows)).save(workbook="r.xlsx")
    assert [*map(words, re.findall("<h3>.*?</h3>", section("requests")))] == ["noise", "body", "other things"]
    assert [*map(words, re.findall('<ul class="reasons">.*?</ul>', section("requests"), re.S))] == ["fan needs oil 2"]
    assert [row[:2] for row in openpyxl.load_workbook("r.xlsx")["Requests"].values][1:3] == [("noise", 3), ("body", 1)]


def test_a_word_that_only_asks_is_no_reason():
    reasons, text = Reasons(Scale(["negative", "positive"])), "wish the lid was tighter"
    for number, (aspect, opinions) in enumerate([("lid", ((0, 4), (17, 24))), (None, ((0, 4),))]):
        mention = Mention(aspect, aspect and (9, 12), opinions, "negative", 1, None, 1, is_request=True)
        reasons.hear(["all"], (number, 0, 0), mention, "lid", text)
    assert [counts(reasons.commonest("all", side)) for side in (COMPLAINTS, REQUESTS)] == [{"tighter lid": 1}] * 2
    assert len(reasons.reviews("all", REQUESTS)) == 2


def test_the_whole_has_one_reason_by_any_name_and_no_claim_of_a_cost():
    said = [("place", "worst")] * 12 + [("experience", "poor"), ("fan", "poor")]
    rows = [answer(name, why, topic=None, stars=2) for name, why in said]
    rows += [answer(topic="noise", stars=1)] * 12 + [answer("fan", "quiet", "positive", "noise", stars=5)] * 12
    Report.build(None, saved(*rows), stars="stars").save()
    first, _, whole = words(section("complaints")).partition("overall")
    assert ("stars" in first, "poor experience 13" in whole, "cost" in whole) == (True, True, False)


def test_a_lone_complaint_amid_praise_is_not_the_quote():
    amid = [review("staff", "negative", "are no longer so rude"), review("soup"), review("view")]
    tally = tally_of([amid, review("staff", "negative", "at our desk were rude")])
    tally.log = [one._replace(groups={"": [m._replace(confidence=1) for _, m in one.mentions()]}) for one in tally.log]
    study = study_of(tally)
    assert "desk" in Overview(study).voices[study.aspects[0], COMPLAINTS].quotes[0].quote.text


def test_a_quote_without_its_opinion_is_a_last_resort():
    text = "We had the soup of the day. It was cold."
    assert [excerpt(text, (0, end), (11, 15), [(35, 39)]).is_readable for end in (27, 40)] == [False, True]


def test_a_sentence_that_asks_in_two_ways_is_listed_once():
    row = {"request": True} | answer("lid and fan", "needed", shop="")
    parts = [row | {"aspect": name, "start": at, "end": at + 3} for name, at in (("lid", 0), ("fan", 8))]
    Report.build(None, saved(*parts, answer(shop="a")), by="shop").save()
    assert (section("requests").count("<blockquote"), "(blank)" in section("requests")) == (1, False)


def test_an_inputs_own_column_of_that_name_is_no_request():
    Report.build(None, saved(answer(request="a late breakfast"))).save()
    assert (section("requests"), "loud fan" in section("complaints")) == ("", True)


def test_the_page_opens_in_the_readers_words():
    Report.build(None, saved(answer(AIRLINE_NAME="x"), answer("lid", AIRLINE_NAME="y")), by="AIRLINE_NAME").save()
    page = words(Path("report.html").read_text(encoding="utf-8").partition("<body>")[2].partition("<footer")[0])
    assert "by airline name" in page
    assert not re.search(r"jsonl|nothing named|\bline \d|AIRLINE|aspect", page)
    assert [*map(column_name, ["createdAt", "SKU", "Type_Traveller", "_"])] == [
        "created at",
        "SKU",
        "type traveller",
        "_",
    ]


def test_the_workbook_has_filters_and_whole_reviews():
    text = "fan is loud\n\n\u202bשלום (a)\u202c\n" + "More. " * 2000
    Report.build(None, saved(answer() | {"text": text})).save(workbook="r.xlsx")
    book = openpyxl.load_workbook("r.xlsx")
    assert [sheet.auto_filter.ref for sheet in book] == [sheet.dimensions for sheet in book]
    assert [row[-2:] for row in book["Mentions"].values] == [("reasons", "review_text"), ("loud fan", text)]
