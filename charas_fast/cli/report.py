"""`charas-fast report`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from charas_fast.cli import options
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import write_lines
from charas_fast.reporting.report import Report, check_destinations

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
        list[str] | None, typer.Option(metavar="A,B", help="Terms to look for, in place of the aspects a model finds.")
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
    """Rank what reviews like and dislike, as one web page with charts and quotes, and as a table."""
    page, table = check_destinations(out, csv, [data, *filter(None, [synonyms])], overwrite=overwrite)
    built = Report.build(
        partial(load_predictor, model, device, batch_size, precision, by_sentence, engine),
        data,
        by=by,
        aspects=None if aspects is None else ",".join(aspects),
        synonyms=synonyms,
        columns=options.read_options(columns)["columns"],
        sheet=sheet,
        layout=layout,
        skip_bad_rows=skip_bad_rows,
    )
    built.write(page, table, top)
    write_lines([built.summary(min(top, _TERMINAL_ROWS))])
