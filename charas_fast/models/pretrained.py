"""Opens an encoder's or a saved model's configuration and tokenizer, from a folder or the Hugging Face Hub."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub.utils import are_progress_bars_disabled, enable_progress_bars
from transformers import AutoTokenizer, PreTrainedConfig
from transformers.utils import is_protobuf_available, is_sentencepiece_available
from transformers.utils.logging import disable_progress_bar, enable_progress_bar, is_progress_bar_enabled

from charas_fast.errors import InputError, first_line
from charas_fast.formats import FORMAT_VERSION, MODEL_TYPE, check_model_path, check_version, not_fetched
from charas_fast.ready import resolve

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")

# These number their positions from the padding piece's id plus one.
_OFFSET_POSITIONS = ("camembert", "longformer", "mpnet", "roberta", "xlm-roberta")


def read_config(source: str | os.PathLike[str], **hub_options: Any) -> dict[str, Any]:
    """The contents of `config.json`."""
    source = resolve(source, **hub_options)
    name, path = os.fspath(source), Path(source)
    check_model_path(source, hub_options.get("subfolder", ""))
    try:
        config, _ = PreTrainedConfig.get_config_dict(name, **hub_options)
    except (OSError, ValueError, TypeError) as error:
        if path.is_dir():
            raise InputError(f"cannot read {path / 'config.json'}: {first_line(error)}") from error
        raise not_fetched(name, error) from error
    if not config.get("model_type"):
        raise InputError(f"{name} is not a transformers model: it has no config.json with a model_type")
    if config["model_type"] == MODEL_TYPE:
        check_version(config.get("format_version", 1), FORMAT_VERSION, name)
    return config


def load_tokenizer(source: str | os.PathLike[str], **hub_options: Any) -> Any:
    source = resolve(source, **hub_options)
    try:
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False, **hub_options)
    except Exception as error:  # The tokenizers library raises bare Exceptions for damaged files.
        raise InputError(f"cannot load the tokenizer of {source}: {_tokenizer_problem(error)}") from error
    # Without its files, transformers returns a tokenizer that knows only the special pieces.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{source} has no tokenizer files, such as tokenizer.json")
    return tokenizer


def _tokenizer_problem(error: Exception) -> str:
    """When transformers cannot open a SentencePiece file, it tries it as tiktoken's, and reports only that failure."""
    can_convert = is_sentencepiece_available() and is_protobuf_available()
    if not can_convert and re.search(r"(?i)tiktoken|sentencepiece|protobuf|\.model\b", str(error)):
        return "it is a SentencePiece file, which needs two more packages; run `pip install sentencepiece protobuf`"
    return first_line(error)


def position_limit(encoder_config: dict[str, Any]) -> int | None:
    """The most pieces that the encoder has positions for."""
    positions = encoder_config.get("max_position_embeddings")
    if positions and encoder_config.get("model_type") in _OFFSET_POSITIONS:
        return positions - encoder_config.get("pad_token_id", 1) - 1
    return positions


@contextmanager
def without_weight_bars() -> Iterator[None]:
    """transformers draws a bar for every load and save, however short. Those of downloads are kept."""
    was_on, shows_downloads = is_progress_bar_enabled(), not are_progress_bars_disabled()
    disable_progress_bar()
    if shows_downloads:
        enable_progress_bars()
    try:
        yield
    finally:
        if was_on and shows_downloads:
            enable_progress_bar()
