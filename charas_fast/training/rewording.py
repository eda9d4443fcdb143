"""Rewords training texts by rule, so that a model must find the words that judge each aspect.

Most training sentences judge all their aspects alike, and a model can pass by taking the mood of the whole text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from charas_fast.data import Example
from charas_fast.data.aspects import has_unspaced
from charas_fast.data.example import is_bare
from charas_fast.text.arrays import sizes_of
from charas_fast.text.sentences import split_all
from charas_fast.text.typed_forms import Edit
from charas_fast.training.editing import by_text, edited

OPPOSITE_LABELS = {"positive": "negative", "negative": "positive"}

# Words of praise, then of blame, that can stand in each other's places.
_ADJECTIVES = """
good great fine decent nice solid: bad poor lousy mediocre inferior unsatisfactory
excellent amazing awesome fantastic wonderful superb outstanding terrific fabulous: terrible awful horrible dreadful
perfect flawless: imperfect flawed faulty defective
best: worst
better: worse
fast quick speedy prompt snappy: slow sluggish
easy simple straightforward: difficult complicated awkward
beautiful gorgeous lovely attractive stylish sleek elegant: ugly unattractive hideous clunky
happy pleased satisfied impressed delighted: unhappy displeased dissatisfied disappointed annoyed
comfortable comfy cozy: uncomfortable cramped
friendly polite courteous attentive: unfriendly rude impolite inattentive
helpful useful handy: unhelpful useless
delicious tasty yummy flavorful: tasteless bland disgusting inedible
fresh: stale
clean spotless: dirty filthy
quiet: noisy
reliable dependable stable: unreliable unstable
sturdy durable: flimsy fragile
affordable inexpensive reasonable: expensive overpriced unreasonable
clear crisp: unclear blurry fuzzy
accurate: inaccurate
convenient: inconvenient
responsive: unresponsive
efficient: inefficient
effective: ineffective
pleasant enjoyable: unpleasant annoying frustrating
impressive: unimpressive disappointing
interesting exciting engaging: boring dull tedious
"""
_OTHERS = """
love enjoy adore: hate dislike
loved enjoyed liked: hated disliked
loves enjoys: hates dislikes
perfectly flawlessly beautifully nicely: poorly badly terribly
"""

_LONG_WORD = re.compile(r"\b[A-Za-z]{4,}\b")
_APOSTROPHE = re.compile(r"(?<=[a-zA-Z])['’](?=[a-z])")
_PUNCTUATION = re.compile(r"(?<=[a-zA-Z])[.,!]+(?= |$)")
_SLIP_SHARE = 0.1  # of the long words

_LAST_STOP = re.compile(r"[\s.!。！]*$")
_CAPITALISED = re.compile(r"[A-Z](?=[a-z]+\b| [a-z])(?<!I(?= ))")
_JOINTS = (", but ", " but ", ", and ", " and ", ". ", ". ")
_MARKS, _WIDE_MARKS = (". ", ", "), ("。", "，")  # the joints of other languages


def _opposites(table: str) -> Iterator[tuple[str, tuple[str, list[str]]]]:
    for line in table.strip().splitlines():
        praise, blame = (side.split() for side in line.split(":"))
        yield from ((word, ("positive", blame)) for word in praise)
        yield from ((word, ("negative", praise)) for word in blame)


_WORDS = dict(_opposites(_ADJECTIVES + _OTHERS.lstrip()))  # each one's label, and its opposites
_NEGATABLE = dict(_opposites(_ADJECTIVES)).keys() - {"best", "worst", "worse"}
_VERB_NEGATIONS = {"love": "don't like", "enjoy": "do not enjoy", "loved": "did not like", "liked": "didn't like"}
_JUDGING = re.compile(rf"\b(?a:{'|'.join(_WORDS)})\b", re.IGNORECASE)  # Unicode would take a Turkish İ for an i.
_HEDGED = re.compile(r"n['’]t\b|\b(?:not?|never|but|than|although|though|however|if|except|without|wish|only)\b", re.I)
_AFTER_BE = re.compile(r"(?:\b(?:is|are|was|were|am)|['’][sm]) (?P<degree>(?:very|really|so|pretty|super) )?$", re.I)
_ARTICLE = re.compile(r"\b[aA]n? $")
_MOST_WORDS = 25  # A longer text is apt to judge in other words too.


def reversed_opinion(examples: Sequence[Example], random: Random) -> list[Example]:
    """One text's examples with an opinion reversed, or as they were if no rule applies."""
    text, judged = examples[0].text, [example for example in examples if example.label is not None]
    if examples[0].question or any(example.request for example in examples):  # Its side is not in its words alone.
        return list(examples)
    if judged and all(example.opinions is not None for example in judged):
        changing, words = _one_marked(judged, random)
    else:
        is_plain = len(judged) == len(examples) and len(text.split()) <= _MOST_WORDS and not _HEDGED.search(text)
        changing, words = judged, list(_JUDGING.finditer(text)) if is_plain else []
    labels = {*(example.label for example in changing), *(_WORDS[word[0].casefold()][0] for word in words)}
    names_aspect = any((e.start or 0) < word.end() and word.start() < (e.end or 0) for e in examples for word in words)
    if not words or len(labels) > 1 or names_aspect:
        return list(examples)
    flipped = [replace(e, label=OPPOSITE_LABELS[str(e.label)]) if e in changing else e for e in examples]
    return edited(flipped, [edit for word in words for edit in _reversal(word, random)])


def _one_marked(examples: Sequence[Example], random: Random) -> tuple[list[Example], list[re.Match[str]]]:
    """An example whose opinions are all known words, with those that share them, and the words."""
    for example in random.sample(examples, len(examples)):
        text, opinions = example.text, example.opinions or ()
        words = [_JUDGING.search(text, start, end) for _, start, end in opinions]
        is_plain = not any(_HEDGED.search(text, max(start - 12, 0), end) for _, start, end in opinions)
        is_short = all(len(opinion.text.split()) <= 2 for opinion in opinions)
        sharing = [other for other in examples if _share_words(other, example)]
        if opinions and all(words) and is_plain and is_short and all(other.opinions == opinions for other in sharing):
            return sharing, list({word.start(): word for word in words if word}.values())
    return [], []


def _share_words(one: Example, other: Example) -> bool:
    return any(a.start < b.end and b.start < a.end for a in one.opinions or () for b in other.opinions or ())


def _reversal(found: re.Match[str], random: Random) -> list[Edit]:
    word, before = found[0].casefold(), found.string[: found.start()]
    if word in _NEGATABLE and (be := _AFTER_BE.search(before)) and random.random() < 0.5:
        degree = be["degree"] or ""
        return [Edit(found.start() - len(degree), found.end(), f"not {degree.replace('pretty ', '')}{found[0]}")]
    is_negated = word in _VERB_NEGATIONS and random.random() < 0.5
    new = _VERB_NEGATIONS[word] if is_negated else random.choice(_WORDS[word][1])
    edits = [Edit(*found.span(), new.capitalize() if found[0].istitle() else new)]
    if article := _ARTICLE.search(before):
        takes_n = new[0] in "aeiou" and not new.startswith("use")
        edits.append(Edit(article.start(), article.end() - 1, article[0][0] + "n" * takes_n))
    return edits


def carelessly_typed(examples: Sequence[Example], random: Random) -> list[Example]:
    """One text's examples with one habit: slips of the finger, no punctuation, or one case throughout."""
    habit = random.choice((_slips, _slips, _no_punctuation, _no_apostrophes, _one_case))
    return edited(examples, habit(examples, random))


def _slips(examples: Sequence[Example], random: Random) -> Iterator[Edit]:
    for word in _LONG_WORD.finditer(examples[0].text):
        if random.random() < _SLIP_SHARE:
            at = random.randrange(1, len(word[0]) - 1)
            one, other = word[0][at], word[0][at + 1]
            slip = random.choice((other + one, other, one + one + other))  # swapped, dropped, doubled
            yield Edit(*word.span(), word[0][:at] + slip + word[0][at + 2 :])


def _no_punctuation(examples: Sequence[Example], random: Random) -> Iterator[Edit]:
    starts = {at for e in examples for at in (e.start, *(opinion.start for opinion in e.opinions or ()))}
    marks = (mark for mark in _PUNCTUATION.finditer(examples[0].text) if starts.isdisjoint(range(*mark.span())))
    yield from (Edit(*mark.span(), "") for mark in marks)
    yield from _no_apostrophes(examples, random)


def _no_apostrophes(examples: Sequence[Example], _: Random) -> Iterator[Edit]:
    starts = {at for e in examples for at in (e.start, *(opinion.start for opinion in e.opinions or ()))}
    return (Edit(*mark.span(), "") for mark in _APOSTROPHE.finditer(examples[0].text) if mark.start() not in starts)


def _one_case(examples: Sequence[Example], random: Random) -> Iterator[Edit]:
    case = random.choice((str.lower, str.upper))
    letters = enumerate(examples[0].text)
    return (Edit(at, at + 1, case(letter)) for at, letter in letters if letter.isascii() and case(letter) != letter)


@dataclass(frozen=True)
class Rewording:
    """The shares are those of `Recipe`. Texts that are not all English are joined by marks alone, and never reversed:
    in German, "fast perfekt" has no opposite in "slow".
    """

    join_share: float = 0
    reverse_share: float = 0
    typo_share: float = 0
    is_english: bool = True

    def __bool__(self) -> bool:
        return bool(self.join_share or self.reverse_share or self.typo_share)

    def __call__(self, examples: Sequence[Example], random: Random) -> list[Example]:
        """A batch's examples, as many as before. Their aspects must have offsets."""
        texts = by_text(examples)
        reverse_share = self.reverse_share if self.is_english else 0
        texts = [reversed_opinion(text, random) if random.random() < reverse_share else text for text in texts]
        if random.random() < self.join_share:  # All of a batch or none, so that its rows stay of one length.
            texts = _in_pairs(texts, random, self.is_english)
        texts = [carelessly_typed(text, random) if random.random() < self.typo_share else text for text in texts]
        return [example for text in texts for example in text]


def joined(first: Sequence[Example], second: Sequence[Example], joint: str) -> list[Example]:
    """Two sentences' examples in one text."""
    left, right = first[0].text, second[0].text
    last_marked = max(end or 0 for e in first for end in (e.end, *(opinion.end for opinion in e.opinions or ())))
    cut = _LAST_STOP.search(left, last_marked).start()  # type: ignore[union-attr]
    if not joint.startswith(".") and _CAPITALISED.match(right) and right[0].lower() != right[0]:
        second = edited(second, [Edit(0, 1, right[0].lower())])
    return [
        *edited(first, [Edit(cut, len(left), joint + second[0].text)]),
        *edited(second, [Edit(0, 0, left[:cut] + joint)]),
    ]


def _in_pairs(texts: list[list[Example]], random: Random, is_english: bool) -> list[list[Example]]:
    """Each sentence joined to another. Those that mark opinions go together, or the pair would not mark them all."""
    sentences: list[list[Example]] = []
    others: list[list[Example]] = []
    counts = sizes_of(split_all([text[0].text for text in texts], any_language=not is_english).offsets)
    for text, count in zip(texts, counts.tolist(), strict=True):
        can_join = count == 1 and not text[0].question and all(is_bare(e) or e.aspect or e.opinions for e in text)
        (sentences if can_join else others).append(text)
    random.shuffle(sentences)
    sentences.sort(key=lambda text: text[0].opinions is None)
    pairs = []
    for first, second in zip(sentences[::2], sentences[1::2], strict=False):
        joints = _JOINTS if is_english else _WIDE_MARKS if has_unspaced(first[0].text) else _MARKS
        pairs.append(joined(first, second, random.choice(joints)))
    return [*pairs, *sentences[2 * len(pairs) :], *others]
