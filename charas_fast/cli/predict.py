"""`charas-fast predict`."""

import sys
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from charas_fast.cli import options
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import write_lines, write_rows
from charas_fast.cli.readable import readable_lines
from charas_fast.data.aspects import parse_marked
from charas_fast.data.destinations import check_destination, check_not_input, is_among
from charas_fast.data.options import ReadOptions
from charas_fast.data.replacing import check_nothing_lost
from charas_fast.data.writing import format_of
from charas_fast.inference.labelling import label_rows


def predict(
    model: options.Model,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help=f"{options.DATA_HELP} (its test part).")] = None,
    text: Annotated[
        list[str] | None, typer.Option(help='A text, such as "The [B-ASP]fan[E-ASP] is loud". May be repeated.')
    ] = None,
    aspects: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Terms to look for in each text that has no aspect.")
    ] = None,
    topics: options.Topics = None,
    out: options.OutRows = None,
    as_json: Annotated[
        bool | None,
        typer.Option(
            "--json/--readable",
            help="How to print. By default JSON Lines; but readable in a terminal, if the model finds opinions.",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    layout: options.Layout = None,
    skip_bad_rows: options.SkipBadRows = False,
    by_sentence: options.BySentence = None,
    engine: options.Engine = None,
    batch_size: options.BatchSize = 64,
    precision: options.Precision = "fp32",
    device: options.Device = None,
) -> None:
    """Label a file, standard input or --text. Each input row gets its output, in order, with its other columns."""
    if text and data is not None:
        raise typer.BadParameter("give DATA or --text, not both")
    if not text and data is None and (sys.stdin is None or sys.stdin.isatty()):
        raise typer.BadParameter("give DATA or --text, or pipe texts in")
    if out is not None and as_json is not None:
        raise typer.BadParameter("--json and --readable are for standard output; the name after --out picks its format")
    check_destination(out, overwrite=overwrite)
    check_not_input(out, [topics] if topics else [])
    typed = [replace(example, label=None) for line in text or () for example in parse_marked(line)]
    source = "-" if data is None else data
    how = ReadOptions(**options.read_options(columns, sheet=sheet, layout=layout), skip_bad_rows=skip_bad_rows)
    if out is not None and not typed and is_among(out, [source]):
        check_nothing_lost(out, replace(how, for_prediction=True))
    with label_rows(
        partial(load_predictor, model, device, batch_size, precision, by_sentence, engine),
        typed or source,
        how,
        aspects=None if aspects is None else ",".join(aspects),
        topics=topics,
        out_format=format_of(out),
        shows_bar=out is not None or not sys.stdout.isatty(),
    ) as labelled:
        if as_json is None:
            as_json = out is not None or not (labelled.has_opinions and sys.stdout.isatty())
        if as_json:
            write_rows(labelled.rows, labelled.names, out)
        else:
            write_lines(
                readable_lines(labelled.rows, has_opinions=labelled.has_opinions, has_topics=topics is not None)
            )
