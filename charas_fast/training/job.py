"""`train`: from data sets and options to a saved model and its scores."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from charas_fast.arguments import argument
from charas_fast.data import Example
from charas_fast.data.file_options import Columns, ReadOptions
from charas_fast.data.ingest import name_of
from charas_fast.engines.choice import read_settings
from charas_fast.engines.int8.form import is_form
from charas_fast.errors import InputError
from charas_fast.inference.predictor import Predictor
from charas_fast.inference.questions import tell_questions
from charas_fast.jobs.evaluating import score_examples, without_questions
from charas_fast.jobs.scores import Scores, warn_if_untaught
from charas_fast.model_files import check_model_folder
from charas_fast.ready.shipment import NAME
from charas_fast.storage import check_not_input, is_among
from charas_fast.topics.files import write_topics
from charas_fast.training.corrected_topics import TOPICS_FILE, corrected_topics
from charas_fast.training.data_sets import list_sources, named_sets, read_held_out, read_training
from charas_fast.training.recipe import Recipe, choose_recipe
from charas_fast.training.rehearsal import read_rehearsal
from charas_fast.training.run_folder import RunFolder, RunRecord, kept_validation
from charas_fast.training.starting_model import StartingModel

if TYPE_CHECKING:
    from charas_fast.training.preparation import Data

logger = logging.getLogger(__name__)

_PARTS = {"valid": "the validation data", "test": "the test data"}


@dataclass(frozen=True)
class TrainingResult:
    """A finished run. `valid` and `test` are the kept epoch's scores, such as `accuracy`, `macro_f1` and `span_f1`.

    With `start_from`, `valid_before` and `test_before` are that model's scores on the same examples, and `topics` is
    the file of the topics that the corrections gave, if any.
    """

    folder: Path
    epoch: int
    epochs: int
    valid: Scores
    test: Scores | None
    valid_before: Scores | None = None
    test_before: Scores | None = None
    topics: Path | None = None


def train(
    data: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Iterable[Example],
    out: str | os.PathLike[str],
    *,
    recipe: str = "default",
    start_from: str | os.PathLike[str] | None = None,
    valid: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Iterable[Example] | None = None,
    test: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Iterable[Example] | None = None,
    no_test: bool = False,
    question: str | None = None,
    columns: Columns | None = None,
    label_map: Mapping[str, str] | None = None,
    sheet: str | None = None,
    layout: str | None = None,
    encoding: str | None = None,
    keep_conflict: bool = False,
    skip_bad_rows: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> TrainingResult | None:
    """Train a model on labelled aspects, texts or pairs of texts, and save the epoch that is best on validation data.

    Its probabilities are calibrated on that data. It seeds the global random generators. Its progress is logged at
    INFO level, on the logger `charas_fast`.

    Args:
        data: a file or a named set, a list of them, or a list of examples.
        out: the folder for the model.
        recipe: the settings to start from, "default", "fast", "best", "paper-head" or "paper".
        start_from: "general" or a saved model, to teach further. The new model keeps its labels and its form, the
            defaults are those for a few corrections, and the last epoch is kept. One that finds opinions also
            rehearses its own answers to other texts, unless `rehearsal` is 0; `rehearse_on` names a file of them.
        valid: validation data, in any of those forms; by default, texts held out of `data`.
        test: data to score once, at the end; by default the test parts of the named sets in `data`.
        no_test: leave the named sets' test parts alone.
        question: what all the texts answer, or "" for nothing. By default a column has the questions; or, if the
            starting model reads questions, the texts' heading may be one.
        columns: as for `read_examples`.
        label_map: as for `read_examples`.
        sheet: as for `read_examples`.
        layout: as for `read_examples`.
        encoding: as for `read_examples`.
        keep_conflict: as for `read_examples`.
        skip_bad_rows: as for `read_examples`.
        resume: continue the run in `out`, with its settings.
        overwrite: replace what `out` holds.
        **settings: the command's other options, by the same names, such as `encoder`, `epochs`, `find_aspects`,
            `batch_size`, `seed` and `device`.

    Returns:
        The `folder`, the `epoch` kept of so many `epochs`, and its `valid` and `test` scores. Under `torchrun`, the
        processes after the first get None.
    """
    if no_test and test is not None:
        raise InputError(f"give {argument('test')} or {argument('no_test', True)}, not both")
    if resume and overwrite:
        raise InputError(f"give {argument('resume', True)} or {argument('overwrite', True)}, not both")
    sources = list_sources(data, "data")
    valids = None if valid is None else list_sources(valid, "valid")
    tests = list_sources(test, "test") if test is not None else [] if no_test else named_sets(sources)
    folder = RunFolder(Path(out))
    start = None if start_from is None else StartingModel.read(start_from, folder.path)
    with folder.claim(overwrite=overwrite, resume=resume) if is_main_process() else nullcontext():
        earlier = folder.read_record() if resume else None
        if resume and earlier is None:
            logger.info("There is no run to resume in %s, so one starts.", out)
        resumed = {} if earlier is None else earlier["settings"]
        if (begun := resumed.get("start_from")) and (start is None or begun.startswith(f"{start.name}@")):
            start = StartingModel.read(begun, folder.path)
        if str(resumed.get("encoder")).startswith(f"{settings.get('encoder')}@"):  # an earlier release's `general`
            del settings["encoder"]
        chosen = (start.recipe if start else choose_recipe)(recipe, settings, resumed)
        _check_encoder(chosen.encoder, folder.path)
        predates = earlier["predates"] if earlier else ()
        options = ReadOptions(
            {**(columns or {}), **dict.fromkeys(["question", "request"] * ("questions" in predates), "")},
            label_map or {},
            sheet,
            keep_conflict,
            require_labels=True,
            skip_bad_rows=skip_bad_rows,
            for_finding=chosen.find_aspects,
            layout=layout,
            encoding=encoding,
            question=question,
            reads_headings=start is not None and start.reads_questions,
        )
        examples = read_training(sources, options, are_corrections=start is not None)
        topics = corrected_topics(examples, start.name) if start else {}
        valid_examples = None if valids is None else read_held_out(valids, options)
        test_examples = read_held_out(tests, options)
        rehearsed = read_rehearsal(chosen, start, options) if start and chosen.rehearsal else []
        tell_questions(example.question for example in examples)
        if valid_examples and not (options.reads_headings or any(example.question for example in examples)):
            valid_examples = list(without_questions(valid_examples, _PARTS["valid"]))
        has_opinions = start.finds_opinions if start else any(example.opinions for example in examples)
        if (requests := sum(bool(example.request) for example in examples)) and not (
            chosen.find_aspects and has_opinions
        ):
            remedy = (
                "start from one that does" if start else f"mark the opinions, and pass {argument('find_aspects', True)}"
            )
            logger.warning("the %d requests are not learnt, since this model finds no opinions; %s", requests, remedy)

        # Only now: a fault in the data need not wait for torch.
        from charas_fast.models.pretrained import without_weight_bars
        from charas_fast.training.preparation import prepare_data
        from charas_fast.training.process_state import restoring_process_state, sharing_cores

        parts = examples, valid_examples, test_examples, rehearsed
        prepared = prepare_data(
            chosen, *parts, skip=skip_bad_rows, start=start, tells_languages="languages" not in predates
        )
        with restoring_process_state(), without_weight_bars(), sharing_cores():
            source = " + ".join(Path(name_of(source)).name for source in sources)
            record = _run(chosen, folder, earlier, source, prepared, topics)
    return None if record is None else _result(record, folder.path)


def is_main_process() -> bool:
    """Under torchrun, one process speaks and writes for all."""
    return os.environ.get("RANK", "0") == "0"


def _check_encoder(encoder: str, out: Path) -> None:
    if encoder == NAME and is_among(out, [NAME]):
        cause = f"the encoder is that of the model {NAME}, which a folder of that name hides"
        raise InputError(f"{cause}; choose another {argument('out')}")
    check_not_input(out, [encoder])
    if (path := Path(encoder)).parent.name and path.parent.is_dir() and not path.exists():
        check_model_folder(encoder)  # Within a folder of the user's, it is a slip, and no name on the Hub.
    if is_form(Path(encoder)):
        advice = f"rename it, since it hides the ready model {NAME}" if encoder == NAME else "give its original"
        raise InputError(f"the folder {encoder} is an exported int8 model, whose encoder cannot learn; {advice}")


def _run(
    recipe: Recipe,
    folder: RunFolder,
    earlier: RunRecord | None,
    source: str,
    data: "Data",
    topics: Mapping[str, list[str]],
) -> RunRecord | None:
    """Train, test, and write the model card. Returns the run's record, in the main process."""
    from charas_fast.training import preparation, run
    from charas_fast.training.model_card import write_summary_files

    test, test_hash = data.test, data.test_sha256
    accelerator = preparation.make_accelerator(recipe)
    if earlier is not None:
        run.check_same_run(run.describe(recipe, data, accelerator), earlier, folder)
        if "kept_epoch" in earlier:
            if test and earlier["test_sha256"] != test_hash:
                raise InputError(f"the run in {folder.path} has finished; `charas-fast evaluate` scores other data")
            logger.info("The run in %s had already finished.", folder.path)
            return earlier if accelerator.is_main_process else None
    # A few held-out corrections are too few to choose an epoch by, and a choice would flatter their scores.
    keep_last = recipe.start_from is not None
    record = run.fit(recipe, accelerator, data, folder, resume=earlier is not None, keep_last=keep_last, calibrate=True)
    accelerator.end_training()
    accelerator.free_memory()
    if not accelerator.is_main_process:
        return None
    # The test scores come from the saved files, so that they are the ones `evaluate` gives.
    saved = read_settings(folder.path)
    scores_valid = recipe.start_from is not None or saved.get("finds_requests")  # An epoch's scores lack the requests'.
    parts = {"valid": data.valid, "test": test} if scores_valid else {"test": test}
    scores = _scored(folder.path, parts, recipe.device)
    if recipe.start_from is not None:
        scores["before"] = _scored(recipe.start_from, parts, recipe.device)
    about = {"source": source, "task": data.task, "languages": data.languages, **scores}
    record = about | {"test_sha256": test_hash} | record
    if topics:
        record["topics"] = TOPICS_FILE
        folder.write(lambda staging: write_topics(topics, staging / TOPICS_FILE))
    folder.write(lambda staging: write_summary_files(record, staging, saved.get("languages")))
    folder.finish()
    return record


def _scored(model: str | Path, parts: Mapping[str, Sequence[Example]], device: str | None) -> RunRecord:
    """Each part's scores, or None for an empty one."""
    scores: RunRecord = dict.fromkeys(parts)
    if any(parts.values()):
        predictor = Predictor.load(model, engine="torch", device=device)
        for name in (name for name in parts if parts[name]):
            scores[name] = score_examples(predictor, parts[name], _PARTS[name]).to_dict()
    return scores


def _result(record: RunRecord, folder: Path) -> TrainingResult:
    epoch, before = record["kept_epoch"], record.get("before", {})
    valid = Scores.from_dict(kept_validation(record))
    if not record.get("valid"):  # Otherwise `score_examples` has warned.
        warn_if_untaught(valid, _PARTS["valid"])
    saved = record["test"], before.get("valid"), before.get("test")
    test, valid_before, test_before = (scores and Scores.from_dict(scores) for scores in saved)
    topics = folder / record["topics"] if "topics" in record else None
    return TrainingResult(folder, epoch, len(record["epochs"]), valid, test, valid_before, test_before, topics)
