"""The exceptions for mistakes that a user can mend. The command line prints them without a traceback."""


class InputError(ValueError):
    """A file, text, name or setting cannot be used. The message says which, why, and what to do."""


class BackendError(RuntimeError):
    """The back end that was asked for is unknown, or cannot run on this machine or these tensors."""


def first_line(error: BaseException) -> str:
    """The start of another library's message, to quote in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
