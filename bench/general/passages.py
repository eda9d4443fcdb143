"""Brings the public sets nearer to one another, and to what a user asks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from charas_fast import Example
from charas_fast.data.example import is_bare
from charas_fast.text.sentences import split_sentences
from charas_fast.text.tags import tag_words
from charas_fast.training.editing import within

WISH = re.compile(
    r"\b(?:wish|please|should (?:have|be|add)|(?:would|'d) (?:be|have been) (?:nice|better|great)"
    r"|could (?:use|be better)|would (?:have )?(?:like|prefer|love)d?|needs (?:a|to|more|some)"
    r"|hope (?:they|the dev\w*)|if only)\b",
    re.IGNORECASE,
)
_PRONOUN = re.compile(r"(?:it|its|they|them|he|him|she|her|this|that|these|those|one|ones|this one)", re.IGNORECASE)
_MEMBER = r"(?:the )?((?:(?!and\b)[A-Za-z]+ ){0,1}(?!and\b)[A-Za-z]+)"
_LIST = re.compile(rf"(?:{_MEMBER}, )?(?:{_MEMBER}, )?{_MEMBER},? (?:and|&) {_MEMBER}", re.IGNORECASE)
_REFERS_BACK = re.compile(r"(?:It|Its|They|Their|He|His|She|Her)\b")
_WORD = re.compile(r"[A-Za-z]+(?:['’-][A-Za-z]+)*|\S")


def in_passages(review: Sequence[Example], *, follows_pronouns: bool) -> Iterator[list[Example]]:
    """A review's sentences. An opinion whose aspect is in another is about nothing named.

    ROAST links an opinion to a name anywhere in the review, and DMASTE seldom leaves the sentence. With
    `follows_pronouns`, a sentence that starts with one stays with the sentence before it.
    """
    text = review[0].text
    spans: list[tuple[int, int]] = []
    for start, end in split_sentences(text):
        spans.append((spans.pop()[0] if spans and follows_pronouns and _REFERS_BACK.match(text, start) else start, end))
    for start, end in spans:
        examples = []
        for example in review:
            own = [opinion for opinion in example.opinions or () if opinion.start < end and start < opinion.end]
            if own and (own[0].start < start or end < own[-1].end or example.label is None):
                break
            if own and example.aspect and start <= (example.start or 0) and (example.end or 0) <= end:
                examples.append(within(example, start, end))
            else:
                each = (Example(text, label=example.label, opinions=[opinion]) for opinion in own)
                examples += [within(unnamed, start, end) for unnamed in each]
        else:
            yield list(dict.fromkeys(replace(e, category=None) for e in examples)) or [
                Example(text[start:end], opinions=())
            ]


def hides_an_aspect(passage: Sequence[Example]) -> bool:
    """Whether an opinion about nothing named has a noun in it, as "blurry image" does. DMASTE would name that noun."""
    unnamed = (opinion for example in passage if example.aspect is None for opinion in example.opinions or ())
    return any(any(_nouns(passage[0].text, start, end)) for _, start, end in unnamed)


def hides_a_request(examples: Sequence[Example]) -> bool:
    """Whether a sentence has the words of a wish, and is not marked as a complaint. The sets often pass one over."""
    text = examples[0].text
    complaints = [opinion.start for e in examples if e.label == "negative" for opinion in e.opinions or ()]
    wishing = (span for span in split_sentences(text) if WISH.search(text, *span)) if WISH.search(text) else ()
    return any(not any(start <= at < end for at in complaints) for start, end in wishing)


def with_plain_aspects(examples: Sequence[Example]) -> list[Example]:
    """With a pronoun as no aspect, and "food and service" as two."""
    plain: list[Example] = []
    for example in examples:
        aspect, start = example.aspect or "", example.start or 0
        if _PRONOUN.fullmatch(aspect):
            unnamed = replace(example, aspect=None, start=None, end=None)
            plain += [replace(unnamed, opinions=[opinion]) for opinion in example.opinions or ()]
        elif (listed := _LIST.fullmatch(aspect)) and example.start is not None and _lists_nouns(listed):
            spans = [listed.span(at) for at, member in enumerate(listed.groups(), 1) if member]
            plain += [replace(example, aspect=None, start=start + first, end=start + last) for first, last in spans]
        else:
            plain.append(example)
    return plain


def _lists_nouns(listed: re.Match[str]) -> bool:
    """Not "black and white prints"."""
    heads = [member.lower().split()[-1] for member in listed.groups() if member]
    return all(tag.startswith("NN") for tag in tag_words(heads, "lexicon"))


def with_mention(review: Sequence[Example], random: Random) -> list[Example]:
    """With a noun from a sentence that has no opinion, as a neutral aspect. The sets mark next to none."""
    text, opinions = review[0].text, [opinion for example in review for opinion in example.opinions or ()]
    judged = {word.lower() for example in review for word in _WORD.findall(example.aspect or "")}
    plain = [(a, b) for a, b in split_sentences(text) if not any(o.start < b and a < o.end for o in opinions)]
    nouns = [(a, b) for span in plain for a, b in _nouns(text, *span) if judged.isdisjoint(text[a:b].lower().split())]
    if not nouns:
        return list(review)
    start, end = random.choice(nouns)
    return [*(e for e in review if not is_bare(e)), Example(text, None, start, end, label="neutral", opinions=())]


def _nouns(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    words = list(_WORD.finditer(text, start, end))
    tags = tag_words([word[0] for word in words], "lexicon")
    is_noun = (
        tag.startswith("NN") and word[0].isalpha() and len(word[0]) > 2 for word, tag in zip(words, tags, strict=True)
    )
    for run in re.finditer("N+", "".join("-N"[flag] for flag in is_noun)):
        yield words[run.start()].start(), words[run.end() - 1].end()
