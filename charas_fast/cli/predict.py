"""`charas-fast predict`."""

import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

import typer

from charas_fast.cli import options
from charas_fast.cli.answers import answer, check_kinds, survey
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import check_file, write_rows
from charas_fast.cli.questions import FIELDS, Question, ask, split_terms
from charas_fast.data import limits
from charas_fast.data.aspects import parse_marked
from charas_fast.data.ingest import open_reader
from charas_fast.data.options import ReadOptions
from charas_fast.data.rows import ExampleRow, FileRow
from charas_fast.data.writing import format_of, rename_apart
from charas_fast.terminal import track

if TYPE_CHECKING:
    from charas_fast.inference import Prediction

logger = logging.getLogger(__name__)


def predict(
    model: options.Model,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help=f"{options.DATA_HELP} (its test part).")] = None,
    text: Annotated[
        list[str] | None, typer.Option(help='A text, such as "The [B-ASP]fan[E-ASP] is loud". May be repeated.')
    ] = None,
    aspects: Annotated[
        str | None, typer.Option(metavar="A,B", help="Terms to look for in each text that has no aspect.")
    ] = None,
    out: options.OutRows = None,
    overwrite: options.Overwrite = False,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    skip_bad_rows: options.SkipBadRows = False,
    by_sentence: options.BySentence = None,
    batch_size: options.BatchSize = 64,
    precision: options.Precision = "fp32",
    device: options.Device = None,
) -> None:
    """Label a file, standard input or --text. Each input row gets its output, in order, with its other columns."""
    if text and data is not None:
        raise typer.BadParameter("give DATA or --text, not both")
    if not text and data is None and (sys.stdin is None or sys.stdin.isatty()):
        raise typer.BadParameter("give DATA or --text, or pipe texts in")
    check_file(out, overwrite=overwrite)
    out_format = format_of(out)
    terms = [] if aspects is None else split_terms(aspects)
    settings = ReadOptions(
        **options.read_options(columns, sheet=sheet), skip_bad_rows=skip_bad_rows, for_prediction=True
    )

    with ExitStack() as stack:
        records: Iterable[FileRow]
        if text:
            records = [ExampleRow(1, example) for line in text for example in parse_marked(line)]
            seen = survey(records, terms, for_workbook=out_format == "xlsx")
        else:
            records = reader = stack.enter_context(open_reader("-" if data is None else data, settings, "test"))
            seen = survey(reader.checked(), terms, for_workbook=out_format == "xlsx")
        predictor = load_predictor(model, device, batch_size, precision, by_sentence)
        check_kinds(seen, predictor, terms)
        if out_format == "xlsx" and predictor.finds_aspects and seen.rows > limits.SHEET_ROWS // 10:
            logger.warning(
                "a sheet has %d rows, and the run fails if it finds more aspects; .csv has no limit", limits.SHEET_ROWS
            )

        own = [name for name in FIELDS if name != "text_pair" or seen.has_pairs]
        shares = ["probabilities"] if out_format == "jsonl" else [f"probability_{label}" for label in predictor.labels]
        names = [*own, "label", *shares, "note"]
        renamed = rename_apart(seen.columns, names)
        for old, new in renamed.items():
            if old != new:
                logger.info("The input's %r is written as %r.", old, new)
        shows_bar = out is not None or not sys.stdout.isatty()
        answers = track(answer(predictor, ask(records, terms)), "predicting", seen.rows, show=shows_bar)
        rows = _rows(answers, own, renamed, is_flat=out_format != "jsonl")
        write_rows(rows, [*names, *renamed.values()], out)


def _rows(
    answers: Iterable[tuple[Question, list["Prediction"]]],
    own: Sequence[str],
    renamed: Mapping[str, str],
    *,
    is_flat: bool,
) -> Iterator[dict[str, Any]]:
    total = unanswered = 0
    for question, predictions in answers:
        if len(predictions) > limits.ASPECTS:  # Each row repeats the whole text.
            note = f"too many aspects found: {len(predictions):,}; the limit is {limits.ASPECTS:,}"
            question, predictions = question.declined(note), []
        columns = {renamed[name]: value for name, value in question.columns.items()}
        if not predictions:
            row = {name: question.fields[name] for name in own} | {"label": None}
            yield row | ({} if is_flat else {"probabilities": None}) | {"note": question.note} | columns
        for found in predictions:
            flat = {f"probability_{label}": share for label, share in found.probabilities.items()}
            row = {name: getattr(found, name) for name in (*own, "label")}
            yield row | (flat if is_flat else {"probabilities": found.probabilities}) | columns
        total, unanswered = total + max(len(predictions), 1), unanswered + (not predictions)
    if unanswered:
        logger.warning("%d of the %d output rows have no label; their note says why", unanswered, total)
