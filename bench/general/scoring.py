"""Scores a model that finds opinions, on validation or test data."""

from collections import defaultdict
from statistics import median
from typing import Any

from bench.corpora import TRAINING_DOMAINS, read_corpus
from bench.general.hearing import hearing, one_sided_sets
from bench.records import Row
from bench.timing import seconds
from charas_fast import Example, Predictor, read_examples
from charas_fast.jobs.evaluating import score_examples

UNSEEN_DOMAINS, UNSEEN_SETS, POOLED = ("book", "grocery"), ("laptop", "restaurant"), "the four training domains"


def score_all(predictor: Predictor, part: str) -> dict[str, Row]:
    """`part` is "dev" or "test". The files are read as `charas-fast evaluate` reads them, tokenised as they stand."""
    sets = {
        name: read_corpus(f"dmaste/{name}/{part}.txt", typed=False) for name in (*UNSEEN_DOMAINS, *TRAINING_DOMAINS)
    }
    sets[POOLED] = [example for name in TRAINING_DOMAINS for example in sets[name]]
    if part == "dev":
        sets = {name: sets[name] for name in (*UNSEEN_DOMAINS, POOLED)}
    for name in UNSEEN_SETS:  # Their training parts serve for validation alone.
        sets[name] = read_examples(name, split="test") if part == "test" else read_examples(name)[::3]
    return {name: _brief(score_examples(predictor, examples, name).to_dict()) for name, examples in sets.items()}


def score_hearing(predictor: Predictor, part: str) -> dict[str, Row]:
    return {name: hearing(predictor, texts) for name, texts in one_sided_sets(part).items()}


def time_finding(predictor: Predictor) -> Row:
    """Finding everything in `book`'s test reviews, against the labels alone of their given aspects. They take turns."""
    examples = [example for example in read_corpus("dmaste/book/test.txt") if example.aspect]
    texts, planner = list(dict.fromkeys(example.text for example in examples)), predictor.engine.planner
    given = [Example(e.text, None, e.start, e.end) for e in examples]
    calls = {
        "labels alone": lambda: predictor.pipeline.logits(planner.plan(given)),
        "predict": lambda: predictor.predict(given),
        "find": lambda: predictor.find(texts),
    }
    times = defaultdict(list)
    for _ in range(8):
        for name, call in calls.items():
            times[name].append(seconds(call))
    medians = {name: round(median(values[1:]), 4) for name, values in times.items()}
    return {"seconds": medians, "texts": len(texts), "engine": predictor.engine.describe()}


def _brief(scores: dict[str, Any]) -> Row:
    numbers = {name: value for name, value in scores.items() if isinstance(value, int | float)}
    numbers["negative_f1"] = scores["span_label_f1_by_label"]["negative"]
    return {name: round(value, 4) for name, value in numbers.items()}
