"""Scores a model on labelled examples."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from charas_fast.arguments import argument
from charas_fast.chunking import chunked
from charas_fast.data.example import Example, is_bare, quote
from charas_fast.data.ingest import read_all
from charas_fast.data.options import ReadOptions
from charas_fast.engines.choice import read_settings
from charas_fast.errors import InputError
from charas_fast.inference.metrics import Scores, check_labels, score, score_matches, warn_if_untaught
from charas_fast.inference.predictor import Predictor
from charas_fast.inference.tasks import answerable
from charas_fast.terminal import track

_TEXTS_AT_ONCE, _CHARACTERS_AT_ONCE = 512, 1_000_000


def evaluate(model: str, load: Callable[[], Predictor], data: str, options: ReadOptions) -> Scores:
    """Score a model on a file, or on a named set's test part. `load` is called once the data has passed its checks."""
    settings = read_settings(model)
    finds_aspects = bool(settings.get("finds_aspects"))
    examples = read_all(data, replace(options, require_labels=True, for_finding=finds_aspects), "test")
    whole = next((example for example in examples if is_bare(example) and example.label is not None), None)
    if whole and settings.get("task") == "aspect":
        cause = f"{data} labels the whole of {quote(whole.text)}, but the model judges aspects"
        raise InputError(f"{cause}; if a column holds them, name it with {argument('columns', {'aspect': 'NAME'})}")
    predictor = load()
    asked = answerable(examples, predictor.engine.traits.pairing, data, skip=options.skip_bad_rows)
    return score_examples(predictor, asked, data)


def score_examples(predictor: Predictor, examples: Sequence[Example], source: str) -> Scores:
    """The labels of the given aspects; and if the model finds aspects, those that it finds in the examples' texts.

    An example without a label counts for finding alone.
    """
    labelled = [example for example in examples if example.label is not None]
    if not labelled:
        raise InputError(f"{source} has no labelled aspect to score")
    try:
        check_labels(labelled, predictor.labels, source)
    except InputError as error:
        label_map = argument("label_map", {"OLD": "NEW"})
        raise InputError(f"{error}. Say which of these each one means with {label_map}") from None
    predicted = [prediction.label for prediction in track(predictor.stream(labelled), "scoring", len(labelled))]
    scores = score([str(example.label) for example in labelled], predicted, predictor.labels)
    scores = _with_finding(scores, predictor, examples) if predictor.finds_aspects else scores
    warn_if_untaught(scores, source)
    return scores


def _with_finding(scores: Scores, predictor: Predictor, examples: Sequence[Example]) -> Scores:
    texts = list(dict.fromkeys(example.text for example in examples))
    chunks = list(chunked(texts, len, _TEXTS_AT_ONCE, _CHARACTERS_AT_ONCE))
    found = {
        (aspect.text, aspect.start, aspect.end): aspect.label
        for chunk in track(chunks, "finding", len(chunks))
        for aspects in predictor.find(chunk)
        for aspect in aspects
    }
    true = {(example.text, example.start, example.end): example.label for example in examples if example.aspect}
    # A span with no true label, such as a conflict, is neither right nor wrong under any label.
    unjudged = {span for span, label in true.items() if label is None}
    pairs = ({pair for pair in spans.items() if pair[0] not in unjudged} for spans in (true, found))
    return replace(scores.with_spans(set(true), set(found)), span_label_f1=score_matches(*pairs)[2])
