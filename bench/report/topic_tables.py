"""Tables on topics, from what bench/topics.py measures."""

import json
from typing import Any

from bench.report.markdown import table
from bench.topics import SCORES

_ROWS = {
    "all": "**all seven**",
    "with lounge": "all seven, with `lounge` as an eighth name",
    "shuffled": "all seven, with the rows' topics shuffled",
}


def lounge() -> str:
    lines = [
        [_ROWS.get(name, f"`{name}`"), f"{row['rated']:,}", f"{row['side_taken']:.1%}", f"{row['same_side']:.1%}"]
        for name, row in _saved()["parts"]["lounge"].items()
    ]
    return table(["topic", "ratings of 1-2 or 4-5 stars", "a side is taken", "it is the writer's side"], lines)


def hotels() -> str:
    row = _saved()["parts"]["hotels"]
    ways = {"accuracy": "`general`", "commonest": "always the commonest entity"}
    return table([f"{row['aspects']:,} aspects", "accuracy"], [[way, f"{row[key]:.1%}"] for key, way in ways.items()])


def cost() -> str:
    saved = _saved()
    lines = [
        [
            row["engine"],
            row["reviews"],
            f"{row['find']:.1f} s",
            f"{row['topics']:.2f} s",
            f"{row['topics'] / row['find']:.0%}",
        ]
        for name, row in saved["parts"].items()
        if name.startswith("time/")
    ]
    return table([f"on {saved['machine']['name']}", "reviews", "`find`", "topics add", "which is"], lines)


def _saved() -> dict[str, Any]:
    return json.loads(SCORES.read_text())
