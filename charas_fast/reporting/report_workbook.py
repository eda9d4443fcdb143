"""A report as a workbook: its summary, its tables and every mention."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, product
from pathlib import Path
from typing import Any

from charas_fast.data.writers.output_files import write_sheets
from charas_fast.reporting.findings import describe, find, star_costs
from charas_fast.reporting.ranking_table import ranking_table
from charas_fast.reporting.study import Study
from charas_fast.terminal import defuse

Rows = Iterator[Sequence[Any]]

_WIDTHS = {"what": 32, "value": 120, "sentence": 100, "opinions": 32, "includes": 40}
_WIDTHS |= dict.fromkeys(["topic", "aspect", "subject", "group", "opinion"], 24)


def write_workbook(study: Study, names: Mapping[str, str], path: Path) -> None:
    """`names` has those of the source and the model."""
    tally, has_complaints = study.tally, bool(study.tally.scale.disliking)
    sheets = {
        "Summary": _summary(study, names),
        "Topics": study.topics and _listed(*ranking_table(tally, tally.topic_ranking(), "topic")),
        "Aspects": _listed(*ranking_table(tally, study.ranking)),
        "Reasons": _reasons(study),
        "Complaints": has_complaints and _complaints(study),
        "Stars": tally.rated and _stars(study),
        "Mentions": _mentions(study),
    }
    write_sheets(
        {title: map(_defused, rows) for title, rows in sheets.items() if isinstance(rows, Iterator)}, path, _WIDTHS
    )


def _defused(row: Sequence[Any]) -> list[Any]:
    return [defuse(" ".join(cell.split())) if isinstance(cell, str) else cell for cell in row]


def _listed(rows: Iterable[Mapping[str, Any]], names: Sequence[str]) -> Rows:
    return chain([names], ([row.get(name) for name in names] for row in rows))


def _summary(study: Study, names: Mapping[str, str]) -> Rows:
    tally, (found, made) = study.tally, find(study)
    yield "what", "value"
    yield from ((key, names[key]) for key in ("source", "model") if names[key])
    yield from (("note", told) for told in (tally.axes.kept, *tally.axes.remarks) if told)
    yield "reviews read", tally.read
    yield "reviews with no aspect", tally.without_aspect
    yield "rows blank or unreadable", tally.gaps.unread
    yield from ((f"{kind}, set aside", count) for kind, count in tally.gaps.set_aside.items())
    yield "mentions of aspects", tally.mentions - tally.unnamed.mentions
    yield "opinions about nothing named", tally.unnamed.mentions
    yield "comparisons made", made
    yield from (("beyond noise", describe(study, one)) for one in found)


def _reasons(study: Study) -> Rows:
    yield "kind", "subject", "side", "opinion", "mentions"
    for subject, side in product([*study.topics, *study.aspects, study.unnamed], study.tally.scale.sides):
        yield from ((subject.kind, subject.name, side, *reason) for reason in subject.reasons[side].most_common())


def _complaints(study: Study) -> Rows:
    yield "kind", "subject", "group", "period", "reviews", "complaining", "share", "low", "high", "is_small"
    groups, periods = ([(None, "(all)"), *enumerate(names)] for names in (study.groups, study.periods))
    for subject, (group, group_name), (period, period_name) in product(
        [study.overall, *study.compared], groups, periods
    ):
        if (share := study.share(subject, group, period)).total:
            figures = [share.total, share.hits, *(round(value, 4) for value in (share.value, *share.interval))]
            yield subject.kind, subject.name, group_name, period_name, *figures, share.is_small


def _stars(study: Study) -> Rows:
    yield "subject", "complaining", "stars_lost", "low", "high", "off_the_mean", "is_beyond_noise"
    for cost in star_costs(study):
        figures = (round(value, 3) for value in (cost.stars, cost.low, cost.high, cost.overall))
        yield cost.subject.name, cost.share.hits, *figures, cost.is_clear


def _mentions(study: Study) -> Rows:
    axes = study.tally.axes
    optional = {"group": axes.by, "month": axes.date, "stars": axes.stars, "topic": study.topics}
    names = ["review", "line", *(name for name, is_there in optional.items() if is_there)]
    names += ["aspect", "label", "confidence", "opinions", "sentence"]
    rows = (
        {"review": number, "line": mention.line, "group": group, "month": review.month, "stars": review.stars}
        | {"topic": mention.topic, "aspect": study.name_of(mention), "label": mention.label}
        | {"confidence": round(mention.confidence, 3), "opinions": "; ".join(mention.opinion_words(review.text))}
        | {"sentence": mention.quote(review.text).text}
        for number, review in enumerate(study.tally.log, 1)
        for group, mention in review.mentions()
    )
    return _listed(rows, names)
