"""Style files: a generator's weights and a style vector, in one safetensors file."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from engines.errors import UsageError
from engines.files import check_format_version, write_whole

FORMAT_VERSION = 1
DEFAULT_STYLE = "starry-night"
BUILT_IN_FOLDER = Path(__file__).parent / "styles"
SUFFIX = ".safetensors"


@dataclass(frozen=True, eq=False)
class Style:
    name: str
    family: str
    credit: str
    architecture: str
    settings: dict[str, int]
    weights: dict[str, np.ndarray]
    vector: np.ndarray
    # For each convolution that may run in INT8: the lows, then the highs, of its input channels.
    int8_ranges: dict[str, list[list[float]]] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        """Identifies everything that changes the picture."""
        described = json.dumps([self.architecture, self.settings, self.int8_ranges], sort_keys=True)
        return hashlib.sha256(described.encode() + save(self._tensors())).hexdigest()

    def _tensors(self) -> dict[str, np.ndarray]:
        tensors = {f"network.{name}": weight for name, weight in self.weights.items()}
        tensors["vector"] = self.vector
        return {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}

    def save(self, path: Path) -> None:
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "family": self.family,
            "credit": self.credit,
            "architecture": self.architecture,
            "settings": json.dumps(self.settings),
            "int8_ranges": json.dumps(self.int8_ranges),
        }
        write_whole(path, save(self._tensors(), metadata))


def read_style(path: Path) -> Style:
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            check_format_version(path, metadata, FORMAT_VERSION)
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        return Style(
            name=path.stem,
            family=metadata["family"],
            credit=metadata["credit"],
            architecture=metadata["architecture"],
            settings=json.loads(metadata["settings"]),
            vector=tensors.pop("vector"),
            weights={name.removeprefix("network."): tensor for name, tensor in tensors.items()},
            int8_ranges=json.loads(metadata["int8_ranges"]),
        )
    except UsageError:
        raise
    except (SafetensorError, KeyError, ValueError) as error:
        raise UsageError(f"{path} is not a style file, or is damaged") from error


def built_in_styles() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN_FOLDER.glob(f"*{SUFFIX}"))}


def find_style(name_or_path: str | Path) -> Style:
    """Open a built-in style by name ("Starry Night" will do), or a style file."""
    built_in = built_in_styles()
    name = "-".join(str(name_or_path).lower().replace("_", " ").split())
    path = built_in.get(name, Path(name_or_path).expanduser())
    if not path.is_file():
        raise UsageError(
            f"unknown style '{name_or_path}': choose {', '.join(built_in)} or a style file"
        )
    return read_style(path)
