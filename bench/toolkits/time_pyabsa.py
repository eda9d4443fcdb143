"""Time PyABSA's aspect-polarity classifier on the CPU, text in and labels out.

    pip install -r requirements-pyabsa.txt    # in an environment of its own, on Python 3.11
    python time_pyabsa.py ENCODER EXAMPLES.json THREADS

EXAMPLES.json is a list of {"text", "aspect", "start", "end", "label"}. The last line printed is the result, as JSON.
"""

import argparse
import json
import os
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import Mock

BATCH_SIZE = 32  # PyABSA's default for prediction
WARM_UP = 8


def switch_off_checks() -> None:
    """Importing PyABSA fetches a notice and looks for updates, and no setting stops either."""
    sys.modules["pyabsa.utils.notification_utils.notification_utils"] = Mock()
    sys.modules["update_checker"] = Mock(**{"UpdateChecker.return_value.check.return_value": None})


def split_at_aspect(example: dict[str, Any]) -> tuple[str, str, str]:
    text, start, end = example["text"], example["start"], example["end"]
    return text[:start], text[start:end], text[end:]


def build_classifier(encoder: str, examples: list[dict[str, Any]]) -> Any:
    """BERT_MLP, PyABSA's lightest model on a transformer, with an untrained head."""
    from pyabsa import AspectPolarityClassification as apc
    from pyabsa.tasks.AspectPolarityClassification.instructor.ensembler import APCEnsembler
    from transformers import AutoConfig, AutoTokenizer

    # PyABSA pads every pair to max_seq_len, so take the least that cuts none.
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    parts = [split_at_aspect(example) for example in examples]
    pairs = tokenizer([" ".join(part) for part in parts], [aspect for _, aspect, _ in parts])
    encoder_config = AutoConfig.from_pretrained(encoder)
    labels = sorted({example["label"] for example in examples})

    config = apc.APCConfigManager.get_apc_config_english()
    config.model = apc.APCModelList.BERT_MLP
    config.model_name = "bert_mlp"
    config.pretrained_bert = encoder
    config.max_seq_len = min(max(map(len, pairs["input_ids"])), encoder_config.max_position_embeddings)
    config.spacy_model = "blank:en"  # only the syntax models parse, but any would download a missing parser
    config.cache_dataset = False
    # The trainer would fill in the rest.
    config.dataset_name = "timing"
    config.device = "cpu"
    config.embed_dim = config.hidden_dim = encoder_config.hidden_size
    config.output_dim = len(labels)
    config.index_to_label = dict(enumerate(labels))
    config.label_to_index = {label: index for index, label in enumerate(labels)}

    model = APCEnsembler(config, load_dataset=False)
    return apc.SentimentClassifier((model, config, model.tokenizer))


def predict(classifier: Any, examples: list[dict[str, Any]]) -> list[str]:
    # Without a label after $LABEL$, PyABSA prints a warning for each text.
    texts = [
        "{}[B-ASP]{}[E-ASP]{}$LABEL${}".format(*split_at_aspect(example), example["label"]) for example in examples
    ]
    results = classifier.predict(
        texts, print_result=False, ignore_error=False, merge_results=False, eval_batch_size=BATCH_SIZE
    )
    return [result["sentiment"] for result in results]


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
    switch_off_checks()
    import torch

    torch.set_num_threads(args.threads)
    classifier = build_classifier(args.encoder, examples)
    predict(classifier, examples[:WARM_UP])

    start = time.perf_counter()
    labels = predict(classifier, examples)
    seconds = time.perf_counter() - start

    settings = f"BERT_MLP, fp32, batches of {BATCH_SIZE}, padded to {classifier.config.max_seq_len} pieces"
    print(json.dumps({"seconds": seconds, "answers": len(labels), "version": version("pyabsa"), "settings": settings}))


if __name__ == "__main__":
    main()
