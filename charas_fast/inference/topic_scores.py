"""Scores topics against the categories of labelled examples."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

from charas_fast.arguments import argument
from charas_fast.data.example import Example, is_bare, is_unnamed, quote
from charas_fast.errors import InputError
from charas_fast.inference.meanings import words_of
from charas_fast.inference.metrics import Scores, score_matches

logger = logging.getLogger(__name__)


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
