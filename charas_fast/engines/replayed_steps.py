"""A model's step for prediction, from a packed batch to what it gives each word, replayed for each bucket."""

import threading
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from charas_fast.models import CharAsCBert
from charas_fast.models.buckets import BUCKETS, bucket_for, filled, measure
from charas_fast.models.head import mean_over
from charas_fast.models.inputs import as_arguments
from charas_fast.models.packed_encoder import CastEncoder
from charas_fast.models.replay import Replays
from charas_fast.models.upload import Tensors, on_device
from charas_fast.text.arrays import Indices
from charas_fast.text.prepare import PackedTexts
from charas_fast.text.spelling import CharacterNodes, Spellings

_TABLE_ROWS = 4 * BUCKETS[-1].pieces  # 79 MB at the default width
_UNREAD = (*CharacterNodes._fields, "a_words", "a_offsets", "b_words", "b_offsets")  # by a step


class WordOutputs(NamedTuple):
    encoded: Tensor
    fused: Tensor
    logits: Tensor | None  # if the head reads an aspect alone: their mean over its words, plus the bias, is its own
    numbers: Tensor | None  # if it finds aspects


class Steps:
    """One model's graphs, with all that they read: its encoder's weights in 16 bits, and a table of spellings."""

    def __init__(self, model: CharAsCBert, dtype: torch.dtype) -> None:
        self._model, self.lock = model, threading.Lock()
        self._weights = [weights.detach() for weights in model.parameters()]  # Held, since graphs have their addresses.
        self._device = torch.get_device_module(model.device)
        self._stream = self._device.Stream(model.device) if model.device.type == "cuda" else self._device.Stream()
        self._stream.wait_stream(self._device.current_stream(model.device))
        with self.on_stream(), torch.inference_mode(False):
            self._encoder, self.replays = CastEncoder(model.encoder, dtype), Replays[WordOutputs](model.device)
            width = model.config.head_size * (model.classifier.char_gcm is not None)
            self._table = torch.zeros(_TABLE_ROWS, width, dtype=dtype, device=model.device)
        self.spellings: dict[bytes, int] = {}  # numbered as they were computed
        self._spelt = 0  # so far. The table is a ring, which holds the latest.

    def reads_its_model(self) -> bool:
        """Not once a weight has been moved or replaced."""
        return [*map(Tensor.data_ptr, self._model.parameters())] == [*map(Tensor.data_ptr, self._weights)]

    def on_stream(self) -> Any:
        """A stream of its own, so that the program's other work on the device does not wait for a job's batches."""
        return self._device.stream(self._stream)

    def refresh(self) -> None:
        self._stream.wait_stream(self._device.current_stream(self._model.device))
        with self.lock, self.on_stream():
            self._encoder.refresh()

    def run(self, texts: PackedTexts, spellings: dict[bytes, int] | None = None) -> WordOutputs:
        """With `spellings`, only their vectors are used again. A batch that fits no bucket runs without a graph."""
        processor, head = self._model.processor(), self._model.classifier
        arrays = {name: values for name, values in processor.arrays(texts).items() if name not in _UNREAD}
        if head.char_gcm is not None:
            rows = self._rows(texts.spellings, self.spellings if spellings is None else spellings)
            arrays["spellings"] = rows[texts.word_spellings]
        if bucket := bucket_for(measure(arrays)):
            arrays = filled(arrays, bucket.sizes(), processor.planner.template.padding)
            form = bucket, head.is_gated, head.reads_aspect_alone
            words = self.replays.run(partial(self._step, bucket.longest), arrays, form)
        else:
            words = self._step(None, on_device(arrays, self._model.device))
        return WordOutputs(*(None if values is None else values[: len(texts.word_spellings)] for values in words))  # type: ignore[arg-type]

    def _step(self, longest: int | None, tensors: Tensors) -> WordOutputs:
        head, settings = self._model.classifier, self._model.processor().settings
        unread: Any = dict.fromkeys(_UNREAD)
        batch = as_arguments({**tensors, **unread, "spelling_vectors": self._table}, settings, (), longest)
        layout = batch["layout"]
        states = self._encoder(batch["input_ids"], batch.get("token_type_ids"), layout)
        fused = head.fuse(encoded := mean_over(states, layout.pieces, layout.piece_offsets), layout)
        logits = head.word_logits(fused)[0].float() if head.reads_aspect_alone else None
        return WordOutputs(encoded, fused, logits, None if head.finder is None else head.tag(fused).float())

    def _rows(self, spellings: Spellings, kept: dict[bytes, int]) -> Indices:
        """Each spelling's row of the table. Those that it lacks, or that these might overwrite, are computed."""
        keys = spellings.keys()
        if len(kept) > _TABLE_ROWS:
            kept.clear()
        numbers = np.fromiter(map(kept.get, keys, repeat(-_TABLE_ROWS)), np.int64, len(keys))
        if len(new := (numbers < self._spelt + len(keys) - _TABLE_ROWS).nonzero()[0]):
            numbers[new] = self._spelt + np.arange(len(new))
            arrays = spellings.take(new).nodes()._asdict() | {"rows": numbers[new] % _TABLE_ROWS}
            *nodes, rows = on_device(arrays, self._model.device).values()
            self._table.index_copy_(0, rows, self._model.classifier.spell(*nodes).to(self._table.dtype))
            kept.update(zip(map(keys.__getitem__, new.tolist()), numbers[new].tolist(), strict=True))
            self._spelt += len(new)
        return numbers % _TABLE_ROWS
