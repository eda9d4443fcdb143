"""The tables of what bench/host measures."""

from typing import Any

from bench.report.markdown import table


def speed(rows: dict[str, Any]) -> str:
    engines = {key.removeprefix("speed/"): row for key, row in rows.items() if key.startswith("speed/")}
    measures = {
        "`annotate` on an Arrow table, reviews a second": lambda row: f"{row['reviews'] / row['annotate']:,.0f}",
        "its speed, relative to the tokenizer alone": lambda row: f"{row['tokenise'] / row['annotate']:.2f}×",
        "calls of Python and C functions for each review": lambda row: f"{row['calls'] / row['reviews']:.0f}",
        "time with the GIL held, for each review": lambda row: f"{1e6 * row['gil'] / row['reviews']:.0f} µs",
        "speed-up from a second thread": lambda row: f"{row['annotate'] / row['two_threads']:.2f}×",
        "speed of `predict` on Parquet, relative to `annotate`": lambda row: f"{row['annotate'] / row['parquet']:.2f}×",
        "speed of `predict` on CSV, relative to `annotate`": lambda row: f"{row['annotate'] / row['csv']:.2f}×",
    }
    lines = [[name, *map(measure, engines.values())] for name, measure in measures.items()]
    epoch = next(row for row in engines.values() if "epoch" in row)
    rounds = "from one round" if epoch["rounds"] == 1 else f"the median of {epoch['rounds']} rounds"
    return (
        f"{table(['on ' + epoch['cpu'], *engines], lines)}\n\n"
        f"Each figure is {rounds}. Preparing an epoch of training on DMASTE, rewording included, takes "
        f"{epoch['epoch']:.1f} s, which is {epoch['epoch_against'] / epoch['epoch']:.1f} times as fast as in release "
        f"{epoch['against']}."
    )


def memory(rows: dict[str, Any]) -> str:
    runs = sorted((row for key, row in rows.items() if key.startswith("memory/")), key=lambda row: row["reviews"])
    lines = [[f"{row['reviews']:,}", f"{row['peak_bytes'] / 1e6:,.0f} MB"] for row in runs]
    return table(["reviews", f"peak memory of `predict general` on {runs[0]['cpu']}"], lines)
