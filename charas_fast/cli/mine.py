"""`charas-fast mine`."""

from pathlib import Path
from typing import Annotated

import typer

from charas_fast.cli import options
from charas_fast.cli.output import check_file, write_lines
from charas_fast.data.ingest import read_all
from charas_fast.data.options import ReadOptions
from charas_fast.errors import InputError
from charas_fast.terminal import track
from charas_fast.training.recipe import Recipe


def mine(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help=f"{options.DATA_HELP} (its training part).")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")] = None,
    size: Annotated[int, typer.Option(min=1, help="How many constructions to keep.")] = 512,
    encoder: Annotated[str, typer.Option(help="Its tokenizer decides what the words are.")] = Recipe.encoder,
    tagger: options.Tagger = "lexicon",
    overwrite: options.Overwrite = False,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """List the constructions that occur in the most texts, for `train --constructions`."""
    check_file(out, overwrite=overwrite)
    # As for prediction, since labels play no part.
    settings = ReadOptions(
        **options.read_options(columns, sheet=sheet), skip_bad_rows=skip_bad_rows, for_prediction=True
    )
    examples = [example for source in data for example in read_all(source, settings, "train")]
    texts = list(dict.fromkeys(text for example in examples for text in (example.text, example.text_pair) if text))

    from charas_fast.text import CharAsProcessor, constructions

    processor = CharAsProcessor.from_pretrained(encoder, tagger=tagger)
    found = constructions.mine(map(processor._unit_symbols, track(texts, "mining", len(texts))), size)
    if not found:
        raise InputError("no text is long enough to hold a construction, which has three slots")
    write_lines(found, out)
