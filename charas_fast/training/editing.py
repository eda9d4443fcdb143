"""Changes a text while its examples' offsets follow."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from charas_fast.data.aspects import find_candidates, locate
from charas_fast.data.example import Example, Opinion, judged_span, text_key
from charas_fast.text.sentences import sentence_around
from charas_fast.text.typed_forms import Edit


def by_text(examples: Iterable[Example]) -> list[list[Example]]:
    groups = defaultdict(list)
    for example in examples:
        groups[text_key(example)].append(example)
    return list(groups.values())


def edited(examples: Sequence[Example], edits: Iterable[Edit]) -> list[Example]:
    """A text's examples after edits that do not overlap. A span takes in a replacement, but no insertion at an end."""
    edits, text = sorted(edits), examples[0].text
    for start, end, new in reversed(edits):
        text = text[:start] + new + text[end:]

    def moved(start: int, end: int) -> tuple[int, int]:
        first, last = start, end
        for edit in edits:
            growth = len(edit.text) - (edit.end - edit.start)
            first += growth if edit.end <= start else min(edit.start - start, 0)
            last += growth + max(edit.end - end, 0) if edit.start < end else 0
        return first, last

    def follow(example: Example) -> Example:
        spans = [moved(start, end) for _, start, end in example.opinions or ()]
        opinions = example.opinions and [Opinion(text[start:end], start, end) for start, end in spans]
        if example.start is None or example.end is None:
            return replace(example, text=text, opinions=opinions)
        start, end = moved(example.start, example.end)
        return replace(example, text=text, aspect=None, start=start, end=end, opinions=opinions)

    return [follow(example) for example in examples]


def within(example: Example, start: int, end: int) -> Example:
    """The example in a part of its text that holds its aspect. Opinions outside that part are left behind."""
    opinions = example.opinions and [
        Opinion(words, first - start, last - start)
        for words, first, last in example.opinions
        if start <= first and last <= end
    ]
    first, last = (None if at is None else at - start for at in (example.start, example.end))
    return replace(example, text=example.text[start:end], start=first, end=last, opinions=opinions)


def narrowed(example: Example, *, any_language: bool = False) -> Example:
    """The example with only the sentence that is judged. With no place in its text, it stays whole."""
    if example.aspect and example.start is None and find_candidates(example.text, example.aspect):
        example = locate(example)
    if (judged := judged_span(example)) is None:
        return example
    return within(example, *sentence_around(example.text, *judged, any_language=any_language))
