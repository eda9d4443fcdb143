"""Draws the texts that `train --start-from` rehearses, from the invented ones that `general` learns from.

    python -m bench.general.rehearsal

A stopped run that rehearses them cannot be resumed once they have changed.
"""

import csv
from pathlib import Path
from random import Random

from bench.general.feedback.texts import VALIDATION_KINDS, WRITTEN, label_files, read_files
from charas_fast.data.example import text_key
from charas_fast.training.rehearsal import SHIPPED_TEXTS

_FEEDBACK, _REVIEWS = 750, 900


def main() -> None:
    feedback = read_files(file for file in label_files(WRITTEN) if file.stem not in VALIDATION_KINDS)
    reviews, random = read_files(label_files(Path(__file__).with_name("reviews"))), Random(0)
    drawn = random.sample(feedback, _FEEDBACK) + random.sample(reviews, _REVIEWS)
    with SHIPPED_TEXTS.open("w", encoding="utf-8", newline="") as file:
        rows = dict.fromkeys(text_key(text.marked) for text in drawn)
        csv.writer(file, lineterminator="\n").writerows([("text", "question"), *rows])


if __name__ == "__main__":
    main()
