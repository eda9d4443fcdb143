"""Scores a model that finds opinions, on validation or test data."""

from typing import Any

from bench.corpora import TRAINING_DOMAINS, read_corpus
from bench.general.hearing import hearing, one_sided_sets
from bench.records import Row
from charas_fast import Predictor, read_examples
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


def _brief(scores: dict[str, Any]) -> Row:
    numbers = {name: value for name, value in scores.items() if isinstance(value, int | float)}
    numbers["negative_f1"] = scores["span_label_f1_by_label"]["negative"]
    return {name: round(value, 4) for name, value in numbers.items()}
