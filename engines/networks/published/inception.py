"""Szegedy's Inception v3, with its batch normalisation folded in. It does not learn."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Kernel = int | tuple[int, int]
Step = tuple[str, int, Kernel]  # the end of a layer's name in torchvision, its width and kernel
ACROSS, DOWN = (1, 7), (7, 1)


def _chain(name: str, *layers: tuple[int, Kernel]) -> list[Step]:
    return [(f"{name}_{number}", *layer) for number, layer in enumerate(layers, 1)]


def _forked(name: str) -> list[Step]:
    return [(f"{name}a", 384, (1, 3)), (f"{name}b", 384, (3, 1))]


def _fives(pooled: int) -> list[list[Step]]:
    double = _chain("3x3dbl", (64, 1), (96, 3), (96, 3))
    return [[("1x1", 64, 1)], _chain("5x5", (48, 1), (64, 5)), double, [("_pool", pooled, 1)]]


def _sevens(n: int) -> list[list[Step]]:
    single = _chain("7x7", (n, 1), (n, ACROSS), (192, DOWN))
    double = _chain("7x7dbl", (n, 1), (n, DOWN), (n, ACROSS), (n, DOWN), (192, ACROSS))
    return [[("1x1", 192, 1)], single, double, [("_pool", 192, 1)]]


_THREES: list[list[Step]] = [
    [("1x1", 320, 1)],
    _chain("3x3", (384, 1)) + _forked("3x3_2"),
    _chain("3x3dbl", (448, 1), (384, 3)) + _forked("3x3dbl_3"),
    [("_pool", 192, 1)],
]
BLOCKS: dict[str, list[list[Step]]] = {
    "5b": _fives(32),
    "5c": _fives(64),
    "5d": _fives(64),
    "6a": [[("3x3", 384, 3)], _chain("3x3dbl", (64, 1), (96, 3), (96, 3))],
    "6b": _sevens(128),
    "6c": _sevens(160),
    "6d": _sevens(160),
    "6e": _sevens(192),
    "7a": [
        _chain("3x3", (192, 1), (320, 3)),
        _chain("7x7x3", (192, 1), (192, ACROSS), (192, DOWN), (192, 3)),
    ],
    "7b": _THREES,
    "7c": _THREES,
}


class _Block(nn.ModuleDict):
    def __init__(self, inputs: int, branches: Sequence[list[Step]], halving: bool) -> None:
        super().__init__()
        self._branches = [[f"branch{step[0]}" for step in branch] for branch in branches]
        self._halving, self.outputs = halving, inputs * halving
        for branch in branches:
            channels = inputs
            for name, width, kernel in branch:
                last = name == branch[-1][0]
                geometry = {"stride": 2} if halving and last else {"padding": "same"}
                self[f"branch{name}"] = nn.Conv2d(channels, width, kernel, **geometry)
                self.outputs += width * (last or name.endswith("a"))
                channels = width

    def forward(self, x: Tensor) -> Tensor:
        results = []
        for names in self._branches:
            y = F.avg_pool2d(x, 3, 1, 1) if names == ["branch_pool"] else x
            ends = 2 if names[-1].endswith("b") else 1
            for name in names[:-ends]:
                y = self[name](y).relu_()
            results += [self[name](y).relu_() for name in names[-ends:]]
        return torch.cat([*results, F.max_pool2d(x, 3, 2)] if self._halving else results, 1)


class Inception(nn.ModuleDict):
    """From RGB in 0..1 to the mean of the `last` block's features."""

    def __init__(self, last: str = "7c") -> None:
        super().__init__()
        self["Conv2d_1a_3x3"] = nn.Conv2d(3, 32, 3, 2)
        self["Conv2d_2a_3x3"] = nn.Conv2d(32, 32, 3)
        self["Conv2d_2b_3x3"] = nn.Conv2d(32, 64, 3, padding=1)
        self["first_pool"] = nn.MaxPool2d(3, 2)
        self["Conv2d_3b_1x1"] = nn.Conv2d(64, 80, 1)
        self["Conv2d_4a_3x3"] = nn.Conv2d(80, 192, 3)
        self["second_pool"], self.outputs = nn.MaxPool2d(3, 2), 192
        for name, branches in BLOCKS.items():
            if name <= last:
                self[f"Mixed_{name}"] = block = _Block(self.outputs, branches, name.endswith("a"))
                self.outputs = block.outputs
        self.requires_grad_(False)

    def forward(self, rgb: Tensor) -> Tensor:
        x = rgb * 2 - 1
        for layer in self.values():
            x = layer(x).relu_() if isinstance(layer, nn.Conv2d) else layer(x)
        return x.float().mean((2, 3))
