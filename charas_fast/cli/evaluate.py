"""`charas-fast evaluate`."""

from typing import Annotated

import typer

from charas_fast.cli import options
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import show_scores, to_json, write_lines
from charas_fast.data.example import is_bare, quote
from charas_fast.data.ingest import read_all
from charas_fast.data.options import ReadOptions
from charas_fast.errors import InputError


def evaluate(
    model: options.Model,
    data: Annotated[str, typer.Argument(metavar="DATA", help=f"{options.DATA_HELP} (its test part).")],
    as_json: options.AsJson = False,
    columns: options.Columns = None,
    label_map: options.LabelMap = None,
    sheet: options.Sheet = None,
    keep_conflict: options.KeepConflict = False,
    skip_bad_rows: options.SkipBadRows = False,
    by_sentence: options.BySentence = None,
    batch_size: options.BatchSize = 64,
    precision: options.Precision = "fp32",
    device: options.Device = None,
) -> None:
    """Score a model on labelled data: accuracy, macro-F1, each class, the confusion matrix, and the aspects found."""
    how = options.read_options(columns, label_map, sheet, keep_conflict)

    from charas_fast.inference.evaluation import score_examples
    from charas_fast.inference.tasks import answerable
    from charas_fast.text.pretrained import read_config

    config = read_config(model)
    finds = bool(config.get("finds_aspects"))
    settings = ReadOptions(**how, require_labels=True, skip_bad_rows=skip_bad_rows, for_finding=finds)
    examples = read_all(data, settings, "test")
    whole = next((example for example in examples if is_bare(example) and example.label is not None), None)
    if whole and config.get("task") == "aspect":
        cause = f"{data} labels the whole of {quote(whole.text)}, but the model judges aspects"
        raise InputError(f"{cause}; if a column holds them, name it with --columns aspect=NAME")
    predictor = load_predictor(model, device, batch_size, precision, by_sentence)
    asked = answerable(examples, predictor.model.config.pairing, data, skip=skip_bad_rows)
    scores = score_examples(predictor, asked, data)
    if as_json:
        write_lines([to_json(scores.to_dict())])
    else:
        show_scores("Test", scores)
