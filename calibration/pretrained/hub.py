"""Pretrained measuring networks, from Hugging Face."""

import os
from pathlib import Path

from engines.errors import StreamerError


def download_weights(repository: str) -> Path:
    """Only the first call needs the network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read on import
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except OSError as error:
        raise StreamerError(f"cannot download {repository} from huggingface.co") from error
