"""Makes engines/networks/segmenter.safetensors from the npm package @mediapipe/selfie_segmentation.

pip install tflite
python demo/convert_segmenter.py selfie_segmentation.tflite
"""

import sys
from pathlib import Path

import tflite
import torch
from safetensors.torch import save_file

from engines.networks.segmenter import WEIGHTS, Segmenter


def stored_tensors(path: Path) -> list[torch.Tensor]:
    """Each convolution's kernel and bias, in the order that they run."""
    model = tflite.Model.GetRootAs(path.read_bytes())
    graph, halves, tensors = model.Subgraphs(0), {}, []
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        kind = tflite.opcode2name(model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())
        if kind == "DEQUANTIZE":
            source = graph.Tensors(operator.Inputs(0))
            values = model.Buffers(source.Buffer()).DataAsNumpy().view("<f2")
            halves[operator.Outputs(0)] = torch.tensor(values.reshape(source.ShapeAsNumpy()))
        elif kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "CUSTOM"):
            order = (0, 3, 1, 2) if kind == "CONV_2D" else (3, 0, 1, 2)
            kernel, bias = (halves[operator.Inputs(number)] for number in (1, 2))
            tensors += [kernel.permute(order).contiguous(), bias]
    return tensors


if __name__ == "__main__":
    segmenter = Segmenter()
    weights = dict(zip(segmenter.state_dict(), stored_tensors(Path(sys.argv[1])), strict=True))
    segmenter.load_state_dict(weights)  # checks the shapes
    save_file(weights, WEIGHTS, {"credit": "MediaPipe selfie segmentation, Google, Apache 2.0"})
