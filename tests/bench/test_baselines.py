"""A baseline that is broken would flatter the model."""

import pytest
import torch
from torch.testing import assert_close

from bench.baselines.capsule import route, squash
from bench.baselines.model import HIDDEN, with_head
from bench.baselines.table2 import HEADS
from charas_fast import Example
from tests.tiny import new_model


def baseline(encoder, name):
    return with_head(new_model(encoder, pairing=HEADS[name].pairing), HEADS[name])


@pytest.mark.parametrize("name", HEADS)
def test_an_answer_depends_on_the_aspect_and_not_on_the_batch(encoder, sample, name):
    model, examples = baseline(encoder, name), [*sample[:7], sample[0]]
    assert examples[0].text == examples[1].text
    output = model(**model.processor()(examples))
    assert_close(output.logits, torch.cat([model(**model.processor()([example])).logits for example in examples]))
    assert not torch.equal(output.logits[0], output.logits[1])
    output.loss.backward()
    assert [name for name, p in model.classifier.named_parameters() if p.grad is None or not p.grad.any()] == []


def test_pairs_reads_what_a_tokenizer_would_give(encoder):
    model = baseline(encoder, "BERT on pairs")
    texts, aspects = ["The fan is loud.", "A fine screen, and a very light lid."], ["fan", "lid"]
    first = model.encoder(**model.tokenizer(texts, aspects, padding=True, return_tensors="pt")).last_hidden_state[:, 0]
    logits = model(**model.processor()([*map(Example, texts, aspects)])).logits
    assert_close(logits, model.classifier.readout(model.classifier.pooler(first).tanh()))


def test_the_tree_lstm_against_its_recursive_definition(encoder):
    model = baseline(encoder, "Tree-LSTM")
    head, batch = model.classifier, model.processor()([Example("The new screen is very good", "screen")])
    x = head.marked(model.encode_words(**batch)[0], batch["layout"])

    def node(tree):
        children = [node(child) for child in tree] if isinstance(tree, list) else []
        gates = head.node_gates(sum(h for h, _ in children)) if children else head.leaf_gates(x[tree])
        enter, leave, update = gates.split(HIDDEN)
        memory = enter.sigmoid() * update.tanh() + sum(head.forget_gate(h).sigmoid() * c for h, c in children)
        return leave.sigmoid() * memory.tanh(), memory

    assert_close(model(**batch).logits[0], head.readout(node([[0, 1, 2], 3, 4, 5])[0]))


def test_routing_against_a_loop_over_one_group():
    votes = torch.randn(5, 4, 3, 6, generator=torch.Generator().manual_seed(0))
    children, agreement = votes[2:].flatten(0, 1), torch.zeros(12, 3)
    for _ in range(3):
        parents = squash(torch.einsum("cp,cps->ps", agreement.softmax(1), children))
        agreement = agreement + torch.einsum("cps,ps->cp", children, parents)
    assert_close(route(votes, torch.tensor([0, 0, 1, 1, 1]), 2)[1], parents)
