"""A BERT in ONNX Runtime's own fused operators: the form that its optimiser for transformers tries to reach.

Written out, it does not depend on that optimiser recognising what this release of transformers exports.
"""

from typing import Any

import torch
from onnx import ModelProto, TensorProto, helper, numpy_helper

_INPUTS = ("input_ids", "token_type_ids", "attention_mask")
_FUSED = ("Attention", "BiasGelu", "EmbedLayerNormalization", "SkipLayerNormalization")


@torch.no_grad()
def fused_bert(model: Any) -> ModelProto:
    nodes: list[Any] = []
    weights: list[Any] = []

    def node(kind: str, *given: Any, outputs: int = 1, **attributes: Any) -> Any:
        names = []
        for value in given:
            if not isinstance(value, str):
                weights.append(numpy_helper.from_array(value.detach().numpy(), f"weights{len(weights)}"))
            names.append(value if isinstance(value, str) else weights[-1].name)
        made = [f"value{len(nodes)}.{at}" for at in range(outputs)]
        domain = "com.microsoft" if kind in _FUSED else ""
        nodes.append(helper.make_node(kind, names, made, f"node{len(nodes)}", domain=domain, **attributes))
        return made if outputs > 1 else made[0]

    def add_norm(x: str, residual: str, output: Any) -> str:
        product, norm = node("MatMul", x, output.dense.weight.T), output.LayerNorm
        return node(_FUSED[3], product, residual, norm.weight, norm.bias, output.dense.bias, epsilon=norm.eps)

    parts, norm = model.embeddings, model.embeddings.LayerNorm
    tables = parts.word_embeddings.weight, parts.position_embeddings.weight, parts.token_type_embeddings.weight
    x, lengths = node(_FUSED[2], *_INPUTS[:2], *tables, norm.weight, norm.bias, _INPUTS[2], outputs=2, epsilon=norm.eps)
    for layer in model.encoder.layer:
        own, widen = layer.attention.self, layer.intermediate.dense
        three = own.query, own.key, own.value
        weight, bias = torch.cat([part.weight for part in three]).T, torch.cat([part.bias for part in three])
        attended = node("Attention", x, weight, bias, lengths, num_heads=model.config.num_attention_heads)
        x = add_norm(attended, x, layer.attention.output)
        x = add_norm(node("BiasGelu", node("MatMul", x, widen.weight.T), widen.bias), x, layer.output)
    first, pooler = node("Gather", x, torch.tensor(0), axis=1), model.pooler.dense
    pooled = node("Tanh", node("Add", node("MatMul", first, pooler.weight.T), pooler.bias))

    inputs = [helper.make_tensor_value_info(name, TensorProto.INT32, ["rows", "pieces"]) for name in _INPUTS]
    output = helper.make_tensor_value_info(pooled, TensorProto.FLOAT, ["rows", model.config.hidden_size])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "bert", inputs, [output], weights)
    return helper.make_model(graph, opset_imports=versions, ir_version=8)
