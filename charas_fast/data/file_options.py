"""What a user may say about a file, where its content does not say enough."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.errors import InputError

ANSWERS = ("label", "opinions", "opinion", "category", "request")  # the fields that a model is not told
FIELDS = ("text", "aspect", "start", "end", "ordinal", "text_pair", *ANSWERS, "question")

Columns = Mapping[str, str | int | Sequence[str | int]]  # field -> its column; the text may have several


@dataclass(frozen=True)
class ReadOptions:
    """See `read_examples`.

    With `for_prediction`, labels are columns like any other, and no text is tidied. With `for_finding`, a text with no
    aspect and an aspect labelled `conflict` are examples without a label: they show where aspects are, and are not.

    `xml_categories` says whose categories SemEval's examples get: with "sentences", an aspect that has none takes its
    sentence's, if that has just one.

    `question` is that of every text, and a blank one says that none has any. Without it or a column of questions, a
    text's heading is its question `for_prediction`, or with `reads_headings`.
    """

    columns: Columns = field(default_factory=dict)
    label_map: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    keep_conflict: bool = False
    require_labels: bool = False
    skip_bad_rows: bool = False
    for_prediction: bool = False
    for_finding: bool = False
    layout: str | None = None
    xml_categories: Literal["none", "aspects", "sentences"] = "none"
    encoding: str | None = None
    used_columns: Collection[str] = ()  # that the job names, so that they are read even if a workbook hides them
    question: str | None = None
    reads_headings: bool = False

    def __post_init__(self) -> None:
        for name, mapping in (("columns", self.columns), ("label_map", self.label_map)):
            if not isinstance(mapping, Mapping):
                raise InputError(f"{name} must be a dictionary, not {quote(mapping)}")
        for name in self.columns:
            if name not in FIELDS:
                raise InputError(f"a column cannot be read as {quote(name)}, only as one of {', '.join(FIELDS)}")
            if name != "text" and isinstance(self.columns[name], list | tuple):
                raise InputError(f"only the text may have several columns, not the {name}")
        if not (texts := self.names("text")) and isinstance(self.columns.get("text"), list | tuple):
            raise InputError(f"{argument('columns')} names no column for the text")
        if self.has_several_texts and len(set(texts)) < len(texts):
            raise InputError(f"{argument('columns')} names a text's column twice: {quote(texts)}")
        if self.has_several_texts and (others := [name for name in FIELDS[1:] if self.names(name)]):
            raise InputError(f"a row's {others[0]} cannot be about several texts; name one column for the text")
        if not isinstance(self.question, str | None):
            advice = f"for a column of them, pass {argument('columns', {'question': 'NAME'})}"
            raise InputError(f"{argument('question')} takes one string, not {quote(self.question)}; {advice}")
        if self.question is not None and self.names("question"):
            raise InputError(f"give {argument('question')} or a column of questions, not both")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                cause = f"{argument('encoding')} must be a name such as utf-8 or cp1252, not {quote(self.encoding)}"
                raise InputError(cause) from None
        for old, new in self.label_map.items():
            if not str(old).strip() or not isinstance(new, str):
                raise InputError(f"a label map takes a label to a name, not {quote(old)} to {quote(new)}")

    def names(self, field: str) -> list[str]:
        """The columns that were named for a field."""
        given = self.columns.get(field, "")
        return [str(name) for name in (given if isinstance(given, list | tuple) else [given]) if name != ""]

    @property
    def stated_question(self) -> str | None:
        """The question that the user gave, or the name of its column. A model may pass over any other, but not this."""
        return (self.question or "").strip() or "".join(self.names("question")) or None

    @property
    def has_several_texts(self) -> bool:
        return len(self.names("text")) > 1
