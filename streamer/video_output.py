"""What kind of file a video's output is, and making that file from its segments."""

import logging
from pathlib import Path

from engines.errors import UsageError
from streamer.destination import Destination, NumberedDestination
from streamer.media.assembly import Extras, assemble
from streamer.media.containers import CONTAINERS, PICTURES, ContainerKind
from streamer.media.exports import write_gif, write_pictures
from streamer.media.numbering import Numbering
from streamer.media.segments import Reel
from streamer.media.stills import STILL_FORMATS, format_for

log = logging.getLogger(__name__)


def _kind_of(output: Path) -> ContainerKind:
    if Numbering.of(output):
        format_for(output, STILL_FORMATS, "frames")
        return PICTURES
    if output.suffix.lower() in STILL_FORMATS:
        raise UsageError(
            f"a video makes many pictures: name them as {output.stem}%04d{output.suffix}"
        )
    return format_for(output, CONTAINERS, "a video")


class VideoOutput:
    def __init__(
        self, output: Path, sources: list[Path], codec: str | None, overwrite: bool
    ) -> None:
        self._kind = kind = _kind_of(output)
        if codec and codec not in kind.codecs:
            fitting = ", ".join(name for name, other in CONTAINERS.items() if codec in other.codecs)
            raise UsageError(f"{output} cannot hold {codec}: end the name in {fitting}")
        self.codec, self.is_one_file = codec or kind.codecs[0], kind is not PICTURES
        self.destination = (Destination if self.is_one_file else NumberedDestination)(
            output, sources, overwrite
        )

    def write_draft(self, reel: Reel, extras: Extras) -> None:
        destination = self.destination
        if isinstance(destination, NumberedDestination):
            write_pictures(
                reel, destination.drafts(), STILL_FORMATS[destination.path.suffix.lower()]
            )
        elif self._kind.muxer == "gif":
            write_gif(reel, destination.draft)
        else:
            assemble(reel, extras, destination.draft, self._kind)
            return
        if extras.film.has_sound:
            log.warning("left out the sound, which pictures cannot hold")
