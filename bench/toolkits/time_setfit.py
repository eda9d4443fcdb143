"""Time the polarity model of SetFit's ABSA on the CPU, text in and labels out.

    pip install -r requirements-setfit.txt    # in an environment of its own
    python time_setfit.py ENCODER EXAMPLES.json THREADS

EXAMPLES.json is a list of {"text", "aspect", "start", "end", "label"}. The last line printed is the result, as JSON.
SetFit skips an aspect that starts or ends inside a spaCy token, so there may be fewer answers than examples.
"""

import argparse
import json
import os
import re
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

WARM_UP = 8


def build_model(encoder: str, examples: list[dict[str, Any]]) -> Any:
    """The encoder as it comes, under the default logistic head fitted on one text for each label."""
    from sentence_transformers import SentenceTransformer
    from setfit import AbsaModel
    from setfit.span.aspect_extractor import AspectExtractor
    from setfit.span.modeling import AspectModel, PolarityModel
    from sklearn.linear_model import LogisticRegression

    body = SentenceTransformer(encoder, device="cpu")
    polarity = PolarityModel(model_body=body, model_head=LogisticRegression())
    texts = {example["label"]: example["text"] for example in examples}
    polarity.model_head.fit(polarity.encode(list(texts.values())), list(texts))
    # Given aspects need only spaCy's tokenizer, and never reach the aspect model.
    return AbsaModel(AspectExtractor("blank:en"), AspectModel(model_body=body), polarity)


def ordinal(example: dict[str, Any]) -> int:
    """Which occurrence of the aspect in its text is meant: SetFit takes no offsets."""
    return len(re.findall(re.escape(example["aspect"]), example["text"][: example["start"]]))


def predict(model: Any, examples: list[dict[str, Any]]) -> list[str]:
    from datasets import Dataset

    rows = [{"text": example["text"], "span": example["aspect"], "ordinal": ordinal(example)} for example in examples]
    labels = model.predict(Dataset.from_list(rows)).to_dict()["pred_polarity"]
    return [label for label in labels if label is not None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("encoder", help="a hub name")
    parser.add_argument("examples", type=Path)
    parser.add_argument("threads", type=int)
    args = parser.parse_args()
    examples = json.loads(args.examples.read_text(encoding="utf-8"))

    # The libraries read these when they are imported.
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[name] = str(args.threads)
    os.environ.update(CUDA_VISIBLE_DEVICES="", HF_HUB_DISABLE_TELEMETRY="1", TQDM_DISABLE="1")
    import torch

    torch.set_num_threads(args.threads)
    model = build_model(args.encoder, examples)
    predict(model, examples[:WARM_UP])

    start = time.perf_counter()
    labels = predict(model, examples)
    seconds = time.perf_counter() - start

    # AbsaModel.predict takes no batch size, and pads each batch only to its longest text.
    settings = "logistic head, fp32, batches of 32 sorted by length, spaCy's tokenizer only"
    print(json.dumps({"seconds": seconds, "answers": len(labels), "version": version("setfit"), "settings": settings}))


if __name__ == "__main__":
    main()
