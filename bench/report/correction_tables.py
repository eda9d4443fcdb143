"""The table on learning from corrections, from what bench/corrections.py measures."""

import json

from bench.records import RESULTS
from bench.report.markdown import table

_SCORES = {"span_label_f1": "span and label F1", "triplet_f1": "triplet F1", "accuracy": "accuracy on given aspects"}


def corrections() -> str:
    result = json.loads((RESULTS / "corrections" / "scores.json").read_text())
    lines = [
        [name, *(_change(before[key], result["after"][name][key]) for key in _SCORES)]
        for name, before in result["before"].items()
    ]
    machine, seconds = result["machine"], result["seconds"]
    threads = f"{machine['threads']} thread" + "s" * (machine["threads"] > 1)
    cost = (
        f"Learning from the {result['reviews']} reviews ({result['rows']} rows) took {seconds['wall']} s, of which "
        f"{seconds['cpu']} s were CPU time, on {threads} of {machine['name']}, "
        f"in {result['precision']}. It is one run, with seed {result['seed']}."
    )
    return f"{table(['test reviews', *_SCORES.values()], lines)}\n\n{cost}"


def _change(before: float, after: float) -> str:
    return f"{100 * before:.1f} → {100 * after:.1f} ({100 * (after - before):+.1f})"
