"""Changing an ONNX graph node by node."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def shapes_of(model: onnx.ModelProto) -> dict[str, list[int]]:
    """Of its tensors, by name. A side that is not known is 0."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    values = *graph.input, *graph.value_info, *graph.output
    return {x.name: [side.dim_value for side in x.type.tensor_type.shape.dim] for x in values}


class Rewrite:
    """Copies a graph node by node, so that new nodes land in a valid order."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)
        del self.model.graph.node[:]
        self._prefix = f"rewritten{len(model.graph.node)}_"  # a graph may be rewritten again
        self.weights = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
        self.producers = {name: node for node in model.graph.node for name in node.output}

    def constant(self, value: np.ndarray) -> str:
        name = f"{self._prefix}constant_{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{self._prefix}{len(self.model.graph.node)}"
        node = helper.make_node(operator, inputs, [output], None, None, None, None, **attributes)
        self.model.graph.node.append(node)
        return output

    def copy(self, node: onnx.NodeProto, inputs: list[str], rename: bool = False) -> str:
        copy = self.model.graph.node.add()
        copy.CopyFrom(node)
        copy.input[:] = inputs
        if rename:
            copy.name = copy.output[0] = f"{self._prefix}{len(self.model.graph.node) - 1}"
        return copy.output[0]
