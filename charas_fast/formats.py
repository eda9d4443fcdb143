"""What marks a saved model as ours, and which versions of its files this release opens."""

from charas_fast.errors import InputError

MODEL_TYPE = "charas-cbert"
FORMAT_VERSION = 1


def check_version(saved: object, newest: int, source: object) -> None:
    """Every version from 1 to `newest` opens. A later one was saved by a later release."""
    if type(saved) is not int or saved < 1:
        raise InputError(f"{source} is damaged: its format_version is {saved!r:.40}, not a whole number from 1 up")
    if saved > newest:
        known = f"this release reads format {newest} and older"
        raise InputError(f"{source} is saved in format {saved}, and {known}; upgrade charas-fast")
