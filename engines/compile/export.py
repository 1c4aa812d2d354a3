"""The frame graph as ONNX, which every compiling engine starts from."""

import io
import warnings
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engines.compile.probe import example_inputs
from engines.layout import Layout
from engines.networks import load_network
from engines.step.assistant import in_planes
from engines.step.assisted import AssistedGraph
from engines.step.graph import FrameGraph
from engines.step.ports import Arrays, for_reuse, output_name
from engines.styles.file import Style

OPSET = 17


class _Fp16Convolution(torch.autograd.Function):
    """Sums in FP32, as tensor cores do, which on a CPU is also far faster. It exports as FP16."""

    @staticmethod
    def forward(_: Any, x: Tensor, weight: Tensor, bias: Tensor, *geometry: Any) -> Tensor:
        return F.conv2d(x.float(), weight.float(), bias.float(), *geometry).half()

    @staticmethod
    def symbolic(graph: Any, *arguments: Any) -> Any:
        *tensors, strides, pads, dilations, groups = arguments
        geometry = {"strides_i": strides, "pads_i": pads * 2, "dilations_i": dilations}
        return graph.op("Conv", *tensors, group_i=groups, **geometry)


def _convolve(layer: nn.Conv2d, x: Tensor) -> Tensor:
    padding = layer.padding
    if layer.padding_mode != "zeros":
        x, padding = F.pad(x, [int(padding[0])] * 4, layer.padding_mode), (0, 0)
    geometry = layer.stride, padding, layer.dilation, layer.groups
    return _Fp16Convolution.apply(x, layer.weight, layer.bias, *geometry)


def fp16_graph_on_cpu(style: Style, layout: Layout) -> FrameGraph:
    graph = FrameGraph(style, layout, torch.float16)
    for layer in graph.modules():
        if isinstance(layer, nn.Conv2d):
            layer.forward = partial(_convolve, layer)  # type: ignore[method-assign]
    return graph


def trace_to_onnx(
    module: torch.nn.Module, example: Arrays, outputs: list[str], **options: Any
) -> onnx.ModelProto:
    buffer = io.BytesIO()
    # Tracing warns that it fixes the sizes, which is the intent.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(map(torch.tensor, example.values())),
            buffer,  # type: ignore[arg-type]
            input_names=list(example),
            output_names=outputs,
            opset_version=OPSET,
            dynamo=False,  # the dynamo exporter adds seconds to every cold start
            **options,
        )
    return onnx.load_from_string(buffer.getvalue())


def _traced(graph: FrameGraph, example: Arrays, layout: Layout) -> onnx.ModelProto:
    returned = [name for name in (*layout.plane_shapes, "history", "statistics") if name in example]
    return trace_to_onnx(graph, example, list(map(output_name, returned)))


def export_graph(style: Style, layout: Layout, *, fp16: bool = False) -> onnx.ModelProto:
    graph = fp16_graph_on_cpu(style, layout) if fp16 else FrameGraph(style, layout)
    return _traced(graph, example_inputs(style, layout), layout)


def export_assisted(style: Style, layout: Layout, *, reusing: bool = False) -> onnx.ModelProto:
    graph, example = AssistedGraph(style, layout), in_planes(example_inputs(style, layout))
    if reusing:
        graph.forward, example = graph.reuse, for_reuse(example)  # type: ignore[method-assign]
        del graph.network
    return _traced(graph, example, layout)


def export_encoder(style: Style) -> onnx.ModelProto:
    """From a painting of any size to its style vector."""
    network = load_network(style)
    network.forward = network.encode  # type: ignore[method-assign, assignment]
    example = {"painting": np.ones((1, 3, 192, 192), np.float32)}
    sides = {"painting": {2: "height", 3: "width"}}
    return trace_to_onnx(network, example, ["vector"], dynamic_axes=sides)
