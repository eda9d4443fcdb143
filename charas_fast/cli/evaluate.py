"""`charas-fast evaluate`."""

from functools import partial
from typing import Annotated

import typer

from charas_fast.cli import options
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import show_scores, to_json, write_lines
from charas_fast.data.file_options import ReadOptions
from charas_fast.jobs import evaluating


def evaluate(
    model: options.Model,
    data: Annotated[str, typer.Argument(metavar="DATA", help=f"{options.DATA_HELP} (its test part).")],
    question: options.Question = None,
    topics: options.Topics = None,
    as_json: options.AsJson = False,
    columns: options.Columns = None,
    label_map: options.LabelMap = None,
    sheet: options.Sheet = None,
    layout: options.Layout = None,
    encoding: options.Encoding = None,
    keep_conflict: options.KeepConflict = False,
    skip_bad_rows: options.SkipBadRows = False,
    by_sentence: options.BySentence = None,
    engine: options.Engine = None,
    batch_size: options.BatchSize = None,
    precision: options.PredictingPrecision = None,
    device: options.Device = None,
) -> None:
    """Score a model on labelled data: accuracy, macro-F1, calibration error, each class, and the aspects found.

    Where the data has categories, it scores topics too: those of --topics, or else the categories' entities.
    """
    how = ReadOptions(
        **options.read_options(columns, label_map, sheet, keep_conflict, layout, encoding),
        skip_bad_rows=skip_bad_rows,
        question=question,
    )
    load = partial(load_predictor, model, device, batch_size, precision, by_sentence, engine)
    scores = evaluating.evaluate(model, load, data, how, topics)
    if as_json:
        write_lines([to_json(scores.to_dict())])
    else:
        show_scores("Test", scores)
