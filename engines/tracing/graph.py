"""An ONNX graph, as it is being recorded."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Sides = Sequence[int | str]  # a name leaves that side free
Port = tuple[np.dtype, Sides]


def _declared(name: str, port: Port) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(port[0]), port[1])


class Recording:
    """Nodes in the order in which they ran, and the constants that they read."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        """The `weights` keep their names, by which INT8 ranges find their layers."""
        self._nodes: list[onnx.NodeProto] = []
        self._constants = dict(weights)
        self._names = {id(array): name for name, array in reversed(self._constants.items())}

    def constant(self, array: np.ndarray) -> str:
        if id(array) not in self._names:
            name = self._names[id(array)] = f"constant_{len(self._constants)}"
            self._constants[name] = array
        return self._names[id(array)]

    def add(self, operator: str, inputs: list[str], count: int = 1, **attributes: Any) -> list[str]:
        """Returns the names of its `count` outputs."""
        name = f"{operator}_{len(self._nodes)}"
        outputs = [f"{name}_{number}" for number in range(count)]
        self._nodes.append(helper.make_node(operator, inputs, outputs, name, **attributes))
        return outputs

    def model(
        self, inputs: Mapping[str, Port], outputs: Mapping[str, tuple[str, Port]], opset: int
    ) -> onnx.ModelProto:
        """Each output renames a recorded value. What no output needs is left out."""
        renames = [helper.make_node("Identity", [old], [new]) for new, (old, _) in outputs.items()]
        needed, nodes = {old for old, _ in outputs.values()}, []
        for node in reversed(self._nodes):
            if not needed.isdisjoint(node.output):
                nodes.append(node)
                needed.update(node.input)
        graph = helper.make_graph(
            [*reversed(nodes), *renames],
            "traced",
            [_declared(name, port) for name, port in inputs.items() if name in needed],
            [_declared(name, port) for name, (_, port) in outputs.items()],
            [
                numpy_helper.from_array(x, name)
                for name, x in self._constants.items()
                if name in needed
            ],
        )
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])
