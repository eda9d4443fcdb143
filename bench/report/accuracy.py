"""The tables of docs/accuracy.md, from the runs that have finished. Each takes them all, and marks what is missing."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

from scipy.stats import ttest_ind

from bench.accuracy import reported
from bench.accuracy.experiment import OURS, Experiment
from bench.accuracy.grid import PARTS, ROBERTA
from bench.records import Row
from bench.report.markdown import table, verdict

Runs = dict[Experiment, Row]

NOT_RUN = "not run"
_SETS = {"laptop": "Laptop", "restaurant": "Restaurant", "twitter": "Twitter"}
_ACCURACY_TARGETS = {"laptop": 82, "restaurant": 87, "twitter": 75.5}
_SPAN_TARGETS = {"laptop": 79, "restaurant": 84}
_CLAIMS = [  # what the paper finds; the part, and its row that the default model should then beat
    ("The model beats plain BERT (not in the paper)", "table2", "BERT on pairs"),
    ("The model beats the paper's best baseline", "table2", "SBERT-att"),
    ("The model beats BERT with an LSTM", "table2", "BERT-LSTM"),
    ("The model beats models with no encoder", "table2", "Self-Att"),
    ("The three modules add to the encoder", "table2", "encoder and aspect mean"),
    ("SAM helps", "table3", "BIRM + CharGCM"),
    ("BIRM helps", "table3", "SAM + CharGCM"),
    ("CharGCM helps", "table3", "SAM + BIRM"),
    ("SAM beats plain attention", "table3", "Att + BIRM + CharGCM"),
    ("BIRM beats a BiLSTM", "table3", "SAM + BiLSTM + CharGCM"),
    ("CharGCM beats a CharCNN", "table3", "SAM + BIRM + CharCNN"),
    ("Class weights help", "figure3", "mixed"),
    ("The mixed loss beats cross-entropy", "figure3", "cross-entropy, class weights"),
    ("Five layers of BIRM beat one", "figure4", "BIRM: 1"),
    ("Two layers of CharGCM beat three", "figure4", "CharGCM: 3"),
]


def finished(runs: Runs, part: str, name: str) -> list[Row]:
    return [runs[experiment] for experiment in PARTS[part][name] if experiment in runs]


def percents(rows: Sequence[Row], key: str = "accuracy", data: str | None = None) -> list[float]:
    """A test score for each seed."""
    return [100 * _test(row, data)[key] for row in rows]


def validation(row: Row) -> Row:
    return row["valid"][row["kept_epoch"] - 1]


def lead(ours: Sequence[float], theirs: Sequence[float]) -> tuple[float, float]:
    """The difference of the means, and half of Welch's 95% interval around it: infinite with one seed a side."""
    difference = fmean(ours) - fmean(theirs)
    if min(len(ours), len(theirs)) < 2:
        return difference, math.inf
    return difference, float(ttest_ind(ours, theirs, equal_var=False).confidence_interval().high) - difference


def published(runs: Runs) -> str:
    lines = [[name, *map(_reported, figures)] for name, figures in reported.BY_DATA_SET.items()]
    lines += _ours(runs)
    targets = [
        _target(percents(finished(runs, "best", data)), len(PARTS["best"][data]), _ACCURACY_TARGETS[data])
        for data in _SETS
    ]
    return table(["accuracy / macro-F1", *_SETS.values()], [*lines, ["target for the best recipe", *targets]])


def headline(runs: Runs) -> str:
    measured = [line for line in _ours(runs) if any(cell and cell != NOT_RUN for cell in line[1:])]
    return table(["accuracy / macro-F1", *_SETS.values()], measured)


def search(runs: Runs) -> str:
    lines = []
    for name in PARTS["search"]:
        cells = [NOT_RUN, "", "", ""]
        for row in finished(runs, "search", name):
            scores = (f"{100 * validation(row)[key]:.1f}" for key in ("accuracy", "macro_f1"))
            cells = [*scores, f"{row['kept_epoch']} of {len(row['valid'])}", _minutes([row])]
        lines.append([name, *cells])
    return table(["on validation data", "accuracy", "macro-F1", "epoch kept", "CPU minutes"], lines)


def retries(runs: Runs) -> str:
    lines = []
    for name in PARTS["retries"]:
        cells = [NOT_RUN, "", "", ""]
        if rows := finished(runs, "retries", name):
            cells = [_both([*map(validation, rows)]), _both([*map(_test, rows)]), str(len(rows)), _minutes(rows)]
        lines.append([name, *cells])
    return table(["accuracy / macro-F1", "validation", "test", "seeds", "CPU minutes"], lines)


def table2(runs: Runs) -> str:
    unrun = [[name, _reported(reported.ON_LAPTOP[name]), NOT_RUN, "", "", "", ""] for name in reported.NEED_PARSE_TREES]
    return _comparison(runs, "table2", unrun)


def table3(runs: Runs) -> str:
    return _comparison(runs, "table3")


def claims(runs: Runs) -> str:
    lines, ours = [], finished(runs, "table2", OURS)
    for claim, part, rival in _CLAIMS:
        cells, claimed = ["", "", NOT_RUN, ""], _claimed_lead(rival)
        if ours and (theirs := finished(runs, part, rival)):
            leads = [lead(percents(ours, key), percents(theirs, key)) for key in ("accuracy", "macro_f1")]
            cells = [*(_lead(*each) for each in leads), _finding(leads), _against(claimed, *leads[0])]
        lines.append([claim, rival, *cells])
    headings = ["its lead in accuracy", "in macro-F1", "here", "the paper's lead in accuracy"]
    return table(["claim", "the default against", *headings], lines)


def pegcn(runs: Runs) -> str:
    lines = [[name, *_cells(finished(runs, "pegcn", name))] for name in PARTS["pegcn"]]
    return table(["model", "accuracy", "macro-F1", "seeds", "CPU minutes"], lines)


def finding(runs: Runs) -> str:
    lines = []
    for data, target in _SPAN_TARGETS.items():
        rows, cells = finished(runs, "finding", data), [NOT_RUN, "", "", "", "", ""]
        if rows:
            twins = [Experiment.of(row | {"settings": row["settings"] | {"find_aspects": False}}) for row in rows]
            plain = percents([runs[twin] for twin in twins if twin in runs])
            spans, given = percents(rows, "span_f1"), percents(rows)
            without = f"{_spread(plain)} ({verdict(fmean(given) >= fmean(plain) - 1)})" if plain else NOT_RUN
            cells = [
                _spread(spans),
                _target(spans, 1, target),
                _spread(percents(rows, "span_label_f1")),
                _spread(given),
                without,
                str(len(rows)),
            ]
        lines.append([_SETS[data], *cells])
    headings = [
        "span F1",
        "target",
        "span and label F1",
        "accuracy on given aspects",
        "without finding (within a point)",
        "seeds",
    ]
    return table([ROBERTA.split("/")[-1], *headings], lines)


def tags(runs: Runs) -> str:
    lines = []
    for name in PARTS["tags"]:
        cells = [NOT_RUN, "", ""]
        if scores := [*map(validation, finished(runs, "tags", name))]:
            spans = [100 * each["span_f1"] for each in scores if "span_f1" in each]
            cells = [_both(scores), _spread(spans) if spans else "", str(len(scores))]
        lines.append([name, *cells])
    return table(["on Laptop's validation data", "accuracy / macro-F1", "span F1", "seeds"], lines)


def newcomer(runs: Runs) -> str:
    lines, tests = [], {"laptop": "Laptop", "restaurant": "Restaurant", "sample": "the sample", "twitter": "Twitter"}
    for name in PARTS["newcomer"]:
        cells = [NOT_RUN] + [""] * len(tests)
        if rows := finished(runs, "newcomer", name):
            # Twitter marks one target in a text, so its spans cannot score a search for them all.
            keys = {data: ("accuracy",) if data == "twitter" else ("accuracy", "span_f1") for data in tests}
            found = {data: " / ".join(_spread(percents(rows, key, data)) for key in keys[data]) for data in tests}
            cells = [*(cell if data in name else f"*{cell}*" for data, cell in found.items()), _minutes(rows)]
        lines.append([f"`{name}`", *cells])
    return table(["accuracy / span F1, after training on", *tests.values(), "CPU minutes"], lines)


def coverage(runs: Runs) -> str:
    planned = {experiment for part in PARTS.values() for row in part.values() for experiment in row}
    setups = {f"{row['machine']['name']} in {row['precision']}" for row in runs.values()}
    where = " and ".join(sorted(setups))
    return f"{len(planned & set(runs))} of the grid's {len(planned)} runs have finished, on {where}."


def _ours(runs: Runs) -> list[list[str]]:
    def cell(rows: list[Row]) -> str:
        scores = _both([*map(_test, rows)]) if rows else NOT_RUN
        return scores + f" ({len(rows)} seed{'s' * (len(rows) > 1)})" * bool(rows)

    parts = {"**ours, the best recipe**": "best", "**ours, the default** (bert-base)": "default"}
    lines = [[name, *(cell(finished(runs, part, data)) for data in _SETS)] for name, part in parts.items()]
    return [*lines, ["**ours, with MiniLM**", cell(finished(runs, "table2", OURS)), NOT_RUN, NOT_RUN]]


def _comparison(runs: Runs, part: str, more: Sequence[Sequence[str]] = ()) -> str:
    lines, ours = [], percents(finished(runs, part, OURS))
    for name in PARTS[part]:
        rows = finished(runs, part, name)
        behind = _lead(*lead(percents(rows), ours)) if rows and ours and name != OURS else ""
        lines.append([name, _reported(reported.ON_LAPTOP.get(name)), *_cells(rows), behind])
    headings = ["the paper's", "accuracy", "macro-F1", "seeds", "CPU minutes", "accuracy against the default"]
    return table(["model", *headings], [*lines, *more])


def _cells(rows: Sequence[Row]) -> list[str]:
    if not rows:
        return [NOT_RUN, "", "", ""]
    return [_spread(percents(rows)), _spread(percents(rows, "macro_f1")), str(len(rows)), _minutes(rows)]


def _test(row: Row, data: str | None = None) -> Row:
    return row["test"][data or row["data"]]


def _both(scores: Sequence[Row]) -> str:
    return " / ".join(_spread([100 * each[key] for each in scores]) for key in ("accuracy", "macro_f1"))


def _finding(leads: Sequence[tuple[float, float]]) -> str:
    if any(math.isinf(margin) for _, margin in leads):
        return "too few seeds"
    signs = {difference > 0 for difference, margin in leads if abs(difference) > margin}
    return (
        "within noise" if not signs else "mixed" if len(signs) > 1 else "**holds**" if signs.pop() else "**reversed**"
    )


def _claimed_lead(rival: str) -> float | None:
    return reported.ON_LAPTOP[OURS][0] - reported.ON_LAPTOP[rival][0] if rival in reported.ON_LAPTOP else None


def _against(claimed: float | None, difference: float, margin: float) -> str:
    """The paper's lead, and whether the interval of ours has room for it."""
    if claimed is None or math.isinf(margin):
        return ""
    return f"{claimed:+.1f}, {'inside' if abs(claimed - difference) <= margin else '**outside**'} the interval"


def _target(scores: Sequence[float], seeds: int, target: float) -> str:
    return f"{target}" + (f", {verdict(fmean(scores) >= target)}" if len(scores) >= seeds else "")


def _lead(difference: float, margin: float) -> str:
    return f"{difference:+.1f}" + ("" if math.isinf(margin) else f" ± {margin:.1f}")


def _spread(scores: Sequence[float]) -> str:
    return f"{fmean(scores):.1f}" + (f" ± {stdev(scores):.1f}" if len(scores) > 1 else "")


def _reported(figures: reported.Figures | None) -> str:
    return " / ".join(f"{figure:g}" for figure in figures or () if figure is not None)


def _minutes(rows: Sequence[Row]) -> str:
    """The mean in each precision. A run that was stopped and resumed has no total."""
    seconds = defaultdict(list)
    for row in rows:
        if row["cpu_seconds"] is not None:
            seconds[row["precision"]].append(row["cpu_seconds"])
    return ", ".join(f"{fmean(seconds[precision]) / 60:.1f} in {precision}" for precision in sorted(seconds))
