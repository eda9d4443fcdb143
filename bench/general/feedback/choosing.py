"""Chooses real texts on which `general` is unsure, or disagrees with a hint of the writer's side."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from bench.corpora import TRAINING_DOMAINS, corpus_file
from bench.general.feedback.sources import SOURCES, Place, content, is_tokenised, text_at
from bench.general.passages import WISH
from charas_fast import Prediction, Predictor
from charas_fast.migrations import FIRST_GENERAL
from charas_fast.text.sentences import split_sentences

# How many texts to take from each file, by hint: the stars, the heading, the recommendation, or the words of a wish.
_QUOTAS = {
    "amazon": {"negative": 177, "wish": 35, "positive": 55},
    "pros-and-cons": {"negative": 290, "wish": 30, "positive": 200},
    "product-sentences": {"negative": 110, "wish": 30, "positive": 70, "none": 69},
    "steam": {"wish": 130, "none": 370, "negative": 50},
}
_LATER_QUOTAS = {
    "amazon": {"negative": 400, "wish": 40, "positive": 60},
    "product": {"negative": 200, "wish": 30, "none": 100},
    "steam": {"negative": 250, "wish": 80, "none": 120},
    "roast": {"negative": 520, "wish": 110, "positive": 70},
}
_TEACHERS_QUOTAS = {"pros-and-cons": 5000, "product-sentences": 2500, "steam": 4000}
_STARS_SHARES = {"4": 0.35, "5": 0.06}  # Those with fewer stars are all taken.
_SURE = 0.7
_MOST_WORDS = 50
# What the marks use, entities, links, and what is left of tokenising where the typed form cannot be told.
_UNFIT = re.compile(r"[][{}|¶<>\r\t]| :: |&\s?#?\w+\s?;|http|[^\S \n]")
_STILL_TOKENISED = re.compile(r"""\w - \w| ' | " | \.\.|\s[,.]|[#&] """)

Hinted = tuple[Place, str]


def choose(seed: int = 0) -> list[Place]:
    predictor, random = Predictor.load(FIRST_GENERAL, engine="int8"), Random(seed)
    chosen, seen = [], set[str]()
    for kind in (kind for kind in SOURCES if kind.split("-")[0] != "roast"):
        pools = _pools(kind, random, seen)
        for hint, quota in _QUOTAS["amazon" if kind.startswith("amazon") else kind].items():
            pool = random.sample(pools[hint], min(len(pools[hint]), 5 * quota))
            found = predictor.find(map(text_at, pool))
            chosen += [place for place, rows in zip(pool, found, strict=True) if _is_hard(rows, hint)][:quota]
    return sorted(chosen)


def choose_by_hints(labelled: Sequence[Place], seed: int = 1) -> list[Place]:
    """More texts, mostly from unhappy reviews. No model is asked."""
    random, chosen, seen = Random(seed), [], {_letters(text_at(place)) for place in labelled}
    for kind in SOURCES:
        pools = _pools(kind, random, seen)
        for hint, quota in _LATER_QUOTAS.get(kind.split("-")[0], {}).items():
            chosen += random.sample(pools[hint], min(len(pools[hint]), quota))
    return sorted(chosen)


def for_the_teacher(labelled: Sequence[Place]) -> list[Place]:
    """Texts that have no labels yet. Amazon's reviews are whole, and most of them are unhappy."""
    random, seen = Random(2), {_letters(text_at(place)) for place in labelled}
    chosen, openings = list[Place](), _labelled_openings()
    for kind in SOURCES:
        if kind.startswith("amazon"):
            for line in re.finditer(r"^(\d) #### (.{20,600})$", content(kind), re.MULTILINE):
                is_new = _opening(line[2]) not in openings and _letters(line[2]) not in seen
                if is_new and random.random() < _STARS_SHARES.get(line[1], 1):
                    chosen.append(Place(kind, *line.span(2)))
        elif kind in _TEACHERS_QUOTAS:
            pool = [place for places in _pools(kind, random, seen).values() for place in places]
            chosen += random.sample(pool, min(len(pool), _TEACHERS_QUOTAS[kind]))
    return chosen


def _pools(kind: str, random: Random, seen: set[str]) -> dict[str, list[Place]]:
    """The texts that can be marked, by hint. Those in `seen` are left out, and the rest join it."""
    pools = defaultdict(list)
    for place, hint in _candidates(kind, random):
        text = text_at(place)
        is_fit = not _UNFIT.search(text) and not (is_tokenised(kind) and _STILL_TOKENISED.search(text))
        if is_fit and text == text.strip() and len(text.split()) <= _MOST_WORDS and _letters(text) not in seen:
            seen.add(_letters(text))
            pools["wish" if WISH.search(text) else hint].append(place)
    return pools


def _is_hard(rows: Sequence[Prediction], hint: str) -> bool:
    complains = any(row.label == "negative" for row in rows)
    disagrees = hint != "none" and complains == (hint == "positive")
    return disagrees or not rows or any(max(row.probabilities.values(), default=0) < _SURE for row in rows)


def _candidates(kind: str, random: Random) -> Iterator[Hinted]:
    whole = content(kind)
    if kind == "pros-and-cons":
        for line in re.finditer(r"<(Pros|Cons)>(.*[a-zA-Z].*)</\1>", whole):
            yield Place(kind, *line.span(2)), "positive" if line[1] == "Pros" else "negative"
    elif kind == "product-sentences":
        for line in re.finditer(r"^(.*?)## *(\w.{15,}?) *$", whole, re.MULTILINE):
            yield Place(kind, *line.span(2)), "negative" if "[-" in line[1] else "positive" if line[1] else "none"
    elif kind == "steam":
        of_detractors = []
        for row in re.finditer(r'^\d+,"((?:[^"]|"")+)",(?:"(?:[^"]|"")*"|[^",]*),(\d)', whole, re.MULTILINE):
            passages = list(_passages(Place(kind, *row.span(1)), random))
            wishes = [place for place in passages if WISH.search(whole, place.start, place.end)]
            yield from ((place, "none") for place in wishes + random.sample(passages, min(len(passages), 3)))
            of_detractors += passages if row[2] == "0" else []
        yield from ((place, "negative") for place in of_detractors)
    elif kind.startswith("roast"):
        for line in re.finditer(r"^(.+?) *####(.*)$", whole, re.MULTILINE):
            passages = list(_passages(Place(kind, *line.span(1)), random))
            hint = "negative" if "'negative'" in line[2] else "positive"
            yield from ((place, hint) for place in passages if whole[place.start].isupper())  # Some lack a letter.
    else:
        labelled = _labelled_openings()
        for line in re.finditer(r"^(\d) #### (.+)$", whole, re.MULTILINE):
            is_low, review = int(line[1]) <= 3, Place(kind, *line.span(2))
            if _opening(line[2]) not in labelled and (is_low or random.random() < 0.3):
                passages = [review] if len(line[2].split()) <= 40 else list(_passages(review, random))
                if passages:
                    yield random.choice(passages), "negative" if is_low else "positive"


def _passages(review: Place, random: Random) -> Iterator[Place]:
    """Runs of one or two sentences, of four words or more."""
    text = content(review.kind)[review.start : review.end]
    sentences = split_sentences(text)
    while sentences:
        count = random.randint(1, 2)
        run, sentences = sentences[:count], sentences[count:]
        start, end = run[0][0], run[-1][1]
        if len(re.findall("[A-Za-z]+", text[start:end])) >= 4:
            yield Place(review.kind, review.start + start, review.start + end)


def _labelled_openings() -> set[str]:
    names = [f"{domain}/{split}" for domain in (*TRAINING_DOMAINS, "book", "grocery") for split in ("dev", "test")]
    names += [f"{domain}/train" for domain in TRAINING_DOMAINS]
    files = (corpus_file(f"dmaste/{name}.txt").read_text(encoding="utf-8") for name in names)
    return {_opening(line.partition("####")[0]) for file in files for line in file.splitlines()}


def _opening(review: str) -> str:
    return _letters(review)[:40]


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())
