"""Inception v3's pretrained weights."""

from safetensors.torch import load_file
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from calibration.pretrained.hub import download_weights
from engines.networks.published.inception import Inception

REPOSITORY = "timm/inception_v3.tv_in1k"


def pretrained(inception: Inception) -> Inception:
    """Fill the network with the downloaded weights, folding batch normalisation into them."""
    stored = load_file(download_weights(REPOSITORY))
    for name, layer in inception.named_modules():
        if isinstance(layer, nn.Conv2d):
            parts = ("running_mean", "running_var", "weight", "bias")
            mean, variance, gain, bias = (stored[f"{name}.bn.{part}"] for part in parts)
            kernel = stored[f"{name}.conv.weight"]
            fused = fuse_conv_bn_weights(kernel, None, mean, variance, 1e-3, gain, bias)
            layer.load_state_dict(dict(zip(("weight", "bias"), fused, strict=True)))
    return inception
