"""A job reads its input once before the model does, so that a fault shows before the work."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from charas_fast.arguments import argument
from charas_fast.data.example import Example, is_bare, quote
from charas_fast.data.ingest import Reader, open_reader
from charas_fast.data.options import ReadOptions
from charas_fast.data.rows import BadRow, ExampleRow, FileRow, make_row
from charas_fast.data.writing import check_fit
from charas_fast.engines.protocol import ModelTraits
from charas_fast.errors import InputError
from charas_fast.inference.queries import TermSearch, queries_for
from charas_fast.inference.tasks import check_task

Input = str | os.PathLike[str] | Iterable[Example | str]  # a file, "-" or a named set; or the texts themselves


class GivenRows(list[FileRow]):
    """Texts or examples that are already in memory, numbered from 1 as a file's rows are."""

    def __init__(self, items: Iterable[Example | str]) -> None:
        if isinstance(items, Mapping) or hasattr(items, "columns") or not isinstance(items, Iterable):
            raise InputError(f"expected a file, or a list or one column of texts, not a {type(items).__name__}")
        for number, item in enumerate(items, 1):
            row = ExampleRow(number, item) if isinstance(item, Example) else make_row(number, item)
            if isinstance(row, BadRow) and not row.is_blank:
                raise InputError(f"text {number}, {quote(item)}, cannot be read: {row.cause}")
            self.append(row)
        if not self:
            raise InputError("there are no texts")

    def checked(self) -> Iterator[FileRow]:
        return iter(self)


@contextmanager
def open_input(data: Input, options: ReadOptions) -> Iterator[Reader | GivenRows]:
    """Rows that can be walked more than once. The first walk is `checked()`."""
    if isinstance(data, str | os.PathLike):
        with open_reader(data, replace(options, for_prediction=True), "test") as reader:
            yield reader
    else:
        yield GivenRows(data)


@dataclass
class InputSummary:
    is_searched: bool  # for given terms
    queries: int = 0
    columns: dict[str, None] = field(default_factory=dict)
    kinds: dict[tuple[bool, bool], Example] = field(default_factory=dict)  # the first example of each
    has_pairs: bool = False

    def check_model(self, traits: ModelTraits) -> None:
        """Refuse a model that judges another kind of input. Texts alone may stand among aspects or pairs."""
        if self.is_searched and traits.task not in (None, "aspect"):
            cause = f"needs a model that judges aspects, and this one judges a whole {traits.task}"
            raise InputError(f"{argument('aspects')} {cause}")
        paired = [example for example in self.kinds.values() if not is_bare(example)]
        if not paired and self.kinds and traits.task == "aspect" and not traits.finds_aspects:
            try:
                check_task(next(iter(self.kinds.values())), traits.task)
            except InputError as error:
                raise InputError(f"{error}. Or list terms to look for with {argument('aspects')}") from None
        for example in paired if paired or traits.finds_aspects else self.kinds.values():
            check_task(example, traits.task)


def summarise(rows: Iterable[FileRow], search: TermSearch | None, *, for_workbook: bool = False) -> InputSummary:
    seen, has_texts_alone = InputSummary(is_searched=search is not None), False
    for row in rows:
        has_texts_alone |= not isinstance(row, ExampleRow) or is_bare(row.example)
        for query in queries_for([row], search):
            seen.queries += 1
            seen.columns.update(dict.fromkeys(query.columns))
            seen.has_pairs |= query.fields["text_pair"] is not None
            if (example := query.example) and not query.note:
                seen.kinds.setdefault((example.aspect is None, example.text_pair is None), example)
            if for_workbook:
                check_fit(seen.queries + 1, [*query.fields.values(), *query.columns.values()])
    if search and not has_texts_alone:
        cause = "is for texts alone, and every text here comes with its aspect or its pair"
        raise InputError(f"{argument('aspects')} {cause}")
    return seen
