"""Fills each `<!-- NAME -->` ... `<!-- end -->` block of the README and the manual with the text of that name."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.accuracy.experiment import load_runs
from bench.records import RESULTS
from bench.report import (
    accuracy_tables,
    api_reference,
    correction_tables,
    engine_tables,
    gpu_tables,
    headline,
    host_tables,
    language_tables,
    long_job_tables,
    opinion_tables,
    ray_tables,
    review_tables,
    robustness_tables,
    serving_tables,
    speed_tables,
    topic_tables,
)

CHECKOUT = Path(__file__).resolve().parents[2]
_READMES = ("README.md", "bench/README.md", "charas_fast/ready/general/README.md")
PAGES = [*(CHECKOUT / name for name in _READMES), *sorted(CHECKOUT.glob("docs/*.md"))]
_BLOCK = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.S)

Result = dict[str, Any]
Blocks = dict[str, Callable[[], str]]


def load_results(folder: Path = RESULTS) -> list[Result]:
    return [json.loads(file.read_text()) for file in sorted(folder.glob("*.json"))]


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


def load_blocks() -> Blocks:
    """What writes each block, by its name. A new table needs a line here, and its two comments in a page."""
    results, runs = load_results(), load_runs()
    main, latest = main_result(results), latest_rows(results)
    rows, cards = main["rows"], [result for result in results if result["machine"]["device"] == "cuda"]
    swapped = [*map(json.loads, (RESULTS / "swap-accuracy.jsonl").read_text().splitlines())]
    int8 = max(load_results(RESULTS / "engines"), key=lambda result: result["rows"]["sentences/general/1"]["date"])
    served = latest_rows(load_results(RESULTS / "serving"))
    return {
        "api": lambda: api_reference.reference(CHECKOUT),
        "headline_speed": lambda: headline.speed(main, int8),
        "headline_accuracy": headline.accuracy,
        "whole_job": lambda: speed_tables.whole_job(rows),
        "ops": lambda: speed_tables.ops(rows),
        "bandwidth": lambda: speed_tables.bandwidth(rows),
        "sweeps": lambda: speed_tables.sweeps(rows),
        "layers": lambda: speed_tables.layers(rows),
        "products": lambda: speed_tables.products(rows),
        "one_way": lambda: speed_tables.one_way(latest),
        "adding": lambda: speed_tables.adding(latest_rows(load_results(RESULTS / "adding"))),
        "flops": lambda: speed_tables.flops(rows),
        "swap": lambda: speed_tables.swap(rows),
        "shared_cores": lambda: speed_tables.shared_cores(load_results(RESULTS / "threads")),
        "host_speed": lambda: host_tables.speed(latest_rows(load_results(RESULTS / "host"))),
        "host_memory": lambda: host_tables.memory(latest_rows(load_results(RESULTS / "host"))),
        "gpu": lambda: gpu_tables.gpu(cards),
        "int8_machine": lambda: speed_tables.machine(int8["machine"]),
        "int8_sentences": lambda: engine_tables.sentences(int8["rows"]),
        "int8_reviews": lambda: engine_tables.reviews(int8["rows"]),
        "int8_latency": lambda: engine_tables.latency(int8["rows"]),
        "int8_start": lambda: engine_tables.start(int8["rows"]),
        "int8_accuracy": lambda: engine_tables.accuracy(int8["rows"]),
        "joined_reviews": lambda: review_tables.joined_reviews(latest),
        "report_cost": lambda: review_tables.report_cost(latest),
        "ray_workers": ray_tables.workers,
        "long_jobs": lambda: long_job_tables.long_jobs(load_results(RESULTS / "long-jobs")),
        "general_scores": opinion_tables.general,
        "general_hearing": opinion_tables.general_hearing,
        "topics_complaints": topic_tables.complaints,
        "general_speed": lambda: engine_tables.reading(int8["rows"]),
        "corrections": correction_tables.corrections,
        "reworded": opinion_tables.reworded,
        "robustness_leads": lambda: robustness_tables.leads(robustness_tables.load_runs()),
        "calibration": lambda: robustness_tables.calibration(robustness_tables.load_runs()),
        "languages": language_tables.scores,
        "triplets": opinion_tables.triplets,
        "topics_lounge": topic_tables.lounge,
        "topics_hotels": topic_tables.hotels,
        "topics_cost": topic_tables.cost,
        "serving_speed": lambda: serving_tables.speed(served),
        "serving_overload": lambda: serving_tables.overload(served),
        "accuracy_published": lambda: accuracy_tables.published(runs),
        "accuracy_hardware": lambda: accuracy_tables.hardware(runs),
        "accuracy_recipes": lambda: accuracy_tables.recipes(runs),
        "accuracy_class_weights": lambda: accuracy_tables.class_weights(runs),
        "accuracy_claims": lambda: accuracy_tables.claims(runs),
        "accuracy_table2": lambda: accuracy_tables.comparison(runs, "table2"),
        "accuracy_table3": lambda: accuracy_tables.comparison(runs, "table3"),
        "accuracy_pegcn": lambda: accuracy_tables.pegcn(runs),
        "accuracy_finding": lambda: accuracy_tables.finding(runs),
        "accuracy_domains": lambda: accuracy_tables.domains(runs),
        "accuracy_swap": lambda: accuracy_tables.swap(swapped),
    }


def block_names(page: Path) -> list[str]:
    return _BLOCK.findall(page.read_text(encoding="utf-8"))


def filled(page: Path, blocks: Blocks) -> str:
    if unknown := [name for name in block_names(page) if name not in blocks]:
        raise LookupError(f"{page.name} has a block that load_blocks does not list: {', '.join(unknown)}")
    text = page.read_text(encoding="utf-8")
    return _BLOCK.sub(lambda found: f"<!-- {found[1]} -->\n{blocks[found[1]]()}\n<!-- end -->", text)
