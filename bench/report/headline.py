"""The README's few figures. Each has its table and its method in the manual."""

from bench.report import engine_tables, opinion_tables, speed_tables
from bench.report.engine_tables import as_range
from bench.report.markdown import table
from bench.report.speed_tables import ENCODERS, Rows


def speed(main: Rows, int8: Rows) -> str:
    peer, rows = "the fastest of CTranslate2, ONNX Runtime and OpenVINO, in int8", main["rows"]
    training = [speed_tables.ratio(rows[f"training/{encoder}"], "sorted script") for encoder in ENCODERS]
    races = {"sentences": "sentences", "reviews": "whole reviews", "latency": "one short text"}
    lines = [
        [f"`general`, given the aspects of {name}", peer, as_range(engine_tables.leads(race, int8["rows"]))]
        for race, name in races.items()
    ]
    lines += [
        ["training", "a transformers script with batches sorted by length", as_range(training)],
        ["the layer `BiIndRNN`", "`torch.nn.LSTM` of the same width", f"{speed_tables.lstm_lead(rows):.1f}×"],
    ]
    machines = " and ".join(sorted({result["machine"]["name"] for result in (main, int8)}))
    (_, threads), rate = next(iter(engine_tables.reviews_a_second(int8["rows"]).items()))
    return (
        f"`general` finds and judges the aspects of **{rate:.0f} reviews a second** on {threads} cores of "
        f"{int8['machine']['name']}.\n\n{table([f'on {machines}', 'compared with', 'speed-up'], lines)}"
    )


def accuracy() -> str:
    book = opinion_tables.general_record()["test"]["book"]
    return (
        f"On book reviews, a kind that it was not trained on, `general` labels {book['accuracy']:.0%} of given aspects "
        f"correctly. When it must also find each aspect's exact words, its F1 is {book['span_label_f1']:.0%}."
    )
