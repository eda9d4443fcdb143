"""`charas-fast report`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from charas_fast.cli import options
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import write_lines
from charas_fast.data.example import quote
from charas_fast.reporting.destinations import check_destinations
from charas_fast.reporting.groups import Period

_TERMINAL_ROWS = 10


def report(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL|ANSWERS",
            help="general, a folder that `train` wrote, or hf:NAME; or alone, `predict`'s output.",
        ),
    ],
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help=f"{options.DATA_HELP} (its test part).")] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The whole table; by default beside the page, as .csv.")
    ] = None,
    workbook: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An .xlsx for the summary, the topics and every mention.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The heading of the page.")] = None,
    question: options.Question = None,
    topics: options.Topics = None,
    subject: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name of the thing reviewed, which counts as overall. Repeatable."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="Aspects on the page.")] = 20,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Compare this column's values; dates go by month.")
    ] = None,
    date: Annotated[str | None, typer.Option(metavar="COLUMN", help="Dates, for the trend.")] = None,
    date_format: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="How the dates are written, such as %y/%m/%d.")
    ] = None,
    period: Annotated[
        Period | None, typer.Option(help="The trend's step. By default, the shortest that gives at most 16.")
    ] = None,
    stars: Annotated[str | None, typer.Option(metavar="COLUMN", help="Ratings, to show what complaints cost.")] = None,
    stars_scale: Annotated[
        str | None,
        typer.Option(metavar="WORST-BEST", help="The ratings' scale: 0-10, 5-1 if 1 is best, or poor,fair,good."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CONDITION", help="Keep only these rows: cabin=economy,premium or 'date>=2025'. Repeatable."
        ),
    ] = None,
    synonyms: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Aspects to merge, a line each: 'price: cost, bill'.")
    ] = None,
    aspects: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Terms to look for, in place of the aspects a model finds.")
    ] = None,
    overwrite: options.Overwrite = False,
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
    """Show what reviews like and dislike, why, and how that differs and changes: as one web page, and a table."""
    from charas_fast.reporting.report import Report  # A light install lacks its libraries.

    if data is None and model != "-" and (not Path(model).exists() or Path(model).is_dir()):
        raise typer.BadParameter(f"give MODEL and DATA, or a file that `predict` wrote; {quote(model)} is no file")
    source = model if data is None else data
    inputs = [path for path in (source, synonyms, topics) if path]
    paths = check_destinations(out, csv, workbook, inputs, overwrite=overwrite)
    built = Report.build(
        None if data is None else partial(load_predictor, model, device, batch_size, precision, by_sentence, engine),
        source,
        title=title,
        by=by,
        date=date,
        date_format=date_format,
        period=period,
        stars=stars,
        stars_scale=stars_scale,
        where=where,
        question=question,
        topics=topics,
        subject=subject,
        aspects=None if aspects is None else ",".join(aspects),
        synonyms=synonyms,
        columns=options.read_options(columns)["columns"],
        sheet=sheet,
        layout=layout,
        encoding=encoding,
        skip_bad_rows=skip_bad_rows,
    )
    built.write(paths, top)
    write_lines([built.summary(min(top, _TERMINAL_ROWS))])
