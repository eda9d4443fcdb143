"""What a finished run leaves beside the model: its record, a picture and a model card."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from charas_fast.jobs.scores import HEADLINE
from charas_fast.model_files import hub_name
from charas_fast.ready import is_ready
from charas_fast.terminal import defuse
from charas_fast.text.languages import ENGLISH, name_languages
from charas_fast.training.calibration import LEAST_EXAMPLES
from charas_fast.training.run_folder import kept_validation, write_record

PICTURE = "training.png"

_MOST_LABELS_NAMED = 20
_COLUMNS = HEADLINE | {"request_f1": "request F1", "calibration_error": "calibration error"}
_CARD = """\
---
library_name: transformers
pipeline_tag: text-classification
language: {codes}
tags: [charas-cbert, sentiment-analysis]
{base_model}---

# CharAs-CBert

Trained with charas-fast {version} on {examples} examples in {languages} from {source}, {base} {encoder}.
It judges {task}, with the labels {labels}. Epoch {kept} of {epochs} was kept{why}; the seed was {seed}.

{scores}

{calibration}

![Learning curves and the confusion matrix]({picture})

```python
from charas_fast import Example, Predictor

Predictor.load(FOLDER).{call}
```

The scores are from one run, and hold only for texts like the training data. `training.json` has every setting,
each step's loss and each epoch's scores.
"""
_TASKS = {
    "aspect": ("an aspect of a text", 'predict([Example("The fan is loud", "fan")])'),
    "finding": ("the aspects that it finds in a text, or is given", 'find(["The fan is loud"])'),
    "pair": ("a pair of texts", 'predict([Example("One text", text_pair="Another")])'),
    "text": ("a whole text", 'predict([Example("The fan is loud")])'),
}


def write_summary_files(record: dict[str, Any], folder: Path, known: list[str] | None = None) -> None:
    """`known` are the model's languages, which include those of one that it started from."""
    parts = {"validation": kept_validation(record), "test": record["test"]}
    parts = {name: scores for name, scores in parts.items() if scores}
    write_record(record, folder)
    (folder / "README.md").write_text(_card(record, parts, known), encoding="utf-8")
    # A label is text: no `$...$` mathematics, and a glyph that the font lacks is no cause for a warning.
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(13, 4), layout="constrained")
        loss, validation, confusion = figure.subplots(1, 3)
        _draw_loss(loss, record)
        _draw_validation(validation, record)
        _draw_confusion(confusion, *list(parts.items())[-1])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            figure.savefig(folder / PICTURE, dpi=110)


def _card(record: dict[str, Any], parts: dict[str, Any], known: list[str] | None) -> str:
    settings = record["settings"]
    base, before = settings.get("start_from") or settings["encoder"], record.get("before", {})
    is_local = Path(base).is_dir() or is_ready(base)
    earlier = {"validation, before": before.get("valid"), "test, before": before.get("test")}
    parts = parts | {name: scores for name, scores in earlier.items() if scores}
    languages = record.get("languages") or ENGLISH
    task, call = _TASKS["finding" if settings["find_aspects"] else record["task"]]
    shown = [key for key in _COLUMNS if all(key in part for part in parts.values())]
    table: list[list[object]] = [["data", "examples", *map(_COLUMNS.get, shown)], ["---", *["--:"] * (1 + len(shown))]]
    table += [[name, part["examples"], *(f"{part[key]:.1%}" for key in shown)] for name, part in parts.items()]
    return _CARD.format(
        base_model="" if is_local else f"base_model: {json.dumps(hub_name(base) or base)}\n",
        codes=json.dumps(known or list(languages)),
        languages=name_languages(languages),
        version=record["charas_fast"],
        examples=record["data"]["train"],
        source=_code(record["source"]),
        base="starting from the model" if settings.get("start_from") else "over the encoder",
        encoder=_code(Path(base).name if is_local else base),
        why="" if before else ", as the best on validation data",
        task=task,
        labels=", ".join(map(_code, parts["validation"]["per_class"])),
        kept=record["kept_epoch"],
        epochs=settings["epochs"],
        seed=settings["seed"],
        scores="\n".join(f"| {' | '.join(map(str, row))} |" for row in table),
        calibration=_calibration(record),
        picture=PICTURE,
        call=call,
    )


def _calibration(record: dict[str, Any]) -> str:
    temperature = record.get("temperature", 1.0)
    if record["epochs"][record["kept_epoch"] - 1]["valid"]["examples"] < LEAST_EXAMPLES:
        kept = "are not calibrated" if temperature == 1 else f"keep the starting model's temperature of {temperature}"
        return f"The validation examples were fewer than {LEAST_EXAMPLES}, so the probabilities {kept}."
    if temperature == 1:
        return "The probabilities are as training left them."
    return (
        f"The logits are divided by a temperature of {temperature}, which is part of the weights. It was fitted on the "
        "validation data, and so flatters the calibration error there."
    )


def _code(text: str) -> str:
    """A Markdown code span that the text cannot leave."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " * ("`" in text)
    return fence + pad + defuse(" ".join(text.split())) + pad + fence


def _draw_loss(axes: Axes, record: dict[str, Any]) -> None:
    losses, epochs = record["losses"], record["epochs"]
    axes.plot(np.arange(1, len(losses) + 1) * len(epochs) / len(losses), losses, color="0.75", lw=1, label="each step")
    axes.plot([e["epoch"] - 0.5 for e in epochs], [e["loss"] for e in epochs], "o-", label="the epoch's mean")
    axes.set(title="Training loss", xlabel="epochs", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)


def _draw_validation(axes: Axes, record: dict[str, Any]) -> None:
    epochs = record["epochs"]
    for (key, name), style in zip(HEADLINE.items(), ("o-", "s--", "^-.", "d:"), strict=True):
        if key in epochs[0]["valid"]:
            axes.plot([e["epoch"] for e in epochs], [100 * e["valid"][key] for e in epochs], style, label=name)
    axes.axvline(record["kept_epoch"], color="0.6", ls=":", label="the epoch kept")
    axes.set(title="Validation", xlabel="epoch", ylabel="%")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(frameon=False)


def _draw_confusion(axes: Axes, name: str, scores: dict[str, Any]) -> None:
    counts = np.array([list(row.values()) for row in scores["confusion"].values()])
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(title=f"Confusion on {name} data", xlabel="predicted", ylabel="true")
    if len(counts) <= _MOST_LABELS_NAMED:
        labels = [defuse(label if len(label) <= 20 else f"{label[:19]}…") for label in scores["confusion"]]
        axes.set_xticks(range(len(labels)), labels, rotation=90 * (len(labels) > 4))
        axes.set_yticks(range(len(labels)), labels)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=min(11, 90 / len(labels)))
