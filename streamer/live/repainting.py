"""The studio's way to a style: take a snapshot, repaint it anywhere, and drop it back."""

import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

from engines.errors import StreamerError, UsageError
from engines.pictures.matching import fitted
from engines.pictures.reading import read_picture
from engines.styles.file import SUFFIX, Style, read_styles
from streamer.failures import cause_of
from streamer.live.frames import COLOURS, Planes
from streamer.media.frames import to_rgb
from streamer.storage.scratch import scratch_folder

KEPT_SNAPSHOTS = 8
SURE_MATCH = 0.3  # any other picture is a painting to imitate
STEPS = 800


class Repaintings:
    """Remembers the camera's side of the last snapshots, and learns one style at a time."""

    def __init__(self) -> None:
        self._originals = deque[Planes](maxlen=KEPT_SNAPSHOTS)
        self._busy = threading.Lock()
        self._trainer: subprocess.Popen[str] | None = None
        self.status: str | None = None  # for the page, while it learns or if that failed

    def remember(self, unpainted: Planes) -> None:
        self._originals.append(unpainted)

    def pair_for(self, picture: bytes) -> tuple[np.ndarray, np.ndarray] | None:
        """The snapshot that this file was painted over, and itself, as RGB of one size."""
        if not (photos := [to_rgb(planes, COLOURS.coding) for planes in list(self._originals)]):
            return None
        try:
            painted = read_picture(BytesIO(picture), min(photos[0].shape[:2]))
        except OSError:
            return None  # whatever takes it for a painting will say what is wrong
        found = [(photo, *fitted(painted, photo)) for photo in photos]
        photo, rgb, match = max(found, key=lambda each: each[2])
        return (photo, rgb) if match >= SURE_MATCH else None

    def learn(self, pair: tuple[np.ndarray, np.ndarray], use: Callable[[Style], None]) -> None:
        """Returns at once. `use` is called from another thread."""
        if not self._busy.acquire(blocking=False):
            raise UsageError("another repainting is still being learnt")
        self.status = "learning from your repainting, which takes a few minutes"
        threading.Thread(target=self._learn, args=(pair, use), name="learner", daemon=True).start()

    def _learn(self, pair: tuple[np.ndarray, np.ndarray], use: Callable[[Style], None]) -> None:
        """In another process, as training would hold this one's GIL."""
        try:
            with scratch_folder() as folder:
                *files, output = (folder / name for name in ("a.bmp", "b.bmp", f"style{SUFFIX}"))
                for rgb, file in zip(pair, files, strict=True):
                    Image.fromarray(rgb).save(file)
                command = [sys.executable, "-P", "-m", "streamer", "train", f"--steps={STEPS}"]
                self._trainer = trainer = subprocess.Popen(
                    [*command, "--pair", *files, "-o", output],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    env=os.environ | {"OMP_NUM_THREADS": str(max(cv2.getNumberOfCPUs() // 2, 1))},
                    text=True,
                )
                *_, last_words = "it stopped", *trainer.communicate()[1].splitlines()
                if trainer.returncode:
                    raise StreamerError(last_words.removeprefix("error: "))
                use(replace(read_styles(output)[0], files=()))
            self.status = None
        except (StreamerError, OSError) as error:
            self.status = f"cannot learn from the repainting: {cause_of(error)}"
        finally:
            self._busy.release()

    def close(self) -> None:
        """Give up any style that is being learnt."""
        if self._trainer:
            self._trainer.kill()
