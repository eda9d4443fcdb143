"""`charas-fast report`."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from charas_fast.cli import options
from charas_fast.cli.answers import Survey, answer, check_kinds, survey
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import check_file, write_lines
from charas_fast.cli.questions import TOO_MANY, Question, ask, split_terms
from charas_fast.data import limits
from charas_fast.data.ingest import open_reader
from charas_fast.data.options import ReadOptions
from charas_fast.data.rows import BadRow, FileRow, LeftOutRow, Reason
from charas_fast.errors import InputError
from charas_fast.reporting.folding import read_synonyms, widen
from charas_fast.reporting.groups import Grouping
from charas_fast.reporting.page import render
from charas_fast.reporting.quotes import excerpt
from charas_fast.reporting.table import terminal_lines, write_ranking
from charas_fast.reporting.tally import Mention, Tally
from charas_fast.terminal import track

if TYPE_CHECKING:
    from charas_fast.inference import Prediction, Predictor

logger = logging.getLogger(__name__)

_TERMINAL_ROWS = 10


def report(
    model: options.Model,
    data: Annotated[str, typer.Argument(metavar="DATA", help=f"{options.DATA_HELP} (its test part).")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The whole table; by default beside the page, as .csv.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="Aspects on the page.")] = 20,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Compare this column's values; dates go by month.")
    ] = None,
    synonyms: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Aspects to merge, a line each: 'price: cost, bill'.")
    ] = None,
    aspects: Annotated[
        str | None, typer.Option(metavar="A,B", help="Terms to look for, in place of the aspects a model finds.")
    ] = None,
    overwrite: options.Overwrite = False,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    skip_bad_rows: options.SkipBadRows = False,
    by_sentence: options.BySentence = None,
    batch_size: options.BatchSize = 64,
    precision: options.Precision = "fp32",
    device: options.Device = None,
) -> None:
    """Rank what reviews like and dislike, as one web page with charts and quotes, and as a table."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out names a web page, so end it in .html, not {out}")
    csv = csv or out.with_suffix(".csv")
    if csv.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        raise InputError(f"--csv names a table, so end it in .csv, .tsv or .xlsx, not {csv}")
    _check_output("--out", out, data, synonyms, overwrite=overwrite)
    _check_output("--csv", csv, data, synonyms, overwrite=overwrite)
    names = {} if synonyms is None else read_synonyms(synonyms)
    terms = [] if aspects is None else widen(split_terms(aspects), names)
    settings = ReadOptions(
        **options.read_options(columns, sheet=sheet), skip_bad_rows=skip_bad_rows, for_prediction=True
    )

    with open_reader(data, settings, "test") as reader:
        grouping = None if by is None else Grouping(by)
        seen = survey(grouping.watch(reader.checked()) if grouping else reader.checked(), terms)
        if grouping:
            grouping.settle(seen.columns, reader.source)
        predictor = load_predictor(model, device, batch_size, precision, by_sentence)
        _check_aspects(seen, predictor, terms)
        tally = Tally(predictor.labels, grouping.column if grouping else None)
        _count(_answered(predictor, reader, terms, seen.rows), tally, grouping)

    if crowded := sum(count for note, count in tally.unlabelled.items() if note.startswith(TOO_MANY)):
        logger.warning("reviews left out for having over %d mentions of the aspects: %d", limits.ASPECTS, crowded)
    ranking = tally.ranking(names)
    source = reader.source.name if data == "-" else Path(data).name
    page = render(tally, ranking, top=top, source=source, model=Path(model).name or model, table=csv.name)
    try:
        write_lines([page], out)
        logger.info("Wrote %s.", out)
    finally:  # After so much work, a file that cannot be written must not cost the other.
        write_ranking(tally, ranking, csv)
        logger.info("Wrote %s.", csv)
    write_lines(terminal_lines(tally, ranking, min(top, _TERMINAL_ROWS)))


def _check_output(flag: str, path: Path, data: str, synonyms: Path | None, *, overwrite: bool) -> None:
    for source in (0 if data == "-" else data, *filter(None, [synonyms])):  # 0: standard input may be a file too
        with suppress(OSError):  # Either may not exist.
            if os.path.samestat(path.stat(), os.stat(source)):  # noqa: PTH116
                raise InputError(f"the report would replace its own input, {path}; choose another {flag}")
    check_file(path, overwrite=overwrite, flag=flag)
    if not os.access(path.resolve().parent, os.W_OK):  # Nothing is written until all the work is done.
        raise InputError(f"cannot write {path}: its folder is read-only")


def _check_aspects(seen: Survey, predictor: "Predictor", terms: Sequence[str]) -> None:
    """Refuse a model and an input that between them would give no aspect."""
    if (task := predictor.model.config.task) not in (None, "aspect"):
        raise InputError(f"this model judges a whole {task}, not its aspects; use one from `train --find-aspects`")
    if seen.has_pairs:
        raise InputError("report is for reviews, and these are pairs of texts; --columns text_pair= reads the first")
    if seen.kinds and not (terms or predictor.finds_aspects or any(example.aspect for example in seen.kinds.values())):
        raise InputError(
            "these reviews name no aspects, and this model does not find them; "
            "use a model from `train --find-aspects`, or list terms, as in --aspects price,service"
        )
    check_kinds(seen, predictor, terms)


class _Answered(NamedTuple):
    """A record, the first question about it, and the predictions for all its questions."""

    record: FileRow
    question: Question
    predictions: list["Prediction"]


def _answered(
    predictor: "Predictor", records: Iterable[FileRow], terms: Sequence[str], total: int
) -> Iterator[_Answered]:
    asked, ahead = tee((at, record, question) for at, record in enumerate(records) for question in ask([record], terms))
    # The bar counts answers, since questions are read thousands ahead of the model.
    answers = track(answer(predictor, (question for _, _, question in ahead)), "reading reviews", total)
    for _, group in groupby(zip(asked, answers, strict=True), key=lambda pair: pair[0][0]):
        pairs = list(group)
        (_, record, _), (question, _) = pairs[0]
        yield _Answered(record, question, _outermost([found for _, (_, some) in pairs for found in some]))


def _outermost(predictions: Sequence["Prediction"]) -> list["Prediction"]:
    """Without a term that lies within a longer one: `battery life` is one mention, though `battery` is a term too."""
    kept: list[Prediction] = []
    for found in sorted(predictions, key=lambda found: (found.start, -(found.end or 0))):
        if not kept or (found.end or 0) > (kept[-1].end or 0):
            kept.append(found)
    return kept


def _count(answered: Iterable[_Answered], tally: Tally, grouping: Grouping | None) -> None:
    """Add up the reviews. Blank and bad rows are only counted.

    Neighbouring records with one text are one review, until an aspect repeats: that is another with the same words.
    """
    text = None
    places: set[tuple[str | None, int | None]] = set()
    review: dict[str, list[Mention]] = {}
    for record, question, predictions in answered:
        reason = record.reason if isinstance(record, LeftOutRow) else None
        if isinstance(record, BadRow) or reason is Reason.BLANK:
            tally.add_unread(record.line)
            continue
        fields = question.fields
        place = fields["aspect"], fields["start"]
        if review and (text != fields["text"] or place in places):
            tally.add_review(review)
            places, review = set(), {}
        text = fields["text"]
        if reason is not Reason.NULL_TARGET:  # One text may hold several such opinions.
            places.add(place)
        group = grouping.group_of(question.columns) if grouping else ""
        review.setdefault(group, []).extend(_mention(found, record.line) for found in predictions)
        if not predictions:
            tally.unlabelled[str(question.note)] += 1
    if review:
        tally.add_review(review)


def _mention(found: "Prediction", line: int) -> Mention:
    from charas_fast.text.sentences import sentence_around

    if found.start is None or found.end is None:  # an aspect that its text only implies
        aspect, sentence = (0, 0), (0, len(found.text))
    else:
        aspect, sentence = (found.start, found.end), sentence_around(found.text, found.start, found.end)
    confidence = found.probabilities[found.label]
    return Mention(str(found.aspect), found.label, excerpt(found.text, sentence, aspect, line, confidence))
