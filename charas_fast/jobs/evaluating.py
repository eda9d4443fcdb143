"""Scores a model on labelled examples, and its topics against their categories."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from operator import eq

from charas_fast.arguments import argument
from charas_fast.chunking import chunked
from charas_fast.data.example import Example, is_bare, is_passed_over, is_unnamed, quote, text_key
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import read_all
from charas_fast.engines.choice import read_settings
from charas_fast.errors import InputError
from charas_fast.inference.answers import Prediction
from charas_fast.inference.predictor import Predictor
from charas_fast.inference.questions import examples_in_chunks, tell_questions
from charas_fast.inference.tasks import answerable, check_question, unreadable_among
from charas_fast.jobs.scores import Scores, check_labels, score, score_matches, warn_if_untaught
from charas_fast.terminal import track
from charas_fast.topics.files import TopicsLike, read_topics
from charas_fast.topics.vectors import words_of

logger = logging.getLogger(__name__)

_TEXTS_AT_ONCE, _CHARACTERS_AT_ONCE = 512, 1_000_000


def evaluate(
    model: str, load: Callable[[], Predictor], data: str, options: ReadOptions, topics: TopicsLike | None = None
) -> Scores:
    """Score a model on a file, or on a named set's test part. `load` is called once the data has passed its checks.

    Where the data has categories, topics are scored too: by default, the categories' entities. A text that the
    model cannot read gets no answer from it, and so is counted apart.
    """
    lists = None if topics is None else read_topics(topics)
    settings = read_settings(model)
    finds_aspects = bool(settings.get("finds_aspects"))
    options = replace(options, require_labels=True, for_finding=finds_aspects)
    options = replace(options, reads_headings=bool(settings.get("reads_questions")))
    examples = read_all(data, replace(options, xml_categories="sentences" if lists else "aspects"), "test")
    whole = next((example for example in examples if is_bare(example) and example.label is not None), None)
    if whole and settings.get("task") == "aspect":
        cause = f"{data} labels the whole of {quote(whole.text)}, but the model judges aspects"
        raise InputError(f"{cause}; if a column holds them, name it with {argument('columns', {'aspect': 'NAME'})}")
    if lists:
        check_topics(lists, examples, data)
    predictor = load()
    check_question(options.stated_question, predictor.engine.traits)
    tell_questions(example.question for example in examples if predictor.engine.traits.reads_questions)
    asked = answerable(examples, predictor.engine.traits.pairing, data, skip=options.skip_bad_rows)
    engine = predictor.engine
    foreign = {*unreadable_among([example.text for example in asked], engine.traits, engine.planner.tokeniser)}
    if len(foreign) == len(asked):
        raise InputError(f"no text of {data} is in English, and this model reads no other language")
    readable = [example for at, example in enumerate(asked) if at not in foreign]
    scores = score_examples(predictor, readable, data, lists or default_topics(examples))
    return replace(scores, not_english=len(foreign) or None)


def score_examples(
    predictor: Predictor, examples: Sequence[Example], source: str, topics: TopicsLike | None = None
) -> Scores:
    """The labels of the given aspects; and if the model finds aspects, those that it finds in the examples' texts.

    An example without a label counts for finding alone. `topics` are scored on the given aspects only. Every given
    aspect is judged, whatever its language, so that two models are compared on the same examples.
    """
    if any(example.question for example in examples) and not predictor.engine.traits.reads_questions:
        examples = without_questions(examples, source)
    labelled = [example for example in examples if example.label is not None]
    if not predictor.finds_opinions and (unnamed := sum(map(is_unnamed, labelled))):
        message = "%s: opinions about nothing named are not scored, since this model finds no opinions: %d"
        logger.warning(message, source, unnamed)
        labelled = [example for example in labelled if not is_unnamed(example)]
    if not labelled:
        raise InputError(f"{source} has no labelled aspect to score")
    try:
        check_labels(labelled, predictor.labels, source)
    except InputError as error:
        label_map = argument("label_map", {"OLD": "NEW"})
        raise InputError(f"{error}. Say which of these each one means with {label_map}") from None
    judge = predictor.with_topics(topics) if topics else predictor
    chunks = judge.pipeline.judge(examples_in_chunks(labelled))
    answers = track((answer for chunk in chunks for answer in chunk.predictions()), "scoring", len(labelled))
    each = ((answer.label, max(answer.probabilities.values()), answer.topic, answer.is_request) for answer in answers)
    predicted, confidences, placed, asking = zip(*each, strict=True)
    true = [str(example.label) for example in labelled]
    scores = score(true, predicted, predictor.labels).with_calibration(confidences, [*map(eq, true, predicted)])
    scores = scores.with_requests([example.request for example in labelled], asking)
    scores = with_topics(scores, judge.topics, labelled, placed) if judge.topics else scores
    scores = _with_finding(scores, predictor, examples) if predictor.finds_aspects else scores
    warn_if_untaught(scores, source)
    return scores


def without_questions(examples: Sequence[Example], source: str) -> Sequence[Example]:
    """For a model that reads none."""
    if not any(example.question for example in examples):
        return examples
    logger.warning("%s: the texts are scored without their questions, for a model that has not learnt any", source)
    return [replace(example, question=None) for example in examples]


def _with_finding(scores: Scores, predictor: Predictor, examples: Sequence[Example]) -> Scores:
    keys = dict.fromkeys(map(text_key, examples))
    chunks = list(chunked(keys, lambda key: len(key[0]), _TEXTS_AT_ONCE, _CHARACTERS_AT_ONCE))
    found: list[Prediction] = []
    for chunk in track(chunks, "finding", len(chunks)):
        texts, questions = zip(*chunk, strict=True)
        found += chain.from_iterable(predictor.find(texts, question=questions))
    to_find = [example for example in examples if not (predictor.finds_opinions and is_passed_over(example))]
    scores = scores.with_aspects(to_find, found)
    return scores.with_triplets(examples, found) if predictor.finds_opinions else scores


def entities(examples: Iterable[Example]) -> dict[str, str]:
    """Each category's entity: `food` for SemEval's `FOOD#QUALITY` and for ROAST's `food quality`.

    Categories without a # are their own entities, unless all of them have two words.
    """
    categories = sorted({example.category for example in examples if example.category})
    are_pairs = all(len(category.split()) == 2 and "#" not in category for category in categories)
    return {own: _plain(own.split()[0] if are_pairs else own.partition("#")[0]) for own in categories}


def default_topics(examples: Iterable[Example]) -> list[str] | None:
    """The entities of the aspects' categories, if there is a choice among them."""
    names = sorted(set(entities(example for example in examples if not is_bare(example)).values()) - {""})
    return names if len(names) > 1 else None


def check_topics(names: Iterable[str], examples: Sequence[Example], source: str) -> None:
    """Refuse topics that the data says nothing about."""
    if not (known := entities(examples)):
        raise InputError(f"{source} has no categories to score {argument('topics')} against")
    names = list(names)
    if strange := [name for name in names if _plain(name) not in {*known.values(), *map(_plain, known)}]:
        listed = ", ".join(map(quote, sorted(set(known.values()))[:20]))
        cause = f"no category of {source} is named {' or '.join(map(quote, strange))}; it has {listed}"
        if strange == names:
            raise InputError(cause)
        logger.warning("%s", cause)


def with_topics(
    scores: Scores, names: Sequence[str], examples: Sequence[Example], topics: Sequence[str | None]
) -> Scores:
    """The right topic is named as the example's category or its entity. Where there is no such topic, None is right."""
    entity_of, name_of = entities(examples), {_plain(name): name for name in names}
    pairs = {
        at: (name_of.get(_plain(example.category)) or name_of.get(entity_of[example.category]), topic)
        for at, (example, topic) in enumerate(zip(examples, topics, strict=True))
        if example.category
    }
    sides = {name: [{at for at, pair in pairs.items() if pair[side] == name} for side in (0, 1)] for name in names}
    return replace(
        scores,
        topic_accuracy=_accuracy([pair for at, pair in pairs.items() if not is_unnamed(examples[at])]),
        unnamed_topic_accuracy=_accuracy([pair for at, pair in pairs.items() if is_unnamed(examples[at])]),
        topic_f1_by_topic={name: score_matches(*own)[2] for name, own in sides.items() if any(own)} or None,
    )


def _accuracy(pairs: Sequence[tuple[str | None, str | None]]) -> float | None:
    return sum(true == given for true, given in pairs) / len(pairs) if pairs else None


def _plain(name: str) -> str:
    return " ".join(words_of(name))
