"""Opens an encoder's or a saved model's configuration and tokenizer, from a folder or the Hugging Face Hub."""

import os
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, PreTrainedConfig

from charas_fast.errors import InputError
from charas_fast.formats import FORMAT_VERSION, MODEL_TYPE, check_version

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")

# These number their positions from the padding piece's id plus one.
_OFFSET_POSITIONS = ("camembert", "longformer", "mpnet", "roberta", "xlm-roberta")


def read_config(source: str | os.PathLike[str], **hub_options: Any) -> dict[str, Any]:
    """The contents of `config.json`."""
    name, path = os.fspath(source), Path(source)
    if path.is_file():
        raise InputError(f"{name} is a file; a model is a folder, or a name on the Hugging Face Hub")
    if path.is_dir() and not (path / hub_options.get("subfolder", "") / "config.json").is_file():
        raise InputError(f"{name} holds no model: it has no config.json")
    if not path.is_dir() and (path.is_absolute() or name.startswith(".") or name.count("/") > 1):
        raise InputError(f"there is no folder {name}")
    try:
        config, _ = PreTrainedConfig.get_config_dict(name, **hub_options)
    except (OSError, ValueError, TypeError) as error:
        if path.is_dir():
            raise InputError(f"cannot read {path / 'config.json'}: {first_line(error)}") from error
        raise InputError(
            f"{name!r} is neither a folder nor a model that could be fetched from the Hugging Face Hub; "
            f"check the name and the connection ({first_line(error)})"
        ) from error
    if not config.get("model_type"):
        raise InputError(f"{name} is not a transformers model: it has no config.json with a model_type")
    if config["model_type"] == MODEL_TYPE:
        check_version(config.get("format_version", 1), FORMAT_VERSION, name)
    return config


def read_trained_config(source: str | os.PathLike[str]) -> dict[str, Any]:
    """As `read_config`, where only a CharAs-CBert will do."""
    config = read_config(source)
    if (kind := config["model_type"]) != MODEL_TYPE:
        raise InputError(f"{source} is a {kind} model, not a trained CharAs-CBert; `train` makes one from it")
    return config


def load_tokenizer(source: str | os.PathLike[str], **hub_options: Any) -> Any:
    try:
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False, **hub_options)
    except Exception as error:  # The tokenizers library raises bare Exceptions for damaged files.
        raise InputError(f"cannot load the tokenizer of {source}: {first_line(error)}") from error
    # Without its files, transformers returns a tokenizer that knows only the special pieces.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{source} has no tokenizer files, such as tokenizer.json")
    return tokenizer


def position_limit(encoder_config: dict[str, Any]) -> int | None:
    """The most pieces that the encoder has positions for."""
    positions = encoder_config.get("max_position_embeddings")
    if positions and encoder_config.get("model_type") in _OFFSET_POSITIONS:
        return positions - encoder_config.get("pad_token_id", 1) - 1
    return positions


def first_line(error: BaseException) -> str:
    """The start of another library's message, to quote in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
