"""An aspect and its opinion as a phrase that stands alone, and which of those are one reason. The rules are English."""

import re
from collections.abc import Container, Hashable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple
from unicodedata import normalize

from charas_fast.reporting.label_scale import REQUESTS
from charas_fast.text.cleaning import without_markup
from charas_fast.text.tags import load_lexicon, look_up


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_DEGREES = _set(
    "absolutely completely exceptionally extremely fairly highly incredibly kinda painfully particularly quite rather "
    "really relatively slightly somewhat sorta totally truly unbelievably utterly very"
)
# These give a degree only before a quality: "pretty dirty", but "pretty view".
_MAYBE_DEGREES = _set("awfully bit far little most much pretty real so super tad terribly way")
_ARTICLES = _set("a an the")
_UNTELLING = _ARTICLES | _set("am are be been being did do does is of too was were")
_ASKING = _set(
    "add can could expect for get good great have hope i i'd if it kindly like love must need nice ought please prefer "
    "see should some there they to us want we wish would you"
)
_NEGATIONS = _set("no non not")
_AMOUNTS = _set("enough few fewer less many more much no")
_MEASURES = _set("amount assortment choice choices lack number options range selection shortage variety")
_FACETS = _set("access area connection facilities quality speed")  # "slow wifi speed" is "slow wifi".
_AFTER_ITS_NOUN = _set("absent afraid available lacking okay ok")
_PRONOUNS = _set("he her him i it she that them these they this those we you")
# The reviewer does these to the thing: "don't like the decor".
_TAKES_IT = _set("avoid buy dislike enjoy enjoyed hate hated like liked love loved recommend stand understand")
# The words of each line give one reason.
_ALIKE = """
bad worse worst poor terrible awful horrible dreadful lousy appalling abysmal atrocious dire pathetic disappointing
good better best great excellent amazing awesome fantastic wonderful superb outstanding brilliant nice lovely
average mediocre ordinary unremarkable uninspiring
choice selection range variety options assortment
limited meagre meager sparse minimal scant scarce
crowded overcrowded crammed
small tiny cramped
big large huge spacious roomy
dirty filthy grubby unclean grimy
clean spotless immaculate
rude impolite unfriendly surly arrogant discourteous
friendly welcoming polite courteous pleasant
expensive overpriced pricey costly
noisy loud
slow sluggish laggy
fast quick speedy prompt
old outdated shabby
boring dull tedious
difficult hard tough
confusing unclear vague
tasty delicious yummy
bland tasteless flavourless flavorless
comfortable comfy
bug buggy glitch glitchy
toilet bathroom restroom washroom lavatory loo
seat chair
drink beverage
wifi internet wireless
improve improvement
"""

_MISTAGGED = re.compile(r"fun|pretty|\w+(?:ggy|chy|ppy|nky)")  # adjectives, such as buggy
_WORD = re.compile(r"[^\s!-&(-/:-@[-`{-~‘“”–—…]+")
_NOT = re.compile(r"\b(?:(ca)n(?:no|'?)t|(\w+)n't|(do|does|did|is|are|was|were|could|would|should)nt)\b")
_RESPELLINGS = [  # in order. What they leave need not be a word.
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"'s?$", ""),
        (r"(?<=\w\w)ie[sd]$", "y"),
        (r"(?<=\w[^\W\dsu])s$|(?<=menu)s$", ""),
        (r"(?<=\w{3})(?:ed|ing)$", ""),
        (r"(?<=\w{3})our(?=$|ful|ite|less|able)", "or"),
        (r"(?<=\w\wt)re$", "er"),
        (r"(?<=\w{3})e$", ""),
        (r"([b-df-hj-np-tv-z])\1", r"\1"),
        (r"(?<=\w)z", "s"),
    )
]


class Wording(NamedTuple):
    """What a mention says, in its review's words."""

    side: str
    aspect: str  # empty if none is named
    opinion: str
    joint: str | None = None  # what stands between them, if the opinion leads straight to the aspect
    topic: str | None = None

    @property
    def about(self) -> str:
        """A "choice" is a choice of something."""
        return f"{self.aspect} of {self.topic}" if self.topic and self.aspect.lower() in _MEASURES else self.aspect


def reason_keys(wordings: Sequence[Wording], wholes: Container[str] = ()) -> list[Hashable]:
    """Equal for wordings that differ only in degree, case, spelling, inflection, order or synonyms.

    `wholes` are the aspects that stand for the thing reviewed, which a wording may also leave out: `crowded (lounge)`.
    """
    parts = [(_core(wording.about), _words(wording.opinion)) for wording in wordings]
    phrases = {words for both in parts for words in both}
    known = {_stem(word) for words in phrases for word in words}
    stems = {words: frozenset(_stems(words, known)) for words in phrases}
    asking = frozenset(map(_stem, _ASKING))
    of_whole = {(one.side, one.topic, stems[_words(one.opinion)]) for one in wordings if one.aspect in wholes}

    def key(wording: Wording, about: tuple[str, ...], opinion: tuple[str, ...]) -> Hashable:
        said = stems[opinion] - asking if wording.side == REQUESTS else stems[opinion]
        is_whole = wording.aspect in wholes if about else (wording.side, wording.topic, stems[opinion]) in of_whole
        if is_whole and said:
            return wording.side, said, "of the whole"
        return wording.side, (stems[about] | said) or wording.opinion.casefold()

    return [key(wording, *both) for wording, both in zip(wordings, parts, strict=True)]


def aspect_key(wording: Wording) -> Hashable:
    """Equal for wordings about one thing, and empty if they name none."""
    return frozenset(map(_stem, _core(wording.about)))


def only_asks(opinion: str) -> bool:
    """As "wish" does, which does not say for what."""
    return _ASKING.issuperset(_words(opinion))


def phrase(wording: Wording) -> str:
    """Such as "rude staff", "limited choice of food", "wifi does not work" or "lounge: no windows"."""
    about, words = " ".join(_shown_words(wording.about)), _without_degrees(_shown_words(wording.opinion))
    opinion, lower = " ".join(words), [word.lower().replace("’", "'") for word in words]
    if not (about and opinion) or {*map(_stem, _words(about))} <= {*map(_stem, _words(opinion))}:
        return opinion or about
    tags = ["JJ" if _MISTAGGED.fullmatch(word) else tag for word, tag in zip(lower, look_up(lower), strict=True)]
    if about in _PRONOUNS:
        return f"{about}{'' if tags[0] in ('VBZ', 'VBD', 'MD') else ':'} {opinion}"
    if lower[-1] in _MEASURES and not _MEASURES & set(about.split()):
        return f"{opinion} of {about}"
    is_attribute = len(words) <= 2 and all(map(_is_quality, tags)) and not tags[-1].startswith("RB")
    is_attribute &= lower[0] not in ("too", "not", "never") and lower[-1] not in _AFTER_ITS_NOUN
    if is_attribute or lower[-1] in ("of", "quality", *_TAKES_IT) or (lower[-1] in _AMOUNTS and len(words) <= 2):
        return f"{opinion} {about}"
    if wording.joint is not None:
        return " ".join([opinion, *wording.joint.lower().split(), about])
    is_predicate = tags[0].startswith(("VB", "MD", "RB")) or "'t" in lower[0] or not tags[-1].startswith("NN")
    return f"{about}{'' if is_predicate and lower[0] != 'no' else ':'} {opinion}"


def _is_quality(tag: str) -> bool:
    return tag.startswith(("JJ", "RB", "VBN", "VBG"))


def _shown_words(text: str) -> list[str]:
    return [*map(_uncapitalised, re.sub('["“”]', "", without_markup(text).text).split())]


def _uncapitalised(word: str) -> str:
    """A name keeps its capitals, and so does "BA"."""
    is_short = word.isupper() and len(word) <= 2 and word != "NO"
    return word.lower() if word.lower() in load_lexicon() and not is_short else word


def _without_degrees(words: Sequence[str]) -> list[str]:
    kept = list(words[-1:])
    for word in reversed(words[:-1]):
        lower, following = word.lower(), kept[0].lower()
        is_degree = lower in _DEGREES or (lower in _MAYBE_DEGREES and _is_quality(look_up([following])[0]))
        if not is_degree:
            kept.insert(0, word)
    return kept[1:] if len(kept) > 1 and kept[0].lower() in _ARTICLES else kept


@lru_cache(1 << 14)
def _words(text: str) -> tuple[str, ...]:
    """Those that tell one reason from another."""
    plain = re.sub("[\u0300-\u036f]", "", normalize("NFKD", without_markup(text).text.casefold()))
    plain = _NOT.sub(lambda found: f"{'can' if found[1] else found[2] or found[3]} not", plain.replace("’", "'"))
    return tuple(word for word in _without_degrees(_WORD.findall(plain)) if word not in _UNTELLING)


def _core(aspect: str) -> tuple[str, ...]:
    words = _words(aspect)
    return words[:-1] if len(words) > 1 and words[-1] in _FACETS else words


def _stems(words: Sequence[str], known: Container[str]) -> Iterator[str]:
    """Two words are one if somebody wrote them as one: `leg room`."""
    at = 0
    while at < len(words):
        joined = _stem("".join(words[at : at + 2]))
        is_one = at + 1 < len(words) and len(words[at + 1]) > 1 and words[at] not in _NEGATIONS and joined in known
        yield joined if is_one else _stem(words[at])
        at += 1 + is_one


@lru_cache(1 << 16)
def _stem(word: str) -> str:
    """Of the word, or of the first of its synonyms."""
    return _synonyms().get(stem := _own_stem(word), stem)


@cache
def _synonyms() -> dict[str, str]:
    lines = map(str.split, _ALIKE.strip().splitlines())
    return {_own_stem(word): _own_stem(words[0]) for words in lines for word in words}


def _own_stem(word: str) -> str:
    if word.endswith(("er", "est")) and word not in ("better", "best") and load_lexicon().get(word) in ("JJR", "JJS"):
        word = re.sub(r"(i?)e(?:r|st)$", lambda found: "y" * len(found[1]), word)
    for pattern, replacement in _RESPELLINGS:
        word = pattern.sub(replacement, word)
    return word
