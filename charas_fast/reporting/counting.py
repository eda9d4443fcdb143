"""Gathers a model's answers into reviews."""

from collections.abc import Iterable, Iterator
from itertools import groupby, tee
from typing import NamedTuple

from charas_fast.data.rows import BadRow, ExampleRow, FileRow, LeftOutRow, Reason
from charas_fast.inference import Prediction, Predictor
from charas_fast.inference.answers import answer
from charas_fast.inference.queries import RowQuery, TermSearch, queries_for
from charas_fast.reporting.axes import AxisReader, ReviewRows
from charas_fast.reporting.quotes import LONGEST, excerpt
from charas_fast.reporting.tally import Gaps, Mention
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


def gather_reviews(answered: Iterable[AnsweredRow], axes: AxisReader, gaps: Gaps) -> Iterator[ReviewRows]:
    """Blank and bad rows are only counted, in `gaps`.

    Neighbouring rows with one text are one review, until an aspect repeats with the same opinions: that is another
    review with the same words.
    """
    review: ReviewRows | None = None
    places: set[tuple[object, ...]] = set()
    for row, query, predictions in answered:
        reason = row.reason if isinstance(row, LeftOutRow) else None
        if isinstance(row, BadRow) or reason is Reason.BLANK:
            gaps.add_unread(row.line)
            continue
        fields = query.fields
        opinions = row.example.opinions if isinstance(row, ExampleRow) else None
        place = fields["aspect"], fields["start"], str(opinions or query.columns.get("opinions"))
        if review is None or review.text != fields["text"] or place in places:
            if review:
                yield review
            places, review = set(), ReviewRows(fields["text"], [])
        if reason is not Reason.NULL_TARGET:  # One text may hold several such opinions.
            places.add(place)
        review.rows.append((axes.cells(query.columns), [mention_of(found, row.line) for found in predictions]))
        if not predictions:
            gaps.unlabelled[str(query.note)] += 1
    if review:
        yield review


def mention_of(found: Prediction, line: int) -> Mention:
    text, opinions = found.text, found.opinions or []
    spans = [(start, end) for _, start, end in opinions]
    if found.start is not None and found.end is not None:
        aspect = found.start, found.end
        shown = sentence_around(text, *aspect)
    else:  # an aspect that its text only implies
        aspect = (spans[0][0],) * 2 if spans else (0, 0)
        shown = sentence_around(text, *spans[0]) if spans else (0, len(text))
    for start, end in spans:  # "We had the soup." tells nothing without "It was cold."
        if start < shown[0] or end > shown[1]:
            wider = sentence_around(text, min(start, shown[0]), max(end, shown[1]))
            shown = wider if wider[1] - wider[0] <= LONGEST else shown
    quote = excerpt(text, shown, aspect, line, found.probabilities[found.label], spans)
    name = found.aspect and " ".join(found.aspect.split())
    return Mention(name, found.label, quote, tuple(opinion.text for opinion in opinions), found.topic)
