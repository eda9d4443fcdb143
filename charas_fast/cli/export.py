"""`charas-fast export`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from charas_fast.cli import options
from charas_fast.engines import choice

logger = logging.getLogger(__name__)


def export(
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write a model in int8 to a folder of its own, which runs without torch or transformers."""
    choice.export(model, out, overwrite=overwrite)
    logger.info("Wrote %s.", out)
