"""Which spellings are one aspect: those that differ by case, by a plural, or by a user's synonyms."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from unicodedata import normalize

from charas_fast.data.example import quote
from charas_fast.data.source import open_source

# These only propose a singular, and a plural folds onto one that was really seen. TextBlob's singulariser, which has
# to pick one, gives "glas", "bu" and "py".
_PLURAL_ENDINGS = [
    (re.compile(ending), singular)
    for ending, singular in [
        (r"(?<=\w[^\W\ds])s$", ""),  # not after a digit: a T14s is no T14
        (r"(?<=\w\w)ies$", "y"),
        (r"(?:(?<=\w[sxzo])|(?<=[cs]h))es$", ""),
        (r"(?<=ni|wi|li)ves$", "fe"),
        (r"(?<=el|al|oa|ea|ar)ves$", "f"),
        (r"men$", "man"),
        (r"^mice$", "mouse"),
        (r"^feet$", "foot"),
        (r"^children$", "child"),
    ]
]
_COMMENT = re.compile(r"\s#(\s.*)?$")  # not C#, nor room #5
_NOT_PLURALS = {"canvas", "dos", "goods", "gps", "https", "ios", "lens", "means", "news", "ups", "xps"}
_NAMES = {"Beats", "Numbers", "Pages", "Teams", "Windows"}  # plurals too, but not with a capital


def fold(spelling: str) -> str:
    return " ".join(normalize("NFKC", spelling).casefold().split())


def read_synonyms(path: Path) -> dict[str, str]:
    """From lines such as `price: cost, bill`, each folded term's name. A name is one of its own terms."""
    names: dict[str, str] = {}
    lines: dict[str, int] = {}
    with open_source(path) as source:
        for number, line in source.filled_lines():
            if line.startswith("#"):
                continue
            name, _, listed = (" ".join(part.split()) for part in _COMMENT.sub("", line).partition(":"))
            terms = [term.strip() for term in listed.split(",") if term.strip()]
            if not name or not terms or ":" in listed or "," in name:
                raise source.error(
                    number, f"expected one name and its synonyms, as in 'price: cost, bill', not {quote(line)}"
                )
            for term in (name, *terms):
                if fold(taken := names.setdefault(fold(term), name)) != fold(name):
                    cause = f"{quote(term)} already belongs to {quote(taken)}, on line {lines[fold(term)]}"
                    raise source.error(number, f"{cause}; an aspect can have only one name")
                lines.setdefault(fold(term), number)
    return names


def widen(terms: Sequence[str], synonyms: Mapping[str, str]) -> list[str]:
    """The terms to look for, with what would be counted under them: their synonyms, singulars and regular plurals."""
    names = {synonyms[form] for term in terms for form in _numbers(term) if form in synonyms}
    wanted = [*terms, *(term for term, name in synonyms.items() if name in names)]
    return list(dict.fromkeys([*wanted, *(form for term in wanted for form in _numbers(term))]))


def _numbers(spelling: str) -> Iterator[str]:
    """The spelling, folded, and what it may be in the singular and the plural. Not all of these are words."""
    term = fold(spelling)
    yield term
    # Two letters before "es" are likelier another word: toes, uses.
    yield from (singular for singular in _singulars(spelling) if len(singular) > 2 or singular + "s" == term)
    yield from (plural for plural in (term + "s", term + "es", term[:-1] + "ies") if term in _singulars(plural))


def merge(spellings: Mapping[str, str], synonyms: Mapping[str, str]) -> dict[str, str]:
    """For each folded aspect, given its commonest spelling, the folded aspect that it is counted under."""
    seen = {**{term: term for term in synonyms}, **spellings}

    def forms(term: str) -> Iterator[str]:
        """The term, then with one plural fewer at each step."""
        yield term
        while term := next((singular for singular in _singulars(seen[term]) if singular in seen), ""):
            yield term

    names = {form: name for term, name in synonyms.items() for form in forms(term)} | dict(synonyms)
    merged = {}
    for term in spellings:
        steps = list(forms(term))
        merged[term] = next((fold(names[form]) for form in steps if form in names), steps[-1])
    return merged


def _singulars(spelling: str) -> Iterator[str]:
    """What the spelling may be with one of its words in the singular, folded: `glasses of wine`, `drinks menu`."""
    words = fold(spelling).split()
    kept = _NOT_PLURALS | {word.casefold() for word in spelling.split() if word in _NAMES}
    for at, word in reversed(list(enumerate(words))):
        for ending, singular in _PLURAL_ENDINGS if word not in kept else ():
            if ending.search(word):
                yield " ".join([*words[:at], ending.sub(singular, word), *words[at + 1 :]])
