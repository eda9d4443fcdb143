"""Tables on the head's forms, on triplets, and on the ready model."""

import json
from collections import defaultdict
from typing import Any

from bench.records import RESULTS
from bench.report.markdown import spread, table
from bench.reworded.rows import ROWS

Row = dict[str, Any]

_REWORDED = {
    "accuracy": "as written",
    "opinion reversed": "opinion reversed",
    "others added": "other aspects added",
    "all": "right in every form",
}
_FINDING = {
    "span_label_f1": "span and label F1",
    "negative_f1": "span and label F1 on negative aspects",
    "triplet_f1": "triplet F1",
}
_ASTE = {"14lap": "laptops", "14res": "restaurants"}
_UNSEEN = ("book", "grocery")


def reworded() -> str:
    runs = _runs("reworded.jsonl", "row")
    lines = [
        [description, *(spread([100 * run[key] for run in runs[name]]) for key in _REWORDED), len(runs[name])]
        for name, (description, _) in ROWS.items()
        if runs[name]
    ]
    return table(["accuracy", *_REWORDED.values(), "seeds"], lines)


def triplets() -> str:
    keys = {"span_f1": "span F1", "opinion_f1": "opinion F1", "pair_f1": "pair F1", "triplet_f1": "triplet F1"}
    lines = [
        [_ASTE[name], *(spread([100 * run["test"][key] for run in runs]) for key in keys), len(runs)]
        for name, runs in _runs("triplets.jsonl", "data").items()
    ]
    return table(["ASTE-V2 set", *keys.values(), "seeds"], lines)


def general() -> str:
    lines = []
    for name, scores in general_record()["test"].items():
        is_unseen = name in _UNSEEN or "triplet_f1" not in scores
        cells = [f"{100 * scores[key]:.1f}" if key in scores else "" for key in ("accuracy", *_FINDING)]
        lines.append([f"{name}{', never trained on' * is_unseen}", *cells])
    return table(["test reviews", "accuracy on given aspects", *_FINDING.values()], lines)


def general_hearing() -> str:
    record = general_record()
    lines = [
        [name, f"{row['complaints']:,}", f"{row['heard']:.1%}", f"{row['praise']:,}", f"{row['false_alarms']:.1%}"]
        for name, row in record["hearing"].items()
    ]
    asked = record["requests"]
    return (
        table(["sentences", "that only complain", "heard", "that only praise", "false alarms"], lines)
        + f"\n\nOn the kinds of feedback that were set aside, {asked['requests']} texts have a request. It finds "
        f"{asked['recall']:.0%} of them, with an F1 of {100 * asked['f1']:.1f}."
    )


def general_record() -> Row:
    return json.loads((RESULTS / "general" / "scores.json").read_text())


def _runs(file: str, key: str) -> dict[str, list[Row]]:
    runs = defaultdict(list)
    for run in map(json.loads, (RESULTS / file).read_text().splitlines()):
        runs[run[key]].append(run)
    return runs
