"""Opens what earlier releases saved, as today's code expects it. It imports no torch.

Format 1, of a model or of a stopped run, knew only the paper's head, and no opinions, rewording or calibration.
A model or an export of format 2 has no requests, questions or topic vectors.
A run of format 2 named a starting model on the Hub without `hf:`. Neither kind of run states its format.
Each function changes what was read, never the file.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from charas_fast.errors import InputError

MODEL_FORMAT, INT8_FORMAT, RUN_FORMAT = 3, 3, 3  # those that this release writes
FIRST_GENERAL = "general@0.1.0"

_FORMAT_1_HEAD: dict[str, Any] = {"fusion": "product", "readout": "text", "quiet_start": False}
# For each setting that a run of format 1 lacks, the value that does as that run did.
_FORMAT_1_RUN = _FORMAT_1_HEAD | {
    "join_share": 0.0,
    "reverse_share": 0.0,
    "typo_share": 0.0,
    "read_emoji": False,
    "batch_pieces": None,
    "freeze_embeddings": False,
    "language": None,
    "start_from": None,
    "start_share": 0.0,
    "rehearsal": 0.0,  # These two are also new since format 2.
    "rehearse_on": None,
}
_EXAMPLE_FIELDS = (6, 8)  # how many an Example had in formats 1 and 2


def check_version(saved: object, newest: int, source: object) -> None:
    """Every version from 1 to `newest` opens. A later one was saved by a later release."""
    if type(saved) is not int or saved < 1:
        raise InputError(f"{source} is damaged: its format_version is {saved!r:.40}, not a whole number from 1 up")
    if saved > newest:
        known = f"this release reads format {newest} and older"
        raise InputError(f"{source} is saved in format {saved}, and {known}; upgrade charas-fast")


def check_int8_version(saved: object, source: object) -> None:
    check_version(saved, INT8_FORMAT, source)
    if saved == 1:
        advice = "export the model that it came from again, with `charas-fast export`"
        raise InputError(f"{source} is an int8 export in format 1, which no release reads; {advice}")


def current_config(saved: Mapping[str, Any], source: object) -> dict[str, Any]:
    """A CharAs-CBert's config.json, with the settings that its format left unsaid."""
    check_version(version := saved.get("format_version", 1), MODEL_FORMAT, source)
    unsaid = {name: value for name, value in _FORMAT_1_HEAD.items() if version == 1 and saved.get(name) is None}
    return {**saved, **unsaid, "format_version": version}


def default_head(version: int) -> dict[str, str]:
    """The `fusion` and `readout` of a configuration that names none."""
    today = {"fusion": "gate", "readout": "aspect"}
    return {name: _FORMAT_1_HEAD[name] for name in today} if version == 1 else today


def current_settings(saved: Mapping[str, Any]) -> dict[str, Any]:
    """A run's settings, with those that it predates."""
    return {**_FORMAT_1_RUN, **saved}


def current_run(saved: Mapping[str, Any]) -> dict[str, Any]:
    """A run's training.json. `predates` names what it must go on without, to end as it would have in its release."""
    settings = dict(saved["settings"])
    start = None if "format_version" in saved else settings.get("start_from")
    if start and re.fullmatch(r"\w[\w.-]*/[\w.-]+", start) and not Path(start).exists():
        settings["start_from"] = settings["encoder"] = f"hf:{start}"  # The run's own hash shows if it is that model.
    needs_start = settings.get("start_from") or settings.get("freeze_encoder")  # Otherwise its checkpoint has it all.
    if "format_version" not in saved and needs_start:
        settings |= {name: FIRST_GENERAL for name in ("start_from", "encoder") if is_general(settings.get(name))}
    first_with = {"calibration": "fusion", "epoch_margin": "fusion", "languages": "language"}
    predates = [feature for feature, setting in first_with.items() if setting not in settings]
    predates += ["questions"] * ("format_version" not in saved)  # and requests: their columns were ordinary ones
    return {**saved, "settings": current_settings(settings), "predates": predates}


def is_general(model: object) -> bool:
    """Whether this named the ready model in the first release, where it stood for other weights than it does now."""
    return model == "general" and not Path("general").is_dir()


def current_epochs(saved: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The finished epochs in a checkpoint."""
    return [{**epoch, "temperature": epoch.get("temperature", 1.0)} for epoch in saved]


def is_first_job_format(record: Mapping[str, Any]) -> bool:
    """Whether the first release began this `predict` job. Any later one goes on with it."""
    return "format_version" not in record


def job_part(saved: Mapping[str, Any], places: Sequence[int]) -> Mapping[str, Any]:
    """A stopped `predict` job's part, as columns. Format 1 has a list of rows for each question at one of `places`."""
    if "answers" not in saved:
        return saved
    rows = [(place, *row) for place, own in zip(places, saved["answers"], strict=True) for row in own]
    sources, opinions, topics, _, shares, _, starts, ends = zip(*rows, strict=True) if rows else [()] * 8
    return {
        "sources": sources,
        "spans": [(-1, -1) if start is None else (start, end) for start, end in zip(starts, ends, strict=True)],
        "probabilities": [list(own.values()) for own in shares],
        "opinions": [
            [one[1:] for own in opinions for one in own or ()],
            [0, *accumulate(len(own or ()) for own in opinions)],
        ],
        "topics": list(topics),
    }


def hashed_fields(example: object) -> tuple[object, ...]:
    """An example's values, less the later fields that it leaves empty, so that a stopped run finds its hash again."""
    values = tuple(vars(example).values())
    return next((values[:count] for count in _EXAMPLE_FIELDS if all(own is None for own in values[count:])), values)


@dataclass(frozen=True, repr=False)
class HashedExample:
    """Its `repr` leaves out the later fields if they are empty, so that a stopped job finds its parts again."""

    example: object

    def __repr__(self) -> str:
        return repr(self.example).replace(", question=None, request=None)", ")")
