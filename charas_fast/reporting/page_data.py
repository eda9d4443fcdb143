"""The reviews that a page carries for its script: all of them, or of a large input a random sample."""

import random
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from charas_fast.reporting.groups import in_order
from charas_fast.reporting.label_scale import REQUESTS
from charas_fast.reporting.mentions import sentences_of
from charas_fast.reporting.quotes import Span, shorten
from charas_fast.reporting.reasons import NO_REASON
from charas_fast.reporting.shown_text import as_typed, group_label, inline, month_name
from charas_fast.reporting.study import Study
from charas_fast.reporting.tally import Review, Tally

# About what a page of 5 MB holds.
MOST_MENTIONS, _MOST_CHARACTERS = 20_000, 3_000_000
_OF_EACH_GROUP = 50  # reviews that are added to a sample, so that a small group has some too
_MOST_GROUPS, _LONGEST_NAME = 5_000, 200
_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")  # of JavaScript's strings


def sample_size(tally: Tally) -> int:
    excess = max(1, tally.mentions / MOST_MENTIONS, tally.characters / _MOST_CHARACTERS)
    return min(tally.read, max(1, int(tally.read / excess)))


def all_groups(study: Study) -> list[str]:
    """Those that can be chosen: every one, unless there are thousands, as in a column of ids."""
    ordered = in_order(study.tally.reviews) if study.groups else []
    return [name for at, name in enumerate(ordered) if at < _MOST_GROUPS or name in study.groups]


def page_data(study: Study) -> dict[str, Any]:
    """Reviews and mentions name their sides, topics, aspects, groups and periods by places in these lists, or by -1."""
    tally, sides = study.tally, study.reasons.sides
    groups = {name: at for at, name in enumerate(all_groups(study))}
    topics = {subject.name: at for at, subject in enumerate(study.topics)}
    aspects = {subject.name: at for at, subject in enumerate([*study.aspects, study.unnamed])}
    reasons: dict[int, tuple[int, str]] = {}

    def listed(review: Review, added_for: list[str] | None) -> list[Any]:
        text, mentions = review.text, []
        sentences, wide = sentences_of(text), [found.start() for found in _TWO_UNITS.finditer(text)]

        def in_units(*spans: Span) -> list[int]:
            return [at + bisect_left(wide, at) for span in spans for at in span]

        for group, mention in review.mentions():
            name = study.name_of(mention)
            said = [pair for pair in study.reasons.of_mention(mention, name, text) if pair[1] != NO_REASON]
            for side, reason in said:
                reasons[reason] = sides.index(side), _shown(study.reasons.phrase(reason))
            own_sides = [tally.scale.side_of[mention.label], *[REQUESTS] * mention.is_request]
            places = topics.get(mention.topic or "", -1), aspects.get(name, -1), groups.get(group, -1)
            spans = in_units(mention.passage(text, sentences), mention.span or (0, 0), *mention.opinions)
            mentions.append([[*map(sides.index, own_sides)], *places, [reason for _, reason in said], spans])
        own_groups = [groups[name] for name in review.groups if name in groups]
        only_for = None if added_for is None else [groups[name] for name in added_for]
        dated = review.month, month_name(review.month), study.cell_of(review, "")[1]
        return [as_typed(text), own_groups, only_for, *dated, review.stars, mentions]

    reviews = [listed(*carried) for carried in _carried(tally, [*groups])]
    shown = {*study.groups[: len(study.groups) - bool(study.pooled)]}
    names: dict[str, Iterable[str]] = {"sides": sides, "topics": topics, "periods": study.periods}
    names["groups"] = [group_label(tally.axes.by or "", name) for name in groups]
    names["aspects"] = [*(subject.name for subject in study.aspects), "general remarks"]
    return {key: [*map(_shown, own)] for key, own in names.items()} | {
        "reviews": reviews,
        "reasons": reasons,
        "sizes": [tally.reviews[name] for name in groups],
        "pooled": [at for name, at in groups.items() if name not in shown],
        "total": tally.read,
    }


def _carried(tally: Tally, groups: list[str]) -> Iterator[tuple[Review, list[str] | None]]:
    """Each with None if it is in the sample of all reviews, or else with the groups whose own samples it is in."""
    draw, size = random.Random(0), sample_size(tally)
    chosen = set(draw.sample(range(tally.read), size))
    most = min(_OF_EACH_GROUP, max(1, size // 2 // (len(groups) or 1)))
    added = {name: set(draw.sample(range(tally.reviews[name]), min(most, tally.reviews[name]))) for name in groups}
    seen: Counter[str] = Counter()
    for at, review in enumerate(tally.log):
        added_for = [name for name in review.groups if seen[name] in added.get(name, ())]
        for name in review.groups:
            seen[name] += 1
        if at in chosen or added_for:
            yield review, None if at in chosen else added_for


def _shown(text: str) -> str:
    return inline(shorten(text, _LONGEST_NAME))
