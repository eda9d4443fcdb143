"""What is settled before the first step: the device, the split, the labels and the new model."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from transformers import PreTrainedModel

from charas_fast.arguments import argument
from charas_fast.data import Example
from charas_fast.data.example import is_bare, lacks_place, quote, text_key
from charas_fast.engines.choice import model_folder
from charas_fast.errors import InputError
from charas_fast.inference.tasks import answerable, check_task, common_task
from charas_fast.jobs.scores import check_labels
from charas_fast.migrations import MODEL_FORMAT, hashed_fields
from charas_fast.model_files import MODEL_TYPE
from charas_fast.models import CharAsCBert
from charas_fast.models.hardware import choose_device, choose_precision
from charas_fast.models.pretrained import load_encoder, load_tokenizer, read_config
from charas_fast.ops.backends.selection import backend_for
from charas_fast.text.arrays import sizes_of
from charas_fast.text.constructions import read_constructions, shipped_constructions
from charas_fast.text.languages import ENGLISH, languages_of, parse_languages
from charas_fast.text.sentences import split_all, split_sentences
from charas_fast.text.settings import default_pairing
from charas_fast.training.data_sets import apart_from, deal_out, hold_out
from charas_fast.training.editing import narrowed
from charas_fast.training.language_settings import add_languages, language_settings
from charas_fast.training.process_state import DEVICE_VARIABLE
from charas_fast.training.recipe import FOCAL_SHARES, MODEL_SETTINGS, Recipe
from charas_fast.training.starting_model import StartingModel

logger = logging.getLogger(__name__)

_SENTENCE_SHARE = 0.9  # Laptop and Restaurant have 0.99, Twitter 0.4.


@dataclass(frozen=True)
class Data:
    """For finding aspects, the parts also hold examples without a label: texts with no aspect, and conflicts."""

    train: Sequence[Example]
    valid: Sequence[Example]
    test: Sequence[Example]
    task: str
    pairing: str
    labels: list[str]
    by_sentence: bool
    languages: tuple[str, ...] | None = None  # None: not looked at, and taken for English
    test_sha256: str = ""  # of the test data as it was given, with any training texts
    rehearsed: Sequence[Example] = ()  # unlabelled texts that are in no other part

    @property
    def is_english(self) -> bool:
        return self.languages in (None, ENGLISH)


def fingerprint(*parts: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(ascii([hashed_fields(example) for example in part]).encode())
    return digest.hexdigest()


def make_accelerator(recipe: Recipe) -> Accelerator:
    device = choose_device(recipe.device)
    precision = choose_precision(recipe.precision, device)
    if device.type != "cpu" and device.index is not None:
        os.environ[DEVICE_VARIABLE] = str(device)
    accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision="no" if precision == "fp32" else precision)
    backend = backend_for(accelerator.device, torch.float32)
    processes = f", {accelerator.num_processes} processes" * (accelerator.num_processes > 1)
    logger.info("Device: %s, in %s%s. Back end: %s.", accelerator.device, precision, processes, backend)
    return accelerator


def prepare_data(
    recipe: Recipe,
    examples: Sequence[Example],
    valid: Sequence[Example] | None,
    test: Sequence[Example],
    rehearsed: Sequence[Example] = (),
    *,
    skip: bool,
    start: StartingModel | None = None,
    tells_languages: bool = True,
) -> Data:
    """Split the data and check it. `test` is checked too, so that a fault in it shows before the work, not after.

    The labels and the way of reading are those of `start`, or else the data's. Without `tells_languages`,
    the texts are taken for English.
    """
    labelled = _labelled(examples, "the training data")
    task = common_task(labelled, "the training data")
    if start:
        check_task(labelled[0], start.task)
        check_labels(labelled, start.labels, "the training data")
    if recipe.find_aspects and task != "aspect":
        cause = f"learns from aspects, and the training data labels each whole {task}"
        raise InputError(f"{argument('find_aspects', True)} {cause}")
    pairing = "span" if recipe.find_aspects else recipe.pairing or _pairing_for(task, [*examples, *(valid or ())])
    examples = answerable(examples, pairing, "the training data", skip=skip)
    test = answerable(test, pairing, "the test data", skip=skip)
    taught = {str(example.label) for example in _labelled(examples, "the training data")}
    labels = start.labels if start else sorted(taught)
    if len(labels) < 2:
        raise InputError(f"every training example has the label {quote(labels[0])}; a classifier needs at least two")
    texts = list(dict.fromkeys(text for e in examples for text in (e.text, e.text_pair) if text))
    given = None if recipe.language is None else parse_languages(recipe.language)
    languages = (given or languages_of(texts)) if tells_languages else None
    any_language = start.reads_any_language if start else languages not in (None, ENGLISH)
    by_sentence = start.by_sentence if start else task == "aspect" and _are_sentences(texts, any_language)
    in_sentences = partial(_in_sentences, with_empty=recipe.find_aspects, any_language=any_language)
    is_cut = start is not None and by_sentence
    if valid is None:
        examples, valid = _split(examples, recipe)
    else:
        valid = _without_training_texts(answerable(valid, pairing, "the validation data", skip=skip), examples, "valid")
        valid = in_sentences(valid) if by_sentence and not is_cut else valid
    if is_cut:
        examples, valid = in_sentences(examples), in_sentences(valid)
    for name, part in (("the validation data", valid), ("the test data", test)):
        others = part and _labelled(part, name)
        check_labels(others, labels, name)
        for example in others:
            check_task(example, task)

    counts = Counter(example.label for example in examples)
    for label in sorted(taught - {str(example.label) for example in valid}):
        message = "the label %s is too rare to validate on: none of its %d examples is among the %d for validation"
        logger.warning(message, quote(label), counts[label], len(valid))
    unseen = _without_training_texts(test, [*examples, *valid], "test") if test else []
    if unseen:
        _labelled(unseen, "the test data, without its training texts,")
    if recipe.rehearsal:
        rehearsed, tested = map(in_sentences, (rehearsed, test)) if is_cut else (rehearsed, test)
        rehearsed = apart_from(rehearsed, [*examples, *valid, *tested], under_any_question=True)
        rehearsed = [replace(own, opinions=()) for own in rehearsed]  # Only where they are marked are opinions held.
        if not rehearsed:
            raise InputError(
                f"no text is left to rehearse; give others to {argument('rehearse_on')}, or {argument('rehearsal', 0)}"
            )
    return Data(examples, valid, unseen, task, pairing, labels, by_sentence, languages, fingerprint(test), rehearsed)


def make_repeatable(seed: int, device: torch.device) -> None:
    set_seed(seed)
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=device.type not in ("cpu", "cuda"))
    # That mode would also fill each new tensor, which the kernels then overwrite.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


def class_weights(recipe: Recipe, data: Data) -> list[float] | None:
    counts = Counter(example.label for example in data.train if example.label is not None)
    weights = [counts.total() / (len(data.labels) * counts[label]) for label in data.labels]
    return weights if recipe.class_weights else None


def make_model(recipe: Recipe, data: Data) -> CharAsCBert:
    if recipe.start_from is None:
        model = _new_model(recipe, data)
    else:
        model = CharAsCBert.from_pretrained(os.fspath(model_folder(recipe.start_from)), dtype=torch.float32)
        add_languages(model, data.languages, data.train)
    _make_room_for(model, data.train)
    model.processor().planner.plan(data.test)  # so that a fault in it shows before the work
    return model


def _make_room_for(model: CharAsCBert, examples: Sequence[Example]) -> None:
    """The model takes questions, and finds requests, from the first data that has any."""
    config = model.config
    config.reads_questions |= any(example.question for example in examples)
    if config.finds_opinions and not config.finds_requests and any(example.request for example in examples):
        model.classifier.finder.add_request()
        config.finds_requests = True
    if config.reads_questions or config.finds_requests:
        config.format_version = MODEL_FORMAT


def _encoder_of(source: str) -> tuple[PreTrainedModel, Any]:
    """A bare encoder, or that of a trained model, in fp32; and its tokenizer."""
    if read_config(source)["model_type"] != MODEL_TYPE:
        return load_encoder(source, dtype=torch.float32), load_tokenizer(source)
    trained = CharAsCBert.from_pretrained(source, dtype=torch.float32)
    logger.info("The encoder is that of the model %s, and the head is new.", source)
    return trained.encoder, trained.tokenizer


def _new_model(recipe: Recipe, data: Data) -> CharAsCBert:
    labels, path = data.labels, recipe.constructions
    settings = {name: getattr(recipe, name) for name in MODEL_SETTINGS}
    settings["constructions"] = shipped_constructions() if path is None else read_constructions(path)
    encoder, tokenizer = _encoder_of(recipe.encoder)
    return CharAsCBert.over(
        encoder,
        tokenizer,
        recipe.encoder,
        id2label=dict(enumerate(labels)),
        label2id={label: number for number, label in enumerate(labels)},
        class_weights=class_weights(recipe, data),
        focal_alpha=FOCAL_SHARES[recipe.loss],
        task=data.task,
        by_sentence=data.by_sentence,
        finds_aspects=recipe.find_aspects,
        finds_opinions=recipe.find_aspects and any(example.opinions for example in data.train),
        reads_emoji=recipe.read_emoji,
        pairing=data.pairing,
        **(settings | language_settings(recipe, tokenizer, data.languages, data.train)),
    )


def _labelled(examples: Sequence[Example], source: str) -> list[Example]:
    if labelled := [example for example in examples if example.label is not None]:
        return labelled
    raise InputError(f"{source} has no labelled aspect")


def _split(examples: Sequence[Example], recipe: Recipe) -> tuple[list[Example], list[Example]]:
    """The labelled examples fall the same way whether or not aspects are to be found."""
    how = recipe.valid_share, recipe.seed
    train, valid = hold_out(_labelled(examples, "the training data"), *how)
    more_train, more_valid = deal_out([example for example in examples if example.label is None], train, valid, *how)
    return train + more_train, valid + more_valid


def _are_sentences(texts: Collection[str], any_language: bool) -> bool:
    single = (sizes_of(split_all(list(texts), any_language=any_language).offsets) == 1).sum()
    return bool(single >= _SENTENCE_SHARE * len(texts))


def _in_sentences(examples: Sequence[Example], *, with_empty: bool, any_language: bool) -> list[Example]:
    """Reviews as the saved model will see them. `with_empty` adds their sentences that have no aspect."""
    split = partial(split_sentences, any_language=any_language)
    parts = [narrowed(e, any_language=any_language) for e in examples if not (with_empty and is_bare(e))]
    texts = dict.fromkeys(map(text_key, examples if with_empty else ()))
    sentences = dict.fromkeys((text[start:end], question) for text, question in texts for start, end in split(text))
    taken = {(part.text[start:end], part.question) for part in parts for start, end in split(part.text)}
    return parts + [Example(text, question=question) for text, question in sentences if (text, question) not in taken]


def _pairing_for(task: str, examples: Sequence[Example]) -> str:
    if lost := sum(map(lacks_place, examples)):
        logger.warning(
            '%d of the %d aspects are not in their texts, so the pairing is "joint", which is slower and cannot tell '
            "two mentions of an aspect apart; %s %s leaves them out instead",
            lost,
            len(examples),
            argument("pairing", "span"),
            argument("skip_bad_rows", True),
        )
    return default_pairing(has_places=task == "aspect" and not lost)


def _without_training_texts(held_out: Sequence[Example], examples: Sequence[Example], name: str) -> list[Example]:
    """`name` is the argument that gave them."""
    kept, kind = apart_from(held_out, examples), "validation" if name == "valid" else name
    if not kept:
        advice = "to hold some out" if name == "valid" else "or give other texts"
        raise InputError(f"every {kind} text is also in the training data; leave {argument(name)} out {advice}")
    if len(kept) < len(held_out):
        message = "%d of the %d %s examples are left out, since their texts are also in the training data"
        logger.warning(message, len(held_out) - len(kept), len(held_out), kind)
    return kept
