import csv
import html
import re
import tracemalloc
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from charas_fast.data.example import fold_label
from charas_fast.data.writers.output_files import write_table
from charas_fast.errors import InputError
from charas_fast.reporting.label_scale import Scale
from charas_fast.reporting.quotes import excerpt
from charas_fast.reporting.ranking_table import percent, ranking_table, terminal_lines
from charas_fast.topics.aspect_spellings import has_english_plurals, read_synonyms, widen
from tests.reporting.tallies import page_of, review, study_of, tally_of


def ranked(spellings, synonyms=None):
    return {aspect.name: aspect.mentions for aspect in tally_of(map(review, spellings)).ranking(synonyms or {})}


@pytest.mark.parametrize(
    "pair",
    [
        "batteries/Battery",
        "Prices/price",
        "glasses/glass",
        "knives/knife",
        "pies/pie",
        "buses/bus",
        "menus/menu",
        "TVs/tv",
        "mice/mouse",
        "windows/window",
        "dishes/dish",
        "lenses/lens",
    ],
)
def test_a_plural_joins_its_singular_under_the_commonest_spelling(pair):
    plural, singular = pair.split("/")
    assert ranked([plural, singular, singular]) == {singular: 3}
    assert ranked([plural, singular, plural]) == {plural: 3}


@pytest.mark.parametrize(
    "pair",
    ["glass/glas", "news/new", "OS/o", "Windows/window", "iOS/IO", "notes/not", "XPS/XP", "HTTPS/HTTP", "T14s/T14"],
)
def test_what_only_looks_plural_stays_apart(pair):
    assert ranked(pair.split("/")) == dict.fromkeys(pair.split("/"), 1)


def test_a_compound_is_one_aspect_however_it_is_parted():
    assert ranked(["leg room", "legroom", "Leg-room", "legroom", "vitamin a", "vitamina"]) == {
        "legroom": 4,
        "vitamin a": 1,
        "vitamina": 1,
    }
    assert ranked(["leg room", "legroom"], {"leg room": "space", "space": "space"}) == {"space": 1, "legroom": 1}


def test_synonyms(tmp_path):
    (path := tmp_path / "s.txt").write_text("\ufeff# money\n\nPrice: cost, Bills\nprice: fee\n", encoding="utf-8")
    synonyms = read_synonyms(path)
    assert ranked(["costs", "bill", "prices", "FEE", "fan"], synonyms) == {"Price": 4, "fan": 1}
    assert {"prices", "cost", "costs", "batteries"} <= set(widen(["price", "battery"], synonyms))
    assert {"price", "cost"} <= set(widen(["prices"], synonyms))
    assert "news" not in widen(["new"], {})


@pytest.mark.parametrize("pair", ["battery/batteries", "dish/dishes", "tv/tvs", "drink menu/drink menus"])
def test_a_term_is_looked_for_in_either_number(pair):
    for typed, listed in product(pair.split("/"), repeat=2):
        assert set(pair.split("/")) <= set(widen([typed], {}))
        assert "other" in widen([typed], {listed: listed, "other": listed})
        assert set(pair.split("/")) <= set(widen(["other"], {listed: "other", "other": "other"}))


def test_no_other_word_is_looked_for():
    assert not {"to", "us", "new", "window"} & set(widen(["toes", "uses", "news", "Windows"], {}))


def test_a_synonym_that_is_a_name_has_no_singular(tmp_path):
    (path := tmp_path / "s.txt").write_text("system: Windows")
    synonyms = read_synonyms(path)
    assert ranked(["window"], synonyms) == {"window": 1}
    assert ranked(["window", "windows", "WINDOWS"], synonyms) == {"system": 2, "window": 1}
    assert "window" not in widen(["system"], synonyms)
    assert "system" not in widen(["door"], synonyms)


def test_a_comment_may_follow_synonyms(tmp_path):
    (path := tmp_path / "s.txt").write_text("price: bill  # money: a, b\ncode: C#, room #5 #\n")
    assert list(read_synonyms(path)) == ["bill", "price", "C#", "room #5", "code"]


@pytest.mark.parametrize("line", ["fan", "fan:", ": fan", "a, b: c", "a: b: c", "fee: Cost", "cost: fee"])
def test_a_bad_synonym_names_its_line(line, tmp_path):
    (path := tmp_path / "s.txt").write_text(f"price: cost\n{line}\n")
    with pytest.raises(InputError, match=r"s.txt, line 2: (expected|.* 'price', on line 1)"):
        read_synonyms(path)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 90), st.integers(0, 90))
def test_a_cut_is_visible_and_between_words(left, right):
    text = "word " * left + "fan" + " word" * right
    opinions = [(5 * left - 5, 5 * left - 1)] * bool(left) + [(len(text) - 4, len(text))] * bool(right)
    quote = excerpt(text, (0, len(text)), (5 * left, 5 * left + 3), opinions)
    before, after = quote.text.split("fan")
    marked = [("opinion", "word")] * bool(left) + [("aspect", "fan")] + [("opinion", "word")] * after.endswith("word")
    assert ([piece for piece in quote.pieces if piece[0]], quote.is_readable) == (marked, 20 < len(text) <= 220)
    assert "".join(words for _, words in quote.pieces) == quote.text
    assert len(quote.text) <= 224
    assert set(quote.text.split()) <= {"word", "fan", "…"}
    assert before.startswith("…") == (before.count("word") < left)
    assert after.endswith("…") == (after.count("word") < right)


def test_memory_does_not_grow_with_reviews():
    def peak(count):
        tracemalloc.start()
        try:
            study_of(tally_of(review("fan", rest=f"{n}{'a' * 8000} hums") for n in range(count)))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # The lexicon is loaded at first use.
    assert peak(1000) < peak(250) + 750 * 8000 / 10


def test_long_names_of_groups_can_be_told_apart():
    names = [f'Beta Pro Max Ultra 15" (2024 model, Space Grey), refurbished, {size} GB' for size in (256, 512)]
    shown = re.findall(r'"name" title="(.*?)"><bdi>(.*?)</bdi>', page_of(tally_of([review("fan")] * 2, groups=names)))
    assert {html.unescape(whole) for whole, _ in shown} == set(names)
    assert {short[-6:] for _, short in shown} == {"256 GB", "512 GB"}


def test_shares():
    assert [percent(count, 1000) for count in (0, 1, 500, 999, 1000)] == ["0%", "<1%", "50%", ">99%", "100%"]


@pytest.mark.parametrize(
    ("labels", "liking", "disliking"),
    [
        (["NEG", "POS"], ["POS"], ["NEG"]),
        (["conflict", "negative", "positive"], ["positive"], ["negative"]),
        (list("12345"), ["5", "4"], ["2", "1"]),
        (["1 star", "5 stars"], ["5 stars"], ["1 star"]),
        (["1 out of 5", "3 out of 5", "4.0 out of 5 stars"], ["4.0 out of 5 stars"], ["1 out of 5"]),
        (["2/5", "★★★★★"], ["★★★★★"], ["2/5"]),
        (["2/10", "4/10"], [], []),
        (list("012"), [], []),
    ],
)
def test_other_label_sets(labels, liking, disliking):
    assert (Scale(labels).liking, Scale(labels).disliking) == (liking, disliking)
    page = page_of(tally_of([review("fan", label) for label in labels], [*map(fold_label, labels)]))
    assert ("What people value" in page) == bool(liking)


def test_many_months_are_pooled_on_the_page_and_whole_in_the_table(tmp_path):
    months = [f"{year}-{month:02}" for year in (2024, 2025) for month in range(1, 13)]
    tally = tally_of([review("fan")] * 25, groups=["(blank)", *reversed(months)])
    chart = page_of(tally).partition('<table class="dots">')[2].partition("</table>")[0]
    shown = re.findall(r'"name"><bdi>(.*?)</bdi>.*?>of (\d+)<', chart, re.S)
    assert shown == [*((name, "1") for name in [*months[12:], "(blank)"]), ("12 others", "12")]
    write_table(*ranking_table(tally, tally.ranking({})), path := tmp_path / "t.csv")
    assert [row["group"] for row in csv.DictReader(path.read_text().splitlines())] == ["(all)", *months, "(blank)"]


def test_users_text_stays_text(tmp_path):
    odd = "=<i>[red]\x1b\u202e"
    tally = tally_of([review(odd, odd, odd)], [odd, "b"], [odd], by=odd)
    write_table(*ranking_table(tally, tally.ranking({})), path := tmp_path / "t.csv")
    page, table, terminal = page_of(tally, name=odd), path.read_text(), terminal_lines(tally, tally.ranking({}), 5)
    assert not re.search("[\x1b\u202e]", page + table + "".join(terminal))
    assert "<i>" not in page
    assert table.count(r",'=<i>[red]\u001b\u202e,") >= 1
    assert ",=" not in table
    assert terminal[2].startswith(r"=<i>[red]\u001b\u202e")


def test_short_reviews_in_slang_have_english_plurals():
    assert has_english_plurals(["Crappy apps", "Buggy app", "Laggy UI"])
    assert not has_english_plurals(["Sriuba buvo šalta, padavėjas labai lėtas."])
