"""The frame graph as ONNX, which every compiling engine starts from."""

import io
import warnings

import onnx
import torch

from engines.graph import FrameGraph
from engines.layout import Layout
from engines.ports import Arrays, blank_state, output_name
from engines.probe import probe_inputs
from engines.style import Style

OPSET = 17


def trace_to_onnx(module: torch.nn.Module, example: Arrays, outputs: list[str]) -> onnx.ModelProto:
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
        )
    return onnx.load_from_string(buffer.getvalue())


def export_graph(style: Style, layout: Layout) -> onnx.ModelProto:
    state = blank_state(style, layout)
    outputs = [output_name(name) for name in (*layout.plane_shapes, *state)]
    example = next(probe_inputs(style, layout)) | state
    return trace_to_onnx(FrameGraph(style, layout), example, outputs)
