"""Two sets that no model here learns from, as sentences with the sides and categories of their opinions.

MEMD-ABSA is by Cai et al. (2023), and EduRABSA by Hua et al. (2025).
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

from bench.corpora import as_typed, corpus_file
from charas_fast import Example
from charas_fast.data.example import fold_label
from charas_fast.text.sentences import split_sentences

MEMD_DOMAINS = ("Books", "Laptop", "Restaurant")


class Judged(NamedTuple):
    text: str
    opinions: set[tuple[str, str]]  # each one's label and category

    @property
    def labels(self) -> set[str]:
        return {label for label, _ in self.opinions}


def memd(domain: str, part: str = "Test") -> list[Judged]:
    rows = json.loads(corpus_file(f"memd/{domain}/{part}.json").read_bytes())
    return [
        Judged(
            as_typed([Example(row["raw_words"])])[0].text,
            {(fold_label(quad["sentiment"]), quad["category"]) for quad in row["quadruples"]},
        )
        for row in rows
    ]


def edurabsa(*, by_sentence: bool) -> Iterator[Judged]:
    """Its opinions have no offsets. By sentence, a review is left out unless each lies in exactly one of them."""
    for review in json.loads(corpus_file("edurabsa/DEV_TEST_Merged_ASQE_N2500.json").read_bytes()).values():
        whole, quads = review["text"], review["Quadruplets"]
        texts = [whole[start:end] for start, end in split_sentences(whole)] if by_sentence else [whole]
        if not by_sentence or all(sum(quad["opinion"] in text for text in texts) == 1 for quad in quads):
            for text in texts:
                own = (quad for quad in quads if not by_sentence or quad["opinion"] in text)
                yield Judged(text, {(fold_label(quad["sentiment"]), quad["category"]) for quad in own})
