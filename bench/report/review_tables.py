"""Tables on whole reviews, from the rows that bench/reviews.py measures."""

from typing import Any

from bench.report.markdown import table

Rows = dict[str, Any]


def joined_reviews(rows: Rows) -> str:
    lines = []
    for name, row in _under("reviews/joined/", rows).items():
        accuracy, spans = row["accuracy"], row["span_f1"]
        cells = [f"{100 * accuracy[case]:.1f} / {100 * spans[case]:.1f}" for case in ("single", "split", "whole")]
        lines.append([name.title(), *cells])
    headings = ["single sentences", "joined, and split again", "joined, `--whole-texts`"]
    return table(["accuracy / span F1", *headings], lines)


def finding_cost(rows: Rows) -> str:
    lines = []
    for size, row in _under("reviews/finding/", rows).items():
        judging, both = row["seconds"]["judging"], row["seconds"]["finding and judging"]
        cells = [f"{judging:.2f} s", f"{both:.2f} s", f"{both / judging:.2f}"]
        lines.append([size, row["cpu"], *cells])
    return table(["encoder", "CPU", "judging given aspects", "finding and judging", "ratio"], lines)


def report_cost(rows: Rows) -> str:
    lines = []
    for key, row in _under("reviews/report/", rows).items():
        count, _, source = key.partition("/")
        costs = [f"{row['wall_seconds']:.0f}", f"{row['peak_bytes'] / 1e6:,.0f} MB"]
        lines.append([f"{int(count):,}", f"{row['words']:.0f}", source or "torch", *costs, row["cpu"]])
    return table(["reviews", "words in one, on average", "answers from", "seconds", "peak memory", "CPU"], lines)


def _under(prefix: str, rows: Rows) -> Rows:
    return {key.removeprefix(prefix): row for key, row in rows.items() if key.startswith(prefix)}
