"""`charas-fast predict`."""

import sys
from dataclasses import replace
from itertools import chain
from typing import Annotated

import typer

from charas_fast.cli import options
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import to_json, write_lines
from charas_fast.cli.readable import readable_lines
from charas_fast.data.aspects import parse_marked
from charas_fast.data.file_options import ReadOptions
from charas_fast.jobs.predicting import LiveRows, PredictJob
from charas_fast.jobs.resuming import ModelChoice
from charas_fast.storage import check_not_input


def predict(
    model: options.Model,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help=f"{options.DATA_HELP} (its test part).")] = None,
    text: Annotated[
        list[str] | None, typer.Option(help='A text, such as "The [B-ASP]fan[E-ASP] is loud". May be repeated.')
    ] = None,
    aspects: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Terms to look for in each text that has no aspect.")
    ] = None,
    question: options.Question = None,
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
    resume: Annotated[
        bool, typer.Option("--resume", help="Save parts beside --out, so that the same command goes on after a kill.")
    ] = False,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    layout: options.Layout = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
    by_sentence: options.BySentence = None,
    engine: options.Engine = None,
    batch_size: options.BatchSize = None,
    precision: options.PredictingPrecision = None,
    device: options.Device = None,
) -> None:
    """Label a file, standard input or --text. Each input row gets its output, in order, with its other columns."""
    if text and data is not None:
        raise typer.BadParameter("give DATA or --text, not both")
    if not text and data is None and (sys.stdin is None or sys.stdin.isatty()):
        raise typer.BadParameter("give DATA or --text, or pipe texts in")
    if out is not None and as_json is not None:
        raise typer.BadParameter("--json and --readable are for standard output; the name after --out picks its format")
    if resume and (text or out is None):
        raise typer.BadParameter("--resume needs --out, and a file or standard input to read")
    check_not_input(out, [topics] if topics else [])
    typed = [replace(example, label=None) for line in text or () for example in parse_marked(line)]
    source = "-" if data is None else data
    how = ReadOptions(
        **options.read_options(columns, sheet=sheet, layout=layout, encoding=encoding),
        skip_bad_rows=skip_bad_rows,
        question=question,
    )
    choice = ModelChoice(model, device, batch_size, precision, by_sentence, engine)
    terms = None if aspects is None else ",".join(aspects)
    job = PredictJob(load_predictor, choice, typed or source, how, aspects=terms, topics=topics)
    if out is None:
        with job.live(shows_bar=not sys.stdout.isatty()) as live:
            _print(live, as_json)
    else:
        (job.resume if resume else job.write)(out, overwrite=overwrite)


def _print(live: LiveRows, as_json: bool | None) -> None:
    if as_json is None:
        as_json = not ("opinions" in live.own and sys.stdout.isatty())
    gap: list[str] = []  # between two texts in the readable form
    for rows in live.bursts:
        if as_json:
            write_lines(map(to_json, rows))
        elif first := next(lines := readable_lines(rows, live.own), None):
            write_lines(chain(gap, [first], lines))
            gap = [""]
