"""The encoder's tokenizer, as much of it as reading a text needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tokenizers import Encoding, Tokenizer


@dataclass(frozen=True)
class Tokeniser:
    """`encode` adds no special pieces, and a "[SEP]" that somebody typed is text like any other."""

    encode: Callable[[str], Encoding]
    backend: Tokenizer
    unknown: int | None
    mask: int

    @classmethod
    def of(cls, tokenizer: Any) -> "Tokeniser":
        """From a fast tokenizer of transformers. Its owner may change its settings, so each call states them."""

        def encode(text: str) -> Encoding:
            return tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False).encodings[0]

        mask = tokenizer.unk_token_id if tokenizer.mask_token_id is None else tokenizer.mask_token_id
        return cls(encode, tokenizer.backend_tokenizer, tokenizer.unk_token_id, mask)

    @classmethod
    def from_json(cls, saved: str, unknown: int | None, mask: int) -> "Tokeniser":
        """From the contents of a tokenizer.json, without transformers."""
        backend = Tokenizer.from_str(saved)
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True
        return cls(partial(backend.encode, add_special_tokens=False), backend, unknown, mask)
