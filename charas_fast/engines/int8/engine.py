"""The int8 engine. An answer depends neither on the others in its batch, nor on the number of threads."""

import math
import os
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from charas_fast.engines.int8.folded_head import Head
from charas_fast.engines.int8.form import TOKENIZER, Int8Form, damaged, is_form
from charas_fast.engines.int8.runtime import Runtime
from charas_fast.engines.protocol import ModelTraits, WordScores, is_one_of_many
from charas_fast.errors import BackendError, InputError
from charas_fast.text.arrays import Floats, Groups, Indices, Ranges
from charas_fast.text.planning import Planner
from charas_fast.text.plans import Plans
from charas_fast.text.prepare import PackedTexts
from charas_fast.text.sampler import TextBatchSampler
from charas_fast.text.settings import TextSettings, settings_in
from charas_fast.text.tokens import Template, Tokeniser

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")  # a container's: it sees every core, and may have the time of a few
_LEAST_PIECES, _CACHED_NUMBERS = 512, 512 * 384  # in a batch. A layer's output then stays in the cache.
_HELPERS = Lock()  # held by the one caller that has them


class Int8Engine:
    name = "int8"
    batch_size = 64
    takes_batches_at_once = True

    def __init__(self, form: Int8Form, model_name: str) -> None:
        self._form, self.threads, settings = form, _count_threads(), form.settings
        try:
            self.traits = ModelTraits(name=model_name, **_with_tuples(settings["traits"]))
            self.planner = _planner(settings["text"], (form.folder / TOKENIZER).read_text(encoding="utf-8"))
            self._runtime = Runtime(form)
            self._encoder = self._runtime.encoder(**settings["encoder"])
            self._head = Head(self._runtime, settings["head"])
            width = max(self.piece_vectors().shape[1], settings["head"]["size"])
            self.batch_pieces = max(_LEAST_PIECES, _CACHED_NUMBERS // width)
        except (BackendError, ImportError, MemoryError):
            raise
        except Exception as error:  # ONNX Runtime, safetensors and tokenizers each have their own.
            raise damaged(form.folder, f"{type(error).__name__}: {error}"[:200]) from error

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy opens the same files."""
        return _reopened, (self._form, self.traits.name)

    def describe(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return f"Device: cpu. Engine: int8 ({self._runtime.instruction_set}, {threads})."

    def renewed(self, *, forgets_spellings: bool = False) -> "Int8Engine":
        return self

    def cut(self, plans: Plans, batch_size: int) -> TextBatchSampler:
        return TextBatchSampler(plans, batch_size, shuffle=False, max_pieces=self.batch_pieces)

    def score(self, texts: PackedTexts) -> Floats:
        return self._head.score(self._fuse(texts), texts.a, texts.b)

    def pool(self, texts: PackedTexts) -> Floats:
        return self._head.pool(self._fuse(texts), texts.a, texts.b)

    def read(self, texts: PackedTexts, *, with_vectors: bool = False) -> WordScores:
        head, words, offsets = self._head, self._encode(texts), texts.passage_offsets
        fused, vectors = head.fuse(words, texts), head.topic_vectors(words, texts) if with_vectors else None
        if head.reads_aspect_alone:
            return WordScores.of_words(head.tag(fused), *head.word_logits(fused), vectors)

        def judge(passages: Indices, spans: Ranges) -> Floats:
            """The paper's head reads `|u - v|`, which is no mean over words."""
            pooled = head.pool(
                fused, Groups.of_ranges(offsets[passages], offsets[passages + 1]), Groups.of_ranges(*spans.T)
            )
            return head.classify(pooled, np.ones(len(passages), bool))

        return WordScores(head.tag(fused), judge, vectors)

    def piece_vectors(self) -> NDArray[np.floating]:
        return self._runtime.arrays["pieces"]

    def classify(self, pooled: Floats, has_b: NDArray[np.bool_]) -> Floats:
        return self._head.classify(pooled, has_b)

    def own_array(self, values: Floats) -> Floats:
        return values

    def _fuse(self, texts: PackedTexts) -> Floats:
        return self._head.fuse(self._encode(texts), texts)

    def _encode(self, texts: PackedTexts) -> Floats:
        """The word vectors `[words, D]`. Other threads help with a batch that has the cores to itself."""
        if is_one_of_many.get() or not _HELPERS.acquire(blocking=False):
            return self._encoder(*texts.rows, texts.piece_types, *texts.word_pieces, 1)
        try:
            return self._encoder(*texts.rows, texts.piece_types, *texts.word_pieces, self.threads)
        finally:
            _HELPERS.release()


def _reopened(form: Int8Form, model_name: str) -> Int8Engine:
    """The settings hold each file's checksum, so they tell another model in the same place."""
    is_there = is_form(form.folder)
    if not is_there or Int8Form.open(form.folder).settings != form.settings:
        raise InputError(
            f"a pickled int8 predictor opens its files in {form.folder}, which holds {'another' if is_there else 'no'} "
            "model now; put a copy of its own there, or use Predictor.load"
        )
    return Int8Engine(form, model_name)


def _planner(saved: dict[str, Any], tokenizer: str) -> Planner:
    tokeniser = Tokeniser(Tokenizer.from_str(tokenizer), saved["unknown"], saved["mask"])
    template = Template(**_with_tuples(saved["template"]))
    return Planner(tokeniser, template, TextSettings(**settings_in(saved)), saved["max_length"])


def _with_tuples(saved: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}


def _count_threads() -> int:
    """OMP_NUM_THREADS, as for torch; else one for each core that this process may use."""
    if asked := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip():
        if not asked.isdecimal() or not int(asked):
            raise InputError(f"OMP_NUM_THREADS must be a whole number from 1 up, got {asked!r}")
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # With no quota, it says "max".
        quota, period = map(int, _CPU_QUOTA.read_text(encoding="ascii").split())
        return min(cores, math.ceil(quota / period))
    return cores
