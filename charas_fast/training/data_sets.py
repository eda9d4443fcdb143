"""The data that a run is given, as files, named sets or examples, and its split by text for validation."""

import logging
import os
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from charas_fast.arguments import argument
from charas_fast.data.example import Example, quote, text_key
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import DataSource, is_list, name_of, read_all
from charas_fast.data.labels import check_classes, check_same_classes
from charas_fast.data.named_sets import NAMES
from charas_fast.errors import InputError
from charas_fast.training.corrected_topics import with_topic_column

logger = logging.getLogger(__name__)


def list_sources(data: DataSource | Iterable[str | os.PathLike[str]], name: str) -> list[DataSource]:
    """What the argument `name` gave. Strings in a list are files or named sets here: a text alone has no label."""
    if isinstance(data, str | os.PathLike):
        return [data]
    items = list(data) if is_list(data) else []
    examples = [item for item in items if isinstance(item, Example)]
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    if not items or len(items) not in (len(examples), len(paths)):
        expected = "a file or a named set, a list of them, or a list of Examples"
        raise InputError(f"{argument(name)}: expected {expected}, not {quote(data)}")
    if examples:
        return [examples]
    names = [os.fspath(path) for path in paths]
    if len(set(names)) < len(names):
        raise InputError(f"{quote(max(names, key=names.count))} is given twice")
    return [*paths]


def named_sets(sources: Iterable[DataSource]) -> list[DataSource]:
    return [source for source in sources if isinstance(source, str) and source in NAMES]


def read_training(sources: Sequence[DataSource], options: ReadOptions, *, are_corrections: bool) -> list[Example]:
    """Corrections may have topics, and their labels are for the model that they correct to check."""
    if are_corrections:
        return [e for source in sources for e in read_all(source, with_topic_column(source, options), "train")]
    if options.for_finding and "twitter" in named_sets(sources):
        logger.warning("twitter marks one target in a text, so it teaches that every other aspect is none")
    parts = {name_of(source): read_all(source, options, "train") for source in sources}
    labelled = {name: [example for example in part if example.label is not None] for name, part in parts.items()}
    check_same_classes(labelled)
    check_classes(chain(*labelled.values()), " + ".join(parts), meant=options.label_map.values())
    return list(chain(*parts.values()))


def read_held_out(sources: Iterable[DataSource], options: ReadOptions) -> list[Example]:
    """Validation or test data. Of a named set, that is its test part."""
    return [example for source in sources for example in read_all(source, options, "test")]


def hold_out(examples: Sequence[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Split into training and validation examples. No text falls on both sides, and training keeps every label."""
    labels_by_text: dict[str, Counter[object]] = defaultdict(Counter)
    for example in examples:
        labels_by_text[_identity(*text_key(example))][example.label] += 1
    texts = sorted(labels_by_text)
    random.Random(seed).shuffle(texts)

    wanted = max(1, round(share * len(texts)))
    left = Counter[object](example.label for example in examples)
    held: set[str] = set()
    for text in texts:
        if len(held) < wanted and all(left[label] > count for label, count in labels_by_text[text].items()):
            held.add(text)
            left -= labels_by_text[text]
    if not held:
        advice = f"add more, or give {argument('valid')}"
        raise InputError(f"{len(texts)} texts are too few to hold any out for validation; {advice}")
    return _parted(examples, held)


def deal_out(
    others: Sequence[Example], train: Sequence[Example], valid: Sequence[Example], share: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """Split more examples in the same way. One whose text is already on a side joins that side."""
    free = sorted({_identity(*text_key(example)) for example in apart_from(others, [*train, *valid])})
    held = {*random.Random(seed).sample(free, round(share * len(free))), *(_identity(*text_key(e)) for e in valid)}
    return _parted(others, held)


def apart_from(
    examples: Iterable[Example], others: Iterable[Example], *, under_any_question: bool = False
) -> list[Example]:
    """The examples whose text is not among the others'."""

    def identity(example: Example) -> str:
        return _identity(example.text, None if under_any_question else example.question)

    taken = set(map(identity, others))
    return [example for example in examples if identity(example) not in taken]


def _parted(examples: Sequence[Example], held: set[str]) -> tuple[list[Example], list[Example]]:
    return (
        [example for example in examples if _identity(*text_key(example)) not in held],
        [example for example in examples if _identity(*text_key(example)) in held],
    )


def _identity(text: str, question: str | None = None) -> str:
    """Copies of a sentence often differ in case, spacing or punctuation. Under another question, it is another text."""
    own = "".join(filter(str.isalnum, text.casefold())) or text
    return own if question is None else f"{own} :: {_identity(question)}"
