"""What a model's labels say about liking, as far as their names tell."""

import re
from collections.abc import Mapping, Sequence

from charas_fast.data.example import fold_label
from charas_fast.data.labels import is_number, rating

COMPLAINTS, PRAISE, REQUESTS = "Complaints", "Praise", "Requests"

_POLARITIES = {"positive": 2, "neutral": 0, "negative": -2}
_GRADES = {"very positive": 2, "positive": 1, "neutral": 0, "negative": -1, "very negative": -2}


class Scale:
    """The labels from best to worst, then those that are neither, such as `conflict`.

    A label's tone runs from 2 down to -2. It has none unless it names a polarity or a rating out of five.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        names = {label: re.sub(r"[\s_-]+", " ", fold_label(label).casefold()) for label in labels}
        ratings = {label: found for label in labels if (found := rating(label))}
        stars = {label: count for label, (count, most) in ratings.items() if 1 <= count <= 5 and most in (None, 5)}
        # Bare numbers may be mere indices, unless they are just 1 to 5.
        if len(stars) == len(labels) and (len(stars) == 5 or not any(map(is_number, labels))):
            self.tones = {label: count - 3 for label, count in stars.items()}
        else:
            known = _GRADES if {"very positive", "very negative"} & set(names.values()) else _POLARITIES
            self.tones = {label: known[name] for label, name in names.items() if name in known}
        self.labels = sorted(labels, key=lambda label: -self.tones.get(label, -3))
        self.liking = [label for label in self.labels if self.tones.get(label, 0) > 0]
        self.disliking = [label for label in self.labels if self.tones.get(label, 0) < 0]
        # Quotes and reasons are shown by side. A label that is on neither is a side of its own.
        self.sides = {name: side for name, side in ((COMPLAINTS, self.disliking), (PRAISE, self.liking)) if side}
        self.sides |= {f"“{label}”": [label] for label in self.labels if not self.tones.get(label)}
        self.side_of = {label: name for name, side in self.sides.items() for label in side}

    def likes(self, counts: Mapping[str, int]) -> int:
        return sum(counts.get(label, 0) for label in self.liking)

    def dislikes(self, counts: Mapping[str, int]) -> int:
        return sum(counts.get(label, 0) for label in self.disliking)

    def balance(self, counts: Mapping[str, int]) -> int:
        return self.likes(counts) - self.dislikes(counts)
