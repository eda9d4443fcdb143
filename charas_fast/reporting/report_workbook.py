"""A report as a workbook: what to fix first, its tables, and every mention with its review."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, product
from pathlib import Path
from typing import Any

from charas_fast.data.writers.output_files import write_sheets
from charas_fast.reporting.label_scale import COMPLAINTS, PRAISE, REQUESTS
from charas_fast.reporting.mentions import sentences_of
from charas_fast.reporting.overview import Overview
from charas_fast.reporting.ranking_table import percent, ranking_table
from charas_fast.reporting.reasons import NO_REASON, Reason
from charas_fast.reporting.shown_text import as_typed, inline
from charas_fast.reporting.study import Study
from charas_fast.reporting.tally import by_complaints

Rows = Iterator[Sequence[Any]]

_MOST_SUMMED_UP = 10
_WIDTHS = {"what": 32, "value": 120, "sentence": 80, "quote": 80, "review_text": 120, "opinions": 32, "includes": 40}
_WIDTHS |= dict.fromkeys(["topic", "aspect", "subject", "group", "trend"], 24) | {"reason": 40, "reasons": 56}


class _Whole(str):
    """A review, which keeps its line breaks."""


def write_workbook(study: Study, names: Mapping[str, str], path: Path) -> None:
    """`names` has the title, and those of the source and the model."""
    tally, has_complaints, overview = study.tally, bool(study.tally.scale.disliking), Overview(study)
    sheets = {
        "Summary": _summary(study, overview, names),
        "Fix first": has_complaints and _priorities(study, overview),
        "Topics": study.topics and _listed(*ranking_table(tally, by_complaints(tally.topic_ranking()), "topic")),
        "Aspects": _listed(*ranking_table(tally, by_complaints(study.ranking))),
        "Reasons": _reasons(study),
        "Requests": overview.asked and _requests(overview),
        "Complaints": has_complaints and _complaints(study),
        "Stars": tally.rated and _stars(overview),
        "Mentions": _mentions(study, has_requests=bool(overview.asked)),
    }
    write_sheets(
        {title: map(_shown, rows) for title, rows in sheets.items() if isinstance(rows, Iterator)}, path, _WIDTHS
    )


def _shown(row: Sequence[Any]) -> list[Any]:
    return [
        as_typed(str(cell)) if type(cell) is _Whole else inline(cell) if type(cell) is str else cell for cell in row
    ]


def _listed(rows: Iterable[Mapping[str, Any]], names: Sequence[str]) -> Rows:
    return chain([names], ([row.get(name) for name in names] for row in rows))


def _priorities(study: Study, overview: Overview) -> Rows:
    optional = {"trend": study.periods, "stars_lost": study.tally.rated}
    names = ["rank", study.compared[0].kind if study.compared else "aspect", "reviews_complaining", "share"]
    names += ["reviews_praising", *(name for name, is_there in optional.items() if is_there), "reasons", "quote"]

    def rows() -> Iterator[dict[str, Any]]:
        remainder = [(None, study.elsewhere)] * bool(study.share(study.elsewhere).hits)
        for rank, subject in [*enumerate(overview.blamed, 1), *remainder]:
            (share, reasons, quotes), praise = (overview.voices[subject, COMPLAINTS], overview.share(subject, PRAISE))
            change, cost = overview.trends.get(subject), overview.costs.get(subject)
            yield {
                "rank": rank,
                subject.kind: subject.name,
                "reviews_complaining": share.hits,
                "share": round(share.value, 4),
                "reviews_praising": praise.hits,
                "trend": ("rose" if change.is_worse else "fell") if change else rank and "no clear change",
                "stars_lost": round(cost.stars, 3) if cost and cost.is_clear else None,
                "reasons": _counted(reasons[:3]),
                "quote": quotes[0].quote.text,
            }

    return _listed(rows(), names)


def _counted(reasons: Iterable[Reason]) -> str:
    return "; ".join(f"{reason.phrase} ({reason.reviews})" for reason in reasons)


def _summary(study: Study, overview: Overview, names: Mapping[str, str]) -> Rows:
    tally = study.tally
    yield "what", "value"
    yield from [("title", names["title"])] * bool(names["title"])
    yield from (("note", told) for told in (tally.axes.kept, *tally.axes.remarks) if told)
    for rank, subject in enumerate(overview.blamed[:_MOST_SUMMED_UP], 1):
        share, reasons, _ = overview.voices[subject, COMPLAINTS]
        yield f"{rank}. {subject.name}", f"{percent(*share)} of reviews complain. {_counted(reasons[:3])}".strip()
    yield from (("beyond noise", finding.sentence) for finding in overview.findings)
    yield from ((key, names[key]) for key in ("source", "model") if names[key])
    yield "reviews read", tally.read
    yield "reviews with no aspect", tally.without_aspect
    yield "rows blank or unreadable", tally.gaps.unread
    yield from ((f"{kind}, set aside", count) for kind, count in tally.gaps.set_aside.items())
    yield "mentions of aspects", tally.mentions - tally.unnamed.mentions
    yield "opinions about nothing named", tally.unnamed.mentions
    yield "comparisons made", overview.comparisons


def _reasons(study: Study) -> Rows:
    yield "kind", "subject", "side", "reason", "reviews"
    for subject, side in product([*study.topics, *study.aspects, study.unnamed], study.reasons.sides):
        for reason in study.reasons.commonest(subject, side):
            yield subject.kind, subject.name, side, reason.phrase, reason.reviews


def _requests(overview: Overview) -> Rows:
    yield "topic", "reviews", "reasons", "quote"
    for subject in overview.asked:
        share, reasons, quotes = overview.voices[subject, REQUESTS]
        yield subject.name, share.hits, _counted(reasons), quotes[0].quote.text


def _complaints(study: Study) -> Rows:
    among = "mentioning", "share_of_mentioning"
    yield "kind", "subject", "group", "period", "reviews", "complaining", "share", "low", "high", "is_small", *among
    groups, periods = ([(None, "(all)"), *enumerate(names)] for names in (study.groups, study.periods))
    for subject, (group, group_name), (period, period_name) in product(
        [study.overall, *study.compared], groups, periods
    ):
        if (share := study.share(subject, group, period)).total:
            figures = [share.total, share.hits, *(round(value, 4) for value in (share.value, *share.interval))]
            own = study.share_of_mentioning(subject, group)
            mentioning = (own.total, round(own.value, 4)) if own.total and period is None else (None, None)
            yield subject.kind, subject.name, group_name, period_name, *figures, share.is_small, *mentioning


def _stars(overview: Overview) -> Rows:
    yield "subject", "complaining", "stars_lost", "low", "high", "off_the_mean", "is_beyond_noise"
    for cost in overview.costs.values():
        figures = (round(value, 3) for value in (cost.stars, cost.low, cost.high, cost.overall))
        yield cost.subject.name, cost.share.hits, *figures, cost.is_clear


def _mentions(study: Study, *, has_requests: bool) -> Rows:
    axes, reasons = study.tally.axes, study.reasons
    optional = {"group": axes.by, "month": axes.date, "stars": axes.stars, "topic": study.topics}
    names = ["review", "line", *(name for name, is_there in optional.items() if is_there), "aspect", "label"]
    names += [*["request"] * has_requests, "confidence", "opinions", "sentence", "reasons", "review_text"]

    def rows() -> Iterator[dict[str, Any]]:
        for number, review in enumerate(study.tally.log, 1):
            text, sentences = _Whole(review.text), sentences_of(review.text)
            for group, mention in review.mentions():
                said = reasons.of_mention(mention, name := study.name_of(mention), review.text)
                yield {
                    "review": number,
                    "line": mention.line,
                    "group": group,
                    "month": review.month,
                    "stars": review.stars,
                    "topic": mention.topic,
                    "aspect": name,
                    "label": mention.label,
                    "request": mention.is_request,
                    "confidence": round(mention.confidence, 3),
                    "opinions": "; ".join(mention.opinion_words(review.text)),
                    "sentence": mention.quote(review.text, sentences).text,
                    "reasons": "; ".join(dict.fromkeys(reasons.phrase(at) for _, at in said if at != NO_REASON)),
                    "review_text": text,
                }

    return _listed(rows(), names)
