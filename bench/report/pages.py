"""Fills each `<!-- NAME -->` ... `<!-- end -->` block of a page with the table of that name."""

import json
import re
from pathlib import Path
from typing import Any

from bench.accuracy.experiment import load_runs
from bench.records import RESULTS
from bench.report import accuracy, reviews, tables

CHECKOUT = Path(__file__).resolve().parents[2]
_FILLED = ("performance", "transformers", "accuracy", "finding", "report")
PAGES = [CHECKOUT / "README.md", *(CHECKOUT / "docs" / f"{name}.md" for name in _FILLED)]

Result = dict[str, Any]


def load_results() -> list[Result]:
    return [json.loads(file.read_text()) for file in sorted(RESULTS.glob("*.json"))]


def main_result(results: list[Result]) -> Result:
    """The CPU that the pages show: of those with a whole run, the one measured last."""
    whole = [result for result in results if "flops" in result["rows"]]
    return max(whole, key=lambda result: result["rows"]["flops"]["date"])


def latest_rows(results: list[Result]) -> dict[str, Any]:
    """Each row from the CPU that measured it last, with that CPU's name."""
    rows = [
        (key, {**row, "cpu": result["machine"]["name"]})
        for result in results
        if result["machine"]["device"] == "cpu"
        for key, row in result["rows"].items()
    ]
    return dict(sorted(rows, key=lambda pair: pair[1]["date"]))


def filled(page: Path, results: list[Result]) -> str:
    runs = load_runs()

    def block(found: re.Match[str]) -> str:
        name = found[1]
        if name == "gpu":
            body = tables.gpu([result for result in results if result["machine"]["device"] == "cuda"])
        elif name == "swap_accuracy":
            body = tables.swap_accuracy([*map(json.loads, (RESULTS / "swap-accuracy.jsonl").read_text().splitlines())])
        elif name == "machine":
            body = tables.machine(main_result(results)["machine"])
        elif name.startswith("accuracy_"):
            body = getattr(accuracy, name.removeprefix("accuracy_"))(runs)
        elif hasattr(reviews, name):
            body = getattr(reviews, name)(latest_rows(results))
        else:
            body = getattr(tables, name)(main_result(results)["rows"])
        return f"<!-- {name} -->\n{body}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", block, page.read_text(encoding="utf-8"), flags=re.S)
