"""Markdown tables from a machine's rows. A ratio is the other's time over ours, so above 1 we are faster."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np

from bench.report.markdown import table, verdict

Rows = dict[str, Any]

OPS = ("bi_indrnn", "char_graph", "slice_attention")
ENCODERS = ("bert-base", "MiniLM")
_EAGER_TARGETS = {"eager time loop": 10, "eager dense": 8, "PyG DenseGCNConv": 8, "eager masked": 5}
_GPU_BACKENDS = ("triton", "cuda")
_GPU_TARGETS = {  # by the start of "case rival"
    "typical/bi_indrnn": 20,
    "typical/": 3,
    "layers/recurrent LSTM,": 3,
    "layers/replayed": 3,
    "bandwidth/": 0.7,
    "step/": 0.8,
}
_BANDWIDTH_TARGETS = {"bi_indrnn": 0.7, "char_graph": 0.7, "slice_attention": 0.5}


def ratio(row: Rows, *rivals: str, of: str = "seconds") -> float:
    """Against the best of the rivals."""
    return min(row[of][rival] for rival in rivals) / next(iter(row[of].values()))


def headline_ratios(rows: Rows) -> list[tuple[str, str, float]]:
    """What was timed, its baseline, and the ratio."""
    found = [
        (f"{job}, bert-base", f"BERT on pairs, {how}", ratio(rows[f"{job}/bert-base"], script))
        for job in ("training", "prediction")
        for script, how in (("usual script", "padded as usual"), ("sorted script", "sorted by length"))
    ]
    lstm = ratio(rows["layers/recurrent"], "LSTM, padded", "LSTM, packed")
    found.append(("five-layer BiIndRNN", "torch.nn.LSTM, same width", lstm))
    for op in OPS:
        eager, compiled = rows[f"typical/{op}/fp32/wall"], rows[f"compiled/{op}"]
        found.append((op, "the fastest eager form", ratio(eager, *_rivals(eager))))
        found.append((op, "torch.compile", ratio(compiled, *_rivals(compiled))))
    return found


def headline(rows: Rows) -> str:
    return table(
        ["timed", "against", "ratio"], [(*names, _times(speed)) for *names, speed in headline_ratios(rows)[:5]]
    )


def machine(described: Rows) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in described["versions"].items())
    return f"{described['name']}, {described['threads']} threads; {versions}."


def ops(rows: Rows) -> str:
    lines = []
    for op in OPS:
        fp32, bf16, compiled = rows[f"typical/{op}/fp32/wall"], rows[f"typical/{op}/bf16/wall"], rows[f"compiled/{op}"]
        for rival in _rivals(fp32):
            speed, memory = ratio(fp32, rival), 1 / ratio(fp32, rival, of="peak_bytes")
            outcome = _verdict(speed, _EAGER_TARGETS.get(rival))
            lines.append(
                [f"`{op}`", _ms(fp32), rival, _times(speed), outcome, _times(ratio(bf16, rival)), _share(memory, 0.5)]
            )
        for rival in _rivals(compiled):
            speed = ratio(compiled, rival)
            lines.append([f"`{op}`", _ms(compiled), rival, _times(speed), _verdict(speed, 2), "", ""])
    return table(["op", "ours", "against", "ratio", "target", "ratio in bf16", "our memory, of theirs"], lines)


def bandwidth(rows: Rows) -> str:
    lines = []
    for op in OPS:
        for direction in ("forward", "backward"):
            fp32, bf16 = (rows[f"bandwidth/{op}/{direction}/{dtype}"] for dtype in ("fp32", "bf16"))
            share, target = ratio(fp32, "copy"), _BANDWIDTH_TARGETS[op]
            speed = fp32["bytes"] / fp32["seconds"]["cpu"] / 1e9
            outcome = f"{target:.0%}, {verdict(share >= target)}"
            lines.append([f"`{op}` {direction}", f"{speed:.0f}", f"{share:.0%}", outcome, f"{ratio(bf16, 'copy'):.0%}"])
    return table(["kernel", "GB/s", "of a copy's speed", "target", "in bf16"], lines)


def layers(rows: Rows) -> str:
    row, overhead = rows["layers/recurrent"], rows["layers/overhead"]
    lines = [["`BiIndRNN`", f"{row['parameters']['BiIndRNN'] / 1e6:.1f} M", _ms(row), "", ""]]
    for name, count in list(row["parameters"].items())[1:]:
        form = min((f"{name}, padded", f"{name}, packed"), key=row["seconds"].get)
        speed = ratio(row, form)
        lines.append(
            [form, f"{count / 1e6:.1f} M", _ms(row, form), _times(speed), _verdict(speed, 10 * (name == "LSTM"))]
        )
    cost = 1 / ratio(overhead, "no recurrence")
    sentence = f"`BiIndRNN` takes {cost:.3f} times as long as the same stack with no recurrence"
    outcome = f"(the target, at most 1.05, is {verdict(cost <= 1.05)})."
    return table(["stack", "parameters", "time", "ratio", "target"], lines) + f"\n\n{sentence} {outcome}"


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
            values, ratios = ", ".join(map(str, sweep)), ", ".join(_times(speed) for speed in speeds)
            lines.append([f"{axis}: {values}", f"`{op}`", ratios, *(f"{g:.2f}" for g in growth), _share(memory, 0.5)])
    threads = ", ".join(f"`{op}` {_times(ratio(rows[f'threads/{op}'], '1 thread'))}" for op in OPS)
    headings = [
        "sweep",
        "op",
        "ratios to eager",
        "time's exponent",
        "memory's exponent",
        "our memory, of eager's, at most",
    ]
    return table(headings, lines) + f"\n\nTwo threads against one, on the typical batch: {threads}."


def whole_job(rows: Rows) -> str:
    lines = []
    for job in ("training", "prediction"):
        for encoder in ENCODERS:
            row = rows[f"{job}/{encoder}"]
            seconds = row["seconds"]
            rates = [
                f"{row['aspects'] / seconds[name]:.1f}" for name in ("charas-fast", "usual script", "sorted script")
            ]
            ratios = [
                _times(speed := ratio(row, rival)) + f" ({_verdict(speed, target)})" * (encoder == "bert-base")
                for rival, target in (("usual script", 3), ("sorted script", 1.5))
            ]
            others = [f"{row['aspects'] / seconds[name]:.1f}" for name in ("joint pairing", "no head")]
            preparation = row["preparation_seconds"]["charas-fast"] / seconds["charas-fast"]
            lines.append([f"{job}, {encoder}", *rates, *ratios, *others, _share(preparation, 0.1)])
    headings = [
        "aspects a second",
        "ours",
        "usual",
        "sorted",
        "ratio to usual",
        "ratio to sorted",
        "`joint`",
        "no head",
    ]
    return table([*headings, "our text preparation"], lines)


def breakdown(rows: Rows) -> str:
    parts = [part for part in rows["breakdown/MiniLM"]["seconds"] if part != "all"]
    lines = [[e, *(f"{ratio(rows[f'breakdown/{e}'], part):.1%}" for part in parts)] for e in ENCODERS]
    return table(["a first epoch", *parts], lines)


def latency(rows: Rows) -> str:
    found = [(e, n, rows[f"latency/{e}/{n}"]) for e in ENCODERS for n in (1, 3)]
    lines = [[e, n, _ms(row), _ms(row, "usual script"), _times(ratio(row, "usual script"))] for e, n, row in found]
    return table(["one text of 18 words", "aspects", "ours", "usual script", "ratio"], lines)


def flops(rows: Rows) -> str:
    named = {**rows["flops"]["models"], **{f"its {name}": row for name, row in rows["flops"]["modules"].items()}}
    order = sorted(named, key=lambda name: name != "CharAs-CBert" and not name.startswith("its "))
    lines = [[name, f"{named[name]['flops'] / 1e6:,.0f}", f"{named[name]['parameters'] / 1e6:.2f}"] for name in order]
    return table(["model", "MFLOPs an aspect", "parameters, in millions"], lines)


def swap(rows: Rows) -> str:
    row = rows["training/MiniLM"]
    names = {"usual script": "unswapped", "swapped script": "swapped", "charas-fast": "the processor's route"}
    lines = [
        [title, f"{row['step_seconds'][name]:.2f} s", f"{row['peak_bytes'][name] / 1e6:,.0f} MB"]
        for name, title in names.items()
    ]
    share = row["plain_batch_seconds"] / row["step_seconds"]["swapped script"]
    sentence = f"Reading a plain batch that it has not seen before takes {share:.1%} of the swapped step."
    return table(["MiniLM, 32 aspects", "a step", "tensors at the peak"], lines) + f"\n\n{sentence}"


def swap_accuracy(runs: list[Rows]) -> str:
    lines = []
    for model in sorted({run["model"] for run in runs}):
        own = [run for run in runs if run["model"] == model]
        scores = ([100 * run[key] for run in own] for key in ("accuracy", "macro_f1"))
        cells = [f"{fmean(s):.1f} ± {stdev(s):.1f} ({', '.join(f'{x:.1f}' for x in s)})" for s in scores]
        lines.append([f"`{model}`", ", ".join(str(run["seed"]) for run in own), *cells])
    return table(["Laptop's test set", "seeds", "accuracy", "macro-F1"], lines)


def gpu(results: list[Rows]) -> str:
    if not results:
        return "Nothing has been measured on a GPU."
    sections = []
    for result in results:
        checks = {name: step["outcome"] for name, step in result["rows"].get("gpu-check", {}).items() if name != "date"}
        lines = [
            [key, rival, _ms(row, rival), *(_gpu_cell(key, row, rival, backend) for backend in _GPU_BACKENDS)]
            for key, row in result["rows"].items()
            if _GPU_BACKENDS[0] in row.get("seconds", ())
            for rival in row["seconds"]
            if rival not in _GPU_BACKENDS
        ]
        outcomes = "; ".join(
            f"{name}: {outcome if outcome == 'passed' else f'**{outcome}**'}" for name, outcome in checks.items()
        )
        sections += [machine(result["machine"]), f"Checks: {outcomes or '**not run**'}."]
        sections.append(table(["case", "against", "its time", *_GPU_BACKENDS], lines))
    return "\n\n".join(sections)


def _gpu_cell(key: str, row: Rows, rival: str, backend: str) -> str:
    speed = row["seconds"][rival] / row["seconds"][backend]
    target = next((value for start, value in _GPU_TARGETS.items() if f"{key} {rival}".startswith(start)), None)
    return f"{_ms(row, backend)}, {_times(speed)}" + f" ({_verdict(speed, target)})" * bool(target)


def _share(share: float, most: float) -> str:
    return f"{share:.{int(share < 0.1)}%}" + f" (over {most:.0%}: **missed**)" * (share > most)


def _rivals(row: Rows) -> list[str]:
    return list(row["seconds"])[1:]


def _exponent(sizes: Sequence[int], values: Sequence[float]) -> float:
    """The slope on logarithmic axes over the three largest sizes, where fixed costs matter least. 1 is linear."""
    return float(np.polyfit(np.log(sizes[-3:]), np.log(values[-3:]), 1)[0])


def _ms(row: Rows, name: str | None = None) -> str:
    milliseconds = 1000 * row["seconds"][name or next(iter(row["seconds"]))]
    return f"{milliseconds:.{3 if milliseconds < 0.1 else 2 if milliseconds < 10 else 0}f} ms"


def _times(speed: float) -> str:
    return f"{speed:.{2 if speed < 2 else 1}f}×" + " (theirs is faster)" * (speed < 1)


def _verdict(speed: float, target: float | None) -> str:
    return f"{target}×, {verdict(speed >= target)}" if target else ""
