"""Proposes topics from the aspects that were found, and writes them as a file to edit."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from charas_fast.data.drafts import drafting
from charas_fast.data.example import quote
from charas_fast.data.term_lists import fold, is_listable, term_line
from charas_fast.data.topics import read_topics
from charas_fast.errors import InputError
from charas_fast.inference.predictor import Predictor
from charas_fast.inference.topics import term_vectors

_HEADER = "# A topic a line: its name, then example terms. Edit this file, and pass it back with --topics."


def propose_topics(predictor: Predictor, counts: Mapping[str, int]) -> dict[str, list[str]]:
    """Up to 12 topics with example terms, commonest first, from aspects' spellings and their counts."""
    folded = Counter[str]()
    for spelling, count in counts.items():
        folded[fold(spelling)] += count
    terms = [term for term, _ in folded.most_common(300) if is_listable(term)]
    if not terms:
        return {}
    vectors = term_vectors(predictor.engine, terms)
    heads: dict[int, list[str]] = {}
    for at, term in enumerate(terms):
        near = max(heads, key=lambda head: vectors[head] @ vectors[at], default=None)
        if near is not None and vectors[near] @ vectors[at] > 0.35:
            heads[near].append(term)
        elif len(heads) < 12:
            heads[at] = []
    return {terms[head]: own[:8] for head, own in heads.items()}


def write_topics(topics: Mapping[str, Iterable[str]], path: str | os.PathLike[str]) -> None:
    """Write the file that `topics=` and `--topics` read. One that is there is replaced."""
    lists = read_topics(topics)
    for name, terms in lists.items():
        if unfit := [term for term in (name, *terms) if not is_listable(term)]:
            raise InputError(
                f"a file of topics cannot hold {quote(unfit[0])}: commas, colons and # have a meaning there"
            )
    lines = [_HEADER, *(term_line(name, terms) for name, terms in lists.items())]
    with drafting(Path(path)) as draft:
        draft.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
