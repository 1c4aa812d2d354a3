"""Other projects' checkpoints, recognised by their keys and shapes, and turned into styles."""

from collections.abc import Sequence
from pathlib import Path

from engines.errors import UsageError
from engines.networks import stored_network
from engines.styles.file import CHECKPOINT_SUFFIXES, NO_PAINTING, Style
from engines.styles.foreign.formats import FORMATS, Format
from engines.styles.foreign.tensors import Tensors, read_tensors

KNOWN = ", ".join(kind.name for kind in FORMATS)


def _recognise(path: Path) -> tuple[Format, str, Tensors]:
    """The format, and which of its files this is."""
    tensors = read_tensors(path)
    for kind in FORMATS:
        parts = [part for part, key in kind.parts.items() if key in tensors]
        if len(parts) > 1:  # twins, which only their names tell apart
            parts = [part for part in parts if part in path.name.lower()]
            if len(parts) != 1:
                raise UsageError(f"{path} is an encoder of {kind.name}: name it content or style")
        if parts:
            return kind, parts[0], tensors
    raise UsageError(f"{path} is not a checkpoint of a known network: those are {KNOWN}")


def _beside(path: Path, kind: Format, part: str) -> tuple[Path, Tensors]:
    found = [
        other
        for other in path.parent.iterdir()
        if part in other.name.lower() and other.suffix.lower() in CHECKPOINT_SUFFIXES
    ]
    if len(found) == 1 and (recognised := _recognise(found[0]))[:2] == (kind, part):
        return found[0], recognised[2]
    raise UsageError(
        f"{path} is one of {kind.name}'s {len(kind.parts)} files, and its {part} file is missing or"
        " in doubt: give them all to `streamer import`"
    )


def import_checkpoint(paths: Sequence[Path]) -> Style:
    """Files of one network that are not given are looked for beside the first."""
    kinds, names, tensors = zip(*map(_recognise, paths), strict=True)
    kind, parts = kinds[0], dict(zip(names, tensors, strict=True))
    if any(other is not kind for other in kinds) or len(parts) < len(paths):
        raise UsageError("these files are not the parts of one network: import them one at a time")
    for part in kind.parts.keys() - parts.keys():
        path, parts[part] = _beside(paths[0], kind, part)
        paths = [*paths, path]
    try:
        architecture, generator, vector = kind.convert(parts)
    except (KeyError, RuntimeError, ValueError) as error:
        raise UsageError(f"{paths[0]} looks like {kind.name}, but its layers differ") from error
    if not all(weight.isfinite().all() for weight in (vector, *generator.parameters())):
        raise UsageError(f"{paths[0]} holds NaN or infinity: its training diverged")
    name = NO_PAINTING if generator.painting_side else paths[0].name.partition(".")[0] or kind.name
    network = stored_network(architecture, generator, exact=True)
    credit = f"Imported from {kind.name}"
    return Style(name, kind.family, credit, network, vector.numpy(), tuple(paths))
