"""What all the tables are written with."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev


def table(headings: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in (headings, ["---"] * len(headings), *lines))


def spread(scores: Sequence[float]) -> str:
    return f"{fmean(scores):.1f}" + (f" ± {stdev(scores):.1f}" if len(scores) > 1 else "")
