"""One Linear layer in 8 bits."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor


class QuantisedLayer(NamedTuple):
    """csrc/int8/kernels.h gives the arithmetic that these take part in."""

    weights: NDArray[np.int8]  # [inputs, outputs]
    intake: NDArray[np.float32]  # [2, inputs]
    terms: NDArray[np.float32]  # [3, outputs]


def quantise_layer(weight: Tensor, bias: Tensor, inputs: Tensor) -> QuantisedLayer:
    """`weight` is `[outputs, inputs]`. Some typical `inputs` show how to even out the channels; nothing is clipped.

    A few of an encoder's channels lie far from zero, or swing far wider than the rest, and would take up most of a
    row's 256 levels. So each channel is centred, and hands half of its excess width, on a log scale, to its weights.
    """
    weight, inputs = weight.double(), inputs.double()
    centre = inputs.mean(0)
    widths = _floored((inputs - centre).abs().amax(0) / 4 + inputs.std(0))
    factor = (_floored(weight.abs().amax(0)) / widths).sqrt().float().double()
    evened = weight / factor

    scale = _pair_bound(evened).clamp(min=1e-30) / 127
    rounded = (evened / scale[:, None]).round()
    intake = torch.stack([factor, -centre * factor])
    terms = torch.stack([scale, scale * rounded.sum(1), bias + weight @ centre])
    return QuantisedLayer(rounded.T.to(torch.int8).contiguous().numpy(), intake.float().numpy(), terms.float().numpy())


def product_graph(weights: NDArray[np.int8]) -> bytes:
    """An ONNX model of one exact product: `sums = rows @ weights`."""
    inputs, outputs = weights.shape
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["rows", "weights"], ["sums"])],
        "product",
        [helper.make_tensor_value_info("rows", TensorProto.UINT8, [None, inputs])],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, [None, outputs])],
        [numpy_helper.from_array(weights, "weights")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7).SerializeToString()


def _pair_bound(weights: Tensor) -> Tensor:
    """For each output, the most that one weight, or two neighbours together, can reach.

    Without VNNI, x86 adds each two neighbouring products in 16 bits, and saturates. Two weights that round to 128 or
    less together cannot reach that, as 255 * 128 < 2^15. This costs less than the usual cure of 7-bit weights.
    """
    pairs = torch.nn.functional.pad(weights, (0, weights.shape[1] % 2)).unflatten(1, (-1, 2))
    return torch.maximum(weights.abs().amax(1), pairs.sum(2).abs().amax(1))


def _floored(sizes: Tensor) -> Tensor:
    """A channel that was quiet on these inputs may not be on others."""
    return sizes.clamp(min=max(sizes.median().item() / 2, 1e-12))
