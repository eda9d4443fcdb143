"""The ranking as a table: whole in a file, and its top in a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from charas_fast.reporting.groups import in_order
from charas_fast.reporting.quotes import shorten
from charas_fast.reporting.tally import Aspect, Tally, by_complaints
from charas_fast.terminal import defuse

ALL = "(all)"


def ranking_table(
    tally: Tally, aspects: Sequence[Aspect], kind: str = "aspect"
) -> tuple[Iterator[dict[str, Any]], list[str]]:
    """The rows, one an aspect or a topic, and their columns. In a comparison, a row for each of its groups follows.

    Among aspects, opinions about nothing named come last, and have no rank.
    """
    labels, is_aspects = tally.scale.labels, kind == "aspect"
    figures = ["mentions", *(defuse(f"{figure}_{label}") for figure in ("mentions", "share") for label in labels)]
    places = {group: place for place, group in enumerate(in_order(tally.reviews))}

    complaining = ["reviews_complaining"] * bool(tally.scale.disliking)

    def cells(aspect: Aspect, group: str | None, counts: Counter[str]) -> dict[str, Any]:
        shares = [round(counts[label] / counts.total(), 4) if counts else None for label in labels]
        own = dict(zip(figures, [counts.total(), *(counts[label] for label in labels), *shares], strict=True))
        return own | dict.fromkeys(complaining, aspect.complaints[group])

    def rows() -> Iterator[dict[str, Any]]:
        for rank, aspect in [
            *enumerate(aspects, 1),
            *[(None, tally.unnamed)] * (is_aspects and bool(tally.unnamed.counts)),
        ]:
            row = {"rank": rank, kind: defuse(aspect.name)}
            includes = defuse(", ".join(aspect.other_spellings))
            yield row | {"group": ALL, "includes": includes} | cells(aspect, None, aspect.counts)
            for group, counts in (
                sorted(aspect.groups.items(), key=lambda pair: places[pair[0]]) if tally.axes.by else ()
            ):
                yield row | {"group": f'"{ALL}"' if group == ALL else defuse(group)} | cells(aspect, group, counts)

    return rows(), ["rank", kind, *["group"] * bool(tally.axes.by), *figures, *["includes"] * is_aspects, *complaining]


def terminal_lines(tally: Tally, aspects: Sequence[Aspect], top: int) -> list[str]:
    """The totals; the topics and `top` aspects, most complained of first; and the opinions about nothing named."""
    totals = (
        f"Reviews read: {tally.read:,}. With no aspect: {tally.without_aspect:,}. "
        f"Rows blank or unreadable: {tally.gaps.unread:,}. Mentions: {sum(aspect.mentions for aspect in aspects):,}."
    )
    if set_aside := tally.gaps.set_aside:
        totals += "".join(f" {kind[0].upper()}{kind[1:]}, set aside: {count:,}." for kind, count in set_aside.items())
    labels, lines = tally.scale.labels, [totals]
    if topics := by_complaints(tally.topic_ranking()):
        lines += [*_printed("topic", topics + [tally.elsewhere] * bool(tally.elsewhere.counts), tally), ""]
    lines += _printed("aspect", by_complaints(aspects)[:top], tally)
    lines += [f"and {len(aspects) - top:,} more"] * (len(aspects) > top)
    if counts := tally.unnamed.counts:
        split = ", ".join(f"{percent(counts[label], counts.total())} {_cell(label)}" for label in labels)
        lines.append(f"Opinions about nothing named: {counts.total():,} ({split}).")
    return lines


def percent(count: int, total: int) -> str:
    """A share that reads 0% or 100% only if it is."""
    rounded = f"{count / (total or 1):.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(rounded, rounded) if 0 < count < total else rounded


def _printed(kind: str, aspects: Sequence[Aspect], tally: Tally) -> list[str]:
    table, labels, has_complaints = (
        Table(kind, box=None, pad_edge=False),
        tally.scale.labels,
        bool(tally.scale.disliking),
    )
    for heading in (*["reviews that complain"] * has_complaints, "mentions", *labels):
        table.add_column(_cell(heading), justify="right")
    for aspect in aspects:
        count = aspect.complaints[None]
        complaining = f"{count:,} {f'({percent(count, tally.read)})':>6}" if count else "-"
        shares = (percent(aspect.counts[label], aspect.mentions) if aspect.counts else "-" for label in labels)
        table.add_row(_cell(aspect.name), *[complaining] * has_complaints, f"{aspect.mentions:,}", *shares)
    console = Console(width=10_000, color_system=None)  # wide enough never to cut a number short
    with console.capture() as capture:
        console.print(table)
    return capture.get().splitlines()


def _cell(text: str) -> Text:
    return Text(defuse(shorten(" ".join(text.split()), 40)))
