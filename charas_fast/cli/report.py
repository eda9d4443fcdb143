"""`charas-fast report`."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from charas_fast.cli import options
from charas_fast.cli.answers import Survey, answer, check_kinds, survey
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import check_file, write_lines
from charas_fast.cli.questions import Question, ask, split_terms
from charas_fast.data.reading import open_reader
from charas_fast.data.records import BadRow, LeftOut, Reason, Record
from charas_fast.data.settings import Settings
from charas_fast.errors import InputError
from charas_fast.reporting.folding import read_synonyms, widen
from charas_fast.reporting.groups import find_column, group_of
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
    settings = Settings(**options.reading(columns, sheet=sheet), skip_bad_rows=skip_bad_rows, for_prediction=True)

    with open_reader(data, settings, "test") as reader:
        seen = survey(reader.checked(), terms)
        column = None if by is None else find_column(by, seen.columns, reader.source.name)
        predictor = load_predictor(model, device, batch_size, precision, by_sentence)
        _check_aspects(seen, predictor, terms)
        tally = Tally(predictor.labels, column)
        for mentions, group in _reviews(answer(predictor, _questions(reader, terms, seen.rows, tally)), tally):
            tally.add_review(mentions, group)

    ranking = tally.ranking(names)
    source = reader.source.name if data == "-" else Path(data).name
    page = render(tally, ranking, top=top, source=source, model=Path(model).name or model, table=csv.name)
    write_ranking(tally, ranking, csv)
    write_lines([page], out)
    logger.info("Wrote %s and %s.", out, csv)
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


def _questions(records: Iterable[Record], terms: Sequence[str], total: int, tally: Tally) -> Iterator[Question]:
    """The questions about reviews. Blank and bad rows are only counted."""
    asked = ((record, question) for record in records for question in ask([record], terms))
    for record, question in track(asked, "reading reviews", total):
        if isinstance(record, BadRow) or (isinstance(record, LeftOut) and record.reason is Reason.BLANK):
            tally.add_unread(record.line)
        else:
            yield question


def _reviews(
    answers: Iterable[tuple[Question, list["Prediction"]]], tally: Tally
) -> Iterator[tuple[list[Mention], str]]:
    """Each review's mentions and group. A review may take several questions, on one line or on one each.

    They have its text and its group, and no two have one aspect: a repeat is another review with the same words.
    """
    review: tuple[str, str] | None = None
    places: set[tuple[str | None, int | None]] = set()
    mentions: list[Mention] = []
    for question, predictions in answers:
        fields = question.fields
        group = group_of(question.columns.get(tally.by)) if tally.by else ""
        place = fields["aspect"], fields["start"]
        if review != (fields["text"], group) or place in places:
            if review:
                yield mentions, review[1]
            review, places, mentions = (fields["text"], group), set(), []
        places.add(place)
        mentions += (_mention(prediction, question.line) for prediction in predictions)
        if not predictions:
            tally.unlabelled[str(question.note)] += 1
    if review:
        yield mentions, review[1]


def _mention(found: "Prediction", line: int) -> Mention:
    from charas_fast.text.sentences import sentence_around

    if found.start is None or found.end is None:  # an aspect that its text only implies
        aspect, sentence = (0, 0), (0, len(found.text))
    else:
        aspect, sentence = (found.start, found.end), sentence_around(found.text, found.start, found.end)
    quote = excerpt(found.text, sentence, aspect, line, found.probabilities[found.label])
    return Mention(str(found.aspect), found.label, quote)
