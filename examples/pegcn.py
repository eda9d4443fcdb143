"""Trains PEGCN on the sample's sentences whose aspects all agree, saves it, and scores it on unseen ones.

python examples/pegcn.py [ENCODER] [OUT]
"""

import sys
from collections import Counter, defaultdict

import torch

from charas_fast import read_examples
from charas_fast.models import PEGCN

encoder = sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2"
out = sys.argv[2] if len(sys.argv) > 2 else "runs/pegcn"


def agreeing(split):
    """The label of each sentence that has only one."""
    found = defaultdict(set)
    for example in read_examples("sample", split=split):
        found[example.text].add(example.label)
    return {text: label for text, (label, *others) in found.items() if not others}


train, test = agreeing("train"), agreeing("test")
texts, labels = list(train), sorted(set(train.values()))
targets = torch.tensor([labels.index(label) for label in train.values()])

torch.manual_seed(0)
model = PEGCN.from_encoder(encoder, texts, labels)
rates = [{"params": model.encoder.parameters(), "lr": 1e-4}, {"params": model.classifier.parameters(), "lr": 1e-3}]
optimiser = torch.optim.AdamW(rates, fused=True)

for epoch in range(1, 5):
    total = 0.0
    for batch in torch.randperm(len(texts)).split(16):
        loss = torch.nn.functional.nll_loss(model([texts[at] for at in batch]), targets[batch])
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        total += loss.item() * len(batch)
    print(f"epoch {epoch}: loss {total / len(texts):.3f}")
model.save(out)

predicted = PEGCN.load(out).predict(list(test))
print("commonest label:", max(Counter(test.values()).values()) / len(test))
print("accuracy:", sum(label == true for label, true in zip(predicted, test.values(), strict=True)) / len(test))
