"""Tables of time, memory and FLOPs. A ratio is the other's time over ours, so above 1 we are faster."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.report.markdown import table

Rows = dict[str, Any]

OPS = ("bi_indrnn", "char_graph", "slice_attention")
ENCODERS = ("bert-base", "MiniLM")


def ratio(row: Rows, *rivals: str, of: str = "seconds") -> float:
    """Against the best of the rivals."""
    return min(row[of][rival] for rival in rivals) / next(iter(row[of].values()))


def machine(described: Rows) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in described["versions"].items())
    return f"{described['name']}, {described['threads']} threads; {versions}."


def ops(rows: Rows) -> str:
    lines = []
    for op in OPS:
        fp32, bf16, compiled = rows[f"typical/{op}/fp32/wall"], rows[f"typical/{op}/bf16/wall"], rows[f"compiled/{op}"]
        leads = [as_times(ratio(row, *_rivals(row))) for row in (fp32, bf16, compiled)]
        lines.append([f"`{op}`", in_ms(fp32), *leads, _share(1 / ratio(fp32, *_rivals(fp32), of="peak_bytes"))])
    headings = ["speed-up over eager", "speed-up over eager in bf16", "speed-up over `torch.compile`"]
    return table(["operation", "time", *headings, "memory, as a share of eager's"], lines)


def bandwidth(rows: Rows) -> str:
    lines = []
    for op in OPS:
        for direction in ("forward", "backward"):
            fp32, bf16 = (rows[f"bandwidth/{op}/{direction}/{dtype}"] for dtype in ("fp32", "bf16"))
            speed = fp32["bytes"] / fp32["seconds"]["cpu"] / 1e9
            lines.append(
                [f"`{op}` {direction}", f"{speed:.0f}", *(f"{ratio(row, 'copy'):.0%}" for row in (fp32, bf16))]
            )
    return table(["kernel", "GB/s in fp32", "share of a copy's speed in fp32", "share in bf16"], lines)


def layers(rows: Rows) -> str:
    row = rows["layers/recurrent"]
    lines = [["`BiIndRNN`", f"{row['parameters']['BiIndRNN'] / 1e6:.1f} M", in_ms(row), ""]]
    for name, count in list(row["parameters"].items())[1:]:
        form = min((f"{name}, padded", f"{name}, packed"), key=row["seconds"].get)
        lines.append([form, f"{count / 1e6:.1f} M", in_ms(row, form), as_times(ratio(row, form))])
    return table(["stack", "parameters", "time", "speed-up of `BiIndRNN`"], lines)


def products(rows: Rows) -> str:
    lead = ratio(rows["layers/products"], "torch's own")
    return f"With oneDNN's products, the `BiIndRNN` above is {lead:.1f} times as fast as with torch's own."


def one_way(rows: Rows) -> str:
    jobs = {job: rows.get(f"one-way/{job}") for job in ("training", "inference", "streaming")}
    measured = {job: row for job, row in jobs.items() if row}
    if not measured:
        return "This has not been measured."
    first, lines = next(iter(measured.values())), []
    for name, count in first["parameters"].items():
        times = [
            f"{in_ms(row, name)}, {as_times(ratio(row, name))}" if name in row["seconds"] else in_ms(row)
            for row in measured.values()
        ]
        lines.append([f"`{name}`", f"{count / 1e6:.2f} M", f"{first['flops'][name] / 1e6:.2f}", *times])
    return table([f"on {first['cpu']}", "parameters", "MFLOPs a step", *measured], lines)


def adding(rows: Rows) -> str:
    lines = []
    for key, row in sorted(rows.items()):
        kind, steps, seed = key.split("/")
        if steps == "1000":
            first = next((f"{int(update):,}" for update, error in row["errors"].items() if error < 0.01), "never")
            errors, milliseconds = [*row["errors"].values()], 1000 * row["cpu_seconds"] / row["updates"]
            scores = [first, f"{errors[-1]:.4f}", f"{max(errors[-5:]):.4f}"]
            lines.append([f"`{kind}`", seed, f"{row['updates']:,}", *scores, f"{milliseconds:.0f} ms"])
    core = f"an update on one core of {' or '.join(sorted({row['cpu'] for row in rows.values()}))}"
    return table(["layer", "seed", "updates", "first below 0.01", "last error", "worst of the last five", core], lines)


def lstm_lead(rows: Rows) -> float:
    return ratio(rows["layers/recurrent"], "LSTM, padded", "LSTM, packed")


def sweeps(rows: Rows) -> str:
    lines = []
    for axis in ("length", "batch", "width"):
        for op in OPS:
            sweep = {int(key.split("/")[2]): row for key, row in rows.items() if key.startswith(f"{axis}/{op}/")}
            sweep = dict(sorted(sweep.items()))
            sizes = [value if axis == "width" else row["rows"] for value, row in sweep.items()]
            growth = [_exponent(sizes, [row[of]["cpu"] for row in sweep.values()]) for of in ("seconds", "peak_bytes")]
            speeds = [ratio(row, *_rivals(row)) for row in sweep.values()]
            memory = max(1 / ratio(row, *_rivals(row), of="peak_bytes") for row in sweep.values())
            values, ratios = ", ".join(map(str, sweep)), ", ".join(as_times(speed) for speed in speeds)
            lines.append([f"{axis}: {values}", f"`{op}`", ratios, *(f"{g:.2f}" for g in growth), _share(memory)])
    threads = ", ".join(f"`{op}` {as_times(ratio(rows[f'threads/{op}'], '1 thread'))}" for op in OPS)
    headings = [
        "sweep",
        "op",
        "speed-ups over eager",
        "time's exponent",
        "memory's exponent",
        "largest share of eager's memory",
    ]
    return table(headings, lines) + f"\n\nOn the typical batch, the speed-up from a second thread is: {threads}."


def whole_job(rows: Rows) -> str:
    lines = []
    for job in ("training", "prediction"):
        for encoder in ENCODERS:
            row = rows[f"{job}/{encoder}"]
            leads = [as_times(ratio(row, rival)) for rival in ("usual script", "sorted script")]
            lines.append([f"{job}, {encoder}", f"{row['aspects'] / row['seconds']['charas-fast']:.0f}", *leads])
    return table(["job", "aspects a second", "speed-up over the usual script", "over the sorted script"], lines)


def flops(rows: Rows) -> str:
    named = {**rows["flops"]["models"], **{f"its {name}": row for name, row in rows["flops"]["modules"].items()}}
    order = sorted(named, key=lambda name: name != "CharAs-CBert" and not name.startswith("its "))
    lines = [[name, f"{named[name]['flops'] / 1e6:,.0f}", f"{named[name]['parameters'] / 1e6:.2f}"] for name in order]
    return table(["model", "MFLOPs for one aspect", "parameters, in millions"], lines)


def swap(rows: Rows) -> str:
    row = rows["training/MiniLM"]
    # Results from before "charas-fast" ran in `train`'s loop have the script's route under that name.
    route = "processor's script" if "processor's script" in row["step_seconds"] else "charas-fast"
    names = {
        "usual script": "the usual script",
        "swapped script": "with the drop-in class",
        route: "with the processor too",
    }
    lines = [
        [title, f"{row['step_seconds'][name]:.2f} s", f"{row['peak_bytes'][name] / 1e6:,.0f} MB"]
        for name, title in names.items()
    ]
    return table(["training MiniLM on 32 aspects", "time of a step", "peak memory of tensors"], lines)


def shared_cores(results: list[Rows]) -> str:
    if not results:
        return "This has not been measured."
    result = max(results, key=lambda result: result["rows"]["busy/0"]["date"])
    rows = {key.removeprefix("busy/"): row["seconds"] for key, row in result["rows"].items()}
    lines = [[busy, *(f"{time:.2f} s" for time in times.values())] for busy, times in rows.items()]
    return table([f"busy processes on two cores of {result['machine']['name']}", *rows["0"]], lines)


def _share(share: float) -> str:
    return f"{share:.{int(share < 0.1)}%}"


def _rivals(row: Rows) -> list[str]:
    return list(row["seconds"])[1:]


def _exponent(sizes: Sequence[int], values: Sequence[float]) -> float:
    """The slope on logarithmic axes over the three largest sizes, where fixed costs matter least. 1 is linear."""
    return float(np.polyfit(np.log(sizes[-3:]), np.log(values[-3:]), 1)[0])


def in_ms(row: Rows, name: str | None = None) -> str:
    milliseconds = 1000 * row["seconds"][name or next(iter(row["seconds"]))]
    return f"{milliseconds:.{3 if milliseconds < 0.1 else 2 if milliseconds < 10 else 0}f} ms"


def as_times(speed: float) -> str:
    return f"{speed:.{2 if speed < 2 else 1}f}×" + " (theirs is faster)" * (speed < 1)
