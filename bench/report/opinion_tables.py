"""Tables on the head's forms, on triplets, and on the ready model."""

import json
from collections import defaultdict
from typing import Any

from bench.records import RESULTS
from bench.report.markdown import spread, table
from bench.reworded.rows import ROWS

Row = dict[str, Any]

_REWORDED = {
    "accuracy": "accuracy",
    "opinion reversed": "opinion reversed",
    "others added": "others added",
    "all": "all forms right",
}
_FINDING = {"span_label_f1": "span and label F1", "negative_f1": "the same, negative", "triplet_f1": "triplet F1"}
_UNSEEN = ("book", "grocery")


def reworded() -> str:
    runs = _runs("reworded.jsonl", "row")
    lines = [
        [description, *(spread([100 * run[key] for run in runs[name]]) for key in _REWORDED), len(runs[name])]
        for name, (description, _) in ROWS.items()
        if runs[name]
    ]
    return table(["MiniLM on Laptop", *_REWORDED.values(), "seeds"], lines)


def triplets() -> str:
    keys = {"span_f1": "span F1", "opinion_f1": "opinion F1", "pair_f1": "pair F1", "triplet_f1": "triplet F1"}
    lines = [
        [f"`{name}`", *(spread([100 * run["test"][key] for run in runs]) for key in keys), len(runs)]
        for name, runs in _runs("triplets.jsonl", "data").items()
    ]
    return table(["roberta-base on ASTE-V2", *keys.values(), "seeds"], lines)


def general(*, in_brief: bool) -> str:
    lines = []
    for name, scores in _general()["test"].items():
        is_unseen = name in _UNSEEN or "triplet_f1" not in scores
        if is_unseen or not in_brief or " " in name:
            cells = [f"{100 * scores[key]:.1f}" if key in scores else "" for key in ("accuracy", *_FINDING)]
            lines.append([f"{name}{', never trained on' * is_unseen}", *cells])
    return table(["`general`, on test data", "accuracy on given aspects", *_FINDING.values()], lines)


def general_time() -> str:
    timed = _general()["time"]
    times, names = (
        timed["seconds"],
        {"labels alone": "given aspects' labels alone", "predict": "`predict`", "find": "`find`"},
    )
    lines = [
        [shown, f"{timed['texts'] / times[name]:.0f}", f"{times[name] / times['labels alone']:.2f}"]
        for name, shown in names.items()
    ]
    return table([f"on {timed['machine']}, one thread", "reviews a second", "time against the first"], lines)


def _general() -> Row:
    return json.loads((RESULTS / "general" / "scores.json").read_text())


def _runs(file: str, key: str) -> dict[str, list[Row]]:
    runs = defaultdict(list)
    for run in map(json.loads, (RESULTS / file).read_text().splitlines()):
        runs[run[key]].append(run)
    return runs
