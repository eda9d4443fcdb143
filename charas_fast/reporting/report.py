"""What customers like and dislike, from their reviews."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from inspect import isroutine
from numbers import Integral
from pathlib import Path
from typing import Any

from charas_fast.arguments import argument
from charas_fast.data import Example, limits
from charas_fast.data.example import quote
from charas_fast.data.file_options import Columns, ReadOptions
from charas_fast.data.ingest import Reader, name_of, open_reader
from charas_fast.data.rows import FileRow
from charas_fast.data.writers.output_files import write_table
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.inference.predictor import Predictor
from charas_fast.inference.questions import TOO_MANY, TermSearch, search_for
from charas_fast.inference.tasks import a_finding_model
from charas_fast.jobs.first_pass import CheckedInput, InputSummary
from charas_fast.reporting.axes import AxisReader
from charas_fast.reporting.counting import entries_in, gather_reviews, in_input_order
from charas_fast.reporting.destinations import (
    Destinations,
    PathLike,
    check_destinations,
    check_side_table,
    is_replaceable,
    note_written,
)
from charas_fast.reporting.groups import Period
from charas_fast.reporting.opinion_rows import by_aspect
from charas_fast.reporting.overall import count_with_overall
from charas_fast.reporting.page import render
from charas_fast.reporting.ranking_table import ranking_table, terminal_lines
from charas_fast.reporting.report_workbook import write_workbook
from charas_fast.reporting.row_filter import Where
from charas_fast.reporting.saved_answers import SavedAnswers, holds_probabilities
from charas_fast.reporting.stars import StarsScaleLike
from charas_fast.reporting.study import Study
from charas_fast.reporting.tally import Aspect, Axes, Gaps, Tally
from charas_fast.reporting.themes import under_themes
from charas_fast.storage import drafting, holding_outputs, is_among
from charas_fast.terminal import defuse
from charas_fast.topics.aspect_spellings import read_synonyms
from charas_fast.topics.files import TopicsLike, read_topics, write_topics

logger = logging.getLogger(__name__)


class Report:
    """The topics and aspects of some reviews, with their labels, reasons and quotes. Make one with `build`."""

    def __init__(
        self,
        tally: Tally,
        ranking: Sequence[Aspect],
        names: Mapping[str, str],
        inputs: Sequence[PathLike],
        proposal: Mapping[str, Sequence[str]],
    ) -> None:
        self._tally, self._ranking = tally, ranking
        self._names, self._inputs, self._proposal = names, inputs, proposal

    @classmethod
    def build(
        cls,
        predictor: Predictor | Callable[[], Predictor] | None,
        data: str | os.PathLike[str] | Iterable[str | Example],
        *,
        title: str | None = None,
        by: str | None = None,
        date: str | None = None,
        date_format: str | None = None,
        period: Period | None = None,
        stars: str | None = None,
        stars_scale: StarsScaleLike | None = None,
        where: Where | None = None,
        question: str | None = None,
        topics: TopicsLike | None = None,
        subject: str | Iterable[str] | None = None,
        aspects: str | Iterable[str] | None = None,
        synonyms: str | os.PathLike[str] | None = None,
        columns: Columns | None = None,
        sheet: str | None = None,
        layout: str | None = None,
        encoding: str | None = None,
        skip_bad_rows: bool = False,
    ) -> "Report":
        """Read the reviews, judge their aspects and count them. A file is streamed, not held.

        Args:
            predictor: the model; or a function that loads it, which is called once the data has passed its checks.
                With None, `data` is a file that `predict` wrote, and its answers are counted as they are.
            data: a file, "-" for standard input, a named set, or a list of texts or examples.
            title: the heading of the page and the workbook.
            by: a column of the file whose values are compared. Dates go by month.
            date: a column of dates, for the trend.
            date_format: how the dates are written, in the codes of `strptime`, such as "%y/%m/%d".
            period: "month", "quarter" or "year". By default, the shortest that gives at most 16.
            stars: a column of ratings, to show what each complaint costs.
            stars_scale: the worst rating and the best, as "5-1" or (5, 1); or the ratings' words, from worst to best.
                By default, the column shows its scale.
            where: conditions that a row must meet, as "cabin=economy" or ["cabin!=first", "date>=2025-03"]; or each
                column's values, as {"cabin": ["economy", "premium"]}. Other rows are not judged.
            question: what all the texts answer, or "" for nothing. By default, their column's heading may say.
            topics: as for `Predictor.with_topics`. With neither these nor `aspects`, the reviews' own themes are
                found and counted, and `save` writes them to a file.
            subject: names of the thing that is reviewed, such as "Acme Notes". Its mentions count as "overall".
            aspects: terms to look for, in place of the aspects that the model finds.
            synonyms: a file of aspects to merge, a line each: `price: cost, bill`.
            columns: as for `read_examples`.
            sheet: as for `read_examples`.
            layout: as for `read_examples`.
            encoding: as for `read_examples`.
            skip_bad_rows: as for `read_examples`.
        """
        if not isinstance(predictor, Predictor | partial | None) and not isroutine(predictor):
            raise InputError(f"expected a Predictor, as from Predictor.load(folder), not a {type(predictor).__name__}")
        if not isinstance(synonyms, str | os.PathLike | None):
            advice = "write them there a line each, as in `price: cost, bill`"
            raise InputError(f"{argument('synonyms')} names a file, not {quote(synonyms)}; {advice}")
        if not isinstance(title, str | None):
            raise InputError(f"{argument('title')} must be a string, not {quote(title)}")
        for name, given in (("question", question), ("topics", topics), ("aspects", aspects)):
            if predictor is None and given is not None:
                raise InputError(f"{argument(name)} needs a model; name one, or give {argument(name)} to `predict`")
        reader = AxisReader(by, date, stars, period, date_format, stars_scale, where)
        listed = None if topics is None else read_topics(topics)
        merged = {} if synonyms is None else read_synonyms(Path(synonyms))
        search, own_names, proposal = search_for(aspects, merged), _subject_names(subject), dict[str, list[str]]()
        options = ReadOptions(
            columns or {},
            sheet=sheet,
            skip_bad_rows=skip_bad_rows,
            for_prediction=True,
            layout=layout,
            encoding=encoding,
            used_columns=reader.columns,
            question=question,
        )
        with open_reader(data, options, "test") as rows:
            if predictor is None:
                tally, model = _recounted(rows, reader, own_names), ""
            else:
                seen, axes = _checked(rows, reader, search)
                predictor = predictor if isinstance(predictor, Predictor) else predictor()
                predictor = predictor.with_topics(listed) if listed else predictor
                tally, proposal = _judged(predictor, seen, reader, axes, own_names)
                model = predictor.engine.traits.name

        reader.face_stars(tally)
        tally.gaps.set_aside.update(rows.set_aside)
        if crowded := sum(count for note, count in tally.gaps.unlabelled.items() if note.startswith(TOO_MANY)):
            logger.warning("reviews left out for having over %d mentions of the aspects: %d", limits.ASPECTS, crowded)
        ranking = tally.ranking(merged)
        if predictor is None and not tally.topic_ranking():
            message = "These answers have no topics, and without a model no themes are found. Give %s to `predict`."
            logger.info(message, argument("topics"))
        inputs = [source for source in (data, synonyms, topics) if isinstance(source, str | os.PathLike)]
        source = rows.source.name if name_of(data) == "-" else Path(name_of(data)).name
        names = {"title": (title or "").strip(), "source": source, "model": Path(model).name or model}
        return cls(tally, ranking, names, inputs, proposal)

    def rows(self) -> list[dict[str, Any]]:
        """The whole table: a row an aspect, most mentioned first, and with `by` a row for each of its groups."""
        return _filled(*ranking_table(self._tally, self._ranking))

    def topic_rows(self) -> list[dict[str, Any]]:
        """As `rows`, for the topics."""
        return _filled(*ranking_table(self._tally, self._tally.topic_ranking(), "topic"))

    def summary(self, top: int = 10) -> str:
        """The totals, the topics and the `top` aspects that most reviews complain of, as plain text."""
        kept = defuse(self._tally.axes.kept)
        return "\n".join([*[kept] * bool(kept), *terminal_lines(self._tally, self._ranking, _checked_top(top))])

    def save(
        self,
        out: str | os.PathLike[str] = "report.html",
        *,
        csv: str | os.PathLike[str] | None = None,
        workbook: str | os.PathLike[str] | None = None,
        top: int = 20,
        overwrite: bool = False,
    ) -> None:
        """Write one web page that fetches nothing, and the whole table.

        Args:
            out: the page, ending in .html.
            csv: the table, ending in .csv, .tsv or .xlsx; by default beside the page, as .csv.
            workbook: an .xlsx to write too, with the summary, the topics and every mention.
            top: how many aspects the page shows.
            overwrite: replace the files that are named here; and those that take their names from the page's, if a
                report wrote them and they are unedited. The report's own inputs are never replaced.
        """
        with holding_outputs():
            self.write(check_destinations(out, csv, workbook, self._inputs, overwrite=overwrite), top)

    def write(self, paths: Destinations, top: int) -> None:
        """Internal: `save`, for paths that were checked before the work."""
        study = Study(self._tally, self._ranking, _checked_top(top))
        names = {**self._names, "table": paths.table.name, "workbook": paths.workbook.name if paths.workbook else ""}

        def write_page(path: Path) -> None:
            with drafting(path) as draft:
                draft.write_text(render(study, names) + "\n", encoding="utf-8", newline="\n")

        def write_ranking(path: Path) -> None:
            if not paths.is_table_named:
                check_side_table(path)  # again, since the work took a while
            write_table(*ranking_table(study.tally, study.ranking), path)
            if path == paths.page.with_suffix(".csv"):
                note_written(path)

        writers: dict[Path, Callable[[Path], None]] = {
            paths.page: write_page,
            paths.table: write_ranking,
        }
        if paths.workbook:
            writers[paths.workbook] = partial(write_workbook, study, names)
        failures = []
        for path, write in writers.items():
            try:
                write(path)
                logger.info("Wrote %s.", path)
            except InputError as error:  # After so much work, a file that cannot be written must not cost the others.
                failures.append(str(error))
        if self._proposal:
            self._write_proposal(paths.proposal, overwrite=paths.overwrite)
        if failures:
            raise InputError("\n".join(failures))

    def _write_proposal(self, path: Path, *, overwrite: bool) -> None:
        """Nobody asked for this file, so it is never a reason to fail."""
        usage = argument("topics", str(path))
        if (os.path.lexists(path) and not (overwrite and is_replaceable(path))) or is_among(path, self._inputs):
            logger.info("%s is left as it is. To count by its topics, pass %s.", path, usage)
            return
        try:
            write_topics(self._proposal, path)
            note_written(path)
            logger.info(
                "Wrote the %d themes that were found to %s. To change them, edit it and pass %s.",
                len(self._proposal),
                path,
                usage,
            )
        except (InputError, OSError) as error:
            logger.warning("the themes are not saved: %s", error)


def _told_if_answers(rows: Iterable[FileRow], name: str) -> Iterator[FileRow]:
    """At the first row, so that a user can stop before the work."""
    for at, row in enumerate(rows):
        if not at and "label" in row.columns and any(map(holds_probabilities, row.columns)):
            message = "%s holds answers; their labels and topics are set aside, and the model judges every row again"
            logger.warning(f"{message}. Name no model to count them as they are, which is far quicker.", name)
        yield row


def _checked(rows: Reader, reader: AxisReader, search: TermSearch | None) -> tuple[CheckedInput, Axes]:
    """A condition needs a pass of its own, since all of a column shows what its values mean."""
    first = _told_if_answers(reader.watch(rows.checked(), rows.source), rows.source.name)
    if not reader.is_filtered:
        return CheckedInput(rows, search, arrange=partial(by_aspect, reader=rows), checked=first), reader.settle()
    deque(first, 0)
    axes = reader.settle()
    return CheckedInput(
        rows, search, arrange=lambda own: by_aspect(reader.kept(own, rows.set_aside), rows), checked=rows
    ), axes


def _judged(
    predictor: Predictor, checked: CheckedInput, reader: AxisReader, axes: Axes, own_names: Sequence[str]
) -> tuple[Tally, dict[str, list[str]]]:
    """Also the themes, if they had to be found."""
    _check_aspects(checked.summary, predictor.engine.traits)
    pipeline = predictor.pipeline
    needs_themes = not pipeline.topics and not checked.summary.search
    with closing(checked.answers(replace(pipeline, gives_vectors=needs_themes), "reading reviews")) as judged:
        given = judged, pipeline.topics.terms if pipeline.topics else {}, dict[str, list[str]]()
        chunks, topics, themes = under_themes(judged, pipeline.engine, own_names) if needs_themes else given
        tally = _new_tally(predictor.labels, axes, Gaps(), [*topics])
        reviews = reader.reviews(gather_reviews(entries_in(chunks, reader, tally.gaps), tally.gaps))
        count_with_overall(tally, reviews, topics, own_names)
    return tally, themes


def _recounted(rows: Reader, reader: AxisReader, own_names: Sequence[str]) -> Tally:
    """Without a condition the file is read once, and its rows wait on disk until its columns are known."""
    read, axes = reader.watch(rows.checked(), rows.source), None
    if reader.is_filtered:
        deque(read, 0)
        read, axes = reader.kept(rows, rows.set_aside), reader.settle()
    answers, gaps = SavedAnswers(read, rows.source), Gaps()
    gathered = gather_reviews(in_input_order(entries_in(answers, reader, gaps)), gaps)
    tally = _new_tally([*answers.labels], axes or reader.settle(), gaps, [*answers.topics])
    count_with_overall(tally, reader.reviews(gathered), dict.fromkeys(answers.topics, ()), own_names)
    return tally


def _new_tally(labels: Sequence[str], axes: Axes, gaps: Gaps, topics: Sequence[str]) -> Tally:
    tally = Tally(labels, axes, gaps, topics)
    if axes.stars and not tally.scale.disliking:
        raise InputError(f"{argument('stars')} needs a label that is a complaint, and none of {quote(labels)} says so")
    return tally


def _subject_names(given: str | Iterable[str] | None) -> list[str]:
    names = (
        [given]
        if isinstance(given, str)
        else [*given]
        if isinstance(given, Iterable)
        else [given] * (given is not None)
    )
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"{argument('subject')} takes a name or a list of names, not {quote(given)}")
    return [str(name) for name in names]


def _filled(rows: Iterable[Mapping[str, Any]], names: Sequence[str]) -> list[dict[str, Any]]:
    return [{name: row.get(name) for name in names} for row in rows]


def _checked_top(top: int) -> int:
    if not isinstance(top, Integral) or top < 1:
        raise InputError(f"{argument('top')} must be a whole number from 1 up, got {top!r}")
    return top


def _check_aspects(seen: InputSummary, traits: ModelTraits) -> None:
    """Refuse a model and an input that between them would give no aspect."""
    if traits.task not in (None, "aspect"):
        raise InputError(f"this model judges a whole {traits.task}, not its aspects; use {a_finding_model()}")
    if seen.has_pairs:
        first = argument("columns", {"text_pair": ""})
        raise InputError(f"a report is for reviews, and these are pairs of texts; {first} reads the first")
    has_aspects = seen.search or traits.finds_aspects or any(example.aspect for example in seen.kinds.values())
    if seen.kinds and not has_aspects:
        raise InputError(
            "these reviews name no aspects, and this model does not find them; "
            f"use {a_finding_model()}, or list terms, as in {argument('aspects', ['price', 'service'])}"
        )
    seen.check_model(traits)
