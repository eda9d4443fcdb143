"""Topics, from a tiny model whose input embeddings have subjects planted in them."""

import json
import pickle
import string
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from transformers import BertTokenizer

from charas_fast import Example, InputError, Opinion, Prediction, Predictor
from charas_fast.engines.int8.support import machine_problem
from charas_fast.topics.files import write_topics
from charas_fast.topics.matching import Remark, TopicMatcher
from charas_fast.topics.proposals import _theme_name, propose_topics
from charas_fast.topics.subject import Subject
from charas_fast.topics.vectors import Meanings
from tests import tiny
from tests.isolated import CHECKOUT
from tests.stand_ins import find_with

SUBJECTS = [
    "food soup buffet tasty",
    "staff waiter crew rude",
    "price bill overpriced",
    "rooms room bed",
    "pool gym spa",
]
OTHERS = "the was and but of choice carpet place good"
TOPICS = ["food", "staff", "price"]
ENGINES = ["torch", pytest.param("int8", marks=pytest.mark.skipif(bool(machine_problem()), reason="needs int8"))]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Each subject has 80 words. All words also vary along four strong directions that mean nothing."""
    spare = ("".join(("q", *letters)) for letters in product(string.ascii_lowercase, repeat=2))
    groups = [[*own, *(next(spare) for _ in range(80 - len(own)))] for own in map(str.split, [*SUBJECTS, OTHERS])]
    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "head",
        "##wai",
        "##ter",
        *spare,
        *(w for g in groups for w in g),
    ]
    numbers = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = BertTokenizer(vocab=numbers, model_max_length=128)
    encoder = tiny.save_encoder(tmp_path_factory.mktemp("planted"), tokenizer, hidden_size=256)
    model = tiny.new_model(encoder, task="aspect", pairing="span", finds_aspects=True)
    table = torch.randn(len(pieces), 256)
    for at, group in enumerate(groups):
        table[[numbers[word] for word in group], 4 + at] += 14
    table[:, :4] *= 30
    model.get_input_embeddings().weight.data = table / 100
    model.save_pretrained(folder := tmp_path_factory.mktemp("model"))
    return str(folder)


@pytest.fixture(scope="module")
def predictor(planted):
    return Predictor.load(planted, device="cpu")


def about(*aspects):
    return [Example(f"the {aspect} was good", aspect) for aspect in aspects]


def topics_of(predictions):
    return [prediction.topic for prediction in predictions]


@pytest.mark.parametrize("engine", ENGINES)
def test_names_alone_draw_their_subjects(planted, engine):
    predictor = Predictor.load(planted, engine=engine, device="cpu")
    examples = about("Soup", "choice of buffet", "waiter", "bill", "carpet", "gym", "\u2603")
    answers = predictor.predict(examples, topics="food, staff,price")
    assert topics_of(answers) == ["food", "food", "staff", "price", None, None, None]
    assert [replace(answer, topic=None) for answer in answers] == predictor.predict(examples)


def test_a_copy_has_the_topics_and_the_original_none(predictor):
    other = predictor.with_topics(TOPICS)
    assert (other.topics, predictor.topics, other.engine) == (tuple(TOPICS), None, predictor.engine)
    assert topics_of(pickle.loads(pickle.dumps(other)).stream(about("soup", "crew"))) == ["food", "staff"]
    assert topics_of(other.predict(about("soup", "crew"), topics=["waiter"])) == [None, "waiter"]


def test_found_aspects_get_the_topics_that_they_would_if_given(predictor):
    texts = ["soup waiter bill the crew and buffet", " ", "bill the buffet was crew soup price staff food"]
    found = [row for rows in predictor.find(texts, topics=TOPICS) for row in rows]
    assert any(topics_of(found))
    given = [Example(row.text, start=row.start, end=row.end) for row in found]
    assert topics_of(found) == topics_of(predictor.predict(given, topics=TOPICS))


def test_a_listed_term_wins_and_draws_its_like(predictor):
    topics = {"food": ["Waiter"], "staff": [], "extras": ["pool", "\u2603"]}
    answers = predictor.predict(about("WAITER", "crew", "gym", "\u2603"), topics=topics)
    assert topics_of(answers) == ["food", "staff", "extras", "extras"]


def test_a_phrase_goes_by_its_head_and_a_rare_word_by_its_stem(predictor):
    answers = predictor.predict(about("food staff", "staff food", "price of food", "headwaiter"), topics=TOPICS)
    assert topics_of(answers) == ["staff", "food", "price", "staff"]


def test_a_word_that_two_names_share_counts_for_the_shorter(predictor):
    answers = predictor.predict(about("room", "bed", "gym"), topics=["room spa", "rooms"])
    assert topics_of(answers) == ["rooms", "rooms", "room spa"]


@pytest.mark.parametrize(
    ("text", "aspect", "opinion", "topic"),
    [
        ("overpriced", None, "overpriced", "price"),
        ("the place was overpriced", "place", "overpriced", "price"),
        ("the soup was overpriced", "soup", "overpriced", "food"),
        ("good choice of soup", "choice", "good", "food"),
        ("good place soup", "place", "good", None),
        ("the crew was good", None, "good", "staff"),
        ("the crew, good but the soup", None, "good", None),
    ],
)
def test_opinions_and_context_speak_where_the_aspect_does_not(predictor, text, aspect, opinion, topic):
    def place(words):
        return (words, text.index(words), text.index(words) + len(words)) if words else (None, None, None)

    found = Remark(text, aspect, place(aspect)[2], [Opinion(*place(opinion))])
    assert TopicMatcher(Meanings(predictor.engine), dict.fromkeys(TOPICS, ())).topics([found]) == [topic]


def test_a_word_of_measure_leaves_the_topic_to_another_unless_it_is_a_topics(predictor):
    examples = about("soup selection", "range of crew", "crew quality")
    assert topics_of(predictor.predict(examples, topics=TOPICS)) == ["food", "staff", "staff"]
    assert topics_of(predictor.predict(examples, topics=[*TOPICS, "quality"]))[2] == "quality"


@pytest.mark.parametrize(
    ("aspect", "parts"),
    [
        ("soup and crew", {"soup": "food", "crew": "staff"}),
        ("choice of soup, buffet & crew", {"choice of soup, buffet": "food", "crew": "staff"}),
        ("crew/bill, or soup", {"crew": "staff", "bill": "price", "soup": "food"}),
        ("soup &amp; crew", {"soup": "food", "crew": "staff"}),
        ("soup&#44;&nbsp;crew", {"soup": "food", "crew": "staff"}),
        ("soup</b> and <b>crew", {"soup": "food", "crew": "staff"}),
        ("soup and buffet", {"soup and buffet": "food"}),
        ("soup and carpet", {"soup and carpet": "food"}),
        ("good and tasty soup,", {"good and tasty soup,": "food"}),
        ("buffet and bill", {"buffet and bill": "price"}),  # a listed term
    ],
)
def test_a_found_list_counts_for_each_of_its_topics(predictor, monkeypatch, aspect, parts):
    text = f"the {aspect} was good"
    sides = [Prediction(label, {label: 1}, text, aspect, 4, 4 + len(aspect)) for label in predictor.labels[::2]]
    find_with(monkeypatch, lambda _: sides)
    (found,) = predictor.find([text], topics={"food": [], "staff": [], "price": ["buffet and bill"]})
    expected = [(part, part, topic, label) for part, topic in parts.items() for label in predictor.labels[::2]]
    assert [(row.aspect, text[row.start : row.end], row.topic, row.label) for row in found] == expected
    assert [row.aspect for row in predictor.find([text])[0]] == [aspect] * 2


def test_a_vector_is_the_same_to_the_bit_in_any_batch(predictor):
    meanings, words = Meanings(predictor.engine), " ".join([*SUBJECTS, OTHERS]).split()
    together = meanings.widened(meanings.plain(words * 10))
    assert [meanings.widened(meanings.plain([word]))[0].tolist() for word in words] * 10 == together.tolist()


@pytest.mark.parametrize("folder", ["format_1", "int8_format_2", None])
def test_other_models_take_topics(folder, byte_level_encoder):
    if folder and "int8" in folder and machine_problem():
        pytest.skip("needs int8")
    model = None if folder else tiny.new_model(byte_level_encoder, task="aspect", pairing="span")
    predictor = Predictor(model) if model else Predictor.load(CHECKOUT / "tests/models" / folder)
    assert topics_of(predictor.predict(about("the screen", "the battery"), topics="screen,battery")) == [
        "screen",
        "battery",
    ]


@pytest.mark.parametrize(
    ("topics", "cause"),
    [
        (" , ", "names no topic"),
        (["food", "Food"], "'Food' twice"),
        ({"food": ["tea"], "drinks": ["Tea"]}, "under both 'food' and 'drinks'"),
        ({" ": ["tea"]}, "blank name"),
        (["food", 3], "not 3"),
        ({"food": None}, "not None"),
        ("food: soup", "example terms go in a file"),
        ("missing.txt", "missing.txt"),
    ],
)
def test_bad_topics_are_refused(predictor, topics, cause):
    with pytest.raises(InputError, match=cause):
        predictor.with_topics(topics)


def test_a_proposal_can_be_written_edited_and_passed_back(predictor, tmp_path):
    counts = {"Food": 5, "food": 4, "staff": 8, "soup": 3, "crew": 2, "food staff": 1, "bill": 3, "gym": 1, "!": 9}
    remarks = [Remark(aspect, aspect, None, None) for aspect, count in counts.items() for _ in range(count)]
    meanings = Meanings(predictor.engine)
    proposed = propose_topics(meanings, remarks, Subject([]))
    assert proposed == {"food": ["soup"], "staff": ["crew"], "bill": [], "gym": []}
    assert propose_topics(meanings, [], Subject([])) == {}
    write_topics(proposed, path := tmp_path / "topics.txt")
    path.write_text(path.read_text() + "floor: carpet  # mine\n")
    answers = predictor.predict(about("buffet", "price", "carpet", "gym"), topics=path)
    assert topics_of(answers) == ["food", "bill", "floor", "gym"]
    with pytest.raises(InputError, match="cannot hold 'a, b'"):
        write_topics({"food": ["a, b"]}, path)


def test_a_theme_is_named_by_its_commonest_phrase_and_is_no_brand_nor_the_thing_reviewed(predictor):
    counts = {"cabin crew": 6, "staff": 2, "Zorblax": 9, "Acme Notes": 9, "place": 9, "soup": 4}
    remarks = [Remark(aspect, aspect, None, None) for aspect, count in counts.items() for _ in range(count)]
    proposed = propose_topics(Meanings(predictor.engine), remarks, Subject([], ["acme notes"]))
    assert proposed == {"cabin crew": ["crew", "staff"], "soup": []}


@pytest.mark.parametrize(
    ("counts", "phrases", "name"),
    [
        ({"comfortable": 9, "cosy": 3, "comfort": 1}, {"comfort": "seat comfort"}, "comfort"),
        ({"easy": 9, "hard": 3}, {}, "easy or hard"),
        ({"shower": 9, "toilet": 6}, {"shower": "showers", "toilet": "toilets"}, "showers and toilets"),
        ({"seating": 9, "seat": 6}, {}, "seating"),
        ({"staff": 9, "crew": 1}, {"staff": "lounge staff"}, "staff"),
    ],
)
def test_a_themes_name_can_head_complaints_and_praise(counts, phrases, name):
    spellings = {word: Counter({phrases[word]: count} if word in phrases else {}) for word, count in counts.items()}
    assert _theme_name([*counts], Counter(counts), spellings) == name


@pytest.mark.parametrize(
    ("aspect", "is_meant"),
    [("kettle", True), ("new Kettles", True), ("Acme Brew", True), ("the ACME brew", True), ("product", True)]
    + [(aspect, False) for aspect in ("lid", "kettle lid", "Acme Brew support", "time", "water")],
)
def test_the_thing_reviewed_is_what_reviewers_point_at_or_the_user_names(aspect, is_meant):
    pointing = ("This little kettle is fine this time. This is water.", ["kettle", "time", "water"])
    reviews = [pointing] * 5 + [("This lid leaks.", ["lid"])] + [("The lid leaks.", ["lid"])] * 30
    assert Subject(reviews, ["Acme Brew"]).is_meant(aspect) == is_meant


def test_the_thing_reviewed_goes_by_its_opinion_or_to_a_topic_for_the_whole(predictor):
    matcher = TopicMatcher(Meanings(predictor.engine), {"food": [], "staff": [], "Overall": []})
    remarks = [Remark(f"hotel {word}", "hotel", 5, [Opinion(word, 6, 6 + len(word))]) for word in ("soup", "good")]
    assert matcher.topics(remarks) == ["food", "Overall"]


def test_a_rows_vectors_decide_where_its_words_do_not():
    meanings = Meanings(Predictor.load("tests/models/format_3", device="cpu").engine)
    matcher, remark = (
        TopicMatcher(meanings, {"screen": [], "staff": ["soup"]}),
        Remark("?", None, None, [Opinion("?", 0, 1)]),
    )
    screen, soup = meanings.as_read(["screen", "soup"])
    vectors = np.array([[0 * own, own, own] for own in (screen, soup, 0 * soup)])
    assert matcher.topics([remark] * 3, vectors) == ["screen", "staff", None]
    assert matcher.topics([remark]) == [None]


def test_predict_adds_the_topic_in_each_form(command, planted, tmp_path):
    table = "text,aspect,topic\nthe soup was good,soup,mine\nthe carpet was good,carpet,x\n,,y\n"
    rows = [json.loads(line) for line in command("predict", planted, "--topics", "food", stdin=table).out.splitlines()]
    assert [(row["topic"], row["input_topic"]) for row in rows] == [("food", "mine"), (None, "x"), (None, "y")]
    command("predict", planted, "--topics", "food", "--out", tmp_path / "out.csv", stdin=table)
    header, first, *_ = (tmp_path / "out.csv").read_text().splitlines()
    assert dict(zip(header.split(","), first.split(","), strict=True))["topic"] == "food"
    shown = command("predict", planted, "--topics", "food", "--readable", stdin=table).out
    assert "  soup  [food]  " in shown
    assert "  carpet  [no topic]  " in shown
    assert "[" not in command("predict", planted, "--readable", stdin=table).out


def test_bad_topics_stop_a_command_before_the_model(command, tmp_path):
    (path := tmp_path / "topics.csv").write_text("food: tea\ndrinks: tea\n")
    assert "already belongs to 'food'" in command("predict", "absent", "--text", "a", "--topics", path).err
    assert (
        "also an input"
        in command("predict", "absent", "--text", "a", "--topics", path, "--out", path, "--overwrite").err
    )
    assert "given 2 times" in command("predict", "absent", "--text", "a", "--topics", "a", "--topics", "b").err


ROWS = [("soup", "food"), ("buffet", "food"), ("crew", "staff"), ("waiter", "food"), ("carpet", "decor")]
LAYOUTS = {
    "roast": "{0} was good####[['{0}', '{1} general', 'positive', 'good']]\n",
    "2016": "<sentence><text>{0} was good</text>"
    '<Opinion target="{0}" category="{2}#GENERAL" polarity="positive"/></sentence>',
    "2014": "<sentence><text>{0} was good</text>"
    '<aspectTerm term="{0}" polarity="positive"/><aspectCategory category="{1}"/></sentence>',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_evaluate_scores_topics_against_categories(command, planted, tmp_path, layout):
    body = "".join(LAYOUTS[layout].format(aspect, entity, entity.upper()) for aspect, entity in ROWS)
    (path := tmp_path / "data").write_text(body if layout == "roast" else f"<sentences>\n{body}\n</sentences>")
    by_default = json.loads(command("evaluate", planted, path, "--json").out)
    assert by_default.get("topic_accuracy") == (None if layout == "2014" else 3 / 5)
    named = json.loads(command("evaluate", planted, path, "--json", "--topics", "Food,staff").out)
    assert (named["topic_accuracy"], named["topic_f1_by_topic"]) == (4 / 5, {"Food": 4 / 5, "staff": 2 / 3})
    assert "Topics: accuracy 80.0%" in command("evaluate", planted, path, "--topics", "food,staff").out
    assert "is named 'wifi'" in command("evaluate", planted, path, "--topics", "wifi").err


def test_evaluate_gives_topics_only_to_what_it_scores(command, planted, tmp_path, monkeypatch):
    (path := tmp_path / "data").write_text("".join(LAYOUTS["roast"].format(*row) for row in ROWS))
    asked, topics = [], TopicMatcher.topics
    monkeypatch.setattr(TopicMatcher, "topics", lambda self, rows, _: asked.append(len(rows)) or topics(self, rows))
    assert (command("evaluate", planted, path).status, asked) == (0, [len(ROWS)])


def test_evaluate_needs_categories_for_topics(command, planted):
    assert "has no categories" in command("evaluate", planted, "sample", "--topics", "food").err


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_the_ready_model_knows_what_words_mean(engine):
    predictor = Predictor.load("general", engine=engine, device="cpu").with_topics("food,staff,wifi,price")
    expected = {
        "sandwiches": "food",
        "buffet": "food",
        "soup": "food",
        "internet": "wifi",
        "waiter": "staff",
        "view": None,
    }
    assert topics_of(predictor.predict(about(*expected))) == list(expected.values())
    assert topics_of(predictor.predict([Example("Overpriced.", opinions=[(0, 10)])])) == ["price"]
