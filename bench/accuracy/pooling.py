"""A candidate of the search: `u` and `v` as maxima over the words, where the model takes means."""

from torch import Tensor
from torch.nn.functional import embedding_bag

from charas_fast import CharAsCBert
from charas_fast.models.head import CharAsHead
from charas_fast.models.inputs import HeadInputs


class MaxPooledHead(CharAsHead):
    def pool(self, fused: Tensor, layout: HeadInputs) -> tuple[Tensor, Tensor]:
        u = embedding_bag(layout.a_words, fused, layout.a_offsets, mode="max", include_last_offset=True)
        return u, embedding_bag(layout.b_words, fused, layout.b_offsets, mode="max", include_last_offset=True)


def with_max_pooling(model: CharAsCBert) -> CharAsCBert:
    """`model`, changed in place, so that it starts from the same weights as its rival."""
    model.classifier.__class__ = MaxPooledHead
    return model
