"""What a user may say about a file, where its content does not say enough."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from charas_fast.data.example import quote
from charas_fast.errors import InputError

FIELDS = ("text", "aspect", "start", "end", "ordinal", "text_pair", "label", "opinions", "opinion", "category")
ANSWERS = ("label", "opinions", "opinion", "category")  # the fields that a model is not told


@dataclass(frozen=True)
class ReadOptions:
    """See `read_examples`.

    With `for_prediction`, labels are columns like any other, and no text is tidied. With `for_finding`, a text with no
    aspect and an aspect labelled `conflict` are examples without a label: they show where aspects are, and are not.

    `xml_categories` says whose categories SemEval's examples get: with "sentences", an aspect that has none takes its
    sentence's, if that has just one.
    """

    columns: Mapping[str, str | int] = field(default_factory=dict)
    label_map: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    keep_conflict: bool = False
    require_labels: bool = False
    skip_bad_rows: bool = False
    for_prediction: bool = False
    for_finding: bool = False
    layout: str | None = None
    xml_categories: Literal["none", "aspects", "sentences"] = "none"

    def __post_init__(self) -> None:
        for name, mapping in (("columns", self.columns), ("label_map", self.label_map)):
            if not isinstance(mapping, Mapping):
                raise InputError(f"{name} must be a dictionary, not {quote(mapping)}")
        for name in self.columns:
            if name not in FIELDS:
                raise InputError(f"a column cannot be read as {quote(name)}, only as one of {', '.join(FIELDS)}")
        for old, new in self.label_map.items():
            if not str(old).strip() or not isinstance(new, str):
                raise InputError(f"a label map takes a label to a name, not {quote(old)} to {quote(new)}")
