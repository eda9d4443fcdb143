"""Puts the mentions of the thing that is reviewed in a row of their own, so that they swell no topic."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice

from charas_fast.data.term_lists import fold
from charas_fast.reporting.mentions import Mention
from charas_fast.reporting.tally import Review, Tally
from charas_fast.text.tags import load_lexicon
from charas_fast.topics.aspect_words import CATCH_ALLS, WHOLES, head_of
from charas_fast.topics.subject import SAMPLE, Subject
from charas_fast.topics.vectors import words_of


def count_with_overall(
    tally: Tally, reviews: Iterable[Review], topics: Mapping[str, Sequence[str]], names: Sequence[str]
) -> None:
    """`topics` has each one's terms, which stay under it. `names` are the user's for the thing."""
    first = list(islice(reviews := iter(reviews), SAMPLE))
    subject = Subject([(own.text, [m.aspect for _, m in own.mentions() if m.aspect]) for own in first], names)
    overall = next((name for name in topics if fold(name) in CATCH_ALLS), CATCH_ALLS[0])
    listed = {fold(term) for name, terms in topics.items() for term in (name, *terms)}

    @lru_cache(1 << 16)
    def moves(aspect: str, group: str, has_topic: bool) -> bool:
        """The topic of `a dirty lounge` is its opinion's, and stands."""
        head = head_of(aspect)
        if fold(aspect) in listed or not listed.isdisjoint(head) or (has_topic and not WHOLES.isdisjoint(head)):
            return False
        return subject.is_meant(aspect) or _names_its_group(aspect, group)

    def placed(group: str, mention: Mention) -> Mention:
        is_moved = mention.aspect and moves(mention.aspect, group, mention.topic is not None)
        return mention._replace(topic=overall) if is_moved else mention

    def regrouped(review: Review) -> Iterator[tuple[str, list[Mention]]]:
        return ((group, [placed(group, own) for own in mentions]) for group, mentions in review.groups.items())

    for review in chain(first, reviews):
        tally.add_review(review._replace(groups=dict(regrouped(review))) if topics else review)
    tally.mark_overall(lambda name: name == overall or (fold(name) not in listed and subject.is_meant(name)))


def _names_its_group(aspect: str, group: str) -> bool:
    """As `Emirates` does in a review of that airline, but not `Food` in the group `food`."""
    words = words_of(aspect)
    return words == words_of(group) and not all(map(load_lexicon().__contains__, words))
