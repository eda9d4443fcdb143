"""Reads the marks that reviews/README.md and feedback/README.md describe.

`python -m bench.general.marked FILE` checks a file.
"""

import re
import sys
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

from charas_fast import Example, Opinion

_MARK = re.compile(
    r"\[(?P<aspect>[^][{}|]+)(?:\|(?P<number>\d+|[-+=]))?\]|\{(?P<opinion>[^][{}|]+)\|(?P<verdict>[\d,]*[-+=!])\}"
)
BARE = ":"
_LABELS = {"+": "positive", "-": "negative", "=": "neutral", "!": "negative"}


class Mark(NamedTuple):
    start: int
    end: int
    tag: str  # `1` for an aspect, `1,2-` for an opinion, `:-` for a bare answer, and nothing for a mention

    @property
    def label(self) -> str | None:
        """The side of an opinion or of a bare answer."""
        return _LABELS.get(self.tag[-1:])

    @property
    def is_opinion(self) -> bool:
        return self.label is not None and not self.tag.startswith(BARE)


class MarkedText(NamedTuple):
    text: str
    question: str | None = None
    marks: tuple[Mark, ...] = ()

    @property
    def line(self) -> str:
        """What `parse` reads."""
        line = self.text
        for mark in reversed(self.marks):
            inside = line[mark.start : mark.end] + (mark.tag and f"|{mark.tag.removeprefix(BARE)}")
            line = line[: mark.start] + (f"{{{inside}}}" if mark.is_opinion else f"[{inside}]") + line[mark.end :]
        return (f"{self.question} :: " if self.question else "") + line.replace("\n", "¶")

    @property
    def examples(self) -> list[Example]:
        """A text with no marks gives an example with no label: it has nothing to find."""
        examples, opinions, aspects = [], defaultdict(list), {}
        example = partial(Example, self.text, None, question=self.question)
        for mark in self.marks:
            start, end, tag = mark
            opinion = Opinion(self.text[start:end], start, end)
            if mark.is_opinion and tag[:-1]:
                for number in tag[:-1].split(","):
                    opinions[number, tag[-1]].append(opinion)
            elif mark.is_opinion:
                examples.append(example(label=mark.label, opinions=[opinion], request=tag == "!"))
            elif mark.label:
                examples.append(example(start, end, label=mark.label, opinions=(), request=False))
            elif tag:
                aspects[tag] = start, end
            else:
                examples.append(example(start, end, label="neutral", opinions=()))
        for (number, sign), own in opinions.items():
            examples.append(example(*aspects[number], label=_LABELS[sign], opinions=own, request=sign == "!"))
        return examples or [example(opinions=())]


def parse(line: str) -> MarkedText:
    question, _, body = line.replace("¶", "\n").rpartition(" :: ")
    text = _MARK.sub(lambda mark: mark["aspect"] or mark["opinion"], body)
    marks, removed = [], 0
    for found in _MARK.finditer(body):
        words, start = found["aspect"] or found["opinion"], found.start() - removed
        tag = found["number"] or found["verdict"] or ""
        marks.append(Mark(start, start + len(words), BARE + tag if found["number"] in _LABELS else tag))
        removed += len(found[0]) - len(words)
    numbers = [mark.tag for mark in marks if mark.tag.isdigit()]
    judged = {number for mark in marks if mark.is_opinion and mark.tag[:-1] for number in mark.tag[:-1].split(",")}
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"two aspects have one number: {line}")
    if re.search(r"[][{}|]", question + text) or set(numbers) != judged:
        raise ValueError(f"a mark is broken, or an aspect and its opinion do not meet: {line}")
    return MarkedText(text, question or None, tuple(marks))


def unmarked(line: str) -> list[Example]:
    return parse(line).examples


def read_marked(file: Path) -> list[Example]:
    return [example for line in file.read_text(encoding="utf-8").splitlines() if line for example in unmarked(line)]


if __name__ == "__main__":
    print(Counter(example.label for example in read_marked(Path(sys.argv[1]))))
