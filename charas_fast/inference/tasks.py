"""What a model can be asked about: an aspect, a pair of texts or a text, in the languages that it knows."""

import logging
from collections.abc import Iterable, Sequence

from charas_fast.arguments import argument
from charas_fast.data import Example
from charas_fast.data.aspects import locate
from charas_fast.data.example import is_unnamed, lacks_place, quote
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.text.languages import ENGLISH, is_for_english, is_multilingual, name_languages, outside_among
from charas_fast.text.tokens import Tokeniser

logger = logging.getLogger(__name__)

HOW_TO_MARK = "mark one, as in 'The [B-ASP]fan[E-ASP] is loud'"

_HAS = {"aspect": "has an aspect", "pair": "has a text_pair", "text": "has no aspect or text_pair"}


def task_of(example: Example) -> str:
    if example.aspect is not None or is_unnamed(example):
        return "aspect"
    return "text" if example.text_pair is None else "pair"


def common_task(examples: Iterable[Example], source: str) -> str:
    """The one task of a data set."""
    first_of: dict[str, Example] = {}
    for example in examples:
        first_of.setdefault(task_of(example), example)
    if len(first_of) > 1:
        kinds = ", and ".join(f"{quote(example.text)} {_HAS[task]}" for task, example in first_of.items())
        raise InputError(f"{source} mixes kinds of example, and a model learns one: {kinds}")
    return next(iter(first_of))


def check_task(example: Example, task: str | None, *, takes_terms: bool = False) -> None:
    """Refuse an example of another kind than the model was trained on, if that is known.

    `takes_terms` says that the caller's job can look for terms, for the advice.
    """
    if task is not None and task_of(example) != task:
        subject = _subject(task, takes_terms)
        raise InputError(f"{quote(example.text)} {_HAS[task_of(example)]}, but the model judges {subject}")


def check_question(question: str | None, traits: ModelTraits) -> None:
    """A model that never met one would take it for a part of the text."""
    if question and not traits.reads_questions:
        raise InputError(
            f"this model has not learnt to read a text with its question, such as {quote(question)}; leave the "
            'question out, or use "general" or a model that was trained on texts with questions'
        )


def admitted(example: Example, traits: ModelTraits) -> Example:
    """The example, if the model can judge it; with its aspect's offsets, if the pairing needs them."""
    check_task(example, traits.task)
    check_question(example.question, traits)
    return locate(example) if traits.pairing == "span" else example


def answerable(examples: Sequence[Example], pairing: str | None, source: str, *, skip: bool) -> Sequence[Example]:
    """The examples that the pairing can read. The others are an error, or with `skip`, are counted and left out."""
    lost = [example for example in examples if lacks_place(example)] if pairing == "span" else []
    if not lost:
        return examples
    finding = f"{len(lost)} aspects of {source} are not in their texts, such as {quote(lost[0].aspect)}"
    if not skip or len(lost) == len(examples):
        raise InputError(
            f'{finding}, and the pairing "span" needs them there; '
            f"leave them out with {argument('skip_bad_rows', True)}, "
            f"or train with {argument('pairing', 'joint')} (which cannot find aspects)"
        )
    logger.warning("%s; they are left out", finding)
    return [example for example in examples if not lacks_place(example)]


def unreadable_among(texts: Sequence[str], traits: ModelTraits, tokeniser: Tokeniser) -> list[int]:
    """The places of the texts in another language, if the model is known to read English alone.

    One that finds opinions and has no record of its languages is `general`, or has learnt on from it.
    """
    is_english = traits.languages == ENGLISH or (traits.languages is None and traits.finds_opinions)
    foreign = list(outside_among(texts, ENGLISH)) if is_english else []
    return foreign if foreign and is_for_english(tokeniser) else []


class LanguageWatch:
    """Warns, once, when a model is given text that is plainly not in its language."""

    def __init__(self) -> None:
        self._is_done = False

    def check(self, texts: Sequence[str], traits: ModelTraits, tokeniser: Tokeniser) -> None:
        learnt = traits.languages
        if self._is_done or (at := next(outside_among(texts, learnt or ENGLISH), None)) is None:
            return
        self._is_done, text = True, texts[at]
        if learnt and is_multilingual(tokeniser):
            outlook = "its encoder knows many languages, but it does worse in one that it was not trained on"
        elif learnt:
            outlook = "its answers for such text mean little, however sure they look"
        elif is_for_english(tokeniser):
            outlook = "unless it was trained on that language, its answers for such text mean little"
        else:  # It has no record of its languages, and its encoder gives no hint.
            return
        # The server's log withholds a message's arguments, so only the text is one.
        either, both = (name_languages(learnt or ENGLISH, joint).replace("%", "%%") for joint in ("or", "and"))
        cause = f"this model learnt from {both}" if learnt else "this model's encoder is for English"
        logger.warning(f"some text is not {either}, such as %s, and {cause}; {outlook}", quote(text))


def a_finding_model() -> str:
    return f"a model trained with {argument('find_aspects', True)}"


def _subject(task: str, takes_terms: bool) -> str:
    if task != "aspect":
        return "pairs of texts" if task == "pair" else "whole texts"
    if takes_terms:
        return f"aspects: {HOW_TO_MARK}, or name some with {argument('aspects')}; {a_finding_model()} finds them itself"
    return f"aspects: give each text one; {a_finding_model()} also has Predictor.find, for texts alone"
