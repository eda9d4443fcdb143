"""`charas-fast explain`."""

from dataclasses import asdict, replace
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from charas_fast.cli import options
from charas_fast.cli.loading import load_predictor
from charas_fast.cli.output import printing, to_json, write_lines
from charas_fast.cli.readable import because_of
from charas_fast.data.aspects import parse_marked
from charas_fast.inference.explanation import Explanation, explain_aspects
from charas_fast.inference.questions import NOTHING_NAMED
from charas_fast.terminal import defuse

_STRONGEST = 5


def explain(
    model: options.Model,
    text: Annotated[list[str], typer.Option(help='A text, such as "The [B-ASP]fan[E-ASP] is loud". May be repeated.')],
    question: Annotated[str, typer.Option(metavar="TEXT", help="What the texts answer.", show_default=False)] = "",
    constructions: Annotated[int, typer.Option(min=0, help="How many of the constructions found to list.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print every word's figure and match as JSON.")] = False,
    by_sentence: options.BySentence = None,
    engine: options.Engine = None,
    device: options.Device = None,
) -> None:
    """Colour each word by its contribution to the label, and list the constructions found."""
    texts = [[replace(own, question=question.strip() or None) for own in parse_marked(line)] for line in text]
    predictor = load_predictor(model, device, by_sentence=by_sentence, engine=engine)
    for found in (found for examples in texts for found in explain_aspects(predictor, examples)):
        if as_json:
            words = [word._asdict() for word in found.words]
            matches = [{"construction": name, "slots": slots} for name, slots in found.constructions]
            answer = {name: value for name, value in asdict(found.prediction).items() if name != "note"}
            if answer.pop("opinions") is not None:
                answer["opinions"] = [opinion._asdict() for opinion in found.prediction.opinions or ()]
            known = {"request": answer.pop("is_request"), "question": answer.pop("question")}
            answer |= {name: value for name, value in known.items() if value is not None}
            write_lines([to_json({**answer, "words": words, "constructions": matches})])
        else:
            _show(found, constructions)


@printing()
def _show(found: Explanation, most: int) -> None:
    console, answer = Console(highlight=False, soft_wrap=True), found.prediction
    subject = f"{answer.aspect or NOTHING_NAMED}: " if answer.aspect or answer.opinions else ""
    verdict = f"{subject}{answer.label} ({max(answer.probabilities.values()):.0%})" + ", a request" * bool(
        answer.is_request
    )
    reason = because_of(opinion.text for opinion in answer.opinions or ())
    console.print(Text(defuse(f"{verdict} {reason}".rstrip()), "bold"))
    console.print(_coloured(found))
    for heading, sign in (("for", 1), ("against", -1)):  # in figures too, for a terminal without colour
        ranked = sorted((word for word in found.words if sign * word.value >= 0.005), key=lambda w: -abs(w.value))
        listed = "  ".join(f"{answer.text[w.start : w.end].strip()} ({w.value:+.2f})" for w in ranked[:_STRONGEST])
        console.print(Text.assemble((f"{heading}:", _style(sign)), " ", defuse(listed or "none")))
    console.print(f"{len(found.constructions)} constructions found" + ":" * bool(found.constructions and most))
    for name, slots in found.constructions[:most]:
        console.print(Text(defuse(f"  {name:<24} {' ... '.join(slots)}")))
    if most and len(found.constructions) > most:
        console.print(f"  and {len(found.constructions) - most} more (--constructions N lists them)")
    console.print()


def _coloured(found: Explanation) -> Text:
    answer, line = found.prediction, Text()
    largest = max((abs(word.value) for word in found.words), default=0) or 1
    shown = found.words[0].start if found.words else 0
    for start, end, value in found.words:
        start = max(start, shown)
        is_aspect = answer.start is not None and answer.end is not None and start < answer.end and end > answer.start
        line.append(defuse(answer.text[shown:start]))
        line.append(defuse(answer.text[start:end]), _style(value / largest) + " underline" * is_aspect)
        shown = max(end, shown)
    return line


def _style(strength: float) -> str:
    """Blue for the label and orange against it, which colour-blind readers can tell apart."""
    full = (70, 150, 255) if strength > 0 else (255, 150, 40)
    red, green, blue = (round(255 + abs(strength) * (channel - 255)) for channel in full)
    return f"black on rgb({red},{green},{blue})"
