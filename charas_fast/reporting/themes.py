"""Without topics from the user, a report finds the reviews' themes and counts by those."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from random import Random
from typing import NamedTuple

from charas_fast.engines.protocol import Engine
from charas_fast.inference.answers import Answers
from charas_fast.spool import Spool
from charas_fast.topics.matching import Remark, TopicMatcher
from charas_fast.topics.proposals import propose_topics
from charas_fast.topics.subject import Subject
from charas_fast.topics.vectors import Meanings

_SAMPLE = 5000  # reviews, drawn from all of the input
_LEAST_REVIEWS = 30  # Among fewer, the aspects themselves are as quick to read.


class Themed(NamedTuple):
    chunks: Iterator[Answers]
    counted: Mapping[str, Sequence[str]]  # the topics that their rows have, with their terms
    found: dict[str, list[str]]


def under_themes(chunks: Iterable[Answers], engine: Engine, own_names: Sequence[str]) -> Themed:
    """All the chunks are read first."""
    kept, sample, random, seen = Spool[Answers](block=1), list[list[Remark]](), Random(0), 0
    for answers in chunks:
        kept.append(answers)
        remarks, offsets = answers.remarks(), answers.offsets.tolist()
        ends = accumulate(len([*run]) for _, run in groupby(answers.questions.texts))  # A review may have several rows.
        for own in (remarks[offsets[start] : offsets[end]] for start, end in pairwise([0, *ends])):
            if (seen := seen + 1) <= _SAMPLE:
                sample.append(own)
            elif (at := random.randrange(seen)) < _SAMPLE:
                sample[at] = own
    subject = Subject(
        [(own[0].text, [remark.aspect for remark in own if remark.aspect]) for own in sample if own], own_names
    )
    meanings = Meanings(engine)
    themes = propose_topics(meanings, (remark for own in sample for remark in own), subject)
    if seen < _LEAST_REVIEWS or len(themes) < 2:
        return Themed(iter(kept), {}, themes)
    matcher = TopicMatcher(meanings, themes)
    return Themed((answers.under(matcher) for answers in kept), themes, themes)
