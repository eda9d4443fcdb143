"""Finds the themes in what was found, and names each by a phrase from its own mentions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from charas_fast.data.term_lists import fold, is_listable
from charas_fast.text.arrays import Floats
from charas_fast.text.tags import load_lexicon
from charas_fast.topics.aspect_spellings import merge
from charas_fast.topics.aspect_words import MEASURES, WHOLES, head_of
from charas_fast.topics.matching import Remark
from charas_fast.topics.subject import Subject
from charas_fast.topics.vectors import Meanings, unit, words_of

_TERMS, _EXAMPLES, _MOST_THEMES = 300, 10, 14  # the commonest words that are looked at, and the most that a theme lists
_LIKE = 0.37  # the mean cosine from which two groups of words are one theme
_USUAL_THEMES, _LEAST_MENTIONS, _LEAST_SHARE = 6, 3, 0.006  # Past the usual number, a theme needs so many mentions.
_VERDICTS = ("good", "bad", "great", "terrible", "disappointing", "love", "recommend", "okay", "very")
_UNTELLING = WHOLES, MEASURES, {"bit", "different", "few", "little", "lot", "lots", "many", "much", "other", "several"}
_A_VERDICT = 0.4  # the likeness to one of those from which a word says how good, and not in what


def propose_topics(meanings: Meanings, remarks: Iterable[Remark], subject: Subject) -> dict[str, list[str]]:
    """Each theme's name and example terms, commonest first."""
    phrases: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by their main word
    qualities = Counter[str]()
    for remark in remarks:
        if remark.aspect and not subject.is_meant(remark.aspect):
            for head in head_of(remark.aspect):
                phrases[head][remark.aspect] += 1
        else:
            qualities.update(_qualities(remark))
    common = sorted(phrases, key=lambda head: -phrases[head].total())[:_TERMS]
    singular = merge({head: head for head in common}, {})
    counts, is_english = Counter[str](), 2 * sum(head in load_lexicon() for head in common) > len(common)
    for head in common:
        if not (is_english and _is_name(head, phrases[head])):
            counts[singular[head]] += phrases[head].total()
    said = [word for word, _ in qualities.most_common(_TERMS // 3) if word not in subject.kinds]
    verdicts = (_vectors(meanings, said) @ _vectors(meanings, _VERDICTS).T).max(1)
    counts.update({word: qualities[word] for word, like in zip(said, verdicts, strict=True) if like < _A_VERDICT})

    words = [word for word, _ in counts.most_common() if is_listable(word) and len(word) > 1]
    groups = _grouped(_vectors(meanings, words), np.array([counts[word] for word in words]))
    themes = sorted(
        ([words[at] for at in sorted(own)] for own in groups), key=lambda own: -sum(map(counts.__getitem__, own))
    )
    least = max(_LEAST_MENTIONS, _LEAST_SHARE * counts.total())
    kept = [
        own
        for at, own in enumerate(themes[:_MOST_THEMES])
        if at < _USUAL_THEMES or sum(map(counts.__getitem__, own)) >= least
    ]
    spellings = {
        word: sum((phrases[head] for head in common if singular[head] == word), Counter[str]()) for word in words
    }
    named = {_theme_name(own, counts, spellings): own for own in kept}
    return {name: [word for word in own if word != name][:_EXAMPLES] for name, own in named.items()}


def _qualities(remark: Remark) -> Iterator[str]:
    """Where an aspect does not say what is judged, its opinions' adjectives and nouns may: `crowded`, `bugs`."""
    lexicon = load_lexicon()
    for word in (word for opinion in remark.opinions or () for word in words_of(opinion.text)):
        if lexicon.get(word, "") in ("JJ", "NN", "NNS", "VBN") and not any(word in own for own in _UNTELLING):
            yield word


def _is_name(head: str, spellings: Counter[str]) -> bool:
    """A brand or a person: no word of the lexicon, and nearly always with one capital."""
    plain = sum(count for spelling, count in spellings.items() if {head, head.upper()} & {*spelling.split()})
    return head not in load_lexicon() and plain < 0.1 * spellings.total()


def _theme_name(words: Sequence[str], counts: Counter[str], spellings: Mapping[str, Counter[str]]) -> str:
    """It must head complaints and praise alike: `comfort` and not `comfortable`, or else `easy or hard`."""
    lexicon, (first, *others) = load_lexicon(), words
    if lexicon.get(first, "").startswith(("JJ", "VBN")) and 2 * spellings[first].total() < counts[first]:
        noun = next((word for word in others[:_EXAMPLES] if lexicon.get(word, "").startswith("NN")), None)
        return noun or " or ".join(words[:2])
    rivals = [word for word in others[:1] if 2 * counts[word] > counts[first] and word[:4] != first[:4]]
    return " and ".join(_name(word, spellings[word]) for word in (first, *rivals))


def _name(head: str, spellings: Counter[str]) -> str:
    """Its commonest phrase, if that is a third of its mentions: `battery life`, but not `lounge staff`."""
    folded = Counter[str]()
    for spelling, count in spellings.items():
        folded[fold(spelling)] += count * (is_listable(spelling) and WHOLES.isdisjoint(words_of(spelling)))
    return next((phrase for phrase, count in folded.most_common(1) if 3 * count >= spellings.total()), head)


def _vectors(meanings: Meanings, words: Sequence[str]) -> Floats:
    return unit(np.concatenate([meanings.widened(meanings.plain(words)), meanings.as_read(words)], axis=1))


def _grouped(vectors: Floats, counts: np.ndarray) -> list[list[int]]:
    """Average linkage, in which a word weighs as the root of its count."""
    groups, weights, likeness = [[at] for at in range(len(vectors))], np.sqrt(counts), vectors @ vectors.T
    np.fill_diagonal(likeness, -np.inf)
    while likeness.max(initial=0) >= _LIKE:
        one, other = np.unravel_index(likeness.argmax(), likeness.shape)
        likeness[one] = likeness[:, one] = np.average(likeness[[one, other]], 0, weights[[one, other]])
        likeness[other] = likeness[:, other] = -np.inf
        weights[one] += weights[other]
        groups[one], groups[other] = groups[one] + groups[other], []
    return [*filter(None, groups)]
