"""Which word of an aspect says what it is, and the English words that say little of that."""

import re
from collections.abc import Container

from charas_fast.topics.vectors import words_of

# These say how much or how good, and leave it to another word to say of what: `wine selection`, `quality of service`.
MEASURES = {
    *("amount", "assortment", "choice", "choices", "lack", "level", "number", "offer", "offering", "offerings"),
    *("option", "options", "quality", "range", "selection", "selections", "standard", "supply", "variety"),
}
# After another word, these leave it to that one: `smoking room`, `dining area`.
PLACES = {"area", "areas", "corner", "facilities", "facility", "room", "rooms", "section", "space", "zone"}
# These stand for all that a review is about, whatever that is.
VAGUE = {
    "anything",
    "everything",
    "experience",
    "nothing",
    "something",
    "stuff",
    "things",
    "item",
    "one",
    "overall",
    "place",
    "product",
    "purchase",
    "stay",
    "thing",
    "visit",
}
# These often do, and then it is their opinions that say which topic is meant: `a dirty hotel`.
WHOLES = VAGUE | {
    *("airline", "app", "application", "book", "cafe", "class", "company", "computer", "course", "device", "film"),
    *("flight", "game", "hospital", "hostel", "hotel", "laptop", "lounge", "lounges", "movie", "novel", "resort"),
    *("restaurant", "school", "shop", "spot", "store", "tour", "trip", "unit", "university"),
}
CATCH_ALLS = ("overall", "general")  # topics' names

_AFTER_HEAD = re.compile(r"[,/&(]|\s(?:of|for|in|on|at|with|and|or)\s", re.IGNORECASE)


def head_of(aspect: str, named: Container[str] = ()) -> list[str]:
    """The word that says what the aspect is, if one does. Any word does that the topics have `named`."""
    parts = (
        [own for own in words_of(part) if own in named or own not in MEASURES] for part in _AFTER_HEAD.split(aspect)
    )
    words = next(filter(None, parts), [])
    return [own for own in words if own in named or own not in PLACES][-1:] or words[-1:]
