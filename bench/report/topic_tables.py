"""Tables on topics, from what bench/topics.py measures."""

import json
from typing import Any

from bench.report.markdown import table
from bench.topics import SCORES


def complaints() -> str:
    each = _saved()["complaints"].items()
    lines = [[name, f"{row['texts']:,}", row["topics"], f"{100 * row['f1']:.1f}"] for name, row in each]
    return table(["set", "texts", "topics", "F1 of a text and a topic that it complains of"], lines)


def lounge() -> str:
    row = _saved()["airlines"]
    correlations = [f"{value:.2f}" for value in row["correlations"].values()]
    return table(
        [f"{row['airlines']} airlines, {row['reviews']:,} reviews", *row["correlations"]],
        [["rank correlation", *correlations]],
    )


def hotels() -> str:
    row = _saved()["hotels"]
    return (
        f"Of {row['aspects']:,} given aspects in hotel reviews, {row['accuracy']:.1%} get the right one of seven "
        f"topics. Always choosing the commonest topic gives {row['commonest']:.1%}."
    )


def cost() -> str:
    seconds = _saved()["airlines"]["seconds"]
    return f"Sorting the answers into topics adds {seconds['topics'] / seconds['find']:.0%} to the time."


def _saved() -> dict[str, Any]:
    return json.loads(SCORES.read_text())
