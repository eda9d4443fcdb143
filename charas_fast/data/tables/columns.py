"""Which column holds which field of an example: the one that was named, or one that has a usual name."""

import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.data.file_options import ANSWERS, FIELDS, ReadOptions
from charas_fast.errors import InputError

CHECKED = "checked by me"  # in a workbook of corrections: a heading that no other file is likely to have

_USUAL_NAMES = {
    "text": "text texts rawtext fulltext sentence sentences review reviews reviewtext reviewbody comment comments "
    "content body feedback message tweet document text1 texta sentence1 premise",
    "aspect": "aspect aspects aspectterm aspectterms term terms target span",
    "start": "start from begin startchar charstart",
    "end": "end to endchar charend",
    "ordinal": "ordinal",
    "text_pair": "textpair text2 textb sentence2 hypothesis",
    "label": "label labels polarity sentiment",
    "opinions": "opinions",
    "opinion": "opinion opinionterm",
    "category": "category aspectcategory",
    "request": "request isrequest",
    "question": "question",
}
_A_TEXT = re.compile("review|comment|text|feedback|like|positive|negative|^(pro|con)s$", re.IGNORECASE)
_NOT_A_TEXT = re.compile("address|street|location|name|title|headline|date|author|reply|owner|agent|url", re.IGNORECASE)
_VAGUE_NAMES = ("comment", "comments", "feedback", "message", "document")  # also of a shop's reply, a status or a link
_FIELD_OF = {name: field for field, names in _USUAL_NAMES.items() for name in names.split()}
USUAL_NAMES = _FIELD_OF.keys()
_SEPARATORS = re.compile(r"[\s_.\u200b-]")


def fold_name(name: object) -> str:
    """`Aspect Term`, `aspect_term` and `aspectTerm` are one name."""
    return _SEPARATORS.sub("", str(name)).casefold()


def field_of(name: object, options: ReadOptions) -> str | None:
    """The field that a column of this name may hold."""
    folded = fold_name(name)
    for field in options.columns:
        if folded in map(fold_name, options.names(field)):
            return field
    usual = _FIELD_OF.get(folded)
    return None if usual in options.columns or (usual in FIELDS and options.has_several_texts) else usual


def choose(names: Sequence[str], options: ReadOptions) -> dict[str, int]:
    """Each field's place among the names. A field's own name wins over its other usual names."""
    fields = [field_of(name, options) for name in names]
    chosen: dict[str, int] = {}
    for field in FIELDS:
        if (field in ANSWERS and options.for_prediction) or (field == "question" and options.question is not None):
            continue
        places = [at for at, found in enumerate(fields) if found == field]
        exact = [at for at in places if names[at] in options.names(field)]
        own = [at for at in places if fold_name(names[at]) == fold_name(field)]
        has_span = "aspect" in chosen and {"start", "end"} <= {*fields}
        if field in ("start", "end") and field not in options.columns and not has_span:
            places = own  # "from" and "to" are then a sender and a recipient, say
        if field in ("opinion", "category") and field not in options.columns and not _is_beside(field, chosen):
            continue  # It is then a survey's question, or a product's category.
        if field in ("question", "request") and field not in options.columns:
            places = [at for at in places if _is_ours(names, at, chosen)]
            own = [at for at in own if at in places]
        places = exact or own or places
        if field == "text" and options.has_several_texts:
            places = text_places(names, options)[:1]
        if len(places) > 1:
            rivals = " and ".join(quote(names[at]) for at in places[:3])
            cause = f"{rivals} may each hold the {field}; choose one with {_naming(field)}"
            if field == "text" and len(every := [*dict.fromkeys(names[at] for at in places)]) > 1:
                cause += f", or read them all with {argument('columns', {field: every})}"
            raise InputError(cause)
        if places:
            chosen[field] = places[0]
    return chosen


def _is_beside(field: str, chosen: Container[str]) -> bool:
    if field == "opinion":
        return "aspect" in chosen and "opinions" not in chosen
    return any(other in chosen for other in ("aspect", "start", "opinion"))


def _is_ours(names: Sequence[str], at: int, chosen: Container[str]) -> bool:
    """Whether it stands as in our own files. Elsewhere a `question` or a `request` may be what a customer wrote."""
    if any(name.startswith("probabilit") for name in names[:at]):  # The columns of `predict`'s input follow those.
        return False
    return _is_beside("category", chosen) or CHECKED in names


def text_places(names: Sequence[str], options: ReadOptions) -> list[int]:
    """The places of the columns that were named for the text, in the order in which they were named."""
    folded = list(map(fold_name, names))
    given = [name for name in options.names("text") if fold_name(name) in folded]
    return [names.index(name) if name in names else folded.index(fold_name(name)) for name in given]


def first_lacking(names: Collection[str], options: ReadOptions) -> tuple[str, str] | None:
    """A field that must have a column and has none, with the name that it was given: the text, or a named one."""
    folded = set(map(fold_name, names))
    if not options.names("text") and not any(field_of(name, options) == "text" for name in names):
        return "text", ""
    needed = [field for field in options.columns if not (field in ANSWERS and options.for_prediction)]
    return next(((f, name) for f in needed for name in options.names(f) if fold_name(name) not in folded), None)


def missing(field: str, given: str, names: Sequence[str]) -> str:
    """The message for a field that no column holds."""
    among = ", ".join(map(quote, names[:20])) + ", ..." * (len(names) > 20)
    if given:
        return f"no column {quote(given)} among {among}"
    return f"no {field} column among {among}; name it with {_naming(field)}"


def reads_like_texts(name: str, cells: Iterable[object]) -> bool:
    """Whether a column's first values read like people's own words."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    least = 2 if _A_TEXT.search(name) else 3
    return not _is_aside(name) and 2 * len(set(texts)) > len(texts) and _count_words(texts) >= least * len(texts)


def _is_aside(name: str) -> bool:
    return bool(_NOT_A_TEXT.search(name)) and len(name.split()) <= 3  # A longer name is a question.


def _count_words(cells: Iterable[object]) -> int:
    return sum(word[0].isalpha() for cell in cells if isinstance(cell, str) for word in cell[:1000].split())


def check_guessed_text(name: str, columns: Mapping[str, Sequence[object]], options: ReadOptions) -> None:
    """Refuse a column that only has a vague name for the text, if these first values show another to be as likely."""
    if "text" in options.columns or fold_name(name) not in _VAGUE_NAMES:
        return
    free = [own for own in columns if field_of(own, options) in {None, "question", "request"} - {*options.columns}]
    likely = [own for own in free if reads_like_texts(own, columns[own])]
    if is_likely := reads_like_texts(name, columns.get(name, ())):
        likely = [own for own in likely if _A_TEXT.search(own)]
    if likely:
        advice = suggest_texts({own: columns[own] for own in [*likely, *[name] * is_likely]})
        cause = f"{quote(likely[0])} and {quote(name)} may each hold the text; choose one with {_naming('text')}"
        raise InputError(cause + advice)


def suggest_texts(columns: Mapping[str, Sequence[object]]) -> str:
    """A sentence that names each column that reads like texts, or else the wordiest."""
    words = {name: (not _is_aside(name), count) for name, cells in columns.items() if (count := _count_words(cells))}
    if not words:
        return ""
    names = [name for name in words if reads_like_texts(name, columns[name])] or [max(words, key=words.__getitem__)]
    if len(names) == 1:
        return f". For the likeliest text, pass {argument('columns', {'text': names[0]})}"
    return f". To read all the likely texts, pass {argument('columns', {'text': names})}"


def _naming(field: str) -> str:
    return argument("columns", {field: "NAME"})


def distinct_names(given: Sequence[str]) -> list[str]:
    """The names, with `_2`, `_3`... after their repeats."""
    names: dict[str, None] = {}
    last: dict[str, int] = {}  # the number to count on from, or many repeats would take quadratic time
    for name in given:
        free = name
        while free in names:
            last[name] = last.get(name, 1) + 1
            free = f"{name}_{last[name]}"
        names[free] = None
    return list(names)


def unused_name(name: str, taken: Container[str]) -> str:
    """`name`, or the first of `name_2`, `name_3`... that is free."""
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free
