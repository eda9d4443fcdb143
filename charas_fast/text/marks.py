"""What a text's examples teach about its opinions and their aspects."""

from collections import defaultdict
from collections.abc import Sequence

from charas_fast.data import Example
from charas_fast.data.aspects import locate
from charas_fast.text.mentions import pieces_at
from charas_fast.text.opinions import Links
from charas_fast.text.pairings import Planner
from charas_fast.text.passages import Passage
from charas_fast.text.plans import Plan
from charas_fast.text.template import Pieces


def links_of(examples: Sequence[Example], plans: Sequence[Plan], planner: Planner) -> dict[Pieces, Links]:
    """What is marked in each passage that the plans read. A text's examples are taken to mark all that it says."""
    of_text = defaultdict(list)
    for example in examples:
        of_text[example.text].append(locate(example))
    links = {}
    for example, plan in zip(examples, plans, strict=True):
        shift = planner.pieces_skipped(planner.tokenise(example))
        for (passage,) in plan.rows:
            if passage.pieces not in links:
                links[passage.pieces] = _links(of_text[example.text], passage, shift, planner)
            shift += len(passage.pieces)
    return links


def is_passed_over(example: Example) -> bool:
    """Whether it is a neutral aspect about which nothing is said: one to judge if it is given, but not to find."""
    return example.opinions == () and example.label == "neutral"


def _links(examples: Sequence[Example], passage: Passage, shift: int, planner: Planner) -> Links:
    """The passage starts at the piece `shift` of the examples' text."""
    characters = planner.featuriser.tokenise(examples[0].text)[1]

    def words(start: int | None, end: int | None) -> range | None:
        if start is None or end is None:
            return None
        pieces = pieces_at(characters, start, end)
        found = passage.words_at(range(pieces.start - shift, pieces.stop - shift))
        return range(found[0], found[-1] + 1) if found else None

    aspects, pairs = [], []
    for example in examples:
        if (aspect := words(example.start, example.end)) and not is_passed_over(example):
            aspects.append(aspect)
        pairs += [(aspect, span) for _, start, end in example.opinions or () if (span := words(start, end))]
    marks_opinions = all(example.opinions is not None for example in examples)
    return Links(list(dict.fromkeys(aspects)), list(dict.fromkeys(pairs)) if marks_opinions else None)
