"""A stand-in for the Hugging Face Hub, with one encoder."""

from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import Mock

from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

ENCODER, REVISION = "someone/encoder", "0123456789" * 4


@dataclass
class Hub:
    folder: Path
    is_online: bool = True
    asked: list[str] = field(default_factory=list)

    def download(self, encoder, name, *, revision, local_files_only=False):
        assert (encoder, revision) == (ENCODER, REVISION)
        if local_files_only or not self.is_online:
            raise LocalEntryNotFoundError("no connection")
        self.asked.append(name)
        if not (self.folder / name).exists():
            raise RemoteEntryNotFoundError("404", response=Mock(headers={}))
        return str(self.folder / name)
