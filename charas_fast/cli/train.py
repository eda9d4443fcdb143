"""`charas-fast train`."""

import logging
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Literal

import typer

from charas_fast.cli import options
from charas_fast.cli.output import printing, show_scores, to_json, write_lines
from charas_fast.jobs.scores import HEADLINE, Scores
from charas_fast.terminal import defuse
from charas_fast.training import job
from charas_fast.training.recipe import Recipe
from charas_fast.training.starting_model import QUICK

_COMPARED = HEADLINE | {"span_label_f1": "span and label F1", "triplet_f1": "triplet F1", "request_f1": "request F1"}
_FEW_EXAMPLES = 300


def train(
    context: typer.Context,
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help=f"{options.DATA_HELP} (its training part).")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model.")],
    preset: Annotated[
        Literal["default", "fast", "best", "paper-head", "paper"],
        typer.Option(
            "--recipe",
            help="Settings to start from; other options change them. fast has a smaller encoder, and best a larger.",
        ),
    ] = "default",
    start_from: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="general or a saved model, to teach further. It keeps its labels and form, and has its own defaults.",
        ),
    ] = None,
    start_share: Annotated[
        float | None,
        typer.Option(help=f"That model's share in the saved weights; by default {QUICK['start_share']}."),
    ] = None,
    rehearsal: Annotated[
        float | None,
        typer.Option(
            help="Against forgetting: batches of that model's own answers to other texts, for each batch of DATA. "
            f"By default {QUICK['rehearsal']:g}; 0 turns it off."
        ),
    ] = None,
    rehearse_on: Annotated[
        str | None, typer.Option(metavar="FILE", help="Unlabelled texts to rehearse, in place of the shipped ones.")
    ] = None,
    encoder: Annotated[
        str,
        typer.Option(help="A Hugging Face name or a folder. Of general or a saved model, only the encoder is used."),
    ] = Recipe.encoder,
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
        bool, typer.Option("--find-aspects", help="Also learn to find aspects, and any marked opinions. Mark them all.")
    ] = False,
    language: Annotated[
        str | None, typer.Option(metavar="CODES", help="Of the texts, such as es or en,fr. By default, told from them.")
    ] = None,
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
    class_weights: Annotated[bool, typer.Option(help="Weight each class by its inverse frequency.")] = False,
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
    fusion: Annotated[
        Literal["gate", "product"], typer.Option(help="SAM and BIRM are multiplied by 1 + CharGCM, or by CharGCM.")
    ] = "gate",
    readout: Annotated[
        Literal["aspect", "text"],
        typer.Option(help="A label is read from the aspect's words, or also from the text's."),
    ] = "aspect",
    quiet_start: Annotated[bool, typer.Option(help="Start the last layer near zero.")] = Recipe.quiet_start,
    join_share: Annotated[float, typer.Option(help="Of sentences, to join to another.")] = Recipe.join_share,
    reverse_share: Annotated[
        float, typer.Option(help="Of texts, to reverse an opinion in, where a rule for English can.")
    ] = Recipe.reverse_share,
    typo_share: Annotated[float, typer.Option(help="Of texts, to type carelessly.")] = Recipe.typo_share,
    read_emoji: Annotated[bool, typer.Option("--read-emoji", help="Read emoji that judge as English words.")] = False,
    batch_pieces: Annotated[
        int | None, typer.Option(min=1, help="The most pieces in a batch, which bounds its memory.")
    ] = Recipe.batch_pieces,
    freeze_embeddings: Annotated[bool, typer.Option(help="Leave the encoder's table of pieces as it is.")] = False,
    precision: options.Precision = "auto",
    device: options.Device = None,
    question: options.Question = None,
    columns: options.Columns = None,
    label_map: options.LabelMap = None,
    sheet: options.Sheet = None,
    layout: options.Layout = None,
    encoding: options.Encoding = None,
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
    if not job.is_main_process():
        logging.getLogger("charas_fast").setLevel(logging.ERROR)
    # Only the options that were typed: for the others, a resumed run's settings or the recipe's stand.
    sources = {field.name: context.get_parameter_source(field.name) for field in fields(Recipe)}
    typed = {name: context.params[name] for name, source in sources.items() if source and source.name != "DEFAULT"}
    result = job.train(
        data,
        out,
        recipe=preset,
        valid=valid,
        test=test,
        no_test=no_test,
        question=question,
        **options.read_options(columns, label_map, sheet, keep_conflict, layout, encoding),
        skip_bad_rows=skip_bad_rows,
        resume=resume,
        overwrite=overwrite,
        **typed,
    )
    if result is not None:
        _show(result, as_json=as_json)


def _show(result: job.TrainingResult, *, as_json: bool) -> None:
    valid, test = result.valid, result.test
    if as_json:
        parts: dict[str, object] = {"valid": valid.to_dict(), "test": test and test.to_dict()}
        if result.valid_before:
            before = {
                "valid": result.valid_before.to_dict(),
                "test": result.test_before and result.test_before.to_dict(),
            }
            parts |= {"before": before, "topics": result.topics and str(result.topics)}
        write_lines([to_json({"model": str(result.folder), "epoch": result.epoch, **parts})])
        return
    if result.valid_before:
        _show_change(result)
        return
    print(defuse(f"Saved epoch {result.epoch} of {result.epochs}, the best on validation data, in {result.folder}"))
    for title, scores in (("Validation", valid), ("Test", test)):
        if scores:
            print()
            show_scores(title, scores)


@printing()
def _show_change(result: job.TrainingResult) -> None:
    print(defuse(f"Saved the new model in {result.folder}"))
    if result.topics:
        print(defuse(f"Its topics are in a file: pass {options.as_flag('topics', result.topics)}"))
    for title, before, after in (
        ("Held out", result.valid_before, result.valid),
        ("Test", result.test_before, result.test),
    ):
        if before and after:
            print("", *_compared(title, before, after), sep="\n")
    if result.valid.examples < _FEW_EXAMPLES:
        print("\nOn so few held-out rows, a change of several points may be chance.")


def _compared(title: str, before: Scores, after: Scores) -> Iterator[str]:
    yield f"{f'{title}, {after.examples} rows':<24}{'before':>8}{'after':>8}{'change':>8}"
    for key, name in _COMPARED.items():
        old, new = getattr(before, key), getattr(after, key)
        if old is not None:
            yield f"{name:<24}{old:>8.1%}{new:>8.1%}{100 * (new - old):>+8.1f}"
        elif new is not None:
            yield f"{name:<24}{'-':>8}{new:>8.1%}"
