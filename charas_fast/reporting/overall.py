"""Puts the mentions of the thing that is reviewed in a row of their own, so that they swell no topic."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice

from charas_fast.data.term_lists import fold
from charas_fast.reporting.mentions import Mention
from charas_fast.reporting.tally import Review, Tally
from charas_fast.text.tags import load_lexicon
from charas_fast.topics.aspect_spellings import widen
from charas_fast.topics.aspect_words import CATCH_ALLS, WHOLES, head_of
from charas_fast.topics.subject import SAMPLE, Subject
from charas_fast.topics.vectors import words_of

_LEAST_TAKEN = 10  # mentions


def count_with_overall(
    tally: Tally, reviews: Iterable[Review], topics: Mapping[str, Sequence[str]], names: Sequence[str]
) -> None:
    """`topics` has each one's terms, which stay under it. `names` are the user's for the thing."""
    first = list(islice(reviews := iter(reviews), SAMPLE))
    subject = Subject([(own.text, [m.aspect for _, m in own.mentions() if m.aspect]) for own in first], names)
    overall = next((name for name in topics if fold(name) in CATCH_ALLS), CATCH_ALLS[0])
    listed = {fold(term): name for name, own in topics.items() for term in widen([name, *own], {})}

    @lru_cache(1 << 16)
    def is_whole(aspect: str, group: str = "") -> bool:
        if fold(aspect) in listed:
            return False
        is_meant = listed.keys().isdisjoint(head_of(aspect)) and subject.is_meant(aspect)
        return is_meant or subject.is_named(aspect) or _names_its_group(aspect, group)

    pairs = Counter(
        (head, m.topic) for own in first for _, m in own.mentions() if m.aspect for head in head_of(m.aspect)
    )
    heads = Counter(head for head, _ in pairs.elements())
    # A topic that gets most of a word's mentions gets them for that word, as `gameplay` gets `game`.
    taken = {pair for pair, count in pairs.items() if count >= _LEAST_TAKEN and 2 * count > heads[pair[0]]}

    def placed(text: str, group: str, mention: Mention) -> Mention:
        """The topic of `a dirty lounge`, or of `a noisy blender`, is its opinion's, and stands."""
        if not mention.aspect or not is_whole(mention.aspect, group):
            return mention
        if mention.topic and any(
            own in WHOLES and (own, mention.topic) not in taken for own in head_of(mention.aspect)
        ):
            return mention
        said = (word for opinion in mention.opinion_words(text) for word in words_of(opinion))
        return mention._replace(topic=next(filter(None, map(listed.get, said)), overall))

    def regrouped(review: Review) -> Iterator[tuple[str, list[Mention]]]:
        return ((group, [placed(review.text, group, one) for one in own]) for group, own in review.groups.items())

    for review in chain(first, reviews):
        tally.add_review(review._replace(groups=dict(regrouped(review))) if topics else review)
    tally.mark_overall(lambda name: name == overall or is_whole(name))


def _names_its_group(aspect: str, group: str) -> bool:
    """As `Emirates` does in a review of that airline, but not `Food` in the group `food`."""
    words = words_of(aspect)
    return words == words_of(group) and not all(map(load_lexicon().__contains__, words))
