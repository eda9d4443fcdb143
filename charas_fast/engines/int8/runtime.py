"""The engine's arithmetic: this package's kernels, on NumPy arrays."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from charas_fast.engines.int8.form import Int8Form, product_file
from charas_fast.extensions import choose_instruction_set, for_floats, load_extension
from charas_fast.text.arrays import Floats

_PRODUCTS = ("attention", "merge", "widen", "narrow")  # of each layer of the encoder

# A Linear layer. Each row is quantised on its own range, so its batch has no effect.
Dense = Callable[[Floats], Floats]


class Runtime:
    """The kernels of one instruction set. They run without the GIL."""

    def __init__(self, form: Int8Form) -> None:
        extension: Any = load_extension("_int8_kernels")
        self.instruction_set = choose_instruction_set(extension, has_integers=True)
        self.kernels = getattr(extension, self.instruction_set)
        self.arrays, self._form = form.arrays(), form
        names = [name.removesuffix(".terms") for name in sorted(self.arrays) if name.endswith(".terms")]
        self.dense: dict[str, Dense] = dict(
            zip(names, self.kernels.dense_layers([*map(self._parts, names)]), strict=True)
        )

    def encoder(self, heads: int, eps: float, positions_skip: int | None) -> Callable[..., Floats]:
        """The whole of a BERT-like encoder, as one call: see `encode` in csrc/int8/kernels.h."""
        arrays, norms = self.arrays, self.arrays["encoder.norms"]  # [layers, 2 norms, weight and bias, D]
        layers = [self.dense[f"encoder.{at}.{name}"] for at in range(len(norms)) for name in _PRODUCTS]
        tables = arrays["pieces"].view(np.uint16), arrays["positions"], arrays["types"]
        affines = [arrays["embedding_norm"], *norms.reshape(-1, *norms.shape[2:])]
        return self.kernels.encoder(*tables, affines, layers, heads, eps, positions_skip)

    def modules(self, settings: dict[str, Any]) -> Callable[..., Floats]:
        """The head's three modules and their fusion, as one call: see `fuse` there."""
        arrays, parts = self.arrays, dict[str, Any](first=self.dense["head.first"])
        if "sam.gates" in arrays:
            parts |= {"gates": arrays["sam.gates"], "slices": settings["slices"]}
        if layers := settings["birm_layers"]:
            parts["projections"] = [self.dense[f"head.birm.{at}"] for at in range(1, layers)]
            parts |= {"recurrences": arrays["birm.u"], "norms": [*arrays["birm.norms"]]}
        if layers := settings["graph_layers"]:
            edges, common = arrays["graph.edges"], arrays["spellings"]
            parts["graph"] = [self.dense[f"head.graph.{at}"] for at in range(1, layers)]
            parts |= {"nodes": arrays["graph.nodes"], "edges": edges.reshape(-1, edges.shape[-1])}
            parts |= {"common": common[:, None].view(np.uint8), "is_gated": settings["is_gated"]}
            parts["common_vectors"] = arrays["spelling_vectors"].view(np.uint16)
        ops = getattr(load_extension("_cpu_kernels"), for_floats(self.instruction_set)).forwards
        return self.kernels.head(ops, settings["size"], parts)

    def as_floats(self, name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The weight `[inputs, outputs]` and the bias that a dense layer's integers stand for. It opens a file."""
        (factors, shifts), (scales, _, bias) = (
            self.arrays[f"{name}.intake"].astype(np.float64),
            self.arrays[f"{name}.terms"],
        )
        evened = self._form.weights(name, len(factors), len(scales)) * scales.astype(np.float64)
        return factors[:, None] * evened, bias + np.einsum("i,io->o", shifts, evened)

    def _parts(self, name: str) -> tuple[Any, Floats, Floats]:
        intake, terms = self.arrays[f"{name}.intake"], self.arrays[f"{name}.terms"]
        if self.instruction_set == "baseline":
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
