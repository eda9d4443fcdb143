"""Gathers a model's answers into reviews, and adds those to a tally."""

from collections.abc import Iterable, Iterator
from itertools import groupby, tee
from typing import NamedTuple

from charas_fast.data.rows import BadRow, FileRow, LeftOutRow, Reason
from charas_fast.inference import Prediction, Predictor
from charas_fast.inference.answers import answer
from charas_fast.inference.queries import RowQuery, TermSearch, queries_for
from charas_fast.reporting.groups import Grouping
from charas_fast.reporting.quotes import excerpt
from charas_fast.reporting.tally import Mention, Tally
from charas_fast.terminal import track
from charas_fast.text.sentences import sentence_around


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

    Neighbouring rows with one text are one review, until an aspect repeats: that is another with the same words.
    """
    text = None
    places: set[tuple[str | None, int | None]] = set()
    review: dict[str, list[Mention]] = {}
    for row, query, predictions in answered:
        reason = row.reason if isinstance(row, LeftOutRow) else None
        if isinstance(row, BadRow) or reason is Reason.BLANK:
            tally.add_unread(row.line)
            continue
        fields = query.fields
        place = fields["aspect"], fields["start"]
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
    if found.start is None or found.end is None:  # an aspect that its text only implies
        aspect, sentence = (0, 0), (0, len(found.text))
    else:
        aspect, sentence = (found.start, found.end), sentence_around(found.text, found.start, found.end)
    confidence = found.probabilities[found.label]
    return Mention(str(found.aspect), found.label, excerpt(found.text, sentence, aspect, line, confidence))
