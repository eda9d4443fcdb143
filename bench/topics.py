"""Scores the ready model's topics, given only as names, and times them: `python -m bench.topics [MODEL]`.

Another model's scores are printed, and not saved.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from bench.corpora import corpus_file
from bench.records import RESULTS, Row, describe_machine
from bench.topic_checks import (
    STARS,
    categorised,
    complaints_f1,
    lounges,
    names_in,
    of_large_airlines,
    rank_correlations,
)
from charas_fast import Predictor
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import read_all
from charas_fast.inference.questions import texts_in_chunks
from charas_fast.jobs.evaluating import default_topics, entities
from charas_fast.topics.matching import TopicMatcher
from charas_fast.topics.vectors import Meanings

SCORES = RESULTS / "topics" / "scores.json"


def complaints(predictor: Predictor) -> Iterator[tuple[str, Row]]:
    for name, texts in categorised("test").items():
        found = predictor.find([text.text for text in texts], topics=(names := names_in(texts)))
        yield name, {"texts": len(texts), "topics": len(names), "f1": complaints_f1(texts, found)}


def airlines(predictor: Predictor) -> Row:
    """Also the CPU seconds of finding, and of sorting what was found into topics, from nothing kept."""
    reviews, pipeline = of_large_airlines(lounges()), replace(predictor.pipeline, gives_vectors=True)
    started = time.process_time()
    chunks = list(pipeline.judge(texts_in_chunks([review["content"] for review in reviews], {})))
    judged = time.process_time()
    matcher = TopicMatcher(Meanings(predictor.engine), dict.fromkeys(STARS, ()))
    placed = [answers.under(matcher) for answers in chunks]
    seconds = {"find": judged - started, "topics": time.process_time() - judged}
    correlations = rank_correlations(reviews, [rows for answers in placed for rows in answers.by_question()])
    sizes = {"reviews": len(reviews), "airlines": len({review["airline_name"] for review in reviews})}
    return sizes | {"correlations": correlations, "seconds": seconds}


def hotels(predictor: Predictor) -> Row:
    options = ReadOptions(require_labels=True, skip_bad_rows=True)
    listed = read_all(corpus_file("roast/hotels/test.txt"), options, "test")
    examples = [example for example in listed if example.category and example.start is not None]
    entity_of = entities(examples)
    true = [entity_of[str(example.category)] for example in examples]
    found = predictor.predict(examples, topics=default_topics(examples))
    accuracy = fmean(own.topic == name for own, name in zip(found, true, strict=True))
    return {"aspects": len(true), "accuracy": accuracy, "commonest": max(Counter(true).values()) / len(true)}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.topics", description=__doc__)
    parser.add_argument("model", nargs="?", default="general")
    predictor = Predictor.load(model := parser.parse_args().model, engine="int8")
    scores = {"complaints": dict(complaints(predictor)), "airlines": airlines(predictor), "hotels": hotels(predictor)}
    scores = json.loads(json.dumps(scores), parse_float=lambda text: round(float(text), 4))
    print(json.dumps(scores))
    if model == "general":
        SCORES.write_text(json.dumps({"machine": describe_machine("cpu"), **scores}, indent=1) + "\n")


if __name__ == "__main__":
    main()
