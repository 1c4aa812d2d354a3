"""A small patch discriminator with a hinge loss, which teaches the feel of real brush marks."""

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm


class PatchCritic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, outputs in ((3, 32), (32, 64), (64, 96)):
            self.layers.append(spectral_norm(nn.Conv2d(inputs, outputs, 4, stride=2)))
            self.layers.append(nn.LeakyReLU(0.2, inplace=True))
        self.layers.append(spectral_norm(nn.Conv2d(96, 1, 3)))

    def forward(self, rgb: Tensor) -> Tensor:
        return self.layers((rgb * 8 - 4).contiguous(memory_format=torch.channels_last)).float()

    def own_loss(self, real: Tensor, painted: Tensor) -> Tensor:
        real_scores, painted_scores = self(torch.cat([real, painted.detach()])).split(len(real))
        return (1 - real_scores).relu().mean() + (1 + painted_scores).relu().mean()

    def painter_loss(self, painted: Tensor) -> Tensor:
        self.requires_grad_(False)
        loss = -self(painted).mean()
        self.requires_grad_(True)
        return loss
