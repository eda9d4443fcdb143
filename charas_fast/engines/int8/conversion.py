"""Writes a saved CharAs-CBert in the int8 engine's form."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor, nn
from torch.nn.functional import normalize

from charas_fast.data import Example, read_examples
from charas_fast.engines.int8 import form
from charas_fast.engines.int8.quantising import product_graph, quantise_layer
from charas_fast.engines.torch_engine import TorchEngine
from charas_fast.errors import InputError
from charas_fast.models import CharAsCBert
from charas_fast.models.pretrained import without_weight_bars
from charas_fast.text.spelling import MAX_CHARACTERS, Spellings

_TYPICAL_TEXTS = 96
_COMMON_PIECES = 32_000  # A vocabulary lists the commonest first.


@torch.no_grad()
def convert(source: Path, folder: Path) -> None:
    """`folder` exists and is empty."""
    with without_weight_bars():
        model = CharAsCBert.from_pretrained(source, dtype=torch.float32)
    traits, processor = asdict(TorchEngine(model).traits), model.processor()
    if not all(weights.isfinite().all() for weights in model.parameters()):
        raise InputError(f"the weights of {source} are not all finite; they may be damaged")
    writer, planner = _Writer(folder, _typical_inputs(model)), processor.planner
    pieces = model.encoder.get_input_embeddings().weight
    settings = {
        "format_version": form.FORMAT_VERSION,
        "traits": {name: value for name, value in traits.items() if name != "name"},
        "encoder": _write_encoder(model.encoder, writer),
        "head": _write_head(model.classifier, model.config, pieces, writer),
        "text": {
            **{name: value for name, value in asdict(planner.settings).items() if name != "labels"},
            "max_length": planner.max_length,
            "template": asdict(planner.template),
            "unknown": planner.tokeniser.unknown,
            "mask": planner.tokeniser.mask,
        },
    }
    tables = {"pieces": pieces.half().numpy(), **_common_spellings(model)}
    for name, table in tables.items():
        np.save(folder / form.TABLES[name], table)
    (folder / form.ARRAYS).write_bytes(save(writer.arrays))
    (folder / form.TOKENIZER).write_text(planner.tokeniser.backend.to_str(), encoding="utf-8")
    settings["files"] = {file.name: file.stat().st_size for file in sorted(folder.iterdir())}
    (folder / form.SETTINGS).write_text(json.dumps(settings, indent=1) + "\n", encoding="utf-8")


class _Writer:
    def __init__(self, folder: Path, inputs: dict[nn.Module, Tensor]) -> None:
        self._folder, self.inputs = folder, inputs
        self.arrays: form.Arrays = {}

    def array(self, name: str, values: Tensor) -> None:
        self.arrays[name] = values.detach().float().contiguous().numpy()

    def dense(self, name: str, layers: Sequence[Any], first_scale: float = 1) -> None:
        """Layers that read the same input, side by side."""
        weights = [layer.weight for layer in layers]
        biases = [layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias for layer in layers]
        weight, bias = (torch.cat([first * first_scale, *others]) for first, *others in (weights, biases))
        self.product(name, weight, bias, self.inputs[layers[0]])

    def product(self, name: str, weight: Tensor, bias: Tensor, inputs: Tensor) -> None:
        quantised = quantise_layer(weight, bias, inputs)
        (self._folder / form.product_file(name)).write_bytes(product_graph(quantised.weights))
        self.arrays |= {f"{name}.intake": quantised.intake, f"{name}.terms": quantised.terms}


def _typical_inputs(model: CharAsCBert) -> dict[nn.Module, Tensor]:
    """The rows that each Linear layer is given for some texts of the sample."""
    texts = list(dict.fromkeys(example.text for example in read_examples("sample")))
    batch = model.processor()([Example(text) for text in texts[:: len(texts) // _TYPICAL_TEXTS]])
    is_real, inputs = batch["attention_mask"].bool(), {}

    def note(layer: nn.Module, given: tuple[Tensor, ...]) -> None:
        inputs[layer] = given[0][is_real] if given[0].dim() == 3 else given[0]

    hooks = [layer.register_forward_pre_hook(note) for layer in model.modules() if isinstance(layer, nn.Linear)]
    fused = model.classifier.fuse(model.encode_words(**batch)[0], batch["layout"])
    if model.classifier.finder:
        model.classifier.tag(fused)
    for hook in hooks:
        hook.remove()
    return inputs


def _common_spellings(model: CharAsCBert) -> form.Arrays:
    """The words that are one common piece, sorted by their spelling, and CharGCM's vector of each."""
    if model.classifier.char_gcm is None:
        return {}
    preparer, pieces = model.processor().planner.preparer, range(min(len(model.tokenizer), _COMMON_PIECES))
    spelt = {preparer.spell(word.spelling) for piece in pieces for word in preparer.words((piece,))}
    spellings = sorted(spelling for spelling in spelt if 0 not in spelling)  # NumPy takes a zero for a string's end.
    parts = (Spellings.of(spellings[first : first + 1024]).nodes() for first in range(0, len(spellings), 1024))
    vectors = [model.classifier.spell(*map(torch.from_numpy, nodes)).half() for nodes in parts]
    return {"spellings": np.array(spellings, f"S{MAX_CHARACTERS}"), "spelling_vectors": torch.cat(vectors).numpy()}


def _write_encoder(encoder: Any, writer: _Writer) -> dict[str, Any]:
    config, embeddings, norms = encoder.config, encoder.embeddings, []
    writer.array("positions", embeddings.position_embeddings.weight)
    writer.array("types", embeddings.token_type_embeddings.weight)
    writer.array("embedding_norm", _affine(embeddings.LayerNorm))
    query_scale = math.log2(math.e) / math.sqrt(config.hidden_size / config.num_attention_heads)
    for at, layer in enumerate(encoder.encoder.layer):
        attention, merged = layer.attention.self, layer.attention.output
        writer.dense(f"encoder.{at}.attention", [attention.query, attention.key, attention.value], query_scale)
        writer.dense(f"encoder.{at}.merge", [merged.dense])
        writer.dense(f"encoder.{at}.widen", [layer.intermediate.dense])
        writer.dense(f"encoder.{at}.narrow", [layer.output.dense])
        norms.append(torch.stack([_affine(merged.LayerNorm), _affine(layer.output.LayerNorm)]))
    writer.array("encoder.norms", torch.stack(norms))
    skipped = None if config.model_type == "bert" else config.pad_token_id
    return {"heads": config.num_attention_heads, "eps": config.layer_norm_eps, "positions_skip": skipped}


def _write_head(head: Any, config: Any, pieces: Tensor, writer: _Writer) -> dict[str, Any]:
    first, prior, size = [head.prior[0]], head.prior[2], config.head_size
    if sam := head.sam:
        first.append(sam.projection)
        writer.array("sam.gates", torch.stack([sam.gate_weight, sam.gate_bias], dim=1).flatten(0, 1))
    if birm := head.birm:
        first.append(birm.projections[0])
        writer.array("birm.u", birm.u.clamp(-1, 1))
        writer.array("birm.norms", torch.stack([_affine(norm) for norm in birm.norms]))
        for at in range(1, config.birm_layers):
            writer.dense(f"head.birm.{at}", [birm.projections[at]])
    if head.char_gcm:
        _write_characters(head, writer)
    writer.dense("head.first", first)
    writer.dense("head.prior", [prior])
    if head.topic_map is not None:
        words = writer.inputs[first[0]]
        inputs = torch.cat([words, pieces[torch.linspace(0, len(pieces) - 1, len(words)).long()]], dim=1)
        writer.product("head.topics", head.topic_map[:, :-1], head.topic_map[:, -1], inputs)
    writer.array("readout.weight", head.readout.weight)
    writer.array("readout.bias", head.readout.bias)
    if finder := head.finder:
        on_modules, on_prior = finder.weight.split([2 * size, size], dim=1)
        weight, bias = torch.cat([on_modules, on_prior @ prior.weight], dim=1), finder.bias + on_prior @ prior.bias
        if config.finds_opinions:
            inputs = torch.cat([writer.inputs[finder][:, : 2 * size], writer.inputs[prior]], dim=1)
            writer.product("head.finder", weight, bias, inputs)
        else:
            writer.array("finder.weight", weight)
            writer.array("finder.bias", bias)
    layers = {"birm_layers": config.birm_layers * bool(birm), "graph_layers": config.graph_layers * bool(head.char_gcm)}
    forms = {"is_gated": head.is_gated, "reads_aspect_alone": head.reads_aspect_alone}
    return {"size": size, "slices": config.slices, **layers, **forms}


def _write_characters(head: Any, writer: _Writer) -> None:
    graph, symbols = head.char_gcm, torch.arange(len(head.character_nodes.symbols))
    nodes = head.character_nodes(symbols[:, None], torch.arange(MAX_CHARACTERS))  # [symbols, places, D]
    directions = normalize(nodes, dim=2, eps=1e-6)
    cosines = [torch.einsum("apd,bpd->pab", directions, directions.roll(-k - 1, 1)) for k in range(graph.window)]
    writer.array("graph.edges", torch.stack(cosines) / 2)  # [window, place, symbol, the later symbol]
    writer.array("graph.nodes", nodes.flatten(0, 1) @ graph.projections[0].weight.T)
    for at in range(1, len(graph.projections)):
        writer.dense(f"head.graph.{at}", [graph.projections[at]])


def _affine(norm: nn.LayerNorm) -> Tensor:
    return torch.stack([norm.weight, norm.bias])
