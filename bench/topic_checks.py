"""Topics, given only as names, against the categories and the stars that other people gave."""

import csv
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from scipy.stats import spearmanr

from bench.checks import MEMD_DOMAINS, Judged, edurabsa, memd
from bench.corpora import corpus_file
from charas_fast import Prediction
from charas_fast.jobs.scores import score_matches

STARS = {
    "food": "catering_rating",
    "drinks": "bar_beverages_rating",
    "staff": "staff_service_rating",
    "wifi": "wifi_connectivity_rating",
    "washrooms": "washrooms_rating",
    "cleanliness": "cleanliness_rating",
    "comfort": "comfort_rating",
}
_LEAST_SHARE = 0.005  # of a set's opinions, for a category to be a topic
_LEAST_REVIEWS = 25  # of an airline

Row = dict[str, Any]
Found = Sequence[Sequence[Prediction]]


def categorised(part: str) -> dict[str, list[Judged]]:
    """With topics' names for categories. Settings are chosen on "dev": MEMD's own, and EduRABSA's even reviews."""
    sets = {f"memd {domain.lower()}": memd(domain, part.title()) for domain in MEMD_DOMAINS}
    sets["edurabsa"] = list(edurabsa(by_sentence=False))[part == "test" :: 2]
    return {
        name: [Judged(text, {(label, _topic_name(own)) for label, own in opinions}) for text, opinions in texts]
        for name, texts in sets.items()
    }


def names_in(texts: Sequence[Judged]) -> list[str]:
    counts = Counter(name for text in texts for _, name in text.opinions)
    return sorted(name for name, count in counts.items() if count >= _LEAST_SHARE * counts.total() and name)


def complaints_f1(texts: Sequence[Judged], found: Found) -> float:
    """Of the pairs of a text and a topic that it complains of."""
    names = set(names_in(texts))
    true = {(at, name) for at, text in enumerate(texts) for label, name in text.opinions if label == "negative"}
    ours = {(at, row.topic) for at, rows in enumerate(found) for row in rows if row.label == "negative"}
    return score_matches(*({pair for pair in side if pair[1] in names} for side in (true, ours)))[2]


def lounges() -> list[Row]:
    with corpus_file("skytrax/lounge.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def of_large_airlines(reviews: Sequence[Row]) -> list[Row]:
    counts = Counter(review["airline_name"] for review in reviews)
    return [review for review in reviews if counts[review["airline_name"]] >= _LEAST_REVIEWS]


def rank_correlations(reviews: Sequence[Row], found: Found) -> dict[str, float]:
    """Over airlines, between the share of reviews that do not complain of a topic and the mean stars for it."""
    airlines = defaultdict(list)
    for review, rows in zip(reviews, found, strict=True):
        airlines[review["airline_name"]].append((review, {row.topic for row in rows if row.label == "negative"}))
    correlations = {}
    for topic, column in STARS.items():
        content = [fmean(topic not in blamed for _, blamed in own) for own in airlines.values()]
        stars = [fmean(filter(None, (float(review[column] or 0) for review, _ in own))) for own in airlines.values()]
        correlations[topic] = float(spearmanr(content, stars).statistic)
    return correlations | {"mean": fmean(correlations.values())}


def _topic_name(category: str) -> str:
    """MEMD's entity, or for books its attribute; EduRABSA's attribute. What is general is named for its entity."""
    entity, _, attribute = category.lower().replace("_", " ").replace(" - ", "#").partition("#")
    if entity in ("none", "out of scope"):
        return ""
    is_by_attribute = entity in ("book", "content", "course", "staff", "university")
    return attribute if is_by_attribute and attribute not in ("general", "overall") else entity
