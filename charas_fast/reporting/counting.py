"""Gathers a model's answers into reviews, and adds those to a tally."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, tee
from typing import NamedTuple

from charas_fast.data.rows import BadRow, ExampleRow, FileRow, LeftOutRow, Reason
from charas_fast.inference import Prediction, Predictor
from charas_fast.inference.answers import answer
from charas_fast.inference.queries import RowQuery, TermSearch, queries_for
from charas_fast.reporting.groups import Grouping
from charas_fast.reporting.quotes import LONGEST, excerpt, shorten
from charas_fast.reporting.tally import Mention, Tally
from charas_fast.terminal import track
from charas_fast.text.sentences import sentence_around

_OPINIONS_QUOTED, _LONGEST_OPINION = 3, 60


class AnsweredRow(NamedTuple):
    """A row, the first query about it, and the predictions for all its queries."""

    row: FileRow
    query: RowQuery
    predictions: list[Prediction]


def answer_rows(
    predictor: Predictor, rows: Iterable[FileRow], search: TermSearch | None, total: int
) -> Iterator[AnsweredRow]:
    asked, ahead = tee((at, row, query) for at, row in enumerate(rows) for query in queries_for([row], search))
    # The bar counts answers, since queries are read thousands ahead of the model.
    answers = track(answer(predictor, (query for _, _, query in ahead)), "reading reviews", total)
    for _, group in groupby(zip(asked, answers, strict=True), key=lambda pair: pair[0][0]):
        pairs = list(group)
        (_, row, _), (query, _) = pairs[0]
        yield AnsweredRow(row, query, [found for _, (_, some) in pairs for found in some])


def count_reviews(answered: Iterable[AnsweredRow], tally: Tally, grouping: Grouping | None) -> None:
    """Add up the reviews. Blank and bad rows are only counted.

    Neighbouring rows with one text are one review, until an aspect repeats with the same opinions: that is another
    review with the same words.
    """
    text = None
    places: set[tuple[object, ...]] = set()
    review: dict[str, list[Mention]] = {}
    for row, query, predictions in answered:
        reason = row.reason if isinstance(row, LeftOutRow) else None
        if isinstance(row, BadRow) or reason is Reason.BLANK:
            tally.add_unread(row.line)
            continue
        fields = query.fields
        opinions = row.example.opinions if isinstance(row, ExampleRow) else None
        place = fields["aspect"], fields["start"], str(opinions or query.columns.get("opinions"))
        if review and (text != fields["text"] or place in places):
            tally.add_review(review)
            places, review = set(), {}
        text = fields["text"]
        if reason is not Reason.NULL_TARGET:  # One text may hold several such opinions.
            places.add(place)
        group = grouping.group_of(query.columns) if grouping else ""
        review.setdefault(group, []).extend(_mention(found, row.line) for found in predictions)
        if not predictions:
            tally.unlabelled[str(query.note)] += 1
    if review:
        tally.add_review(review)


def _mention(found: Prediction, line: int) -> Mention:
    text, opinions = found.text, (found.opinions or [])[:_OPINIONS_QUOTED]
    if found.start is not None and found.end is not None:
        marked = found.start, found.end
    else:  # an aspect that its text only implies
        marked = (opinions[0].start, opinions[0].end) if opinions else (0, 0)
    shown = sentence_around(text, *marked) if marked[1] else (0, len(text))
    for _, start, end in opinions:  # "We had the soup." tells nothing without "It was cold."
        wider = sentence_around(text, min(start, shown[0]), max(end, shown[1]))
        shown = wider if wider[1] - wider[0] <= LONGEST else shown
    quote = excerpt(text, shown, marked, line, found.probabilities[found.label])
    words = tuple(shorten(opinion.text, _LONGEST_OPINION) for opinion in opinions)
    return Mention(found.aspect, found.label, replace(quote, opinions=words))
