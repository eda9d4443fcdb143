"""The job behind `predict`: each input row gets its output rows, in order, with its other columns.

They are printed, as a pipe's rows arrive if its layout allows; or written to a file, at one go or so that a run that
was killed can be taken up.
"""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from charas_fast.arguments import argument
from charas_fast.data.example import is_bare
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import GIVEN_LIST, DataSource, Reader, open_reader
from charas_fast.data.live_input import ArrivingRows, is_arriving, open_arriving
from charas_fast.data.rows import FileRow
from charas_fast.data.writers.output_files import fill_file, format_of
from charas_fast.data.writers.replacing import check_nothing_lost
from charas_fast.data.writers.workbooks import CellTypes, check_fit
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.inference.answers import Answers, answer_schema
from charas_fast.inference.pipeline import Pipeline
from charas_fast.inference.predictor import Predictor
from charas_fast.inference.questions import Questions, TermSearch, search_for, tell_questions
from charas_fast.jobs.first_pass import CheckedInput, InputSummary
from charas_fast.jobs.output_rows import SOURCE_ROW, Row, RowMaker
from charas_fast.jobs.resuming import JobFolder, JobRecord, ModelChoice, SavedParts, describe_job, list_changes
from charas_fast.migrations import FIRST_GENERAL, is_first_job_format, is_general
from charas_fast.storage import check_destination, drafting, is_among
from charas_fast.topics.files import TopicsLike, read_topics

logger = logging.getLogger(__name__)


class LiveRows(NamedTuple):
    bursts: Iterable[Iterator[Row]]  # Each is to be shown whole before the next is awaited.
    own: list[str]  # the keys that are answers. Any other is the input's, whatever its name.


class PredictJob:
    """`load` opens `model`, and is called once the input has passed its checks."""

    def __init__(
        self,
        load: Callable[..., Predictor],
        model: ModelChoice,
        data: DataSource,
        options: ReadOptions,
        *,
        aspects: str | None = None,
        topics: TopicsLike | None = None,
    ) -> None:
        self._load, self._model, self._data, self._options = load, model, data, replace(options, for_prediction=True)
        self._search, self._topics = search_for(aspects), None if topics is None else read_topics(topics)

    @contextmanager
    def live(self, *, shows_bar: bool) -> Iterator[LiveRows]:
        """The rows of JSON Lines. An input that is all there makes one burst."""
        data, options = self._data, self._options
        with open_arriving(options) if is_arriving(data) else open_reader(data, options, "test") as rows:
            if isinstance(rows, Reader):
                output = _Output(rows, self._search, "jsonl", self._pipeline)
                with output.answers(shows_bar=shows_bar) as chunks:
                    yield LiveRows([output.rows(chunks)], output.maker.names)
            else:
                pipeline = self._pipeline()
                has_pairs = pipeline.engine.traits.task == "pair"
                maker = RowMaker(pipeline, has_pairs=has_pairs, is_flat=False, counts_rows=True)
                seen = InputSummary(self._search, options.stated_question)
                yield LiveRows(_as_they_arrive(pipeline, maker, rows, seen), maker.names)

    def write(self, out: Path, *, overwrite: bool) -> None:
        """At one go. It takes the place of a job that `resume` left unfinished only with `overwrite`."""
        check_destination(out, overwrite=overwrite)
        out_format, folder = format_of(out), JobFolder(out)
        if isinstance(self._data, str) and is_among(out, [self._data]):
            check_nothing_lost(out, self._options)
        with ExitStack() as stack:
            if has_job := folder.path.is_dir():
                stack.enter_context(folder.claim())
                if folder.count_parts() and not overwrite:
                    go_on, drop = argument("resume", True), argument("overwrite", True)
                    raise InputError(f"{out} has an unfinished job; {go_on} continues it, and {drop} drops it")
            rows = stack.enter_context(open_reader(self._data, self._options, "test"))
            output = _Output(rows, self._search, out_format, self._pipeline)
            with drafting(out) as draft, output.answers() as chunks:
                output.fill(draft, chunks)
            if has_job:
                folder.clear()

    def resume(self, out: Path, *, overwrite: bool) -> None:
        """Begin the job, go on with it, or find it done."""
        _check_resumable(str(self._data), out)
        out_format, folder, search = format_of(out), JobFolder(out), self._search
        with folder.claim(), open_reader(self._data, self._options, "test") as rows:
            earlier = folder.read_record()
            if earlier and is_first_job_format(earlier) and is_general(self._model.path) and folder.count_parts():
                self._model = self._model._replace(path=FIRST_GENERAL)
            record = describe_job(self._model, rows, {"aspects": search and search.terms, "topics": self._topics})
            if self._model.engine is None:
                record = _on_earlier_engine(folder, record)
                self._model = self._model._replace(engine=record["options"]["engine"])
            if _is_done(folder, record, overwrite=overwrite):
                logger.info("%s is already whole; there is nothing left to do.", out)
                return
            check_destination(out, overwrite=overwrite)
            output = _Output(rows, search, out_format, self._pipeline)
            if self._model.checksums() != record["model"]:
                raise InputError(
                    f"the model {self._model.path} changed while it was opened; try again once it is saved"
                )
            engine = output.pipeline.engine
            parts = SavedParts(folder, _begin(folder, record, engine.describe()), engine.traits)
            with drafting(out) as draft, output.answers(recall=parts.recall) as chunks:
                output.fill(draft, parts.saving(chunks))
                if rows.source.sha256() != record["input"]:
                    raise InputError(f"the input {rows.source.name} changed while it was read, so {out} is not written")
                folder.seal(record, draft)
            folder.drop_parts()

    def _pipeline(self) -> Pipeline:
        predictor = self._load(*self._model)
        return (predictor.with_topics(self._topics) if self._topics else predictor).pipeline


class _Output:
    """A whole input's rows in one format. Its columns and their types are settled before the model is loaded."""

    def __init__(
        self, reader: Reader, search: TermSearch | None, out_format: str, load: Callable[[], Pipeline]
    ) -> None:
        self._reader, self._format = reader, out_format
        self._types: Any = CellTypes()
        if out_format == "parquet":
            from charas_fast.data.writers.arrow_columns import ColumnTypes

            self._types = ColumnTypes()
        self._input = CheckedInput(reader, search, watch=self._watch)
        self.pipeline, seen = load(), self._input.summary
        seen.check_model(self.pipeline.engine.traits)
        self.maker = RowMaker(
            self.pipeline,
            has_pairs=seen.has_pairs,
            is_flat=out_format != "jsonl",
            counts_rows=reader.source.name != GIVEN_LIST,
        )
        if seen.has_questions(self.pipeline.engine.traits):
            self.maker.add_questions(reader.source.columns.get("question"))
        self.maker.add_columns(seen.columns)

    def answers(self, **options: Any) -> "closing[Generator[Answers, None, None]]":
        return closing(self._input.answers(self.pipeline, "predicting", **options))

    def rows(self, chunks: Iterable[Answers]) -> Iterator[Row]:
        # Other layouts have types of their own, and there a string is meant as one.
        types = self._types if self._format == "xlsx" and self._reader.layout.name == "a table" else None
        for answers in chunks:
            yield from self.maker.rows(answers, types)
        self.maker.warn_of_unanswered()

    def fill(self, file: Path, chunks: Iterable[Answers]) -> None:
        maker = self.maker
        if self._format != "parquet":
            fill_file(file, self._format, self.rows(chunks), [*maker.names, *maker.renamed.values()])
            return
        import pyarrow as pa

        from charas_fast.data.writers.arrow_columns import write_parquet

        declared = self._reader.source.column_types
        schema = answer_schema(name for name in maker.names if name != SOURCE_ROW)
        if SOURCE_ROW in maker.names:
            schema = schema.append(pa.field(SOURCE_ROW, pa.int64()))
        for name, renamed in maker.renamed.items():
            schema = schema.append(self._types.field(name, renamed, declared.get(name)))
        write_parquet(chain.from_iterable(maker.batches(answers, schema) for answers in chunks), schema, file)
        maker.warn_of_unanswered()

    def _watch(self, questions: Questions) -> None:
        for columns in questions.columns if self._format in ("xlsx", "parquet") else ():
            self._types.watch(columns)
        for question in questions if self._format == "xlsx" else ():
            check_fit(question.fields)
            check_fit(question.columns)


def _as_they_arrive(
    pipeline: Pipeline, maker: RowMaker, bursts: ArrivingRows, seen: InputSummary
) -> Iterator[Iterator[Row]]:
    traits = pipeline.engine.traits
    seen.check_model(traits)

    def chunks(rows: Iterable[FileRow]) -> Iterator[Questions]:
        """Warnings and names go by the order of the rows, and not by which of them came together."""
        known = len(seen.kinds)
        for questions in seen.chunks(rows):
            while known < len(seen.kinds):
                _check_so_far(replace(seen, kinds=dict(islice(seen.kinds.items(), known := known + 1))), traits)
            if seen.has_pairs:
                maker.add_pairs()
            if seen.has_questions(traits) and "question" not in maker.names:
                maker.add_questions(bursts.source.columns.get("question"))
                tell_questions(seen.prompts)
            for names in dict.fromkeys(map(tuple, questions.columns)):
                maker.add_columns(names)
            yield questions

    for burst in bursts:
        yield chain.from_iterable(map(maker.rows, pipeline.answer(chunks(burst))))
    seen.check_search()
    seen.check_model(traits)
    maker.warn_of_unanswered()


def _check_so_far(seen: InputSummary, traits: ModelTraits) -> None:
    """Texts alone may stand among aspects or pairs, so they are an error only if the input ends with no other."""
    try:
        seen.check_model(traits)
    except InputError as error:
        if not all(map(is_bare, seen.kinds.values())):
            raise
        logger.warning("%s", error)


def _check_resumable(data: str, out: Path) -> None:
    check_destination(out, overwrite=True)
    if out.exists() and not out.is_file():
        raise InputError(f"{argument('resume', True)} needs a file to write, and {out} is a pipe or a device")
    if is_among(out, [data]):
        cause = f"{out} is also the input, which {argument('resume', True)} needs unchanged"
        raise InputError(f"{cause}; choose another {argument('out')}")


def _on_earlier_engine(folder: JobFolder, record: JobRecord) -> JobRecord:
    """A job that names no engine stays on the one that it was begun on, though another is now the default."""
    if not (earlier := folder.read_record()) or earlier["model"] != record["model"]:
        return record
    begun = {**record, "options": {**record["options"], "engine": earlier["options"].get("engine")}}
    is_finished = not list_changes(earlier, begun) and folder.holds_output(earlier)
    return begun if is_finished or folder.count_parts() else record


def _is_done(folder: JobFolder, record: JobRecord, *, overwrite: bool) -> bool:
    """Whether the output is already this job's. Another job's parts are refused, and so is its output, unless asked."""
    earlier = folder.read_record()
    changes = "; ".join(list_changes(earlier, record)) if earlier else "its record is damaged"
    if earlier and folder.holds_output(earlier):
        folder.drop_parts()
        if changes and not overwrite:
            advice = f"Choose another {argument('out')}, or pass {argument('overwrite', True)}"
            raise InputError(f"{folder.out} holds the answers of another job: {changes}.\n{advice}.")
        return not changes
    if changes and folder.count_parts():
        advice = f"Run it as it was begun, or delete {folder.path} to start afresh"
        raise InputError(f"cannot resume the job for {folder.out}: {changes}.\n{advice}.")
    return False


def _begin(folder: JobFolder, record: JobRecord, machine: str) -> JobRecord:
    """Returns the record that the parts are saved under."""
    if not (parts := folder.count_parts()):
        folder.write_record({**record, "machine": machine})
        logger.info("Saving parts in %s. If this run is stopped, the same command goes on.", folder.path)
        return record
    logger.info("Going on from the %d part(s) saved in %s.", parts, folder.path)
    begun = folder.read_record() or record
    if (earlier := begun.get("machine", machine)) != machine:
        logger.warning("the job was begun elsewhere, so the last digits of probabilities may differ. Then: %s", earlier)
    return begun
