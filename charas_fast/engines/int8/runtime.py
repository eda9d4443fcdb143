"""The engine's arithmetic: this package's kernels, on NumPy arrays."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from charas_fast.engines.int8.form import Int8Form, product_file
from charas_fast.extensions import choose_instruction_set, for_floats, load_extension
from charas_fast.text.arrays import Floats, Groups, Indices

_SLOPE, _EPS = 0.01, 1e-5  # the defaults of char_graph and slice_attention, which the head uses
_PRODUCTS = ("attention", "merge", "widen", "narrow")  # of each layer of the encoder

Dense = Callable[[Floats], Floats]  # A Linear layer. Each row is quantised on its own range, so its batch has no effect.


class Runtime:
    """The kernels of one instruction set. They run without the GIL."""

    def __init__(self, form: Int8Form) -> None:
        extension: Any = load_extension("_int8_kernels")
        self.instruction_set = choose_instruction_set(extension, has_integers=True)
        self.kernels = getattr(extension, self.instruction_set)
        self._as_matrix = extension.as_matrix
        self._ops = getattr(load_extension("_cpu_kernels"), for_floats(self.instruction_set))
        self.arrays, self._form = form.arrays(), form
        names = [name.removesuffix(".terms") for name in sorted(self.arrays) if name.endswith(".terms")]
        self.dense: dict[str, Dense] = dict(zip(names, self.kernels.dense_layers([*map(self._parts, names)]), strict=True))

    def encoder(self, heads: int, eps: float, positions_skip: int | None) -> Callable[..., Floats]:
        """The whole of a BERT-like encoder, as one call: see `encode` in csrc/int8/kernels.h."""
        arrays, norms = self.arrays, self.arrays["encoder.norms"]  # [layers, 2 norms, weight and bias, D]
        layers = [self.dense[f"encoder.{at}.{name}"] for at in range(len(norms)) for name in _PRODUCTS]
        tables = arrays["pieces"].view(np.uint16), arrays["positions"], arrays["types"]
        affines = [arrays["embedding_norm"], *norms.reshape(-1, *norms.shape[2:])]
        return self.kernels.encoder(*tables, affines, layers, heads, eps, positions_skip)

    def as_floats(self, name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The weight `[inputs, outputs]` and the bias that a dense layer's integers stand for."""
        (factors, shifts), (scales, _, bias) = self.arrays[f"{name}.intake"].astype(np.float64), self.arrays[f"{name}.terms"]
        evened = self._form.weights(name, len(factors), len(scales)) * scales.astype(np.float64)
        return factors[:, None] * evened, bias + np.einsum("i,io->o", shifts, evened)

    def mix(self, rows: Floats, groups: Groups, weights: Floats | None = None) -> Floats:
        """Each group's weighted sum of rows; without weights their mean, or zero for an empty one."""
        return self.kernels.mix(rows, *groups, None if weights is None else weights[None])

    def bi_indrnn(self, x: Floats, u: Floats, offsets: Indices) -> Floats:
        return self._run(self._ops.bi_indrnn_forward, x, u, offsets)

    def char_graph(self, x: Floats, edges: Floats, offsets: Indices) -> Floats:
        return self._run(self._ops.char_graph_forward, x, edges, offsets, _SLOPE)

    def slice_attention(self, x: Floats, gates: Floats, offsets: Indices, slices: int) -> Floats:
        return self._run(self._ops.slice_attention_forward, x, gates, offsets, slices, _EPS, widening=2)

    def _run(
        self, kernel: Any, x: Floats, weights: Floats, offsets: Indices, *settings: float, widening: int = 1
    ) -> Floats:
        y = np.empty((len(x), widening * x.shape[1]), np.float32)
        if len(x):  # A batch may have no words.
            kernel(1, *map(self._as_matrix, (x, weights, offsets, y)), *settings)
        return y

    def _parts(self, name: str) -> tuple[Any, Floats, Floats]:
        intake, terms = self.arrays[f"{name}.intake"], self.arrays[f"{name}.terms"]
        import os
        if self.instruction_set == "baseline" or os.environ.get("LIB"):
            return library_product(self._form.folder / product_file(name)), intake, terms
        return self._form.weights(name, intake.shape[1], terms.shape[1]), intake, terms


def library_product(file: Path) -> Callable[[NDArray[np.uint8]], NDArray[np.int32]]:
    """ONNX Runtime's, for a CPU that the kernels' own products do not cover."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Threads take whole batches.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # or each layer would keep a cold buffer
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    return lambda rows: session.run(["sums"], {"rows": rows})[0]
