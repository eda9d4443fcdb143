"""What customers like and dislike, from their reviews."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from inspect import isroutine
from numbers import Integral
from pathlib import Path
from typing import Any

from charas_fast.arguments import argument
from charas_fast.data import Example, limits
from charas_fast.data.destinations import check_destination, is_among
from charas_fast.data.drafts import drafting
from charas_fast.data.example import quote
from charas_fast.data.ingest import name_of, open_reader
from charas_fast.data.options import ReadOptions
from charas_fast.data.writing import write_table
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.inference import Predictor
from charas_fast.inference.first_pass import InputSummary, summarise
from charas_fast.inference.queries import TOO_MANY, TermSearch, split_terms
from charas_fast.inference.tasks import a_finding_model
from charas_fast.reporting.counting import answer_rows, count_reviews
from charas_fast.reporting.folding import read_synonyms, widen
from charas_fast.reporting.groups import Grouping
from charas_fast.reporting.page import render
from charas_fast.reporting.table import ranking_table, terminal_lines
from charas_fast.reporting.tally import Aspect, Tally

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


class Report:
    """The aspects of some reviews, ranked by their mentions, with their labels and quotes. Make one with `build`."""

    def __init__(
        self, tally: Tally, ranking: Sequence[Aspect], source: str, model: str, inputs: Sequence[PathLike]
    ) -> None:
        self._tally, self._ranking = tally, ranking
        self._source, self._model, self._inputs = source, model, inputs

    @classmethod
    def build(
        cls,
        predictor: Predictor | Callable[[], Predictor],
        data: str | os.PathLike[str] | Iterable[str | Example],
        *,
        by: str | None = None,
        aspects: str | Iterable[str] | None = None,
        synonyms: str | os.PathLike[str] | None = None,
        columns: Mapping[str, str | int] | None = None,
        sheet: str | None = None,
        layout: str | None = None,
        skip_bad_rows: bool = False,
    ) -> "Report":
        """Read the reviews, judge their aspects and count them. A file is streamed, not held.

        Args:
            predictor: the model; or a function that loads it, which is called once the data has passed its checks.
            data: a file, "-" for standard input, a named set, or a list of texts or examples.
            by: a column of the file whose values are compared. Dates go by month.
            aspects: terms to look for, in place of the aspects that the model finds.
            synonyms: a file of aspects to merge, a line each: `price: cost, bill`.
            columns: as for `read_examples`.
            sheet: as for `read_examples`.
            layout: as for `read_examples`.
            skip_bad_rows: as for `read_examples`.
        """
        if not isinstance(predictor, Predictor | partial) and not isroutine(predictor):
            raise InputError(f"expected a Predictor, as from Predictor.load(folder), not a {type(predictor).__name__}")
        if not isinstance(by, str | None):
            raise InputError(f"{argument('by')} is the name of one column, not {quote(by)}")
        if not isinstance(synonyms, str | os.PathLike | None):
            advice = "write them there a line each, as in `price: cost, bill`"
            raise InputError(f"{argument('synonyms')} names a file, not {quote(synonyms)}; {advice}")
        names = {} if synonyms is None else read_synonyms(Path(synonyms))
        search = None if aspects is None else TermSearch(widen(split_terms(aspects), names), keeps_nested=False)
        grouping = None if by is None else Grouping(by)
        options = ReadOptions(
            columns or {}, sheet=sheet, skip_bad_rows=skip_bad_rows, for_prediction=True, layout=layout
        )
        with open_reader(data, options, "test") as rows:
            seen = summarise(grouping.watch(rows.checked()) if grouping else rows.checked(), search)
            if grouping:
                grouping.settle(seen.columns, rows.source)
            predictor = predictor if isinstance(predictor, Predictor) else predictor()
            traits = predictor.engine.traits
            _check_aspects(seen, traits)
            tally = Tally(traits.labels, grouping.column if grouping else None)
            count_reviews(answer_rows(predictor, rows, search, seen.queries), tally, grouping)

        if crowded := sum(count for note, count in tally.unlabelled.items() if note.startswith(TOO_MANY)):
            logger.warning("reviews left out for having over %d mentions of the aspects: %d", limits.ASPECTS, crowded)
        inputs = [source for source in (data, synonyms) if isinstance(source, str | os.PathLike)]
        source = rows.source.name if name_of(data) == "-" else Path(name_of(data)).name
        return cls(tally, tally.ranking(names), source, Path(traits.name).name or traits.name, inputs)

    def rows(self) -> list[dict[str, Any]]:
        """The whole table: a row an aspect, most mentioned first, and with `by` a row for each of its groups."""
        rows, names = ranking_table(self._tally, self._ranking)
        return [{name: row.get(name) for name in names} for row in rows]

    def summary(self, top: int = 10) -> str:
        """The totals and the first `top` aspects, as plain text."""
        return "\n".join(terminal_lines(self._tally, self._ranking, _checked_top(top)))

    def save(
        self,
        out: str | os.PathLike[str] = "report.html",
        *,
        csv: str | os.PathLike[str] | None = None,
        top: int = 20,
        overwrite: bool = False,
    ) -> None:
        """Write one web page that fetches nothing, and the whole table.

        Args:
            out: the page, ending in .html.
            csv: the table, ending in .csv, .tsv or .xlsx; by default beside the page, as .csv.
            top: how many aspects the page shows.
            overwrite: replace files that exist. The report's own inputs are never replaced.
        """
        self.write(*check_destinations(out, csv, self._inputs, overwrite=overwrite), top)

    def write(self, page: Path, table: Path, top: int) -> None:
        """Internal: `save`, for paths that were checked before the work."""
        names = {"source": self._source, "model": self._model, "table": table.name}
        html = render(self._tally, self._ranking, top=_checked_top(top), **names)
        try:
            with drafting(page) as draft:
                draft.write_text(html + "\n", encoding="utf-8", newline="\n")
            logger.info("Wrote %s.", page)
        finally:  # After so much work, a file that cannot be written must not cost the other.
            write_table(*ranking_table(self._tally, self._ranking), table)
            logger.info("Wrote %s.", table)


def check_destinations(
    out: PathLike, csv: PathLike | None, inputs: Sequence[PathLike], *, overwrite: bool
) -> tuple[Path, Path]:
    """The page's path and the table's, if both can be written."""
    page = Path(out)
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{argument('out')} names a web page, so end it in .html, not {page}")
    table = page.with_suffix(".csv") if csv is None else Path(csv)
    if table.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        raise InputError(f"{argument('csv')} names a table, so end it in .csv, .tsv or .xlsx, not {table}")
    for name, path in (("out", page), ("csv", table)):
        if is_among(path, inputs):
            raise InputError(f"the report would replace its own input, {path}; choose another {argument(name)}")
        check_destination(path, overwrite=overwrite, name=name)
        if not os.access(path.resolve().parent, os.W_OK):
            raise InputError(f"cannot write {path}: its folder is read-only")
    return page, table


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
    has_aspects = seen.is_searched or traits.finds_aspects or any(example.aspect for example in seen.kinds.values())
    if seen.kinds and not has_aspects:
        raise InputError(
            "these reviews name no aspects, and this model does not find them; "
            f"use {a_finding_model()}, or list terms, as in {argument('aspects', ['price', 'service'])}"
        )
    seen.check_model(traits)
