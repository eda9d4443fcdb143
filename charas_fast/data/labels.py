"""Labels and ratings as files spell them, and misspell them."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple
from unicodedata import normalize

from charas_fast.arguments import argument
from charas_fast.data.example import POLARITIES, Example, fold_label, quote
from charas_fast.errors import InputError

logger = logging.getLogger(__name__)

MISSING = ("", "NA", "NaN", "nan", "#N/A")  # an empty cell, as R, pandas and Excel may save it

_WHOLE_NUMBER = re.compile(r"([-+−]?\d{1,18})([.,]0{0,2})?")
_PLACEHOLDER = re.compile(r"#?n[/.]?a\.?|<na>|nan|null|\\n|[-–—]{1,3}", re.IGNORECASE)
NUMBER = r"[-+]?\d{1,4}(?:[.,]\d+)?(?:e[-+]\d\d)?"
_RATING = re.compile(rf"({NUMBER}) ?(?:stars? ?)?(?:(?:/|out of|of) ?([1-9]\d{{0,3}})(?:[.,]0)? ?(?:stars?)?|(%))?")
_STAR_SIGNS = re.compile("([★⭐]+)(☆*)")
_MARKS = dict.fromkeys(("yes", "y", "x", "ok", "true", "1", "1.0", "done", "checked", "✓", "✔"), True)
_MARKS |= dict.fromkeys(("no", "n", "false", "0", "0.0"), False)
_RARER = 5  # times: two like labels that are both common are both meant


def is_number(label: object) -> bool:
    return bool(_WHOLE_NUMBER.fullmatch(str(label)))


def is_placeholder(cell: str) -> bool:
    """Whether it is what people and databases write for no value, such as `N/A`, `null` or `-`."""
    return bool(_PLACEHOLDER.fullmatch(cell.strip()))


def yes_or_no(name: str, cell: object) -> bool | None:
    """None for an empty cell."""
    typed = "" if cell is None else str(cell).strip().casefold().removesuffix("\ufe0f")
    if typed in _MARKS or not typed or is_placeholder(typed):
        return _MARKS.get(typed)
    raise InputError(f"{quote(name)} is yes, no or empty, not {quote(cell)}")


def may_be_missing(label: str) -> bool:
    """`None` is how Python writes no value, and a class of some data sets."""
    return label.casefold() == "none"


class Rating(NamedTuple):
    value: float
    out_of: int | None = None  # where it says

    def __str__(self) -> str:
        return f"{self.value:g}" + (f"/{self.out_of}" if self.out_of else "")


@lru_cache(1024)
def read_rating(text: str) -> Rating | None:
    """Of `4`, `4,5`, `4 stars`, `4 out of 5`, `80%` or `★★★★☆`."""
    text = normalize("NFKC", text).casefold().replace("−", "-").replace("\ufe0f", "")
    text = " ".join(text.replace("_", " ").split())
    if found := _RATING.fullmatch(text):
        return Rating(float(found[1].replace(",", ".")), 100 if found[3] else int(found[2]) if found[2] else None)
    found = _STAR_SIGNS.fullmatch(text.replace(" ", ""))
    return Rating(len(found[1]), len(found[0]) if found[2] else None) if found else None


def rating(label: str) -> tuple[int, int | None] | None:
    """The whole stars that a label stands for, and out of how many, where it says."""
    found = read_rating(label)
    return (int(found.value), found.out_of) if found and found.value >= 0 and found.value % 1 == 0 else None


def read_label(value: object) -> str | None:
    """A label as a string, or None for an empty cell. `2`, `2.0` and `"2.0"` are all `"2"`."""
    if value is None or isinstance(value, str):
        label = fold_label(value or "")
        whole = _WHOLE_NUMBER.fullmatch(label)
        return whole[1].replace("−", "-").removeprefix("+") if whole else None if label in MISSING else label
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    raise InputError(f"label must be a name or a whole number, not {quote(value)}")


class LabelMap:
    """A user's renaming of labels, which matches them in any case. A rating also goes by its number."""

    def __init__(self, mapping: Mapping[str, str]) -> None:
        self._names = {str(read_label(old)).casefold(): fold_label(new) for old, new in mapping.items()}
        self.has_numbers = any(map(is_number, self._names))
        # To give a rating another rating's name only mends its spelling.
        self._has_scale = self.has_numbers or any(rating(old) and not rating(new) for old, new in self._names.items())

    def __contains__(self, label: str) -> bool:
        return label.casefold() in self._names

    def __call__(self, label: str) -> str | None:
        """The label's name, or None if it stands for no label."""
        stars = rating(label)
        for key in (label.casefold(), str(stars[0])) if stars else (label.casefold(),):
            if key in self._names:
                return self._names[key] or None
        if self._has_scale and (stars or is_number(label)):
            raise InputError(f"the label {label} is not in {argument('label_map')}")
        return None if is_placeholder(label) else label


def map_advice() -> str:
    return "say what they mean, as in " + argument("label_map", {"0": "negative", "1": "neutral", "2": "positive"})


def near_misses(counts: Mapping[str, int], meant: Collection[str] = ()) -> dict[str, str]:
    """Each label that looks like a slip, with the label that it misses. Those in `meant` are taken as they are."""
    polarities = set(POLARITIES.values())
    known = polarities if polarities & counts.keys() else set()
    common = sorted(counts, key=lambda label: -counts[label])[:100]
    misses = {}
    for label, count in counts.items():
        if label in polarities or label in meant or is_number(label):
            continue
        letters = _letters(label)
        twin = next((other for other in common if _letters(other) == letters), label)
        rivals = {_letters(other): other for other in (*known, *common) if counts.get(other, 0) >= _RARER * count}
        rivals |= {other: other for other in known}
        close = get_close_matches(letters[:100], [other for other in rivals if not _contrast(letters, other)], 1, 0.8)
        if twin != label or close:
            misses[label] = twin if twin != label else rivals[close[0]]
    return misses


def describe_miss(label: str, count: int, missed: str) -> str:
    mend, keep = (argument("label_map", {_shown(label): _shown(name)}) for name in (missed, label))
    return (
        f"the label {quote(label)} ({count}) looks like a slip for {quote(missed)}: "
        f"mend it, or give {mend} (or {keep} to keep it)"
    )


def ask_about_none(label: str) -> str:
    keep, drop = (argument("label_map", {label: name}) for name in (label, ""))
    return f"{quote(label)} may be a class or a missing label ({keep} says the first, and {drop} the second)"


def check_classes(examples: Iterable[Example], source: str, meant: Collection[str] = ()) -> None:
    """Refuse training data in which a misspelt label would become a class of its own."""
    counts = Counter(str(example.label) for example in examples)
    if unclear := [label for label in counts if may_be_missing(label) and label not in meant]:
        raise InputError(f"in {source}, {ask_about_none(unclear[0])}")
    if misses := near_misses(counts, meant):
        lines = [describe_miss(label, counts[label], missed) for label, missed in misses.items()]
        raise InputError(f"in {source}, " + "\n  and ".join(lines[:20]))
    if any(is_number(label) and label not in meant for label in counts):
        logger.warning("%s has numbers for labels, so the model will answer in numbers; or %s", source, map_advice())


def check_same_classes(parts: Mapping[str, Iterable[Example]]) -> None:
    """Refuse data sets that name their classes differently, which would double the classes and not the examples."""
    found = {source: {str(example.label) for example in part} for source, part in parts.items()}
    for (one, ours), (other, theirs) in combinations(found.items(), 2):
        if ours <= theirs or theirs <= ours:
            continue
        difference = f"{one} has the labels {quote(sorted(ours))}, and {other} has {quote(sorted(theirs))}"
        if not ours & theirs and min(len(ours), len(theirs)) > 1:  # A file for each class is fine.
            raise InputError(f"{difference}; {map_advice()}")
        logger.warning("%s; the model learns them all", difference)


def _shown(label: str) -> str:
    """The label for `argument`, which adds its own quotes: whole if it can be typed, else shortened and escaped."""
    return label if label.isprintable() and quote(label) == repr(label) else quote(label)[1:-1]


def _letters(label: str) -> str:
    return re.sub(r"[\s_]", "", normalize("NFKC", label).casefold())


def _contrast(one: str, other: str) -> bool:
    """Whether two labels differ as labels do on purpose: by a number (`1 star`), or by a prefix (`irrelevant`)."""
    shorter, longer = sorted((one, other), key=len)
    has_prefix = longer.endswith(shorter) and len(longer) - len(shorter) > 1
    return has_prefix or re.findall(r"\d+", one) != re.findall(r"\d+", other)
