"""Turning a trained painter into a `local` one, as a start for more training."""

import torch
from torch import Tensor

from calibration.data.scenes import Scenes
from engines.networks.painter import Painter

CROPS_PER_STYLE, CROP_SIDE = 8, 232


@torch.no_grad()
def with_fixed_statistics(
    painter: Painter, vectors: Tensor, scenes: Scenes
) -> tuple[Painter, Tensor]:
    """Replace each frame's own statistics by those of the training set.

    `vectors` is [styles, 2, columns]. What the styles share is folded into the convolutions, and
    the rest into their vectors, which are returned with the new network.
    """
    local = Painter(**{**painter.settings, "local": True}).to(scenes.device)
    local.load_state_dict(painter.state_dict())
    vectors, batch = vectors.clone().to(scenes.device), scenes.draw(CROPS_PER_STYLE, CROP_SIDE)
    seen: list[Tensor] = []
    for layer, columns in local.normalised_layers():
        seen.clear()
        with layer.register_forward_hook(lambda _, __, features: seen.append(features)):
            for vector in vectors:
                local(batch.photos, batch.noise, vector.expand(CROPS_PER_STYLE, -1, -1))
        variances, means = torch.var_mean(torch.stack(seen), (1, 3, 4))
        deviations = (variances + painter.variance_floor).sqrt()
        mean, deviation = means.mean(0), deviations.mean(0)
        layer.get_parameter("weight").div_(deviation[:, None, None, None])
        layer.get_parameter("bias").sub_(mean).div_(deviation)
        gains, biases = vectors[:, :, columns].unbind(1)
        biases -= gains * (means - mean) / deviations
        gains *= deviation / deviations
    return local, vectors.cpu()
