"""Arguments that several subcommands take."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from charas_fast.data.layouts import layout_keys

DATA_HELP = "A file, - for standard input, or sample, laptop, restaurant or twitter"

Model = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="general, a folder that `train` wrote, or hf:NAME for one on the Hub."),
]
BatchSize = Annotated[int | None, typer.Option(min=1, help="Examples in a batch: 64, or on a GPU as many as suit it.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:1, mps... By default, a GPU if there is one.")]
Precision = Annotated[
    Literal["auto", "fp32", "bf16", "fp16"], typer.Option(help="auto takes 16 bits where the hardware has them.")
]
PredictingPrecision = Annotated[
    Literal["auto", "fp32", "bf16", "fp16"] | None,
    typer.Option(help="By default 16 bits on a GPU, and fp32 on a CPU. auto takes them on any hardware with them."),
]
Engine = Annotated[
    Literal["torch", "int8", "auto"] | None,
    typer.Option(help="int8 is the fastest on a CPU; auto takes it unless there is a GPU. The default is auto."),
]
BySentence = Annotated[
    bool | None,
    typer.Option(
        "--by-sentence/--whole-texts",
        help="Read each aspect within its sentence. By default, if the model learnt from single sentences.",
    ),
]
Topics = Annotated[
    str | None,
    typer.Option(
        metavar="A,B|FILE",
        help="Topics to put the aspects under: their names, or a file of lines such as 'food: buffet, soup'.",
    ),
]
Question = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT",
        help="What the texts answer, as 'What could be better?'. By default their column's heading; '' is none.",
    ),
]
Tagger = Annotated[Literal["lexicon", "perceptron", "none"], typer.Option(help="perceptron needs NLTK's download.")]
SkipBadRows = Annotated[bool, typer.Option("--skip-bad-rows", help="List rows that cannot be read, and go on.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what --out already holds.")]
OutRows = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="A .jsonl, .csv, .tsv, .xlsx or .parquet to write.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=NAME,...",
        help="Columns that have no usual name: text=Opinion,label=Stars. Repeat text= for several texts in a row.",
    ),
]
LabelMap = Annotated[
    list[str] | None, typer.Option(metavar="OLD=NEW,...", help="New names for labels: 0=negative,1=positive.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="A workbook's sheet; by default those with texts.")]
Layout = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"One of {', '.join(layout_keys())}. By default the file's content decides."),
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="A text file's encoding, such as cp1251. By default it is detected.")
]
KeepConflict = Annotated[bool, typer.Option("--keep-conflict", help="Keep aspects labelled conflict, as a class.")]


def as_flag(name: str, value: object) -> str:
    """A job's argument as the command line takes it."""
    flag = "--" + name.replace("_", "-")
    if value is None or value is True:
        return flag
    if isinstance(value, dict):
        value = [f"{key}={one}" for key, item in value.items() for one in (item if isinstance(item, list) else [item])]
    return f"{flag} {shlex.quote(','.join(value) if isinstance(value, list) else str(value))}"


def read_options(
    columns: list[str] | None,
    label_map: list[str] | None = None,
    sheet: str | None = None,
    keep_conflict: bool = False,
    layout: str | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """The flags that say how to read a file, as `read_examples` takes them."""
    maps = {"columns": _pairs("--columns", columns, repeatable="text"), "label_map": _pairs("--label-map", label_map)}
    return {**maps, "sheet": sheet, "keep_conflict": keep_conflict, "layout": layout, "encoding": encoding}


def _pairs(flag: str, values: list[str] | None, repeatable: str = "") -> dict[str, Any]:
    pairs: dict[str, list[str]] = {}
    for value in values or ():
        for item in re.split(",(?=[^,=]*=)", value):  # a name may hold a comma
            key, equals, name = map(str.strip, item.partition("="))
            if not key or not equals or (key in pairs and key != repeatable):
                raise typer.BadParameter(f"{flag} takes pairs such as a=b,c=d, each left side once; got {item!r}")
            pairs.setdefault(key, []).append(name)
    return {key: names if len(names) > 1 else names[0] for key, names in pairs.items()}
