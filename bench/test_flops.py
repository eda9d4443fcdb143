"""FLOPs and parameters at base size, as in the paper's Figure 2. They do not depend on the machine."""

from functools import partial

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput

from bench.baselines.model import with_head
from bench.baselines.table2 import HEADS
from bench.flops import count_flops
from bench.test_whole_job import jobs, restaurant
from charas_fast.models.stand_ins import RecurrentStack


class RowByRow(torch.nn.Module):
    """An encoder that computes nothing for padding."""

    def __init__(self, encoder):
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids, attention_mask, **_):
        rows = [ids[mask.bool()][None] for ids, mask in zip(input_ids, attention_mask, strict=True)]
        return BaseModelOutput(pad_sequence([self.encoder(row).last_hidden_state[0] for row in rows], batch_first=True))


def parameters(*modules):
    return sum(parameter.numel() for module in modules for parameter in module.parameters())


@pytest.mark.parametrize("device", ["cpu"], ids=["on-cpu"], indirect=True)
def test_flops(benchmark, record, device):
    """Forward FLOPs an aspect, over every tenth Restaurant test text. Each is run alone, so padding counts for none."""
    examples = restaurant("test")
    texts = [*dict.fromkeys(example.text for example in examples)][::10]
    groups = [[example for example in examples if example.text == text] for text in texts]
    model = jobs.make_job("charas-fast", jobs.ENCODERS["bert-base"], device).model
    head, batches = model.classifier, [model.processor()(group) for group in groups]
    aspects = sum(map(len, groups))
    layouts = [batch["layout"] for batch in batches]
    words = [(torch.ones(len(layout.spellings), 768), layout.passage_offsets) for layout in layouts]
    nodes = [(x.node_symbols, x.node_positions, x.characters, x.character_offsets) for x in layouts]
    models, modules = {}, {}

    def measure(calls, *parts):
        return {"flops": sum(map(count_flops, calls)) / aspects, "parameters": parameters(*parts)}

    def count():
        models["CharAs-CBert"] = measure([partial(model, **batch) for batch in batches], model)
        modules["encoder"] = measure([partial(model.encoder, batch["input_ids"]) for batch in batches], model.encoder)
        modules["BIRM"] = measure([partial(head.birm.forward_packed, *x) for x in words], head.birm)
        modules["CharGCM"] = measure([partial(head.spell, *x) for x in nodes], head.character_nodes, head.char_gcm)
        modules["SAM"] = measure([partial(head.sam, *x) for x in words], head.sam)
        modules["MLP"] = measure([partial(head.prior, x) for x, _ in words], head.prior)
        head.birm = RecurrentStack(torch.nn.LSTM, 768, 300, 5)
        models["CharAs-CBert with a BiLSTM"] = measure([partial(model, **batch) for batch in batches], model)
        for name, baseline_head in HEADS.items():
            model.config.pairing = baseline_head.pairing
            baseline = with_head(model, baseline_head)
            if baseline_head.has_encoder:
                baseline.encoder = RowByRow(baseline.encoder)
            models[name] = measure([partial(baseline, **baseline.processor()(group)) for group in groups], baseline)

    benchmark.pedantic(count, rounds=1)
    record("flops", {"models": models, "modules": modules, "aspects": aspects, "texts": len(texts)})
