"""The child-sum Tree-LSTM (Tai et al., 2015), over the chunk tree: words, then noun phrases, then the text."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from bench.baselines.model import HIDDEN, Head, MarkedWords, Source
from charas_fast.models.inputs import HeadInputs
from charas_fast.text.tags import Unit


class TreeLSTM(Head):
    has_encoder = False

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(HIDDEN, labels)
        self.marked = MarkedWords(width)
        self.leaf_gates = nn.Linear(width, 3 * HIDDEN)
        self.node_gates = nn.Linear(HIDDEN, 3 * HIDDEN)
        self.forget_gate = nn.Linear(HIDDEN, HIDDEN)

    def forward(self, words: Tensor, layout: HeadInputs, source: Source) -> Tensor:
        trees = _trees(layout, source)
        units = [unit for tree in trees for unit in tree]
        sizes = torch.tensor([unit.end - unit.start for unit in units], device=words.device)
        is_phrase = torch.tensor([unit.symbol == "NP" for unit in units], device=words.device)

        leaves = _cell(self.leaf_gates(self.marked(words, layout)), 0)
        # A word outside any noun phrase hangs from the root itself.
        children = self._parents(leaves, sizes).where(is_phrase[:, None], embedding(sizes.cumsum(0) - sizes, leaves))
        roots = self._parents(children, torch.tensor([len(tree) for tree in trees], device=words.device))
        return self.readout(roots[:, :HIDDEN])

    def _parents(self, children: Tensor, counts: Tensor) -> Tensor:
        """Each parent takes the next `counts` children. A node is its state and its memory, side by side."""
        states, memories = children.chunk(2, dim=1)
        passed = torch.cat([states, self.forget_gate(states).sigmoid() * memories], dim=1)
        sums = passed.new_zeros(len(counts), 2 * HIDDEN).index_add(0, torch.repeat_interleave(counts), passed)
        return _cell(self.node_gates(sums[:, :HIDDEN]), sums[:, HIDDEN:])


def _cell(gates: Tensor, remembered: Tensor | int) -> Tensor:
    enter, leave, update = gates.chunk(3, dim=1)
    memory = enter.sigmoid() * update.tanh() + remembered
    return torch.cat([leave.sigmoid() * memory.tanh(), memory], dim=1)


def _trees(layout: HeadInputs, source: Source) -> list[list[Unit]]:
    """The units of each example's text."""
    featuriser, rows = (
        source.planner.featuriser,
        source.planner.split_batch(source.input_ids.cpu().numpy(), source.attention_mask.cpu().numpy(), None),
    )
    units = [featuriser.units(featuriser.words(row.text)) for row in rows]
    passages = torch.searchsorted(layout.passage_offsets, layout.a_words[layout.a_offsets[:-1]], right=True) - 1
    return [units[passage] for passage in passages.tolist()]
