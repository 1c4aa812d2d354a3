"""Stylizing every video and picture in a folder, alone or beside other workers."""

import logging
import mimetypes
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from engines.errors import StreamerError, UsageError
from engines.pictures.reading import files_in, picture_suffixes
from streamer.failures import explained
from streamer.jobs.cluster import Cluster, connected
from streamer.jobs.request import Request
from streamer.jobs.still import Easel, is_one_picture, paint_still, shown_size
from streamer.jobs.video import paint_video
from streamer.media.containers import CONTAINERS
from streamer.media.stills import STILL_FORMATS, drops_alpha
from streamer.reports import Report
from streamer.storage.inputs import Inputs
from streamer.storage.saved_work import Record, digest, stamp

log = logging.getLogger(__name__)

RECORDS = ".streamer"  # in the output folder: what each file was stylized from, and how
# Those that not every system's table of media types has.
VIDEO_SUFFIXES = {
    *CONTAINERS,
    ".ts",
    ".mts",
    ".m2ts",
    ".mxf",
    ".flv",
    ".wmv",
    ".vob",
    ".ogv",
    ".dv",
}
VIDEO_SUFFIXES |= {".h264", ".264", ".h265", ".hevc", ".y4m", ".3gp"}
VIDEO_OPTIONS = "--smoothing", "--start", "--duration", "--fps", "--codec", "--crf"
MAX_FILES_AT_ONCE = 128  # on a cluster; each keeps a few files open here


def usual_name(source: Path, still: bool, request: Request) -> Path:
    """The same, if we can write that kind of file."""
    suffix, codec = source.suffix.lower(), request.codec
    if still:
        other = ".png" if suffix in (".gif", ".exr", ".dpx") else ".jpg"
        name = source if suffix in STILL_FORMATS else source.with_suffix(other)
        loses_alpha = request.settings.as_alpha and drops_alpha(name)
        return name.with_suffix(".png") if loses_alpha else name
    kinds = [name for name, kind in CONTAINERS.items() if codec is None or codec in kind.codecs]
    return source if suffix in kinds else source.with_suffix(kinds[0])


def _is_media(path: Path) -> bool:
    kind = mimetypes.guess_type(path.name)[0] or ""
    return path.suffix.lower() in picture_suffixes() | VIDEO_SUFFIXES or kind.startswith("video/")


def _media_in(source: Path, output: Path) -> list[Path]:
    """But not what was stylized into an output folder that lies within it."""
    if output.resolve() == source.resolve():
        raise UsageError(f"{output} is the input, which is never overwritten")
    with explained(f"cannot read {source}"):
        files = files_in(source)
    if not source.resolve().is_relative_to(painted := output.resolve()):
        files = [path for path in files if not path.parent.resolve().is_relative_to(painted)]
    if not (media := [path for path in files if _is_media(path)]):
        raise UsageError(f"there is no video or picture in {source}")
    if len(media) < len(files):
        log.warning("files that are not video or pictures, left alone: %d", len(files) - len(media))
    return media


def _stem(path: Path) -> str:
    """The same for two files whose outputs could take one name."""
    return str(path.with_suffix("")).lower()


class _FolderJob:
    def __init__(
        self, source: Path, output: Path, request: Request, cluster: Cluster | None
    ) -> None:
        self._source, self._output, self._began = source, output, time.time()
        self._cluster, self._counting, self._at_easel = cluster, threading.Lock(), threading.Lock()
        self._media = media = _media_in(source, output)
        self._progress, self._asked = request.progress, request.asked
        self._asked["--keep-location"] = str(request.keep_location)
        inputs = Inputs(*media, *request.inputs.places[1:])
        self._request = replace(request, progress=None, inputs=inputs)
        self._stems = Counter(_stem(path) for path in media)
        self._lower_names = {str(path).lower() for path in media}
        sizes = filter(None, map(shown_size, media))
        fitted = starmap(request.size.fit, sizes) if request.size else sizes
        self._easel = Easel(request.settings, fitted, request.cues)
        self._reports, self._failures = list[Report](), list[str]()
        self._kept = self._unknown = 0

    def _target(self, path: Path, still: bool) -> Path:
        name = usual_name(path, still, self._request)
        if name != path and self._stems[_stem(path)] > 1:
            suffix, name = name.suffix, path  # a phone's IMG.HEIC beside IMG.JPG
            while str(name).lower() in self._lower_names:
                name = name.with_name(name.name + suffix)
        return self._output / name.relative_to(self._source)

    def _record_path(self, target: Path) -> Path:
        return self._output / RECORDS / digest(target.relative_to(self._output).as_posix())[:32]

    def _record(self, target: Path) -> Record | None:
        return Record.read(self._record_path(target)) if target.exists() else None

    @contextmanager
    def _locked(self, target: Path, wait: bool) -> Iterator[None]:
        """Raises Timeout if another worker has the file, and we are not to `wait`."""
        with explained(f"cannot write {target}"):
            target.parent.mkdir(parents=True, exist_ok=True)
            (self._output / RECORDS).mkdir(exist_ok=True)
        with FileLock(self._record_path(target).with_suffix(".lock")).acquire(blocking=wait):
            yield

    def _make_way(self, path: Path, still: bool) -> None:
        """Rename what was stylized from `path` before another file with its stem turned up."""
        usual = usual_name(path, still, self._request)
        old, new = self._output / usual.relative_to(self._source), self._target(path, still)
        if old == new or not old.exists():
            return
        with self._locked(old, wait=True), explained(f"cannot rename {old}"):
            record = self._record(old)
            if record and record.plan["source"] == path.name and not new.exists():
                self._request.inputs.protect(old)
                record.write(self._record_path(new))
                old.rename(new)
                log.warning("renamed %s to %s, as another file shares its stem", old, new.name)

    def _is_done(self, target: Path, wanted: Record) -> bool:
        record = self._record(target)
        if self._request.overwrite:  # unless another worker has just made it
            return record == wanted and self._record_path(target).stat().st_mtime > self._began
        if record and record.plan != wanted.plan:
            source = record.plan["source"]
            raise UsageError(f"{target} was painted from {source}: pass -y to replace it")
        if record and (differences := record.differences(wanted.asked)):
            raise UsageError(f"{target} differs in {differences}: pass -y to paint it again")
        with self._counting:
            self._unknown += target.exists() and not record
        return target.exists()

    def _paint(self, path: Path, wait: bool) -> None:
        request, still = self._request, is_one_picture(path)
        request.inputs.protect(target := self._target(path, still))
        asked = {k: v for k, v in self._asked.items() if not (still and k in VIDEO_OPTIONS)}
        with explained(f"cannot read {path}"):
            wanted = Record(asked | {"the input": stamp([path])}, {"source": path.name})
        with self._locked(target, wait):
            if self._is_done(target, wanted):
                with self._counting:
                    self._kept += 1
                return
            if still:
                with self._at_easel:
                    self._reports.append(paint_still(path, target, request, self._easel))
            else:
                self._reports.append(paint_video(path, target, request, self._cluster))
            with explained(f"cannot write {target}"):
                wanted.write(self._record_path(target))

    def _attempt(self, path: Path, wait: bool) -> bool:
        """False if another worker has it."""
        try:
            self._paint(path, wait)
        except Timeout:
            return False
        except (StreamerError, OSError) as error:
            failure = str(error) if path.name in str(error) else f"{path}: {error}"
            self._failures.append(failure)
            log.warning("%s", failure)
        if self._progress:
            with self._counting:
                done = len(self._reports) + len(self._failures) + self._kept
                self._progress(done, len(self._media))
        return True

    def _attempt_all(self) -> list[bool]:
        """On a cluster, enough files are under way at once to keep every worker busy."""
        attempt = partial(self._attempt, wait=False)
        if self._cluster is None:
            return list(map(attempt, self._media))
        # One more, so that no worker waits while a file is joined.
        at_once = min(sum(self._cluster.awaited_workers().values()) + 1, MAX_FILES_AT_ONCE)
        with ThreadPoolExecutor(at_once, "file") as pool:
            try:
                return list(pool.map(attempt, self._media))
            except BaseException:
                self._cluster.stop.set()
                raise

    def run(self) -> Report:
        for path in self._media:
            if self._stems[_stem(path)] > 1:
                with suppress(StreamerError):  # stylizing it will say what is wrong
                    self._make_way(path, is_one_picture(path))
        # Waiting for the others' files means that the folder is whole when any worker ends.
        for path, attempted in zip(self._media, self._attempt_all(), strict=True):
            if not attempted:
                self._attempt(path, wait=True)
        if painted := self._kept - self._unknown:
            log.warning("files that were painted before, and are kept: %d", painted)
        if self._unknown:
            log.warning("outputs of unknown origin, which only -y replaces: %d", self._unknown)
        reports = self._reports
        last = reports[-1] if reports else Report(self._output, 0, 0, "", "", "")
        totals: dict[str, Any] = {
            name: sum(getattr(report, name) for report in reports)
            for name in ("frames", "damaged_frames", "resumed_frames")
        }
        failures = tuple(self._failures)
        return replace(last, output=self._output, files=len(reports), failures=failures, **totals)


def paint_folder(source: Path, output: Path, request: Request) -> Report:
    """Stylize each file that is not done yet, into the same tree under `output`."""
    with connected(request) as cluster:
        return _FolderJob(source, output, request, cluster).run()
