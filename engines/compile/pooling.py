"""Faster means of single planes for OpenVINO, which vectorises pooling only over channels."""

from functools import reduce

import numpy as np
import onnx
from onnx import helper

from engines.compile.rewriting import Rewrite, shapes_of

LONGEST_WINDOW = 9  # each pixel of it costs a copy of the plane


def _sliding_mean(rewrite: Rewrite, name: str, shape: list[int], window: list[int]) -> str:
    """As sums of shifted copies. Only the pixels within the plane count."""

    def integers(*values: int) -> str:
        return rewrite.constant(np.array(values, np.int64))

    margins = [0, 0, *(side // 2 for side in window)]
    name, shares = rewrite.add("Pad", name, integers(*margins, *margins)), []
    for axis, side in enumerate(window, 2):
        length = shape[axis]
        copies = [
            rewrite.add("Slice", name, integers(start), integers(start + length), integers(axis))
            for start in range(side)
        ]
        name = reduce(lambda a, b: rewrite.add("Add", a, b), copies)
        counts = np.convolve(np.ones(length), np.ones(side))[side // 2 :][:length]
        shares.append((1 / counts).astype(np.float32))
    name = rewrite.add("Mul", name, rewrite.constant(shares[0][:, None]))
    return rewrite.add("Mul", name, rewrite.constant(shares[1]))


def with_faster_pooling(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same graph, but for the order in which it sums."""
    rewrite, shapes = Rewrite(model), shapes_of(model)
    for node in model.graph.node:
        shape, result = shapes.get(node.input[0], []) if node.input else [], None
        if node.op_type == "AveragePool" and all(shape[2:]) and shape[1:2] == [1]:
            settings = {x.name: helper.get_attribute_value(x) for x in node.attribute}
            window, strides = settings["kernel_shape"], settings["strides"]
            centred = settings["pads"] == [side // 2 for side in window] * 2
            if window == strides == [2, 2] and not any(settings["pads"]):
                weight = rewrite.constant(np.full((1, 1, 2, 2), 0.25, np.float32))
                result = rewrite.add("Conv", node.input[0], weight, strides=strides)
            elif (
                strides == [1, 1]
                and centred
                and not settings.get("count_include_pad")
                and max(window) <= LONGEST_WINDOW
            ):
                result = _sliding_mean(rewrite, node.input[0], shape, window)
        if result:
            rewrite.model.graph.node.append(helper.make_node("Identity", [result], node.output))
        else:
            rewrite.copy(node, list(node.input))
    return rewrite.model
