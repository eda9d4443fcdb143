"""`charas-fast review`."""

import shlex
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Annotated

import typer

from charas_fast.cli import options
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import write_lines
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.tables.columns import CHECKED
from charas_fast.engines.int8.form import is_form
from charas_fast.jobs.reviewing import write_review
from charas_fast.terminal import defuse


def review(
    model: options.Model,
    data: Annotated[str, typer.Argument(metavar="DATA", help=f"{options.DATA_HELP} (its test part).")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .xlsx to write.")],
    reviews: Annotated[int, typer.Option(min=1, help="How many reviews to write.")] = 100,
    question: options.Question = None,
    topics: options.Topics = None,
    overwrite: options.Overwrite = False,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    layout: options.Layout = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
    engine: options.Engine = None,
    batch_size: options.BatchSize = None,
    precision: options.PredictingPrecision = None,
    device: options.Device = None,
) -> None:
    """Write the reviews that are most worth checking to a workbook, to mend and give to `train --start-from`."""
    written = write_review(
        partial(load_predictor, model, device, batch_size, precision, engine=engine),
        data,
        ReadOptions(
            **options.read_options(columns, sheet=sheet, layout=layout, encoding=encoding),
            skip_bad_rows=skip_bad_rows,
            question=question,
        ),
        out,
        reviews=reviews,
        topics=topics,
        overwrite=overwrite,
    )
    folders = chain(["runs/mine"], (f"runs/mine-{number}" for number in count(2)))
    free = next(folder for folder in folders if not Path(folder).exists())
    start = "ORIGINAL" if (is_export := is_form(Path(model))) else model
    lines = [
        f"Wrote {written.reviews:,} of {written.candidates:,} reviews, in {written.rows:,} rows, to {out}",
        f"Mend them, choose yes under '{CHECKED}' on a row of each that you checked, and then:",
        f"  {shlex.join(['charas-fast', 'train', str(out), '--start-from', start, '--out', free])}",
    ]
    if is_export:
        lines.append(f"{start} is the model that {model} was exported from, since an export cannot learn.")
    write_lines(map(defuse, lines))
