"""Tables on the int8 engine, from the rows that bench/engines measures."""

from collections.abc import Iterator
from typing import Any

from bench.report.markdown import table

Rows = dict[str, Any]

OURS = "int8 engine"
PEERS = ("CTranslate2", "ONNX Runtime", "OpenVINO")
MODELS = ("general", "MiniLM", "bert-base")


def leads(race: str, rows: Rows) -> list[float]:
    """Those of the ready model."""
    return [_lead(row) for name, row in _cases(race, rows) if "general" in name]


def reviews_a_second(rows: Rows) -> dict[tuple[str, int], float]:
    """By instruction set and threads, the fastest first."""
    row = rows["reading/general"]
    return {(key.split("/")[0], int(key.split("/")[1])): row["texts"] / own for key, own in row["seconds"].items()}


def reading(rows: Rows) -> str:
    row, before = rows["reading/general"], rows["release/general"]["seconds"]
    lines = [[f"`{name}`", threads, f"{rate:.0f}"] for (name, threads), rate in reviews_a_second(rows).items()]
    return (
        f"{table(['instructions', 'threads', 'reviews a second'], lines)}\n\n"
        f"These are {row['texts']} reviews of {row['words']:.0f} words on average. With the same weights and one "
        f"thread, this release reads them {before['0.1.0'] / before['now']:.2f} times as fast as release 0.1.0."
    )


def sentences(rows: Rows) -> str:
    names = [OURS, *PEERS, "torch engine"]
    lines = [
        [name, *(_rate(row, one) for one in names), f"{_lead(row):.2f}×"] for name, row in _cases("sentences", rows)
    ]
    once = [_lead(row, suffix=", each text once") for _, row in _cases("sentences", rows)]
    return (
        f"{table(['aspects a second', *names, 'speed-up over the fastest peer'], lines)}\n\n"
        f"Against a peer's bare encoder that also reads each text once, the speed-up is {as_range(once)}."
    )


def reviews(rows: Rows) -> str:
    lines = []
    for name, row in _cases("reviews", rows):
        ratios = _lead(row), _lead(row, suffix=", sentences")
        lines.append([name, _rate(row, OURS), *(f"{ratio:.2f}×" for ratio in ratios)])
    headings = ["speed-up over the fastest peer", "if the peer reads only each aspect's sentence"]
    return table(["whole reviews", "aspects a second", *headings], lines)


def latency(rows: Rows) -> str:
    lines = [
        [name, _ms(row, OURS), f"{_ms(row, _fastest(row))} ({_fastest(row)})", f"{_lead(row):.2f}×"]
        for name, row in _cases("latency", rows)
    ]
    return table(["median time", OURS, "the fastest peer", "speed-up"], lines)


def start(rows: Rows) -> str:
    seconds = rows["start/general"]["seconds"]
    return (
        f"From start to answer, `predict general` on one review takes {seconds['int8']:.1f} s on the int8 engine "
        f"and {seconds['torch']:.1f} s on torch."
    )


def accuracy(rows: Rows) -> str:
    lines = []
    for model in (own for own in MODELS if f"accuracy/{own}" in rows):
        for data in ("laptop", "restaurant"):
            row = rows[f"accuracy/{model}"][data]
            cells = [f"{100 * row[key]['torch']:.1f} → {100 * row[key]['int8']:.1f}" for key in ("accuracy", "span_f1")]
            shift = f"{row['shift']['largest']:.2f}"
            lines.append([f"{_shown(model)}, {data.title()}", *cells, f"{row['same_labels']:.1%}", shift])
    return table(["fp32 → int8", "accuracy", "span F1", "labels unchanged", "largest change in a probability"], lines)


def as_range(ratios: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{ratio:.1f}×" for ratio in (min(ratios), max(ratios))))


def _cases(race: str, rows: Rows) -> Iterator[tuple[str, Rows]]:
    for model in MODELS:
        for threads in (1, 2):
            if row := rows.get(f"{race}/{model}/{threads}"):
                yield f"{_shown(model)}, {threads} thread{'s' * (threads > 1)}", row


def _shown(model: str) -> str:
    return f"`{model}`" if model == "general" else model


def _fastest(row: Rows, suffix: str = "") -> str:
    return min((peer + suffix for peer in PEERS), key=row["seconds"].get)


def _lead(row: Rows, ours: str = OURS, suffix: str = "") -> float:
    return row["seconds"][_fastest(row, suffix)] / row["seconds"][ours]


def _rate(row: Rows, name: str) -> str:
    return f"{row['aspects'] / row['seconds'][name]:.0f}"


def _ms(row: Rows, name: str) -> str:
    return f"{1000 * row['seconds'][name]:.1f} ms"
