"""`charas-fast train`."""

import logging
import os
from contextlib import nullcontext
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from charas_fast.cli import options
from charas_fast.cli.loading import hide_weight_bars
from charas_fast.cli.output import show_scores, to_json, write_lines
from charas_fast.data import Example
from charas_fast.data.ingest import read_all
from charas_fast.data.labels import check_classes, check_same_classes
from charas_fast.data.named import NAMES
from charas_fast.data.options import ReadOptions
from charas_fast.errors import InputError
from charas_fast.terminal import defuse
from charas_fast.training.folder import RunFolder
from charas_fast.training.recipe import RECIPES, Recipe

if TYPE_CHECKING:
    from charas_fast.training.preparation import Data

logger = logging.getLogger(__name__)


def train(
    context: typer.Context,
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help=f"{options.DATA_HELP} (its training part).")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model.")],
    preset: Annotated[
        Literal["default", "paper"],
        typer.Option("--recipe", help="Settings to start from; other options change them."),
    ] = "default",
    encoder: Annotated[str, typer.Option(help="A Hugging Face name, or a folder.")] = Recipe.encoder,
    epochs: Annotated[int, typer.Option(min=1, help="The best of them on validation data is kept.")] = Recipe.epochs,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Fixes the split, weights and order.")] = Recipe.seed,
    valid: Annotated[
        str | None, typer.Option(metavar="DATA", help="Validation data. By default, texts held out of DATA.")
    ] = None,
    valid_share: Annotated[float, typer.Option(help="The share of texts to hold out.")] = Recipe.valid_share,
    test: Annotated[
        str | None, typer.Option(metavar="DATA", help="Scored once, at the end. By default, named sets' test parts.")
    ] = None,
    no_test: Annotated[bool, typer.Option("--no-test", help="Leave named sets' test parts alone.")] = False,
    find_aspects: Annotated[
        bool, typer.Option("--find-aspects", help="Also learn to find the aspects. The data must mark all of them.")
    ] = False,
    freeze_encoder: Annotated[bool, typer.Option("--freeze-encoder", help="Train the head alone.")] = False,
    pairing: Annotated[
        Literal["span", "joint", "siamese"] | None,
        typer.Option(help="By default, span for aspects that are all in their texts, else joint."),
    ] = None,
    tagger: options.Tagger = "lexicon",
    constructions: Annotated[str | None, typer.Option(metavar="FILE", help="An inventory from `mine`.")] = None,
    head_size: Annotated[int, typer.Option(help="Each module's width, a multiple of 20.")] = Recipe.head_size,
    attention: Annotated[Literal["sam", "plain", "none"], typer.Option(help="What stands in SAM's place.")] = "sam",
    recurrence: Annotated[
        Literal["birm", "bilstm", "rnn", "none"], typer.Option(help="What stands in BIRM's place.")
    ] = "birm",
    characters: Annotated[
        Literal["chargcm", "charcnn", "none"], typer.Option(help="What stands in CharGCM's place.")
    ] = "chargcm",
    birm_layers: Annotated[int, typer.Option(min=1, help="Of BIRM or its stand-in.")] = Recipe.birm_layers,
    graph_layers: Annotated[int, typer.Option(min=1, help="Of CharGCM or its stand-in.")] = Recipe.graph_layers,
    loss: Annotated[
        Literal["mixed", "focal", "cross-entropy"], typer.Option(help="mixed is half of each of the other two.")
    ] = "mixed",
    class_weights: Annotated[bool, typer.Option(help="Weight each class by its inverse frequency.")] = True,
    batch_size: options.BatchSize = Recipe.batch_size,
    learning_rate: Annotated[float, typer.Option(help="The head's.")] = Recipe.learning_rate,
    encoder_learning_rate: Annotated[
        float | None, typer.Option(help="By default 1e-4 for a small encoder, 4e-5 at base size, 2e-5 above.")
    ] = None,
    cycles: Annotated[int, typer.Option(min=1, help="Cosine cycles; 2 gives one warm restart.")] = Recipe.cycles,
    dropout: Annotated[float, typer.Option(min=0, max=0.9, help="The head's.")] = Recipe.dropout,
    average_epochs: Annotated[
        float, typer.Option(help="Keep a moving average of the weights over about this many epochs.")
    ] = Recipe.average_epochs,
    precision: options.Precision = "auto",
    device: options.Device = None,
    columns: options.Columns = None,
    label_map: options.LabelMap = None,
    sheet: options.Sheet = None,
    keep_conflict: options.KeepConflict = False,
    skip_bad_rows: options.SkipBadRows = False,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out, with its settings.")] = False,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Train a model on labelled aspects, texts or pairs of texts, from one data set or several."""
    if no_test and test is not None:
        raise typer.BadParameter("give --test or --no-test, not both")
    if resume and overwrite:
        raise typer.BadParameter("give --resume or --overwrite, not both")
    if len(set(data)) < len(data):
        raise typer.BadParameter(f"{defuse(max(data, key=data.count))} is given twice")
    tests = [test] if test is not None else [source for source in data if source in NAMES and not no_test]
    folder, is_main = RunFolder(out), os.environ.get("RANK", "0") == "0"
    if not is_main:  # Under torchrun, one process speaks and writes for all.
        logging.getLogger("charas_fast").setLevel(logging.ERROR)
    with folder.claim(overwrite=overwrite, resume=resume) if is_main else nullcontext():
        earlier = folder.read_record() if resume else None
        if resume and earlier is None:
            logger.info("There is no run to resume in %s, so one starts.", out)
        recipe = _recipe(context, RECIPES[preset], earlier)
        how = options.read_options(columns, label_map, sheet, keep_conflict)
        settings = ReadOptions(**how, require_labels=True, skip_bad_rows=skip_bad_rows, for_finding=recipe.find_aspects)
        examples = _read_training(data, settings)
        valid_examples = None if valid is None else read_all(valid, settings, "test")
        test_examples = [example for source in tests for example in read_all(source, settings, "test")]

        from charas_fast.training.preparation import prepare_data

        prepared = prepare_data(recipe, examples, valid_examples, test_examples, skip=skip_bad_rows)
        record = _run(recipe, folder, earlier, " + ".join(Path(source).name for source in data), prepared)
    if record is not None:
        _show(record, out, as_json=as_json)


def _read_training(sources: list[str], settings: ReadOptions) -> list[Example]:
    if settings.for_finding and "twitter" in sources:
        logger.warning("twitter marks one target in a text, so it teaches that every other aspect is none")
    parts = {source: read_all(source, settings, "train") for source in sources}
    labelled = {source: [example for example in part if example.label is not None] for source, part in parts.items()}
    check_same_classes(labelled)
    check_classes(chain(*labelled.values()), " + ".join(sources), meant=settings.label_map.values())
    return list(chain(*parts.values()))


def _recipe(context: typer.Context, preset: dict[str, Any], earlier: dict[str, Any] | None) -> Recipe:
    """The options that share a name with a field. For those not typed, a resumed run's stand, else the preset's."""
    names = {field.name for field in fields(Recipe)}
    saved = {} if earlier is None else {name: value for name, value in earlier["settings"].items() if name in names}
    sources = {name: context.get_parameter_source(name) for name in names & set(context.params)}
    typed = {name: context.params[name] for name, source in sources.items() if source and source.name != "DEFAULT"}
    if typed.get("find_aspects"):  # It settles the pairing.
        preset = {name: value for name, value in preset.items() if name != "pairing"}
    left = {name: value for name, value in preset.items() if name not in typed}
    if kept := [f"{name}={saved[name]}" for name, value in left.items() if saved.get(name, value) != value]:
        logger.warning("the resumed run keeps its own settings in place of the recipe's: %s", ", ".join(kept))
    return Recipe(**{**preset, **saved, **typed})


def _run(
    recipe: Recipe,
    folder: RunFolder,
    earlier: dict[str, Any] | None,
    source: str,
    data: "Data",
) -> dict[str, Any] | None:
    """Train, test and report. Returns the run's record, in the main process."""
    from charas_fast.inference import Predictor
    from charas_fast.inference.evaluation import score_examples
    from charas_fast.training import preparation, run
    from charas_fast.training.model_card import write_summary_files

    hide_weight_bars()
    test, test_hash = data.test, preparation.fingerprint(data.test)
    accelerator = preparation.make_accelerator(recipe)
    if earlier is not None:
        run.check_same_run(run.describe(recipe, data, accelerator), earlier, folder)
        if "kept_epoch" in earlier:
            if test and earlier["test_sha256"] != test_hash:
                raise InputError(f"the run in {folder.path} has finished; `charas-fast evaluate` scores other data")
            logger.info("The run in %s had already finished.", folder.path)
            return earlier if accelerator.is_main_process else None
    record = run.train(recipe, accelerator, data, folder, resume=earlier is not None)
    accelerator.end_training()
    accelerator.free_memory()
    if not accelerator.is_main_process:
        return None
    # The test scores come from the saved files, so that they are the ones `evaluate` gives.
    scores = score_examples(Predictor.load(folder.path, device=recipe.device), test, "the test data") if test else None
    record = {
        "source": source,
        "task": data.task,
        "test": scores and scores.to_dict(),
        "test_sha256": test_hash,
        **record,
    }
    folder.write(lambda staging: write_summary_files(record, staging))
    folder.finish()
    return record


def _show(record: dict[str, Any], out: Path, *, as_json: bool) -> None:
    from charas_fast.inference.metrics import Scores, warn_if_untaught

    epoch, test = record["kept_epoch"], record["test"]
    valid = record["epochs"][epoch - 1]["valid"]
    warn_if_untaught(Scores.from_dict(valid), "the validation data")
    if as_json:
        write_lines([to_json({"model": str(out), "epoch": epoch, "valid": valid, "test": test})])
        return
    print(defuse(f"Saved epoch {epoch} of {len(record['epochs'])}, the best on validation data, in {out}"))
    for title, scores in (("Validation", valid), ("Test", test)):
        if scores:
            print()
            show_scores(title, Scores.from_dict(scores))
