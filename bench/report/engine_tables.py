"""Tables on the int8 engine, from the rows that bench/engines measures."""

from collections.abc import Iterator
from typing import Any

from bench.report.markdown import table

Rows = dict[str, Any]

OURS = "int8 engine"
PEERS = ("CTranslate2", "ONNX Runtime", "OpenVINO")
ENCODERS = ("MiniLM", "bert-base")


def headline(result: Rows) -> str:
    rows, lines = result["rows"], []
    races = {"sentences": "sentences", "reviews": "whole reviews", "latency": "one short text, one aspect"}
    for race, name in races.items():
        found = [rows[f"{race}/{encoder}/{threads}"] for encoder in ENCODERS for threads in (1, 2)]
        peers = " or ".join(sorted({_fastest(row) for row in found}))
        lines.append([name, peers, *(_lead(row) for row in found)])
    columns = [f"{encoder}, {threads}" for encoder in ENCODERS for threads in ("1 thread", "2 threads")]
    return table([f"times as fast, on {result['machine']['name']}", "the fastest peer", *columns], lines)


def sentences(rows: Rows) -> str:
    names = [OURS, *PEERS, "torch engine"]
    lines = [[name, *(_rate(row, one) for one in names), _lead(row)] for name, row in _cases("sentences", rows)]
    return table(["aspects a second", *names, "ratio to the fastest peer"], lines)


def reviews(rows: Rows) -> str:
    lines = []
    for name, row in _cases("reviews", rows):
        rates = [_rate(row, one) for one in (OURS, *PEERS)]
        lines.append([name, *rates, _lead(row), _lead(row, suffix=", sentences"), _lead(row, f"{OURS}, whole texts")])
    ratios = ["ratio to the fastest peer", "to the fastest on (sentence, aspect)", "ratio with `--whole-texts`"]
    return table(["aspects a second", OURS, *PEERS, *ratios], lines)


def latency(rows: Rows) -> str:
    names = [OURS, *PEERS, "torch engine"]
    lines = [
        [name, *(f"{1000 * row['seconds'][one]:.1f} ms" for one in names), _lead(row)]
        for name, row in _cases("latency", rows)
    ]
    return table(["median", *names, "ratio to the fastest peer"], lines)


def runtimes(rows: Rows) -> str:
    lines = []
    for name, row in _cases("sentences", rows):
        share = row["multiply_adds"] / row["seconds"][OURS] / row["peak"] / int(name.split()[1])
        rates = [_rate(row, one) for one in (OURS, *(f"{peer}, each text once" for peer in PEERS))]
        lines.append([name, *rates, f"{share:.0%} of {row['peak'] / 1e9:.0f}"])
    peers = (f"{peer}, encoder alone" for peer in PEERS)
    return table(["aspects a second", f"{OURS}, all of it", *peers, "our share of the peak, GMAC/s a core"], lines)


def toolkits(rows: Rows) -> str:
    lines = [
        [name, f"{kit} {about['version']}", _rate(row, kit), _rate(row, OURS), _times(row, kit, OURS)]
        for name, row in _cases("toolkits", rows)
        for kit, about in row["about"].items()
    ]
    return table(["aspects a second", "toolkit", "theirs", OURS, "ratio"], lines)


def start(rows: Rows) -> str:
    found = {encoder: rows[f"start/{encoder}"] for encoder in ENCODERS}
    lines = [
        [encoder, *(f"{row['seconds'][name]:.2f} s" for name in ("int8", "torch")), _times(row, "torch", "int8")]
        for encoder, row in found.items()
    ]
    return table(["start to answer", OURS, "torch engine", "ratio"], lines)


def memory(rows: Rows) -> str:
    peaks = rows["memory/MiniLM"]["peak_bytes"].items()
    return table(["reviews", "peak memory"], [[f"{int(count):,}", f"{peak / 1e6:.0f} MB"] for count, peak in peaks])


def accuracy(rows: Rows) -> str:
    lines = []
    for encoder in ENCODERS:
        for data in ("laptop", "restaurant"):
            row = rows[f"accuracy/{encoder}"][data]
            cells = [f"{100 * row[key]['torch']:.1f} → {100 * row[key]['int8']:.1f}" for key in ("accuracy", "span_f1")]
            shift = f"{row['shift']['mean']:.3f}, {row['shift']['largest']:.2f}"
            lines.append([f"{encoder}, {data.title()}", *cells, f"{row['same_labels']:.1%}", shift])
    return table(["fp32 → int8", "accuracy", "span F1", "labels the same", "probability's shift: mean, most"], lines)


def _cases(race: str, rows: Rows) -> Iterator[tuple[str, Rows]]:
    for encoder in ENCODERS:
        for threads in (1, 2):
            if row := rows.get(f"{race}/{encoder}/{threads}"):
                yield f"{encoder}, {threads} thread{'s' * (threads > 1)}", row


def _fastest(row: Rows, suffix: str = "") -> str:
    return min((peer + suffix for peer in PEERS), key=row["seconds"].get)


def _lead(row: Rows, ours: str = OURS, suffix: str = "") -> str:
    return _times(row, _fastest(row, suffix), ours)


def _times(row: Rows, theirs: str, ours: str) -> str:
    return f"{row['seconds'][theirs] / row['seconds'][ours]:.2f}×"


def _rate(row: Rows, name: str) -> str:
    return f"{row['aspects'] / row['seconds'][name]:.0f}"
