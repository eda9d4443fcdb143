"""Files of names and their terms, a line each: `price: cost, bill`. Synonyms and topics are both written so."""

import re
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from charas_fast.data.example import quote
from charas_fast.data.source import open_source

_COMMENT = re.compile(r"\s#(\s.*)?$")  # not C#, nor room #5


def fold(spelling: str) -> str:
    return " ".join(normalize("NFKC", spelling).casefold().split())


def read_term_lists(path: Path, kind: str = "synonyms", *, needs_terms: bool = True) -> dict[str, list[str]]:
    """Each name's terms as they are spelt, without the name. `kind` is what a message calls them.

    A name may have several lines, but a term has only one name.
    """
    lists: dict[str, list[str]] = {}
    owners: dict[str, tuple[str, int]] = {}
    with open_source(path) as source:
        for number, line in source.filled_lines():
            if line.startswith("#"):
                continue
            name, _, listed = (" ".join(part.split()) for part in _COMMENT.sub("", line).partition(":"))
            terms = [term.strip() for term in listed.split(",") if term.strip()]
            if not name or (needs_terms and not terms) or ":" in listed or "," in name:
                raise source.error(
                    number, f"expected one name and its {kind}, as in 'price: cost, bill', not {quote(line)}"
                )
            for term in (name, *terms):
                taken, first = owners.setdefault(fold(term), (name, number))
                if fold(taken) != fold(name):
                    cause = f"{quote(term)} already belongs to {quote(taken)}, on line {first}"
                    raise source.error(number, f"{cause}; an aspect can have only one name")
            lists.setdefault(owners[fold(name)][0], []).extend(terms)
    return lists


def is_listable(term: str) -> bool:
    """Whether a line can hold it, as a name or as a term, so that it is read back unchanged."""
    has_marks = "," in term or ":" in term or term.startswith("#") or _COMMENT.search(f"{term} ")
    return bool(term) and term == " ".join(term.split()) and term.isprintable() and not has_marks


def term_line(name: str, terms: Iterable[str]) -> str:
    return f"{name}: {', '.join(terms)}".rstrip()
