"""Counts the labelled feedback, or runs a step of labelling it."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from bench.general.feedback.agreement import HOLDS, SECOND, agreement, sample
from bench.general.feedback.choosing import choose, choose_by_hints
from bench.general.feedback.sources import LABELLED, Place
from bench.general.feedback.texts import (
    CONTRASTS,
    LATER,
    Feedback,
    label_files,
    read_feedback,
    read_files,
    real_text,
    store,
    with_marks,
    write_unmarked,
)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.general.feedback", description=__doc__)
    steps = parser.add_subparsers(dest="step")
    for name, purpose in {
        "choose": "write real texts to be marked, and their places beside them",
        "store": "store the chosen texts' marks, once they are in the same file",
        "choose-later": "likewise, by the hints alone",
        "store-later": "store those texts' marks",
        "sample": "write the texts to be marked a second time",
        "store-second": "store the sample's marks",
    }.items():
        steps.add_parser(name, help=purpose).add_argument("file", type=Path)
    steps.add_parser("agreement", help="compare the two labellings")
    given = parser.parse_args(arguments)
    match given.step:
        case "choose" | "choose-later":
            labelled = (text.place for text in read_feedback("train") if text.place)
            places = choose() if given.step == "choose" else choose_by_hints([*labelled])
            write_unmarked(given.file, map(real_text, places))
            given.file.with_suffix(".places.json").write_text(json.dumps(places))
        case "store" | "store-later":
            rows = json.loads(given.file.with_suffix(".places.json").read_text())
            store(
                with_marks([real_text(Place(*row)) for row in rows], given.file),
                LABELLED if given.step == "store" else LATER,
            )
        case "sample":
            write_unmarked(given.file, sample(_all_texts()))
        case "store-second":
            store(with_marks(sample(_all_texts()), given.file), SECOND)
        case "agreement":
            if not (second := read_files(label_files(SECOND))):
                raise ValueError(f"{SECOND} holds no second labelling: run store-second first")
            print(f"{len(second)} texts")
            for name, score in agreement(_all_texts(), second).items():
                print(f"{name}: {score:.2f}")
        case _:
            _print_counts()


def _all_texts() -> list[Feedback]:
    return read_feedback("train") + read_feedback("validation")


def _print_counts() -> None:
    train, validation = read_feedback("train"), read_feedback("validation")
    later, contrasts = read_files(label_files(LATER)), read_files(label_files(CONTRASTS))
    groups = {
        "real, for training": [text for text in train if text.place],
        "written, for training": [text for text in train if not text.place],
        "written, for validation": validation,
        "real, in `later/`": [text for text in later if text.place],
        "written, in `later/`": [text for text in later if not text.place],
        "written, in `contrasts/`": contrasts,
        "all": train + validation + later + contrasts,
    }
    columns = HOLDS | {
        "no opinion": lambda text: not any(mark.label for mark in text.marks),
        "a question": lambda text: text.question is not None,
    }
    print("| | kinds | texts |", *(f"with {name} |" for name in columns))
    print("|---" * (3 + len(columns)) + "|")
    for name, texts in groups.items():
        counts = [len({text.kind for text in texts}), len(texts)]
        counts += [sum(holds(text.marked) for text in texts) for holds in columns.values()]
        print(f"| {name} |", *(f"{count:,} |" for count in counts))


if __name__ == "__main__":
    try:
        main()
    except (ValueError, OSError) as error:
        sys.exit(str(error))
